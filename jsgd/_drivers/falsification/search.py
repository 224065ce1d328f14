"""Shares a budget among families, and confirms what they find."""

import collections
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jsgd._core.types import Progress
from jsgd._drivers.falsification.candidates import Candidate, Evaluator
from jsgd._drivers.falsification.evolution import Evolution
from jsgd._drivers.falsification.family import Family
from jsgd._drivers.falsification.scoring import BROKEN, PLAINLY_BROKEN, score
from jsgd._drivers.falsification.simplification import simplify
from jsgd._drivers.falsification.spaces import Interval, dimensions
from jsgd._drivers.falsification.worst_starts import worst_families
from jsgd._drivers.verification.driver import verify
from jsgd._results.report import Report
from jsgd._stats.rule import Verdict

# One search may test many candidates, so each test has a tiny chance of a false accusation.
_CONFIRMING = {"seeds": 32_768, "alpha": 1e-6}

_POLISHING_GENERATIONS = 24

_MIN_TRIES = 5000  # enough for a look at every family, though most instances fail the hypotheses

_MAX_RESTARTS = 1000
_LOOKS_AT_NOTHING = 4
_ROUNDS = ((2, 16), (4, 8), (6, 5), (8, 3), (10, 2))  # generations, and for how many cells
_NUDGE, _NUDGES = 1e-7, 4
_WORST_STARTS = 4


class Outcome(NamedTuple):
    """The instance that came nearest to its bound, or that broke it."""

    candidate: Candidate
    tightness: float
    check: dict[str, Any]  # the arguments with which `verify` tests it afresh
    confirmation: Report | None = None


class Search:
    def __init__(
        self,
        evaluator: Evaluator,
        families: list[Family],
        rng: np.random.Generator,
        starts_from_worst: bool,
    ) -> None:
        self.evaluator = evaluator
        self._rng = rng
        self._starts_from_worst = starts_from_worst
        self.arms: list[Evolution] = []
        self.add(families)
        self.confirmed: Outcome | None = None

    def add(self, families: Sequence[Family]) -> None:
        """The first variant of every family comes before the second of any."""
        ranked = [(rank, f, variant) for f in families for rank, variant in enumerate(f.variants)]
        ranked.sort(key=lambda entry: entry[0])
        self.arms += [Evolution(self.evaluator, f, variant, self._rng) for _, f, variant in ranked]

    def shut_out(self) -> dict[str, list[str]]:
        """For each unmet hypothesis, the families with a cell that it kept empty."""
        empty = [arm for arm in self.arms if arm.best is None and arm.unmet]
        cells = collections.Counter(arm.family.name for arm in self.arms)
        reasons: dict[str, collections.Counter[str]] = {}
        for arm in empty:
            reasons.setdefault(arm.unmet, collections.Counter())[arm.family.name] += 1
        return {
            reason: [
                name if n == cells[name] else f"{name} ({n} of {cells[name]} cells)"
                for name, n in counts.items()
            ]
            for reason, counts in reasons.items()
        }

    def fresh_key(self) -> int:
        return int(self._rng.integers(2**32))

    def check_of(self, found: Candidate) -> dict[str, Any]:
        """The arguments with which `verify` tests a candidate afresh."""
        step = found.score.step
        if found.score.exact:
            return {"steps": max(1, step), "seeds": 0}
        seeds = max(
            _CONFIRMING["seeds"], min(2**20, round(100 / (1 - (found.claim.probability or 0))))
        )
        return {"steps": max(1, step), **_CONFIRMING, "seeds": seeds, "key": self.fresh_key()}

    def _survives_a_nudge(self, found: Candidate) -> bool:
        """A counterexample may sit beside a tie, so it is enough that half of its neighbours break
        the bound too. One that rounding made has no such neighbours."""

        space = dimensions(found.family.build, found.family.ranges)

        def nudged(name: str, value: object) -> object:
            interval = space.get(name)
            if not (isinstance(value, float) and isinstance(interval, Interval)):
                return value
            moved = value * (1 + _NUDGE * self._rng.uniform(-1, 1))
            return next(filter(interval.contains, (moved, 2 * value - moved)), value)

        ratios = []
        for _ in range(_NUDGES):
            shape = {name: nudged(name, value) for name, value in found.shape.items()}
            near = self.evaluator.build(found.family, shape, found.parameters)
            ratios += [near.score.ratio] if near else []
        return 2 * sum(ratio > BROKEN for ratio in ratios) >= len(ratios)

    def confirm(self, found: Candidate) -> bool:
        if found.score.ratio <= BROKEN or not self._survives_a_nudge(found):
            return False
        check = self.check_of(found)
        report = verify(found.claim, **check)
        if report.verdict == Verdict.VIOLATED:
            tightness = report.tightness if report.tightness > 1 else found.score.ratio
            self.confirmed = Outcome(found, tightness, check, report)
        return report.verdict == Verdict.VIOLATED

    def run(self, evaluations: int, progress: Progress) -> None:
        most_tries = self.evaluator.tried + max(10 * evaluations, _MIN_TRIES)
        for arm, generations in self._turns():
            if self.evaluator.scored >= evaluations or self.evaluator.tried >= most_tries:
                return
            arm.evolve(generations, self.confirm) if generations else arm.restart(self.confirm)
            if self.confirmed is not None:
                return self._improve(arm)
            if progress:
                progress(min(1.0, self.evaluator.scored / evaluations))

    def _turns(self) -> Iterator[tuple[Evolution, int]]:
        """Every cell gets a first look, and the nearer it comes, the longer it is pursued.
        Then all start again, since a true tight case can hide a false one nearby."""
        for look in range(_MAX_RESTARTS):
            is_retried = bool(self.evaluator.scored) or look < _LOOKS_AT_NOTHING
            yield from ((arm, 0) for arm in self.arms if arm.best is not None or is_retried)
            live = [arm for arm in self.arms if arm.best is not None]
            if not (live or is_retried):
                return
            if self._starts_from_worst:
                self._try_worst_cases(live)
                if self.confirmed is not None:
                    return
            for generations, count in _ROUNDS:
                live.sort(key=lambda arm: -arm.promise)
                yield from ((arm, generations) for arm in live[:count])

    def _try_worst_cases(self, live: list[Evolution]) -> None:
        """Of the classes of a few instances, with their parameters."""
        pool = [found for arm in live for found in arm.early if found.claim.problem.noiseless]
        for index in self._rng.permutation(len(pool))[:_WORST_STARTS]:
            for family in worst_families(pool[index].claim):
                found = self.evaluator.build(family, {"scale": 1.0}, pool[index].parameters)
                if found is not None and self.confirm(found):
                    return

    def _improve(self, arm: Evolution) -> None:
        """Nears the worst case, and then rounds it. Each stage is kept only if it is confirmed."""
        if arm.ratio < PLAINLY_BROKEN:
            arm.evolve(_POLISHING_GENERATIONS, lambda found: found.score.ratio >= PLAINLY_BROKEN)
        assert arm.best is not None
        if not self.confirm(simplify(self.evaluator, arm.best)):
            self.confirm(arm.best)

    def _rescored(self, found: Candidate) -> Candidate:
        if found.score.exact:
            return found
        fresh = score(found.claim, self.evaluator.steps, 4096, self.fresh_key())
        return found._replace(score=fresh)

    def concluded(self) -> Outcome:
        """The best of many sampled scores is too high, so each is taken again on fresh samples."""
        if self.confirmed is not None:
            return self.confirmed
        finalists = [self._rescored(arm.best) for arm in self.arms if arm.best is not None]
        best = max(finalists, key=lambda found: (found.score.ratio, found.score.exact))
        if not self.confirm(best) and best.score.exact:
            best = simplify(self.evaluator, best)
        # An excess that a larger sample does not confirm is put down to chance.
        return self.confirmed or Outcome(best, min(best.score.ratio, 1.0), self.check_of(best))
