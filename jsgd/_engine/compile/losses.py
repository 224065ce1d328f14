"""Gives a user's per-row loss what the built-in ones have.

It is traced once for one row, at every call, so it cannot go stale. All that derives from that
trace is then cached by `jit`. A loss that reads a row only through aᵀw gets a linear model's loops.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.extend import core

from jsgd._core.trees import is_traced
from jsgd._core.types import Draw, Params, Tree
from jsgd._engine.compile import jaxprs, rewrites
from jsgd._engine.compile.staging import Staged, stage
from jsgd.problems.custom.functions import FiniteSum
from jsgd.problems.linear.objective import row_products, weighted_rows
from jsgd.problems.objective import PART_OF_F, Objective
from jsgd.problems.sampling.randomness import Batch


class _Product(NamedTuple):
    """The two jaxprs take the loss's inputs; `rest` takes aᵀw after those."""

    column: int  # the leaf of the data that has a
    weights: Any
    rest: Any


def _product_in(jaxpr: Any, columns: int) -> _Product | None:
    row = jaxpr.invars[-columns:]
    from_the_row = set(row)
    for eqn in jaxpr.eqns:
        used = [atom for atom in eqn.invars if isinstance(atom, core.Var) and atom in from_the_row]
        from_the_row.update(eqn.outvars if used else ())
        if eqn.primitive.name != "dot_general" or len(used) != 1 or used[0] not in row:
            continue
        (result,) = eqn.outvars
        is_plain = all((v.aval.ndim, v.aval.dtype) == (1, result.aval.dtype) for v in eqn.invars)
        if is_plain and result.aval.ndim == 0 and not jaxpr.effects:
            others = [other for other in jaxpr.eqns if other is not eqn]
            earlier = others[: next(k for k, one in enumerate(jaxpr.eqns) if one is eqn)]
            weights = jaxpr.replace(
                outvars=[v for v in eqn.invars if v is not used[0]], eqns=earlier
            )
            rest = jaxpr.replace(invars=[*jaxpr.invars, result], eqns=others)
            return _Product(row.index(used[0]), weights, rest)
    return None


class _StagedSum(FiniteSum):
    of_row: Staged

    def _run(self, jaxpr: Any, *arguments: Tree) -> jax.Array:
        with jax.named_scope(PART_OF_F):
            function = core.jaxpr_as_fun(core.ClosedJaxpr(jaxpr, ()))
            return function(*self.of_row.constants, *jax.tree.leaves(arguments))[0]

    @property
    def has_loss(self) -> bool:
        return True

    def loss_of_row(self, x: Params, example: Draw) -> jax.Array:
        return self._run(self.of_row.program.jaxpr, x, example)

    loss = jax.jit(FiniteSum.loss)
    full_grad = jax.jit(FiniteSum.full_grad)
    row_entries = jax.jit(FiniteSum.row_entries)

    @jax.jit
    def value(self, x: Params) -> jax.Array:
        whole = self.of_row.program.jaxpr
        rows = set(whole.invars[-len(jax.tree.leaves(self.data)) :])

        def reads_data(eqn: Any) -> bool:  # that becomes one large product
            return any(isinstance(atom, core.Var) and atom in rows for atom in eqn.invars)

        fused = whole.replace(
            eqns=[e if reads_data(e) else rewrites.as_a_sum(e) for e in whole.eqns]
        )
        return self.mean_over_rows(lambda example: self._run(fused, x, example))

    def _grad_of_any(self, of_row: Any, x: Params, sample: Batch) -> Params:
        def mean_loss(x: Params) -> jax.Array:
            losses = jax.vmap(lambda row: self._run(of_row, x, row))(self._examples(sample.indices))
            return sample.weighted(losses).mean()

        closed = jax.make_jaxpr(jax.grad(mean_loss))(x)
        unrolled = rewrites.rewritten(closed.jaxpr, rewrites.as_outer_products)
        leaves = core.jaxpr_as_fun(core.ClosedJaxpr(unrolled, closed.consts))(*jax.tree.leaves(x))
        return jax.tree.unflatten(jax.tree.structure(x), leaves)

    @jax.jit
    def grad(self, x: Params, sample: Batch) -> Params:
        columns = jax.tree.leaves(self.data)
        whole = rewrites.rewritten(self.of_row.program.jaxpr, rewrites.with_a_direct_slope)
        if (product := _product_in(whole, len(columns))) is None:
            return self._grad_of_any(whole, x, sample)
        features = columns[product.column]
        examples = self._examples(sample.indices)

        def mean_loss(x: Params, margins: jax.Array) -> jax.Array:
            losses = jax.vmap(lambda *row: self._run(product.rest, x, *row))(examples, margins)
            return sample.weighted(losses).mean()

        first = [column[0] for column in columns]
        weights, pull_back = jax.vjp(lambda x: self._run(product.weights, x, first), x)
        margins = row_products(features, sample.indices, weights)
        direct, slopes = jax.grad(mean_loss, (0, 1))(x, margins)
        slopes = jnp.asarray(slopes, weights.dtype)
        return optax.tree.add(direct, *pull_back(weighted_rows(features, sample.indices, slopes)))


def with_staged_loss(objective: Objective, x: Params) -> Objective:
    """Any other objective, or one with traced numbers, stays as it is."""
    if type(objective) is not FiniteSum or is_traced((objective, x)):
        return objective
    row = jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape[1:], a.dtype), objective.data)
    staged, _ = stage(objective.loss_of_row, x, row)
    if is_traced(staged) or staged.program.calls_back:
        return objective
    if jaxprs.has_own_derivative(staged.program.jaxpr):
        gradient = jax.make_jaxpr(jax.grad(lambda *pair: objective.loss_of_row(*pair)))(x, row)
        if is_traced(gradient.consts):
            return objective
        staged, _ = stage(objective.loss_of_row, x, row, rules=jaxprs.describe(gradient))
    return _StagedSum(objective.skeleton, None, objective.data, staged)
