"""Cheap tests for the steps of a dear metric. A step that they do not clear is tested in full."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jsgd import metrics
from jsgd.checks import Floats
from jsgd.claims import Claim
from jsgd.engine.ensemble import Ensemble
from jsgd.jobs.verification.sampling import Sampler, certificates
from jsgd.jobs.verification.statements import Statement
from jsgd.problems.analysis import distance
from jsgd.stats.rule import Mask, Thresholds
from jsgd.stats.summary import Summary

# In the units of `Ensemble.work`: about three seconds on two cores, and what a compilation costs.
AFFORDABLE = 4e10
_WORTH_COMPILING = 1e10
_CHEAP_BESIDE_STEP, _CHEAP_ANYWAY = 4, 256
_FEWEST_SEEDS = 128
_ROOM_FOR_FEW_SEEDS = 2.0


class Screening(NamedTuple):
    """One entry for each step that was screened."""

    cleared: Mask
    certified: Mask
    nearness: Floats  # to the bound


class Screen(NamedTuple):
    """Some of the seeds, measuring something that is never below the claim's metric."""

    name: str
    ensemble: Ensemble
    seeds: int
    majorant: Callable[[Floats], Floats] = np.asarray
    room: float = 1.0  # how many times under the bound a step must be

    def apply(
        self, sampler: Sampler, statement: Statement, limits: Thresholds, alpha: float
    ) -> Screening:
        def summarise(values: Floats, rows: slice) -> tuple[Summary]:
            return (Summary.of(self.majorant(values[:, 0])),)

        (summary,) = sampler.run(self.ensemble, self.seeds, limits, summarise).statistics
        certified = np.zeros(len(limits.steps), bool)
        if statement.is_about_mean:
            certified, _ = certificates(limits, summary, sampler.sure_limits(limits), alpha)
        cleared = self.room * statement.upper_limit(summary, alpha) <= limits.passing
        with np.errstate(all="ignore"):
            nearness = statement.measured(summary) / np.maximum(limits.bound, 0.0)
        return Screening(cleared | certified, certified, np.nan_to_num(nearness, nan=np.inf))


def is_affordable(sampler: Sampler, steps: int, budget: float | None = None) -> bool:
    """Whether to measure every seed at this many steps."""
    work = sampler.subject.ensemble.work
    is_cheap = work.measure <= max(_CHEAP_BESIDE_STEP * work.step, _CHEAP_ANYWAY)
    return is_cheap or work.measure * sampler.seeds * steps <= (budget or AFFORDABLE)


def _majorant(claim: Claim) -> Callable[[Floats], Floats] | None:
    """Bounds the metric by the squared distance, where smoothness is proved and ∇F(x*) = 0."""
    named, problem = metrics.named(claim.metric), claim.problem
    k = problem.constants
    if named is None or named.at not in ("last", "average") or named.quantity == "sq_distance":
        return None
    if k.supplied or not k.L or not (metrics.needs_optimum(claim.metric) or k.mu):
        return None
    L, optimum, ball = k.L, k.optimum, problem.ball
    if optimum is None or (ball and distance(optimum.x, ball.center) > 0.999 * ball.radius):
        return None
    width = optimum.upper - optimum.lower
    factor = 2 * L if named.quantity == "sq_grad_norm" else 1.0
    offset = optimum.lower if named.quantity == "value" else 0.0
    return lambda squares: factor * (np.sqrt(width) + np.sqrt(L / 2 * squares)) ** 2 + offset


def by_distance(sampler: Sampler, steps: int) -> Screen | None:
    claim = sampler.subject.claim
    if is_affordable(sampler, steps, _WORTH_COMPILING) or (majorant := _majorant(claim)) is None:
        return None
    averaged = isinstance(claim.metric, str) and metrics.NAMED[claim.metric].at == "average"
    ensemble = sampler.subject.variant(claim.problem, "sq_distance" + "_of_average" * averaged)
    return Screen("screened by an upper bound", ensemble, sampler.seeds, majorant)


def by_fewer_seeds(sampler: Sampler, steps: int) -> Screen | None:
    if is_affordable(sampler, steps):
        return None
    ensemble = sampler.subject.ensemble
    paid_for = AFFORDABLE / (ensemble.work.measure * steps)
    seeds = _FEWEST_SEEDS * max(1, int(paid_for / _FEWEST_SEEDS))
    if 2 * seeds > sampler.seeds:
        return None
    return Screen(f"screened with {seeds} seeds", ensemble, seeds, room=_ROOM_FOR_FEW_SEEDS)


def needs_screens(sampler: Sampler, steps: int) -> bool:
    has_majorant = _majorant(sampler.subject.claim) is not None
    return not is_affordable(sampler, steps, _WORTH_COMPILING if has_majorant else AFFORDABLE)


SCREENS = (by_distance, by_fewer_seeds)
