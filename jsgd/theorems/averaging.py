"""What averaging, or not averaging, gives when the gradients are bounded."""

import math
from dataclasses import replace

import numpy as np

from jsgd import assumptions as need
from jsgd import schedules
from jsgd._core import checks
from jsgd._core.types import Floats
from jsgd.assumptions import Hypothesis
from jsgd.claims import Claim
from jsgd.problems import Problem
from jsgd.theorems.convex import bounded_setting
from jsgd.theorems.decorator import theorem
from jsgd.theorems.tools import (
    crossing_step,
    decaying,
    running_sum,
    sgd_limit,
    step_sizes,
    vouched_constants,
)
from jsgd.transforms.averaging import average_iterates, suffix_average, suffix_length
from jsgd.transforms.descent import sgd


def _strongly_convex_claim(
    problem: Problem, metric: str, theta: float = 1.0
) -> tuple[Claim, float, float]:
    """SGD with the steps θ/(μ(t + θ)), as a claim that still needs its bound; G²; and μ."""
    k = vouched_constants(problem)
    hypotheses = need.require(
        need.unbiased(problem), need.strongly_convex(problem), need.no_penalty(problem)
    )
    G2 = k.second_moment_along(1 / k.mu)
    hypotheses.require(
        need.bounded_gradients(problem, 1 / k.mu), need.measurable(problem, "sq_distance")
    )
    hypotheses.require(need.measurable(problem, metric))
    schedule = schedules.inverse_time(theta / k.mu, theta)
    limit = sgd_limit(problem, schedule, metric)
    return (
        Claim(problem, sgd(schedule), lambda t: np.inf, metric, hypotheses, limit=limit),
        G2,
        k.mu,
    )


@theorem("Window average", natural_step=crossing_step, arguments=decaying)
def window_average(
    problem: Problem, schedule: schedules.Schedule | float, start: int = 10
) -> Claim:
    """On a bounded domain, the step-weighted average may start at any step i.

    Setting: F is convex on a ball of diameter D; E‖g‖² ≤ G².
    Hypotheses: none on the steps. The bound is asserted from t = i = `start`.
    Method: projected SGD; the average is Σηₖxᵏ/Σηₖ over k = i..t.
    Guarantee: E[F(average) − F*] ≤ (D² + G²Σηₖ²)/(2Σηₖ).
    Tightness: approached on a linear function, from the far side of the ball.
    Source: Nemirovski, Juditsky, Lan and Shapiro, 2009.

    Args:
        problem: from `jsgd.problems`.
        schedule: ηₜ: a schedule, or one positive number.
        start: i, the first step of the average.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0).on_ball(2.0)
    >>> claim = window_average(problem, 0.05)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    gap_of_average ≤ 3.41 at t = 100
    """
    eta = schedules.as_schedule("schedule", schedule)
    first = checks.integer("start", start, 0)
    hypotheses, D = bounded_setting(problem)

    def bound(t: Floats) -> Floats:
        sizes = step_sizes(eta, int(t.max()) + 1)
        sizes[:first] = 0
        return (D**2 + vouched_constants(problem).second_moment * running_sum(sizes**2, t)) / (
            2 * running_sum(sizes, t)
        )

    average = average_iterates(eta, start=first)
    limit = sgd_limit(problem, eta, "gap")
    return Claim(
        problem, sgd(eta), bound, "gap_of_average", hypotheses, average=average, limit=limit
    )


@theorem("Polynomial average")
def polynomial_average(problem: Problem) -> Claim:
    """Weights that grow with k remove the logarithm from the strongly convex rate.

    Setting: F is μ-strongly convex, and may have kinks; E‖g‖² ≤ G² at every iterate.
    Hypotheses: none beyond the setting.
    Method: projected SGD with ηₜ = 2/(μ(t + 2)); xᵏ has the weight k + 1.
    Guarantee: E[F(average) − F*] ≤ 2G²/(μ(t + 2)).
    Tightness: the order 1/t cannot be improved.
    Source: Lacoste-Julien, Schmidt and Bach, 2012.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0).on_ball(2.0)
    >>> claim = polynomial_average(problem)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    gap_of_average ≤ 1.29 at t = 100
    """
    claim, G2, mu = _strongly_convex_claim(problem, "gap_of_average", theta=2.0)
    return replace(claim, bound=lambda t: 2 * G2 / (mu * (t + 2)), average=schedules.polynomial(1))


@theorem("Steps 1/(μt): distance")
def inverse_time_distance(problem: Problem) -> Claim:
    """With steps 1/(μt) the iterates themselves converge as 1/t, without smoothness.

    Setting: F is μ-strongly convex, and may have kinks; E‖g‖² ≤ G² at every iterate.
    Hypotheses: none beyond the setting.
    Method: projected SGD with ηₜ = 1/(μ(t + 1)).
    Guarantee: E‖xᵗ − x*‖² ≤ 4G²/(μ²(t + 1)).
    Tightness: `diminishing_step` with θ = 1/μ halves the constant.
    Source: Rakhlin, Shamir and Sridharan, 2012.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0).on_ball(2.0)
    >>> claim = inverse_time_distance(problem)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    sq_distance ≤ 2.61 at t = 100
    """
    claim, G2, mu = _strongly_convex_claim(problem, "sq_distance")
    return replace(claim, bound=lambda t: 4 * G2 / (mu**2 * (t + 1)))


@theorem("Suffix average")
def suffix_averaging(problem: Problem, horizon: int, fraction: float = 0.5) -> Claim:
    """Averaging only the last iterates also removes the logarithm.

    Setting: that of `inverse_time_distance`.
    Hypotheses: 0 < p < 1, where p is `fraction` rounded up so that pT is whole.
    Method: the same steps; the mean of the last pT of x⁰..xᵀ⁻¹, asserted at t = T − 1.
    Guarantee: E[F(average) − F*] ≤ (2 + 2.5·ln(1/(1 − p)))·G²/(pμT).
    Tightness: the order 1/T cannot be improved.
    Source: Rakhlin, Shamir and Sridharan, 2012.

    Args:
        problem: from `jsgd.problems`.
        horizon: T, the number of steps that it is tuned to.
        fraction: the share of the iterates that is averaged.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0).on_ball(2.0)
    >>> claim = suffix_averaging(problem, 100)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([99])[0]:.3g} at t = 99")
    gap_of_average ≤ 4.93 at t = 99
    """
    average = suffix_average(horizon, fraction)
    p = suffix_length(horizon, fraction) / horizon
    need.require(
        Hypothesis("the average must leave out x⁰", 0 < p < 1, "lower fraction, or raise horizon")
    )
    claim, G2, mu = _strongly_convex_claim(problem, "gap_of_average")
    bound = (2 - 2.5 * math.log1p(-p)) * G2 / (p * mu * horizon)
    return replace(claim, bound=lambda t: bound, average=average, at=[horizon - 1])


@theorem("Last iterate, strongly convex")
def last_iterate_strongly_convex(problem: Problem) -> Claim:
    """With no averaging and no smoothness, the gap pays a logarithm.

    Setting: that of `inverse_time_distance`.
    Hypotheses: none beyond the setting. The bound is asserted from t = 1.
    Method: projected SGD with ηₜ = 1/(μ(t + 1)).
    Guarantee: E[F(xᵗ) − F*] ≤ 17G²(1 + ln T)/(μT), with T = t + 1.
    Tightness: loose on small problems.
    Source: Shamir and Zhang, 2013.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0).on_ball(2.0)
    >>> claim = last_iterate_strongly_convex(problem)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    gap ≤ 62.4 at t = 100
    """
    claim, G2, mu = _strongly_convex_claim(problem, "gap")
    return replace(
        claim, bound=lambda t: np.where(t > 0, 17 * G2 * (1 + np.log1p(t)) / (mu * (t + 1)), np.inf)
    )


@theorem("Last iterate, convex")
def last_iterate_convex(problem: Problem, theta: float) -> Claim:
    """The last iterate of convex SGD is within a logarithm of the average.

    Setting: F is convex on a ball of diameter D; E‖g‖² ≤ G².
    Hypotheses: none on θ. The bound is asserted from t = 1.
    Method: projected SGD with ηₜ = θ/√(t + 1).
    Guarantee: E[F(xᵗ) − F*] ≤ (D²/θ + θG²)(2 + ln T)/√T, with T = t + 1.
    Tightness: loose on small problems.
    Source: Shamir and Zhang, 2013.

    Args:
        problem: from `jsgd.problems`.
        theta: θ, above 0.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0).on_ball(2.0)
    >>> claim = last_iterate_convex(problem, 0.5)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    gap ≤ 42.8 at t = 100
    """
    schedule = schedules.inverse_sqrt(theta)
    hypotheses, D = bounded_setting(problem)
    scale = D**2 / theta + theta * vouched_constants(problem).second_moment

    def bound(t: Floats) -> Floats:
        return np.where(t > 0, scale * (2 + np.log1p(t)) / np.sqrt(t + 1), np.inf)

    return Claim(problem, sgd(schedule), bound, "gap", hypotheses)
