"""Several workers inside one seed. A sample has a leading axis over them."""

import dataclasses
import math
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jsgd._core import checks
from jsgd._core.trees import static
from jsgd._core.types import Data, Draw, Floats, Params, Tree
from jsgd._core.xla import mean_of_rows
from jsgd.problems.objective import Objective
from jsgd.problems.sampling.randomness import (
    Batch,
    Flat,
    block_key,
    every_sequence,
    integers_below,
    sample_at,
    take,
)
from jsgd.problems.sampling.samplers import FullBatch, Independent, Order, Sampler

MAX_WORKERS = 2**16


class _PerWorker(Flat):
    """`numbers` is a whole block for each worker."""

    def at(self, offset: int | jax.Array) -> Draw:
        return jax.vmap(sample_at, (0, None))(self.numbers, offset)


class Workers(Sampler):
    """Each draws from all the data, as `each` does. A method is given their mean gradient."""

    each: Sampler
    count: int

    @property
    def workers(self) -> int:
        return self.count

    @property
    def of_one_worker(self) -> Sampler:
        return self.each

    @property
    def gradients(self) -> int:
        return self.count * self.batch

    @property
    def unbiased(self) -> bool:  # type: ignore[override]
        return self.each.unbiased

    @property
    def uniform(self) -> bool:  # type: ignore[override]
        return self.each.uniform

    @property
    def order(self) -> Order | None:
        return self.each.order

    @property
    def row_weights(self) -> Floats | float:
        return self.each.row_weights

    def variance_factor(self, rows: int) -> float | None:
        return self.each.variance_factor(rows)

    def block_steps(self, objective: Objective) -> int:
        return self.each.block_steps(objective)

    def replaced_by(self, other: Sampler) -> Sampler:
        return dataclasses.replace(self, each=other, batch=other.batch)

    def resized(self, batch: int, rows: int | None, replace: bool | None = None) -> Sampler:
        return self.replaced_by(self.each.resized(batch, rows, replace))

    def draw_rows(self, key: jax.Array, steps: int, rows: int) -> Batch:
        return self.each.draw_rows(key, steps, rows)

    def draw(self, objective: Objective, key: jax.Array, block: jax.Array) -> Draw:
        keys = jax.random.split(key, self.count)
        blocks = jax.vmap(lambda key: self.each.draw(objective, key, block))(keys)
        return None if blocks is None else _PerWorker(blocks, ())

    def outcomes(self, objective: Objective, most: int) -> tuple[Draw, Floats] | None:
        if (own := self.each.outcomes(objective, most)) is None or own[0] is None:
            return own
        found = every_sequence(own[1], self.count, most)
        return found and (jax.tree.map(lambda leaf: leaf[found[0]], own[0]), found[1])

    def _of_each(self, method: str, objective: Objective, points: Params, sample: Draw) -> Tree:
        def of_one(x: Params, sample: Draw) -> Tree:
            return getattr(self.each, method)(objective, x, sample)

        return jax.vmap(of_one)(points, sample)

    def _mean(self, method: str, objective: Objective, x: Params, sample: Draw) -> Tree:
        points = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (self.count, *leaf.shape)), x)
        found = self._of_each(method, objective, points, sample)
        return jax.tree.map(mean_of_rows, found)

    def grad(self, objective: Objective, x: Params, sample: Draw) -> Params:
        return self._mean("grad", objective, x, sample)

    def loss(self, objective: Objective, x: Params, sample: Draw) -> jax.Array:
        return self._mean("loss", objective, x, sample)

    def keywords(self, objective: Objective, sample: Draw) -> dict[str, Tree]:
        def worker_grads(points: Params) -> Params:
            return self._of_each("grad", objective, points, sample)

        pooled = jax.tree.map(_pooled, sample)
        about_rows = self.each.keywords(objective, pooled)
        return {**about_rows, "workers": self.count, "worker_grads": worker_grads}

    def __str__(self) -> str:
        return f"{self.count} workers, {self.each}"


def _pooled(leaf: Tree) -> Tree:
    """All the workers' rows as one batch."""
    if isinstance(leaf, jax.ShapeDtypeStruct):
        return jax.ShapeDtypeStruct((leaf.size,), leaf.dtype)
    return leaf.ravel()


class Split(Workers):
    """Each has its own rows. Its losses are scaled so that F is the mean of the workers' F."""

    table: np.ndarray  # the rows of each, padded with its last
    sizes: tuple[int, ...] = static()

    uniform: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if type(self.each) not in (Independent, FullBatch):
            allowed = "with replacement, or full_batch(), on a split of the rows"
            raise checks.refuse("the sampling", allowed, str(self.each))

    @property
    def _shares(self) -> Floats:
        return np.array(self.sizes) * self.count / sum(self.sizes)

    @property
    def _is_used(self) -> np.ndarray:
        return np.arange(max(self.sizes)) < np.array(self.sizes)[:, None]

    @property
    def row_weights(self) -> Floats | float:
        if min(self.sizes) == max(self.sizes):
            return 1.0
        weights = np.empty(sum(self.sizes))
        weights[np.asarray(self.table)[self._is_used]] = np.repeat(self._shares, self.sizes)
        return weights

    @property
    def gradients(self) -> int:
        return self.batch if isinstance(self.each, FullBatch) else self.count * self.batch

    @property
    def shards(self) -> Batch:
        return Batch(self.table, self._is_used * self.table.size / sum(self.sizes))

    def block_steps(self, objective: Objective) -> int:
        return Independent(batch=self.count * self.batch).block_steps(objective)

    def draw(self, objective: Objective, key: jax.Array, block: jax.Array) -> Draw:
        if isinstance(self.each, FullBatch):
            return None
        steps = self.block_steps(objective)
        owners = np.tile(np.repeat(np.arange(self.count), self.batch), steps)
        places = integers_below(block_key(key, block), len(owners), np.array(self.sizes)[owners])
        indices = take(self.table.ravel(), places + (owners * max(self.sizes)).astype(np.uint32))
        shape = (self.count, self.batch)
        if min(self.sizes) == max(self.sizes):
            return Batch(Flat(indices, shape))
        return Batch(Flat(indices, shape), Flat(jnp.asarray(self._shares[owners]), shape))

    def outcomes(self, objective: Objective, most: int) -> tuple[Draw, Floats] | None:
        if isinstance(self.each, FullBatch):
            return None, np.ones(1)
        limits = np.repeat(self.sizes, self.batch).tolist()
        if len(limits) > 32 or math.prod(limits) > most:
            return None
        places = np.indices(limits).reshape(self.count, self.batch, -1).transpose(2, 0, 1)
        indices = self.table[np.arange(self.count)[:, None], places]
        weights = np.broadcast_to(self._shares[:, None], indices.shape)
        return Batch(indices, weights), np.full(len(indices), 1 / len(indices))

    def _of_each(self, method: str, objective: Objective, points: Params, sample: Draw) -> Tree:
        return jax.vmap(getattr(objective, method))(points, sample or self.shards)

    def __str__(self) -> str:
        return f"{self.count} workers with their own rows, {self.each}"


def _parts_of(split: Data, rows: int) -> list[np.ndarray]:
    allowed = f"a count, a label for each of the {rows} rows, or a list of rows for each worker"
    entries = list(split) if np.iterable(split) and not isinstance(split, str | dict) else []
    if len(entries) == rows and all(np.ndim(entry) == 0 for entry in entries):
        _, labels, counts = np.unique(np.array(entries), return_inverse=True, return_counts=True)
        return np.split(np.argsort(labels, kind="stable"), np.cumsum(counts)[:-1])
    parts = list(map(np.asarray, entries))
    if not parts or not all(p.ndim == 1 and len(p) and p.dtype.kind in "iu" for p in parts):
        raise checks.refuse("workers", allowed, split)
    if not np.array_equal(np.sort(np.concatenate(parts)), np.arange(rows)):
        raise checks.refuse("workers", f"a split that has each of the {rows} rows once", split)
    return parts


def shared_among(each: Sampler, workers: Data, rows: int | None) -> Sampler:
    if not np.iterable(workers) or rows is None:
        count = checks.integer("workers", workers, 1, MAX_WORKERS)
        return Workers(each, count, batch=each.batch)
    parts = _parts_of(workers, rows)
    count = checks.integer("the number of workers", len(parts), 1, MAX_WORKERS)
    sizes = tuple(map(len, parts))
    table = np.stack([np.pad(part, (0, max(sizes) - len(part)), "edge") for part in parts])
    return Split(each, count, table.astype(np.uint32), sizes, batch=each.batch)
