"""From evidence to a verdict."""

import numpy as np

from jsgd._drivers.verification.evidence import Evidence
from jsgd._drivers.verification.statements import Statement
from jsgd._stats import rule
from jsgd._stats.rule import Decision, Verdict


def decide(evidence: Evidence, statement: Statement, alpha: float) -> Decision:
    if evidence.truth is not None:
        decision = rule.decide_exactly(evidence.truth.thresholds, evidence.truth.mean)
    else:
        assert evidence.sample is not None
        decision = statement.decide(evidence.sample, alpha, evidence.all_certified)
    if decision.verdict != Verdict.VIOLATED and (objection := _objection(evidence)):
        return Decision(Verdict.INCONCLUSIVE, "empirical", objection)
    return decision


def _objection(evidence: Evidence) -> str:
    """What keeps a claim from holding, however its steps have fared."""
    if evidence.infinite is not None:
        return (
            f"The noise's tail is so heavy that the mean at step {evidence.infinite} is infinite, "
            "or the metric overflows; no sample shows that. Clip the gradient, restrict the "
            "problem with on_ball, or give the noise more degrees of freedom."
        )
    if evidence.first_diverged is not None:
        step = evidence.first_diverged.step
        truth = evidence.truth
        if truth is not None:  # the seeds were measured only at the recorded steps
            step = int(truth.thresholds.steps.min(where=~np.isfinite(truth.mean), initial=step))
        return f"{evidence.diverged} seeds diverged. {rule.not_finite(step)}"
    if evidence.contradicted is not None:
        return (
            f"At step {evidence.contradicted} the seeds are above the exact mean, beyond any "
            "chance, so the method does not run as its recurrence says. Pass exact=False to judge "
            "it by the seeds."
        )
    return ""
