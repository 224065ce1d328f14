"""Quadratic objectives with additive noise, and streaming Gaussian regression."""

import functools
import math
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jsgd._core import checks
from jsgd._core.trees import Node, is_traced
from jsgd._core.types import Array, Data, Floats, Params, Scalar
from jsgd.problems.analysis import Analysis
from jsgd.problems.domains import Ball
from jsgd.problems.objective import AdditiveNoise, Objective, Optimum
from jsgd.problems.origins import origin
from jsgd.problems.problem import Problem, constructor
from jsgd.problems.quadratics.analysis import QuadraticAnalysis, QuadraticVariance
from jsgd.problems.quadratics.spectrum import Spectrum, apply, positive_semidefinite, square
from jsgd.problems.sampling.randomness import Flat, NoiseLaw, as_noise_law, normal
from jsgd.problems.tracing import TracedAnalysis, traced_root


class Quadratic(Node):
    """F(x) = minimum + ½‖root·(x − minimiser)‖²."""

    root: Array
    minimiser: Array
    minimum: Scalar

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


class NoisyQuadratic(Quadratic, AdditiveNoise):
    hessian: Array

    @property
    def size(self) -> int:
        return len(self.minimiser)

    @jax.jit
    def loss(self, x: jax.Array, sample: jax.Array) -> jax.Array:
        return self.value(x) + self.noise(sample) @ (x - self.minimiser)

    @jax.jit
    def grad(self, x: jax.Array, sample: jax.Array) -> jax.Array:
        return apply(self.hessian, x - self.minimiser) + self.noise(sample)


class _TracedQuadratic(NoisyQuadratic):
    """It has no `root`, whose derivative is infinite where H is singular."""

    def _half_square(self, e: jax.Array) -> jax.Array:
        return e @ apply(self.hessian, e) / 2

    @jax.jit
    def full_grad(self, x: jax.Array) -> jax.Array:
        return apply(self.hessian, x - self.minimiser)


class NoisyQuadraticAnalysis(QuadraticAnalysis):
    def __init__(self, objective: NoisyQuadratic, hessian: Spectrum, covariance: Spectrum) -> None:
        super().__init__(hessian, np.asarray(objective.minimiser), 0.0)
        self._objective = objective
        self.covariance = covariance
        self.law = objective.law
        self.L_max = self.L
        self.mu_each = self.mu

    def gradient_bound(self, ball: Ball) -> float | None:
        exact = self.second_moment(0.0, ball)
        return None if exact is None else math.sqrt(exact) + self._objective.loudest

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
        total = float(self.covariance.values.sum())
        zeros = np.zeros_like(self.minimiser)
        return (
            QuadraticVariance(zeros, zeros, total) if self.law.has_variance or not total else None
        )


class StreamingRegression(Quadratic, Objective):
    """A sample is a batch of standard normal rows; the last column is the label's noise."""

    label_deviation: Scalar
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


def _endpoints(size: int, x0: Params, x_star: Params) -> tuple[Floats, Floats]:
    zeros = np.zeros(size)
    minimiser = checks.conformed("x_star", zeros if x_star is None else x_star, zeros)
    return checks.conformed("x0", minimiser + 1 if x0 is None else x0, zeros), minimiser


@constructor
def quadratic(
    hessian: Data,
    *,
    noise: Data = 0.0,
    x0: Params = None,
    x_star: Params = None,
    noise_law: str | NoiseLaw = "gaussian",
) -> Problem:
    """F(x) = ½(x − x*)ᵀH(x − x*), with noise added to its gradient.

    Args:
        hessian: a positive semidefinite matrix H, or its diagonal.
        noise: the noise's covariance, its diagonal, or one variance for every coordinate.
        x0: the start. By default x* + 1 in every coordinate.
        x_star: the minimiser. By default 0.
        noise_law: "gaussian", the bounded "two_point" or "uniform", or from `student_t` or
            `discrete`.

    >>> constants = quadratic([1.0, 10.0], noise=0.5, x0=[1.0, 1.0]).minibatch(4).constants
    >>> constants.mu, constants.L, constants.variance, constants.initial_gap
    (1.0, 10.0, 0.25, 5.5...)
    """
    H = square("hessian", hessian)
    size = len(H)
    variances = square("noise", noise, size)
    law = as_noise_law(noise_law)
    start, minimiser = _endpoints(size, x0, x_star)
    name = f"quadratic, d = {size}"
    source = origin(quadratic, hessian=H, noise=variances, x_star=minimiser, noise_law=law)
    if is_traced(source):
        root = traced_root(jnp.asarray(variances))
        traced = _TracedQuadratic(law, root, None, minimiser, 0.0, (H + H.T) / 2)  # type: ignore[arg-type]
        return Problem(
            name, traced, TracedAnalysis(Optimum(minimiser, 0.0, 0.0)), start, origin=source
        )
    spectrum = positive_semidefinite("hessian", H)
    covariance = positive_semidefinite("noise", variances)
    factor = spectrum.root()
    matrix = spectrum.values if factor.ndim == 1 else factor.T @ factor
    noise_root = covariance.root() if covariance.values.any() else None
    objective = NoisyQuadratic(law, noise_root, factor, minimiser, 0.0, matrix)
    analysis = NoisyQuadraticAnalysis(objective, spectrum, covariance)
    return Problem(name, objective, analysis, start, origin=source)


@constructor
def streaming_regression(
    covariance: Data, *, noise: float = 0.0, x0: Params = None, x_star: Params = None
) -> Problem:
    """The loss ½(aᵀx − y)² on a fresh row at every step: a ~ N(0, covariance), y = aᵀx* + noise.

    Args:
        covariance: a positive semidefinite matrix, or its diagonal. It is the Hessian of F.
        noise: the variance of the Gaussian label noise.
        x0: the start. By default x* + 1 in every coordinate.
        x_star: the true weights. By default 0.

    >>> round(streaming_regression([1.0, 2.0], noise=0.5).constants.c_min, 9)
    5.0
    """
    H = square("covariance", covariance)
    noise = checks.non_negative("noise", noise)
    start, minimiser = _endpoints(len(H), x0, x_star)
    source = origin(streaming_regression, covariance=H, noise=noise, x_star=minimiser)
    root: Array
    analysis: Analysis
    if is_traced(source):
        root = traced_root(jnp.asarray(H))
        analysis = TracedAnalysis(Optimum(minimiser, noise / 2, noise / 2))
    else:
        spectrum = positive_semidefinite("covariance", H)
        root = spectrum.root()
        analysis = StreamingAnalysis(spectrum, minimiser, noise / 2)
    objective = StreamingRegression(root, minimiser, noise / 2, noise**0.5)
    return Problem(f"streaming regression, d = {len(H)}", objective, analysis, start, origin=source)
