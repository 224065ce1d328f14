"""One remembered gradient for each row, for methods such as SAGA."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jsgd._core.types import Params, Tree
from jsgd.problems.objective import RowObjective
from jsgd.problems.sampling.randomness import Batch, take


class RowTable(NamedTuple):
    """The objective says what an entry is: for a linear model, one slope."""

    objective: RowObjective
    batch: Batch

    @property
    def rows(self) -> int:
        return self.objective.rows

    def everything(self, params: Params) -> Tree:
        return self.objective.row_entries(params, None)

    def mean(self, table: Tree) -> Params:
        return self.objective.weighted_sum(table, None, jnp.ones(self.rows) / self.rows)

    def exchange(self, table: Tree, params: Params) -> tuple[Any, Any, Any]:
        objective = self.objective
        (indices, weights) = self.batch
        table, old, change, first = _swapped(table, indices, objective.row_entries(params, indices))
        shares = jnp.ones(len(indices)) if weights is None else weights
        return (
            table,
            objective.weighted_sum(old, indices, shares / len(indices)),
            objective.weighted_sum(change, indices, first / self.rows),
        )


@jax.jit
def _swapped(table: Tree, indices: jax.Array, new: Tree) -> tuple[Any, Any, Any, jax.Array]:
    """The table with new entries; the old ones; their change; and 1 for a row's first draw."""
    old = jax.tree.map(lambda column: take(column, indices), table)
    change = jax.tree.map(jnp.subtract, new, old)
    # A row that is drawn twice changes the table once.
    first = ~jnp.tril(indices[:, None] == indices[None], -1).any(axis=1)

    def updated(column: jax.Array, rise: jax.Array) -> jax.Array:
        # Adding what depends on the old entries orders the two, so the table is not copied.
        once = jnp.where(jnp.expand_dims(first, range(1, rise.ndim)), rise, 0.0)
        return column.at[indices].add(once, mode="promise_in_bounds", wrap_negative_indices=False)

    return jax.tree.map(updated, table, change), old, change, first.astype(float)
