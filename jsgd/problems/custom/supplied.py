"""Constants that a user supplies for their own problem."""

import math
from collections.abc import Mapping

import jax
import numpy as np

from jsgd._core.precision import EPSILON, precision_of
from jsgd._core.trees import distance
from jsgd._core.types import Floats, Params
from jsgd.problems.analysis import Analysis, Frontier
from jsgd.problems.constants import CONSTANTS, checked_constants
from jsgd.problems.domains import Ball, Domain
from jsgd.problems.objective import Optimum

_NAMES = ("x_star", *(name for name, constant in CONSTANTS.items() if constant.supplied))


class SuppliedAnalysis(Analysis):
    """Noise constants describe one draw, and are adjusted here for the batch."""

    def __init__(self, constants: Mapping[str, object], x_star: Params) -> None:
        self.given = checked_constants(constants, _NAMES)
        self.x_star_given = x_star
        vars(self).update({k: v for k, v in self.given.items() if getattr(Analysis, k, 0) is None})
        self.supplied = (*self.given, *(() if x_star is None else ("x_star",)))
        self.L = self.given.get("L", self.L_max)
        if self.convex is None and self.mu is not None:
            self.convex = True

    def reweighted(self, weights: Floats | float) -> Analysis:
        """What was supplied about single draws no longer holds."""
        about_f = {k: v for k, v in self.given.items() if not CONSTANTS[k].of_samples}
        return SuppliedAnalysis(about_f | {"L": self.L}, self.x_star_given)

    def leaving(self, domain: Domain) -> Analysis:
        """A minimiser on the edge of one domain is not that of another."""
        x, ball = self.x_star_given, domain.enclosing_ball
        if x is not None and domain is ball and distance(x, ball.center) < ball.radius * (1 - 1e-6):
            return self
        kept = {k: v for k, v in self.given.items() if k not in ("f_star", "lower_bound")}
        return SuppliedAnalysis(kept, None)

    def with_penalty(self) -> Analysis:
        """What was supplied about the minimiser is about F alone."""
        kept = {k: v for k, v in self.given.items() if k not in ("f_star", "variance_at_optimum")}
        return SuppliedAnalysis(
            kept | {"lower_bound": self.given.get("f_star", self.lower_bound)}, None
        )

    def optimum(self, domain: Domain) -> Optimum | None:
        if self.x_star_given is not None and not domain.contains(self.x_star_given):
            raise ValueError(
                f"x_star must lie in the domain ({domain}). Supply the minimiser over the domain, "
                "or use a larger one."
            )
        f_star = self.given.get("f_star")
        if f_star is None and self.x_star_given is None:
            return None
        # A minimiser that was solved for in float32 is only so near to the true one.
        epsilon = precision_of(jax.tree.leaves(self.x_star_given))
        x_error = 64 * epsilon * distance(self.x_star_given) if epsilon > EPSILON else 0.0
        return Optimum(self.x_star_given, f_star, f_star, x_error)

    def variance(self, beta: float, ball: Ball) -> float | None:
        single = self.given.get("variance", self.second_moment(1.0, ball))
        return None if single is None else beta * single

    def second_moment(self, beta: float, ball: Ball) -> float | None:
        sure = self.gradient_bound(ball)
        # A batch does not shrink the ‖∇F‖² in it.
        return self.given.get("second_moment", None if sure is None else sure**2)

    def gradient_bound(self, ball: Ball) -> float | None:
        return self.given.get("gradient_bound")

    def frontier(self, beta: float) -> Frontier | None:
        variance = 0.0 if beta == 0 else self.variance(beta, Ball(math.inf))
        pairs = [] if variance is None else [(variance, 1.0)]
        if "c" in self.given:
            pairs.append((beta * self.given["sigma2"], 1 + beta * (self.given["c"] - 1)))
        if not pairs:
            return None
        return Frontier(
            min(c for _, c in pairs),
            lambda c: min((sigma2 for sigma2, least in pairs if least <= c), default=np.inf),
        )
