"""Weighted averages of the iterates."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from jsgd._core import checks
from jsgd._core.types import MethodState, Params, Schedule
from jsgd.schedules import as_schedule
from jsgd.transforms.descent import find_state, require_params, scaled, zero_count


class AverageState(NamedTuple):
    t: jax.Array
    total_weight: jax.Array
    average: Params


def average_iterates(
    weights: Schedule | None = None, *, start: int = 0
) -> optax.GradientTransformation:
    """Tracks x̄ᵗ = Σ wₖxᵏ / Σ wₖ over k = start..t, and leaves the updates as they are.

    Put it last in a chain, and read it with `averaged_iterate`. While the weights sum to 0, the
    average is the current iterate.

    Args:
        weights: wₖ as a function of k. The default is uniform. Pass the step-size schedule for
            the step-weighted average, or `schedules.polynomial(power)` to favour late iterates.
        start: the first step that counts.

    >>> from jsgd import sgd
    >>> method, x = optax.chain(sgd(0.5), average_iterates()), jnp.array(1.0)
    >>> state = method.init(x)
    >>> for _ in range(3):
    ...     updates, state = method.update(x, state, x)
    ...     x = optax.apply_updates(x, updates)
    >>> float(averaged_iterate(state))  # (1 + 1/2 + 1/4 + 1/8) / 4
    0.46875
    """
    schedule = as_schedule("weights", 1.0 if weights is None else weights)
    start = checks.integer("start", start, 0)

    def weight(t: jax.Array) -> jax.Array:
        return jnp.where(t >= start, jnp.asarray(schedule(t), dtype=float), 0.0)

    def init(params: Params) -> AverageState:
        t = zero_count()
        return AverageState(t, weight(t), jax.tree.map(jnp.array, params))

    def update(
        updates: Params, state: AverageState, params: Params = None
    ) -> tuple[Params, AverageState]:
        require_params("average_iterates", params)
        latest = weight(state.t + 1)
        total = state.total_weight + latest
        share = jnp.where(total == 0, 1.0, latest / jnp.where(total == 0, 1.0, total))
        share = jnp.where(jnp.isinf(total), jnp.nan, share)  # or the average would just freeze
        iterate = optax.apply_updates(params, updates)
        average = optax.tree.add(scaled(1 - share, state.average), scaled(share, iterate))
        return updates, AverageState(state.t + 1, total, average)

    return optax.GradientTransformation(init, update)


def averaged_iterate(state: MethodState) -> Params:
    """The average that `average_iterates` keeps, wherever it sits in an optax state.

    Args:
        state: the method's state.

    >>> float(averaged_iterate(average_iterates().init(jnp.array(2.0))))
    2.0
    """
    return find_state(state, AverageState, "average_iterates").average


def suffix_average(horizon: int, fraction: float = 0.5) -> optax.GradientTransformation:
    """Averages the last `fraction` of the iterates x⁰..x^(horizon − 1), rounded up to whole ones.

    Args:
        horizon: T, the number of steps that it is tuned to.
        fraction: the share of the iterates that is averaged.

    >>> method, x = suffix_average(4), jnp.array(0.0)
    >>> state = method.init(x)
    >>> for t in range(3):
    ...     _, state = method.update(jnp.array(1.0), state, x + t)
    >>> float(averaged_iterate(state))  # of 2 and 3
    2.5
    """
    length = suffix_length(horizon, fraction)
    return average_iterates(start=horizon - length)


def suffix_length(horizon: int, fraction: float) -> int:
    horizon = checks.integer("horizon", horizon, 1)
    fraction = checks.number("fraction", fraction, "above 0 and at most 1", lambda v: 0 < v <= 1)
    return max(1, math.ceil(fraction * horizon - 1e-9))
