"""Pytrees: classes that are one, and the measures and copies of any."""

import dataclasses
import hashlib
import math
import types
from typing import Any, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np

from jsgd._core.types import Params, Tree


def static(**options: Any) -> Any:
    """A dataclass field that is part of the compiled program, not an argument of it."""
    return dataclasses.field(metadata={"static": True}, **options)


@dataclass_transform(frozen_default=True, field_specifiers=(static, dataclasses.field))
class Node:
    """Every subclass is a frozen dataclass and a pytree.

    Fields that hold integers, text or functions are part of the compiled program, as are those
    marked `static`. Under `register_dataclass`, two classes with the same fields have equal tree
    structures, so `jit` would now and then run the program of one loss for another.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "__init__" in vars(cls):
            raise TypeError(f"{cls.__name__} must annotate its fields, and define no __init__")
        fields = dataclasses.fields(dataclasses.dataclass(frozen=True, eq=False)(cls))  # type: ignore[arg-type]
        marked = {field.name for field in fields if field.metadata.get("static")}

        def flatten(node: Node) -> tuple[list[Tree], Tree]:
            values = vars(node)
            fixed = {k: v for k, v in values.items() if k in marked or isinstance(v, _STATIC)}
            traced = tuple(name for name in values if name not in fixed)
            return [values[name] for name in traced], (cls, traced, tuple(fixed.items()))

        def unflatten(structure: Tree, children: Tree) -> Node:
            _, traced, fixed = structure
            node = object.__new__(cls)  # JAX puts in placeholders, which no check should see
            vars(node).update([*fixed, *zip(traced, children, strict=True)])
            return node

        jax.tree_util.register_pytree_node(cls, flatten, unflatten)

    def _check_leaves(self) -> None:
        """Repeats the checks that traced numbers, or a map over the leaves, went around."""


def check_leaves(tree: Tree) -> None:
    """Of every `Node` in a tree that is not traced."""
    for node in jax.tree.leaves(tree, is_leaf=lambda part: isinstance(part, Node)):
        if isinstance(node, Node):
            node._check_leaves()
            check_leaves(list(vars(node).values()))


_STATIC = (int, str, types.FunctionType)


def to_device[T](tree: T) -> T:
    """Fresh JAX copies of a tree's arrays, in the precision now in force.

    JAX remembers the rounded form of a NumPy array that a float32 program has closed over, and
    would hand that back under x64. So it never sees the arrays that a problem keeps.
    """

    def fresh(leaf: Tree) -> Tree:
        if not isinstance(leaf, np.ndarray):
            return leaf
        return jax.device_put(leaf.astype(jax.dtypes.canonicalize_dtype(leaf.dtype)))

    return jax.tree.map(fresh, tree)


def is_traced(tree: Tree) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def is_typed_key(leaf: object) -> bool:
    return isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def digest(values: object, text: str = "") -> str:
    """Of some text and a tree of arrays, keys and numbers."""
    total = hashlib.sha256(text.encode())
    for leaf in jax.tree.leaves(values):
        numbers = jax.random.key_data(leaf) if is_typed_key(leaf) else leaf
        total.update(np.ascontiguousarray(numbers).view(np.uint8).data)
    return total.hexdigest()


def distance(a: Params, b: Params = None) -> float:
    """The Euclidean distance between two pytrees, or from one to the origin."""
    difference = a if b is None else jax.tree.map(np.subtract, a, b)
    return math.hypot(*(np.linalg.norm(np.ravel(leaf)) for leaf in jax.tree.leaves(difference)))


def without_keys(tree: Tree) -> Tree:
    """The tree with each typed key as its raw words, which NumPy can hold."""
    return jax.tree.map(
        lambda leaf: jax.random.key_data(leaf) if is_typed_key(leaf) else leaf, tree
    )
