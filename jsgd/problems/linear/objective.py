"""Linear models on the device: F(x) = mean ℓ(aᵢᵀx − bᵢ) + (l2/2)‖x‖²."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jsgd._core import checks
from jsgd._core.types import Array, Floats, Scalar
from jsgd._core.xla import materialised, unfused
from jsgd.problems.linear.losses import Loss
from jsgd.problems.objective import Optimum, RowObjective
from jsgd.problems.quadratics.models import Quadratic
from jsgd.problems.sampling.randomness import Batch, take

# F is summed over chunks of rows, so that a tile's margins stay in cache. A chunk's slices are
# added elementwise, which XLA makes one vectorised loop.
CHUNK_ROWS = 1024
_SLICES = 16
_CHUNK_NUMBERS = 2**15
# A batch is taken this many rows at a time, which are still in cache for the update.
_BATCH_ROWS = 16


def _sum_of_chunks(chunk: Callable[[Any, int], jax.Array], count: int, size: int) -> jax.Array:
    """The sum of `chunk(first, length)` over pieces of `count` items."""
    if count <= size:
        return chunk(0, count)
    whole, rest = divmod(count, size)
    start = (
        chunk(count - rest, rest)
        if rest
        else jnp.zeros_like(jax.eval_shape(lambda: chunk(0, size)))
    )
    return lax.fori_loop(0, whole, lambda k, total: total + chunk(k * size, size), start)


@unfused
def row_products(features: jax.Array, indices: jax.Array, x: jax.Array) -> jax.Array:
    return jnp.sum(take(features, indices) * x[None], axis=1)


def weighted_rows(features: Array, indices: jax.Array, factors: jax.Array) -> jax.Array:
    if len(indices) > _BATCH_ROWS:
        return factors @ take(features, indices)
    terms = (factors[k] * take(features, indices[k]) for k in range(len(indices)))
    return functools.reduce(jnp.add, terms)  # unrolled, it vectorises along each row


class LinearModel(RowObjective):
    """Class labels are folded into the sign of each row, and `offsets` is then None."""

    features: Floats
    offsets: Floats | None
    l2: float
    link: Loss

    def _check_leaves(self) -> None:
        checks.non_negative("l2", self.l2)
        if not all(np.isfinite(a).all() for a in jax.tree.leaves((self.features, self.offsets))):
            raise ValueError("the data must be finite, and labels must take two distinct values")

    @property
    def rows(self) -> int:
        return len(self.features)

    def numbers_read(self, batch: int) -> int:
        return min(batch, _BATCH_ROWS) * self.features.shape[1]

    def _margins(self, x: jax.Array, indices: jax.Array) -> jax.Array:
        margins = row_products(self.features, indices, x)
        return margins if self.offsets is None else margins - take(self.offsets, indices)

    @jax.jit
    def loss(self, x: jax.Array, sample: Batch) -> jax.Array:
        losses = self.link.value(self._margins(x, sample.indices))
        return jnp.mean(sample.weighted(losses)) + self.l2 * (x @ x) / 2

    @jax.jit
    def grad(self, x: jax.Array, sample: Batch) -> jax.Array:
        batch = len(sample.indices)
        shares = sample.weighted(jnp.ones(batch)) / batch

        def part(first: int | jax.Array, size: int) -> jax.Array:
            indices, weights = (
                lax.dynamic_slice_in_dim(a, first, size) for a in (sample.indices, shares)
            )
            return self.weighted_sum(self.row_entries(x, indices), indices, weights)

        return _sum_of_chunks(part, batch, _BATCH_ROWS) + self.l2 * x

    @jax.jit
    def row_entries(self, x: jax.Array, indices: jax.Array | None) -> jax.Array:
        if indices is None:
            return self.link.slope(
                self.features @ x - (0.0 if self.offsets is None else self.offsets)
            )
        return self.link.slope(self._margins(x, indices))

    @jax.jit
    def weighted_sum(
        self, entries: jax.Array, indices: jax.Array | None, weights: jax.Array
    ) -> jax.Array:
        if indices is None:
            return (entries * weights) @ self.features
        return weighted_rows(self.features, indices, entries * weights)

    @property
    def _chunk_rows(self) -> int:
        return int(np.clip(_CHUNK_NUMBERS // self.features.shape[1], 64, CHUNK_ROWS))

    def _chunk(
        self, x: jax.Array, first: int | jax.Array, size: int
    ) -> tuple[jax.Array, jax.Array]:
        """Some consecutive rows, and their margins."""
        features = lax.dynamic_slice_in_dim(self.features, first, size)
        if self.offsets is None:
            return features, features @ x
        # As a product with x, the offsets get the margins' layout under vmap. Otherwise the
        # margins would get theirs, and the matrix product would be 3 times slower.
        offsets = lax.dynamic_slice_in_dim(self.offsets, first, size)
        return features, features @ x - offsets[:, None] @ (1 + 0 * x[:1])

    @jax.jit
    def value(self, x: jax.Array) -> jax.Array:
        def losses(first: int | jax.Array, size: int) -> jax.Array:
            parts = jnp.split(self._chunk(x, first, size)[1], _SLICES)
            return jnp.sum(materialised(self.link.total(parts)))

        size = self.rows // -(-self.rows // self._chunk_rows) // _SLICES * _SLICES
        rest = self.rows % size if size else self.rows
        total = jnp.sum(self.link.value(self._chunk(x, self.rows - rest, rest)[1]))
        if size:
            total += _sum_of_chunks(losses, self.rows - rest, size)
        return total / self.rows + self.l2 * (x @ x) / 2

    @jax.jit
    def full_grad(self, x: jax.Array) -> jax.Array:
        def part(first: int | jax.Array, size: int) -> jax.Array:
            features, margins = self._chunk(x, first, size)
            return self.link.slope(margins) @ features

        return _sum_of_chunks(part, self.rows, self._chunk_rows) / self.rows + self.l2 * x


class Ridge(Quadratic):
    """`root` has the rows themselves, where a root of the Hessian would be larger or dearer."""

    l2: Scalar

    def _half_square(self, e: jax.Array) -> jax.Array:
        return (jnp.mean((self.root @ e) ** 2) + self.l2 * (e @ e)) / 2

    @jax.jit
    def full_grad(self, x: jax.Array) -> jax.Array:
        e = x - self.minimiser
        return (self.root @ e) @ self.root / len(self.root) + self.l2 * e


class LeastSquares(LinearModel):
    """F and ∇F are measured from the minimiser, so that a tiny gap keeps its digits."""

    whole: Quadratic

    @jax.jit
    def value(self, x: jax.Array) -> jax.Array:
        return self.whole.value(x)

    @jax.jit
    def full_grad(self, x: jax.Array) -> jax.Array:
        return self.whole.full_grad(x)

    def gap(self, x: jax.Array, optimum: Optimum) -> jax.Array:
        return self.whole.gap(x, optimum)
