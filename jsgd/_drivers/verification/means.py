"""Claims about the mean of a metric, or about all its paths."""

import numpy as np

from jsgd._core.types import Steps
from jsgd._drivers.verification.decision import decide
from jsgd._drivers.verification.evidence import Plan, gather
from jsgd._drivers.verification.reporting import completed
from jsgd._drivers.verification.statements import statement_of
from jsgd._drivers.verification.subject import Estimate, Subject
from jsgd._results.report import Report

_STANDARD_ERRORS = 3


def tested(subject: Subject, plan: Plan, blank: Report) -> Report:
    statement = statement_of(subject.claim)
    evidence = gather(subject, statement, plan)
    decision = decide(evidence, statement, plan.alpha)
    return completed(blank, subject.claim, statement, plan, evidence, decision)


def estimated(subject: Subject, stops: Steps, seeds: int) -> Estimate:
    bound = subject.claim.bound_at(stops, quickly=True)
    if (truth := subject.exact_curve(stops, bound)) is not None:
        return Estimate(truth.thresholds, truth.mean, truth.mean, True)
    summary = subject.ensemble.summaries(range(seeds), stops)[0].select(np.s_[:, 0])
    thresholds, _ = subject.run_thresholds(stops, bound, summary.mean[0])
    statement = statement_of(subject.claim)
    with np.errstate(invalid="ignore"):
        measured = statement.measured(summary)
        low = measured - _STANDARD_ERRORS * summary.stderr * statement.is_about_mean
    return Estimate(thresholds, measured, low, False)
