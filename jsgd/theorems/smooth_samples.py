"""Results that use the smoothness of each sample's loss, and the noise at the minimiser alone."""

import math

import numpy as np

from jsgd import assumptions as need
from jsgd._core import checks
from jsgd._core.hypotheses import Given
from jsgd.assumptions import Hypotheses, Hypothesis
from jsgd.claims import Claim
from jsgd.problems import Problem
from jsgd.problems.quadratics.models import NoisyQuadraticAnalysis, StreamingAnalysis
from jsgd.theorems.decorator import theorem
from jsgd.theorems.tools import vouched_constants
from jsgd.transforms.descent import sgd
from jsgd.transforms.polyak import stochastic_polyak


def smooth_sample_setting(problem: Problem, *more: Given) -> Hypotheses:
    hypotheses = need.require(need.smooth_samples(problem), need.unconstrained(problem), *more)
    hypotheses.require(need.known_minimiser(problem))
    return hypotheses


def _expected_smoothness(problem: Problem, eta: float, factor: int, *more: Given) -> Hypotheses:
    k = vouched_constants(problem)
    hypotheses = smooth_sample_setting(problem, need.unbiased(problem), *more)
    smoothness = (1 - k.beta) * k.L + k.beta * k.L_max
    limit = need.at_most("step_size", eta, 1 / (factor * smoothness), f"1/({factor}𝓛)")
    hypotheses.require(need.noise_at_optimum(problem), limit)
    return hypotheses


@theorem("Expected smoothness")
def expected_smoothness(problem: Problem, step_size: float) -> Claim:
    """Linear convergence to a floor set by the noise at x*, with no bound on the noise elsewhere.

    Setting: each fᵢ is convex and L_max-smooth, F is μ-strongly convex; 𝓛 = (1 − β)L + βL_max.
    Hypotheses: η ≤ 1/(2𝓛); unconstrained.
    Method: SGD with the step η.
    Guarantee: E‖xᵗ − x*‖² ≤ (1 − ημ)ᵗR² + 2ηβσ*²/μ.
    Tightness: the floor is within a factor of 2(2 − η) on ½x².
    Source: Gower, Loizou, Qian, Sailanbayev, Shulgin and Richtárik, 2019.

    Args:
        problem: from `jsgd.problems`.
        step_size: η, above 0.

    >>> import jsgd
    >>> problem = jsgd.problems.least_squares([[1.0], [2.0]], [1.0, -1.0], l2=1.0)
    >>> claim = expected_smoothness(problem, 0.05)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    sq_distance ≤ 0.0472 at t = 100
    """
    eta = checks.positive("step_size", step_size)
    k = vouched_constants(problem)
    hypotheses = _expected_smoothness(problem, eta, 2, need.strongly_convex(problem))
    floor = 2 * eta * k.variance_at_optimum / k.mu
    return Claim(
        problem,
        sgd(eta),
        lambda t: (1 - eta * k.mu) ** t * k.initial_distance**2 + floor,
        "sq_distance",
        hypotheses,
        parameters={"floor": floor},
    )


@theorem("Expected smoothness, convex")
def expected_smoothness_convex(problem: Problem, step_size: float) -> Claim:
    """The natural result for least squares with no ball and no strong convexity.

    Setting: each fᵢ is convex and L_max-smooth; 𝓛 = (1 − β)L + βL_max.
    Hypotheses: η ≤ 1/(4𝓛); unconstrained.
    Method: SGD with the step η; the mean of x⁰..xᵗ.
    Guarantee: E[F(average) − F*] ≤ R²/(η(t + 1)) + 2ηβσ*².
    Tightness: loose by a small factor on quadratics.
    Source: Garrigos and Gower, Handbook of Convergence Theorems for (Stochastic) Gradient Methods.

    Args:
        problem: from `jsgd.problems`.
        step_size: η, above 0.

    >>> import jsgd
    >>> problem = jsgd.problems.least_squares([[1.0], [2.0]], [1.0, -1.0], l2=1.0)
    >>> claim = expected_smoothness_convex(problem, 0.05)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    gap_of_average ≤ 0.169 at t = 100
    """
    eta = checks.positive("step_size", step_size)
    k = vouched_constants(problem)
    hypotheses = _expected_smoothness(problem, eta, 4)
    hypotheses.require(need.measurable(problem, "gap"))
    floor = 2 * eta * k.variance_at_optimum
    return Claim(
        problem,
        sgd(eta),
        lambda t: k.initial_distance**2 / (eta * (t + 1)) + floor,
        "gap_of_average",
        hypotheses,
    )


@theorem("Averaged least squares")
def averaged_least_squares(problem: Problem) -> Claim:
    """A constant step with averaging gives 1/t on least squares, whatever the conditioning.

    Setting: `streaming_regression` with label variance v; r² = tr H + 2L.
    Hypotheses: a batch of 1; unconstrained.
    Method: SGD with η = 1/(4r²); the mean of x⁰..xᵗ.
    Guarantee: E[F(average) − F*] ≤ 2(√(vd) + rR)²/(t + 1).
    Tightness: the noise term is about 3.6 times its true limit, which is a little above vd/(2t).
    Source: Bach and Moulines, 2013.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> problem = jsgd.problems.streaming_regression([1.0, 2.0], noise=1.0)
    >>> claim = averaged_least_squares(problem)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    gap_of_average ≤ 0.526 at t = 100
    """
    single = isinstance(problem, Problem) and problem.constants.exact_beta == 1
    streaming = isinstance(getattr(problem, "analysis", None), StreamingAnalysis) and single
    hypotheses = need.require(
        Hypothesis("the problem must be streaming_regression, with a batch of 1", streaming),
        need.smooth(problem),
        need.unconstrained(problem),
    )
    assert isinstance(problem.analysis, StreamingAnalysis)
    k = vouched_constants(problem)
    h = problem.analysis.hessian.values
    r2 = float(h.sum()) + 2 * k.L
    scale = (
        2
        * (math.sqrt(2 * problem.analysis.minimum * len(h)) + math.sqrt(r2) * k.initial_distance)
        ** 2
    )
    chosen = {"step_size": 1 / (4 * r2)}
    return Claim(
        problem,
        sgd(1 / (4 * r2)),
        lambda t: scale / (t + 1),
        "gap_of_average",
        hypotheses,
        parameters=chosen,
    )


def averaging_limit(problem: Problem) -> float:
    """tr(H⁻¹Σ)/(2B): the limit of t·E[F(average) − F*] on a noisy quadratic.

    The steps are θ/(t + 1)^p with ½ < p < 1 (Polyak and Juditsky, 1992). A limit is no bound, so
    it gets no verdict.

    Args:
        problem: from `jsgd.problems`.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
    >>> averaging_limit(problem)
    0.625
    """
    analysis = problem.analysis
    if (
        not isinstance(analysis, NoisyQuadraticAnalysis)
        or not analysis.mu
        or analysis.noise is None
    ):
        raise checks.refuse(
            "problem", "a quadratic with μ > 0 and noise of finite variance", problem
        )
    return (
        vouched_constants(problem).beta
        * float(np.sum(analysis.noise_by_direction / analysis.hessian.values))
        / 2
    )


@theorem("Stochastic Polyak step")
def polyak_step(problem: Problem, step_size: float) -> Claim:
    """The Polyak step needs no constants, and converges linearly where the model interpolates.

    Setting: each fᵢ is convex, L_max-smooth and non-negative; F is μ-strongly convex.
    Hypotheses: unconstrained. Let h = min{1/L_max, η_max}, where η_max is `step_size`.
    Method: `stochastic_polyak`: ηₜ = min{2fᵢ(x)/‖∇fᵢ(x)‖², η_max}.
    Guarantee: E‖xᵗ − x*‖² ≤ (1 − μh)ᵗR² + 2η_max·F*/(μh).
    Tightness: attained on rows that are each zero or a unit vector.
    Source: Loizou, Vaswani, Laradji and Lacoste-Julien, 2021, with 0 in place of inf fᵢ.

    Args:
        problem: from `jsgd.problems`.
        step_size: η_max, the cap on the step.

    >>> import jsgd
    >>> problem = jsgd.problems.least_squares([[1.0], [2.0]], [1.0, -1.0], l2=1.0)
    >>> claim = polyak_step(problem, 0.1)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    sq_distance ≤ 0.265 at t = 100
    """
    cap = checks.positive("step_size", step_size)
    k = vouched_constants(problem)
    non_negative = Hypothesis(
        "every sample's loss must be non-negative", problem.constants.non_negative
    )
    hypotheses = smooth_sample_setting(
        problem, need.unbiased(problem), need.strongly_convex(problem), non_negative
    )
    assert problem.constants.optimum is not None
    gain = min(1.0, k.mu * min(1 / k.L_max, cap))
    floor = 2 * cap * problem.constants.optimum.upper / gain
    return Claim(
        problem,
        stochastic_polyak(cap),
        lambda t: (1 - gain) ** t * k.initial_distance**2 + floor,
        "sq_distance",
        hypotheses,
        parameters={"floor": floor},
    )
