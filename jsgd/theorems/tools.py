"""What the mathematics of many theorems shares."""

import math
from collections.abc import Callable
from typing import Protocol, cast

import jax
import numpy as np

from jsgd import metrics, schedules
from jsgd._core import checks
from jsgd._core.curves import Curve, Proved
from jsgd._core.types import Floats, Schedule
from jsgd.problems.analysis import Frontier
from jsgd.problems.classes import ProblemClass
from jsgd.problems.problem import Problem
from jsgd.schedules import as_schedule

_CHUNK = 8192


class Vouched(Protocol):
    """A problem's constants, as a theorem sees them once its hypotheses vouch for them."""

    mu: float
    pl: float
    mu_each: float
    L: float
    L_max: float
    beta: float
    c_min: float
    initial_gap: float
    initial_distance: float
    variance: float
    variance_at_optimum: float
    second_moment: float
    gradient_bound: float
    frontier: Frontier

    def second_moment_along(self, step_size: float) -> float: ...


def vouched_constants(problem: Problem) -> Vouched:
    return cast(Vouched, problem.constants)


def step_sizes(schedule: Schedule, count: int) -> Floats:
    """η₀, ..., of a schedule, as `sgd` would get them."""
    with jax.enable_x64(True):
        # Chunks of one size, so that a new horizon compiles nothing.
        firsts = range(0, max(count, 1), _CHUNK)
        chunks = [jax.vmap(schedule)(np.arange(first, first + _CHUNK)) for first in firsts]
    values = np.concatenate(chunks, dtype=np.float64)[:count]
    if not (allowed := (values >= 0) & (values < np.inf)).all():
        first = int(np.argmin(allowed))
        raise ValueError(
            f"schedule must be finite and not negative; got {values[first]} at step {first}"
        )
    return values


def running_sum(values: Floats, t: Floats) -> Floats:
    """values[0] + ... + values[t]."""
    return np.cumsum(values)[t.astype(int)]


def sgd_limit(problem: Problem, schedule: Schedule | float, metric: str) -> Curve:
    """A sure limit on a metric along projected SGD, from how far the iterates can get.

    As a claim's `limit`, it lets `verify` certify the bound. It is infinite where none is proved.

    Args:
        problem: from `jsgd.problems`.
        schedule: ηₜ: a schedule, or one positive number.
        metric: the name of a metric.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0).on_ball(2.0)
    >>> float(sgd_limit(problem, 0.1, "sq_distance")(10))
    4.0
    """
    eta = as_schedule("schedule", schedule)
    checks.one_of("metric", metric, metrics.NAMED)

    def limit(t: Floats) -> Floats | float:
        if isinstance(problem, ProblemClass):
            return np.inf
        reach = problem.constants.reach(t.astype(int), lambda: step_sizes(eta, int(t.max())))
        limits = metrics.sure_limit(problem, metric, reach)
        return np.inf if limits is None else np.where(np.isnan(limits), np.inf, limits)

    return Proved(limit, ())


def crossing_step(problem: Problem, steps: int) -> float:
    """R/G crosses the distance to x* at once; θ/√t is best a little below that."""
    k = problem.constants
    if not k.second_moment:
        return 1 / (k.L_max or k.L or 1.0)
    return (k.initial_distance or 1.0) / math.sqrt(k.second_moment * (1 + math.log(steps)))


def over_mu(factor: float) -> Callable[[Problem, int], float]:
    return lambda problem, steps: factor / (problem.constants.mu or 1.0)


def decaying(step: float, steps: int) -> dict[str, Schedule]:
    return {"schedule": schedules.inverse_sqrt(step)}
