"""A claim, made ready to be measured: exactly where that can be done, or else by running it."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from jsgd import metrics
from jsgd._core.types import Floats, KeyLike, Mask, Steps
from jsgd._drivers.verification import rounding
from jsgd._engine.ensemble import Ensemble
from jsgd._engine.suitability import is_kept_from
from jsgd._linear.noise import NotExactError
from jsgd._linear.recursion import Recursion
from jsgd._stats.rule import Thresholds
from jsgd.claims import Claim, OneStep
from jsgd.metrics import Metric, OfPoint
from jsgd.problems import Problem

# Multiplications that take a few seconds. More are spent only if sampling would cost as much.
_AFFORDABLE = 3e10
_SAMPLING_COST_PER_NUMBER = 10
_FIRST_STEPS = 32


class ExactCurve(NamedTuple):
    thresholds: Thresholds
    mean: Floats
    epsilon: float  # of the narrowest floats behind it
    outside: Mask  # where the measured point has left the domain


class Estimate(NamedTuple):
    thresholds: Thresholds
    measured: Floats
    low: Floats  # less what chance may have added, so that a search does not chase noise
    is_exact: bool


@dataclasses.dataclass(frozen=True)
class Subject:
    """Each way of measuring is prepared only if it is used."""

    claim: Claim
    key: KeyLike
    slack: float = 0.0

    @functools.cached_property
    def ensemble(self) -> Ensemble:
        """Its first metric is the claim's. A second says if `iterate` has left the domain."""
        claim = self.claim
        measured = {claim.metric_name: claim.metric}
        if claim.problem.domain.is_restrictive and claim.iterate is not None:
            excludes = claim.problem.domain.excludes
            measured["beyond the domain"] = OfPoint(lambda x, t: excludes(x), is_averaged=False)
        return Ensemble(
            claim.problem, claim.method, self.key, measured, claim.iterate, claim.average
        )

    def variant(self, problem: Problem, metric: Metric) -> Ensemble:
        """The same seeds, with another problem or metric."""
        claim = self.claim
        return Ensemble(problem, claim.method, self.key, metric, claim.iterate, claim.average)

    @functools.cached_property
    def recursion(self) -> Recursion | NotExactError:
        claim = self.claim
        if claim.pathwise or claim.probability is not None:
            return NotExactError("the claim is not about the mean")
        measured = {claim.metric_name: claim.metric}
        try:
            return Recursion(claim.problem, claim.method, measured, claim.iterate, claim.average)
        except NotExactError as error:
            return error

    @functools.cached_property
    def start(self) -> float:
        return float(self.ensemble.first_steps(0)[0, 0, 0])

    def run_thresholds(
        self, steps: Steps, bound: Floats, start: float | None = None
    ) -> tuple[Thresholds, float]:
        """For values that come from running the method; and the narrowest epsilon behind them."""
        start = self.start if start is None else start
        errors = rounding.of_run(self.claim, self.ensemble, steps, bound, start)
        return rounding.thresholds_for(steps, bound, errors, self.slack), errors.epsilon

    def exact_curve(self, steps: Steps, bound: Floats, seeds: int = 0) -> ExactCurve | None:
        """From the moment recursion unless that is slow beside sampling this many seeds, or from
        one seed if nothing is random. `steps` starts at 0."""
        if isinstance(self.recursion, Recursion):
            problem = self.claim.problem
            sampling = seeds * problem.objective.numbers_read(problem.batch_size)
            budget = max(_AFFORDABLE / (steps[-1] + 1), _SAMPLING_COST_PER_NUMBER * sampling)
            if seeds == 0 or self.recursion.cost <= budget:
                return self._by_recursion(self.recursion, steps, bound)
        if self.ensemble.tiling.varies.values:
            return None
        values = self.ensemble.values(range(1), steps)[..., 0]
        thresholds, epsilon = self.run_thresholds(steps, bound, values[0, 0])
        return ExactCurve(thresholds, values[:, 0], epsilon, np.sum(values[:, 1:], axis=1) > 0)

    def _by_recursion(self, recursion: Recursion, steps: Steps, bound: Floats) -> ExactCurve:
        (mean,) = recursion.curves(steps).values()
        errors = rounding.Rounding(epsilon=recursion.program_epsilon)
        thresholds = rounding.thresholds_for(steps, bound, errors, self.slack)
        if not np.all(
            (mean <= thresholds.passing) & (mean >= 0)
        ):  # only then can the errors matter
            errors = rounding.of_recursion(self.claim, recursion, steps, bound, mean)
            thresholds = rounding.thresholds_for(steps, bound, errors, self.slack)
        return ExactCurve(thresholds, mean, errors.epsilon, np.zeros(len(steps), bool))

    @property
    def aims_elsewhere(self) -> bool:
        """Whether the metric is measured from an x* that the method's own projection rules out."""
        if not metrics.needs_optimum(self.claim.metric):
            return False
        x_star = self.claim.problem.constants.x_star
        return x_star is not None and is_kept_from(self.ensemble.dynamics, x_star)

    def check_first_steps(self) -> None:
        """Before a long run, finds a negative metric while that is quick."""
        values = self.ensemble.first_steps(_FIRST_STEPS)
        thresholds, _ = self.run_thresholds(np.arange(len(values)), np.zeros(len(values)))
        if not values[:, 1:].any():
            self.check_non_negative(thresholds, values[:, 0].min(axis=1))

    def check_non_negative(self, thresholds: Thresholds, lowest: Floats) -> None:
        negative = lowest < -thresholds.noise
        if not negative.any() or self.claim.probability or isinstance(self.claim, OneStep):
            return
        claim = self.claim
        if metrics.is_estimated(claim.problem, claim.metric):
            remedy = "It is estimated from samples here; pass value= to the problem."
        elif claim.problem.constants.supplied and metrics.needs_optimum(claim.metric):
            remedy = "The supplied f_star is above the true minimum."
        else:
            remedy = "Subtract a lower bound from it."
        first = int(np.argmax(negative))
        raise ValueError(
            f"metric must be non-negative; got {lowest[first]:.4g} at step "
            f"{thresholds.steps[first]}. {remedy}"
        )
