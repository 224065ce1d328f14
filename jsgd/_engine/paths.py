"""One path, as a pure function."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jsgd._core import checks
from jsgd._core.steps import Record, Steps, recorded_steps
from jsgd._engine.dynamics import Average, Dynamics, Iterate, State
from jsgd._engine.keys import as_key
from jsgd._engine.methods import Method
from jsgd.metrics import Metrics
from jsgd.problems import Problem


def trajectory(
    problem: Problem,
    method: Method,
    key: Any,
    *,
    steps: int,
    record: Record = None,
    metrics: Metrics = None,
    iterate: Iterate = None,
    average: Average = None,
) -> dict[str, Any]:
    """Runs one seed, in the caller's precision. It can go under `jit`, `vmap` and `grad`.

    The arguments are those of `simulate`, but here a metric may return any pytree, such as the
    iterate itself: `metrics={"x": lambda x, state: x}`.

    Returns:
        Each metric by name, with a leading axis over the recorded steps.

    >>> import jsgd
    >>> path = trajectory(jsgd.problems.quadratic([1.0]), jsgd.sgd(0.5), 0, steps=2, record=[0, 2])
    >>> path["gap"].tolist()
    [0.5, 0.03125]
    """
    stops = recorded_steps(record, checks.integer("steps", steps, 1))
    dynamics = Dynamics(problem, method, metrics, iterate, average)
    return _scan(dynamics, as_key(key), stops)


def _scan(dynamics: Dynamics, key: jax.Array, stops: Steps) -> dict[str, Any]:
    """Loops of fixed length throughout, so that reverse-mode differentiation works."""
    length = dynamics.block_steps
    state = dynamics.start(key)
    first = dynamics.measure(state, key)
    records = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (len(stops), *leaf.shape)), first)
    upcoming = jnp.asarray(np.append(stops, -1).astype(np.int32))
    Carry = tuple[State, Any, Any]

    def write(state: State, records: Any, row: jax.Array) -> Any:
        values = dynamics.measure(state, key)
        return jax.tree.map(lambda column, value: column.at[row].set(value), records, values)

    def run_step(samples: Any, carry: Carry, offset: jax.Array) -> tuple[Carry, None]:
        state, records, row = carry
        state = dynamics.step(state, samples, offset)
        due = state.t == upcoming[row]
        records = lax.cond(due, write, lambda _, records, __: records, state, records, row)
        return (state, records, row + due.astype(row.dtype)), None

    def run_block(carry: Carry, block: Any, count: int = length) -> tuple[Carry, None]:
        run = functools.partial(run_step, dynamics.draw(key, block))
        return lax.scan(run, carry, jnp.arange(count))

    carry = (state, records, jnp.int32(stops[0] == 0))
    blocks, rest = divmod(int(stops[-1]), length)
    if blocks:
        carry, _ = lax.scan(run_block, carry, jnp.arange(blocks))
    if rest:
        carry, _ = run_block(carry, blocks, rest)
    return carry[1]
