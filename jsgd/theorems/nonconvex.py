"""Small gradients, without convexity."""

import jax
import numpy as np

from jsgd import assumptions as need
from jsgd import schedules
from jsgd._core import checks
from jsgd._core.types import Floats
from jsgd.assumptions import Hypotheses, Hypothesis
from jsgd.claims import Claim
from jsgd.problems import Problem
from jsgd.theorems.decorator import theorem
from jsgd.theorems.strongly_convex import best_pair
from jsgd.theorems.tools import running_sum, step_sizes, vouched_constants
from jsgd.transforms.descent import sgd


def height_of(problem: Problem, hypotheses: Hypotheses) -> float:
    """F(x⁰) − F_inf."""
    k = problem.constants
    height = k.initial_gap
    if height is None and isinstance(problem, Problem) and k.lower_bound is not None:
        height = None if k.initial_value is None else k.initial_value - k.lower_bound
    hypotheses.require(Hypothesis("F must be known, with a lower bound", height is not None))
    return height or 0.0


def _setting(problem: Problem, name: str, first_step: float) -> tuple[Hypotheses, float, float]:
    """The hypotheses, F(x⁰) − F_inf, and σ²."""
    hypotheses = need.require(
        need.unbiased(problem), need.smooth(problem), need.unconstrained(problem)
    )
    hypotheses.require(need.noise_pair(problem))
    height = height_of(problem, hypotheses)
    return hypotheses, height, best_pair(problem, first_step, hypotheses, name)[0]


@theorem("Non-convex, fixed step")
def nonconvex_fixed_step(problem: Problem, step_size: float) -> Claim:
    """The mean squared gradient falls as 1/t, down to a floor that is proportional to the step.

    Setting: F is L-smooth and at least F_inf, unconstrained; E‖g‖² ≤ σ² + c‖∇F‖².
    Hypotheses: η ≤ 1/(Lc).
    Method: SGD with the step η.
    Guarantee: the mean of E‖∇F(xᵏ)‖² over k < t is at most 2(F(x⁰) − F_inf)/(ηt) + ηLσ².
    Tightness: attained on ½x² with additive noise and η = 1.
    Source: Bottou, Curtis and Nocedal, 2018, Theorem 4.8.

    Args:
        problem: from `jsgd.problems`.
        step_size: η, above 0.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
    >>> claim = nonconvex_fixed_step(problem, 0.1)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    mean_sq_grad_norm ≤ 1.3 at t = 100
    """
    eta = checks.positive("step_size", step_size)
    hypotheses, height, sigma2 = _setting(problem, "step_size", eta)
    floor = eta * vouched_constants(problem).L * sigma2

    def bound(t: Floats) -> Floats:
        return np.where(t > 0, 2 * height / (eta * t) + floor, np.inf)

    return Claim(
        problem, sgd(eta), bound, "mean_sq_grad_norm", hypotheses, parameters={"floor": floor}
    )


@theorem("Non-convex, diminishing step")
def nonconvex_diminishing_step(problem: Problem, theta: float, power: float = 0.5) -> Claim:
    """With steps that shrink but do not sum, the step-weighted squared gradient tends to 0.

    Setting: that of `nonconvex_fixed_step`.
    Hypotheses: θ ≤ 1/(Lc).
    Method: SGD with ηₜ = θ/(t + 1)^power.
    Guarantee: Σηₖ·E‖∇F(xᵏ)‖²/Σηₖ ≤ (2(F(x⁰) − F_inf) + Lσ²Σηₖ²)/Σηₖ, over k = 0..t.
    Tightness: approached on ½x² with θ = 1.
    Source: Bottou, Curtis and Nocedal, 2018, in the proof of Theorem 4.10.

    Args:
        problem: from `jsgd.problems`.
        theta: θ, above 0.
        power: the exponent, 0 or above.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
    >>> claim = nonconvex_diminishing_step(problem, 0.2)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    weighted_sq_grad_norm ≤ 1.78 at t = 100
    """
    theta = checks.positive("theta", theta)
    growth = schedules.polynomial(power)
    hypotheses, height, sigma2 = _setting(problem, "theta", theta)

    def eta(t: jax.Array) -> jax.Array:
        return theta / growth(t)

    def bound(t: Floats) -> Floats:
        sizes = step_sizes(eta, int(t.max()) + 1)
        return (
            2 * height + vouched_constants(problem).L * sigma2 * running_sum(sizes**2, t)
        ) / running_sum(sizes, t)

    return Claim(problem, sgd(eta), bound, "weighted_sq_grad_norm", hypotheses, average=eta)


@theorem("SGD under PL")
def pl_fixed_step(problem: Problem, step_size: float) -> Claim:
    """The PL inequality gives the linear rate of strong convexity, with no convexity at all.

    Setting: F is L-smooth, unconstrained; ‖∇F‖² ≥ 2μ(F − F*) with μ = `pl`; E‖g‖² ≤ σ² + c‖∇F‖².
    Hypotheses: η ≤ 1/(Lc).
    Method: SGD with the step η.
    Guarantee: E[F(xᵗ) − F*] ≤ ηLσ²/(2μ) + (1 − ημ)ᵗΔ₀.
    Tightness: attained on ½x² with additive noise and η = 1.
    Source: after Karimi, Nutini and Schmidt, 2016.

    Args:
        problem: from `jsgd.problems`.
        step_size: η, above 0.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
    >>> claim = pl_fixed_step(problem, 0.1)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    gap ≤ 0.4 at t = 100
    """
    eta = checks.positive("step_size", step_size)
    k = vouched_constants(problem)
    hypotheses = need.require(
        need.unbiased(problem), need.smooth(problem), need.unconstrained(problem)
    )
    hypotheses.require(
        need.polyak_lojasiewicz(problem), need.noise_pair(problem), need.known_gap(problem)
    )
    sigma2, _ = best_pair(problem, eta, hypotheses)
    floor = eta * k.L * sigma2 / (2 * k.pl)
    rate = max(0.0, 1 - eta * k.pl)
    return Claim(
        problem,
        sgd(eta),
        lambda t: floor + rate**t * k.initial_gap,
        "gap",
        hypotheses,
        parameters={"floor": floor},
    )
