"""Random keys. Seed k has the key `fold_in(key, k)`, from which all its streams derive."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jsgd._core import checks
from jsgd._core.trees import is_typed_key
from jsgd._core.types import Array, KeyLike, MethodState, Tree

_METHOD_STREAM = np.uint32(2**32 - 1)  # far from the indices that `split` uses
_METRIC_STREAM = np.uint32(2**32 - 2)
_UPDATE_STREAM = np.uint32(2**32 - 3)
_START_STREAM = np.uint32(2**32 - 4)


def _is_raw_key(leaf: Tree) -> bool:
    return isinstance(leaf, jax.Array | np.ndarray) and (leaf.dtype, leaf.shape) == (
        np.uint32,
        (2,),
    )


def as_key(key: Tree) -> jax.Array:
    """A typed key, from an integer, a typed key, or one made by `jax.random.PRNGKey`."""
    if _is_raw_key(key):
        return jax.random.wrap_key_data(key)
    if is_typed_key(key):
        if key.shape:
            raise ValueError(f"key must be one key; got an array of shape {key.shape}")
        return key
    if not isinstance(key, jax.core.Tracer):
        key = np.uint32(checks.integer("key", key, 0, 2**32 - 1))
    return jax.random.key(key)


@functools.cache
def key_type() -> Any:
    return jax.eval_shape(jax.random.key, 0).dtype


def describe_key(key: KeyLike) -> int | list[int]:
    """The integer that gives this key, or else its raw words."""
    if not (_is_raw_key(key) or is_typed_key(key)):
        return checks.integer("key", key, 0, 2**32 - 1)
    words = np.asarray(jax.random.key_data(as_key(key))).tolist()
    return words[1] if len(words) == 2 and words[0] == 0 else words


def seed_key(key: KeyLike, seed: int | Array) -> jax.Array:
    """The key with which `trajectory` gives seed number `seed` of `simulate(..., key=key)`.

    Args:
        key: an integer or a JAX key.
        seed: the seed's number, from 0.

    >>> bool(seed_key(0, 7) == jax.random.fold_in(jax.random.key(0), 7))
    True
    """
    return jax.random.fold_in(as_key(key), seed)


def metric_key(key: jax.Array, t: int | Array) -> jax.Array:
    return jax.random.fold_in(jax.random.fold_in(key, _METRIC_STREAM), t)


def start_key(key: jax.Array) -> jax.Array:
    return jax.random.fold_in(key, _START_STREAM)


def update_stream(key: jax.Array) -> jax.Array:
    """Folding a step into this gives the `key` keyword of that step's update."""
    return jax.random.fold_in(key, _UPDATE_STREAM)


def with_keys_like(models: list[jax.Array], leaves: list[Any]) -> list[jax.Array]:
    """Undoes `trees.without_keys`."""
    return [
        jax.random.wrap_key_data(leaf, impl=jax.random.key_impl(model))
        if is_typed_key(model)
        else leaf
        for model, leaf in zip(models, leaves, strict=True)
    ]


@jax.jit
def _with_seed(leaf: jax.Array, key: jax.Array, position: int) -> jax.Array:
    stream = jax.random.fold_in(jax.random.fold_in(key, _METHOD_STREAM), position)
    fold_in = jax.random.fold_in
    for _ in range(leaf.ndim if is_typed_key(leaf) else 0):
        fold_in = jax.vmap(fold_in, (0, None))
    return functools.reduce(fold_in, jax.random.bits(stream, (2,), jnp.uint32), leaf)


def with_seed_in_keys(state: MethodState, key: jax.Array) -> Tree:
    """Folds the seed into each key of a method's state, or all seeds would share its noise."""
    leaves, structure = jax.tree.flatten(state)
    for position, leaf in enumerate(leaves):
        if is_typed_key(leaf) or _is_raw_key(leaf):
            leaves[position] = _with_seed(leaf, key, position)
    return jax.tree.unflatten(structure, leaves)
