"""Shares a budget among families, and confirms what they find."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jsgd._core.types import Progress
from jsgd._drivers.falsification.candidates import Candidate, Evaluator
from jsgd._drivers.falsification.evolution import Evolution
from jsgd._drivers.falsification.families import Family
from jsgd._drivers.falsification.scoring import BROKEN, PLAINLY_BROKEN, score
from jsgd._drivers.falsification.simplification import simplify
from jsgd._drivers.verification.driver import verify
from jsgd._results.report import Report
from jsgd._stats.rule import Verdict

# One search may test many candidates, so each test has a tiny chance of a false accusation.
_CONFIRMING = {"seeds": 32_768, "alpha": 1e-6}

_POLISHING_GENERATIONS = 24

_MIN_TRIES = 5000  # enough for a look at every family, though most instances fail the hypotheses

_MAX_RESTARTS = 1000


class Outcome(NamedTuple):
    """The instance that came nearest to its bound, or that broke it."""

    candidate: Candidate
    tightness: float
    check: dict[str, Any]  # the arguments with which `verify` tests it afresh
    confirmation: Report | None = None


class Search:
    def __init__(
        self, evaluator: Evaluator, families: list[Family], rng: np.random.Generator
    ) -> None:
        self.evaluator = evaluator
        self._rng = rng
        # The first variant of every family comes before the second of any.
        ranked = [(rank, f, variant) for f in families for rank, variant in enumerate(f.variants)]
        ranked.sort(key=lambda entry: entry[0])
        self.arms = [Evolution(evaluator, family, variant, rng) for _, family, variant in ranked]
        self.confirmed: Outcome | None = None

    def fresh_key(self) -> int:
        return int(self._rng.integers(2**32))

    def check_of(self, found: Candidate) -> dict[str, Any]:
        """The arguments with which `verify` tests a candidate afresh."""
        step = found.score.step
        if found.score.exact:
            return {"steps": max(1, step), "seeds": 0}
        return {"steps": max(1, step), **_CONFIRMING, "key": self.fresh_key()}

    def confirm(self, found: Candidate) -> bool:
        if found.score.ratio <= BROKEN:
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
            if progress is not None:
                progress(min(1.0, self.evaluator.scored / evaluations))

    def _turns(self) -> Iterator[tuple[Evolution, int]]:
        """Every variant gets a first look, and the nearer it comes, the longer it is pursued.
        Then all start again, since a true tight case can hide a false one nearby."""
        arms = self.arms
        for _ in range(_MAX_RESTARTS):
            yield from ((arm, 0) for arm in arms)
            arms = [arm for arm in arms if arm.best is not None]
            if not arms:
                return
            for generations, count in ((4, len(arms)), (8, (len(arms) + 1) // 2), (12, 2)):
                arms.sort(key=lambda arm: -arm.ratio)
                yield from ((arm, generations) for arm in arms[:count])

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
