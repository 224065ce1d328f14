"""Hypotheses that theorems share. Each is a dict from a readable condition to whether it is met."""

import math

from jsgd.problems import Problem
from jsgd.problems.analysis import ROUNDING

Conditions = dict[str, bool]


def rounded(value: float, direction: int) -> str:
    """Three digits, rounded down (−1) or up (+1), so that the figure shown is itself allowed."""
    if not 0 < value < math.inf:
        return f"{value:g}"
    unit = 10.0 ** (math.floor(math.log10(value)) - 2)
    digits = direction * math.ceil(direction * value / unit - 1e-10)
    return f"{digits * unit:.3g}"


def at_most(name: str, value: float, limit: float, formula: str) -> Conditions:
    condition = f"{name} must be at most {rounded(limit, -1)}, which is {formula}; got {value:.6g}"
    return {condition: value <= limit * (1 + ROUNDING)}


def above(name: str, value: float, limit: float, formula: str) -> Conditions:
    return {f"{name} must be above {limit:.6g}, which is {formula}; got {value:.6g}": value > limit}


def unbiased(problem: Problem) -> Conditions:
    return {"each sample must be unbiased given the past": problem.sampler.unbiased}


def convex(problem: Problem) -> Conditions:
    return {"F must be known to be convex": bool(problem.constants.convex)}


def strongly_convex(problem: Problem) -> Conditions:
    condition = "F must be strongly convex, with a known μ > 0 (on data, set l2 above 0)"
    return {condition: bool(problem.constants.mu)}


def smooth(problem: Problem) -> Conditions:
    return {"F must be smooth, with a known L": bool(problem.constants.L)}


def unconstrained(problem: Problem) -> Conditions:
    return {"the problem must be unconstrained (leave out on_ball)": problem.ball is None}


def noise_pair(problem: Problem) -> Conditions:
    condition = "the noise must have a known pair (σ², c) with E‖g‖² ≤ σ² + c‖∇F‖²"
    return {condition: problem.constants.frontier is not None}


def bounded_gradients(second_moment: float | None) -> Conditions:
    condition = "E‖g‖² must have a known bound G² (restrict the problem with on_ball)"
    return {condition: second_moment is not None}


def bounded_variance(variance: float | None) -> Conditions:
    return {"the variance of g must have a known bound s²": variance is not None}


def noise_at_optimum(problem: Problem) -> Conditions:
    return {"the variance at x* must be known": problem.constants.variance_at_optimum is not None}


def known_gap(problem: Problem) -> Conditions:
    return {"F and F* must be known": problem.constants.initial_gap is not None}


def known_minimiser(problem: Problem) -> Conditions:
    return {"x* must be known": problem.constants.x_star is not None}
