"""Piecewise quadratic functions on the line."""

import dataclasses
import functools
import math

import jax
import numpy as np

from jsgd._core import checks
from jsgd._core.precision import EPSILON, UNDERFLOW
from jsgd._core.trees import is_traced
from jsgd._core.types import Data, Floats, Params, Tree
from jsgd._core.xla import sum_of_rows
from jsgd.problems.analysis import AdditiveAnalysis
from jsgd.problems.domains import Ball, Domain
from jsgd.problems.objective import AdditiveNoise, Optimum, root_of_variance
from jsgd.problems.origins import origin
from jsgd.problems.problem import Problem, constructor
from jsgd.problems.sampling.randomness import NoiseLaw, as_noise_law
from jsgd.problems.tracing import TracedAnalysis


class PiecewiseQuadratic(AdditiveNoise):
    """F(0) = 0, and F′ jumps there from −slope[0] to slope[1]."""

    knots: Floats
    curvatures: Floats  # before, between and after the knots
    slope: Floats

    @property
    def size(self) -> int:
        return 1

    def terms(self, x: Tree) -> tuple[Tree, Tree]:
        """F and its derivative at each entry of a NumPy or JAX array."""
        xp = x.__array_namespace__()
        kink = xp.where(x < 0, -self.slope[0], self.slope[1])
        ends = xp.concat([xp.asarray([-math.inf]), self.knots, xp.asarray([math.inf])])
        ends = ends.reshape(-1, *[1] * x.ndim)
        low, high = ends[:-1], ends[1:]
        curvatures = self.curvatures.reshape(low.shape)
        nearest = xp.clip(xp.zeros(low.shape), low, high)
        crossed = xp.clip(x[None], low, high) - nearest
        values = curvatures * crossed * (x[None] - nearest - crossed / 2)
        return kink * x + sum_of_rows(values), kink + sum_of_rows(curvatures * crossed)

    @jax.jit
    def value(self, x: jax.Array) -> jax.Array:
        return self.terms(x)[0][0]

    @jax.jit
    def full_grad(self, x: jax.Array) -> jax.Array:
        return self.terms(x)[1]


class PiecewiseAnalysis(AdditiveAnalysis):
    def __init__(self, objective: PiecewiseQuadratic, noise: float) -> None:
        super().__init__(objective, noise)
        self._objective = objective
        curvatures = objective.curvatures[
            np.diff(objective.knots, prepend=-np.inf, append=np.inf) > 0
        ]
        least = float(curvatures.min())
        self.convex = least >= 0
        self.mu = self.mu_each = least if self.convex else None
        steepest = float(np.abs(curvatures).max())
        self.L = self.L_max = None if objective.slope.any() else steepest

    @functools.cached_property
    def pl(self) -> float | None:  # type: ignore[override]
        """If F falls all the way to 0, F′²/2F is monotone on each piece, and least at an end."""
        knots = self._objective.knots[self._objective.knots != 0]
        values, slopes = self._objective.terms(knots)
        if self.L is None or np.any(slopes * knots <= 0):
            return None
        least = np.min(slopes**2 / (2 * values), initial=self._objective.curvatures[[0, -1]].min())
        return float(least) * (1 - 64 * EPSILON)

    def _corners(self, ball: Ball) -> Floats:
        """Between these, F′ is linear. The first and last are the ends, or beyond every knot."""
        knots = np.append(self._objective.knots, [-UNDERFLOW, 0.0])
        centre = 0.0 if ball.center is None else float(ball.center[0])
        radius = ball.radius if ball.bounded else np.abs(knots).max() + 1
        ends = (centre - radius, centre + radius)
        return np.unique(np.clip(np.append(knots, ends), *ends))

    def optimum(self, domain: Domain) -> Optimum | None:
        ball = domain.enclosing_ball
        x = np.clip(np.zeros(1), *self._corners(ball)[[0, -1]])
        if self.convex and not domain.contains(x):
            x = domain.nearest(np.zeros(1))
        if not self.convex:
            corners = self._corners(ball)
            slopes = self._objective.terms(corners)[1]
            with np.errstate(all="ignore"):
                roots = corners[:-1] - slopes[:-1] * np.diff(corners) / np.diff(slopes)
            points = np.append(corners, roots[np.isfinite(roots)])
            points = np.clip(points, corners[0], corners[-1]) if ball.bounded else points
            x = points[[np.argmin(self._objective.terms(points)[0])]]
        value = float(self._objective.terms(x)[0][0])
        sizes = dataclasses.replace(self._objective, curvatures=np.abs(self._objective.curvatures))
        rounding = (
            0.0 if self.convex else 64 * EPSILON * sizes.terms(np.append(x, sizes.knots))[0].max()
        )
        is_known = self.convex or domain.contains(x)
        return Optimum(x, value - rounding, value + rounding) if is_known else None

    def steepest(self, ball: Ball) -> float:
        if not ball.bounded and self._objective.curvatures[[0, -1]].any():
            return math.inf
        return float(np.abs(self._objective.terms(self._corners(ball))[1]).max())

    def gap_limit(self, domain: Domain, reach: Floats) -> Floats | None:
        if not self.convex:
            return None
        with np.errstate(invalid="ignore"):
            return np.maximum(self._objective.terms(reach)[0], self._objective.terms(-reach)[0])


def _pair(name: str, value: Data) -> Floats:
    array = checks.finite_array(name, value)
    if array.shape != (2,) or (not is_traced(array) and array.min() < 0):
        raise checks.refuse(name, "a pair (left, right) of numbers, 0 or above", value)
    return array


@constructor
def piecewise_quadratic(
    knots: Data,
    curvatures: Data,
    slope: Data = (0.0, 0.0),
    *,
    noise: float = 0.0,
    x0: Params = 1.0,
    noise_law: str | NoiseLaw = "gaussian",
) -> Problem:
    """The function on the line with F(0) = 0, and a constant curvature between knots.

    Args:
        knots: in rising order.
        curvatures: before, between and after the knots. Negative ones make F non-convex, but it
            must stay bounded below.
        slope: the sizes of F′ just left and right of 0, for a kink there.
        noise: the variance added to the gradient.
        x0: the start.
        noise_law: as for `quadratic`.

    >>> huber = piecewise_quadratic([-0.5, 0.5], [0.0, 1.0, 0.0], x0=2.0)
    >>> huber.constants.initial_gap, huber.constants.second_moment
    (0.875, 0.25)
    """
    places = checks.finite_array("knots", knots, (1,))
    bends = checks.finite_array("curvatures", curvatures, (1,))
    if not is_traced(places) and np.any(np.diff(places) < 0):
        raise checks.refuse("knots", "in rising order", knots)
    if len(bends) != len(places) + 1:
        raise checks.refuse(
            "curvatures", f"{len(places) + 1} numbers, one more than knots", curvatures
        )
    noise = checks.non_negative("noise", noise)
    law = as_noise_law(noise_law)
    slopes = _pair("slope", slope)
    source = origin(
        piecewise_quadratic,
        knots=places,
        curvatures=bends,
        slope=slopes,
        noise=noise,
        noise_law=law,
    )
    objective = PiecewiseQuadratic(law, root_of_variance(noise, 1), places, bends, slopes)
    start = checks.conformed("x0", x0, np.zeros(1))
    name = "piecewise quadratic, d = 1"
    if is_traced(source):
        return Problem(name, objective, TracedAnalysis(), start, origin=source)
    far = np.array([-1.0, 1.0])
    outward = far * objective.terms(far * (np.abs(places).max() + 1))[1]
    if np.any((bends[[0, -1]] < 0) | ((bends[[0, -1]] == 0) & (outward < 0))):
        raise checks.refuse("curvatures", "such that F is bounded below", curvatures)
    return Problem(name, objective, PiecewiseAnalysis(objective, noise), start, origin=source)


@constructor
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
    options: dict[str, Tree] = {"noise": noise, "x0": x0, "noise_law": noise_law}
    bends = _pair("curvature", curvature)
    problem = piecewise_quadratic([0.0], bends, slope, **options)
    source = origin(
        two_sided,
        curvature=bends,
        slope=_pair("slope", slope),
        noise=checks.non_negative("noise", noise),
        noise_law=as_noise_law(noise_law),
    )
    analysis = (
        TracedAnalysis(Optimum(np.zeros(1), 0.0, 0.0)) if problem.is_traced else problem.analysis
    )
    return dataclasses.replace(problem, name="two-sided, d = 1", analysis=analysis, origin=source)
