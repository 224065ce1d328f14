"""A mean of quadratics along the axes, whose terms need not be convex."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from jsgd._core import checks
from jsgd._core.precision import ROUNDING
from jsgd._core.trees import is_traced
from jsgd._core.types import Data, Floats, Params, Scalar
from jsgd.problems.domains import Ball
from jsgd.problems.objective import Optimum, RowObjective
from jsgd.problems.origins import origin
from jsgd.problems.problem import Problem, constructor
from jsgd.problems.quadratics.analysis import QuadraticAnalysis, QuadraticVariance
from jsgd.problems.quadratics.models import Quadratic
from jsgd.problems.quadratics.spectrum import Spectrum
from jsgd.problems.sampling.randomness import Batch, take
from jsgd.problems.tracing import TracedAnalysis

_CLEAR_OF_ZERO = 1e-6  # or the mean would be mostly the rounding of its terms


class QuadraticSum(Quadratic, RowObjective):
    curvatures: Floats
    centres: Floats

    @property
    def rows(self) -> int:
        return len(self.curvatures)

    def numbers_read(self, batch: int) -> int:
        return 2 * batch * self.curvatures.shape[1]

    @jax.jit
    def loss(self, x: jax.Array, sample: Batch) -> jax.Array:
        offsets = x[None] - take(self.centres, sample.indices)
        return sample.weighted(jnp.sum(self.row_entries(x, sample.indices) * offsets, 1)).mean() / 2

    @jax.jit
    def grad(self, x: jax.Array, sample: Batch) -> jax.Array:
        shares = sample.weighted(jnp.ones(len(sample.indices))) / len(sample.indices)
        return self.weighted_sum(self.row_entries(x, sample.indices), None, shares)

    def row_entries(self, x: jax.Array, indices: jax.Array | None) -> jax.Array:
        rows = jnp.arange(self.rows) if indices is None else indices
        return take(self.curvatures, rows) * (x[None] - take(self.centres, rows))

    def weighted_sum(
        self, entries: jax.Array, indices: jax.Array | None, weights: jax.Array
    ) -> jax.Array:
        return jnp.sum(weights[:, None] * entries, axis=0)


def _least(curvatures: Floats, centres: Floats) -> tuple[Floats, Scalar]:
    # Measured from one centre, so that equal centres give exactly that minimiser.
    pull = (curvatures * (centres - centres[0])).mean(axis=0)
    minimiser = centres[0] + pull / curvatures.mean(axis=0)
    return minimiser, (curvatures * (minimiser - centres) ** 2).sum() / (2 * len(centres))


class QuadraticSumAnalysis(QuadraticAnalysis):
    def __init__(self, curvatures: Floats, centres: Floats) -> None:
        minimiser, minimum = _least(curvatures, centres)
        self._curvatures = curvatures
        self._at_optimum = curvatures * (minimiser - centres)
        super().__init__(Spectrum(curvatures.mean(axis=0)), minimiser, float(minimum))
        self.non_negative = bool(curvatures.min() >= 0)

    @property
    def _row_weights(self) -> Floats:
        return np.reshape(self.weights, (-1, 1))

    @functools.cached_property
    def L_max(self) -> float:  # type: ignore[override]
        return float(np.abs(self._row_weights * self._curvatures).max())

    @property
    def mu_each(self) -> float | None:  # type: ignore[override]
        return float((self._row_weights * self._curvatures).min()) if self.non_negative else None

    def gradient_bound(self, ball: Ball) -> float:
        offset = (0.0 if ball.center is None else ball.center) - self.minimiser
        at_center = np.linalg.norm(self._at_optimum + self._curvatures * offset, axis=1)
        growth = np.where(self.importance() > 0, ball.radius, 0.0) * self.importance()
        return float(np.max(self.weights * (at_center + growth)))

    def importance(self) -> Floats:
        return np.abs(self._curvatures).max(axis=1)

    def variances(self) -> tuple[Floats, Floats, Floats]:
        """One draw's, in each coordinate, as Q, b and s in Qe² + 2be + s."""
        w, h = self._row_weights, self.hessian.values
        excess, pull = w * self._curvatures - h, w * self._at_optimum
        excess[np.abs(excess) <= ROUNDING * h] = 0.0
        return (
            (excess**2 / w).mean(axis=0),
            (excess * pull / w).mean(axis=0),
            (pull**2 / w).mean(axis=0),
        )

    @functools.cached_property
    def noise(self) -> QuadraticVariance:
        Q, b, at_optimum = self.variances()
        return QuadraticVariance(Q, b, float(at_optimum.sum()))


@constructor
def quadratic_sum(curvatures: Data, centres: Data = None, *, x0: Params = None) -> Problem:
    """F(x) is the mean over rows i of ½Σⱼ hᵢⱼ(xⱼ − cᵢⱼ)². A row's curvatures may be negative.

    Args:
        curvatures: h, with one row for each term. The mean of each column must be above 0.
        centres: c, of the same shape. By default 0, so that every term is least at x*.
        x0: the start. By default x* + 1 in every coordinate.

    >>> constants = quadratic_sum([[3.0], [-1.0]]).constants
    >>> constants.L, constants.L_max, constants.mu_each, constants.c_min
    (1.0, 3.0, None, 5.0)
    """
    h = checks.finite_array("curvatures", curvatures, (2,))
    c = checks.conformed("centres", np.zeros(h.shape) if centres is None else centres, h)
    if not is_traced(h) and np.any(h.mean(axis=0) <= _CLEAR_OF_ZERO * np.abs(h).max(axis=0)):
        raise checks.refuse(
            "the mean of each column of curvatures", "clearly above 0", h.mean(axis=0)
        )
    source = origin(quadratic_sum, curvatures=h, centres=c)
    minimiser, minimum = _least(h, c)
    analysis = (
        TracedAnalysis(Optimum(minimiser, minimum, minimum))
        if is_traced(source)
        else QuadraticSumAnalysis(h, c)
    )
    objective = QuadraticSum(h.mean(axis=0) ** 0.5, minimiser, minimum, h, c)
    start = checks.conformed("x0", minimiser + 1 if x0 is None else x0, h[0])
    name = f"sum of {len(h)} quadratics, d = {h.shape[1]}"
    return Problem(name, objective, analysis, start, origin=source)
