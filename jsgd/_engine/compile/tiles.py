"""The compiled loops. Seeds run in tiles that stay in cache, and a group of tiles in one call.

Seed counts, horizons and recorded steps are all arguments, so none of them costs a compilation.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jsgd._core.xla import FOR_TILES, RUN_ONCE, hinted_jit, materialised
from jsgd._engine.compile.kernel import Kernel, Variation
from jsgd._engine.compile.staging import Staged
from jsgd._engine.keys import seed_key, update_stream

Leaves = list[jax.Array]


class Tiling(NamedTuple):
    tile: int  # seeds in a tile
    tiles: int  # the most tiles in a group
    records: int  # the most recorded steps in a call
    block_steps: int
    seeds_last: bool
    parameter_leaves: int
    varies: Variation

    def tiles_for(self, seeds: int) -> int:
        return -(-seeds // self.tile)

    def axes(self, flags: tuple[bool, ...]) -> list[int | None]:
        return [(-1 if self.seeds_last else 0) if flag else None for flag in flags]


class Group(NamedTuple):
    """The seeds of one call. Every leaf has a leading axis over tiles."""

    keys: jax.Array
    state: Leaves


class Window(NamedTuple):
    """Advance the first `tiles` tiles from step `start` to `end`, and measure at `stops`."""

    tiles: jax.Array
    start: jax.Array
    end: jax.Array
    stops: jax.Array  # sorted, and padded with at least one step beyond `end`


def _at(array: jax.Array, index: jax.Array) -> jax.Array:
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def _put(array: jax.Array, entry: jax.Array, index: jax.Array) -> jax.Array:
    return lax.dynamic_update_index_in_dim(array, entry, index, 0, allow_negative_indices=False)


@hinted_jit(RUN_ONCE, static_argnums=0)
def keys_and_streams(count: int, key: jax.Array, first_seed: np.uint32) -> Leaves:
    keys = jax.vmap(seed_key, (None, 0))(key, jnp.arange(count, dtype=jnp.uint32) + first_seed)
    return [keys, jax.vmap(update_stream)(keys)]


@hinted_jit(RUN_ONCE, static_argnums=0)
def _start(tiling: Tiling, start: Staged, seeds: Leaves) -> Group:
    keys, streams = (leaf.reshape(tiling.tiles, tiling.tile) for leaf in seeds)
    of_tile = jax.vmap(start, 0, tiling.axes(tiling.varies.state))
    return Group(keys, jax.vmap(of_tile)(keys, streams))


def begin(tiling: Tiling, kernel: Kernel, key: jax.Array, first_seed: np.uint32) -> Group:
    # Two programs, because the first is slow to compile and the same for nearly every run.
    seeds = keys_and_streams(tiling.tiles * tiling.tile, key, first_seed)
    return _start(tiling, kernel.start, seeds)


def _with_seeds_last(leaves: Leaves, axes: list[int | None]) -> Leaves:
    pairs = zip(leaves, axes, strict=True)
    return [leaf if axis is None else jnp.moveaxis(leaf, axis, -1) for leaf, axis in pairs]


def _run_tile(
    tiling: Tiling,
    kernel: Kernel,
    window: Window,
    keys: jax.Array,
    state: Leaves,
    values: jax.Array,
) -> tuple[Leaves, jax.Array]:
    axes = tiling.axes(tiling.varies.state)
    length = tiling.block_steps
    step = jax.vmap(
        kernel.step, (*axes, *tiling.axes(tiling.varies.samples), None), axes, axis_size=tiling.tile
    )

    def draw(block: jax.Array) -> Leaves:
        # Seeds come first at this point: a generator that is transposed is not vectorised.
        first = [0 if flag else None for flag in tiling.varies.samples]
        samples = materialised(jax.vmap(kernel.draw, (0, None), first)(keys, block))
        return materialised(_with_seeds_last(samples, first)) if tiling.seeds_last else samples

    def measure(state: Leaves) -> jax.Array:
        # With seeds last, evaluating F for a tile is one matrix product.
        last = [None if axis is None else -1 for axis in axes]
        return jax.vmap(kernel.measure, (*last, 0), -1)(*_with_seeds_last(state, axes), keys)[0]

    def unfinished(t: jax.Array, row: jax.Array, end: jax.Array) -> jax.Array:
        return (t < end) | (_at(window.stops, row) <= end)

    def run_block(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        block = lax.div(carry[0], jnp.int32(length))
        first = block * length
        end = first + jnp.minimum(length, window.end - first)
        samples = draw(block)

        def run_step(state: Leaves) -> Leaves:
            return step(*state, *samples, state[0].astype(jnp.int32) - first)

        def run_segment(carry: tuple[Any, ...]) -> tuple[Any, ...]:
            _, row, state, values = carry
            stop = _at(window.stops, row)
            until = jnp.minimum(stop, end)
            state = lax.while_loop(lambda state: state[0] < until, run_step, state)
            due = stop <= end
            # A row that is not due yet gets zeros, and is written again when it is.
            measured = lax.cond(due, measure, lambda _: jnp.zeros(values.shape[1:]), state)
            following = row + due.astype(row.dtype)
            return until, following, state, _put(values, measured, row)

        return lax.while_loop(lambda c: unfinished(c[0], c[1], end), run_segment, carry)

    carry = (window.start, jnp.int32(0), state, values)
    return lax.while_loop(lambda c: unfinished(c[0], c[1], window.end), run_block, carry)[2:]


def _finite(tiling: Tiling, state: Leaves) -> jax.Array:
    def of_seed(*parameters: jax.Array) -> jax.Array:
        return jnp.all(jnp.stack([jnp.isfinite(leaf).all() for leaf in parameters]))

    chosen = slice(1, 1 + tiling.parameter_leaves)
    axes = tuple(tiling.axes(tiling.varies.state)[chosen])
    return jax.vmap(of_seed, axes, axis_size=tiling.tile)(*state[chosen])


@hinted_jit(FOR_TILES, static_argnums=0)
def advance(
    tiling: Tiling, kernel: Kernel, group: Group, packed: jax.Array
) -> tuple[Leaves, jax.Array, jax.Array]:
    """Runs a window, given as one array. Returns the state, the metrics as
    [tile, stop, metric, seed], and whether each seed's parameters are finite at the end."""
    window = Window(packed[0], packed[1], packed[2], packed[3:])
    shape = (tiling.records + 1, *kernel.measure.outputs[0].shape, tiling.tile)

    def run(tile: jax.Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
        state = [_at(leaf, tile) for leaf in carry[0]]
        keys = _at(group.keys, tile)
        state, values = _run_tile(tiling, kernel, window, keys, state, jnp.zeros(shape))
        results = (state, values, _finite(tiling, state))
        return jax.tree.map(lambda whole, part: _put(whole, part, tile), carry, results)

    empty = jnp.zeros((tiling.tiles, *shape)), jnp.ones((tiling.tiles, tiling.tile), bool)
    return lax.fori_loop(jnp.int32(0), window.tiles, run, (group.state, *empty))
