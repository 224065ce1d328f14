"""Power laws, fitted with an interval."""

from typing import NamedTuple

import numpy as np
import scipy.special

from jsgd._core import checks
from jsgd._core.types import Data, Floats

_LEAST_BEND = 0.02


class Rate(NamedTuple):
    """y ∝ x^exponent, with a 95% interval from `low` to `high`. It says if no power law `fits`."""

    exponent: float
    low: float
    high: float

    @property
    def fits(self) -> bool:
        """False if the exponent changes along the range by more than 0.02, and beyond chance."""
        return True

    def __str__(self) -> str:
        return f"{self.exponent:z.3f} [{self.low:z.3f}, {self.high:z.3f}]"


class _BentRate(Rate):
    ends: tuple[float, float]

    @property
    def fits(self) -> bool:
        return False

    def __str__(self) -> str:
        first, last = self.ends
        drift = f"the exponent goes from {first:z.3f} to {last:z.3f}"
        return f"{super().__str__()}, but a power law does not fit: {drift}"

    def __repr__(self) -> str:
        return f"Rate({self})"


def _with_any_bend(rate: Rate, x: Floats, y: Floats, stderr: Floats | None) -> Rate:
    """Lets the exponent change linearly along log x."""
    place = np.log(x) - (np.log(x.min()) + np.log(x.max())) / 2
    half = place.max()
    middle, bend = fit_exponents(np.exp(np.column_stack([place, (place / half) ** 2])), y, stderr)
    # With few points, a vast bend leaves so much scatter that it would pass for chance.
    is_vast = abs(bend.exponent) > 1 + (0 if stderr is None else 4 * np.max(stderr / y))
    is_measured = len(np.unique(x)) > 3 and not bend.low <= 0 <= bend.high
    if not (is_vast or is_measured) or abs(4 * bend.exponent / half) <= _LEAST_BEND:
        return rate
    bent = _BentRate(*rate)
    change = 2 * bend.exponent / half
    bent.ends = (middle.exponent - change, middle.exponent + change)
    return bent


def fit_exponents(factors: Data, y: Data, stderr: Data = None) -> list[Rate]:
    """Fits y ∝ Π factorⱼ^exponentⱼ, with one column of `factors` for each."""
    design = np.column_stack([np.ones(len(y)), np.log(factors)])
    weights = np.linalg.pinv(design)
    exponents = weights @ np.log(y)
    freedom = len(y) - design.shape[1]
    widths = np.zeros(len(exponents))
    if freedom > 0:  # how far the points are from any power law
        scatter = np.linalg.norm(np.log(y) - design @ exponents) / np.sqrt(freedom)
        widths += scipy.special.stdtrit(freedom, 0.975) * scatter * np.linalg.norm(weights, axis=1)
    if stderr is not None:  # points that share seeds are correlated, so their errors are summed
        widths += 1.96 * np.abs(weights) @ (stderr / y)
    pairs = zip(exponents[1:].tolist(), widths[1:].tolist(), strict=True)
    return [Rate(value, value - width, value + width) for value, width in pairs]


def fit_rate(x: Data, y: Data, stderr: Data = None) -> Rate:
    """Fits y ∝ x^exponent by least squares on logarithms.

    The interval covers the scatter about the line, and the sampling error `stderr` of each y,
    whatever the correlation between them.

    Args:
        x: positive numbers, at least 3 of them distinct.
        y: a positive number for each x.
        stderr: the standard error of each y.

    >>> print(fit_rate([1, 4, 16], [6, 3, 1.5]))
    -0.500 [-0.500, -0.500]
    >>> t = np.geomspace(100, 10_000, 20)
    >>> fit_rate(t, np.log(t) / t).fits
    False
    """
    x = checks.finite_array("x", x, (1,))
    y = checks.finite_array("y", y, (1,))
    if len(x) != len(y) or len(np.unique(x)) < 3:
        allowed = "of one length, with at least 3 distinct x"
        raise checks.refuse("x and y", allowed, (len(np.unique(x)), len(y)))
    if min(x.min(), y.min()) <= 0:
        raise checks.refuse("x and y", "positive", min(x.min(), y.min()))
    errors = None if stderr is None else checks.finite_array("stderr", stderr, (1,))
    return _with_any_bend(fit_exponents(x, y, errors)[0], x, y, errors)
