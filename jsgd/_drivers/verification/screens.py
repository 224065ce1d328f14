"""Cheap tests for the steps of a dear metric. A step that they do not clear is tested in full."""

from typing import NamedTuple

import numpy as np

from jsgd._core.types import Floats, Mask, Steps
from jsgd._drivers.verification.majorants import majorant
from jsgd._drivers.verification.passes import Passes, certificates
from jsgd._drivers.verification.statements import Statement
from jsgd._engine.ensemble import Ensemble
from jsgd._stats.rule import Thresholds
from jsgd._stats.summary import Summary

# In the units of `Ensemble.work`: about three seconds on two cores.
AFFORDABLE = 4e10
_CHEAP_ANYWAY = 256  # summarising a value on the host costs a good part of this
_FEWEST_SEEDS = 128
_FEWEST_SHOWN = 256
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
    room: float = 1.0  # how many times under the bound a step must be

    def apply(
        self, passes: Passes, statement: Statement, thresholds: Thresholds, alpha: float
    ) -> Screening:
        def summarise(values: Floats, rows: slice) -> tuple[Summary]:
            return (Summary.of(values[:, 0]),)

        (summary,) = passes.run(self.ensemble, self.seeds, thresholds, summarise).statistics
        certified = np.zeros(len(thresholds.steps), bool)
        if statement.is_about_mean:
            certified, _ = certificates(thresholds, summary, passes.sure_limits(thresholds), alpha)
        cleared = self.room * statement.upper_limit(summary, alpha) <= thresholds.passing
        with np.errstate(all="ignore"):
            nearness = statement.measured(summary) / np.maximum(thresholds.bound, 0.0)
        return Screening(cleared | certified, certified, np.nan_to_num(nearness, nan=np.inf))


def is_affordable(passes: Passes, steps: int) -> bool:
    """Whether to measure every seed at this many steps."""
    work = passes.subject.ensemble.work
    is_cheap = work.measure <= max(work.step, _CHEAP_ANYWAY)
    return is_cheap or work.measure * passes.seeds * steps <= AFFORDABLE


def by_upper_bound(passes: Passes, steps: Steps) -> Screen | None:
    claim = passes.subject.claim
    if (metric := majorant(claim, passes.subject.ensemble, int(steps[-1]))) is None:
        return None
    ensemble = passes.subject.variant(claim.problem, metric)
    return Screen("screened by an upper bound", ensemble, passes.seeds)


def by_fewer_seeds(passes: Passes, steps: Steps) -> Screen | None:
    ensemble = passes.subject.ensemble
    paid_for = AFFORDABLE / (ensemble.work.measure * len(steps))
    seeds = _FEWEST_SEEDS * max(1, int(paid_for / _FEWEST_SEEDS))
    if 2 * seeds > passes.seeds:
        return None
    return Screen(f"screened with {seeds} seeds", ensemble, seeds, room=_ROOM_FOR_FEW_SEEDS)


SCREENS = (by_upper_bound, by_fewer_seeds)


def seeds_for_a_figure(passes: Passes, recorded: int, horizon: int) -> int:
    """Fewer than all, if a second pass over all would take a second or more."""
    work = passes.subject.ensemble.work
    budget = max(AFFORDABLE / 4, passes.seeds * horizon * work.step / 4)
    each = horizon * work.step + recorded * work.measure
    paid_for = 2 ** int(np.log2(max(budget / (each or 1), _FEWEST_SHOWN)))
    return paid_for if 4 * paid_for <= passes.seeds else passes.seeds
