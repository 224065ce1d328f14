"""What every theorem does besides its mathematics."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, cast

import jax
import numpy as np
import optax

from jsgd import metrics
from jsgd._core.checks import Floats
from jsgd._core.curves import Curve, Proved
from jsgd._engine.dynamics import as_problem
from jsgd.assumptions import Conditions
from jsgd.claims import Claim
from jsgd.problems import Problem
from jsgd.problems.analysis import Frontier, distance
from jsgd.schedules import Schedule

P = ParamSpec("P")
_CHUNK = 8192


class Known(Protocol):
    """A problem's constants, as a theorem sees them once its hypotheses vouch for them."""

    mu: float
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
    frontier: Frontier

    def second_moment_along(self, step_size: float) -> float: ...


def known(problem: Problem) -> Known:
    return cast(Known, problem.constants)


class _NotApplicable(Exception):
    pass


class Hypotheses(dict[str, bool]):
    """Collects a theorem's conditions, and ends it at the first group that fails."""

    def __init__(self, *conditions: Conditions) -> None:
        self.require(*conditions)

    def require(self, *conditions: Conditions) -> None:
        for condition in conditions:
            self.update(condition)
        if not all(self.values()):
            raise _NotApplicable(self)


def theorem(name: str) -> Callable[[Callable[P, Claim]], Callable[P, Claim]]:
    """Names a theorem's claims and records their parameters.

    Where a hypothesis fails, the constants of the bound may not exist. The claim then carries
    only its hypotheses: it asserts nothing, and its method does not move.
    """

    def decorate(function: Callable[P, Claim]) -> Callable[P, Claim]:
        signature = inspect.signature(function)

        @functools.wraps(function)
        def build(*args: P.args, **kwargs: P.kwargs) -> Claim:
            call = signature.bind(*args, **kwargs)
            call.apply_defaults()
            parameters = dict(call.arguments)
            problem = as_problem(parameters.pop("problem"))
            try:
                claim = function(*args, **kwargs)
            except _NotApplicable as stop:
                claim = Claim(problem, optax.set_to_zero(), lambda t: np.inf, "gap", stop.args[0])
            return dataclasses.replace(
                claim,
                bound=Proved(claim.bound, claim.setting),
                limit=claim.limit and Proved(claim.limit, claim.setting),
                name=name,
                parameters=parameters | {**claim.parameters},
            )

        return build

    return decorate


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


def sgd_limit(problem: Problem, schedule: Schedule, metric: str) -> Curve:
    """A sure limit on a metric along SGD, from how far the iterates can get."""
    ball, start = problem.ball, distance(problem.x0)

    def limit(t: Floats) -> Any:
        reach = np.full(len(t), np.inf if ball is None else ball.farthest_from())
        if ball is None or ball.center is None:  # such a projection never lengthens x
            path = problem.analysis.reach(start, lambda: step_sizes(schedule, int(t.max())))
            if path is not None:
                farthest = np.maximum.accumulate(np.append(start, path))
                reach = np.minimum(reach, farthest[t.astype(int)])
        limits = metrics.sure_limit(problem, metric, reach)
        return np.inf if limits is None else np.where(np.isnan(limits), np.inf, limits)

    return limit
