"""Student's t distribution, two-sided. Degrees of freedom are rounded down, which errs towards caution."""

import math
from functools import cache
from statistics import NormalDist

_AS_NORMAL = 300


def tail(t: float, dof: float) -> float:
    """The chance of a value further from zero than `t`."""
    if dof > _AS_NORMAL:
        return math.erfc(abs(t) / math.sqrt(2))
    # For whole degrees of freedom the distribution is a finite series in the cosine of this angle.
    whole = max(1, int(dof))
    angle = math.atan(abs(t) / math.sqrt(whole))
    sine, cosine = math.sin(angle), math.cos(angle)
    odd = whole % 2
    series, term = 0.0, cosine**odd
    for power in range(odd, whole - 1, 2):
        series += term
        term *= cosine**2 * (power + 1) / (power + 2)
    return max(0.0, 1 - (2 / math.pi * (angle + sine * series) if odd else sine * series))


def quantile(chance: float, dof: float) -> float:
    """The `t` whose tail is `chance`."""
    return _quantile(chance, int(min(dof, _AS_NORMAL + 1)))


@cache
def _quantile(chance: float, dof: int) -> float:
    low, high = 0.0, 1 / chance  # One degree of freedom has the longest tail, and it ends before this.
    for _ in range(64):
        middle = (low + high) / 2
        low, high = (middle, high) if tail(middle, dof) > chance else (low, middle)
    return high


MAD_TO_SIGMA = 1 / NormalDist().inv_cdf(0.75)  # from the median deviation of normal values
Z95 = quantile(0.05, math.inf)
# The standard error of a median over that of a mean, for normal samples.
MEDIAN_FACTOR = math.sqrt(math.pi / 2)
