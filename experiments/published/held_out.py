"""Training and held-out accuracy of the first tree, for each number of candidates and of steps."""

from itertools import product
from typing import NamedTuple

import numpy as np

import etree
from experiments.published.reproduce import get_size_settings, require_complete_sweep
from experiments.published.slides import Experiment

FOLD_COUNT = 5


class AccuracyCurves(NamedTuple):
    """The first tree's accuracy. Both arrays are float64 of shape (n_best_count, step_count)."""

    training: np.ndarray  # Mined from all rows.
    held_out: np.ndarray  # The mean over the folds.


def compute_accuracy_curves(experiment: Experiment) -> AccuracyCurves:
    sizes = product(experiment.n_best_range, experiment.step_range)
    settings = [
        get_size_settings(*size) | {"quality.quantifiers": {}, "output.count": "none"} for size in sizes
    ]
    validation = {"folds": FOLD_COUNT, "group": experiment.group}
    rows = require_complete_sweep(
        etree.sweep(experiment.task, over=settings, validation=validation), settings
    )
    shape = len(experiment.n_best_range), len(experiment.step_range)
    return AccuracyCurves(
        *(np.reshape([row[key] for row in rows], shape) for key in ("score", "test_accuracy"))
    )
