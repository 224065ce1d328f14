"""A claim, made ready to be measured: exactly where that can be done, or else by running it."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import numpy as np
import optax

from jsgd import metrics
from jsgd._core.checks import Floats
from jsgd._core.steps import Steps
from jsgd._drivers.verification import rounding
from jsgd._engine.ensemble import Ensemble
from jsgd._engine.keys import KeyLike
from jsgd._linear.noise import NotExactError
from jsgd._linear.recursion import Recursion
from jsgd._stats.betting import Mask
from jsgd._stats.rule import Thresholds
from jsgd.claims import Claim
from jsgd.metrics import Metric
from jsgd.problems import Problem

# Multiplications that take a few seconds. More are spent only if sampling would cost as much.
_AFFORDABLE = 3e10
_SAMPLING_COST_PER_NUMBER = 10
_ON_THE_EDGE = 1e-9
_FIRST_STEPS = 32


class ExactCurve(NamedTuple):
    limits: Thresholds
    mean: Floats
    epsilon: float  # of the narrowest floats behind it
    outside: Mask  # where the measured point has left the domain


def _beyond_domain(problem: Problem) -> Metric:
    assert problem.ball is not None
    ball = problem.ball

    def beyond(model: object, state: object) -> jax.Array:
        x = problem.objective.parameters(model)
        offset = x if ball.center is None else optax.tree.sub(x, ball.center)
        return optax.tree.norm(offset) > ball.radius + _ON_THE_EDGE * ball.farthest_from()

    return beyond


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
        if claim.problem.ball is not None and claim.iterate is not None:
            measured["beyond the domain"] = _beyond_domain(claim.problem)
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
        if claim.pathwise:
            return NotExactError("the claim is about every path")
        measured = {claim.metric_name: claim.metric}
        try:
            return Recursion(claim.problem, claim.method, measured, claim.iterate, claim.average)
        except NotExactError as error:
            return error

    @functools.cached_property
    def start(self) -> float:
        return float(self.ensemble.first_steps(0)[0, 0, 0])

    def run_limits(
        self, steps: Steps, bound: Floats, start: float | None = None
    ) -> tuple[Thresholds, float]:
        """For values that come from running the method; and the narrowest epsilon behind them."""
        start = self.start if start is None else start
        errors = rounding.of_run(self.claim, self.ensemble, steps, bound, start)
        return rounding.thresholds(steps, bound, errors, self.slack), errors.epsilon

    def exact_curve(self, steps: Steps, bound: Floats, seeds: int = 0) -> ExactCurve | None:
        """From the moment recursion unless that is slow beside sampling this many seeds, or from
        one seed if nothing is random. `steps` starts at 0."""
        if isinstance(self.recursion, Recursion):
            problem = self.claim.problem
            sampling = seeds * problem.objective.numbers_read(problem.batch_size)
            budget = max(_AFFORDABLE / (steps[-1] + 1), _SAMPLING_COST_PER_NUMBER * sampling)
            if seeds == 0 or self.recursion.cost <= budget:
                return self._by_recursion(self.recursion, steps, bound)
        if self.ensemble.layout.varies.values:
            return None
        values = self.ensemble.values(range(1), steps)[..., 0]
        limits, epsilon = self.run_limits(steps, bound, values[0, 0])
        return ExactCurve(limits, values[:, 0], epsilon, np.sum(values[:, 1:], axis=1) > 0)

    def _by_recursion(self, recursion: Recursion, steps: Steps, bound: Floats) -> ExactCurve:
        (mean,) = recursion.curves(steps).values()
        errors = rounding.Rounding(epsilon=recursion.program_epsilon)
        limits = rounding.thresholds(steps, bound, errors, self.slack)
        if not np.all((mean <= limits.passing) & (mean >= 0)):  # only then can the errors matter
            errors = rounding.of_recursion(self.claim, recursion, steps, bound, mean)
            limits = rounding.thresholds(steps, bound, errors, self.slack)
        return ExactCurve(limits, mean, errors.epsilon, np.zeros(len(steps), bool))

    def check_first_steps(self) -> None:
        """Before a long run, finds a negative metric while that is quick."""
        values = self.ensemble.first_steps(_FIRST_STEPS)
        limits, _ = self.run_limits(np.arange(len(values)), np.zeros(len(values)))
        if not values[:, 1:].any():
            self.check_non_negative(limits, values[:, 0].min(axis=1))

    def check_non_negative(self, limits: Thresholds, lowest: Floats) -> None:
        negative = lowest < -limits.noise
        if not negative.any():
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
            f"metric must be non-negative; got {lowest[first]:.4g} at step {limits.steps[first]}. "
            f"{remedy}"
        )
