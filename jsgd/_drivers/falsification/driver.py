"""Searches small problems for one that breaks a theorem."""

import dataclasses
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jsgd._core import checks
from jsgd._core.exports import plain
from jsgd._core.progress import shows_progress
from jsgd._core.types import KeyLike, Progress
from jsgd._drivers.falsification.candidates import Evaluator
from jsgd._drivers.falsification.families import FAMILIES, as_families, asked_for_by
from jsgd._drivers.falsification.family import Family
from jsgd._drivers.falsification.printing import as_code
from jsgd._drivers.falsification.search import Search
from jsgd._drivers.falsification.spaces import check_parameters, dimensions
from jsgd._drivers.falsification.traits import coverage_of, special_about
from jsgd._drivers.provenance import versions
from jsgd._engine.keys import as_key, describe_key
from jsgd._results.falsification import Falsification
from jsgd.claims import Claim


@shows_progress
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
        families: names from `jsgd.FAMILIES`, or your own `Family`. The default is all of ours;
            but an order, a non-smooth term, workers or a random start only if the theorem asks.
        steps: the horizon.
        key: an integer or a JAX key.
        evaluations: about how many instances to measure before giving up.
        progress: as for `simulate`.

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
    with jax.enable_x64(True):  # x64 for the theorem's own arithmetic too
        evaluator = Evaluator(theorem, space, steps, as_key(key))
        rng = np.random.default_rng(describe_key(key))
        if families is None:
            chosen = asked_for_by(theorem, space) + chosen
        search = Search(evaluator, chosen, rng, starts_from_worst=families is None)
        search.run(evaluations, progress)
        if families is None and not evaluator.scored:
            others = [family for family in FAMILIES.values() if family not in chosen]
            chosen += others
            search.add(others)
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
