"""Constants that a user supplies for their own problem."""

import itertools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jsgd._core import checks
from jsgd._core.precision import EPSILON, precision_of
from jsgd.problems.analysis import Analysis, Ball, Frontier, distance
from jsgd.problems.objective import Optimum

NAMES = (
    "convex",
    "mu",
    "mu_each",
    "lower_bound",
    "L",
    "L_max",
    "f_star",
    "variance",
    "second_moment",
    "variance_at_optimum",
    "sigma2",
    "c",
)
_ORDERED = [*itertools.product(("mu", "mu_each"), ("L", "L_max")), ("lower_bound", "f_star")]


def _checked(name: str, value: Any) -> Any:
    checks.one_of("a constant's name", name, ("x_star", *NAMES))
    if name == "convex":
        if np.shape(value) or value not in (True, False):
            raise checks.refuse(name, "True or False", value)
        return bool(value)
    if name in ("f_star", "lower_bound"):
        return checks.number(name, value, "a finite number", lambda v: True)
    if name == "c":
        return checks.number(name, value, "at least 1, since E‖g‖² ≥ ‖∇F‖²", lambda v: v >= 1)
    return checks.non_negative(name, value)


def _check_consistent(given: Mapping[str, float]) -> None:
    for low, high in _ORDERED:
        if low in given and high in given and given[low] > given[high]:
            raise checks.refuse(low, f"at most {high} = {given[high]:g}", given[low])
    if given.get("convex") is False and (given.get("mu") or "mu_each" in given):
        raise ValueError(
            "constants contradict each other: mu and mu_each say that F is convex; got "
            "convex=False. Leave out one or the other."
        )
    if ("sigma2" in given) != ("c" in given):
        raise ValueError("constants must have both sigma2 and c, or neither; got only one")


class SuppliedAnalysis(Analysis):
    """Noise constants describe one draw, and are adjusted here for the batch."""

    def __init__(self, constants: Mapping[str, Any], x_star: Any) -> None:
        self._given = {k: _checked(k, v) for k, v in constants.items() if v is not None}
        self._x_star = x_star
        _check_consistent(self._given)

    @property
    def supplied(self) -> tuple[str, ...]:
        return (*self._given, *(() if self._x_star is None else ("x_star",)))

    @property
    def convex(self) -> bool | None:
        return self._given.get("convex", None if self.mu is None else True)

    @property
    def mu(self) -> float | None:
        return self._given.get("mu")

    @property
    def mu_each(self) -> float | None:
        return self._given.get("mu_each")

    @property
    def lower_bound(self) -> float | None:
        return self._given.get("lower_bound")

    def reweighted(self, weights: Any) -> Analysis:
        """What was supplied about single draws no longer holds."""
        about_f = {
            k: v for k, v in self._given.items() if k in ("convex", "mu", "f_star", "lower_bound")
        }
        return SuppliedAnalysis(about_f | {"L": self.L}, self._x_star)

    @property
    def L(self) -> float | None:
        return self._given.get("L", self.L_max)

    @property
    def L_max(self) -> float | None:
        return self._given.get("L_max")

    @property
    def variance_at_optimum(self) -> float | None:
        return self._given.get("variance_at_optimum")

    def optimum(self, ball: Ball | None) -> Optimum | None:
        if ball is not None and self._x_star is not None and not ball.contains(self._x_star):
            raise ValueError(
                f"x_star must lie in the domain, within radius {ball.radius:g} of its centre. "
                "Supply the minimiser over the ball, or use a larger radius."
            )
        f_star = self._given.get("f_star")
        if f_star is None and self._x_star is None:
            return None
        # A minimiser that was solved for in float32 is only so near to the true one.
        epsilon = precision_of(jax.tree.leaves(self._x_star))
        x_error = 64 * epsilon * distance(self._x_star) if epsilon > EPSILON else 0.0
        return Optimum(self._x_star, f_star, f_star, x_error)

    def variance(self, beta: float, ball: Ball | None) -> float | None:
        single = self._given.get("variance", self._given.get("second_moment"))
        return None if single is None else beta * single

    def second_moment(self, beta: float, ball: Ball | None) -> float | None:
        return self._given.get("second_moment")  # a batch does not shrink the ‖∇F‖² in it

    def frontier(self, beta: float) -> Frontier | None:
        variance = 0.0 if beta == 0 else self.variance(beta, None)
        pairs = [] if variance is None else [(variance, 1.0)]
        if "c" in self._given:
            pairs.append((beta * self._given["sigma2"], 1 + beta * (self._given["c"] - 1)))
        if not pairs:
            return None
        return Frontier(
            min(c for _, c in pairs),
            lambda c: min((sigma2 for sigma2, least in pairs if least <= c), default=np.inf),
        )
