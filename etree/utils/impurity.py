"""Impurity measures of class counts, for code outside kernels."""

import numpy as np


def compute_entropy(counts: np.ndarray) -> np.ndarray:
    """Return the entropy in bits of `counts`, float64 (..., classes), as (...)."""
    fractions = divide_or_zero(counts, counts.sum(axis=-1, keepdims=True))
    return 0.0 - (fractions * np.log2(np.where(fractions > 0, fractions, 1))).sum(axis=-1)


def compute_gini(counts: np.ndarray) -> np.ndarray:
    """Return the Gini impurity of `counts`, float64 (..., classes), as (...)."""
    fractions = divide_or_zero(counts, counts.sum(axis=-1, keepdims=True))
    return (fractions * (1 - fractions)).sum(axis=-1)


def divide_or_zero(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Return float64 quotients of the broadcast shape. `numerator` must be 0 where `denominator` is."""
    return numerator / np.where(denominator > 0, denominator, 1)
