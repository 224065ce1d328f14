"""From evidence and a decision to a report."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jsgd import metrics
from jsgd._core.precision import EPSILON
from jsgd._core.types import Floats, Mask, Steps
from jsgd._drivers.verification import tightness
from jsgd._drivers.verification.evidence import Evidence, Plan
from jsgd._drivers.verification.statements import Statement
from jsgd._results.report import Report, runs_of
from jsgd._stats import rule
from jsgd._stats.rule import Decision, Thresholds, Verdict
from jsgd.claims import Claim


class _Tested(NamedTuple):
    """The curve that the decision rests on."""

    thresholds: Thresholds
    measured: Floats
    stderr: Floats
    outside: Mask


def _tested(evidence: Evidence, statement: Statement) -> _Tested:
    if (truth := evidence.truth) is not None:
        return _Tested(truth.thresholds, truth.mean, np.zeros_like(truth.mean), truth.outside)
    sample = evidence.shown or evidence.sample
    assert sample is not None
    summary = sample.summary
    return _Tested(sample.thresholds, statement.measured(summary), summary.stderr, sample.outside)


def completed(
    blank: Report,
    claim: Claim,
    statement: Statement,
    plan: Plan,
    evidence: Evidence,
    decision: Decision,
) -> Report:
    """`blank` names the claim and the settings. This adds what was found."""
    tested = _tested(evidence, statement)
    row = tightness.tightest(tested.thresholds, tested.measured)
    tightest_step = None if row is None else int(tested.thresholds.steps[row])
    steps = np.union1d(plan.steps[plan.recorded], [tightest_step or 0])
    vacuous = bool(plan.bound.min() >= tested.measured[0] > 0)
    report = dataclasses.replace(
        blank,
        verdict=decision.verdict,
        evidence=decision.evidence,
        reason=decision.reason,
        tightness=np.nan if row is None else float(tightness.ratios(*tested[:2])[row]),
        tightest_step=tightest_step,
        vacuous=vacuous,
        diverged=evidence.diverged,
        first_diverged=evidence.first_diverged,
        steps=steps,
        bound=plan.bound[np.searchsorted(plan.steps, steps)],
        coverage=_coverage(plan, evidence, decision),
    )
    if evidence.truth is not None:
        exact = evidence.truth.mean[np.searchsorted(plan.steps, steps)]
        report = dataclasses.replace(report, exact=exact)
    if evidence.shown is not None:
        settings = report.settings | {"seeds_shown": int(evidence.shown.summary.seeds[0])}
        report = dataclasses.replace(report, settings=settings)
    if (sample := evidence.shown or evidence.sample) is not None:
        summary = sample.summary.select(np.searchsorted(sample.thresholds.steps, steps))
        lower, upper = statement.band(summary, plan.alpha)
        doubtful = statement.is_about_mean and (evidence.diverged or rule.tail_warning(sample))
        report = dataclasses.replace(
            report,
            mean=summary.mean,
            stderr=summary.stderr,
            lower=lower,
            upper=upper,
            band_reliable=not doubtful,
        )
    notes = [
        *_notes_on_curve(report, tested, decision),
        *_notes_on_limit(claim, evidence, decision),
        *notes_on_setting(claim, report, evidence.epsilon),
    ]
    return dataclasses.replace(report, notes=notes)


def _coverage(plan: Plan, evidence: Evidence, decision: Decision) -> dict[str, list[list[int]]]:
    decisive = evidence.truth or evidence.sample
    assert decisive is not None
    asserted = decisive.thresholds.steps[decisive.thresholds.asserted]
    in_full = np.setdiff1d(
        asserted, np.concatenate([decision.left_out, *evidence.screened.values()])
    )
    tests: dict[str, Steps] = {"sampled" if evidence.truth is None else "exact": in_full}
    tests |= evidence.screened
    tests["left out"] = np.asarray(decision.left_out, np.int64)
    seen = np.concatenate(list(tests.values()))
    tests["not tested"] = np.setdiff1d(plan.steps[plan.bound < np.inf], seen, assume_unique=True)
    return {test: runs_of(steps) for test, steps in tests.items() if len(steps)}


def _notes_on_curve(report: Report, tested: _Tested, decision: Decision) -> Iterator[str]:
    if report.vacuous and report:
        yield (
            "The bound is vacuous: it never falls below the starting value, so a method that "
            "never moves would pass too."
        )
    if len(decision.left_out):
        yield (
            f"{len(decision.left_out)} steps were left out as beyond the resolution of the "
            "arithmetic: there, the bound and the measured value are both rounding."
        )
    if decision.verdict != Verdict.VIOLATED and (factor := tightness.rise(*tested[:3])):
        yield (
            f"measured/bound is still rising at the horizon, by {factor:.3g} times over the second "
            "half. A longer run would test the bound harder."
        )
    if tested.outside.any():
        yield (
            f"The point that iterate= gives lies outside the domain, first at step "
            f"{tested.thresholds.steps[np.argmax(tested.outside)]}. Only the parameters are "
            "projected, and F can be below F* out there."
        )


def _notes_on_limit(claim: Claim, evidence: Evidence, decision: Decision) -> Iterator[str]:
    if (sample := evidence.shown or evidence.sample) is None or claim.limit is None:
        return
    if (broken := sample.summary.max > sample.limit).any():
        row = int(np.argmax(broken))
        yield (
            f"The seeds refute the limit: one is {sample.summary.max[row]:.4g} at step "
            f"{sample.thresholds.steps[row]}, above {sample.limit[row]:.4g}. It certifies nothing."
        )
    elif decision[:2] == (Verdict.HOLDS, "certified") and claim.limit_is_supplied:
        yield "The certificate rests on the limit= that was supplied, and not proved."


def notes_on_setting(claim: Claim, report: Report, epsilon: float) -> Iterator[str]:
    slack = report.settings["slack"]
    horizon = report.settings["steps"]
    if shown := report.settings.get("seeds_shown"):
        yield f"The verdict is from all the seeds; the curve and tightness from the first {shown}."
    if slack:
        yield f"Tested with a slack of {slack:g}: the bound was multiplied by {1 + slack:g}."
    if supplied := claim.problem.constants.supplied:
        yield f"These constants were supplied, not proved: {', '.join(supplied)}."
    if parts := claim.problem.users_parts:
        yield f"What {' and '.join(parts)} promised was taken on trust; check_contract tests it."
    if drawn := claim.problem.constants.estimated:
        yield f"From draws of the start, and raised by 5 standard errors: {', '.join(drawn)}."
    if epsilon > EPSILON:
        yield (
            "Some numbers in the method, problem or bound are float32 or narrower, so the bound "
            "was widened for their rounding, by at most 0.1%."
        )
    if claim.at is not None and claim.at[-1] > horizon:
        yield f"The claim is also asserted after step {horizon}, which was not tested."
    named = metrics.named(claim.metric)
    if claim.average is not None and not (named and named.at in ("average", "weighted")):
        yield f"The metric {claim.metric_name!r} does not use average=; 'gap_of_average' does."
    if metrics.is_estimated(claim.problem, claim.metric):
        yield "The metric is estimated from fresh samples."
