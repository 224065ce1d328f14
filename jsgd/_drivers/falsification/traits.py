"""What kind of problem an instance is, in the terms of a theorem's hypotheses."""

import contextlib
from collections.abc import Sequence

import jax
import numpy as np

from jsgd._core.trees import distance
from jsgd.problems.analysis import NoMinimiserError
from jsgd.problems.objective import AdditiveNoise
from jsgd.problems.problem import Problem
from jsgd.problems.quadratics.analysis import QuadraticAnalysis

# What a theorem's author has most likely pictured.
_PLAIN = {"quadratics", "no noise", "Gaussian noise", "no domain", "independent draws"}


def _objective(problem: Problem) -> str:
    k = problem.constants
    if not k.convex:
        return "non-convex functions"
    if k.L is None:
        return "functions with kinks"
    if not isinstance(problem.analysis, QuadraticAnalysis):
        return "smooth functions that are not quadratic"
    return "sums with non-convex terms" if problem.rows and k.mu_each is None else "quadratics"


def _noise(problem: Problem) -> str:
    if problem.noiseless:
        return "no noise"
    if not isinstance(problem.objective, AdditiveNoise):
        vanishes = problem.constants.L is not None and problem.constants.variance_at_optimum == 0
        return "noise that vanishes at x*" if vanishes else "noise that depends on x"
    law = problem.objective.law
    if law.atoms is None or law.outcomes is None:
        return {"gaussian": "Gaussian noise", "student_t": "heavy-tailed noise"}.get(
            law.kind, "bounded, symmetric noise"
        )
    _, chances = law.outcomes
    words = ["skewed"] * bool(abs(chances @ law.atoms**3) > 0.1)
    words += ["rare and large"] * bool(chances @ law.atoms**4 > 10)
    return f"noise that is {', '.join(words) or 'discrete'}"


def _domain(problem: Problem) -> str:
    if problem.unconstrained:
        return "no domain"
    x, ball = problem.constants.x_star, problem.domain.enclosing_ball
    if problem.penalised:
        return "a non-smooth term"
    if x is None or problem.domain is not ball:
        return "a domain"
    is_inside = distance(x, ball.center) < ball.radius * (1 - 1e-6)
    return "x* inside a ball" if is_inside else "x* on the edge of a ball"


def _size(problem: Problem) -> int:
    return sum(map(np.size, jax.tree.leaves(problem.x0)))


def _setting(problem: Problem) -> list[str]:
    data = "the same data" if problem.sampler.shards is None else "their own rows"
    workers = [f"{problem.workers} workers with {data}"] * (problem.workers > 1)
    return workers + ["a random start"] * problem.random_start


def traits_of(problem: Problem) -> dict[str, str]:
    traits = {"objective": _objective(problem), "order": problem.order or "independent draws"}
    with contextlib.suppress(NoMinimiserError):
        traits |= {"noise": _noise(problem), "domain": _domain(problem)}
    return traits


def special_about(problem: Problem) -> list[str]:
    """Usually one of these is the missing hypothesis."""
    found = [trait for trait in traits_of(problem).values() if trait not in _PLAIN]
    found += [f"d = {_size(problem)}"] * (_size(problem) > 2)
    found += [f"{problem.rows} rows"] * ((problem.rows or 0) > 3)
    return (
        found + _setting(problem) + [f"a batch of {problem.batch_size}"] * (problem.batch_size > 1)
    )


def coverage_of(problems: Sequence[Problem]) -> dict[str, str]:
    """For each axis, what these problems have."""
    each = list(map(traits_of, problems))
    covered = {}
    for axis in ("objective", "noise", "domain", "order"):
        kinds = list(dict.fromkeys(traits[axis] for traits in each if axis in traits))
        is_alone = len(kinds) == 1 and not kinds[0].startswith("no ")
        covered[axis] = "only " * is_alone + "; ".join(kinds)
    if also := dict.fromkeys(trait for problem in problems for trait in _setting(problem)):
        covered["setting"] = "; ".join(also)
    rows = max(problem.rows or 0 for problem in problems)
    return covered | {
        "size": f"d ≤ {max(map(_size, problems))}" + f", up to {rows} rows" * bool(rows)
    }
