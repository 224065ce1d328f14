"""SGD on convex problems with bounded gradients."""

import math

from jsgd import assumptions as need
from jsgd import schedules
from jsgd._core import checks
from jsgd._core.types import Floats
from jsgd.assumptions import Hypotheses, Hypothesis
from jsgd.claims import Claim
from jsgd.problems import Problem
from jsgd.theorems.decorator import theorem
from jsgd.theorems.tools import (
    crossing_step,
    decaying,
    running_sum,
    sgd_limit,
    step_sizes,
    vouched_constants,
)
from jsgd.transforms.descent import sgd


def lipschitz_setting(problem: Problem) -> Hypotheses:
    hypotheses = need.require(
        need.unbiased(problem),
        need.convex(problem),
        need.no_penalty(problem),
        need.bounded_gradients(problem),
    )
    hypotheses.require(need.measurable(problem, "gap"))
    return hypotheses


def bounded_setting(problem: Problem, *more: Hypothesis) -> tuple[Hypotheses, float]:
    """The Lipschitz setting on a domain, and its diameter D."""
    hypotheses = need.require(need.bounded_domain(problem), *more)
    hypotheses.require(lipschitz_setting(problem))
    return hypotheses, problem.domain.diameter


def tuned_setting(problem: Problem) -> tuple[Hypotheses, float, float]:
    """The Lipschitz setting, with R and G for steps that are proportional to R/G."""
    k = vouched_constants(problem)
    hypotheses = lipschitz_setting(problem)
    hypotheses.require(need.known_minimiser(problem))
    R, G = k.initial_distance, math.sqrt(k.second_moment)
    hypotheses.require(Hypothesis("x0 must differ from x*, and G must be above 0", R > 0 and G > 0))
    return hypotheses, R, G


@theorem("Chen, Theorem 3", natural_step=crossing_step, arguments=decaying)
def weighted_average(problem: Problem, schedule: schedules.Schedule | float) -> Claim:
    """The step-weighted average of the iterates converges, under any schedule.

    Setting: F is convex, and may have kinks; E‖g‖² ≤ G² on the domain.
    Hypotheses: none on the steps.
    Method: projected SGD; the average is Σηₖxᵏ/Σηₖ over k = 0..t.
    Guarantee: E[F(average) − F*] ≤ (R² + G²Σηₖ²)/(2Σηₖ).
    Tightness: approached on |x|, with small steps, where they sum to R.
    Source: T. Chen, lecture 8, Theorem 3.

    Args:
        problem: from `jsgd.problems`.
        schedule: ηₜ: a schedule, or one positive number.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0).on_ball(2.0)
    >>> claim = weighted_average(problem, 0.05)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    gap_of_average ≤ 1.85 at t = 100
    """
    eta = schedules.as_schedule("schedule", schedule)
    k = vouched_constants(problem)
    hypotheses = lipschitz_setting(problem)
    hypotheses.require(need.known_minimiser(problem))

    def bound(t: Floats) -> Floats:
        sizes = step_sizes(eta, int(t.max()) + 1)
        squares = k.second_moment * running_sum(sizes**2, t)
        return (k.initial_distance**2 + squares) / (2 * running_sum(sizes, t))

    limit = sgd_limit(problem, eta, "gap_of_average")
    return Claim(problem, sgd(eta), bound, "gap_of_average", hypotheses, average=eta, limit=limit)


@theorem("Ren, Proposition 4")
def fixed_horizon(problem: Problem, horizon: int) -> Claim:
    """A step tuned to the horizon T makes the mean of the gaps fall as 1/√T.

    Setting: F is convex, and may have kinks; E‖g‖² ≤ G² on the domain.
    Hypotheses: R > 0 and G > 0. The bound is asserted at t = T only.
    Method: projected SGD with η = R/(G√T).
    Guarantee: the mean of E[F(xᵏ) − F*] over k = 0..T − 1 is at most GR/√T.
    Tightness: attained on |x| when T is a square.
    Source: Y. Ren, CS2910 Optimization, lecture 5, Proposition 4, with convexity added.

    Args:
        problem: from `jsgd.problems`.
        horizon: T, the number of steps that it is tuned to.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0).on_ball(2.0)
    >>> claim = fixed_horizon(problem, 100)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    mean_gap ≤ 1.15 at t = 100
    """
    T = checks.integer("horizon", horizon, 1)
    hypotheses, R, G = tuned_setting(problem)
    eta = R / (G * math.sqrt(T))
    return Claim(
        problem,
        sgd(eta),
        lambda t: G * R / math.sqrt(T),
        "mean_gap",
        hypotheses,
        at=[T],
        limit=sgd_limit(problem, eta, "mean_gap"),
        parameters={"step_size": eta},
    )
