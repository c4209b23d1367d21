"""The statistical tests, as logarithms: on large tables p itself underflows to 0."""

from collections.abc import Callable

import numpy as np
lazy from scipy.special import betainc, betaln, log_ndtr

from quantifiers.fourfold import FourFold, Values

_UNDERFLOW = 1e-280
_TERMS_PER_BATCH = 1 << 16


def compute_chi_square_log_p(table: FourFold) -> Values:
    a, b, c, d = table.cells
    excess = a * d - b * c
    root = excess * np.sqrt(table.n / ((a + b) * (c + d) * (a + c) * (b + d)))
    return np.where(excess > 0, np.log(2) + log_ndtr(-root), 0.0)


def compute_fisher_log_p(table: FourFold) -> Values:
    """ln P(X ≥ a) with the margins fixed. The test counts whole rows, so the cells are rounded."""
    a, b, c, d = (np.rint(cell).ravel() for cell in np.broadcast_arrays(*table.cells))
    log_p = np.zeros(a.shape)
    above = a * d > b * c
    log_p[above] = _compute_log_hypergeometric_tail(a[above], b[above], c[above], d[above])
    # Below the mean the other tail is the short one: P(X ≤ a − 1), read with the columns swapped.
    below = ~above & (a > 0) & (d > 0)
    other_tail = _compute_log_hypergeometric_tail(b[below] + 1, a[below] - 1, d[below] - 1, c[below] + 1)
    log_p[below] = np.log1p(-np.exp(other_tail))
    return log_p.reshape(np.shape(table.n))


def compute_upper_tail_log_p(table: FourFold, p: float) -> Values:
    """ln P(X ≥ a) for X ~ Bin(a + b, p). The incomplete beta function extends it to fractional cells."""
    a, b = (cell.ravel() for cell in np.broadcast_arrays(table.a, table.b))
    tail = np.where(a > 0, betainc(a, b + 1, p), 1.0)
    log_p = np.log(tail)
    tiny = tail < _UNDERFLOW
    a, b = a[tiny], b[tiny]
    first = a * np.log(p) + (b + 1) * np.log1p(-p) - np.log(a) - betaln(a, b + 1)
    log_p[tiny] = first + _sum_log_series(lambda k, a, b: p * (a + b + 1 + k) / (a + 1 + k), a, b)
    return log_p.reshape(np.shape(table.a + table.b))


def compute_lower_tail_p(table: FourFold, p: float) -> Values:
    """P(X ≤ a) for X ~ Bin(a + b, p)."""
    return np.where(table.b > 0, betainc(table.b, table.a + 1, 1 - p), 1.0)


def _compute_log_hypergeometric_tail(
    a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray
) -> np.ndarray:
    """ln P(X ≥ a) for tables above the mean. SciPy's logsf takes a Python loop over the tables."""
    first = _compute_log_binomial(a, b) + _compute_log_binomial(c, d) - _compute_log_binomial(a + c, b + d)
    rest = _sum_log_series(lambda k, a, b, c, d: (b - k) * (c - k) / ((a + k + 1) * (d + k + 1)), a, b, c, d)
    return np.minimum(first + rest, 0.0)


def _compute_log_binomial(successes: np.ndarray, failures: np.ndarray) -> np.ndarray:
    return -np.log1p(successes + failures) - betaln(successes + 1, failures + 1)


def _sum_log_series(step: Callable[..., np.ndarray], *cells: np.ndarray) -> np.ndarray:
    """ln(1 + r₀ + r₀r₁ + …) for each table, where rₖ = step(k, *cells) makes the terms fall."""
    total, term = np.ones(len(cells[0])), np.ones(len(cells[0]))
    active, term_count = np.arange(len(total)), 0
    while len(active):
        count = min(max(_TERMS_PER_BATCH // len(active), 1), 16 + term_count)
        steps = step(np.arange(term_count, term_count + count), *(cell[active, None] for cell in cells))
        terms = term[active, None] * np.cumprod(steps, axis=1)
        total[active] += terms.sum(axis=1)
        term[active] = terms[:, -1]
        active, term_count = active[term[active] > 1e-17], term_count + count
    return np.log(total)
