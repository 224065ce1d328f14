"""Proximal SGD, for a smooth F with a non-smooth term or a domain."""

from jsgd import assumptions as need
from jsgd._core import checks
from jsgd.claims import Claim
from jsgd.problems.problem import Problem
from jsgd.theorems.decorator import theorem
from jsgd.theorems.tools import vouched_constants
from jsgd.transforms.proximal import proximal_sgd


@theorem("Proximal SGD")
def proximal_step(problem: Problem, step_size: float) -> Claim:
    """A proximal step converges as a plain one does, whatever the non-smooth term.

    Setting: F is μ-strongly convex and L-smooth, with any convex term or domain; the variance is at
        most s².
    Hypotheses: η ≤ 1/L.
    Method: `proximal_sgd` with the step η.
    Guarantee: E‖xᵗ − x*‖² ≤ (1 − ημ)²ᵗR² + ηs²/(μ(2 − ημ)).
    Tightness: attained in the limit on ½x² with additive noise.
    Source: after Rosasco, Villa and Vũ, 2014.

    Args:
        problem: from `jsgd.problems`.
        step_size: η, above 0.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0).with_l1(0.5)
    >>> claim = proximal_step(problem, 0.1)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    sq_distance ≤ 0.105 at t = 100
    """
    eta = checks.positive("step_size", step_size)
    k = vouched_constants(problem)
    hypotheses = need.require(
        need.unbiased(problem), need.smooth(problem), need.strongly_convex(problem)
    )
    hypotheses.require(
        need.bounded_variance(problem),
        need.known_minimiser(problem),
        need.at_most("step_size", eta, 1 / k.L, "1/L"),
    )
    floor = eta * k.variance / (k.mu * (2 - eta * k.mu))
    return Claim(
        problem,
        proximal_sgd(eta),
        lambda t: (1 - eta * k.mu) ** (2 * t) * k.initial_distance**2 + floor,
        "sq_distance",
        hypotheses,
        parameters={"floor": floor, "penalised": problem.penalised},
    )
