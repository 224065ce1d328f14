"""Ways to pass through the rows other than by uniform draws."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jsgd._core.types import Draw, Floats
from jsgd.problems.objective import Objective
from jsgd.problems.sampling.randomness import (
    Batch,
    Flat,
    block_key,
    every_sequence,
    integers_below,
    take,
)
from jsgd.problems.sampling.samplers import (
    Order,
    Sampler,
    check_distinct_rows,
    subset_variance_factor,
)

_BLOCK_STEPS = 64


class Epochs(Sampler):
    """Each row once in each epoch. An epoch's last batch is padded with rows of weight 0."""

    order: Order = "reshuffled"

    def resized(self, batch: int, rows: int | None, replace: bool | None = None) -> Sampler:
        check_distinct_rows(batch, rows)
        return dataclasses.replace(self, batch=batch)

    def variance_factor(self, rows: int) -> float:
        return subset_variance_factor(rows, self.batch)

    def _epoch_steps(self, rows: int) -> int:
        return -(-rows // self.batch)

    def block_steps(self, objective: Objective) -> int:
        steps = self._epoch_steps(objective.rows or 1)
        return steps * max(1, _BLOCK_STEPS // steps)

    def draw(self, objective: Objective, key: jax.Array, block: jax.Array) -> Batch:
        own = block_key(key, block if self.order == "reshuffled" else 0)
        return self.draw_rows(own, self.block_steps(objective), objective.rows)

    @functools.partial(jax.jit, static_argnums=(2, 3))
    def draw_rows(self, key: jax.Array, steps: int, rows: int) -> Batch:
        epochs = steps // self._epoch_steps(rows)
        padded = self._epoch_steps(rows) * self.batch
        orders = jnp.arange(rows, dtype=jnp.uint32)[None]
        if self.order != "in order":
            count = epochs if self.order == "reshuffled" else 1
            swaps = integers_below(key, count * rows, np.tile(np.arange(1, rows + 1), count))
            orders = jax.vmap(_permutation)(swaps.reshape(count, rows))
        indices = jnp.pad(
            jnp.broadcast_to(orders, (epochs, rows)), ((0, 0), (0, padded - rows)), "edge"
        )
        weights = jnp.tile((jnp.arange(padded) < rows).astype(float), epochs)
        shape = (self.batch,)
        return Batch(Flat(indices.ravel(), shape), None if padded == rows else Flat(weights, shape))

    def __str__(self) -> str:
        return f"batch {self.batch}, {self.order}"


def _permutation(swaps: jax.Array) -> jax.Array:
    """Inside-out Fisher–Yates, with swaps[i] uniform on 0..i. XLA's sort is slow."""

    def insert(i: jax.Array, order: jax.Array) -> jax.Array:
        j = lax.dynamic_index_in_dim(swaps, i, 0, False, allow_negative_indices=False)
        order = lax.dynamic_update_index_in_dim(
            order, take(order, j), i, 0, allow_negative_indices=False
        )
        return order.at[j].set(i, mode="promise_in_bounds", wrap_negative_indices=False)

    return lax.fori_loop(jnp.uint32(0), jnp.uint32(len(swaps)), insert, jnp.zeros_like(swaps))


class Importance(Sampler):
    """Row i with probability pᵢ, and its gradient weighted by 1/(npᵢ)."""

    thresholds: np.ndarray  # for 32 random bits
    weights: Floats
    unbiased = True

    def _check_leaves(self) -> None:
        chances = np.diff(self.thresholds.astype(float), prepend=0, append=2**32) / 2**32
        if not np.allclose(len(chances) * chances * self.weights, 1):
            raise ValueError(
                "the sampler's weights must undo its probabilities, and these leaves were changed. "
                "Change the problem's leaves before importance_sampled."
            )

    @property
    def row_weights(self) -> Floats:
        return self.weights

    def variance_factor(self, rows: int) -> float:
        return 1 / self.batch

    def outcomes(self, objective: Objective, most: int) -> tuple[Draw, Floats] | None:
        found = every_sequence(1 / (len(self.weights) * self.weights), self.batch, most)
        return found and (Batch(found[0], self.weights[found[0]]), found[1])

    @classmethod
    def proportional_to(cls, importance: Floats, batch: int) -> Importance:
        # Whole shares of 2³², so that the weights undo the true probabilities exactly.
        rows = len(importance)
        shares = 1 + np.floor(importance / importance.sum() * (2**32 - 2 * rows)).astype(np.int64)
        shares[np.argmax(shares)] += 2**32 - shares.sum()
        return cls(np.cumsum(shares)[:-1].astype(np.uint32), 2**32 / (rows * shares), batch=batch)

    @functools.partial(jax.jit, static_argnums=(2, 3))
    def draw_rows(self, key: jax.Array, steps: int, rows: int) -> Batch:
        bits = jax.random.bits(key, (steps * self.batch,), jnp.uint32)
        indices = jnp.searchsorted(self.thresholds, bits, side="right").astype(jnp.uint32)
        return Batch(Flat(indices, (self.batch,)), Flat(take(self.weights, indices), (self.batch,)))

    def __str__(self) -> str:
        return f"batch {self.batch}, importance sampled"
