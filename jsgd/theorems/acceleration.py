"""Nesterov's method with noisy gradients."""

import math

import numpy as np

from jsgd import assumptions as need
from jsgd._core import checks
from jsgd._core.types import Floats
from jsgd.assumptions import Hypotheses
from jsgd.claims import Claim
from jsgd.problems import Problem
from jsgd.theorems.decorator import theorem
from jsgd.theorems.stages import MAX_STAGES, ends_in_time
from jsgd.theorems.strongly_convex import smooth_setting
from jsgd.theorems.tools import vouched_constants
from jsgd.transforms.momentum import (
    critical_momentum,
    heavy_ball,
    multistage_nesterov,
    nesterov,
    nesterov_iterate,
    stage_lengths,
)


def _setting(problem: Problem) -> Hypotheses:
    hypotheses = smooth_setting(problem)
    hypotheses.require(need.bounded_variance(problem))
    return hypotheses


@theorem("Accelerated SGD")
def accelerated(problem: Problem, step_size: float) -> Claim:
    """Momentum turns the rate ημ into √(ημ), and raises the floor to order √η.

    Setting: F is μ-strongly convex and L-smooth, unconstrained; the variance is at most s².
    Hypotheses: η ≤ 1/L.
    Method: `nesterov` with the step η and the momentum (1 − √(ημ))/(1 + √(ημ)).
    Guarantee: E[F(xᵗ) − F*] ≤ (1 − √(ημ))ᵗ(Δ₀ + μR²/2) + s²√(η/μ)(1 + ηL)/2.
    Tightness: the floor is within a factor of 2 on ½x² with η = 1.
    Source: Aybat, Fallah, Gürbüzbalaban and Ozdaglar, 2019.

    Args:
        problem: from `jsgd.problems`.
        step_size: η, above 0.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
    >>> claim = accelerated(problem, 0.1)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    gap ≤ 0.443 at t = 100
    """
    eta = checks.positive("step_size", step_size)
    k = vouched_constants(problem)
    hypotheses = _setting(problem)
    hypotheses.require(
        need.known_minimiser(problem), need.at_most("step_size", eta, 1 / k.L, "1/L")
    )
    rate = max(0.0, 1 - math.sqrt(eta * k.mu))
    floor = k.variance * math.sqrt(eta / k.mu) * (1 + eta * k.L) / 2
    return Claim(
        problem,
        nesterov(eta, critical_momentum(eta, k.mu)),
        lambda t: rate**t * (k.initial_gap + k.mu * k.initial_distance**2 / 2) + floor,
        "gap",
        hypotheses,
        iterate=nesterov_iterate,
        parameters={"floor": floor},
    )


@theorem(
    "Multistage accelerated SGD", arguments=lambda step, steps: {"first_stage": max(1, steps // 10)}
)
def multistage(problem: Problem, first_stage: int, stages: int = 5) -> Claim:
    """Restarting Nesterov's method with shrinking steps is optimal in both the bias and the noise.

    Setting: that of `accelerated`; κ = L/μ.
    Hypotheses: none beyond the setting. The bound is asserted at the end of each stage.
    Method: `multistage_nesterov`, with n₁ = `first_stage` steps in stage 1.
    Guarantee: E[F − F*] ≤ 2·exp(−n₁/√κ)·Δ₀/4ᵏ⁻¹ + s²√κ/(2ᵏ⁻¹L) at the end of stage k.
    Tightness: within a factor of 2 at the end of stage 1, on ½x².
    Source: Aybat, Fallah, Gürbüzbalaban and Ozdaglar, 2019.

    Args:
        problem: from `jsgd.problems`.
        first_stage: the steps in stage 1.
        stages: the number of stages.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
    >>> claim = multistage(problem, 10)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([30])[0]:.3g} at t = 30")
    gap ≤ 0.508 at t = 30
    """
    first = checks.integer("first_stage", first_stage, 1)
    count = checks.integer("stages", stages, 1, MAX_STAGES)
    k = vouched_constants(problem)
    hypotheses = _setting(problem)
    lengths = stage_lengths(k.mu, k.L, first, count)
    root = math.sqrt(k.L / k.mu)
    hypotheses.require(ends_in_time(lengths))
    ends = np.cumsum(lengths)

    def bound(t: Floats) -> Floats:
        halving = 0.5 ** np.searchsorted(ends, t)
        return (
            2 * math.exp(-first / root) * k.initial_gap * halving**2
            + k.variance * root * halving / k.L
        )

    method = multistage_nesterov(k.mu, k.L, first, count)
    return Claim(problem, method, bound, "gap", hypotheses, at=ends, iterate=nesterov_iterate)


@theorem("SGD with momentum")
def momentum_average(problem: Problem, step_size: float, momentum: float = 0.5) -> Claim:
    """The heavy ball does as well as SGD with its effective step, up to a term in the first gap.

    Setting: F is convex and L-smooth, unconstrained; the variance is at most s²; γ = η/(1 − ω).
    Hypotheses: γ ≤ 1/L.
    Method: `heavy_ball` with the step η and the momentum ω; the mean of x⁰..xᵗ.
    Guarantee: E[F(average) − F*] ≤ (R²/(2γ) + ωΔ₀/(1 − ω))/(t + 1) + γs²/2.
    Tightness: approached on a nearly linear F, with small steps.
    Source: after Ghadimi, Feyzmahdavian and Johansson, 2015, with noise added.

    Args:
        problem: from `jsgd.problems`.
        step_size: η, above 0.
        momentum: ω, from 0 to below 1.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
    >>> claim = momentum_average(problem, 0.1)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    gap_of_average ≤ 0.274 at t = 100
    """
    eta = checks.positive("step_size", step_size)
    method = heavy_ball(eta, momentum)
    k = vouched_constants(problem)
    hypotheses = need.require(
        need.unbiased(problem),
        need.convex(problem),
        need.smooth(problem),
        need.unconstrained(problem),
    )
    limit = need.at_most("step_size", eta, (1 - momentum) / k.L, "(1 − ω)/L")
    hypotheses.require(
        need.bounded_variance(problem),
        need.known_minimiser(problem),
        need.known_gap(problem),
        limit,
    )
    gamma = eta / (1 - momentum)
    head = k.initial_distance**2 / (2 * gamma) + momentum * k.initial_gap / (1 - momentum)
    return Claim(
        problem,
        method,
        lambda t: head / (t + 1) + gamma * k.variance / 2,
        "gap_of_average",
        hypotheses,
    )
