"""Statements about one step. A conditional one is a claim at step 1, from `problem.x0`."""

import jax
import jax.numpy as jnp
import optax

from jsgd import assumptions as need
from jsgd._core import checks
from jsgd._core.precision import EPSILON, UNDERFLOW
from jsgd._core.trees import distance
from jsgd._core.types import MethodState, Params, Tree
from jsgd.assumptions import Hypotheses, Hypothesis
from jsgd.claims import Claim
from jsgd.problems import Problem
from jsgd.theorems.decorator import theorem
from jsgd.theorems.tools import crossing_step, vouched_constants
from jsgd.transforms.descent import sgd


def _one_problem(problem: Problem) -> Hypothesis:
    return Hypothesis("it must be one problem, and not a class", isinstance(problem, Problem))


def _moments_at_start(problem: Problem, hypotheses: Hypotheses) -> tuple[float, float]:
    """‖∇F(x⁰)‖², and a bound on E‖g(x⁰)‖² that is exact where it can be."""
    hypotheses.require(_one_problem(problem))
    hypotheses.require(need.fixed_start(problem), need.no_penalty(problem))
    variance = problem.variance_at(problem.x0)
    variance = problem.constants.variance if variance is None else variance
    hypotheses.require(
        need.known_gap(problem), need.bounded_variance(problem) if variance is None else ()
    )
    with jax.enable_x64(True):
        exact = distance(problem.gradient(problem.x0)) ** 2
    return exact, exact + (variance or 0.0)


@theorem("Ren, Lemma 2 (pathwise)", natural_step=crossing_step)
def pathwise_descent(problem: Problem, step_size: float) -> Claim:
    """Smoothness bounds every single step, on every path.

    Setting: F is L-smooth, unconstrained.
    Hypotheses: none on the step.
    Method: SGD with the step η.
    Guarantee: F(xᵗ⁺¹) − F(xᵗ) + η⟨∇F(xᵗ), gₜ⟩ ≤ Lη²‖gₜ‖²/2. The metric is left over right.
    Tightness: an equality on ½Lx².
    Source: Y. Ren, CS2910 Optimization, lecture 5, Lemma 2.

    Args:
        problem: from `jsgd.problems`.
        step_size: η, above 0.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
    >>> claim = pathwise_descent(problem, 0.1)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    share_of_allowance ≤ 1 at t = 100
    """
    eta = checks.positive("step_size", step_size)
    k = vouched_constants(problem)
    need.require(_one_problem(problem))
    exact = Hypothesis("F itself must be known", not problem.objective.estimated)
    hypotheses = need.require(need.smooth(problem), need.unconstrained(problem), exact)

    def share_of_allowance(model: Tree, state: MethodState) -> jax.Array:
        x = problem.objective.parameters(model)
        move = state[1].trace
        before = optax.tree.sub(x, move)
        new, old = problem.value(x), problem.value(before)
        gradient = problem.gradient(before)
        # Both the values and the points are rounded.
        size = jnp.abs(new) + jnp.abs(old) + optax.tree.norm(gradient) * optax.tree.norm(x)
        excess = new - old - optax.tree.vdot(gradient, move) - 256 * EPSILON * size - UNDERFLOW
        return jnp.where(excess <= 0, 0.0, excess / (k.L * optax.tree.norm(move, squared=True) / 2))

    method = optax.chain(sgd(eta), optax.trace(0.0))  # the trace remembers the last move
    return Claim(problem, method, lambda t: 1.0, share_of_allowance, hypotheses, pathwise=True)


@theorem("Ren, Lemma 2")
def expected_descent(problem: Problem, step_size: float) -> Claim:
    """One step lowers F in expectation, up to a noise term.

    Setting: F is L-smooth, unconstrained; G² = E‖g(x⁰)‖².
    Hypotheses: none on the step. The bound is asserted at t = 1.
    Method: SGD with the step η.
    Guarantee: E[F(x¹) − F*] ≤ Δ₀ − η‖∇F(x⁰)‖² + Lη²G²/2.
    Tightness: an equality on ½Lx².
    Source: Y. Ren, lecture 5, Lemma 2, read as conditional on x⁰.

    Args:
        problem: from `jsgd.problems`.
        step_size: η, above 0.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
    >>> claim = expected_descent(problem, 0.1)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([1])[0]:.3g} at t = 1")
    gap ≤ 1.18 at t = 1
    """
    eta = checks.positive("step_size", step_size)
    k = vouched_constants(problem)
    hypotheses = need.require(
        need.unbiased(problem), need.smooth(problem), need.unconstrained(problem)
    )
    exact, G2 = _moments_at_start(problem, hypotheses)
    bound = _rounded_up(k.initial_gap, -eta * exact, k.L * eta**2 * G2 / 2)
    return Claim(problem, sgd(eta), lambda t: bound, "gap", hypotheses, at=[1])


@theorem("Ren, Lemma 3")
def distance_lemma(problem: Problem, step_size: float, y: Params = None) -> Claim:
    """One step moves towards any point that is better, up to a noise term.

    Setting: F is convex; G² = E‖g(x⁰)‖².
    Hypotheses: y lies in the domain; it is x* by default. The bound is asserted at t = 1.
    Method: projected SGD with the step η.
    Guarantee: E‖x¹ − y‖² ≤ ‖x⁰ − y‖² − 2η(F(x⁰) − F(y)) + η²G².
    Tightness: an equality where F is linear between x⁰ and y.
    Source: Y. Ren, lecture 5, Lemma 3, with η²‖g‖² in place of ‖x¹ − x⁰‖².

    Args:
        problem: from `jsgd.problems`.
        step_size: η, above 0.
        y: a point of the domain.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
    >>> claim = distance_lemma(problem, 0.1)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([1])[0]:.3g} at t = 1")
    sq_distance ≤ 1.69 at t = 1
    """
    eta = checks.positive("step_size", step_size)
    hypotheses = need.require(need.unbiased(problem), need.convex(problem))
    _, G2 = _moments_at_start(problem, hypotheses)
    hypotheses.require(need.known_minimiser(problem) if y is None else {})
    target = problem.constants.x_star if y is None else problem.point("y", y)
    inside = problem.domain.contains(target)
    hypotheses.require(Hypothesis("y must lie in the domain", inside))
    with jax.enable_x64(True):
        values = [float(problem.value(x)) for x in (problem.x0, target)]
    terms = distance(problem.x0, target) ** 2, -2 * eta * values[0], 2 * eta * values[1]
    bound = _rounded_up(*terms, eta**2 * G2)

    def sq_distance_to_y(model: Tree, state: MethodState) -> jax.Array:
        x = problem.objective.parameters(model)
        return optax.tree.norm(optax.tree.sub(x, target), squared=True)

    metric = "sq_distance" if y is None else sq_distance_to_y
    return Claim(problem, sgd(eta), lambda t: bound, metric, hypotheses, at=[1])


def _rounded_up(*terms: float) -> float:
    """A sum whose terms may cancel, with room for their rounding."""
    return sum(terms) + 16 * EPSILON * sum(map(abs, terms))
