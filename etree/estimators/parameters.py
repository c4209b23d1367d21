"""Translates scikit-learn's parameter names and values to the task's, where they mean the same."""

import math
from numbers import Integral, Real
from typing import Any

from sklearn.utils import check_random_state

from etree.utils.limits import get_available_core_count

AUTO = "auto"  # leaves a key unset, so that it takes the task's default

_CRITERION_SYNONYMS = {"entropy": "info_gain", "log_loss": "info_gain"}


def drop_auto_values(section: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in section.items() if not (isinstance(value, str) and value == AUTO)}


def convert_criterion(criterion: Any) -> Any:
    return _CRITERION_SYNONYMS.get(criterion, criterion) if isinstance(criterion, str) else criterion


def convert_n_jobs(n_jobs: Any) -> Any:
    """Return the thread count. As in joblib, −1 is all cores and −2 is all but one."""
    if isinstance(n_jobs, Integral) and n_jobs < 0:
        return max(get_available_core_count() + 1 + int(n_jobs), 1)
    return n_jobs


def convert_sample_count(value: Any, row_count: int) -> Any:
    """Return a row count. A float is a fraction of `row_count`, rounded up."""
    if isinstance(value, Real) and not isinstance(value, Integral) and 0 < float(value) <= 1:
        return math.ceil(float(value) * row_count)
    return value


def convert_random_state(random_state: Any) -> int:
    """Return an integer as it is, or else draw a seed from the generator."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))
