"""Problems made from a user's own functions, on any pytree of parameters."""

import functools
import math
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jsgd._core import checks
from jsgd._core.trees import is_traced, static
from jsgd._core.types import Draw, Function, Params, Tree
from jsgd._engine.compile.jaxprs import identity_of
from jsgd.problems.custom.skeleton import Skeleton
from jsgd.problems.custom.supplied import SuppliedAnalysis
from jsgd.problems.objective import PART_OF_F, Objective, RowObjective
from jsgd.problems.origins import Supplied
from jsgd.problems.problem import Problem, constructor
from jsgd.problems.sampling.randomness import Batch, default_key, take

_CHUNK_ROWS = 256


class CustomObjective(Objective):
    """Its methods are not jitted, so that what the user's functions close over is read anew."""

    skeleton: Skeleton = static()
    example_loss: Function | None = static()

    def assemble(self, x: Params) -> Tree:
        return self.skeleton.assemble(x)

    def parameters(self, model: Tree) -> Params:
        return self.skeleton.parameters(model)

    def loss_of_row(self, x: Params, example: Draw) -> jax.Array:
        assert self.example_loss is not None
        value = jnp.asarray(self.example_loss(self.assemble(x), example))
        if value.size != 1:
            raise ValueError(f"loss must return one number for one example; got {value.shape}")
        return value.reshape(())

    def _losses(self, x: Params, examples: Draw) -> jax.Array:
        return jax.vmap(self.loss_of_row, (None, 0))(x, examples)


class FiniteSum(CustomObjective, RowObjective):
    data: Tree

    def loss_of_row(self, x: Params, example: Draw) -> jax.Array:
        with jax.named_scope(PART_OF_F):
            return CustomObjective.loss_of_row(self, x, example)

    def version(self, x: Params) -> Hashable:
        return identity_of(self.loss_of_row, x, jax.tree.map(lambda column: column[0], self.data))

    @property
    def rows(self) -> int:
        return len(jax.tree.leaves(self.data)[0])

    def numbers_read(self, batch: int) -> int:
        return batch * sum(math.prod(leaf.shape[1:]) for leaf in jax.tree.leaves(self.data))

    def _examples(self, indices: jax.Array | None) -> Tree:
        return self.data if indices is None else jax.tree.map(lambda a: take(a, indices), self.data)

    def loss(self, x: Params, sample: Batch) -> jax.Array:
        return sample.weighted(self._losses(x, self._examples(sample.indices))).mean()

    def row_entries(self, x: Params, indices: jax.Array | None) -> Tree:
        return jax.vmap(jax.grad(self.loss_of_row), (None, 0))(x, self._examples(indices))

    def weighted_sum(self, entries: Tree, indices: jax.Array | None, weights: jax.Array) -> Params:
        return jax.tree.map(lambda column: jnp.tensordot(weights, column, 1), entries)

    def value(self, x: Params) -> jax.Array:
        return self.mean_over_rows(functools.partial(self.loss_of_row, x))

    def mean_over_rows(self, loss: Callable[[Draw], jax.Array]) -> jax.Array:
        return lax.map(jax.checkpoint(loss), self.data, batch_size=_CHUNK_ROWS).mean()


class Stochastic(CustomObjective):
    sample: Function = static()
    example_grad: Function | None = static()
    expected_loss: Function | None = static()
    sample_size: int

    @property
    def has_loss(self) -> bool:
        return self.example_loss is not None

    @property
    def estimated(self) -> bool:
        return self.expected_loss is None

    def numbers_drawn(self, batch: int) -> int:
        return batch * self.sample_size

    def draw(self, key: jax.Array, steps: int, batch: int) -> Draw:
        return jax.vmap(jax.vmap(self.sample))(jax.random.split(default_key(key), (steps, batch)))

    def loss(self, x: Params, sample: Draw) -> jax.Array:
        return self._losses(x, sample).mean()

    def grad(self, x: Params, sample: Draw) -> Params:
        if self.example_grad is None:
            return super().grad(x, sample)
        grads = jax.vmap(functools.partial(self.example_grad, self.assemble(x)))(sample)
        mean = jax.tree.map(lambda leaf: leaf.mean(axis=0), grads)
        return checks.conformed("the result of grad", self.parameters(mean), x)

    def value(self, x: Params) -> jax.Array:
        assert self.expected_loss is not None
        with jax.named_scope(PART_OF_F):
            return jnp.reshape(self.expected_loss(self.assemble(x)), ())

    def version(self, x: Params) -> Hashable:
        return identity_of(self.value, x)


def _problem(
    name: str,
    objective: CustomObjective,
    x0: Params,
    x_star: Params,
    constants: Mapping[str, Any] | None,
) -> Problem:
    start = jax.tree.map(functools.partial(checks.finite_array, "x0"), objective.parameters(x0))
    given = dict(constants or {})
    x_star = given.pop("x_star", x_star)
    minimiser = (
        None if x_star is None else checks.conformed("x_star", objective.parameters(x_star), start)
    )
    if is_traced((objective, given, minimiser)):
        source = Supplied.of(name, objective, given, minimiser)
        return Problem(name, objective, source.built().analysis, start, origin=source)
    return Problem(name, objective, SuppliedAnalysis(given, minimiser), start)


def _column(leaf: Tree) -> np.ndarray:
    array = (
        leaf if is_traced(leaf) else np.array(leaf.toarray() if hasattr(leaf, "toarray") else leaf)
    )
    if array.ndim == 0:
        raise checks.refuse("data", "arrays with one row for each example", leaf)
    return array if array.dtype.kind in "biu" else checks.finite_array("data", array)


@constructor
def finite_sum(
    loss: Function,
    data: Tree,
    *,
    x0: Params,
    x_star: Params = None,
    constants: Mapping[str, Any] | None = None,
) -> Problem:
    """F(x) is the mean of `loss(x, example)` over the examples in `data`.

    Args:
        loss: returns one number for one example.
        data: a pytree of arrays, each with one row for each example.
        x0: the start: any pytree, such as a Flax or Equinox model. Its floats are optimised.
        x_star: a minimiser, if you know one.
        constants: what you know of `convex`, `mu`, `mu_each`, `L`, `L_max`, `f_star` and
            `lower_bound`, and for a single
            example, of `variance`, `second_moment`, `variance_at_optimum` and the pair `sigma2`,
            `c`. Reports mark these as supplied.

    >>> problem = finite_sum(lambda x, y: (x - y) ** 2 / 2, np.array([1.0, 3.0]), x0=0.0)
    >>> problem.rows, float(problem.value(2.0))
    (2, 0.5)
    """
    columns = jax.tree.map(_column, data)
    lengths = sorted({len(leaf) for leaf in jax.tree.leaves(columns)})
    if len(lengths) != 1 or lengths[0] == 0:
        raise checks.refuse("data", "arrays that have the same, positive number of rows", lengths)
    checks.function("loss", loss)
    objective = FiniteSum(Skeleton.of(x0), loss, columns)
    return _problem(f"finite sum of {lengths[0]}", objective, x0, x_star, constants)


@constructor
def stochastic(
    sample: Function,
    *,
    x0: Params,
    loss: Function | None = None,
    grad: Function | None = None,
    value: Function | None = None,
    x_star: Params = None,
    constants: Mapping[str, Any] | None = None,
) -> Problem:
    """F(x) = E loss(x, ξ), with ξ = `sample(key)`; or, given only `grad`, a root of E grad(x, ξ).

    Args:
        sample: draws one ξ, a pytree of arrays, from a JAX key.
        x0: the start, as for `finite_sum`.
        loss: one number for one ξ.
        grad: the stochastic gradient for one ξ. By default the derivative of `loss`.
        value: F itself, if you know it. Without it, F and ‖∇F‖² are estimated without bias from
            fresh samples.
        x_star: a minimiser or root, if you know one.
        constants: as for `finite_sum`.

    >>> problem = stochastic(jax.random.normal, x0=1.0, grad=lambda x, z: x + z, x_star=0.0)
    >>> problem.constants.initial_distance
    1.0
    """
    if loss is None and grad is None:
        raise ValueError("stochastic needs loss or grad; got neither")
    checks.function("sample", sample)
    for name, given in {"loss": loss, "grad": grad, "value": value}.items():
        checks.function(name, given, optional=True)
    with jax.enable_x64(True):
        shapes = jax.eval_shape(lambda: sample(jax.random.key(0)))
    size = sum(leaf.size for leaf in jax.tree.leaves(shapes))
    objective = Stochastic(Skeleton.of(x0), loss, sample, grad, value, size)
    return _problem("stochastic problem", objective, x0, x_star, constants)
