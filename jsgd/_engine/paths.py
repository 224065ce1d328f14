"""One path, as a pure function."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jsgd._core.types import Draw, Steps, Tree
from jsgd._engine.dynamics import Dynamics, State


def path(
    dynamics: Dynamics, key: jax.Array, stops: Steps, measure: Callable[..., Tree] | None = None
) -> Tree:
    """Loops of fixed length throughout, so that reverse-mode differentiation works."""
    length = dynamics.block_steps
    state = dynamics.start(key)
    measured = measure or dynamics.measure
    first = measured(state, key)
    records = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (len(stops), *leaf.shape)), first)
    upcoming = jnp.asarray(np.append(stops, -1).astype(np.int32))
    Carry = tuple[State, Any, Any]

    def write(state: State, records: Tree, row: jax.Array) -> Tree:
        values = measured(state, key)
        return jax.tree.map(lambda column, value: column.at[row].set(value), records, values)

    def run_step(samples: Draw, carry: Carry, offset: jax.Array) -> tuple[Carry, None]:
        state, records, row = carry
        state = dynamics.step(state, samples, offset)
        due = state.t == upcoming[row]
        records = lax.cond(due, write, lambda _, records, __: records, state, records, row)
        return (state, records, row + due.astype(row.dtype)), None

    def run_block(carry: Carry, block: Tree, count: int = length) -> tuple[Carry, None]:
        run = functools.partial(run_step, dynamics.draw(key, block))
        return lax.scan(run, carry, jnp.arange(count))

    carry = (state, records, jnp.int32(stops[0] == 0))
    blocks, rest = divmod(int(stops[-1]), length)
    if blocks:
        carry, _ = lax.scan(run_block, carry, jnp.arange(blocks))
    if rest:
        carry, _ = run_block(carry, blocks, rest)
    return carry[1]
