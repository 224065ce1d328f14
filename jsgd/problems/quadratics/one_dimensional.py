"""One-dimensional convex functions with a different curvature and slope on each side of 0."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jsgd._core import checks
from jsgd._core.trees import to_device
from jsgd._core.types import Array, Data, Floats, Params
from jsgd.problems.analysis import Analysis
from jsgd.problems.domains import Ball, Domain
from jsgd.problems.objective import AdditiveNoise, Optimum
from jsgd.problems.problem import Problem
from jsgd.problems.sampling.randomness import NoiseLaw, as_noise_law


class TwoSided(AdditiveNoise):
    curvature: Array  # (left, right)
    slope: Array

    @property
    def size(self) -> int:
        return 1

    def terms(self, x: Params) -> tuple[Any, Any]:
        """F and its derivative at each entry of a NumPy or JAX array."""
        xp = x.__array_namespace__()
        curvature = xp.where(x < 0, self.curvature[0], self.curvature[1])
        slope = xp.where(x < 0, -self.slope[0], self.slope[1])
        return (curvature * x / 2 + slope) * x, curvature * x + slope

    @jax.jit
    def value(self, x: jax.Array) -> jax.Array:
        return self.terms(x)[0][0]

    @jax.jit
    def full_grad(self, x: jax.Array) -> jax.Array:
        return self.terms(x)[1]

    @jax.jit
    def loss(self, x: jax.Array, sample: jax.Array) -> jax.Array:
        return self.value(x) + self.noise(sample) @ x

    @jax.jit
    def grad(self, x: jax.Array, sample: jax.Array) -> jax.Array:
        return self.full_grad(x) + self.noise(sample)


class TwoSidedAnalysis(Analysis):
    convex = True

    def __init__(self, objective: TwoSided, noise: float) -> None:
        self._objective = objective
        self._noise = noise if objective.law.has_variance or not noise else None
        self.variance_at_optimum = self._noise
        self.mu = self.mu_each = float(objective.curvature.min())
        self.L = self.L_max = None if objective.slope.any() else float(objective.curvature.max())

    @staticmethod
    def _ends(ball: Ball) -> Floats:
        return (0.0 if ball.center is None else ball.center) + np.array([-1, 1]) * ball.radius

    def optimum(self, domain: Domain) -> Optimum:
        x = np.clip(np.zeros(1), *self._ends(domain.enclosing_ball))
        if not domain.contains(x):
            with jax.enable_x64(True), jax.ensure_compile_time_eval():
                x = np.asarray(to_device(domain).project(jnp.zeros(1)))
        value = float(self._objective.terms(x)[0][0])
        return Optimum(x, value, value)

    def variance(self, beta: float, ball: Ball) -> float | None:
        return None if self._noise is None else beta * self._noise

    def variance_at(self, x: Floats) -> float | None:
        return self._noise

    def second_moment(self, beta: float, ball: Ball) -> float | None:
        if self._noise is None or (not ball.bounded and self._objective.curvature.any()):
            return None
        steepest = np.abs(
            self._objective.terms(self._ends(ball if ball.bounded else Ball(1.0)))[1]
        ).max()
        return float(steepest**2 + beta * self._noise)

    def gap_limit(self, domain: Domain, reach: Floats) -> Floats:
        return np.maximum(self._objective.terms(reach)[0], self._objective.terms(-reach)[0])


def two_sided(
    curvature: Data = (0.0, 0.0),
    slope: Data = (0.0, 0.0),
    *,
    noise: float = 0.0,
    x0: Params = 1.0,
    noise_law: str | NoiseLaw = "gaussian",
) -> Problem:
    """F(x) = ½·curvature·x² + slope·|x| on the line, with each constant given as (left, right).

    Worst cases often have this form. The subgradient at 0 is the right slope.

    Args:
        curvature: a pair (left, right), each 0 or above.
        slope: likewise.
        noise: the variance added to the gradient.
        x0: the start.
        noise_law: as for `quadratic`.

    >>> problem = two_sided(curvature=(100.0, 1.0), x0=0.01).on_ball(0.505, center=0.495)
    >>> problem.constants.mu, problem.constants.L, round(problem.constants.second_moment, 9)
    (1.0, 100.0, 1.0)
    """

    def pair(name: str, value: Data) -> Floats:
        array = checks.finite_array(name, value)
        if array.shape != (2,) or array.min() < 0:
            raise checks.refuse(name, "a pair (left, right) of numbers, 0 or above", value)
        return array

    noise = checks.non_negative("noise", noise)
    root = np.sqrt([noise]) if noise else None
    objective = TwoSided(
        as_noise_law(noise_law), root, pair("curvature", curvature), pair("slope", slope)
    )
    analysis = TwoSidedAnalysis(objective, noise)
    return Problem("two-sided, d = 1", objective, analysis, checks.conformed("x0", x0, np.zeros(1)))
