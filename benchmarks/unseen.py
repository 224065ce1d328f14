"""Convergence theorems for stochastic optimisation: 30 wrong, with witnesses, and 10 true.

A `step` is a multiple of the theorem's natural unit, such as 1/L. A theorem that speaks only of
finite sums is vacuously true on quadratics with additive Gaussian noise.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jsgd

problems = jsgd.problems


class Wrong(NamedTuple):
    theorem: Callable[..., jsgd.Claim | None]
    ranges: dict
    witness: Callable[[], jsgd.Problem]
    parameters: dict
    steps: int
    true_on_quadratics: bool


# Hypotheses

POSITIVE = {"L", "L_max", "mu", "second_moment"}


def known(problem, names):
    """The constants, if the named ones are known, and else None. "each_convex" may be named."""
    k = problem.constants
    for name in names.split():
        try:
            value = getattr(k, "mu_each" if name == "each_convex" else name)
        except problems.NoMinimiserError:
            return None
        if value is None or not math.isfinite(value) or value < 0:
            return None
        if value == 0 and name in POSITIVE | {"convex", "mu_each"}:
            return None
    return k


def unbiased(problem, names):
    return known(problem, names) if problem.unbiased else None


def free(problem, names):
    """Unbiased and unconstrained."""
    return unbiased(problem, names) if problem.unconstrained else None


def exact(problem, names):
    """Noiseless and unconstrained."""
    return free(problem, names) if problem.noiseless else None


def epochs(problem):
    return np.arange(0, 1001, problem.rows)


# Methods


def norm(x):
    return jnp.sqrt(jnp.sum(x**2))


def stateless(update):
    return optax.stateless(lambda g, _: update(g))


def sign_descent(eta):
    return stateless(lambda g: -eta * jnp.sign(g))


def clipped(eta, level):
    return stateless(lambda g: -eta * g * level / jnp.maximum(norm(g), level))


def mean_grad_norm(problem, method, bound):
    """The claim that the mean of ‖∇F‖ over steps 0..t − 1 is at most `bound`."""

    def init(x):
        return method.init(x), jnp.zeros(()), jnp.zeros(())

    def update(g, state, x=None, *, full_grad, **_):
        updates, inner = method.update(g, state[0], x)
        return updates, (inner, state[1] + norm(full_grad(x)), state[2] + 1)

    return jsgd.Claim(
        problem,
        optax.GradientTransformationExtraArgs(init, update),
        bound,
        metric=lambda x, state: state[1] / jnp.maximum(state[2], 1),
        at=np.arange(1, 1001),
    )


def accelerated(problem, eta, momentum, bound):
    return jsgd.Claim(problem, jsgd.nesterov(eta, momentum), bound, iterate=jsgd.nesterov_iterate)


def rising_momentum(t):
    return t / (t + 3.0)


def noisy_rate(error, noise):
    """Solves u² ≤ error·(u + noise) for u."""
    return lambda t: error(t) + np.sqrt(error(t) * noise)


# Wrong, though true on quadratics


def heavy_ball_polyak_rate(problem, margin):
    """Polyak's tuning is globally accelerated. `margin` overestimates L."""
    if not (k := exact(problem, "mu L initial_distance")):
        return None
    high, low = math.sqrt(margin * k.L), math.sqrt(k.mu)
    rho = (high - low) / (high + low)
    return jsgd.Claim(
        problem,
        jsgd.heavy_ball(4 / (high + low) ** 2, rho**2),
        lambda t: ((1 + 2 * t) * rho**t * k.initial_distance) ** 2,
        metric="sq_distance",
    )


def heavy_ball_energy(problem, step, momentum):
    """With η ≤ 1/L and any momentum, heavy ball gains energy only from the noise."""
    if step > 1 or not (k := free(problem, "convex L variance initial_gap")):
        return None
    eta = step / k.L
    level = 2 * k.initial_gap + eta * k.variance / (1 - momentum)
    return jsgd.Claim(problem, jsgd.heavy_ball(eta, momentum), lambda t: level)


def nesterov_interpolation(problem, step):
    """Stochastic Nesterov is accelerated, up to the variance at the optimum."""
    k = free(problem, "mu L_max each_convex variance_at_optimum initial_gap initial_distance")
    if step > 1 or not k:
        return None
    eta = step / k.L_max
    q = min(math.sqrt(eta * k.mu), 1.0)
    start = k.initial_gap + k.mu * k.initial_distance**2 / 2
    floor = eta * k.variance_at_optimum / q
    return accelerated(problem, eta, (1 - q) / (1 + q), lambda t: (1 - q) ** t * start + floor)


def chebyshev_steps(problem, period):
    """Young's cyclic steps, shortest first, contract as Chebyshev's polynomial does."""
    if not (k := exact(problem, "mu L initial_distance")):
        return None
    middle, half = (k.L + k.mu) / 2, (k.L - k.mu) / 2
    rho = (math.sqrt(k.L) - math.sqrt(k.mu)) / (math.sqrt(k.L) + math.sqrt(k.mu))
    factor = 2 * rho**period / (1 + rho ** (2 * period))

    def schedule(t):
        angle = jnp.pi * (jnp.asarray(t % period, float) + 0.5) / period
        return 1 / (middle + half * jnp.cos(angle))

    return jsgd.Claim(
        problem,
        jsgd.sgd(schedule),
        lambda t: factor ** (2 * t / period) * k.initial_distance**2,
        metric="sq_distance",
        at=np.arange(0, 20 * period + 1, period),
    )


def alternating_long_steps(problem, long):
    """Steps 1/L and long/L in turn give R² over the sum of the steps."""
    if not 1 <= long <= 4 or not (k := exact(problem, "convex L initial_distance")):
        return None
    return jsgd.Claim(
        problem,
        jsgd.sgd(lambda t: jnp.where(t % 2 == 0, 1.0, long) / k.L),
        lambda t: 2 * k.L * k.initial_distance**2 / ((1 + long) * t),
        at=np.arange(2, 1001, 2),
    )


def averaging_removes_bias(problem, step):
    """The average of constant-step SGD converges at the rate 1/t."""
    if step > 1 or not (k := free(problem, "mu L variance initial_distance")):
        return None
    eta = step / k.L
    return jsgd.Claim(
        problem,
        jsgd.sgd(eta),
        lambda t: ((k.initial_distance / (eta * (t + 1))) ** 2 + k.variance / (t + 1)) / k.mu**2,
        metric="sq_distance_of_average",
    )


def equipartition_floor(problem, step):
    """The last iterate's floor on a smooth convex function is that of a quadratic."""
    if step > 1 or not (k := free(problem, "convex L variance initial_distance")):
        return None
    eta = step / k.L
    floor = eta * k.variance / (2 * (2 - step))
    return jsgd.Claim(
        problem, jsgd.sgd(eta), lambda t: k.initial_distance**2 / (eta * (2 * t + 1)) + floor
    )


def subgradient_last_iterate(problem, horizon):
    """With η = R/(G√T), the last iterate is within 3/2 of the average's GR/√T."""
    k = unbiased(problem, "convex second_moment initial_distance")
    if not k or k.initial_distance == 0:
        return None
    unit = k.initial_distance / math.sqrt(k.second_moment * horizon)
    return jsgd.Claim(problem, jsgd.sgd(unit), lambda t: 1.5 * unit * k.second_moment, at=[horizon])


def polyak_step_last_iterate(problem, horizon):
    """Polyak's step gives the last iterate the best iterate's GR/√(T + 1)."""
    k = unbiased(problem, "convex second_moment initial_gap initial_distance")
    if not k or not problem.noiseless:
        return None
    f_star = k.f_star

    def update(g, state, x=None, *, value, **_):
        size = jnp.sum(g**2)
        return -g * jnp.maximum(value - f_star, 0) / jnp.where(size > 0, size, 1), state

    return jsgd.Claim(
        problem,
        optax.GradientTransformationExtraArgs(lambda x: optax.EmptyState(), update),
        lambda t: k.initial_distance * np.sqrt(k.second_moment / (t + 1)),
        at=[horizon],
    )


def sign_sgd_any_noise(problem, eta):
    """signSGD reaches stationarity under bounded variance, with no large batch."""
    if not (k := free(problem, "L variance initial_gap")):
        return None
    drift = eta * k.L * problem.x0.size / 2
    bound = noisy_rate(lambda t: 2 * (k.initial_gap / (eta * t) + drift), k.variance**0.5)
    return mean_grad_norm(problem, sign_descent(eta), bound)


def normalised_sgd_no_momentum(problem, eta):
    """Normalised SGD reaches stationarity with neither momentum nor a large batch."""
    if not (k := free(problem, "L variance initial_gap")):
        return None
    bound = noisy_rate(lambda t: 2 * k.initial_gap / (eta * t) + eta * k.L, k.variance**0.5)
    method = stateless(lambda g: -eta * g / jnp.maximum(norm(g), 1e-30))
    return mean_grad_norm(problem, method, bound)


def clipping_without_bias(problem, step, level):
    """Clipped SGD reaches stationarity at any clipping level."""
    if step > 1 or not (k := free(problem, "L variance initial_gap")):
        return None
    eta = step / k.L
    bound = noisy_rate(
        lambda t: 2 * k.initial_gap / (eta * level * t) + step * level, k.variance**0.5 + level
    )
    return mean_grad_norm(problem, clipped(eta, level), bound)


def rmsprop_any_decay(problem, eta, decay):
    """RMSProp reaches stationarity for any decay, as if v were independent of g."""
    if not (k := free(problem, "L variance initial_gap")):
        return None
    drift = eta * k.L * problem.x0.size / (1 - decay)
    noise = k.variance**0.5 + drift / math.sqrt(1 - decay)
    bound = noisy_rate(lambda t: 2 * k.initial_gap / (eta * t) + drift, noise)
    return mean_grad_norm(problem, optax.rmsprop(eta, decay, eps=1e-30), bound)


def top_one_without_feedback(problem, step):
    """Keeping the largest coordinate costs only a factor d, with no error feedback."""
    k = free(problem, "mu L_max each_convex variance_at_optimum initial_gap")
    if step > 1 or not k:
        return None
    eta, d = step / k.L_max, problem.x0.size
    floor = 2 * d * k.variance_at_optimum / k.mu

    def update(g):
        return -eta * g * (jnp.arange(d) == jnp.argmax(jnp.abs(g))).reshape(g.shape)

    return jsgd.Claim(
        problem,
        stateless(update),
        lambda t: (1 - eta * k.mu / (2 * d)) ** t * k.initial_gap + floor,
    )


def svrg_with_mean_smoothness(problem, step, epoch):
    """SVRG's step needs only the smoothness of F."""
    if step > 0.25 or not (k := free(problem, "mu L each_convex initial_distance")):
        return None
    eta = step / k.L
    return jsgd.Claim(
        problem,
        jsgd.svrg(eta, epoch),
        lambda t: 2 * (1 - min(eta * k.mu, 0.5 / epoch)) ** t * k.initial_distance**2,
        metric="sq_distance",
    )


def saga_non_convex_terms(problem, step):
    """SAGA's rate needs only the sum to be strongly convex."""
    k = free(problem, "mu L_max initial_gap initial_distance")
    if step > 1 / 3 or not k or problem.rows is None or problem.batch_size != 1:
        return None
    eta, n = step / k.L_max, problem.rows
    rate = 1 - min(1 / (4 * n), eta * k.mu)
    start = k.initial_distance**2 + 2 * n * eta * k.initial_gap
    return jsgd.Claim(problem, jsgd.saga(eta), lambda t: rate**t * start, metric="sq_distance")


def sgd_non_convex_terms(problem, step):
    """The bound by the variance at the optimum needs only F to be strongly convex."""
    if step > 0.5 or not (k := free(problem, "mu L_max variance_at_optimum initial_distance")):
        return None
    eta = step / k.L_max
    floor = 2 * eta * k.variance_at_optimum / k.mu
    return jsgd.Claim(
        problem,
        jsgd.sgd(eta),
        lambda t: (1 - eta * k.mu) ** t * k.initial_distance**2 + floor,
        metric="sq_distance",
    )


def shuffling_claim(problem, step, orders):
    if step > 1 or problem.order not in orders or not problem.unconstrained:
        return None
    k = known(problem, "mu_each L_max variance_at_optimum initial_distance")
    if not k or problem.batch_size != 1:
        return None
    eta = step / k.L_max
    floor = eta**2 * k.L_max * problem.rows * k.variance_at_optimum / (2 * k.mu_each)
    return jsgd.Claim(
        problem,
        jsgd.sgd(eta),
        lambda t: max(1 - eta * k.mu_each, 0.0) ** t * k.initial_distance**2 + floor,
        metric="sq_distance",
        at=epochs(problem),
    )


def any_order_as_reshuffling(problem, step):
    """Reshuffling's η²n floor holds for every order of the rows."""
    return shuffling_claim(problem, step, ("reshuffled", "shuffled once", "in order"))


def non_convex_last_gradient(problem, step):
    """The last gradient obeys the bound on the mean gradient."""
    if step > 1 or not (k := free(problem, "L variance initial_gap")):
        return None
    eta = step / k.L
    return jsgd.Claim(
        problem,
        jsgd.sgd(eta),
        lambda t: 2 * k.initial_gap / (eta * (t + 1)) + step * k.variance,
        metric="sq_grad_norm",
    )


def gaussian_tail_from_variance(problem, step, delta, horizon):
    """Bounded variance gives a √log(1/δ) deviation."""
    if step > 1 or not (k := free(problem, "mu L variance initial_distance")):
        return None
    eta, x_star = step / k.L, np.array(k.x_star)
    spread = math.sqrt(eta * k.variance / k.mu) * (1 + math.sqrt(2 * math.log(1 / delta)))
    if spread == 0:
        return None
    radius = (1 - eta * k.mu) ** horizon * k.initial_distance + spread
    return jsgd.Claim(
        problem,
        jsgd.sgd(eta),
        lambda t: delta,
        metric=lambda x, state: norm(x - x_star) > radius,
        at=[horizon],
    )


# Wrong on quadratics too


def projected_gap_from_distance(problem, step):
    """Uses F − F* ≤ L‖x − x*‖²/2 on a domain."""
    if step > 1 or not (k := unbiased(problem, "mu L variance initial_distance")):
        return None
    eta = step / k.L
    floor = eta * k.variance / k.mu
    return jsgd.Claim(
        problem,
        jsgd.sgd(eta),
        lambda t: k.L / 2 * ((1 - eta * k.mu) ** t * k.initial_distance**2 + floor),
    )


def adagrad_euclidean_projection(problem, step):
    """Diagonal AdaGrad keeps its regret bound under the Euclidean projection."""
    if problem.ball is None or not (k := unbiased(problem, "convex second_moment initial_gap")):
        return None
    diameter = 2 * problem.ball.radius
    scale = (step + 1 / (2 * step)) * diameter * math.sqrt(problem.x0.size * k.second_moment)
    return jsgd.Claim(
        problem,
        optax.adagrad(step * diameter, initial_accumulator_value=0.0, eps=1e-30),
        lambda t: scale / np.sqrt(t + 1),
        metric="gap_of_average",
    )


def sign_descent_dimension_free(problem, eta):
    """Takes ‖sign g‖² for 1."""
    if not (k := exact(problem, "L initial_gap")):
        return None
    return mean_grad_norm(
        problem, sign_descent(eta), lambda t: k.initial_gap / (eta * t) + eta * k.L / 2
    )


def nesterov_noise_stays_bounded(problem, step):
    """Noise does not accumulate in Nesterov's method for convex functions."""
    if step > 1 or not (k := free(problem, "convex L variance initial_distance")):
        return None
    eta = step / k.L
    return accelerated(
        problem,
        eta,
        rising_momentum,
        lambda t: 2 * k.initial_distance**2 / (eta * (t + 1) ** 2) + eta * k.variance,
    )


def nesterov_squared_rate(problem, step):
    """Squares the spectral radius, and forgets that the root is double."""
    if step > 1 or not (k := exact(problem, "mu L initial_gap initial_distance")):
        return None
    eta = step / k.L
    q = min(math.sqrt(eta * k.mu), 1.0)
    start = k.initial_gap + k.mu * k.initial_distance**2 / 2
    return accelerated(problem, eta, (1 - q) / (1 + q), lambda t: (1 - q) ** (2 * t) * start)


def momentum_floor_as_sgd(problem, step, momentum):
    """Loses 1/(1 − β) from heavy ball's noise term."""
    k = free(problem, "convex L variance initial_gap initial_distance")
    if step > 0.5 or not k:
        return None
    eta = step * (1 - momentum) / k.L
    start = momentum / (1 - momentum) * k.initial_gap + k.L * k.initial_distance**2 / (2 * step)
    return jsgd.Claim(
        problem,
        jsgd.heavy_ball(eta, momentum),
        lambda t: start / (t + 1) + eta * k.variance,
        metric="mean_gap",
        at=np.arange(1, 1001),
    )


def batch_divides_second_moment(problem, eta):
    """Divides G², and not only the variance, by the batch size."""
    if not (k := unbiased(problem, "convex second_moment initial_distance")):
        return None
    floor = eta * k.second_moment / (2 * problem.batch_size)
    return jsgd.Claim(
        problem,
        jsgd.sgd(eta),
        lambda t: k.initial_distance**2 / (2 * eta * t) + floor,
        metric="mean_gap",
        at=np.arange(1, 1001),
    )


def inverse_time_any_constant(problem, theta):
    """Steps θ/(μ(t + 1)) give the rate 1/t for every θ."""
    if not (k := unbiased(problem, "mu second_moment initial_distance")):
        return None
    scale = max(k.initial_distance**2, 4 * max(theta, 1.0) ** 2 * k.second_moment / k.mu**2)
    return jsgd.Claim(
        problem,
        jsgd.sgd(lambda t: theta / (k.mu * (jnp.asarray(t, float) + 1))),
        lambda t: scale / (t + 1),
        metric="sq_distance",
    )


def non_convex_lost_two(problem, step):
    """Drops the second-order term of the descent lemma from the rate."""
    if step > 1 or not (k := free(problem, "L variance initial_gap")):
        return None
    eta = step / k.L
    return jsgd.Claim(
        problem,
        jsgd.sgd(eta),
        lambda t: k.initial_gap / (eta * t) + step * k.variance,
        metric="mean_sq_grad_norm",
        at=np.arange(1, 1001),
    )


def clipping_keeps_rate(problem, step, level):
    """Clipped descent has the convex rate of plain descent."""
    if step > 1 or not (k := exact(problem, "convex L initial_distance")):
        return None
    eta = step / k.L
    return jsgd.Claim(
        problem, clipped(eta, level), lambda t: 2 * k.initial_distance**2 / (eta * (t + 1))
    )


# True


def sgd_strongly_convex(problem, step):
    """Projected SGD contracts by 1 − ημ. Tight on isotropic quadratics."""
    if step > 1 or not (k := unbiased(problem, "mu L variance initial_distance")):
        return None
    eta = step / k.L
    rate = (1 - eta * k.mu) ** 2
    floor = eta * k.variance / (k.mu * (2 - eta * k.mu))
    return jsgd.Claim(
        problem,
        jsgd.sgd(eta),
        lambda t: rate**t * k.initial_distance**2 + floor,
        metric="sq_distance",
    )


def descent_convex(problem, step):
    """Drori and Teboulle. Tight on Huber functions."""
    if step > 1 or not (k := exact(problem, "convex L initial_distance")):
        return None
    return jsgd.Claim(
        problem, jsgd.sgd(step / k.L), lambda t: k.L * k.initial_distance**2 / (4 * step * t + 2)
    )


def subgradient_average(problem, eta):
    """The projected stochastic subgradient method. Tight on |x|."""
    if not (k := unbiased(problem, "convex second_moment initial_distance")):
        return None
    return jsgd.Claim(
        problem,
        jsgd.sgd(eta),
        lambda t: k.initial_distance**2 / (2 * eta * (t + 1)) + eta * k.second_moment / 2,
        metric="gap_of_average",
    )


def sgd_non_convex(problem, step):
    """Ghadimi and Lan. Tight on isotropic quadratics."""
    if step >= 2 or not (k := free(problem, "L variance initial_gap")):
        return None
    eta = step / k.L
    return jsgd.Claim(
        problem,
        jsgd.sgd(eta),
        lambda t: (2 * k.initial_gap / (eta * t) + step * k.variance) / (2 - step),
        metric="mean_sq_grad_norm",
        at=np.arange(1, 1001),
    )


def nesterov_strongly_convex(problem, step):
    """Nesterov's constant-momentum scheme."""
    if step > 1 or not (k := exact(problem, "mu L initial_gap initial_distance")):
        return None
    eta = step / k.L
    q = min(math.sqrt(eta * k.mu), 1.0)
    start = k.initial_gap + k.mu * k.initial_distance**2 / 2
    return accelerated(problem, eta, (1 - q) / (1 + q), lambda t: (1 - q) ** t * start)


def heavy_ball_average(problem, step, momentum):
    """Ghadimi, Feyzmahdavian and Johansson, for η ≤ (1 − β)/L."""
    if step > 1 or not (k := exact(problem, "convex L initial_gap initial_distance")):
        return None
    start = momentum / (1 - momentum) * k.initial_gap + k.L * k.initial_distance**2 / (2 * step)
    return jsgd.Claim(
        problem,
        jsgd.heavy_ball(step * (1 - momentum) / k.L, momentum),
        lambda t: start / (t + 1),
        metric="gap_of_average",
    )


def loopless_svrg(problem, step, chance):
    """Kovalev, Horváth and Richtárik, with each term convex."""
    k = free(problem, "mu L_max each_convex initial_gap initial_distance")
    if step > 1 / 6 or not k or problem.rows is None:
        return None
    eta = step / k.L_max
    rate = max(1 - eta * k.mu, 1 - chance / 2)
    start = k.initial_distance**2 + 8 * eta**2 * k.L_max * k.initial_gap / chance

    def update(g, anchor, x=None, *, key, sample_grad, full_grad, **_):
        direction = g - sample_grad(anchor) + full_grad(anchor)
        return -eta * direction, jnp.where(jax.random.bernoulli(key, chance), x, anchor)

    method = optax.GradientTransformationExtraArgs(jnp.asarray, update)
    return jsgd.Claim(problem, method, lambda t: rate**t * start, metric="sq_distance")


def random_reshuffling(problem, step):
    """Mishchenko, Khaled and Richtárik, with each term strongly convex."""
    return shuffling_claim(problem, step, ("reshuffled", "shuffled once"))


def sign_descent_smooth(problem, eta):
    """The descent lemma, with ‖sign g‖² ≤ d. Tight on the line."""
    if not (k := exact(problem, "L initial_gap")):
        return None
    drift = eta * k.L * problem.x0.size / 2
    return mean_grad_norm(problem, sign_descent(eta), lambda t: k.initial_gap / (eta * t) + drift)


def adagrad_norm(problem, step):
    """Projected AdaGrad with one scalar step, on a bounded domain."""
    if problem.ball is None or not (k := unbiased(problem, "convex second_moment initial_gap")):
        return None
    diameter = 2 * problem.ball.radius
    scale = (step + 1 / (2 * step)) * diameter * math.sqrt(k.second_moment)

    def update(g, total, x=None):
        total = total + jnp.sum(g**2)
        return -step * diameter * g / jnp.sqrt(jnp.where(total > 0, total, 1)), total

    return jsgd.Claim(
        problem,
        optax.GradientTransformation(lambda x: jnp.zeros(()), update),
        lambda t: scale / np.sqrt(t + 1),
        metric="gap_of_average",
    )


# Witnesses


def location(points, x0):
    """The mean of ‖x − point‖²/2."""
    points = np.array(points, float).reshape(len(points), -1)
    mean = points.mean(0)
    spread = float(((points - mean) ** 2).sum(1).mean())
    constants = dict.fromkeys(["mu", "mu_each", "L", "L_max"], 1.0)
    constants |= {"convex": True, "f_star": spread / 2}
    constants |= {"variance": spread, "variance_at_optimum": spread}
    return problems.finite_sum(
        lambda x, point: jnp.sum((x - point) ** 2) / 2,
        points,
        x0=np.array(x0, float),
        x_star=mean,
        constants=constants,
    )


def signed_curvatures(curvatures):
    """The mean of a·x²/2, where some a are negative."""
    a = np.array(curvatures, float)
    constants = {"convex": True, "mu": a.mean(), "L": a.mean(), "L_max": np.abs(a).max()}
    return problems.finite_sum(
        lambda x, a: a * jnp.sum(x**2) / 2,
        a,
        x0=np.ones(1),
        x_star=np.zeros(1),
        constants=constants | {"f_star": 0.0, "variance_at_optimum": 0.0},
    )


def coordinates(n):
    return problems.least_squares(np.eye(n), np.zeros(n), x0=np.ones(n))


def staircase(n):
    """Zamani and Glineur's worst case for n subgradient steps of 1/√n."""
    s = [1.0]
    for _ in range(n):
        s.append(s[-1] + 1 / s[-1])
    first = math.sqrt(n) / s[n] ** 2
    slopes = np.zeros((n + 1, n + 1))
    slopes[:, 0], size = first, math.sqrt(1 - first**2)
    for i in range(n):
        share = 1 / s[n - 1 - i] ** 2
        slopes[i, i + 1], slopes[i + 1 :, i + 1] = -size, size * share
        size *= math.sqrt(1 - share**2)
    return problems.max_affine(slopes, 1e-9 * np.arange(n + 1), x0=np.eye(n + 1)[0])


def wedge():
    a, b = math.sqrt(1 / 3), math.sqrt(2 / 3)
    return problems.max_affine([[a, b], [a, -b]], x0=[1.0, 0.0])


def opposed_rows():
    """Beznosikov, Horváth, Richtárik and Safaryan's example."""
    return problems.least_squares(2 - 5 * np.eye(3), np.zeros(3), l2=0.25, x0=np.ones(3))


def tilted_ball():
    """Diagonal scaling turns the gradient away from the normal at x*."""
    centre = -np.array([1e4, 100.0])
    return problems.quadratic([1e-4, 1e-4], x_star=centre, x0=[0.0, 0.0]).on_ball(1.0)


STEP = {"step": (0.01, 1.0)}
HALF = {"step": (0.01, 0.5)}
ETA = {"eta": (0.001, 1.0)}
LEVEL = {"level": (0.01, 10.0)}
MOMENTUM = {"momentum": (0.0, 0.999)}
ADAPTIVE = {"step": (0.1, 2.0)}


def wrong(theorem, ranges, witness, steps, true_on_quadratics, **parameters):
    return theorem.__name__, Wrong(theorem, ranges, witness, parameters, steps, true_on_quadratics)


WRONG: dict[str, Wrong] = dict([
    wrong(heavy_ball_polyak_rate, {"margin": (1.0, 2.0)},
          lambda: problems.piecewise_quadratic([1.0, 2.0], [25.0, 1.0, 25.0], x0=3.3),
          100, True, margin=1.0),
    wrong(heavy_ball_energy, STEP | MOMENTUM,
          lambda: problems.piecewise_quadratic([-1.0, -0.4], [1.0, 0.0, 1.0], x0=0.9),
          300, True, step=1.0, momentum=0.99),
    wrong(nesterov_interpolation, STEP, lambda: coordinates(16), 40, True, step=1.0),
    wrong(chebyshev_steps, {"period": (2, 8)},
          lambda: problems.piecewise_quadratic([0.5], [10.0, 1.0], x0=2.0), 20, True, period=2),
    wrong(alternating_long_steps, {"long": (1.0, 4.0)},
          lambda: problems.piecewise_quadratic([-1.0, 1.0], [0.0, 1.0, 0.0], x0=2.0),
          20, True, long=4.0),
    wrong(averaging_removes_bias, STEP,
          lambda: problems.two_sided(curvature=(10.0, 1.0), noise=1.0, x0=0.1),
          500, True, step=1.0),
    wrong(equipartition_floor, STEP,
          lambda: problems.piecewise_quadratic([-0.1, 0.1], [0.0, 1.0, 0.0], noise=1.0, x0=0.1),
          500, True, step=0.1),
    wrong(subgradient_last_iterate, {"horizon": (1, 200)}, lambda: staircase(40),
          40, True, horizon=40),
    wrong(polyak_step_last_iterate, {"horizon": (1, 100)}, wedge, 1, True, horizon=1),
    wrong(sign_sgd_any_noise, ETA, lambda: location([0, 0, 0, 4], [1.0]), 500, True, eta=0.01),
    wrong(normalised_sgd_no_momentum, ETA,
          lambda: location([[0, 0], [0, 0], [0, 0], [4, 0], [0, 4]], [0.8, 0.8]),
          500, True, eta=0.01),
    wrong(clipping_without_bias, STEP | LEVEL, lambda: location([-1] * 4 + [4], [0.0]),
          500, True, step=0.1, level=0.2),
    wrong(rmsprop_any_decay, ETA | {"decay": (0.1, 0.999)},
          lambda: location([-1] * 9 + [9], [0.0]), 600, True, eta=0.005, decay=0.5),
    wrong(top_one_without_feedback, STEP, opposed_rows, 100, True, step=0.05),
    wrong(svrg_with_mean_smoothness, {"step": (0.01, 0.25), "epoch": (2, 100)},
          lambda: coordinates(20), 60, True, step=0.25, epoch=50),
    wrong(saga_non_convex_terms, {"step": (0.01, 1 / 3)},
          lambda: signed_curvatures([1.0, -0.9] * 20), 100, True, step=0.33),
    wrong(sgd_non_convex_terms, HALF, lambda: signed_curvatures([1.0, -0.8]),
          10, True, step=0.4),
    wrong(any_order_as_reshuffling, STEP,
          lambda: location([-1] * 20 + [1] * 20, [0.0]).in_order(), 400, True, step=0.02),
    wrong(non_convex_last_gradient, STEP,
          lambda: problems.piecewise_quadratic([1.0, 1.99], [1.0, -1.0, 0.0], x0=3.0),
          200, True, step=1.0),
    wrong(gaussian_tail_from_variance, STEP | {"delta": (0.001, 0.5), "horizon": (1, 200)},
          lambda: location([0] * 39 + [40], [1.0]), 10, True, step=1.0, delta=0.005, horizon=10),
    wrong(projected_gap_from_distance, STEP,
          lambda: problems.quadratic([1.0], x_star=[5.0], x0=[0.0]).on_ball(1.0),
          20, False, step=0.05),
    wrong(adagrad_euclidean_projection, ADAPTIVE, tilted_ball, 1000, False, step=0.7),
    wrong(sign_descent_dimension_free, ETA, lambda: problems.quadratic([1.0] * 8, x0=[0.05] * 8),
          100, False, eta=0.1),
    wrong(nesterov_noise_stays_bounded, STEP, lambda: problems.quadratic([1.0, 0.01], noise=1.0),
          200, False, step=0.1),
    wrong(nesterov_squared_rate, STEP, lambda: problems.quadratic([1.0, 25.0], x0=[1.0, 0.0]),
          30, False, step=1.0),
    wrong(momentum_floor_as_sgd, HALF | MOMENTUM,
          lambda: problems.quadratic([1.0], noise=1.0, x0=[0.1]),
          300, False, step=0.5, momentum=0.9),
    wrong(batch_divides_second_moment, ETA,
          lambda: problems.two_sided(slope=(1.0, 1.0), noise=0.01, x0=0.25).minibatch(8),
          100, False, eta=0.5),
    wrong(inverse_time_any_constant, {"theta": (0.05, 5.0)},
          lambda: problems.quadratic([1.0]).on_ball(1.0), 200, False, theta=0.1),
    wrong(non_convex_lost_two, STEP, lambda: problems.quadratic([1.0]), 20, False, step=0.8),
    wrong(clipping_keeps_rate, STEP | LEVEL, lambda: problems.quadratic([1.0], x0=[10.0]),
          100, False, step=1.0, level=0.1),
])  # fmt: skip

TRUE: dict[str, tuple[Callable[..., jsgd.Claim | None], dict]] = {
    theorem.__name__: (theorem, ranges)
    for theorem, ranges in [
        (sgd_strongly_convex, STEP),
        (descent_convex, STEP),
        (subgradient_average, ETA),
        (sgd_non_convex, {"step": (0.01, 1.9)}),
        (nesterov_strongly_convex, STEP),
        (heavy_ball_average, STEP | MOMENTUM),
        (loopless_svrg, {"step": (0.01, 1 / 6), "chance": (0.01, 1.0)}),
        (random_reshuffling, STEP),
        (sign_descent_smooth, ETA),
        (adagrad_norm, ADAPTIVE),
    ]
}
