"""The tail of the χ² distribution as a logarithm. SciPy's underflows, and cached kernels cannot call it."""

import math

from etree.utils.jit import subroutine

PRECISION = 1e-16


@subroutine
def compute_chi2_neg_log_p(statistic: float, degrees_of_freedom: int) -> float:
    """Return −ln P(χ² ≥ statistic), from the regularised incomplete gamma function."""
    if degrees_of_freedom <= 0 or statistic <= 0:
        return 0.0
    a, x = degrees_of_freedom / 2, statistic / 2
    log_prefactor = a * math.log(x) - x - math.lgamma(a)
    if x < a + 1:  # the series for the lower tail converges quickly here
        term = total = 1 / a
        while term > total * PRECISION:
            a += 1
            term *= x / a
            total += term
        return -math.log1p(-math.exp(log_prefactor) * total)
    # Elsewhere, Legendre's continued fraction for the upper tail, by Lentz's method.
    base = x + 1 - a
    fraction, upper, lower = base, base, 0.0
    for step in range(1, 100_000):
        numerator = step * (a - step)
        base += 2
        lower = 1 / (base + numerator * lower)
        upper = base + numerator / upper
        fraction *= upper * lower
        if abs(upper * lower - 1) < 4 * PRECISION:
            break
    return math.log(fraction) - log_prefactor
