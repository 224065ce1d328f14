"""How far rounding can move a measured mean. docs/verdicts.md states this model in one table."""

from typing import NamedTuple

import jax
import numpy as np

from jsgd import metrics
from jsgd._core.closures import is_users
from jsgd._core.precision import EPSILON, UNDERFLOW, precision_of, precision_within
from jsgd._core.trees import distance
from jsgd._core.types import Floats, Params, Steps
from jsgd._engine.ensemble import Ensemble
from jsgd._linear.recursion import Recursion
from jsgd._stats.rule import OVERFLOW, Thresholds
from jsgd.claims import Claim
from jsgd.problems import Problem
from jsgd.problems.objective import Optimum

MAX_WIDENING = 1e-3
_ROUNDINGS = 4  # allowed for each thing that is computed
_CANCELLATION = 1e-9  # allowed in a bound, for terms such as 1 − (1 − η)ᵗ
_GRAIN_STEPS = 8
_LEVEL = 16  # a mean up to this many times the error at 0 is rounding and nothing more


class Error(NamedTuple):
    """A true value y may be computed as (√y + root)² + offset."""

    root: Floats | float = 0.0
    offset: Floats | float = 0.0

    def plus(self, other: Error) -> Error:
        return Error(self.root + other.root, self.offset + other.offset)

    def added_to(self, y: Floats | float) -> Floats:
        size = np.sqrt(np.clip(y, 0.0, OVERFLOW))
        return y + self.root * (2 * size + self.root) + self.offset + UNDERFLOW


class Rounding(NamedTuple):
    """Of a measured curve, and of the bound beside it.

    Attributes:
        unavoidable: from the precision of the iterates, x* and F*. It sets the rounding level.
        possible: from narrower numbers, and from code that we cannot see into.
        relative: from all that scales with the value.
        epsilon: of the narrowest floats behind these.
    """

    unavoidable: Error = Error()
    possible: Error = Error()
    relative: Floats | float = 0.0
    epsilon: float = EPSILON


def thresholds_for(
    steps: Steps, bound: Floats, rounding: Rounding, slack: float = 0.0
) -> Thresholds:
    relative = _CANCELLATION + 64 * EPSILON * (steps + 1.0) + rounding.relative
    error = rounding.unavoidable.plus(rounding.possible)
    zeros = np.zeros(len(steps))
    with np.errstate(all="ignore"):
        target = bound * (1 + slack)
        failing = error.added_to(target * (1 + np.sign(target) * relative))
        # Near overflow, a mean that is computed as infinite may truly be under the bound.
        failing = np.where((bound > OVERFLOW) | np.isnan(failing), np.inf, failing)
        passing = np.minimum(target * (1 + MAX_WIDENING), failing)
        passing = np.where(bound > OVERFLOW, target * (1 + _CANCELLATION), passing)
        level = _LEVEL * rounding.unavoidable.added_to(zeros)
        return Thresholds(steps, bound, passing, failing, level, error.added_to(zeros))


def _with_bound(
    rounding: Rounding, claim: Claim, steps: Steps, bound: Floats, start: float
) -> Rounding:
    """Adds the bound's own error. A rate that is rounded once is then raised to the power t."""
    epsilon = max(precision_within(claim.bound), precision_of([bound[bound < np.inf][:64]]))
    unit = _ROUNDINGS * epsilon
    # A bound for one step is often the start's value less terms of the same size.
    error = Error(offset=np.where(steps <= 1, _ROUNDINGS * unit * start, 0.0))
    if epsilon == EPSILON:
        return rounding._replace(possible=rounding.possible.plus(error))
    return Rounding(
        rounding.unavoidable,
        rounding.possible.plus(error).plus(Error(root=unit * np.sqrt(start))),
        rounding.relative + unit * (steps + 10.0),
        max(rounding.epsilon, epsilon),
    )


def _is_opaque(problem: Problem) -> bool:
    return bool(problem.constants.supplied) or is_users(problem.objective)


def _data_precision(problem: Problem) -> float:
    return precision_of(jax.tree.leaves((problem.objective, problem.x0)))


def of_recursion(
    claim: Claim, recursion: Recursion, steps: Steps, bound: Floats, mean: Floats
) -> Rounding:
    """The recursion carries its own rounding forward, so this is sharp at any depth."""
    data = _data_precision(claim.problem)
    epsilon = max(recursion.epsilon, data)
    squared, offset = recursion.rounding(steps, mean, epsilon, data)
    # By Cauchy–Schwarz, t + 1 errors that conspire are at most √(t + 1) times independent ones.
    root = _ROUNDINGS * np.sqrt((steps + 1.0) * squared)
    overflowed = np.where(np.isinf(offset), np.inf, 0.0)
    unavoidable = Error(root * EPSILON / epsilon, np.nan_to_num(_ROUNDINGS**2 * offset, posinf=0.0))
    rounding = Rounding(unavoidable, Error(root - unavoidable.root, overflowed), 0.0, epsilon)
    return _with_bound(rounding, claim, steps, bound, float(mean[0]))


def _optimum(claim: Claim) -> Optimum | None:
    """Where reading it is needed anyway, or cannot fail."""
    constants = claim.problem.constants
    is_safe = metrics.needs_optimum(claim.metric) or constants.mu or constants.supplied
    return constants.optimum if is_safe else None


def _on_boundary(problem: Problem, x: Params) -> bool:
    """Of the ball. In another domain, or at a non-smooth term, any point may be."""
    ball = problem.domain.enclosing_ball
    is_other = problem.penalised or (problem.domain.is_restrictive and problem.domain is not ball)
    return is_other or distance(x, ball.center) >= ball.radius * (1 - 1e-6)


def _scale(problem: Problem, x_star: object, travel: float) -> float:
    """The largest length whose rounding reaches the iterates."""
    scale = max(distance(problem.x0), distance(x_star))
    if (ball := problem.domain.enclosing_ball).bounded and _on_boundary(problem, x_star):
        scale = ball.farthest
    curvature = problem.constants.L
    if not problem.rows:
        return scale
    if curvature is None and "x_star" in problem.constants.supplied:
        with jax.enable_x64(True):
            curvature = distance(problem.gradient(problem.x0)) / travel
    if not curvature:
        return scale
    # The rows' gradients cancel at x*, but their rounding does not, as in SAGA's running mean.
    return scale + np.sqrt(max(problem.variance_of_one_draw(x_star) or 0.0, 0.0)) / curvature


class _Response(NamedTuple):
    """Moving the iterate by δ changes the metric by Error(√curvature·δ, slope·δ)."""

    curvature: float
    slope: float = 0.0

    def to(self, delta: Floats | float) -> Error:
        return Error(np.sqrt(self.curvature) * delta, self.slope * delta)


def _response(claim: Claim, x_star: object, start: float, travel: float) -> _Response:
    """From the constants, or else from the metric's fall on the way to x*."""
    named = metrics.named(claim.metric)
    constants = claim.problem.constants
    L = constants.L
    secant = start / travel / travel
    if named is None:
        return _Response(secant)
    if named.quantity == "sq_distance":
        return _Response(1.0)
    if named.quantity == "sq_grad_norm":
        return _Response(L**2 if L else secant)
    has_slope = _on_boundary(claim.problem, x_star) or not (L or _is_opaque(claim.problem))
    slope = np.sqrt(constants.second_moment or 0.0) or start / travel if has_slope else 0.0
    return _Response(L / 2 if L else secant, slope)


def _of_optimum(claim: Claim, optimum: Optimum | None) -> Error:
    named = metrics.named(claim.metric)
    if optimum is None or named is None or not metrics.needs_optimum(claim.metric):
        return Error()
    if named.quantity == "sq_distance":
        return Error(root=optimum.x_error)
    width = optimum.upper - optimum.lower
    if _is_opaque(claim.problem):  # a user's gap is the difference F − F*
        width += 64 * precision_of([optimum.lower]) * abs(optimum.lower)
    return Error(offset=width)


def _grain(ensemble: Ensemble) -> float:
    """The last bit of a metric's values, which is coarse if it is a difference such as F − F*."""
    values = ensemble.first_steps(_GRAIN_STEPS)[:, 0]
    values = np.abs(values[np.isfinite(values) & (values != 0)])
    mantissas, exponents = np.frexp(values)
    digits = (mantissas * 2**53).astype(np.int64)
    grain = np.ldexp(digits & -digits, exponents - 53).min(initial=np.inf)
    # Whole numbers, as of a count, are not rounding.
    return float(grain) if grain < MAX_WIDENING**2 * values.max(initial=0.0) else 0.0


def of_run(claim: Claim, ensemble: Ensemble, steps: Steps, bound: Floats, start: float) -> Rounding:
    """From the metric's value at the `start` alone, since the bets need it before the seeds run."""
    problem = claim.problem
    optimum = _optimum(claim)
    precision = ensemble.precision
    start = abs(start) if np.isfinite(start) else 0.0
    x_star = problem.x0 if optimum is None or optimum.x is None else optimum.x
    travel = distance(problem.x0, x_star) or distance(problem.x0) or 1.0
    scale = _scale(problem, x_star, travel)
    data = _data_precision(problem)
    response = _response(claim, x_star, start, travel)
    # An update under ε‖x‖ is lost, so iterates stall ε‖x‖/(ημ) short, after 1/(ημ) steps or more.
    stall = _ROUNDINGS * scale * (precision.iterates * (steps + 10.0) + precision.metric)
    narrowest = max(precision.narrowest, data)
    astray = _ROUNDINGS * (narrowest * travel + data * scale)
    possible = response.to(astray)
    if metrics.named(claim.metric) is None or _is_opaque(problem):
        # A user's function may have a slope at x*, or lose digits in a difference.
        possible = possible.plus(_Response(0.0, start / travel).to(stall))
    if metrics.named(claim.metric) is None:
        possible = possible.plus(Error(offset=_ROUNDINGS * _grain(ensemble)))
    with np.errstate(all="ignore"):
        growth = np.nan_to_num(np.log(np.maximum(bound / start, 1.0)), posinf=0.0)
    relative = _ROUNDINGS * narrowest * (np.sqrt(steps) + 10 + growth)
    unavoidable = response.to(stall).plus(_of_optimum(claim, optimum))
    rounding = Rounding(unavoidable, possible, relative, narrowest)
    return _with_bound(rounding, claim, steps, bound, start)
