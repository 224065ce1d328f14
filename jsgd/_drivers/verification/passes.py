"""Runs the seeds of a claim, in one pass or more, and gathers what the verdict rule needs."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from jsgd._core.precision import ROUNDING
from jsgd._core.types import Floats, Mask, PathLike, Progress
from jsgd._drivers.verification.subject import Subject
from jsgd._engine.ensemble import Ensemble
from jsgd._engine.run.groups import Totals
from jsgd._stats.betting import Bet
from jsgd._stats.rule import Sample, Thresholds
from jsgd._stats.summary import Summary

_MAX_BETS = 4096  # steps whose bets are played out in one pass


@dataclasses.dataclass(frozen=True)
class Levels:
    """The chance of error that is allowed to the bets at one step. With 0, none is placed."""

    violation: float
    certificate: float


@dataclasses.dataclass
class Passes:
    """Every pass runs the same seeds, so which steps get which pass cannot change an error rate."""

    subject: Subject
    seeds: int
    checkpoint: PathLike | None
    context: Floats  # what else a checkpoint must agree on
    _passes: Iterator[int] = dataclasses.field(default_factory=lambda: itertools.count(1))

    def run(
        self,
        ensemble: Ensemble,
        seeds: int,
        thresholds: Thresholds,
        summarise: Callable[[Floats, slice], tuple[object, ...]],
        progress: Progress = None,
    ) -> Totals:
        number = next(self._passes)
        path = self.checkpoint and f"{self.checkpoint}{f'.pass{number}' * (number > 1)}"
        horizon = max(1, int(thresholds.steps[-1]))
        context = [self.context, thresholds.passing, thresholds.failing]
        return ensemble.run(
            range(seeds),
            thresholds.steps,
            horizon,
            summarise,
            progress=progress,
            checkpoint=path,
            context=context,
        )[0]

    def sure_limits(self, thresholds: Thresholds) -> Floats:
        given = self.subject.claim.limit_at(thresholds.steps)
        if given is None and self.subject.ensemble.is_indicator:
            given = np.ones(len(thresholds.steps))
        if given is None:
            return np.full(len(thresholds.steps), np.inf)
        return given * (1 + ROUNDING) + np.minimum(thresholds.noise, thresholds.level)

    def sample(
        self,
        thresholds: Thresholds,
        levels: Levels,
        guarded: Mask,
        progress: Progress = None,
        ensemble: Ensemble | None = None,
    ) -> tuple[Sample, Totals]:
        """All the seeds at these steps. `guarded` marks those of the tail guard's grid.

        Another `ensemble` must measure something that is never below the claim's metric.
        """
        ensemble = ensemble or self.subject.ensemble
        totals = self.run(ensemble, self.seeds, thresholds, lambda v, _: (Summary.of(v),), progress)
        (summaries,) = totals.statistics
        none = np.zeros(len(thresholds.steps), bool)
        sample = Sample(
            thresholds,
            summaries.select(np.s_[:, 0]),
            self.sure_limits(thresholds),
            random=(thresholds.steps > 0) | ensemble.tiling.varies.first_values,
            guarded=guarded,
            outside=summaries.max[:, 1:].any(axis=1),
            refuted=none,
            certified=none,
        )
        if not sample.outside.any():  # F is below its least value over the domain there
            self.subject.check_non_negative(thresholds, sample.summary.min)
        if levels.violation:
            sample = sample._replace(refuted=self._refuted(sample, levels.violation))
        if levels.certificate and not sample.refuted.any():
            sample = sample._replace(certified=self._certified(sample, levels.certificate))
        return sample, totals

    def _refuted(self, sample: Sample, alpha: float) -> Mask:
        thresholds = sample.thresholds
        summary = sample.summary
        bet = Bet.above(thresholds.failing)
        valid = sample.random & ~(summary.min < -thresholds.noise) & (thresholds.failing > 0)
        placed = valid & ~(summary.mean <= thresholds.failing) & (thresholds.failing < np.inf)
        won, undecided = bet.outcomes(summary, placed, alpha)
        if won.any():
            return won
        with np.errstate(all="ignore"):
            order = np.argsort(-np.where(undecided, summary.mean / thresholds.failing, -np.inf))
        chosen = order[undecided[order]][:_MAX_BETS]
        return self._played_out(bet, thresholds, np.sort(chosen), alpha)

    def _certified(self, sample: Sample, alpha: float) -> Mask:
        thresholds = sample.thresholds
        won, undecided = certificates(thresholds, sample.summary, sample.limit, alpha)
        if np.all(won | undecided | sample.settled) and undecided.sum() <= _MAX_BETS:
            bet = Bet.below(thresholds.passing, sample.limit)
            won |= self._played_out(
                bet, thresholds, np.flatnonzero(undecided & ~sample.settled), alpha
            )
        return won

    def _played_out(self, bet: Bet, thresholds: Thresholds, rows: np.ndarray, alpha: float) -> Mask:
        """Runs the seeds again, for bets that their summary leaves open."""
        won = np.zeros(len(thresholds.steps), bool)
        bet = bet.select(rows)
        if len(rows):
            totals = self.run(
                self.subject.ensemble,
                self.seeds,
                thresholds.select(rows),
                lambda values, part: (bet.select(part).wealth(values[:, 0]),),
            )
            won[rows] = totals.statistics[0].wins(alpha)
        return won


def certificates(
    thresholds: Thresholds, summary: Summary, limit: Floats, alpha: float
) -> tuple[Mask, Mask]:
    """Where a sure limit certifies the bound, and where the summary leaves that open."""
    respected = (summary.max <= limit) & (limit < np.inf)
    outright = respected & (limit <= thresholds.passing)
    placed = respected & ~outright & (summary.mean < thresholds.passing)
    won, undecided = Bet.below(thresholds.passing, limit).outcomes(summary, placed, alpha)
    return won | outright, undecided
