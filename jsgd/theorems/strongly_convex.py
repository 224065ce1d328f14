"""SGD on strongly convex problems."""

import itertools
from collections.abc import Callable

import numpy as np

from jsgd import assumptions as need
from jsgd import schedules
from jsgd._core import checks
from jsgd._core.precision import EPSILON
from jsgd._core.types import Floats
from jsgd.assumptions import Hypotheses, Hypothesis
from jsgd.claims import Claim
from jsgd.problems import Problem
from jsgd.theorems.decorator import theorem
from jsgd.theorems.tools import over_mu, sgd_limit, step_sizes, vouched_constants
from jsgd.transforms.descent import sgd


def smooth_setting(
    problem: Problem, start: Callable[[Problem], Hypothesis] = need.known_gap
) -> Hypotheses:
    hypotheses = need.require(
        need.unbiased(problem),
        need.strongly_convex(problem),
        need.smooth(problem),
        need.unconstrained(problem),
    )
    hypotheses.require(need.noise_pair(problem), start(problem))
    return hypotheses


def best_pair(
    problem: Problem, step_size: float, hypotheses: Hypotheses, name: str = "step_size"
) -> tuple[float, float]:
    """The least σ² among the pairs that allow this step: c = 1/(ηL), since σ²(c) decreases."""
    k = vouched_constants(problem)
    formula = f"1/(Lc) with c = {k.c_min:.4g}"
    hypotheses.require(need.at_most(name, step_size, 1 / (k.L * k.c_min), formula))
    c = 1 / (step_size * k.L)
    sigma2 = k.frontier.sigma2(c)
    if sigma2 == np.inf:
        hypotheses.require(Hypothesis(f"{name} must be strictly below {formula}", False))
    return sigma2, c


@theorem("Chen, Theorem 1")
def fixed_step(problem: Problem, step_size: float) -> Claim:
    """A fixed step converges linearly, down to a floor that is proportional to it.

    Setting: F is μ-strongly convex and L-smooth, unconstrained; E‖g‖² ≤ σ² + c‖∇F‖².
    Hypotheses: η ≤ 1/(Lc). The pair (σ², c) is the best one that is valid for this η.
    Method: SGD with the step η.
    Guarantee: E[F(xᵗ) − F*] ≤ ηLσ²/(2μ) + (1 − ημ)ᵗΔ₀.
    Tightness: attained on ½x² with additive noise and η = 1.
    Source: T. Chen, Distributed Optimization for Machine Learning, lecture 8, Theorem 1.

    Args:
        problem: from `jsgd.problems`.
        step_size: η, above 0.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
    >>> claim = fixed_step(problem, 0.1)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    gap ≤ 0.4 at t = 100
    """
    eta = checks.positive("step_size", step_size)
    k = vouched_constants(problem)
    hypotheses = smooth_setting(problem)
    sigma2, c = best_pair(problem, eta, hypotheses)
    floor = eta * k.L * sigma2 / (2 * k.mu)
    rate = max(0.0, 1 - eta * k.mu)
    return Claim(
        problem,
        sgd(eta),
        lambda t: floor + rate**t * k.initial_gap,
        "gap",
        hypotheses,
        limit=sgd_limit(problem, eta, "gap"),
        parameters={"sigma2": sigma2, "c": c, "floor": floor},
    )


@theorem("Chen, Theorem 2", natural_step=over_mu(0.99))
def diminishing_step(problem: Problem, theta: float) -> Claim:
    """Steps θ/(t + 1) bring the squared distance down as 1/t.

    Setting: F is μ-strongly convex; E‖g‖² ≤ G² at every iterate, as on a ball.
    Hypotheses: θ > 1/(2μ).
    Method: projected SGD with ηₜ = θ/(t + 1).
    Guarantee: E‖xᵗ − x*‖² ≤ γ·2θ²G²/((2μθ − 1)(t + 1)), with γ = 1 if μθ ≤ 11/6, else 9/8.
    Tightness: the factor 9/8, which the lecture lacks, is sharp at μθ = t = 2.
    Source: T. Chen, lecture 8, Theorem 2, corrected.

    Args:
        problem: from `jsgd.problems`.
        theta: θ, above 0.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0).on_ball(2.0)
    >>> claim = diminishing_step(problem, 1.0)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    sq_distance ≤ 1.31 at t = 100
    """
    theta = checks.positive("theta", theta)
    k = vouched_constants(problem)
    hypotheses = need.require(
        need.unbiased(problem), need.strongly_convex(problem), need.no_penalty(problem)
    )
    G2 = k.second_moment_along(theta)
    hypotheses.require(
        need.bounded_gradients(problem, theta),
        need.measurable(problem, "sq_distance"),
        need.above("theta", theta, 1 / (2 * k.mu), "1/(2μ)"),
    )
    m = k.mu * theta
    schedule = schedules.inverse_time(theta)
    C = (1 if m <= 11 / 6 else 9 / 8) * 2 * theta**2 * G2 / (2 * m - 1)
    limit = sgd_limit(problem, schedule, "sq_distance")
    return Claim(
        problem, sgd(schedule), lambda t: C / (t + 1), "sq_distance", hypotheses, limit=limit
    )


def valid_pairs(problem: Problem, c_max: float, count: int) -> tuple[Floats, Floats]:
    """σ² and c for pairs from c_min up to, but not including, `c_max`."""
    k = vouched_constants(problem)
    c = k.c_min + (c_max - k.c_min) * np.append(0, np.geomspace(1e-6, 0.99, count - 1))
    sigma2 = np.array([k.frontier.sigma2(value) for value in c])
    return sigma2[sigma2 < np.inf], c[sigma2 < np.inf]


@theorem("Theorem 1, sharp form")
def fixed_step_sharp(problem: Problem, step_size: float) -> Claim:
    """Theorem 1 with nothing given away, for twice the range of steps.

    Setting: that of `fixed_step`. Let q = 2 − ηLc and Φ = ηLσ²/(2μq).
    Hypotheses: η < 2/(Lc). The pair (σ², c) is chosen to make Φ small.
    Method: SGD with the step η.
    Guarantee: E[F(xᵗ) − F*] ≤ Φ + (1 − qημ)ᵗ(Δ₀ − Φ).
    Tightness: an equality at every t on ½μx² with additive noise, and for 1-D streaming.
    Source: the proof of T. Chen, lecture 8, Theorem 1, without its last simplification.

    Args:
        problem: from `jsgd.problems`.
        step_size: η, above 0.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
    >>> claim = fixed_step_sharp(problem, 0.1)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    gap ≤ 0.25 at t = 100
    """
    eta = checks.positive("step_size", step_size)
    k = vouched_constants(problem)
    hypotheses = smooth_setting(problem)
    limit = 2 / (k.L * k.c_min) * (1 - 1e-9)
    hypotheses.require(need.at_most("step_size", eta, limit, "just under 2/(Lc)"))
    sigma2, c = valid_pairs(problem, 2 / (eta * k.L), 200)
    q = 2 - eta * k.L * c
    best = np.argmin(sigma2 / q)
    floor = eta * k.L * sigma2[best] / (2 * k.mu * q[best])
    gain = min(1.0, q[best] * eta * k.mu)

    def bound(t: Floats) -> Floats:
        # In logarithms, since 1 − (1 − gain)ᵗ would cancel. The rate itself is known to 4ε.
        exponent = t * np.log1p(-gain * (1 - 4 * EPSILON))
        return -np.expm1(exponent) * floor + np.exp(exponent) * k.initial_gap

    chosen = {"sigma2": sigma2[best], "c": c[best], "floor": floor}
    limit_on_gap = sgd_limit(problem, eta, "gap")
    return Claim(problem, sgd(eta), bound, "gap", hypotheses, limit=limit_on_gap, parameters=chosen)


def shifted_setting(
    problem: Problem, theta: float, offset: float | None, start: Callable[[Problem], Hypothesis]
) -> tuple[Hypotheses, float, float]:
    """For steps θ/(t + t₀) with μθ > 1 and t₀ ≥ θLc: the hypotheses, t₀ and σ²."""
    theta = checks.positive("theta", theta)
    k = vouched_constants(problem)
    offset = None if offset is None else checks.positive("offset", offset)
    hypotheses = smooth_setting(problem, start)
    hypotheses.require(need.above("theta", theta, 1 / k.mu, "1/μ"))
    if offset is None:
        offset = theta * k.L * k.frontier.usable_c
    sigma2, _ = best_pair(problem, theta / offset, hypotheses, "theta/offset")
    return hypotheses, offset, sigma2


@theorem("Theorem 2, unprojected", natural_step=over_mu(2))
def diminishing_step_unprojected(
    problem: Problem, theta: float, offset: float | None = None
) -> Claim:
    """The 1/t rate with no ball, from a first step that is small enough to be stable.

    Setting: that of `fixed_step`.
    Hypotheses: θ > 1/μ, and t₀ = `offset` ≥ θLc. The default t₀ is a valid one.
    Method: SGD with ηₜ = θ/(t + t₀).
    Guarantee: E‖xᵗ − x*‖² ≤ max{θ²σ²/(μθ − 1), t₀R²}/(t + t₀).
    Tightness: within a factor of about 2 on ½x², for large θ.
    Source: the induction of T. Chen, lecture 8, Theorem 2, under the noise model of Theorem 1.

    Args:
        problem: from `jsgd.problems`.
        theta: θ, above 0.
        offset: t₀, above 0.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
    >>> claim = diminishing_step_unprojected(problem, 2.0)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    sq_distance ≤ 0.148 at t = 100
    """
    hypotheses, t0, sigma2 = shifted_setting(problem, theta, offset, need.known_minimiser)
    k = vouched_constants(problem)
    method = sgd(schedules.inverse_time(theta, t0))
    C = max(theta**2 * sigma2 / (k.mu * theta - 1), t0 * k.initial_distance**2)
    chosen = {"offset": t0, "sigma2": sigma2}
    return Claim(
        problem, method, lambda t: C / (t + t0), "sq_distance", hypotheses, parameters=chosen
    )


@theorem("Diminishing step: gap", natural_step=over_mu(2))
def diminishing_step_gap(problem: Problem, theta: float, offset: float | None = None) -> Claim:
    """The same shifted steps bring the gap down as 1/t.

    Setting: that of `fixed_step`.
    Hypotheses: θ > 1/μ, and t₀ = `offset` ≥ θLc. The default t₀ is a valid one.
    Method: SGD with ηₜ = θ/(t + t₀).
    Guarantee: E[F(xᵗ) − F*] ≤ max{θ²Lσ²/(2(μθ − 1)), t₀Δ₀}/(t + t₀).
    Tightness: within a factor of about 2 on ½x², for large θ.
    Source: Bottou, Curtis and Nocedal, 2018, Theorem 4.7.

    Args:
        problem: from `jsgd.problems`.
        theta: θ, above 0.
        offset: t₀, above 0.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
    >>> claim = diminishing_step_gap(problem, 2.0)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    gap ≤ 0.185 at t = 100
    """
    hypotheses, t0, sigma2 = shifted_setting(problem, theta, offset, need.known_gap)
    k = vouched_constants(problem)
    method = sgd(schedules.inverse_time(theta, t0))
    C = max(theta**2 * k.L * sigma2 / (2 * (k.mu * theta - 1)), t0 * k.initial_gap)
    chosen = {"offset": t0, "sigma2": sigma2}
    return Claim(problem, method, lambda t: C / (t + t0), "gap", hypotheses, parameters=chosen)


@theorem("Robbins–Monro root finding")
def root_finding(problem: Problem, schedule: schedules.Schedule | float) -> Claim:
    """Stochastic approximation finds the root of h = E g, if h pushes towards it.

    Setting: ⟨h(x), x − x*⟩ ≥ μ‖x − x*‖², ‖h(x)‖ ≤ L‖x − x*‖, and E‖g‖² ≤ σ² + c‖h‖².
    Hypotheses: μ > 0; unconstrained. Unbiasedness alone is not enough: h(x) = −x diverges.
    Method: x ← x − ηₜg, under any schedule.
    Guarantee: E‖xᵗ − x*‖² ≤ uₜ, with u₀ = R² and uₜ₊₁ = (1 − 2μηₜ + cL²ηₜ²)uₜ + ηₜ²σ².
    Tightness: an equality for a rotation and scaling with additive noise.
    Source: T. Chen, lecture 8, with the missing hypothesis added; derived by expanding the square.

    Args:
        problem: from `jsgd.problems`.
        schedule: ηₜ: a schedule, or one positive number.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
    >>> claim = root_finding(problem, 0.05)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    sq_distance ≤ 0.0873 at t = 100
    """
    eta = schedules.as_schedule("schedule", schedule)
    k = vouched_constants(problem)
    hypotheses = need.require(
        need.unbiased(problem),
        Hypothesis("h must be strongly monotone, with a known μ > 0", bool(k.mu)),
        need.smooth(problem),
        need.unconstrained(problem),
    )
    hypotheses.require(need.noise_pair(problem), need.known_minimiser(problem))
    c = k.frontier.usable_c
    sigma2 = k.frontier.sigma2(c)
    turning = c * k.L**2 - k.mu**2

    def bound(t: Floats) -> Floats:
        sizes = step_sizes(eta, int(t.max()))
        factors = (1 - k.mu * sizes) ** 2 + max(turning, 0.0) * sizes**2  # this form cannot cancel
        terms = zip(factors.tolist(), (sigma2 * sizes**2).tolist(), strict=True)
        u = itertools.accumulate(terms, lambda u, s: s[0] * u + s[1], initial=k.initial_distance**2)
        return np.fromiter(u, float)[t.astype(int)]

    return Claim(problem, sgd(eta), bound, "sq_distance", hypotheses)
