"""Power laws, fitted with an interval."""

from typing import NamedTuple

import numpy as np
import scipy.special

from jsgd._core import checks
from jsgd._core.types import Data


class Rate(NamedTuple):
    """y ∝ x^exponent, with a 95% interval from `low` to `high`."""

    exponent: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.exponent:z.3f} [{self.low:z.3f}, {self.high:z.3f}]"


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
    """
    x = checks.finite_array("x", x, (1,))
    y = checks.finite_array("y", y, (1,))
    if len(x) != len(y) or len(np.unique(x)) < 3:
        allowed = "of one length, with at least 3 distinct x"
        raise checks.refuse("x and y", allowed, (len(np.unique(x)), len(y)))
    if min(x.min(), y.min()) <= 0:
        raise checks.refuse("x and y", "positive", min(x.min(), y.min()))
    errors = None if stderr is None else checks.finite_array("stderr", stderr, (1,))
    return fit_exponents(x, y, errors)[0]
