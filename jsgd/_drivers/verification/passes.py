"""Runs the seeds of a claim, in one pass or more, and gathers what the verdict rule needs."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator

import numpy as np

from jsgd._core.checks import Floats
from jsgd._core.exports import PathLike
from jsgd._drivers.verification.subject import Subject
from jsgd._engine.ensemble import Ensemble, Progress
from jsgd._engine.run.groups import Tally
from jsgd._stats.betting import Bet, Mask
from jsgd._stats.rule import Sample, Thresholds
from jsgd._stats.summary import Summary
from jsgd.problems.analysis import ROUNDING

_MAX_BETS = 4096  # steps whose bets are played out in one pass


@dataclasses.dataclass(frozen=True)
class Levels:
    """The chance of error that is allowed to the bets at one step. With 0, none is placed."""

    violation: float
    certificate: float


@dataclasses.dataclass
class Sampler:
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
        limits: Thresholds,
        summarise: Callable[[Floats, slice], tuple[object, ...]],
        progress: Progress = None,
    ) -> Tally:
        number = next(self._passes)
        path = self.checkpoint and f"{self.checkpoint}{f'.pass{number}' * (number > 1)}"
        horizon = max(1, int(limits.steps[-1]))
        context = [self.context, limits.passing, limits.failing]
        return ensemble.run(
            range(seeds),
            limits.steps,
            horizon,
            summarise,
            progress=progress,
            checkpoint=path,
            context=context,
        )[0]

    def sure_limits(self, limits: Thresholds) -> Floats:
        given = self.subject.claim.limit_at(limits.steps)
        if given is None and self.subject.ensemble.is_indicator:
            given = np.ones(len(limits.steps))
        if given is None:
            return np.full(len(limits.steps), np.inf)
        return given * (1 + ROUNDING) + np.minimum(limits.noise, limits.level)

    def sample(
        self, limits: Thresholds, levels: Levels, guarded: Mask, progress: Progress = None
    ) -> tuple[Sample, Tally]:
        """All the seeds at these steps. `guarded` marks those of the tail guard's grid."""
        ensemble = self.subject.ensemble
        tally = self.run(ensemble, self.seeds, limits, lambda v, _: (Summary.of(v),), progress)
        (summaries,) = tally.statistics
        none = np.zeros(len(limits.steps), bool)
        sample = Sample(
            limits,
            summaries.select(np.s_[:, 0]),
            self.sure_limits(limits),
            random=(limits.steps > 0) | ensemble.layout.varies.first_values,
            guarded=guarded,
            outside=summaries.max[:, 1:].any(axis=1),
            refuted=none,
            certified=none,
        )
        if not sample.outside.any():  # F is below its least value over the domain there
            self.subject.check_non_negative(limits, sample.summary.min)
        if levels.violation:
            sample = sample._replace(refuted=self._refuted(sample, levels.violation))
        if levels.certificate and not sample.refuted.any():
            sample = sample._replace(certified=self._certified(sample, levels.certificate))
        return sample, tally

    def _refuted(self, sample: Sample, alpha: float) -> Mask:
        limits, summary = sample.limits, sample.summary
        bet = Bet.above(limits.failing)
        valid = sample.random & ~(summary.min < -limits.noise) & (limits.failing > 0)
        placed = valid & ~(summary.mean <= limits.failing) & (limits.failing < np.inf)
        won, undecided = bet.outcomes(summary, placed, alpha)
        if won.any():
            return won
        with np.errstate(all="ignore"):
            order = np.argsort(-np.where(undecided, summary.mean / limits.failing, -np.inf))
        chosen = order[undecided[order]][:_MAX_BETS]
        return self._played_out(bet, limits, np.sort(chosen), alpha)

    def _certified(self, sample: Sample, alpha: float) -> Mask:
        limits = sample.limits
        won, undecided = certificates(limits, sample.summary, sample.limit, alpha)
        if np.all(won | undecided | sample.settled) and undecided.sum() <= _MAX_BETS:
            bet = Bet.below(limits.passing, sample.limit)
            won |= self._played_out(bet, limits, np.flatnonzero(undecided & ~sample.settled), alpha)
        return won

    def _played_out(self, bet: Bet, limits: Thresholds, rows: np.ndarray, alpha: float) -> Mask:
        """Runs the seeds again, for bets that their summary leaves open."""
        won, bet = np.zeros(len(limits.steps), bool), bet.select(rows)
        if len(rows):
            tally = self.run(
                self.subject.ensemble,
                self.seeds,
                limits.select(rows),
                lambda values, part: (bet.select(part).wealth(values[:, 0]),),
            )
            won[rows] = tally.statistics[0].wins(alpha)
        return won


def certificates(
    limits: Thresholds, summary: Summary, limit: Floats, alpha: float
) -> tuple[Mask, Mask]:
    """Where a sure limit certifies the bound, and where the summary leaves that open."""
    respected = (summary.max <= limit) & (limit < np.inf)
    outright = respected & (limit <= limits.passing)
    placed = respected & ~outright & (summary.mean < limits.passing)
    won, undecided = Bet.below(limits.passing, limit).outcomes(summary, placed, alpha)
    return won | outright, undecided
