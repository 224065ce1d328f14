"""How the samples of a run are drawn.

Samples come a block of steps at a time. Block b of a seed depends on that seed's key and on b
alone, and the block length on the problem alone, so a seed's path is the same however it is run.
"""

import abc
import dataclasses
import functools
import itertools
import math
from typing import ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jsgd._core import checks
from jsgd._core.closures import is_users
from jsgd._core.trees import Node
from jsgd._core.types import Draw, Floats, Params, Tree
from jsgd.problems.objective import AdditiveNoise, Objective, RowObjective
from jsgd.problems.sampling.randomness import (
    Batch,
    block_key,
    every_sequence,
    integers_below,
    row_indices,
    sample_at,
)
from jsgd.problems.sampling.row_table import RowTable

_NUMBERS_PER_BLOCK = 512
_MAX_BLOCK_STEPS = 64


def subset_variance_factor(rows: int, batch: int) -> float:
    return (rows - batch) / (batch * max(1, rows - 1))


Order = Literal["reshuffled", "shuffled once", "in order", "other"]


class Sampler(Node, abc.ABC):
    """The base for a way to pick each step's rows. Annotate the fields, as in a dataclass.

    Define `draw_rows`, and use it with `problem.sampled_by`. It guarantees nothing until you say
    so: no theorem takes it for unbiased, and the constants about samples are `None`.

    Attributes:
        batch: the rows in a step.
        unbiased: whether E[g | the past] = ∇F.
    """

    batch: int = dataclasses.field(default=1, kw_only=True)
    unbiased: ClassVar[bool] = False
    # Whether the batch's covariance is exactly β times that of one uniform draw, given the past.
    uniform: ClassVar[bool] = False

    @abc.abstractmethod
    def draw_rows(self, key: jax.Array, steps: int, rows: int) -> Batch:
        """The batches of `steps` steps, with indices as [step, batch]. Each call has a new key."""

    def variance_factor(self, rows: int) -> float | None:
        """β ≤ 1, if whatever the rows' gradients, a batch's variance is at most β times that of
        one uniform draw. Batches must then have no weights."""
        return None

    def keywords(self, objective: Objective, sample: Draw) -> dict[str, Tree]:
        """What a method's `update` is offered about this step's batch."""
        if not isinstance(objective, RowObjective):
            return {}
        return {"indices": sample.indices, "row_table": RowTable(objective, sample)}

    def block_steps(self, objective: Objective) -> int:
        """How many steps each call of `draw_rows` covers."""
        fitting = _NUMBERS_PER_BLOCK // max(1, objective.numbers_drawn(self.batch))
        return min(_MAX_BLOCK_STEPS, 1 << max(1, fitting.bit_length() - 1))  # whole pairs

    def outcomes(self, objective: Objective, most: int) -> tuple[Draw, Floats] | None:
        # Every sample that a step can get, with its chance, if there are at most so many.
        return None

    @property
    def workers(self) -> int:
        return 1

    @property
    def of_one_worker(self) -> Sampler:
        return self

    @property
    def gradients(self) -> int:
        # Of single examples, in a step.
        return self.batch

    @property
    def shards(self) -> Batch | None:
        # Where each worker has its own rows, as [worker, row]: the batches that give its F.
        return None

    def replaced_by(self, other: Sampler) -> Sampler:
        return other

    @property
    def order(self) -> Order | None:
        return None if self.unbiased else "other"

    @property
    def row_weights(self) -> Floats | float:
        # Of each row's loss, whenever it is drawn.
        return 1.0

    def resized(self, batch: int, rows: int | None, replace: bool | None = None) -> Sampler:
        # Without `replace`, rows repeat within a batch only if they did before.
        if replace is False:
            raise checks.refuse("replace", f"True when sampling by {self}", replace)
        return dataclasses.replace(self, batch=batch)

    def draw(self, objective: Objective, key: jax.Array, block: jax.Array) -> Draw:
        steps = self.block_steps(objective)
        batch = self.draw_rows(block_key(key, block), steps, objective.rows or 1)
        return (
            _guarded(batch, (steps, self.batch), objective.rows or 1) if is_users(self) else batch
        )

    def draw_many(self, objective: Objective, key: jax.Array, blocks: int) -> Draw:
        # Independent blocks, with one leading axis over all their steps.
        offsets = jnp.arange(self.block_steps(objective))

        def block(key: jax.Array) -> Draw:
            return jax.vmap(sample_at, (None, 0))(self.draw(objective, key, jnp.int32(0)), offsets)

        samples = jax.vmap(block)(jax.random.split(key, blocks))
        return jax.tree.map(lambda leaf: lax.collapse(leaf, 0, 2), samples)

    def grad(self, objective: Objective, x: Params, sample: Draw) -> Params:
        return objective.grad(x, sample)

    def loss(self, objective: Objective, x: Params, sample: Draw) -> jax.Array:
        return objective.loss(x, sample)

    def __str__(self) -> str:
        return f"batch {self.batch}, {type(self).__name__}"


def _check_axes(name: str, samples: Draw, axes: tuple[int, int]) -> None:
    """Reading past the end of a short block would repeat its last sample, unseen."""
    for shape in map(jnp.shape, jax.tree.leaves(samples)):
        if shape[:2] != axes:
            raise checks.refuse(f"the leading axes from {name}", f"[step, batch], {axes}", shape)


def _guarded(batch: Batch, axes: tuple[int, int], rows: int) -> Batch:
    """A row that does not exist makes the run NaN, where XLA would read another row."""
    if not (isinstance(batch, Batch) and jnp.issubdtype(batch.indices.dtype, jnp.integer)):
        raise checks.refuse("the result of draw_rows", "a Batch of integer indices", batch)
    _check_axes("draw_rows", batch, axes)
    exists = (batch.indices >= 0) & (batch.indices < rows)
    weights = jnp.where(exists, 1.0 if batch.weights is None else batch.weights, jnp.nan)
    return Batch(jnp.where(exists, batch.indices, 0).astype(jnp.uint32), weights)


def check_distinct_rows(batch: int, rows: int | None) -> None:
    if rows is None:
        raise ValueError("replace=False needs a problem with rows of data")
    if batch > rows:
        allowed = f"at most the {rows} rows of data when they are drawn without replacement"
        raise checks.refuse("the batch size", allowed, batch)


class Independent(Sampler):
    """The objective's own draws: for a finite sum, rows with replacement."""

    unbiased = True
    uniform = True
    distinct: ClassVar[bool] = False  # whether a batch has no row twice

    def variance_factor(self, rows: int) -> float:
        return 1 / self.batch

    def draw(self, objective: Objective, key: jax.Array, block: jax.Array) -> Draw:
        steps = self.block_steps(objective)
        samples = objective.draw(block_key(key, block), steps, self.batch)
        if is_users(objective):
            _check_axes("draw", samples, (steps, self.batch))
        return samples

    def draw_rows(self, key: jax.Array, steps: int, rows: int) -> Batch:
        return Batch(row_indices(key, steps, self.batch, rows))

    def outcomes(self, objective: Objective, most: int) -> tuple[Draw, Floats] | None:
        if isinstance(objective, AdditiveNoise):
            return objective.outcomes(self.batch, most)
        if objective.rows is None:
            return None
        chances = np.full(objective.rows, 1 / objective.rows)
        found = every_sequence(chances, self.batch, most)
        return found and (Batch(found[0]), found[1])

    def resized(self, batch: int, rows: int | None, replace: bool | None = None) -> Sampler:
        if replace or (replace is None and not (self.distinct and rows)):
            return Independent(batch=batch)
        check_distinct_rows(batch, rows)
        return (FullBatch if batch == rows else FreshSubset)(batch=batch)

    def __str__(self) -> str:
        return f"batch {self.batch}"


class FullBatch(Independent):
    """No sampling: exact gradients."""

    distinct = True

    def variance_factor(self, rows: int) -> float:
        return 0.0

    def block_steps(self, objective: Objective) -> int:
        return _MAX_BLOCK_STEPS

    def keywords(self, objective: Objective, sample: Draw) -> dict[str, Tree]:
        return {}

    def outcomes(self, objective: Objective, most: int) -> tuple[Draw, Floats]:
        return None, np.ones(1)

    def draw(self, objective: Objective, key: jax.Array, block: jax.Array) -> None:
        return None

    def grad(self, objective: Objective, x: Params, sample: Draw) -> Params:
        return objective.full_grad(x)

    def loss(self, objective: Objective, x: Params, sample: Draw) -> jax.Array:
        return objective.value(x)

    def __str__(self) -> str:
        return "full batch"


class FreshSubset(Independent):
    """Distinct rows within a batch, and a fresh batch at every step."""

    distinct = True
    draw = Sampler.draw

    def variance_factor(self, rows: int) -> float:
        return subset_variance_factor(rows, self.batch)

    def outcomes(self, objective: Objective, most: int) -> tuple[Draw, Floats] | None:
        if (count := math.comb(objective.rows or 1, self.batch)) > most:
            return None
        subsets = itertools.combinations(range(objective.rows or 1), self.batch)
        return Batch(np.array(list(subsets), np.uint32)), np.full(count, 1 / count)

    @functools.partial(jax.jit, static_argnums=(2, 3))
    def draw_rows(self, key: jax.Array, steps: int, rows: int) -> Batch:
        # Floyd's algorithm: draw j is uniform on 0..last[j], and a repeat becomes last[j].
        last = np.arange(rows - self.batch, rows, dtype=np.uint32)
        draws = integers_below(key, steps * self.batch, np.tile(last + 1, steps))
        draws = draws.reshape(steps, self.batch)
        by_table = rows < self.batch**2 // 16
        return Batch(jax.vmap(functools.partial(_replace_repeats, rows, by_table))(draws))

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
