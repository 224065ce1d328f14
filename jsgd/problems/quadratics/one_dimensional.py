"""One-dimensional convex functions with a different curvature and slope on each side of 0."""

import dataclasses
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jsgd._core import checks
from jsgd._core.checks import Floats
from jsgd.problems.analysis import Analysis, Ball
from jsgd.problems.objective import Objective, Optimum, pytree
from jsgd.problems.problem import Problem, like
from jsgd.problems.sampling.randomness import Flat, NoiseLaw, as_noise_law


@pytree
class TwoSided(Objective):
    curvature: Any  # (left, right)
    slope: Any
    deviation: Any  # None without noise
    law: NoiseLaw
    elementwise: ClassVar[bool] = True

    @property
    def noiseless(self) -> bool:
        return self.deviation is None

    @property
    def tail_index(self) -> float:
        return self.law.degrees or math.inf

    def louder(self, factor: float) -> "TwoSided":
        return dataclasses.replace(self, deviation=factor * self.deviation)

    def numbers_drawn(self, batch: int) -> int:
        return self.law.numbers_drawn(batch)

    def draw(self, key: jax.Array, steps: int, batch: int) -> Flat | None:
        return None if self.noiseless else self.law.batch_means(key, steps, 1, batch)

    def _noise(self, sample: jax.Array) -> jax.Array:
        return jnp.zeros(1) if self.noiseless else self.deviation * sample

    def terms(self, x: Any) -> tuple[Any, Any]:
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
        return self.value(x) + self._noise(sample) @ x

    @jax.jit
    def grad(self, x: jax.Array, sample: jax.Array) -> jax.Array:
        return self.full_grad(x) + self._noise(sample)


class TwoSidedAnalysis(Analysis):
    def __init__(self, objective: TwoSided, noise: float) -> None:
        self._objective = objective
        self._noise = noise if objective.law.has_variance or not noise else None

    @property
    def convex(self) -> bool:
        return True

    @property
    def mu(self) -> float:
        return float(self._objective.curvature.min())

    @property
    def mu_each(self) -> float:
        return self.mu

    @property
    def L(self) -> float | None:
        return None if self._objective.slope.any() else float(self._objective.curvature.max())

    @property
    def L_max(self) -> float | None:
        return self.L

    @property
    def variance_at_optimum(self) -> float | None:
        return self._noise

    @staticmethod
    def _ends(ball: Ball) -> Floats:
        return (0.0 if ball.center is None else ball.center) + np.array([-1, 1]) * ball.radius

    def optimum(self, ball: Ball | None) -> Optimum:
        x = np.zeros(1) if ball is None else np.clip(np.zeros(1), *self._ends(ball))
        value = float(self._objective.terms(x)[0][0])
        return Optimum(x, value, value)

    def variance(self, beta: float, ball: Ball | None) -> float | None:
        return None if self._noise is None else beta * self._noise

    def variance_at(self, x: Floats) -> float | None:
        return self._noise

    def second_moment(self, beta: float, ball: Ball | None) -> float | None:
        if self._noise is None or (ball is None and self._objective.curvature.any()):
            return None
        steepest = np.abs(self._objective.terms(self._ends(ball or Ball(1.0)))[1]).max()
        return float(steepest**2 + beta * self._noise)

    def gap_limit(self, ball: Ball | None, reach: Floats) -> Floats:
        return np.maximum(self._objective.terms(reach)[0], self._objective.terms(-reach)[0])


def two_sided(
    curvature: Any = (0.0, 0.0),
    slope: Any = (0.0, 0.0),
    *,
    noise: float = 0.0,
    x0: Any = 1.0,
    noise_law: str | NoiseLaw = "gaussian",
) -> Problem:
    """F(x) = ½·curvature·x² + slope·|x| on the line, with each constant given as (left, right).

    Worst cases often have this form. The subgradient at 0 is the right slope. `noise` is the
    variance added to the gradient, and `noise_law` is as for `quadratic`.

    >>> problem = two_sided(curvature=(100.0, 1.0), x0=0.01).on_ball(0.505, center=0.495)
    >>> problem.constants.mu, problem.constants.L, round(problem.constants.second_moment, 9)
    (1.0, 100.0, 1.0)
    """

    def pair(name: str, value: Any) -> Floats:
        array = checks.finite_array(name, value)
        if array.shape != (2,) or array.min() < 0:
            raise checks.refuse(name, "a pair (left, right) of numbers, 0 or above", value)
        return array

    noise = checks.non_negative("noise", noise)
    objective = TwoSided(
        pair("curvature", curvature),
        pair("slope", slope),
        noise**0.5 or None,
        as_noise_law(noise_law),
    )
    analysis = TwoSidedAnalysis(objective, noise)
    return Problem("two-sided, d = 1", objective, analysis, like("x0", x0, np.zeros(1)))
