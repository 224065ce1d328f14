"""Momentum as textbooks write it. optax's differs from this once the step size varies."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from jsgd._core import checks
from jsgd._core.types import MethodState, Params, Scalar, Schedule
from jsgd.schedules import as_schedule, in_stages
from jsgd.transforms.descent import find_state, require_params, scaled, zero_count


class HeavyBallState(NamedTuple):
    t: jax.Array
    previous: Params


class NesterovState(NamedTuple):
    t: jax.Array
    iterate: Params


def _as_momentum(momentum: Schedule | Scalar) -> Schedule:
    if callable(momentum):
        return momentum
    value = checks.number("momentum", momentum, "at least 0 and below 1", lambda v: 0 <= v < 1)
    return lambda t: value


def heavy_ball(
    step_size: Schedule | Scalar, momentum: Schedule | Scalar
) -> optax.GradientTransformation:
    """Polyak's heavy ball: xᵗ⁺¹ = xᵗ − ηₜgₜ + ωₜ(xᵗ − xᵗ⁻¹), with x⁻¹ = x⁰.

    Args:
        step_size: a positive number, or a schedule.
        momentum: ω: a number from 0 to below 1, or a schedule.

    >>> method, x = heavy_ball(lambda t: 0.5 / (t + 1), 0.9), jnp.array(1.0)
    >>> state = method.init(x)
    >>> for _ in range(3):
    ...     updates, state = method.update(x, state, x)
    ...     x = optax.apply_updates(x, updates)
    >>> round(float(x), 4)
    -0.58
    """
    eta = as_schedule("step_size", step_size)
    omega = _as_momentum(momentum)

    def init(params: Params) -> HeavyBallState:
        return HeavyBallState(zero_count(), jax.tree.map(jnp.array, params))

    def update(
        grads: Params, state: HeavyBallState, params: Params = None
    ) -> tuple[Params, HeavyBallState]:
        require_params("heavy_ball", params)
        carried = scaled(omega(state.t), optax.tree.sub(params, state.previous))
        updates = optax.tree.sub(carried, scaled(eta(state.t), grads))
        return updates, HeavyBallState(state.t + 1, params)

    return optax.GradientTransformation(init, update)


def nesterov(
    step_size: Schedule | Scalar, momentum: Schedule | Scalar
) -> optax.GradientTransformation:
    """Nesterov's method: xᵗ⁺¹ = yᵗ − ηₜg(yᵗ), where yᵗ = xᵗ + ωₜ(xᵗ − xᵗ⁻¹).

    The parameters are y, where the gradient is taken. Theorems speak of x: pass
    `iterate=nesterov_iterate` to measure it.

    Args:
        step_size: a positive number, or a schedule.
        momentum: ω: a number from 0 to below 1, or a schedule.

    >>> method, y = nesterov(0.5, 0.5), jnp.array(1.0)
    >>> updates, state = method.update(y, method.init(y), y)
    >>> float(y + updates), float(nesterov_iterate(y + updates, state))
    (0.25, 0.5)
    """
    eta = as_schedule("step_size", step_size)
    omega = _as_momentum(momentum)

    def init(params: Params) -> NesterovState:
        return NesterovState(zero_count(), jax.tree.map(jnp.array, params))

    def update(
        grads: Params, state: NesterovState, params: Params = None
    ) -> tuple[Params, NesterovState]:
        require_params("nesterov", params)
        descent = scaled(-eta(state.t), grads)
        x = optax.apply_updates(params, descent)
        carried = scaled(omega(state.t + 1), optax.tree.sub(x, state.iterate))
        return optax.tree.add(descent, carried), NesterovState(state.t + 1, x)

    return optax.GradientTransformation(init, update)


def nesterov_iterate(params: Params, state: MethodState) -> Params:
    """The xᵗ of `nesterov`, for `iterate=`.

    Args:
        params: the parameters.
        state: the method's state.

    >>> y = jnp.array(2.0)
    >>> float(nesterov_iterate(y, nesterov(0.1, 0.9).init(y)))
    2.0
    """
    return find_state(state, NesterovState, "nesterov").iterate


def critical_momentum(step_size: Scalar, mu: float) -> Any:
    """(1 − √(ημ))/(1 + √(ημ)), which gives Nesterov's method its rate."""
    root = (step_size * mu) ** 0.5
    return abs(1 - root) / (1 + root)


def stage_lengths(mu: float, L: float, first_stage: int, stages: int) -> list[int]:
    unit = math.ceil(math.sqrt(L / mu) * math.log(8))
    return [first_stage, *(2**k * unit for k in range(2, stages + 1))]


def multistage_nesterov(
    mu: float, L: float, first_stage: int, stages: int = 12
) -> optax.GradientTransformation:
    """Multistage accelerated SGD: `nesterov` in stages, each of which starts without momentum.

    Stage 1 has `first_stage` steps of 1/L. Stage k ≥ 2 has 2ᵏ⌈√(L/μ)·ln 8⌉ steps of 1/(4ᵏL), and
    the last never ends. Measure it with `iterate=nesterov_iterate`.

    Args:
        mu: μ, the strong convexity.
        L: the smoothness.
        first_stage: the steps in stage 1.
        stages: the number of stages.

    >>> method, y = multistage_nesterov(1.0, 4.0, 10), jnp.array(1.0)
    >>> float(nesterov_iterate(y, method.update(y, method.init(y), y)[1]))
    0.75
    """
    mu = checks.positive("mu", mu)
    L = checks.number("L", L, f"at least mu = {mu:g}", lambda v: v >= mu)
    count = checks.integer("stages", stages, 1, 30)
    lengths = [
        min(n, 2**30)
        for n in stage_lengths(mu, L, checks.integer("first_stage", first_stage, 1), count)
    ]
    sizes = [1 / L, *(1 / (4**k * L) for k in range(2, count + 1))]
    momenta = [value for size in sizes for value in (0.0, critical_momentum(size, mu))]
    restarts = [length for n in lengths for length in (1, n - 1)]
    return nesterov(in_stages(sizes, lengths), in_stages(momenta, restarts))
