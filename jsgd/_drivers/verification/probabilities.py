"""Claims that hold with high probability. The count of seeds over the bound is binomial."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from jsgd._core.types import Floats, Steps
from jsgd._drivers.verification import means, tightness
from jsgd._drivers.verification.evidence import Plan
from jsgd._drivers.verification.reporting import notes_on_setting
from jsgd._drivers.verification.subject import Estimate, Subject
from jsgd._engine.ensemble import share_of
from jsgd._engine.run.groups import Divergence
from jsgd._results.report import Report, runs_of
from jsgd._stats import counting
from jsgd._stats.rule import Decision, Thresholds, Verdict

_VALUES_HELD = 2**24
_FEWEST_AT_ONCE = 64
_SEARCH_ALPHA = 1e-3
_MOST_SEARCH_SEEDS = 16_384


class _Counts(NamedTuple):
    """Of seeds, at each step; for a simultaneous claim, up to each step."""

    surely_over: Steps
    perhaps_over: Steps  # also those that rounding or NaN leaves in doubt
    largest: Floats  # at each recorded step, the largest values in falling order
    diverged: int
    first_diverged: Divergence | None


def _largest(values: Floats, count: int) -> Floats:
    return -np.sort(-np.nan_to_num(values, nan=np.inf, posinf=np.inf, neginf=-np.inf))[:, :count]


def _counted(subject: Subject, plan: Plan, thresholds: Thresholds, kept: int) -> _Counts:
    size = max(_FEWEST_AT_ONCE, _VALUES_HELD // len(plan.steps))
    firsts = range(0, plan.seeds, size)
    is_rounding = thresholds.bound <= thresholds.level
    passing = np.where(
        is_rounding, np.maximum(thresholds.level, thresholds.passing), thresholds.passing
    )
    counts = np.zeros((2, len(plan.steps)), np.int64)
    largest = np.zeros((plan.recorded.sum(), 0))
    parts = []
    for number, first in enumerate(firsts):
        seeds = range(first, min(first + size, plan.seeds))
        _, table, totals = subject.ensemble.summaries(
            seeds,
            plan.steps,
            kept=len(seeds),
            progress=share_of(plan.progress, number, len(firsts)),
            checkpoint=plan.checkpoint
            and f"{plan.checkpoint}{f'.pass{number + 1}' * bool(number)}",
        )
        values = table[:, 0]
        over = np.stack([values > thresholds.failing[:, None], ~(values <= passing[:, None])])
        over &= thresholds.asserted[:, None]
        counts += (np.logical_or.accumulate(over, 1) if subject.claim.simultaneous else over).sum(2)
        largest = _largest(np.hstack([largest, values[plan.recorded]]), kept)
        parts.append(totals)
    first_diverged = min((totals.first for totals in parts if totals.first), default=None)
    return _Counts(*counts, largest, sum(totals.diverged for totals in parts), first_diverged)  # type: ignore[call-arg]


def _decide(subject: Subject, plan: Plan, thresholds: Thresholds, counts: _Counts) -> Decision:
    seeds, rate = plan.seeds, 1 - (subject.claim.probability or 0.0)
    is_joint = subject.claim.simultaneous
    surely, perhaps = counts.surely_over, counts.perhaps_over

    def described(count: Steps) -> str:
        row = int(np.argmax(count))
        when = f"{'by' if is_joint else 'at'} step {plan.steps[row]}"
        share = f"a share of {count[row] / seeds:.3g}, where δ = {rate:.3g} is allowed"
        return f"{count[row]} of {seeds} seeds are over the bound {when}: {share}"

    tests = 1 if is_joint else thresholds.asserted.sum()
    if counting.chance_of_at_least(surely.max(), seeds, rate) <= plan.alpha / tests:
        advice = "Check its constants, and whether a hypothesis is missing."
        return Decision(Verdict.VIOLATED, "certified", f"{described(surely)}. {advice}")
    if counting.chance_of_at_most(perhaps.max(), seeds, rate) <= plan.alpha:
        return Decision(Verdict.HOLDS, "certified")
    fewest = counting.fewest_seeds(rate, plan.alpha)
    if seeds < fewest:
        reason = f"δ = {rate:.3g} needs at least {fewest} seeds, with none over; got {seeds}."
    elif counting.chance_of_at_most(surely.max(), seeds, rate) <= plan.alpha:
        reason = f"Counting values that are NaN or within rounding of it, {described(perhaps)}."
    else:
        seen = perhaps.max() / seeds
        z = 2 + math.sqrt(2 * math.log(tests / plan.alpha if seen > rate else 1 / plan.alpha))
        needed = max(4 * seeds, z**2 * max(rate, seen) / max((seen - rate) ** 2, 1e-6 * rate**2))
        about = float(f"{needed:.1g}")
        reason = f"Too close to call: {described(perhaps)}. About {about:.0f} seeds may decide it."
    return Decision(Verdict.INCONCLUSIVE, "empirical", reason)


def _is_random(subject: Subject) -> bool:
    return subject.ensemble.tiling.varies.values


def tested(subject: Subject, plan: Plan, blank: Report) -> Report:
    claim = subject.claim
    if not _is_random(subject):  # the one path is every quantile
        return means.tested(subject, plan._replace(exact=True), blank)
    if not plan.seeds:
        raise ValueError("seeds must be at least 1 for a claim with probability=; got 0")
    subject.ensemble.check_repeats()
    rate = 1 - (claim.probability or 0.0)
    thresholds, epsilon = subject.run_thresholds(plan.steps, plan.bound)
    fewest, most = counting.counts_within(plan.seeds, rate, plan.alpha / (2 * plan.recorded.sum()))
    counts = _counted(subject, plan, thresholds, most + 1)
    decision = _decide(subject, plan, thresholds, counts)

    # The quantile is above the largest value of rank `most` + 1, and under that of rank `fewest`.
    ranked = np.pad(counts.largest, ((0, 0), (1, 1)), constant_values=(np.inf, -np.inf))
    quantile = ranked[:, min(int(rate * plan.seeds * (1 + 1e-12)), most) + 1]
    shown = thresholds.select(plan.recorded)
    row = tightness.tightest(shown, quantile)
    notes = list(notes_on_setting(claim, blank, epsilon))
    if claim.simultaneous and decision.verdict == Verdict.HOLDS:
        notes.append(f"{counts.perhaps_over[-1]} seeds were over the bound at some step.")
    return dataclasses.replace(
        blank,
        verdict=decision.verdict,
        evidence=decision.evidence,
        reason=decision.reason,
        tightness=np.nan if row is None else float(tightness.ratios(shown, quantile)[row]),
        tightest_step=None if row is None else int(shown.steps[row]),
        vacuous=bool(plan.bound.min() >= quantile[0] > 0),
        diverged=counts.diverged,
        first_diverged=counts.first_diverged,
        steps=shown.steps,
        bound=shown.bound,
        quantile=quantile,
        lower=ranked[:, most + 1],
        upper=ranked[:, fewest],
        coverage={"sampled": runs_of(plan.steps[thresholds.asserted])},
        notes=notes,
    )


def estimated(subject: Subject, stops: Steps, seeds: int) -> Estimate:
    claim = subject.claim
    if not _is_random(subject):
        return means.estimated(subject, stops, seeds)
    rate = 1 - (claim.probability or 0.0)
    seeds = int(np.clip(2 ** math.ceil(math.log2(10 / rate)), seeds, _MOST_SEARCH_SEEDS))
    bound = claim.bound_at(stops, quickly=True)
    values = np.nan_to_num(subject.ensemble.values(range(seeds), stops)[:, 0], posinf=np.inf)
    thresholds, _ = subject.run_thresholds(stops, bound, values[0].mean())
    if claim.simultaneous:  # a seed that was over the bound stays as far over it
        with np.errstate(all="ignore"):
            shares = np.where(values > thresholds.failing[:, None], values / bound[:, None], 0.0)
            values = np.fmax(values, np.maximum.accumulate(shares) * bound[:, None])
    _, most = counting.counts_within(seeds, rate, _SEARCH_ALPHA)
    ranked = _largest(values, most + 1)
    return Estimate(thresholds, ranked[:, min(int(rate * seeds), most)], ranked[:, -1], False)
