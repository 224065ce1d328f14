"""The reference engine: `jit(vmap(path))`, with no staging, tiles, threads or XLA options."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jsgd._core.types import Mask, Steps, Tree
from jsgd._engine.dynamics import Dynamics, State
from jsgd._engine.keys import seed_key
from jsgd._engine.paths import path
from jsgd._engine.run.groups import Divergence, Summarise, Totals

is_selected = ContextVar("plain_engine", default=False)
_MOST_SEEDS = 1024
_VALUES_HELD = 2**22


@contextlib.contextmanager
def plain_engine() -> Iterator[None]:
    """Inside this block, the drivers run their seeds by `jit(vmap(trajectory))`.

    That is slower, and gives the same paths up to rounding. Use it to check the fast engine, or if
    a new JAX breaks that. It has no checkpoints, and uses one device.

    >>> import jsgd
    >>> with plain_engine():
    ...     run = jsgd.simulate(jsgd.problems.quadratic([1.0]), jsgd.sgd(0.5), steps=2, seeds=2)
    >>> run["gap"].mean.tolist()
    [0.5, 0.125, 0.03125]
    """
    token = is_selected.set(True)
    try:
        yield
    finally:
        is_selected.reset(token)


def _over_seeds(
    dynamics: Dynamics, key: jax.Array, stops: Steps, measure: Callable[..., Tree]
) -> Callable[[range], Tree]:
    run = jax.jit(jax.vmap(lambda seed: path(dynamics, seed_key(key, seed), stops, measure)))
    return lambda seeds: jax.tree.map(np.asarray, run(np.array(seeds, np.uint32)))


def _first_failure(finite: Mask, stops: Steps, seeds: range) -> Divergence | None:
    """`finite` is [seed, stop]."""
    stop, seed = divmod(int(np.argmin(finite.T)), len(seeds))
    return None if finite.all() else Divergence(int(stops[stop]), seeds[seed])


def run_plainly(
    dynamics: Dynamics,
    key: jax.Array,
    seeds: range,
    stops: Steps,
    steps: int,
    summarise: Summarise,
    on_progress: Callable[[int], None],
) -> Totals:
    def is_finite(state: State, key: jax.Array) -> jax.Array:
        return jnp.isfinite(ravel_pytree(state.params)[0]).all()

    def measure(state: State, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        return dynamics.metric_vector(state, key), is_finite(state, key)

    run = _over_seeds(dynamics, key, np.union1d(stops, steps), measure)

    def totals_of(group: range) -> Totals:
        values, finite = run(group)
        values = values[:, : len(stops)]
        sound = np.isfinite(values).all(axis=2)
        failures = [_first_failure(sound, stops, group)]
        if not finite.all():
            every = np.arange(steps + 1)
            at_each = _over_seeds(dynamics, key, every, is_finite)(group)
            failures.append(_first_failure(at_each, every, group))
        on_progress(steps * len(group))
        return Totals(
            summarise(values.transpose(1, 2, 0), slice(None), slice(group.start, group.stop)),
            int(np.sum(~(sound.all(axis=1) & finite.all(axis=1)))),
            min(filter(None, failures), default=None),
        )

    size = int(np.clip(_VALUES_HELD // len(stops), 1, _MOST_SEEDS))
    groups = (seeds[first : first + size] for first in range(0, len(seeds), size))
    with jax.enable_x64(True):
        return functools.reduce(Totals.merge, map(totals_of, groups))
