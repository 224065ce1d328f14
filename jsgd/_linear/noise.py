"""The expected covariance of one draw's gradient, given the moments of e = x − x*.

Everything is in the Hessian's eigenbasis. Where only diagonals interact, a matrix is its diagonal.
"""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jsgd._core.trees import Node
from jsgd._core.types import Data, Tree
from jsgd.problems import Problem
from jsgd.problems.linear.analysis import LeastSquaresAnalysis
from jsgd.problems.quadratics.models import NoisyQuadraticAnalysis, StreamingAnalysis
from jsgd.problems.quadratics.sums import QuadraticSumAnalysis
from jsgd.problems.tracing import TracedError


class NotExactError(ValueError):
    """No exact expectation is proved for this problem and method."""


class DiagonalNoise(Node):
    """Additive noise has only `constant`. Gaussian rows add HSH + tr(HS)·H."""

    constant: Tree
    row_variances: Tree | None
    dense: ClassVar[bool] = False

    def __call__(self, mean: jax.Array, second: jax.Array) -> jax.Array:
        h = self.row_variances
        return (
            self.constant if h is None else self.constant + h * (h * second + jnp.sum(h * second))
        )

    def cost(self) -> float:
        return len(self.constant)


class RowNoise(Node):
    """Rows drawn from a table, whose gradients are aᵢaᵢᵀe plus their value at x*.

    The latter are centred, since a difference of second moments would leave rounding as noise.
    """

    rows: Tree
    at_optimum: Tree  # the centred gradients
    covariance: Data  # of those
    data_curvatures: Tree  # the eigenvalues of the Hessian without its l2 term
    dense: ClassVar[bool] = True

    def __call__(self, mean: jax.Array, second: jax.Array) -> jax.Array:
        A = self.rows
        h = self.data_curvatures
        sizes = jnp.sum((A @ second) * A, axis=1)
        shifts = A @ mean
        half = A.T @ (sizes[:, None] / 2 * A + shifts[:, None] * self.at_optimum) / len(A)
        return half + half.T - jnp.outer(h, h) * second + self.covariance

    def cost(self) -> float:
        return self.rows.size * self.rows.shape[1]


class SeparableNoise(Node):
    """Each coordinate's variance is a quadratic in its own error."""

    growth: Tree
    pull: Tree
    constant: Tree
    dense: ClassVar[bool] = False

    def __call__(self, mean: jax.Array, second: jax.Array) -> jax.Array:
        return self.growth * second + 2 * self.pull * mean + self.constant

    def cost(self) -> float:
        return len(self.constant)


Noise = DiagonalNoise | RowNoise | SeparableNoise


def noise_of(problem: Problem) -> Noise:
    if problem.is_traced:
        raise TracedError("an exact expectation")
    analysis = problem.analysis
    if not isinstance(
        analysis,
        NoisyQuadraticAnalysis | StreamingAnalysis | LeastSquaresAnalysis | QuadraticSumAnalysis,
    ):
        raise NotExactError(
            "the problem must be quadratic, streaming_regression, least_squares or quadratic_sum; "
            f"got {problem}"
        )
    if not problem.unconstrained:
        raise NotExactError("a projection, or a non-smooth term's map, is not linear")
    if problem.users_parts:
        raise NotExactError(f"nothing is proved of {problem.users_parts[0]}")
    if not problem.sampler.uniform:
        raise NotExactError(
            f"batches must be fresh and uniform at every step; got {problem.sampler}"
        )
    hessian = analysis.hessian
    if problem.noiseless:
        return DiagonalNoise(np.zeros_like(hessian.values), None)
    if isinstance(analysis, QuadraticSumAnalysis):
        return SeparableNoise(*analysis.variances())
    if isinstance(analysis, StreamingAnalysis):
        return DiagonalNoise(2 * analysis.minimum * hessian.values, hessian.values)
    if isinstance(analysis, LeastSquaresAnalysis):
        rows = analysis.rows_in_basis()
        gradients = analysis.residuals[:, None] * rows
        gradients -= gradients.mean(axis=0)
        covariance = gradients.T @ gradients / len(rows)
        return RowNoise(rows, gradients, covariance, analysis.data_curvatures)
    if not analysis.law.has_variance:
        raise NotExactError(f"the noise must have a finite variance; got {analysis.law}")
    return DiagonalNoise(analysis.noise_by_direction, None)
