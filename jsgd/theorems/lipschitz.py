"""Beyond the mean of an average, on convex problems with bounded gradients."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jsgd import assumptions as need
from jsgd._core import checks
from jsgd._core.types import Floats, Method, Params
from jsgd.claims import Claim
from jsgd.problems.problem import Problem
from jsgd.theorems.convex import bounded_setting, tuned_setting
from jsgd.theorems.decorator import theorem
from jsgd.theorems.tools import vouched_constants
from jsgd.transforms.descent import scaled, sgd


@theorem("Last iterate, linear decay")
def linear_decay(problem: Problem, horizon: int) -> Claim:
    """Steps that fall linearly to 0 give the last iterate the best rate, with no logarithm.

    Setting: F is convex, and may have kinks; E‖g‖² ≤ G² on the domain.
    Hypotheses: R > 0 and G > 0. The bound is asserted at t = T only.
    Method: projected SGD with ηₜ = R(T − t)/(G(T + 1)^1.5).
    Guarantee: E[F(xᵀ) − F*] ≤ GR/√(T + 1).
    Tightness: attained by a maximum of T + 1 affine functions.
    Source: Zamani and Glineur, 2023, with noise added.

    Args:
        problem: from `jsgd.problems`.
        horizon: T, the number of steps that it is tuned to.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0).on_ball(2.0)
    >>> claim = linear_decay(problem, 100)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    gap ≤ 1.14 at t = 100
    """
    T = checks.integer("horizon", horizon, 1)
    hypotheses, R, G = tuned_setting(problem)
    unit = R / (G * (T + 1) ** 1.5)
    method = sgd(lambda t: unit * jnp.maximum(T - jnp.asarray(t, float), 0.0))
    return Claim(problem, method, lambda t: G * R / math.sqrt(T + 1), "gap", hypotheses, at=[T])


def _adagrad_norm(theta: float) -> Method:
    """optax's Adagrad has one step size for each coordinate."""

    def update(grads: Params, total: jax.Array, params: Params = None) -> tuple[Params, jax.Array]:
        total += optax.tree.norm(grads, squared=True)
        return scaled(-theta / jnp.sqrt(jnp.where(total > 0, total, 1.0)), grads), total

    return optax.GradientTransformation(lambda params: jnp.zeros(()), update)


@theorem(
    "AdaGrad-Norm", natural_step=lambda problem, steps: min(problem.domain.diameter, 1e9) / 2**0.5
)
def adagrad_norm(problem: Problem, theta: float) -> Claim:
    """Steps that adapt to the gradients seen give the rate 1/√t, with no knowledge of G.

    Setting: F is convex, and may have kinks; the domain has diameter D; E‖g‖² ≤ G² on it.
    Hypotheses: none on θ. The best is D/√2.
    Method: projected SGD with ηₜ = θ/√(‖g₀‖² + … + ‖gₜ‖²); the mean of x⁰..xᵗ.
    Guarantee: E[F(average) − F*] ≤ (D²/(2θ) + θ)·G/√(t + 1).
    Tightness: loose by a small factor on |x|.
    Source: Streeter and McMahan, 2010.

    Args:
        problem: from `jsgd.problems`.
        theta: θ, above 0.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0).on_ball(2.0)
    >>> claim = adagrad_norm(problem, 2.0)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    gap_of_average ≤ 4.85 at t = 100
    """
    theta = checks.positive("theta", theta)
    hypotheses, D = bounded_setting(problem)
    G = math.sqrt(vouched_constants(problem).second_moment)
    scale = (D**2 / (2 * theta) + theta) * G
    return Claim(
        problem,
        _adagrad_norm(theta),
        lambda t: scale / np.sqrt(t + 1),
        "gap_of_average",
        hypotheses,
    )


@theorem("High probability")
def high_probability(problem: Problem, step_size: float, probability: float = 0.99) -> Claim:
    """With gradients that are surely bounded, a chance of δ costs only √ln(1/δ).

    Setting: F is convex, and may have kinks; the domain has diameter D; ‖g‖ ≤ G surely on it.
    Hypotheses: none on the step.
    Method: projected SGD with the step η; the mean of x⁰..xᵗ.
    Guarantee: at each t, with probability 1 − δ, F(average) − F* ≤ D²/(2η(t + 1)) + ηG²/2 +
        GD√(2·ln(1/δ)/(t + 1)).
    Tightness: approached on |x|, with long runs and no noise.
    Source: after Nemirovski, Juditsky, Lan and Shapiro, 2009.

    Args:
        problem: from `jsgd.problems`.
        step_size: η, above 0.
        probability: 1 − δ.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0], noise=1.0, noise_law="two_point").on_ball(1.0)
    >>> claim = high_probability(problem, 0.1)
    >>> print(f"{claim.metric_name} ≤ {claim.bound_at([100])[0]:.3g} at t = 100")
    gap_of_average ≤ 1.61 at t = 100
    """
    eta = checks.positive("step_size", step_size)
    chance = checks.number("probability", probability, "between 0 and 1", lambda v: 0 < v < 1)
    hypotheses, D = bounded_setting(problem, need.surely_bounded_gradients(problem))
    G = vouched_constants(problem).gradient_bound
    deviation = G * D * math.sqrt(-2 * math.log1p(-chance))

    def bound(t: Floats) -> Floats:
        return D**2 / (2 * eta * (t + 1)) + eta * G**2 / 2 + deviation / np.sqrt(t + 1)

    return Claim(problem, sgd(eta), bound, "gap_of_average", hypotheses, probability=chance)
