"""The part of a problem that is proved on the host, in float64."""

import abc
import copy
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from jsgd._core.precision import ROUNDING
from jsgd._core.types import Floats, Params
from jsgd.problems.domains import Ball, Domain
from jsgd.problems.objective import AdditiveNoise, Minorant, Optimum
from jsgd.problems.penalties import Penalty


class NoMinimiserError(ValueError):
    """The objective does not attain its infimum, so there is no x* or F*."""


def finite_or_none(bound: float | None) -> float | None:
    return float(bound) if bound is not None and bound < math.inf else None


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
    """The base for what is known of an objective. Whatever you do not set is `None`: unknown.

    Set any of the [constants](../constants.md) `convex`, `mu`, `pl`, `mu_each`, `L`, `L_max`,
    `lower_bound`, `non_negative` and, for one draw, `variance_at_optimum` as attributes. The others
    come from the methods, which work on the host. `beta` is the batch's variance factor.
    """

    convex: bool | None = None
    mu: float | None = None
    pl: float | None = None
    mu_each: float | None = None
    L: float | None = None
    L_max: float | None = None
    lower_bound: float | None = None
    variance_at_optimum: float | None = None  # of one draw
    non_negative = False
    is_quadratic = False
    slope_limit: SlopeLimit | None = None
    supplied: tuple[str, ...] = ()
    weights: Floats | float = 1.0  # of each row's loss in a draw

    def minimum_everywhere(self) -> Optimum | None:
        """The minimiser with no constraint."""
        return None

    def optimum(self, domain: Domain) -> Optimum | None:
        """The minimiser over a domain. By default it is known only if the free one is inside."""
        free = self.minimum_everywhere()
        if free is not None and domain.keeps(free.x):
            return free
        on_ball = self.minimum_on_ball(domain.enclosing_ball)
        if on_ball is None or domain is domain.enclosing_ball:
            return on_ball
        return on_ball if domain.keeps(on_ball.x) else None

    def minimum_on_ball(self, ball: Ball) -> Optimum | None:
        return None

    def variance(self, beta: float, ball: Ball) -> float | None:
        """A bound on a batch's E‖g − ∇F‖² over the ball, whose radius may be infinite."""
        return None

    def second_moment(self, beta: float, ball: Ball) -> float | None:
        """The same for E‖g‖²."""
        return None

    def gradient_bound(self, ball: Ball) -> float | None:
        """A bound on ‖g‖ for every single draw, over the ball."""
        return None

    def minorant(self, domain: Domain, penalty: Penalty | None) -> Minorant | None:
        # One that is tight at the minimiser, where F has kinks.
        return None

    def frontier(self, beta: float) -> Frontier | None:
        variance = finite_or_none(self.variance(beta, Ball(math.inf)))
        return None if variance is None else Frontier(1.0, lambda c: variance)

    def variance_at(self, x: Params) -> float | None:
        # Of one draw, where a formula gives it.
        return None

    def reweighted(self, weights: Floats | float) -> Analysis:
        # For rows drawn with probabilities 1/(n·weights).
        other = copy.copy(self)
        other.weights = weights
        for name in ("noise", "L_max", "variance_at_optimum"):  # cached for the old weights
            vars(other).pop(name, None)
        return other

    def leaving(self, domain: Domain) -> Analysis:
        # For when this domain is replaced.
        return self

    def with_penalty(self) -> Analysis:
        # For when a non-smooth term is added.
        return self

    def importance(self) -> Floats | None:
        # To what the rows' probabilities are best made proportional.
        return None

    def gap_limit(self, domain: Domain, reach: Floats) -> Floats | None:
        # A sure upper limit on the gap at points of the domain with ‖x‖ ≤ reach.
        return None

    def invariant_radius(self, start: float, step_size: float) -> float | None:
        # A limit on ‖x‖ for SGD from ‖x⁰‖ = start, with steps up to `step_size`.
        return None

    def reach(self, start: float, step_sizes: Callable[[], Floats]) -> Floats | None:
        # Sure limits on ‖xᵗ⁺¹‖ for SGD from ‖x⁰‖ = start, one for each step size.
        return None


class AdditiveAnalysis(Analysis, abc.ABC):
    """For noise of this total variance, added to the gradient."""

    def __init__(self, objective: AdditiveNoise, noise: float) -> None:
        self._loudest = objective.loudest
        self.variance_at_optimum = noise if objective.law.has_variance or not noise else None

    @abc.abstractmethod
    def steepest(self, ball: Ball) -> float:
        """Bounds ‖∇F‖ on the ball."""

    def variance(self, beta: float, ball: Ball) -> float | None:
        return None if self.variance_at_optimum is None else beta * self.variance_at_optimum

    def variance_at(self, x: Floats) -> float | None:
        return self.variance_at_optimum

    def second_moment(self, beta: float, ball: Ball) -> float | None:
        variance = self.variance(beta, ball)
        return None if variance is None else self.steepest(ball) ** 2 + variance

    def gradient_bound(self, ball: Ball) -> float:
        return self.steepest(ball) + self._loudest
