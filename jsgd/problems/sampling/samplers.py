"""How the samples of a run are drawn.

Samples come a block of steps at a time. Block b of a seed depends on that seed's key and on b
alone, and the block length on the problem alone, so a seed's path is the same however it is run.
"""

import functools
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jsgd.problems.objective import Objective, pytree, static
from jsgd.problems.sampling.randomness import block_key, integers_below, row_indices, sample_at

_NUMBERS_PER_BLOCK = 512
_MAX_BLOCK_STEPS = 64


class Rows(NamedTuple):
    """One mini-batch of a finite sum."""

    indices: Any
    weights: Any = None  # of each row's loss, where they are not all 1

    def weighted(self, values: jax.Array) -> jax.Array:
        return values if self.weights is None else self.weights * values


def take(data: jax.Array, indices: jax.Array) -> jax.Array:
    """The rows of `data` at `indices`, which are known to be in range."""
    return data.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def subset_variance_factor(rows: int, batch: int) -> float:
    return (rows - batch) / (batch * max(1, rows - 1))


@pytree
class Sampler:
    """Independent draws: for a finite sum, rows with replacement."""

    batch: int = static(default=1)
    unbiased: ClassVar[bool] = True  # given the past
    uniform: ClassVar[bool] = True  # and fresh at every step

    def variance_factor(self, objective: Objective) -> float:
        """β: the variance of the batch's gradient, over that of one draw."""
        return 0.0 if objective.noiseless else 1 / self.batch

    def numbers_drawn(self, objective: Objective) -> int:
        return self.batch if objective.rows else objective.numbers_drawn(self.batch)

    def block_steps(self, objective: Objective) -> int:
        fitting = _NUMBERS_PER_BLOCK // max(1, self.numbers_drawn(objective))
        return min(_MAX_BLOCK_STEPS, 1 << max(1, fitting.bit_length() - 1))  # whole pairs

    def draw(self, objective: Objective, key: jax.Array, block: jax.Array) -> Any:
        """The samples of one block of steps."""
        key, steps = block_key(key, block), self.block_steps(objective)
        if objective.rows is None:
            return objective.draw(key, steps, self.batch)
        if objective.rows == 1:  # does not depend on the key, so the run is known to be exact
            return Rows(jnp.zeros((steps, self.batch), jnp.uint32))
        return self._draw_rows(key, steps, objective.rows)

    @functools.partial(jax.jit, static_argnums=(2, 3))
    def _draw_rows(self, key: jax.Array, steps: int, rows: int) -> Rows:
        return Rows(row_indices(key, steps, self.batch, rows))

    def draw_many(self, objective: Objective, key: jax.Array, blocks: int) -> Any:
        """The samples of this many independent blocks, with one leading axis over all steps."""
        offsets = jnp.arange(self.block_steps(objective))

        def block(key: jax.Array) -> Any:
            return jax.vmap(sample_at, (None, 0))(self.draw(objective, key, jnp.int32(0)), offsets)

        samples = jax.vmap(block)(jax.random.split(key, blocks))
        return jax.tree.map(lambda leaf: lax.collapse(leaf, 0, 2), samples)

    def grad(self, objective: Objective, x: Any, sample: Any) -> Any:
        return objective.grad(x, sample)

    def loss(self, objective: Objective, x: Any, sample: Any) -> jax.Array:
        return objective.loss(x, sample)

    def __str__(self) -> str:
        return f"batch {self.batch}"


@pytree
class FullBatch(Sampler):
    """No sampling: exact gradients."""

    def variance_factor(self, objective: Objective) -> float:
        return 0.0

    def numbers_drawn(self, objective: Objective) -> int:
        return 0

    def draw(self, objective: Objective, key: jax.Array, block: jax.Array) -> None:
        return None

    def grad(self, objective: Objective, x: Any, sample: Any) -> Any:
        return objective.full_grad(x)

    def loss(self, objective: Objective, x: Any, sample: Any) -> jax.Array:
        return objective.value(x)

    def __str__(self) -> str:
        return "full batch"


@pytree
class FreshSubset(Sampler):
    """Distinct rows within a batch, and a fresh batch at every step."""

    def variance_factor(self, objective: Objective) -> float:
        return subset_variance_factor(objective.rows or 1, self.batch)

    @functools.partial(jax.jit, static_argnums=(2, 3))
    def _draw_rows(self, key: jax.Array, steps: int, rows: int) -> Rows:
        # Floyd's algorithm: draw j is uniform on 0..last[j], and a repeat becomes last[j].
        last = np.arange(rows - self.batch, rows, dtype=np.uint32)
        draws = integers_below(key, steps * self.batch, np.tile(last + 1, steps))
        draws = draws.reshape(steps, self.batch)
        by_table = rows < self.batch**2 // 16
        return Rows(jax.vmap(functools.partial(_replace_repeats, rows, by_table))(draws))

    def __str__(self) -> str:
        return f"batch {self.batch} without replacement"


def _replace_repeats(rows: int, by_table: bool, draws: jax.Array) -> jax.Array:
    """Finds repeats in a table of all rows, or by searching the batch: O(n) against O(B²)."""

    def choose(seen: jax.Array, inputs: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
        position, draw = inputs
        repeated = seen[draw] if by_table else jnp.any(seen == draw)
        row = jnp.where(repeated, rows - len(draws) + position, draw)
        return (seen.at[row].set(True) if by_table else seen.at[position].set(row)), row

    seen = jnp.zeros(rows, bool) if by_table else jnp.full_like(draws, rows)
    return lax.scan(choose, seen, (jnp.arange(len(draws), dtype=jnp.uint32), draws))[1]
