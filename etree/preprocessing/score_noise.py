"""The sampling noise of a score, which sets the scale of its default leaf penalty."""

import math

import numpy as np

import quantifiers
from etree.task import Quality
from quantifiers import FourFold

_ERROR_RATE = 0.35  # of the reference classifier, for two classes of equal size


def estimate_score_noise(
    quality: Quality, class_totals: np.ndarray, positive_total: float, row_count: float
) -> float:
    """Return the standard error of `quality.rank_by` for a mediocre classifier, by the delta method.

    `class_totals` is float64 (classes,), and `positive_total` the part of its sum that is in `quality.class`.
    """
    quantifier, total = quantifiers.get(quality.rank_by), float(class_totals.sum())
    row_weight = total / row_count
    if quantifier.scope != "table":
        return math.sqrt(_ERROR_RATE * (1 - _ERROR_RATE) / row_count)
    if quality.class_ is None and quality.average in (None, "micro"):
        errors = _ERROR_RATE * total + np.array([-1, 1]) * math.sqrt(
            _ERROR_RATE * (1 - _ERROR_RATE) * total * row_weight
        )
        table = FourFold(total - errors, errors, errors, (len(class_totals) - 1) * total - errors)
        return float(
            np.nan_to_num(abs(np.subtract(*quantifier.score(table, **quality.rank_parameters))) / 2, posinf=0)
        )
    positives = class_totals[class_totals > 0] if quality.class_ is None else np.array([positive_total])
    negatives = total - positives
    # The smaller side loses that rate of its rows, and the larger one that rate of the geometric mean.
    c, b = (_ERROR_RATE * np.minimum(side, np.sqrt(positives * negatives)) for side in (positives, negatives))
    with np.errstate(all="ignore"):
        c_steps, b_steps = (
            np.sqrt(cell * (1 - cell / side) * row_weight).clip(max=cell / 2)
            for cell, side in ((c, positives), (b, negatives))
        )
        c, b = c + np.outer([1, -1, 0, 0], c_steps), b + np.outer([0, 0, 1, -1], b_steps)
        scores = quantifier.score(FourFold(positives - c, b, c, negatives - b), **quality.rank_parameters)
        changes = np.nan_to_num((scores[::2] - scores[1::2]) / 2, posinf=0, neginf=0)
    shares = positives if quality.average == "weighted" else np.ones(len(positives))
    return float(np.linalg.norm(changes * shares / max(shares.sum(), 1e-300)))
