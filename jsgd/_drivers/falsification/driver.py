"""Searches small problems for one that breaks a theorem."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jsgd._core import checks
from jsgd._core.exports import plain
from jsgd._core.types import KeyLike, Progress
from jsgd._drivers.falsification.candidates import Evaluator
from jsgd._drivers.falsification.crossed_families import ORDERED_FAMILIES
from jsgd._drivers.falsification.failures import CAUGHT
from jsgd._drivers.falsification.families import as_families
from jsgd._drivers.falsification.family import Family
from jsgd._drivers.falsification.printing import as_code
from jsgd._drivers.falsification.search import Search
from jsgd._drivers.falsification.spaces import Dimension, check_parameters, dimensions
from jsgd._drivers.falsification.traits import coverage_of, special_about
from jsgd._drivers.provenance import versions
from jsgd._engine.keys import as_key, describe_key
from jsgd._results.falsification import Falsification
from jsgd.claims import Claim
from jsgd.problems.problem import Problem
from jsgd.problems.quadratics.sums import quadratic_sum
from jsgd.problems.sampling.samplers import Order


def _asks_for_an_order(theorem: Callable[..., Claim | None], space: dict[str, Dimension]) -> bool:
    """Whether it reads `problem.order`. Otherwise it may take independent draws for granted."""
    reads = []

    class Watched(Problem):
        @property
        def order(self) -> Order | None:
            reads.append(True)
            return self.sampler.order

    probe = quadratic_sum([[1.0], [2.0]], [[1.0], [-1.0]]).reshuffled()
    for problem in (probe, probe.on_ball(2.0)):
        fields = {field.name: getattr(problem, field.name) for field in dataclasses.fields(problem)}
        with contextlib.suppress(*CAUGHT), np.errstate(all="ignore"):
            theorem(Watched(**fields), **{name: one.at(0.5) for name, one in space.items()})
    return bool(reads)


def falsify(
    theorem: Callable[..., Claim | None],
    ranges: Mapping[str, Any],
    *,
    families: Sequence[str | Family] | str | Family | None = None,
    steps: int = 1000,
    key: KeyLike = 0,
    evaluations: int = 3000,
    progress: Progress = None,
) -> Falsification:
    """Searches for a problem and parameters that break `theorem(problem, **parameters)`.

    It maximises measured/bound over the instances that meet the claim's own hypotheses. A
    counterexample is confirmed, exactly or on fresh samples, and then simplified.

    Args:
        theorem: any Python function from a problem and keywords to a `Claim`.
        ranges: for each keyword, a pair (low, high), a `range` or a list of values. A positive
            pair is searched on a log scale. Whole ends mean whole numbers, except for a step size.
        families: names from `jsgd.FAMILIES`, or your own `Family`. The default is all of ours,
            but those with an order only if the theorem reads `problem.order` or no other fits.
        steps: the horizon.
        key: an integer or a JAX key.
        evaluations: about how many instances to measure before giving up.
        progress: is called with the share of those that is done.

    >>> import jsgd
    >>> def too_fast(problem, step_size):
    ...     k = problem.constants
    ...     bound = lambda t: (1 - step_size * k.L) ** t * k.initial_gap
    ...     conditions = {"no noise": k.variance == 0, "η < 1/L": step_size < 1 / k.L}
    ...     return jsgd.Claim(problem, jsgd.sgd(step_size), bound, hypotheses=conditions)
    >>> falsify(too_fast, {"step_size": (1e-3, 2)}, families="quadratic").found
    True
    """
    began = time.perf_counter()
    checks.function("theorem", theorem, "a function from a problem and parameters to a Claim")
    steps = checks.integer("steps", steps, 1, 10**6)
    evaluations = checks.integer("evaluations", evaluations, 1)
    chosen = as_families(families)
    space = dimensions(theorem, ranges)
    check_parameters(theorem, space)
    with jax.enable_x64(True):  # for the theorem's own arithmetic too
        evaluator = Evaluator(theorem, space, steps, as_key(key))
        rng = np.random.default_rng(describe_key(key))
        if families is None and _asks_for_an_order(theorem, space):
            chosen += ORDERED_FAMILIES
        search = Search(evaluator, chosen, rng, starts_from_worst=families is None)
        search.run(evaluations, progress)
        if families is None and not evaluator.scored and ORDERED_FAMILIES[0] not in chosen:
            chosen += ORDERED_FAMILIES
            search.add(ORDERED_FAMILIES)
            search.run(evaluations, progress)
        outcome = search.concluded() if evaluator.scored else None
        seen = [arm.best.claim.problem for arm in search.arms if arm.best is not None]
        coverage = coverage_of(seen) if seen else {}
        is_found = outcome is not None and outcome.confirmation is not None
        special = special_about(outcome.candidate.claim.problem) if outcome and is_found else []
    settings = plain(
        {"ranges": ranges, "steps": steps, "key": describe_key(key), "evaluations": evaluations}
    )
    result = Falsification(
        found=is_found,
        coverage=coverage,
        shut_out=search.shut_out(),
        special=special,
        remark=evaluator.remark(),
        theorem=getattr(theorem, "__name__", "theorem"),
        families=[family.name for family in chosen],
        applicable=[f.name for f in chosen if any(a.best and a.family is f for a in search.arms)],
        evaluated=evaluator.scored,
        seconds=time.perf_counter() - began,
        settings=settings,
        versions=versions(),
    )
    if outcome is None:
        return result
    best = outcome.candidate
    return dataclasses.replace(
        result,
        tightness=outcome.tightness,
        step=best.score.step,
        family=best.family.name,
        parameters=plain(best.parameters),
        code=as_code(theorem, best, outcome.check),
        report=outcome.confirmation,
        claim=best.claim,
    )
