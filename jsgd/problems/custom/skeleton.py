"""Splits a user's model into the parameters to optimise and everything else."""

import dataclasses
import numbers
from collections.abc import Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jsgd._core import checks
from jsgd._core.types import Params, Tree


def _is_equinox_layer(node: Tree) -> bool:
    return type(node).__module__.partition(".")[0] == "equinox"


def _without_settings(node: Tree) -> Tree:
    """Blanks the Python numbers in Equinox's own layers: they are settings, like a dropout rate."""
    if not _is_equinox_layer(node):
        return node
    return jax.tree.map(lambda leaf: "" if isinstance(leaf, int | float) else leaf, node)


def _is_parameter(path: tuple[Any, ...], leaf: Tree) -> bool:
    if not isinstance(leaf, np.ndarray | jax.Array | numbers.Real):
        return False
    dtype = leaf.dtype if hasattr(leaf, "dtype") else np.asarray(leaf).dtype
    # Integers are sizes or counters as attributes, but {"bias": 0} means the number 0.0.
    in_object = any(isinstance(key, jax.tree_util.GetAttrKey) for key in path)
    whole = jnp.issubdtype(dtype, jnp.integer) and not in_object
    return bool(jnp.issubdtype(dtype, jnp.inexact) or whole)


def _as_tree(model: Tree) -> Tree:
    vector = isinstance(model, list) and all(isinstance(v, numbers.Real) for v in model)
    return np.array(model) if vector else model


@dataclasses.dataclass(frozen=True, eq=False)
class Skeleton:
    """A model without its parameters. They form the same tree, with None for all else."""

    structure: Any
    leaves: tuple[Any, ...]  # None where a parameter goes

    @classmethod
    def of(cls, model: Tree) -> Skeleton:
        leaves, structure = jax.tree.flatten(_as_tree(model))
        masked = jax.tree.map(_without_settings, _as_tree(model), is_leaf=_is_equinox_layer)
        trained = [_is_parameter(*entry) for entry in jax.tree.leaves_with_path(masked)]
        if not any(trained):
            raise checks.refuse("x0", "a pytree with at least one array of floats", model)
        fixed = (None if free else leaf for free, leaf in zip(trained, leaves, strict=True))
        return cls(structure, tuple(fixed))

    @property
    def _identity(self) -> Hashable:
        is_array = (np.ndarray, jax.Array)
        by_value = (
            one if isinstance(one, Hashable) and not isinstance(one, is_array) else id(one)
            for one in self.leaves
        )
        return self.structure, *by_value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Skeleton) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def parameters(self, model: Tree) -> Params:
        leaves = self.structure.flatten_up_to(_as_tree(model))
        pairs = zip(leaves, self.leaves, strict=True)
        return self.structure.unflatten(leaf if fixed is None else None for leaf, fixed in pairs)

    def assemble(self, parameters: Params) -> Tree:
        free = iter(jax.tree.leaves(parameters))
        return self.structure.unflatten(next(free) if v is None else v for v in self.leaves)
