"""Gathers what is needed to decide a claim at every asserted step up to the horizon."""

import dataclasses
from typing import NamedTuple

import jax
import numpy as np

from jsgd._core import checks
from jsgd._core.types import Floats, Mask, PathLike, Progress, Steps
from jsgd._drivers.verification import screens
from jsgd._drivers.verification.passes import Levels, Passes, certificates
from jsgd._drivers.verification.rounding import MAX_WIDENING
from jsgd._drivers.verification.statements import Statement
from jsgd._drivers.verification.subject import ExactCurve, Subject
from jsgd._drivers.verification.tails import first_infinite_mean
from jsgd._drivers.verification.tightness import tightest
from jsgd._engine.ensemble import share_of
from jsgd._engine.run.groups import Divergence, Totals
from jsgd._stats.rule import Sample, Thresholds, Verdict

_BEYOND_CHANCE = 1e-9
_NEAREST = 32


class Plan(NamedTuple):
    """`steps` has 0, the horizon and every asserted step. The others have an entry for each."""

    steps: Steps
    bound: Floats
    recorded: Mask
    guarded: Mask
    seeds: int
    alpha: float
    exact: bool
    checkpoint: PathLike | None
    progress: Progress


@dataclasses.dataclass(frozen=True)
class Evidence:
    """At least one of `truth` and `sample` is there.

    Attributes:
        sample: at the steps that were tested in full; beside `truth`, at the recorded ones.
        shown: fewer seeds at the recorded steps, if `sample` has only upper bounds at some.
        screened: the steps that each screen cleared, by its name.
        all_certified: whether each of those has a certificate.
        contradicted: a step where the seeds are above `truth`, beyond any chance.
        infinite: a step where the mean is known to be infinite.
        epsilon: of the narrowest floats in the run or the bound.
    """

    epsilon: float
    truth: ExactCurve | None = None
    sample: Sample | None = None
    screened: dict[str, Steps] = dataclasses.field(default_factory=dict)
    all_certified: bool = True
    contradicted: int | None = None
    infinite: int | None = None
    shown: Sample | None = None
    diverged: int = 0
    first_diverged: Divergence | None = None


def gather(subject: Subject, statement: Statement, plan: Plan) -> Evidence:
    subject.ensemble.check_repeats()
    truth = subject.exact_curve(plan.steps, plan.bound, plan.seeds) if plan.exact else None
    passes = Passes(subject, plan.seeds, plan.checkpoint, plan.bound)
    if truth is not None:
        if not truth.outside.any():
            subject.check_non_negative(truth.thresholds, truth.mean)
        return _beside_truth(passes, truth, plan) if plan.seeds else Evidence(truth.epsilon, truth)
    if not plan.seeds:
        why = subject.recursion if plan.exact else "exact=False"
        raise checks.refuse("seeds", f"at least 1 without an exact expectation ({why})", 0)
    evidence = _Sampling(passes, statement, plan).at_every_step()
    assert evidence.sample is not None
    probed = evidence.sample.thresholds.steps[evidence.sample.thresholds.asserted]
    return dataclasses.replace(evidence, infinite=first_infinite_mean(subject, probed))


def _with_divergence(evidence: Evidence, parts: list[Totals]) -> Evidence:
    first = min((totals.first for totals in parts if totals.first), default=None)
    diverged = max(totals.diverged for totals in parts)
    return dataclasses.replace(evidence, diverged=diverged, first_diverged=first)


def _beside_truth(passes: Passes, truth: ExactCurve, plan: Plan) -> Evidence:
    """The seeds are drawn in the figure, and bet against the exact curve."""
    rows = plan.recorded.copy()
    if (row := tightest(truth.thresholds, truth.mean)) is not None:
        rows[row] = True
    ceiling = np.nan_to_num(truth.mean[rows] * (1 + MAX_WIDENING), nan=np.inf, posinf=np.inf)
    thresholds, _ = passes.subject.run_thresholds(plan.steps[rows], ceiling)
    levels = Levels(_BEYOND_CHANCE / rows.sum(), 0.0)
    sample, totals = passes.sample(thresholds, levels, plan.guarded[rows], plan.progress)
    contradicted = (
        int(thresholds.steps[np.argmax(sample.refuted)]) if sample.refuted.any() else None
    )
    evidence = Evidence(truth.epsilon, truth, sample, contradicted=contradicted)
    return _with_divergence(evidence, [totals])


class _Sampling:
    """Tests every step in full if that is cheap. Otherwise the recorded steps come first, the
    rest are screened, and those that come near are tested in full."""

    def __init__(self, passes: Passes, statement: Statement, plan: Plan) -> None:
        self._passes = passes
        self._statement = statement
        self._plan = plan
        self._thresholds: Thresholds
        self._thresholds, self._epsilon = passes.subject.run_thresholds(plan.steps, plan.bound)
        # A false violation at any step is an error. A false certificate needs only one step.
        each_step = plan.alpha / self._thresholds.asserted.sum()
        self._levels = Levels(each_step, plan.alpha) if statement.is_about_mean else Levels(0, 0)
        self._totals: list[Totals] = []

    def _in_full(self, rows: Mask, progress: Progress = None) -> Sample:
        thresholds = self._thresholds.select(rows)
        guarded = self._plan.guarded[rows]
        sample, totals = self._passes.sample(thresholds, self._levels, guarded, progress)
        self._totals.append(totals)
        return sample

    def _verdict(self, sample: Sample, may_certify: bool = True) -> Verdict:
        return self._statement.decide(sample, self._plan.alpha, may_certify).verdict

    def at_every_step(self) -> Evidence:
        plan = self._plan
        waiting = self._thresholds.asserted & ~plan.recorded
        if screens.is_affordable(self._passes, int(waiting.sum())):
            sample = self._in_full(waiting | plan.recorded, plan.progress)
            evidence = Evidence(self._epsilon, sample=sample)
        elif (bounded := self._by_upper_bounds()) is not None:
            evidence = bounded
        else:
            sample = self._in_full(plan.recorded, share_of(plan.progress, 0, 2))
            evidence = Evidence(self._epsilon, sample=sample)
            if self._verdict(sample) != Verdict.VIOLATED:
                evidence = self._with_screens(sample, waiting)
            if plan.progress:
                plan.progress(1.0)
        return _with_divergence(evidence, self._totals)

    def _by_upper_bounds(self) -> Evidence | None:
        """Where a second pass is dear. None unless that shows the claim to hold."""
        plan, passes, thresholds = self._plan, self._passes, self._thresholds
        few = screens.seeds_for_a_figure(passes, int(plan.recorded.sum()), int(plan.steps[-1]))
        if few == passes.seeds or (screen := screens.by_upper_bound(passes, plan.steps)) is None:
            return None
        progress = share_of(plan.progress, 0, 2)
        upper, totals = passes.sample(
            thresholds, Levels(0, 0), plan.guarded, progress, screen.ensemble
        )
        certified, _ = certificates(thresholds, upper.summary, upper.limit, plan.alpha)
        upper = upper._replace(certified=certified & self._statement.is_about_mean)
        is_under = self._statement.upper_limit(upper.summary, plan.alpha) <= thresholds.passing
        near = ~(upper.settled | upper.certified | is_under)
        if totals.diverged or near.sum() > plan.recorded.sum():
            return None
        sample = jax.tree.map(lambda column: column[~near], upper)
        sample = sample.joined(self._in_full(near)) if near.any() else sample
        if self._verdict(sample) != Verdict.HOLDS:
            return None
        shown, totals = dataclasses.replace(passes, seeds=few).sample(
            thresholds.select(plan.recorded),
            Levels(0, 0),
            plan.guarded[plan.recorded],
            share_of(plan.progress, 1, 2),
        )
        self._totals.append(totals)
        screened = {screen.name: plan.steps[thresholds.asserted & ~near]}
        return Evidence(self._epsilon, sample=sample, screened=screened, shown=shown)

    def _with_screens(self, sample: Sample, waiting: Mask) -> Evidence:
        cleared: dict[str, Mask] = {}
        certified = np.zeros_like(waiting)
        nearness = np.zeros(len(waiting))
        near = waiting.copy()
        for build in screens.SCREENS:
            if screens.is_affordable(self._passes, int(near.sum())):
                break
            if (screen := build(self._passes, self._plan.steps[near])) is not None:
                rows = np.flatnonzero(near)
                thresholds = self._thresholds.select(rows)
                found = screen.apply(self._passes, self._statement, thresholds, self._plan.alpha)
                certified[rows] = found.certified
                nearness[rows] = found.nearness
                near[rows] = ~found.cleared
                cleared[screen.name] = np.isin(np.arange(len(near)), rows[found.cleared])
        uncertified = waiting & ~certified
        if self._is_worth_certifying(sample, uncertified):
            near = uncertified
        sample = self._nearest_first(sample, near, nearness)
        screened = {name: self._plan.steps[rows & ~near] for name, rows in cleared.items()}
        all_certified = not np.any(uncertified & ~near)
        return Evidence(self._epsilon, None, sample, screened, all_certified)

    def _is_worth_certifying(self, sample: Sample, uncertified: Mask) -> bool:
        if self._statement.decide(sample, self._plan.alpha).evidence != "certified":
            return False
        is_only_way = self._verdict(sample, may_certify=False) != Verdict.HOLDS
        return is_only_way or screens.is_affordable(self._passes, int(uncertified.sum()))

    def _nearest_first(self, sample: Sample, near: Mask, nearness: Floats) -> Sample:
        """The rest are tested only while the claim may still hold."""
        if not screens.is_affordable(self._passes, int(near.sum())):
            nearest = np.zeros_like(near)
            nearest[np.argsort(np.where(near, -nearness, np.inf), kind="stable")[:_NEAREST]] = True
            sample = sample.joined(self._in_full(near & nearest))
            near = near & ~nearest
            if self._verdict(sample) != Verdict.HOLDS:
                return sample
        return sample.joined(self._in_full(near)) if near.any() else sample
