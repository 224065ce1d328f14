"""The maximum of affine functions, where the worst cases of subgradient methods are."""

import jax
import jax.numpy as jnp
import numpy as np

from jsgd._core import checks
from jsgd._core.trees import is_traced
from jsgd._core.types import Data, Floats, Params, Tree
from jsgd.problems.analysis import AdditiveAnalysis, SlopeLimit
from jsgd.problems.domains import Ball, Domain
from jsgd.problems.objective import AdditiveNoise, Optimum, root_of_variance
from jsgd.problems.origins import origin
from jsgd.problems.problem import Problem, constructor
from jsgd.problems.sampling.randomness import NoiseLaw, as_noise_law, take
from jsgd.problems.tracing import TracedAnalysis


class MaxAffine(AdditiveNoise):
    """The last piece is 0."""

    slopes: Floats
    offsets: Floats
    l2: float

    @property
    def size(self) -> int:
        return self.slopes.shape[1]

    @jax.jit
    def value(self, x: jax.Array) -> jax.Array:
        return jnp.max(self.slopes @ x - self.offsets) + self.l2 * (x @ x) / 2

    @jax.jit
    def full_grad(self, x: jax.Array) -> jax.Array:
        return take(self.slopes, jnp.argmax(self.slopes @ x - self.offsets)) + self.l2 * x


class MaxAffineAnalysis(AdditiveAnalysis):
    convex = True
    lower_bound = 0.0

    def __init__(self, objective: MaxAffine, noise: float) -> None:
        super().__init__(objective, noise * objective.size)
        self._objective = objective
        self._longest = float(np.linalg.norm(objective.slopes, axis=1).max())
        self.mu = self.mu_each = objective.l2
        self.slope_limit = SlopeLimit(self._longest, objective.l2)

    def minimum_everywhere(self) -> Optimum:
        return Optimum(np.zeros(self._objective.size), 0.0, 0.0)

    def steepest(self, ball: Ball) -> float:
        return self._longest + (self._objective.l2 and self._objective.l2 * ball.farthest)

    def gap_limit(self, domain: Domain, reach: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return reach * (self._longest + self._objective.l2 * reach / 2)


@constructor
def max_affine(
    slopes: Data,
    offsets: Data = None,
    *,
    l2: float = 0.0,
    noise: float = 0.0,
    x0: Params = None,
    noise_law: str | NoiseLaw = "gaussian",
) -> Problem:
    """F(x) = max{0, maxᵢ aᵢᵀx − bᵢ} + (l2/2)‖x‖². A tie takes the subgradient of the first row.

    Args:
        slopes: one row aᵢ for each piece.
        offsets: each bᵢ, 0 or above, so that x* = 0 and F* = 0. By default all are 0.
        l2: the weight of ½‖x‖².
        noise: the variance added to each coordinate of the gradient.
        x0: the start. By default 1 in every coordinate.
        noise_law: as for `quadratic`.

    >>> constants = max_affine([[3.0, 4.0], [-1.0, 0.0]], [1.0, 0.0]).constants
    >>> constants.initial_gap, constants.second_moment
    (6.0, 25.0)
    """
    rows = checks.finite_array("slopes", slopes, (2,))
    count, size = rows.shape
    heights = checks.conformed(
        "offsets", np.zeros(count) if offsets is None else offsets, rows[:, 0]
    )
    if not is_traced(heights) and heights.min() < 0:
        raise checks.refuse("offsets", "0 or above, so that the minimum is at 0", heights.min())
    noise = checks.non_negative("noise", noise)
    l2 = checks.non_negative("l2", l2)
    law = as_noise_law(noise_law)
    source = origin(max_affine, slopes=rows, offsets=heights, l2=l2, noise=noise, noise_law=law)
    xp: Tree = jnp if is_traced(source) else np
    pieces = xp.pad(rows, ((0, 1), (0, 0)))
    objective = MaxAffine(law, root_of_variance(noise, size), pieces, xp.pad(heights, (0, 1)), l2)
    analysis = (
        TracedAnalysis(Optimum(np.zeros(size), 0.0, 0.0))
        if is_traced(source)
        else MaxAffineAnalysis(objective, noise)
    )
    start = checks.conformed("x0", np.ones(size) if x0 is None else x0, rows[0])
    name = f"maximum of {count} affine functions, d = {size}"
    return Problem(name, objective, analysis, start, origin=source)
