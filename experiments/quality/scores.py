"""The learner interface, and model selection by nested cross-validation."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from experiments.quality.tables import Fold, iter_folds

INNER_FOLD_COUNT = 3


class Score(NamedTuple):
    accuracy: float  # On the test rows.
    leaves: float  # Per tree: the mean in an ensemble.
    auc: float = math.nan  # On the test rows: the mean over their classes.


Learner = Callable[[Fold], Score]


def compute_score(
    true_codes: np.ndarray, predicted_codes: np.ndarray, probabilities: np.ndarray, leaves: float
) -> Score:
    """Score the test rows. The codes index the columns of `probabilities`; an unseen class has −1."""
    class_codes = np.unique(true_codes[true_codes >= 0])
    aucs = [roc_auc_score(true_codes == code, probabilities[:, code]) for code in class_codes]
    return Score(float(np.mean(true_codes == predicted_codes)), leaves, float(np.mean(aucs)))


def compute_mean_score(learner: Learner, folds: Sequence[Fold]) -> Score:
    return Score(*np.mean([learner(fold) for fold in folds], axis=0).tolist())


def score_best_learner(learners: Sequence[Learner], fold: Fold, metric: str = "accuracy") -> Score:
    """Return the score of the learner that is best in folds of the training rows. The first wins a tie."""
    inner_folds = list(iter_folds(fold.training, INNER_FOLD_COUNT))
    return max(learners, key=lambda learner: getattr(compute_mean_score(learner, inner_folds), metric))(fold)
