"""The verdict on a claim."""

import dataclasses
import time

import numpy as np

from jsgd._core import checks
from jsgd._core.memory import check_memory
from jsgd._core.progress import shows_progress
from jsgd._core.steps import log_spaced, recorded_steps
from jsgd._core.types import KeyLike, PathLike, Progress, Record, Steps
from jsgd._drivers.provenance import run_settings, versions
from jsgd._drivers.verification.evidence import Plan
from jsgd._drivers.verification.procedures import procedure_of
from jsgd._drivers.verification.subject import Subject
from jsgd._results.report import Report
from jsgd._stats import bands
from jsgd._stats.rule import Verdict
from jsgd.claims import Claim
from jsgd.problems.problem import as_problem

DEFAULT_STEPS = 1000
_LONG_RUN = 100_000
_BYTES_PER_STEP = 160
_MOST_LISTED = 256  # of `claim.at`; beyond that, the report has a log-spaced choice
_AIMS_ELSEWHERE = (
    "The method's project keeps it from x*, which is the minimiser over the problem's own domain, "
    "so the metric is measured from the wrong point. Give the problem that set, with on_box, "
    "on_simplex, on_ball or on."
)


@shows_progress
def verify(
    claim: Claim,
    *,
    steps: int | None = None,
    seeds: int = 4096,
    key: KeyLike = 0,
    record: Record = None,
    alpha: float = 0.05,
    slack: float = 0.0,
    exact: bool = True,
    checkpoint: PathLike | None = None,
    progress: Progress = None,
) -> Report:
    """Tests a claim, and returns a `Report` with the verdict and its evidence.

    Args:
        claim: from `jsgd.theorems`, or your own.
        steps: the horizon. The default is the last step in `claim.at`, or else 1000.
        seeds: the number of trajectories. With 0, only exact evidence is used.
        key: an integer or a JAX key.
        record: the steps that the report keeps: a list, or a count of log-spaced ones. Every
            asserted step is tested, whatever is kept.
        alpha: the chance that is allowed of a false "violated", or of a false certificate.
        slack: tests (1 + slack)·bound, for a bound too tight to confirm by sampling.
        exact: whether to use exact expectations where they can be had.
        checkpoint: a file from which a run that was killed resumes, if it is called again.
        progress: as for `simulate`.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
    >>> verify(jsgd.theorems.fixed_step(problem, step_size=0.1), steps=200).verdict
    'holds'
    """
    began = time.perf_counter()
    if not isinstance(claim, Claim):
        raise checks.refuse("claim", "a Claim, such as theorems.fixed_step(problem, 0.01)", claim)
    as_problem(claim.problem)
    steps = horizon_of(claim, steps)
    seeds = checks.integer("seeds", seeds, 0)
    alpha = checks.number("alpha", alpha, "between 0 and 1", lambda v: 0 < v < 1)
    slack = checks.non_negative("slack", slack)
    grid = log_spaced(steps, bands.GUARD_STEPS)
    kept = np.union1d([0, *grid], recorded_steps(1 if record is None else record, steps))
    options = {"steps": steps, "seeds": seeds, "record": record, "alpha": alpha, "slack": slack}
    report = Report(
        claim=claim.name,
        problem=str(claim.problem),
        metric=claim.metric_name,
        verdict=Verdict.NOT_APPLICABLE,
        pathwise=claim.pathwise,
        probability=claim.probability,
        simultaneous=claim.simultaneous,
        reason=claim.why_inapplicable,
        hypotheses=dict(claim.hypotheses),
        settings=run_settings(
            claim.problem, key, **options, exact=exact, parameters=claim.parameters
        ),
        versions=versions(),
    )
    if claim.applicable:
        subject = Subject(claim, key, slack)
        if steps > _LONG_RUN:  # bad input is refused before any long work
            claim.bound_at(kept[kept <= _LONG_RUN], quickly=True)
            subject.check_first_steps()
        every = _steps_to_test(claim, steps, kept)
        bound = claim.bound_at(every)
        if np.all(bound == np.inf):
            raise ValueError("bound must be finite at some step; got infinity at all")
        kept = np.union1d(kept, _kept_among(every[bound < np.inf], claim, steps))
        recorded = np.isin(every, kept)
        guarded = np.isin(every, grid)
        plan = Plan(every, bound, recorded, guarded, seeds, alpha, exact, checkpoint, progress)
        report = procedure_of(claim).tested(subject, plan, report)
        if report.verdict == Verdict.VIOLATED and subject.aims_elsewhere:
            report = dataclasses.replace(
                report, verdict=Verdict.INCONCLUSIVE, reason=_AIMS_ELSEWHERE
            )
    return dataclasses.replace(report, seconds=time.perf_counter() - began)


def horizon_of(claim: Claim, steps: int | None) -> int:
    if steps is None:
        return DEFAULT_STEPS if claim.at is None else max(1, int(claim.at[-1]))
    steps = checks.integer("steps", steps, 1)
    if claim.at is not None and claim.at[0] > steps:
        allowed = f"at least {claim.at[0]}, the first step at which the claim is asserted"
        raise checks.refuse("steps", allowed, steps)
    return steps


def _steps_to_test(claim: Claim, horizon: int, kept: Steps) -> Steps:
    if claim.at is not None:
        return np.union1d(kept, np.extract(np.less_equal(claim.at, horizon), claim.at))
    check_memory(_BYTES_PER_STEP * horizon, "Assert the bound at fewer steps, with at=.")
    return np.arange(horizon + 1)


def _kept_among(asserted: Steps, claim: Claim, horizon: int) -> Steps:
    """The asserted steps that the report keeps, beside the recorded ones."""
    if len(asserted) > _MOST_LISTED and claim.at is not None:
        return asserted[log_spaced(len(asserted), bands.GUARD_STEPS) - 1]
    are_few = claim.at is not None or len(asserted) <= min(_MOST_LISTED, horizon / 2)
    return asserted if are_few else asserted[-1:]
