"""Workers that communicate less than all of every gradient."""

import numpy as np
import optax

from jsgd import assumptions as need
from jsgd._core import checks
from jsgd._core.hypotheses import Hypothesis
from jsgd._core.types import Floats
from jsgd.claims import Claim
from jsgd.problems.problem import Problem
from jsgd.theorems.decorator import theorem
from jsgd.theorems.nonconvex import height_of
from jsgd.theorems.strongly_convex import smooth_setting
from jsgd.theorems.tools import vouched_constants
from jsgd.transforms.compression import top_k
from jsgd.transforms.descent import sgd
from jsgd.transforms.distributed import error_feedback, local_sgd


def _same_data(problem: Problem) -> Hypothesis:
    is_shared = isinstance(problem, Problem) and problem.sampler.shards is None
    return Hypothesis("it must be one problem, whose workers draw from the same data", is_shared)


@theorem("Local SGD")
def local_steps(problem: Problem, step_size: float, period: int = 10) -> Claim:
    """M workers divide the floor by M, and averaging only every τ steps adds a term in η².

    Setting: F is μ-strongly convex and L-smooth, unconstrained; M workers draw from the same data,
        each with a variance of at most s².
    Hypotheses: η ≤ 1/(4L); M ≥ 2.
    Method: `local_sgd` with the step η and the period τ; the mean over the workers.
    Guarantee: E‖xᵗ − x*‖² ≤ (1 − ημ)ᵗR² + 2ηs²/(μM) + 2Lη²(τ − 1)s²/μ.
    Tightness: for τ = 1 the floor is within a factor of 4 on ½x².
    Source: Khaled, Mishchenko and Richtárik, 2020.

    Args:
        problem: from `jsgd.problems`.
        step_size: η, above 0.
        period: τ, the steps for each round.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0).across(4)
    >>> claim = local_steps(problem, 0.05)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    sq_distance ≤ 0.422 at t = 100
    """
    eta = checks.positive("step_size", step_size)
    method = local_sgd(eta, period)
    k = vouched_constants(problem)
    several = Hypothesis("there must be several workers", problem.workers > 1, "use across")
    hypotheses = need.require(several, _same_data(problem))
    hypotheses.require(smooth_setting(problem, need.known_minimiser))
    hypotheses.require(
        need.bounded_variance(problem), need.at_most("step_size", eta, 1 / (4 * k.L), "1/(4L)")
    )
    floor = 2 * eta * k.variance / k.mu * (1 / problem.workers + k.L * eta * (period - 1))
    return Claim(
        problem,
        method,
        lambda t: (1 - eta * k.mu) ** t * k.initial_distance**2 + floor,
        "sq_distance",
        hypotheses,
        parameters={"floor": floor},
    )


@theorem("Error feedback")
def compressed_steps(problem: Problem, step_size: float, kept: int = 1) -> Claim:
    """With error feedback, sending k of d coordinates costs only a term in η².

    Setting: F is L-smooth and at least F_inf, unconstrained; any workers draw from the same data,
        each with a variance of at most s²; δ = k/d.
    Hypotheses: η ≤ δ/(4L).
    Method: `error_feedback` around SGD with the step η, and `top_k`.
    Guarantee: the mean of E‖∇F(xᵏ)‖² over k < t is at most 4(F(x⁰) − F_inf)/(ηt) + 2ηLs² + 4(1 −
        δ)η²L²s²/δ.
    Tightness: loose by a factor of about 4 on ½x².
    Source: after Stich and Karimireddy, 2019.

    Args:
        problem: from `jsgd.problems`.
        step_size: η, above 0.
        kept: k, the coordinates that are sent.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
    >>> claim = compressed_steps(problem, 0.03)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    mean_sq_grad_norm ≤ 3.93 at t = 100
    """
    eta = checks.positive("step_size", step_size)
    method = error_feedback(sgd(eta), top_k(kept))
    k = vouched_constants(problem)
    hypotheses = need.require(
        _same_data(problem),
        need.unbiased(problem),
        need.smooth(problem),
        need.unconstrained(problem),
    )
    share = min(1.0, kept / optax.tree.size(problem.x0))
    hypotheses.require(
        need.bounded_variance(problem), need.at_most("step_size", eta, share / (4 * k.L), "δ/(4L)")
    )
    height = height_of(problem, hypotheses)
    floor = 2 * eta * k.L * k.variance * (1 + 2 * (1 - share) * eta * k.L / share)

    def bound(t: Floats) -> Floats:
        return np.where(t > 0, 4 * height / (eta * t) + floor, np.inf)

    chosen = {"floor": floor, "workers": problem.workers}
    return Claim(problem, method, bound, "mean_sq_grad_norm", hypotheses, parameters=chosen)
