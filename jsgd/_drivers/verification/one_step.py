"""Claims about the mean after one step, given the state that a run has reached."""

import dataclasses
import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import jax
import numpy as np
from jax.flatten_util import ravel_pytree

from jsgd._core.precision import EPSILON, precision_of, precision_within
from jsgd._core.steps import log_spaced
from jsgd._core.types import Floats, Mask, Progress, Steps
from jsgd._drivers.verification.evidence import Plan
from jsgd._drivers.verification.reporting import notes_on_setting
from jsgd._drivers.verification.rounding import MAX_WIDENING
from jsgd._drivers.verification.subject import Estimate, Subject
from jsgd._drivers.verification.tails import lacks_a_mean
from jsgd._engine.branching import Branching, Leaves, Outcomes, Sides, states_at
from jsgd._engine.keys import metric_key
from jsgd._results.report import Report, runs_of
from jsgd._stats import bands
from jsgd._stats.rule import Decision, Thresholds, Verdict, not_finite, told_apart
from jsgd.problems.analysis import NoMinimiserError
from jsgd.problems.objective import AdditiveNoise

_NUMBERS_READ = 4e9  # a few seconds
_FEWEST_SEEDS, _MOST_SEEDS = 8, 256
_DRAWS, _SEARCH_DRAWS = 16_384, 2048
_SEARCH_SEEDS, _SEARCH_STOPS = 8, 8
_SEARCH_ALPHA = 1e-2
_CANCELLATION = 1e-9
_FLOOR = 1e-13  # of the first state's values


class _Table(NamedTuple):
    """Each is [step, seed]."""

    left: Floats
    right: Floats
    scale: Floats
    rounding: Floats
    too_high: Floats  # how far chance may have raised `left`
    too_low: Floats

    def ratio(self, shift: Floats | float = 0.0) -> Floats:
        """The left side over the right, where that is positive and not far below V."""
        with np.errstate(all="ignore"):
            excess = self.left - self.right + shift
            excess = np.where(np.abs(excess) <= self.rounding, 0.0, excess)
            return np.maximum(1 + excess / self.scale, 0.0)


@dataclasses.dataclass
class _Line:
    subject: Subject

    def __post_init__(self) -> None:
        claim = self.subject.claim
        if not claim.problem.unbiased:
            raise ValueError(
                "OneStep needs fresh samples at every step, since in an epoch the next one depends "
                f"on those before; got {claim.problem.sampler}"
            )
        self.ensemble = self.subject.ensemble
        self.branching = Branching(self.ensemble.dynamics, claim.metric, claim.bound)  # type: ignore[arg-type]
        staged = (self.branching.after, self.branching.now)
        self.epsilon = max(
            *(max(one.program.epsilon, precision_of(one.constants)) for one in staged),
            *map(precision_within, (claim.metric, claim.bound)),
        )

    def outcomes(self, draws: int, exact: bool = True) -> Outcomes:
        every = self.branching.all_outcomes() if exact else None
        return every or self.branching.some_outcomes(metric_key(self.ensemble.key, 0), draws)

    def _doubt_about_f(self) -> float:
        """V is often F − F*, whose rounding does not shrink with it."""
        try:
            optimum = self.subject.claim.problem.constants.optimum
        except NoMinimiserError:
            return 0.0
        if optimum is None or optimum.lower is None:
            return 0.0
        return 2 * (optimum.upper - optimum.lower) + 64 * EPSILON * abs(optimum.lower)

    def states(self, seeds: int, stops: Steps) -> Iterator[Leaves]:
        ensemble = self.ensemble
        return states_at(ensemble.kernel, ensemble.dynamics.block_steps, ensemble.key, seeds, stops)

    def has_infinite_mean(self, outcomes: Outcomes) -> bool:
        """Whether V grows as fast as the first power of the noise that has no mean."""
        objective = self.subject.claim.problem.objective
        degrees = objective.law.degrees if isinstance(objective, AdditiveNoise) else None
        if degrees is None or outcomes.chances is not None:
            return False
        (states,) = self.states(_SEARCH_SEEDS, np.zeros(1, np.int64))

        def size(factor: float) -> Floats:
            louder = outcomes._replace(samples=[factor * leaf for leaf in outcomes.samples])
            left = self.branching.sides(states, louder).left
            return np.maximum(np.abs(left.min), np.abs(left.max))

        return bool(lacks_a_mean(size, degrees).any())

    def table(
        self, stops: Steps, seeds: int, outcomes: Outcomes, alpha: float, progress: Progress = None
    ) -> _Table:
        """`stops` starts at 0."""
        rows = []
        for states in self.states(seeds, stops):
            rows.append(self.branching.sides(states, outcomes))
            if progress:
                progress(len(rows) / len(stops))
        left, right, present, jitter = sides = jax.tree.map(lambda *row: np.stack(row), *rows)
        with np.errstate(all="ignore"):
            extreme = np.maximum(np.abs(left.min), np.abs(left.max))
            size = np.abs(left.mean) + np.abs(right) + np.abs(present)
            floor = (
                max(_FLOOR, self.epsilon**2) * np.nan_to_num(size[0], posinf=0.0)
                + self._doubt_about_f()
            )
            change = np.abs(left.mean - present) + np.abs(right - present)
            rounding = (
                _CANCELLATION * change
                + max(_FLOOR, 16 * self.epsilon) * size
                + 64 * EPSILON * extreme
                + 4 * jitter
                + floor
            )
            scale = np.maximum(np.maximum(np.abs(right), np.abs(present)), rounding)
        right = right + self.subject.slack * np.abs(right)
        margins = [0 * scale] * 2 if outcomes.chances is not None else _margins(sides, alpha)
        return _Table(left.mean, right, scale, rounding, *margins)


def _margins(sides: Sides, alpha: float) -> list[Floats]:
    """For a violation at any state, and for a pass at each. Both allow for a rare outcome."""
    left = sides.left
    with np.errstate(all="ignore"):
        rare = (left.max - left.min) / left.seeds
        anywhere = alpha / left.mean.size
        high = NormalDist().inv_cdf(1 - anywhere) * left.stderr + 3 * math.log(1 / anywhere) * rare
        low = NormalDist().inv_cdf(1 - alpha / 2) * left.stderr + 2 * rare
        return [high, np.where(bands.share_of_variance(left) <= bands.MAX_SHARE, low, np.inf)]


def _decide(line: _Line, table: _Table, stops: Steps, asserted: Mask, evidence: str) -> Decision:
    def described(ratios: Floats) -> str:
        ranked = np.where(asserted[:, None], np.nan_to_num(ratios), -np.inf)
        row, seed = np.unravel_index(np.argmax(ranked), ranked.shape)
        (states,) = line.states(ranked.shape[1], stops[row : row + 1])
        x = np.asarray(ravel_pytree(line.branching.point(states, int(seed)))[0])
        left, right = told_apart(table.left[row, seed], table.right[row, seed])
        where = np.array2string(x, precision=4, threshold=6, separator=", ")
        return (
            f"At step {stops[row]} of seed {seed}, where x = {where}, the mean of V after the next "
            f"step is {left}, and the bound is {right}."
        )

    if np.any((lowest := table.ratio(-table.too_high))[asserted] > 1):
        return Decision(Verdict.VIOLATED, evidence, described(lowest))
    if not (finite := np.isfinite(table.left - table.right).all(axis=1) | ~asserted).all():
        return Decision(Verdict.INCONCLUSIVE, evidence, not_finite(stops[np.argmin(finite)]))
    if np.any((highest := table.ratio(table.too_low))[asserted] > 1):
        remedy = (
            f"That is too close to call from {_DRAWS} draws. Allow a slack, or use a problem whose "
            "outcomes are few: a small finite sum, or noise_law='two_point'."
        )
        return Decision(Verdict.INCONCLUSIVE, evidence, f"{described(highest)} {remedy}")
    excess = np.where(table.rounding < MAX_WIDENING * table.scale[0], 0.0, table.left - table.right)
    if np.any(excess[asserted] > MAX_WIDENING * table.scale[asserted]):
        reason = "Rounding could explain an excess. Keep all numbers in float64, and x* near 0."
        return Decision(Verdict.INCONCLUSIVE, evidence, reason)
    return Decision(Verdict.HOLDS, "empirical")


def tested(subject: Subject, plan: Plan, blank: Report) -> Report:
    subject.ensemble.check_repeats()
    with jax.enable_x64(True):
        line = _Line(subject)
        outcomes = line.outcomes(_DRAWS, plan.exact)
        affordable = _NUMBERS_READ / (len(outcomes.keys) * line.branching.work)
        is_tested = plan.recorded | (affordable >= _FEWEST_SEEDS * len(plan.steps))
        stops, asserted = plan.steps[is_tested], plan.bound[is_tested] < np.inf
        paid_for = 2 ** int(math.log2(np.clip(affordable / len(stops), _FEWEST_SEEDS, _MOST_SEEDS)))
        seeds = min(paid_for, plan.seeds or _SEARCH_SEEDS)
        table = line.table(stops, seeds, outcomes, plan.alpha, plan.progress)
        evidence = "empirical" if outcomes.chances is None else "exact"
        decision = _decide(line, table, stops, asserted, evidence)
        if line.has_infinite_mean(outcomes):
            reason = "The noise's tail is so heavy that V has no mean; no sample shows that."
            decision = Decision(Verdict.INCONCLUSIVE, evidence, reason)
    ratios = table.ratio()
    worst = int(np.argmax(np.where(asserted, np.nan_to_num(ratios.max(axis=1)), -1)))
    kept = plan.recorded[is_tested] | (stops == stops[worst])
    skipped = plan.steps[~is_tested & (plan.bound < np.inf)]
    tests = {"exact" if evidence == "exact" else "sampled": stops[asserted], "not tested": skipped}
    how = "computed exactly" if evidence == "exact" else f"taken over {_DRAWS} draws"
    return dataclasses.replace(
        blank,
        metric="V after a step over its bound",
        verdict=decision.verdict,
        evidence=decision.evidence,
        reason=decision.reason,
        pathwise=True,
        tightness=float(ratios[worst].max()),
        tightest_step=int(stops[worst]),
        steps=stops[kept],
        bound=plan.bound[is_tested][kept],
        mean=ratios[kept].mean(axis=1),
        lower=ratios[kept].min(axis=1),
        upper=ratios[kept].max(axis=1),
        coverage={test: runs_of(steps) for test, steps in tests.items() if len(steps)},
        notes=[
            f"At each of {seeds * asserted.sum()} states that runs reached, the mean was {how}.",
            *notes_on_setting(subject.claim, blank, line.epsilon),
        ],
        settings=blank.settings | {"seeds": seeds},
    )


def estimated(subject: Subject, stops: Steps, seeds: int) -> Estimate:
    later = stops[1:]
    stops = np.append(0, later[log_spaced(len(later), _SEARCH_STOPS) - 1] if len(later) else later)
    with jax.enable_x64(True):
        line = _Line(subject)
        outcomes = line.outcomes(_SEARCH_DRAWS)
        table = line.table(stops, _SEARCH_SEEDS, outcomes, _SEARCH_ALPHA)
    bound = subject.claim.bound_at(stops)
    measured, low = (np.nan_to_num(table.ratio(s)).max(axis=1) for s in (0.0, -table.too_high))
    zero = np.zeros(len(stops))
    # Not exact, since the states depend on the key.
    return Estimate(Thresholds(stops, bound, bound, bound, zero, zero), measured, low, False)
