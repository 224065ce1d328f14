"""Checked bounds on a metric, over a class of problems."""

import math
import time
from collections.abc import Mapping, Sequence

import numpy as np

from jsgd._core import checks
from jsgd._core.progress import shows_progress
from jsgd._core.steps import recorded_steps
from jsgd._core.types import Average, Iterate, Method, Progress, Record, Steps
from jsgd._drivers.provenance import versions
from jsgd._engine.ensemble import share_of
from jsgd._linear.noise import NotExactError
from jsgd._linear.recurrence import recurrence_of
from jsgd._results.proofs import WorstCase
from jsgd._sdp.bounds import MAX_STEPS, Bounds, Certificate
from jsgd._sdp.questions import Question
from jsgd.metrics import NAMED, Metric, Metrics
from jsgd.problems.classes import ProblemClass
from jsgd.transforms.descent import sgd

# By the model in `Bounds.seconds`: for widening the last step's window, and all the others'.
_FOR_THE_LAST, _FOR_THE_REST = 3.0, 1.0
NOT_FOUND = (
    "no bound passed the check. The worst case may be finite, but too vast or ill-conditioned"
)


def question_of(
    every: ProblemClass,
    method: Method,
    steps: int,
    metric: Metric,
    iterate: Iterate,
    average: Average,
) -> Question:
    if not isinstance(every, ProblemClass):
        allowed = "a ProblemClass, such as ProblemClass.of(problem); verify is for one problem"
        raise checks.refuse("the problem", allowed, every)
    if not isinstance(metric, str) or checks.one_of("metric", metric, NAMED) == "value":
        raise checks.refuse("metric", "a named one other than 'value'; falsify takes any", metric)
    if NAMED[metric].at == "least":
        allowed = f"one such as 'mean_{NAMED[metric].quantity}', which is never below the least"
        raise checks.refuse("metric", allowed, metric)
    steps = checks.integer("steps", steps, 1, MAX_STEPS)
    try:
        is_averaged = NAMED[metric].at == "average"
        recurrence = recurrence_of(method, steps, iterate, average, is_averaged, every)
        shares = None
        if NAMED[metric].at == "weighted":
            shares = recurrence_of(sgd(1.0), steps, None, average, True, ProblemClass()).share
    except NotExactError as error:
        raise NotExactError(f"No proof for a class: {error}. Use falsify instead.") from None
    if shares is not None and np.isnan(shares).any():
        raise checks.refuse("average", "weights that are not negative", average)
    question = Question(every, recurrence, metric, shares)
    question.check()
    return question


def why_infinite(question: Question, certificates: Sequence[Certificate]) -> str:
    if missing := question.missing():
        return missing
    if any(one.attained == math.inf for one in certificates):
        return "unbounded, since on a domain F(x⁰) − F* is: give initial_gap or second_moment"
    return NOT_FOUND


def _certificates(question: Question, steps: Steps, progress: Progress) -> list[Certificate]:
    if question.missing():
        return [Certificate(t, 1, math.inf, np.zeros(0), 0.0) for t in steps.tolist()]
    bounds = Bounds(question)
    *earlier, last = bounds.narrow(steps)
    found, budget = [], _FOR_THE_REST
    for certificate in earlier:
        wider, budget = bounds.widened(certificate, budget)
        found.append(wider)
        if progress:
            progress(len(found) / len(steps))
    return [*found, bounds.widened(last, _FOR_THE_LAST)[0]]


@shows_progress
def worst_case(
    problems: ProblemClass,
    method: Method,
    *,
    steps: int,
    record: Record = None,
    metrics: Metrics = None,
    iterate: Iterate = None,
    average: Average = None,
    progress: Progress = None,
) -> WorstCase:
    """Checked upper bounds on the mean of each metric, over every problem of a class.

    Args:
        problems: a `ProblemClass`.
        method: any optax gradient transformation that is proved linear.
        steps: the horizon, at most 10,000.
        record: a list of steps, or a count of log-spaced ones from 0. The default is 16.
        metrics: names. The default is "gap", or without convexity "mean_sq_grad_norm".
        iterate: as for `simulate`.
        average: as for `simulate`.
        progress: as for `simulate`.

    Raises:
        NotExactError: if the method is not proved linear.

    >>> import jsgd
    >>> smooth = jsgd.ProblemClass(L=1.0, variance=0.0, initial_distance=1.0)
    >>> result = worst_case(smooth, jsgd.sgd(1.0), steps=12, record=[12])
    >>> result["gap"].round(5).tolist(), result.tight["gap"].tolist()  # 1/(4t + 2)
    ([0.02], [True])
    """
    began = time.perf_counter()
    horizon = checks.integer("steps", steps, 1, MAX_STEPS)
    stops = recorded_steps(16 if record is None else record, horizon)
    if metrics is None:
        metrics = "gap" if getattr(problems, "convex", True) else "mean_sq_grad_norm"
    listed = [metrics] if isinstance(metrics, str) or callable(metrics) else metrics
    named = listed if isinstance(listed, Mapping) else {str(metric): metric for metric in listed}
    questions = {
        name: question_of(problems, method, max(1, stops[-1]), metric, iterate, average)
        for name, metric in named.items()
    }
    found = {
        name: _certificates(question, stops, share_of(progress, number, len(questions)))
        for number, (name, question) in enumerate(questions.items())
    }
    if progress:
        progress(1.0)

    def columns(field: str) -> dict[str, np.ndarray]:
        return {name: np.array([getattr(one, field) for one in found[name]]) for name in found}

    curves = columns("bound")
    return WorstCase(
        problems=str(problems),
        steps=stops,
        curves=curves,
        tight=columns("is_tight"),
        attained=columns("attained"),
        reasons={
            n: why_infinite(questions[n], found[n]) for n in found if np.isinf(curves[n]).any()
        },
        seconds=time.perf_counter() - began,
        versions=versions(),
        questions=questions,
        certificates=found,
    )
