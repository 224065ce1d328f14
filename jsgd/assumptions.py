"""Hypotheses for theorems: each says what must hold, whether it does, and what would help."""

import dataclasses
import math

from jsgd._core import checks
from jsgd._core.hypotheses import Hypotheses, Hypothesis, require
from jsgd._core.precision import ROUNDING
from jsgd.metrics import NAMED
from jsgd.problems.classes import ProblemClass
from jsgd.problems.problem import Problem

__all__ = [
    "Hypotheses",
    "Hypothesis",
    "above",
    "at_most",
    "bounded_domain",
    "bounded_gradients",
    "bounded_variance",
    "convex",
    "fixed_start",
    "known_gap",
    "known_minimiser",
    "measurable",
    "no_penalty",
    "noise_at_optimum",
    "noise_pair",
    "one_worker",
    "polyak_lojasiewicz",
    "require",
    "smooth",
    "smooth_samples",
    "strongly_convex",
    "surely_bounded_gradients",
    "unbiased",
    "unconstrained",
]

BOUND_THE_DOMAIN = "restrict the problem with on_ball"


def rounded(value: float, direction: int) -> str:
    """Three digits, rounded down (−1) or up (+1), so that the figure shown is itself allowed."""
    if not 0 < value < math.inf:
        return f"{value:g}"
    unit = 10.0 ** (math.floor(math.log10(value)) - 2)
    digits = direction * math.ceil(direction * value / unit - 1e-10)
    return f"{digits * unit:.3g}"


def at_most(name: str, value: float, limit: float, formula: str) -> Hypothesis:
    """`value` ≤ `limit`, up to rounding.

    Args:
        name: what the value is called.
        value: the number to test.
        limit: the number that it is compared with.
        formula: how the limit comes about.

    >>> print(at_most("step_size", 0.5, 0.25, "1/L"))
    step_size must be at most 0.25, which is 1/L; got 0.5
    """
    text = f"{name} must be at most {rounded(limit, -1)}, which is {formula}; got {value:.6g}"
    return Hypothesis(text, value <= limit + ROUNDING * abs(limit))


def above(name: str, value: float, limit: float, formula: str) -> Hypothesis:
    """`value` > `limit`.

    Args:
        name: what the value is called.
        value: the number to test.
        limit: the number that it is compared with.
        formula: how the limit comes about.

    >>> print(above("theta", 0.4, 0.5, "1/(2μ)"))
    theta must be above 0.5, which is 1/(2μ); got 0.4
    """
    text = f"{name} must be above {limit:.6g}, which is {formula}; got {value:.6g}"
    return Hypothesis(text, value > limit)


def unbiased(problem: Problem) -> Hypothesis:
    """E[g | the past] = ∇F.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> unbiased(jsgd.problems.quadratic([1.0, 4.0], noise=1.0)).met
    True
    """
    return Hypothesis("each sample must be unbiased given the past", problem.unbiased)


def convex(problem: Problem) -> Hypothesis:
    """F is convex.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> convex(jsgd.problems.quadratic([1.0, 4.0], noise=1.0)).met
    True
    """
    return Hypothesis("F must be known to be convex", bool(problem.constants.convex))


def strongly_convex(problem: Problem) -> Hypothesis:
    """`mu` is known, and above 0.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> strongly_convex(jsgd.problems.quadratic([1.0, 4.0], noise=1.0)).met
    True
    """
    text = "F must be strongly convex, with a known μ > 0"
    return Hypothesis(text, bool(problem.constants.mu), "on data, set l2 above 0")


def smooth(problem: Problem) -> Hypothesis:
    """`L` is known, and above 0.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> smooth(jsgd.problems.quadratic([1.0, 4.0], noise=1.0)).met
    True
    """
    return Hypothesis("F must be smooth, with a known L", bool(problem.constants.L))


def smooth_samples(problem: Problem) -> Hypothesis:
    """Every sample's loss is convex, and `L_max` is known.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> smooth_samples(jsgd.problems.quadratic([1.0, 4.0], noise=1.0)).met
    True
    """
    text = "every sample's loss must be convex and smooth, with a known L_max"
    is_met = bool(problem.constants.L_max) and problem.constants.mu_each is not None
    remedy = "give the class L_max, and mu_each=0" if isinstance(problem, ProblemClass) else ""
    return Hypothesis(text, is_met, remedy)


def unconstrained(problem: Problem) -> Hypothesis:
    """There is no domain and no non-smooth term.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> unconstrained(jsgd.problems.quadratic([1.0, 4.0], noise=1.0)).met
    True
    """
    text = "the problem must be unconstrained"
    return Hypothesis(
        text, problem.unconstrained, "leave out on_ball, or any other domain or non-smooth term"
    )


def no_penalty(problem: Problem) -> Hypothesis:
    """There is no non-smooth term, though there may be a domain.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> no_penalty(jsgd.problems.quadratic([1.0, 4.0], noise=1.0)).met
    True
    """
    return Hypothesis(
        "there must be no non-smooth term", not problem.penalised, "leave out with_l1"
    )


def one_worker(problem: Problem) -> Hypothesis:
    """The problem is not shared among workers.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> one_worker(jsgd.problems.quadratic([1.0, 4.0], noise=1.0)).met
    True
    """
    return Hypothesis("there must be one worker", problem.workers == 1, "leave out across")


def fixed_start(problem: Problem) -> Hypothesis:
    """Every seed starts at `problem.x0`.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> fixed_start(jsgd.problems.quadratic([1.0, 4.0], noise=1.0)).met
    True
    """
    return Hypothesis("the start must be one point, and not drawn", not problem.random_start)


def polyak_lojasiewicz(problem: Problem) -> Hypothesis:
    """`pl` is known: ‖∇F‖² ≥ 2·pl·(F − F*), with no need of convexity.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> polyak_lojasiewicz(jsgd.problems.quadratic([1.0, 4.0], noise=1.0)).met
    True
    """
    return Hypothesis("F must have a known PL constant above 0", bool(problem.constants.pl))


def surely_bounded_gradients(problem: Problem) -> Hypothesis:
    """`gradient_bound` is known: ‖g‖ ≤ G for every draw.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> surely_bounded_gradients(jsgd.problems.quadratic([1.0, 4.0], noise=1.0)).met
    False
    """
    is_known = problem.constants.gradient_bound is not None
    return Hypothesis("‖g‖ must have a sure bound G", is_known, "bound the noise and the domain")


def bounded_domain(problem: Problem) -> Hypothesis:
    """`problem.domain.diameter` is finite.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> bounded_domain(jsgd.problems.quadratic([1.0, 4.0], noise=1.0)).met
    False
    """
    is_bounded = problem.domain.diameter < math.inf
    return Hypothesis("the domain must be bounded", is_bounded, BOUND_THE_DOMAIN)


def noise_pair(problem: Problem) -> Hypothesis:
    """`frontier` is known: E‖g‖² ≤ σ² + c‖∇F‖².

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> noise_pair(jsgd.problems.quadratic([1.0, 4.0], noise=1.0)).met
    True
    """
    text = "the noise must have a known pair (σ², c) with E‖g‖² ≤ σ² + c‖∇F‖²"
    return Hypothesis(text, problem.constants.frontier is not None)


def bounded_gradients(problem: Problem, step_size: float | None = None) -> Hypothesis:
    """`second_moment` is known; or with `step_size`, `second_moment_along(step_size)`.

    Args:
        problem: from `jsgd.problems`.
        step_size: the largest step of SGD.

    >>> import jsgd
    >>> bounded_gradients(jsgd.problems.quadratic([1.0, 4.0], noise=1.0)).met
    False
    """
    k = problem.constants
    G2 = k.second_moment if step_size is None else k.second_moment_along(step_size)
    return Hypothesis("E‖g‖² must have a known bound G²", G2 is not None, BOUND_THE_DOMAIN)


def bounded_variance(problem: Problem) -> Hypothesis:
    """`variance` is known.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> bounded_variance(jsgd.problems.quadratic([1.0, 4.0], noise=1.0)).met
    True
    """
    is_known = problem.constants.variance is not None
    return Hypothesis("the variance of g must have a known bound s²", is_known)


def noise_at_optimum(problem: Problem) -> Hypothesis:
    """`variance_at_optimum` is known.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> noise_at_optimum(jsgd.problems.quadratic([1.0, 4.0], noise=1.0)).met
    True
    """
    is_known = problem.constants.variance_at_optimum is not None
    return Hypothesis("the variance at x* must be known", is_known)


def _known(text: str, problem: Problem, constant: str) -> Hypothesis:
    remedy = f"give the class {constant}" if isinstance(problem, ProblemClass) else ""
    return Hypothesis(text, getattr(problem.constants, constant) is not None, remedy)


def known_gap(problem: Problem) -> Hypothesis:
    """`initial_gap` is known.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> known_gap(jsgd.problems.quadratic([1.0, 4.0], noise=1.0)).met
    True
    """
    return _known("F and F* must be known", problem, "initial_gap")


def known_minimiser(problem: Problem) -> Hypothesis:
    """`initial_distance` is known.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> known_minimiser(jsgd.problems.quadratic([1.0, 4.0], noise=1.0)).met
    True
    """
    return _known("x* must be known", problem, "initial_distance")


def measurable(problem: Problem, metric: str) -> Hypothesis:
    """What the metric is measured from is known: x*, or F and F*. A `ProblemClass` always meets it.

    Args:
        problem: from `jsgd.problems`.
        metric: the name of a metric.

    >>> import jsgd
    >>> measurable(jsgd.ProblemClass(L=1.0), "gap").met
    True
    """
    is_distance = NAMED[checks.one_of("metric", metric, NAMED)].quantity == "sq_distance"
    known = known_minimiser(problem) if is_distance else known_gap(problem)
    return (
        dataclasses.replace(known, met=True, remedy="")
        if isinstance(problem, ProblemClass)
        else known
    )
