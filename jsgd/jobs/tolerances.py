"""How far rounding, and what is unknown of the optimum, can move a measured mean."""

import numpy as np

from jsgd import metrics
from jsgd.checks import Floats
from jsgd.claims import Claim
from jsgd.engine.recording import Steps
from jsgd.problems.analysis import EPSILON, UNDERFLOW, distance
from jsgd.stats.rule import Thresholds

_OVERFLOW = 1e250


def resolution(claim: Claim, steps: Steps, epsilon: float) -> Floats:
    """The level below which the arithmetic may fail to follow the claim's metric."""
    named, constants = metrics.named(claim.metric), claim.problem.constants
    if named is None or named.quantity == "value":
        return np.full(len(steps), UNDERFLOW)
    has_optimum = metrics.needs_optimum(claim.metric) or constants.mu
    optimum = constants.optimum if has_optimum else None
    ball, x = (
        claim.problem.ball,
        claim.problem.x0 if optimum is None or optimum.x is None else optimum.x,
    )
    on_boundary = ball is not None and distance(x, ball.center) >= ball.radius * (1 - 1e-6)
    size = ball.farthest_from() if ball is not None and on_boundary else distance(x)
    # Iterates stall about ε‖x*‖/(ημ) from x*, and take at least 1/(ημ) steps to get there.
    stall, L = epsilon * size * (steps + 10.0), constants.L or 1.0
    floor = stall**2 * {"sq_distance": 1.0, "gap": L / 2, "sq_grad_norm": L**2}[named.quantity]
    if named.quantity == "gap" and (on_boundary or constants.L is None):  # F has a slope at x*
        floor += stall * np.sqrt(constants.second_moment or 0.0)
    if named.quantity == "gap" and optimum is not None and constants.supplied:
        floor += 64 * epsilon * abs(optimum.lower)  # a user's gap is the difference F − F*
    return floor + UNDERFLOW


def thresholds(claim: Claim, steps: Steps, epsilon: float, slack: float = 0.0) -> Thresholds:
    bound, named = claim.bound_at(steps), metrics.named(claim.metric)
    # Random rounding adds up as √t; the rounding of a rate such as 1 − ημ does so as t.
    rounding = 64 * (epsilon * np.sqrt(steps + 1.0) + EPSILON * (steps + 1.0))
    unknown = np.zeros(len(steps))
    with np.errstate(all="ignore"):
        passing = bound * (1 + slack) * (1 + rounding)
        optimum = claim.problem.constants.optimum if metrics.needs_optimum(claim.metric) else None
        if named is not None and optimum is not None and named.quantity == "gap":
            unknown += optimum.upper - optimum.lower
        elif optimum is not None and optimum.x_error:
            unknown += optimum.x_error * (2 * np.sqrt(np.abs(passing)) + optimum.x_error)
        floor = resolution(claim, steps, epsilon)
        resolved = (bound >= floor + 100 * unknown) | (bound == np.inf)
        failing = passing + unknown + np.where(resolved, 0.0, floor)
    # Near overflow, a mean that is computed as infinite may truly be under the bound.
    huge = (bound > _OVERFLOW) & (bound < np.inf)
    resolved, failing = resolved & ~huge, np.where(huge, np.inf, failing)
    return Thresholds(steps, bound, passing, failing, resolved)
