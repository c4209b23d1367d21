"""Random tables, and growers built from plain mappings."""

import numpy as np

from etree.mining.search_setup import create_grower
from tests.engine.helpers import prepare_case


def generate_numbers(seed, row_count, value_counts, class_count=2, missing_fraction=0.0):
    """Return columns x0, x1, … with these numbers of values, and a class `y` that depends on two."""
    rng = np.random.default_rng(seed)
    values = [rng.integers(count, size=row_count) for count in value_counts]
    signal = values[0] / value_counts[0] + (2 * values[1] >= value_counts[1]) + rng.random(row_count) * 0.7
    columns = {
        f"x{index}": np.where(rng.random(row_count) < missing_fraction, np.nan, column)
        for index, column in enumerate(values)
    }
    return columns | {"y": (signal * 2).astype(int) % class_count}


def create_case_grower(columns, mapping, **settings):
    return create_grower(*prepare_case(columns, mapping, **settings))
