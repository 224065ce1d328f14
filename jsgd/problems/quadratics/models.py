"""Quadratic objectives with additive noise, and streaming Gaussian regression."""

import dataclasses
import functools
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jsgd._core import checks
from jsgd._core.checks import Floats
from jsgd.problems.objective import Objective, Optimum, pytree
from jsgd.problems.problem import Problem, like
from jsgd.problems.quadratics.analysis import QuadraticAnalysis, QuadraticVariance
from jsgd.problems.quadratics.spectrum import Spectrum, apply, positive_semidefinite
from jsgd.problems.sampling.randomness import Flat, NoiseLaw, as_noise_law, normal


@pytree
class QuadraticObjective(Objective):
    """F(x) = minimum + ½‖root·(x − minimiser)‖²."""

    root: Any
    minimiser: Any
    minimum: Any

    def _half_square(self, e: jax.Array) -> jax.Array:
        return jnp.sum(apply(self.root, e) ** 2) / 2

    @jax.jit
    def value(self, x: jax.Array) -> jax.Array:
        return self.minimum + self._half_square(x - self.minimiser)

    @jax.jit
    def full_grad(self, x: jax.Array) -> jax.Array:
        return apply(self.root.T, apply(self.root, x - self.minimiser))

    @jax.jit
    def gap(self, x: jax.Array, optimum: Optimum) -> jax.Array:
        # F(x) − F* would round a gap of 1e-20 to zero, or below it.
        e = x - optimum.x
        slope = 0.0 if optimum.gradient is None else optimum.gradient @ e
        return self._half_square(e) + slope


@pytree
class NoisyQuadratic(QuadraticObjective):
    hessian: Any
    noise_root: Any  # None without noise
    law: NoiseLaw
    elementwise: ClassVar[bool] = True

    @property
    def noiseless(self) -> bool:
        return self.noise_root is None

    @property
    def tail_index(self) -> float:
        return self.law.degrees or math.inf

    def louder(self, factor: float) -> "NoisyQuadratic":
        return dataclasses.replace(self, noise_root=factor * self.noise_root)

    def numbers_drawn(self, batch: int) -> int:
        return len(self.minimiser) * self.law.numbers_drawn(batch)

    def draw(self, key: jax.Array, steps: int, batch: int) -> Flat | None:
        if self.noiseless:
            return None
        return self.law.batch_means(key, steps, len(self.minimiser), batch)

    def _noise(self, sample: jax.Array) -> jax.Array:
        return (
            jnp.zeros_like(self.minimiser) if self.noiseless else apply(self.noise_root.T, sample)
        )

    @jax.jit
    def loss(self, x: jax.Array, sample: jax.Array) -> jax.Array:
        return self.value(x) + self._noise(sample) @ (x - self.minimiser)

    @jax.jit
    def grad(self, x: jax.Array, sample: jax.Array) -> jax.Array:
        return apply(self.hessian, x - self.minimiser) + self._noise(sample)


class NoisyQuadraticAnalysis(QuadraticAnalysis):
    def __init__(
        self, hessian: Spectrum, minimiser: Floats, covariance: Spectrum, law: NoiseLaw
    ) -> None:
        super().__init__(hessian, minimiser, 0.0)
        self.covariance, self.law = covariance, law

    @property
    def L_max(self) -> float:
        return self.L

    @property
    def mu_each(self) -> float:
        return self.mu

    @property
    def noise_by_direction(self) -> Floats:
        """The noise's variance along each eigenvector of the Hessian."""
        root = self.covariance.root()
        if root.ndim == 1 and self.hessian.basis is None:
            return root**2
        return np.sum(
            self.hessian.into_basis(root if root.ndim == 2 else np.diag(root)) ** 2, axis=0
        )

    @functools.cached_property
    def noise(self) -> QuadraticVariance | None:
        total, zeros = float(self.covariance.values.sum()), np.zeros_like(self.minimiser)
        return (
            QuadraticVariance(zeros, zeros, total) if self.law.has_variance or not total else None
        )


@pytree
class StreamingRegression(QuadraticObjective):
    """A sample is a batch of standard normal rows; the last column is the label's noise."""

    label_deviation: Any
    elementwise: ClassVar[bool] = True

    def numbers_drawn(self, batch: int) -> int:
        return batch * (len(self.minimiser) + 1)

    @functools.partial(jax.jit, static_argnums=(2, 3))
    def draw(self, key: jax.Array, steps: int, batch: int) -> Flat:
        return normal(key, steps, (batch, len(self.minimiser) + 1))

    def _residuals(self, x: jax.Array, sample: jax.Array) -> jax.Array:
        whitened = apply(self.root, x - self.minimiser)
        return jnp.sum(sample[:, :-1] * whitened[None], 1) - self.label_deviation * sample[:, -1]

    @jax.jit
    def loss(self, x: jax.Array, sample: jax.Array) -> jax.Array:
        return jnp.mean(self._residuals(x, sample) ** 2) / 2

    @jax.jit
    def grad(self, x: jax.Array, sample: jax.Array) -> jax.Array:
        terms = self._residuals(x, sample)[:, None] * sample[:, :-1]
        return apply(self.root.T, terms.mean(axis=0))


class StreamingAnalysis(QuadraticAnalysis):
    @functools.cached_property
    def noise(self) -> QuadraticVariance:
        h = self.hessian.values
        label_variance = 2 * self.minimum
        return QuadraticVariance(h * (h + h.sum()), np.zeros_like(h), label_variance * h.sum())


def _endpoints(size: int, x0: Any, x_star: Any) -> tuple[Floats, Floats]:
    zeros = np.zeros(size)
    minimiser = like("x_star", zeros if x_star is None else x_star, zeros)
    return like("x0", minimiser + 1 if x0 is None else x0, zeros), minimiser


def quadratic(
    hessian: Any,
    *,
    noise: Any = 0.0,
    x0: Any = None,
    x_star: Any = None,
    noise_law: str | NoiseLaw = "gaussian",
) -> Problem:
    """F(x) = ½(x − x*)ᵀH(x − x*), with noise added to its gradient.

    Args:
        hessian: a positive semidefinite matrix H, or its diagonal.
        noise: the noise's covariance, its diagonal, or one variance for every coordinate.
        x0: the start. By default x* + 1 in every coordinate.
        x_star: the minimiser. By default 0.
        noise_law: "gaussian", the bounded "two_point" or "uniform", or `student_t(degrees)`.

    >>> constants = quadratic([1.0, 10.0], noise=0.5, x0=[1.0, 1.0]).minibatch(4).constants
    >>> constants.mu, constants.L, constants.variance, constants.initial_gap
    (1.0, 10.0, 0.25, 5.5...)
    """
    spectrum = positive_semidefinite("hessian", hessian)
    size, root, law = len(spectrum.values), spectrum.root(), as_noise_law(noise_law)
    covariance = positive_semidefinite("noise", noise, size)
    start, minimiser = _endpoints(size, x0, x_star)
    matrix = spectrum.values if root.ndim == 1 else root.T @ root
    noise_root = covariance.root() if covariance.values.any() else None
    return Problem(
        f"quadratic, d = {size}",
        NoisyQuadratic(root, minimiser, 0.0, matrix, noise_root, law),
        NoisyQuadraticAnalysis(spectrum, minimiser, covariance, law),
        start,
    )


def streaming_regression(
    covariance: Any, *, noise: float = 0.0, x0: Any = None, x_star: Any = None
) -> Problem:
    """The loss ½(aᵀx − y)² on a fresh row at every step: a ~ N(0, covariance), y = aᵀx* + noise.

    Args:
        covariance: a positive semidefinite matrix, or its diagonal. It is the Hessian of F.
        noise: the variance of the Gaussian label noise.
        x0: the start. By default x* + 1 in every coordinate.
        x_star: the true weights. By default 0.
    """
    spectrum = positive_semidefinite("covariance", covariance)
    noise = checks.non_negative("noise", noise)
    start, minimiser = _endpoints(len(spectrum.values), x0, x_star)
    return Problem(
        f"streaming regression, d = {len(start)}",
        StreamingRegression(spectrum.root(), minimiser, noise / 2, noise**0.5),
        StreamingAnalysis(spectrum, minimiser, noise / 2),
        start,
    )
