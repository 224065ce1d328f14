"""For a linear method, the worst case of the class that an instance belongs to."""

from collections.abc import Iterator

import numpy as np

from jsgd._drivers.falsification.family import Family
from jsgd._drivers.proof.counterexamples import of_program
from jsgd._drivers.proof.worst_cases import question_of
from jsgd._sdp.bounds import TIGHT, Bounds
from jsgd.claims import Claim
from jsgd.problems.classes import ProblemClass
from jsgd.problems.problem import Problem

_STEPS = (3, 8, 20)
LATEST = 30


def _steps(claim: Claim) -> list[int]:
    asserted = np.flatnonzero(claim.bound_at(np.arange(LATEST + 1), quickly=True)[1:] < np.inf) + 1
    nearest = np.minimum(np.searchsorted(asserted, _STEPS), len(asserted) - 1)
    return np.unique(asserted[nearest]).tolist() if len(asserted) else []


def _noiseless_class(problem: Problem) -> ProblemClass:
    """With the constants that a theorem is most likely to read."""
    k = problem.constants
    if k.L is None:
        return ProblemClass(
            second_moment=k.second_moment, variance=0.0, initial_distance=k.initial_distance
        )
    if not k.convex:
        return ProblemClass(convex=False, L=k.L, variance=0.0, initial_gap=k.initial_gap)
    return ProblemClass(mu=k.mu, L=k.L, variance=0.0, initial_distance=k.initial_distance)


def worst_families(claim: Claim) -> Iterator[Family]:
    """Each has one worst case, at any scale. There are none if `prove` would refuse the claim."""
    if claim.problem.penalised or claim.problem.workers > 1:
        return
    try:
        every, steps = _noiseless_class(claim.problem), _steps(claim)
        question = question_of(
            every, claim.method, max(steps, default=1), claim.metric, claim.iterate, claim.average
        )
    except ValueError:
        return
    if question.missing():
        return
    bounds = Bounds(question)
    for step, allowed in zip(steps, claim.bound_at(steps, quickly=True), strict=True):
        if bounds.at(step, 1).bound <= allowed * (1 + TIGHT):
            continue
        if (scaled := of_program(question, step)) is not None:
            yield Family("worst_case", scaled, {"scale": (0.5, 2.0)}, [{"scale": 1.0}])
