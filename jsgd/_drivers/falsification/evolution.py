"""Differential evolution over one variant of one family, in rounds that can be resumed."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jsgd._core.types import Floats
from jsgd._drivers.falsification.candidates import Candidate, Evaluator
from jsgd._drivers.falsification.family import Family
from jsgd._drivers.falsification.scoring import PLAINLY_BROKEN
from jsgd._drivers.falsification.spaces import dimensions
from jsgd._drivers.falsification.worst_starts import LATEST

POPULATION = 16
_FIRST_DRAWS = 24
_TRIES_WITHOUT_A_MATCH = 12
_MOST_TRIES = 150
_GAIN = 1.001


class _Stop(Exception):
    pass


class Evolution:
    def __init__(
        self,
        evaluator: Evaluator,
        family: Family,
        variant: Mapping[str, Any],
        rng: np.random.Generator,
    ) -> None:
        self._evaluator = evaluator
        self.family = family
        self._variant = variant
        self._rng = rng
        free = {name: given for name, given in family.ranges.items() if name not in variant}
        self._shape = dimensions(family.build, free)
        self._size = max(1, len(self._shape) + len(evaluator.ranges))
        self._energies: dict[bytes, float] = {}
        self._population: Floats | None = None
        self.best: Candidate | None = None
        self.unmet = ""  # what last shut an instance out
        self._has_stalled = False
        self.early: list[Candidate] = []  # the last few that are asserted soon enough

    @property
    def ratio(self) -> float:
        return -1.0 if self.best is None else self.best.score.ratio

    @property
    def promise(self) -> float:
        """A true tight case comes as near as any, but goes no further."""
        return self.ratio / (3 if self._has_stalled else 1)

    def _energy(self, point: Floats, enough: Callable[[Candidate], bool]) -> float:
        label = point.round(10).tobytes()
        if label not in self._energies:
            units = iter(point)
            shape = {name: dimension.at(next(units)) for name, dimension in self._shape.items()}
            parameters = {name: d.at(next(units)) for name, d in self._evaluator.ranges.items()}
            self._evaluator.last_unmet = ""
            found = self._evaluator.build(self.family, shape | dict(self._variant), parameters)
            self.unmet = self._evaluator.last_unmet or self.unmet
            self._energies[label] = (
                1.0 if found is None else -min(found.score.ratio, PLAINLY_BROKEN)
            )
            if found is not None and (found.claim.at is None or 1 < found.claim.at[0] <= LATEST):
                self.early = [*self.early[-3:], found]
            if found is not None and found.score.ratio > self.ratio:
                self.best = found
                if enough(found):
                    raise _Stop
        return self._energies[label]

    def restart(self, enough: Callable[[Candidate], bool]) -> None:
        """Starts from the best of some random draws. `enough` sees each new best, and may stop."""
        points: list[Floats] = []
        energies: list[float] = []
        with contextlib.suppress(_Stop):
            while sum(energy <= 0 for energy in energies) < _FIRST_DRAWS:
                if len(points) >= (_TRIES_WITHOUT_A_MATCH if self.best is None else _MOST_TRIES):
                    break
                points.append(self._rng.random(self._size))
                energies.append(self._energy(points[-1], enough))
        energies += [-np.inf] * (len(points) - len(energies))  # the one that ended it
        ranked = np.array(points)[np.argsort(energies)]
        self._population = np.concatenate([ranked, self._rng.random((POPULATION, self._size))])[
            :POPULATION
        ]

    def evolve(self, generations: int, enough: Callable[[Candidate], bool]) -> None:
        import scipy.optimize  # slow to load

        if self.best is None or self._population is None:
            return
        before = self.ratio
        try:
            self._population = scipy.optimize.differential_evolution(
                self._energy,
                [(0, 1)] * self._size,
                args=(enough,),
                strategy="randtobest1bin",
                init=self._population,
                maxiter=generations,
                tol=0,
                polish=False,
                seed=self._rng,
            ).population
        except _Stop:  # the population in progress is lost, but every point tried is remembered
            ranked = sorted(self._energies, key=self._energies.__getitem__)[:POPULATION]
            known = np.array([np.frombuffer(label) for label in ranked])
            self._population = np.concatenate([known, self._population])[:POPULATION]
        self._has_stalled = self.ratio <= _GAIN * before
