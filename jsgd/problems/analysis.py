"""The part of a problem that is proved on the host, in float64."""

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from jsgd._core.checks import Floats
from jsgd.problems.objective import Optimum

# Lets a value computed as 1/(Lc) or as a ball's radius count as being on the limit.
ROUNDING = 1e-12


class NoMinimiserError(ValueError):
    """The objective does not attain its infimum, so there is no x* or F*."""


def distance(a: Any, b: Any = None) -> float:
    """The Euclidean distance between two pytrees, or from one to the origin."""
    difference = a if b is None else jax.tree.map(np.subtract, a, b)
    return math.hypot(*(np.linalg.norm(np.ravel(leaf)) for leaf in jax.tree.leaves(difference)))


class Ball(NamedTuple):
    radius: float
    center: Any = None  # the origin

    def contains(self, x: Any) -> bool:
        return distance(x, self.center) <= self.radius * (1 + ROUNDING)

    def farthest_from(self, x: Any = None) -> float:
        """The largest distance from `x`, or from the origin, to a point of the ball."""
        return self.radius + (distance(self.center) if x is None else distance(x, self.center))


class Frontier(NamedTuple):
    """The valid pairs (σ², c): E‖g(x)‖² ≤ σ² + c‖∇F(x)‖² at every x."""

    c_min: float
    least_sigma2: Callable[[float], float]

    def sigma2(self, c: float) -> float:
        """The smallest σ² proved for this c, or infinity if there is none."""
        return self.least_sigma2(max(c, self.c_min)) if c >= self.c_min * (1 - ROUNDING) else np.inf

    @property
    def usable_c(self) -> float:
        """`c_min`, or twice that if σ² is infinite there."""
        return self.c_min if self.sigma2(self.c_min) < np.inf else 2 * self.c_min


class SlopeLimit(NamedTuple):
    """‖∇F(x)‖ ≤ at_origin + growth·‖x‖, for every subgradient."""

    at_origin: float
    growth: float

    def within(self, radius: jax.Array) -> jax.Array:
        return self.at_origin + self.growth * radius


class Analysis:
    """What is proved about an objective. `None` stands for unknown.

    `beta` is the sampler's variance factor, and `ball` the domain, or None for all of space.
    """

    non_negative = False  # whether every sample's loss is
    weights: Any = 1.0  # of each row's loss in a draw

    def reweighted(self, weights: Any) -> "Analysis":
        """For rows drawn with probabilities 1/(n·weights)."""
        other = copy.copy(self)
        other.weights = weights
        for name in ("noise", "variance_at_optimum"):  # what was computed for the old weights
            vars(other).pop(name, None)
        return other

    def importance(self) -> Floats | None:
        """To what the rows' probabilities are best made proportional."""
        return None

    @property
    def convex(self) -> bool | None:
        return None

    @property
    def mu(self) -> float | None:
        return None

    @property
    def mu_each(self) -> float | None:
        """Every sample's loss is this strongly convex."""
        return None

    @property
    def lower_bound(self) -> float | None:
        """On F, where F* itself is unknown."""
        return None

    @property
    def L(self) -> float | None:
        return None

    @property
    def L_max(self) -> float | None:
        return None

    @property
    def slope_limit(self) -> SlopeLimit | None:
        return None

    @property
    def supplied(self) -> tuple[str, ...]:
        """The constants that the user gave, which nobody has proved."""
        return ()

    @property
    def variance_at_optimum(self) -> float | None:
        """σ*²: the variance of one draw's gradient at the unconstrained minimiser."""
        return None

    def optimum(self, ball: Ball | None) -> Optimum | None:
        return None

    def frontier(self, beta: float) -> Frontier | None:
        variance = self.variance(beta, None)
        return None if variance is None else Frontier(1.0, lambda c: variance)

    def variance(self, beta: float, ball: Ball | None) -> float | None:
        return None

    def variance_at(self, x: Any) -> float | None:
        """The variance of one draw's gradient at x, where a formula gives it."""
        return None

    def second_moment(self, beta: float, ball: Ball | None) -> float | None:
        return None

    def gap_limit(self, ball: Ball | None, reach: Floats) -> Floats | None:
        """A sure upper limit on the gap at points of the domain with ‖x‖ ≤ reach."""
        return None

    def invariant_radius(self, start: float, step_size: float) -> float | None:
        """A limit on ‖x‖ for SGD from ‖x⁰‖ = start, with steps up to `step_size`."""
        return None

    def reach(self, start: float, step_sizes: Callable[[], Floats]) -> Floats | None:
        """Sure limits on ‖xᵗ⁺¹‖ for SGD from ‖x⁰‖ = start, one for each step size."""
        return None
