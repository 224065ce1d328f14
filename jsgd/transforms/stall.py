"""Halving the step size when progress stalls."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from jsgd._core import checks
from jsgd._core.types import Params, Scalar
from jsgd.transforms.descent import scaled


class StallState(NamedTuple):
    scale: jax.Array  # the step size, over the first one
    seen: jax.Array  # steps in the current window
    total: jax.Array  # of their losses
    previous: jax.Array  # the mean loss of the last window


def halve_on_stall(
    step_size: Scalar, *, window: int = 100
) -> optax.GradientTransformationExtraArgs:
    """SGD that halves its step when a window's mean loss is no lower than that of the last.

    The window doubles with each halving, because half the step needs twice as long to show
    progress. Each run decides for itself, from the sample losses passed as `value`; the drivers
    do that. It is a heuristic: `theorems.halving` has the schedule with a proof.

    Args:
        step_size: the first step.
        window: the steps in the first window.

    >>> method, x = halve_on_stall(1.0, window=2), jnp.array(0.0)
    >>> state = method.init(x)
    >>> for _ in range(8):
    ...     _, state = method.update(x, state, value=-1.0)
    >>> float(state.scale)  # halved after step 4, and after step 8
    0.25
    """
    step_size = checks.positive("step_size", step_size)
    window = checks.integer("window", window, 1)

    def init(params: Params) -> StallState:
        return StallState(jnp.ones(()), jnp.zeros(()), jnp.zeros(()), jnp.full((), jnp.inf, float))

    def update(
        grads: Params, state: StallState, params: Params = None, *, value: Scalar, **ignored: object
    ) -> tuple[Params, StallState]:
        seen = state.seen + 1
        total = state.total + jnp.asarray(value, state.total.dtype)
        full = seen * state.scale >= window
        mean = total / seen
        # Summing a flat loss rounds differently over windows of different length.
        rounding = seen * jnp.finfo(mean.dtype).eps * jnp.abs(mean)
        stalled = full & (mean + rounding >= state.previous)
        return scaled(-step_size * state.scale, grads), StallState(
            jnp.where(stalled, state.scale / 2, state.scale),
            jnp.where(full, 0.0, seen),
            jnp.where(full, 0.0, total),
            jnp.where(full, mean, state.previous),
        )

    return optax.GradientTransformationExtraArgs(init, update)
