"""Builds and scores one theorem on one instance after another."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from jsgd._drivers.falsification.failures import CAUGHT, Failures
from jsgd._drivers.falsification.family import Family
from jsgd._drivers.falsification.recipes import Recipe
from jsgd._drivers.falsification.scoring import Score, score
from jsgd._drivers.falsification.spaces import Dimension, Interval
from jsgd.claims import Claim
from jsgd.problems import Problem
from jsgd.problems.objective import AdditiveNoise

Values = dict[str, Any]
_SEARCH_SEEDS, _SEEDS_FOR_RARE_EVENTS = 128, 1024
_BISECTIONS = 16
_GOLDEN = 0.618034


def _seeds_for(problem: Problem) -> int:
    is_discrete = (
        isinstance(problem.objective, AdditiveNoise) and problem.objective.law.atoms is not None
    )
    return _SEEDS_FOR_RARE_EVENTS if is_discrete else _SEARCH_SEEDS


class Candidate(NamedTuple):
    family: Family
    shape: Values  # the family's keywords
    parameters: Values  # the theorem's
    claim: Claim
    score: Score


@dataclasses.dataclass
class Evaluator:
    theorem: Callable[..., Claim | None]
    ranges: dict[str, Dimension]
    steps: int
    key: jax.Array
    scored: int = 0
    tried: int = 0
    applicable: int = 0
    unmet: str = ""  # one example
    last_unmet: str = ""  # by an instance as it was drawn
    last_met: Values = dataclasses.field(default_factory=dict)  # parameters, on some problem
    _reason: str = ""  # why the last call gave no claim
    failures: Failures = dataclasses.field(default_factory=Failures)

    def remark(self) -> str:
        """On the instances that were skipped. Raises if the theorem failed on all that it got."""
        failures = self.failures
        if self.scored:
            return str(failures)
        if failures.counts and (self.applicable or not self.unmet):
            cause = failures.examples[failures.counts.most_common(1)[0][0]]
            raise ValueError(
                f"the theorem raised an error on every instance. {failures}"
            ) from cause
        return f"For example: {self.unmet}. {failures}".strip()

    def _claim(self, problem: Problem, parameters: Values, counted: bool = False) -> Claim | None:
        try:
            with np.errstate(all="ignore"):
                claim = self.theorem(problem, **parameters)
        except CAUGHT as error:
            self.failures.stop_at_bug(error)
            self._reason = f"the theorem raised {type(error).__name__}"
            if counted:
                self.failures.add(error)
            return None
        if claim is not None and not isinstance(claim, Claim):
            raise ValueError(f"theorem must return a Claim; got {type(claim).__name__}")
        if claim is not None and claim.applicable:
            return claim
        self.unmet = "the theorem returned None" if claim is None else claim.unmet[0]
        self._reason = self.unmet
        return None

    def _at_the_edge(self, problem: Problem, parameters: Values) -> tuple[Values, Claim] | None:
        """Moves one parameter until the hypotheses are just met, which is where bounds break."""
        for name, interval in self.ranges.items():
            if not isinstance(interval, Interval):
                continue
            # A hypothesis may cut off both ends of the range.
            within = self.last_met.get(name, interval.at(self.tried * _GOLDEN % 1))
            for inside in (interval.low, interval.high, within):
                claim = self._claim(problem, parameters | {name: inside})
                outside = parameters[name]
                if claim is None:
                    continue
                for _ in range(_BISECTIONS):
                    middle = interval.between(inside, outside)
                    if (nearer := self._claim(problem, parameters | {name: middle})) is None:
                        outside = middle
                    else:
                        inside, claim = middle, nearer
                return parameters | {name: inside}, claim
        return None

    def meeting_hypotheses(
        self, problem: Problem, parameters: Values, repair: bool = True
    ) -> tuple[Values, Claim] | None:
        """With these parameters, or else with one of them moved."""
        if (claim := self._claim(problem, parameters, counted=True)) is not None:
            self.last_met = parameters
            return parameters, claim
        self.last_unmet = self._reason
        if not repair:
            return None
        found = self._at_the_edge(problem, parameters)
        if found is None and self.last_met:
            # What fails under parameters that have served is a hypothesis about the problem.
            claim = self._claim(problem, self.last_met)
            self.last_unmet = self._reason if claim is None else ""
            return None if claim is None else (self.last_met, claim)
        self.last_met = self.last_met or (found[0] if found else {})
        return found

    def build(
        self, family: Family, shape: Values, parameters: Values, repair: bool = True
    ) -> Candidate | None:
        """The scored instance, or None if it does not meet the hypotheses."""
        self.tried += 1
        built = family.build(**shape)
        problem = built.built() if isinstance(built, Recipe) else built
        if (found := self.meeting_hypotheses(problem, parameters, repair)) is None:
            return None
        parameters, claim = found
        self.applicable += 1
        try:
            result = score(claim, self.steps, _seeds_for(problem), self.key)
        except CAUGHT as error:  # the bound and the method are only called now
            self.failures.stop_at_bug(error)
            self.failures.add(error)
            self.last_unmet = f"the theorem raised {type(error).__name__}"
            return None
        self.scored += 1
        return Candidate(family, shape, parameters, claim, result)
