"""Keeps a few coordinates of an update, counted over all its leaves, and sets the rest to 0."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jax.flatten_util import ravel_pytree

from jsgd._core import checks
from jsgd._core.types import Params

_MOST_RANKED = 128  # up to this length, comparing all pairs is faster than XLA's sort


def _largest(scores: jax.Array, k: int) -> jax.Array:
    """A mask of k entries. Among equal ones, the first come first."""
    places = jnp.arange(len(scores), dtype=jnp.int32)
    if k >= len(scores):
        return places >= 0
    if len(scores) > _MOST_RANKED:
        return jnp.zeros(len(scores), bool).at[lax.top_k(scores, k)[1]].set(True)
    other, own = scores[:, None], scores[None]
    ahead = jnp.where(places[:, None] < places[None], other >= own, other > own)
    return ahead.sum(axis=0, dtype=jnp.int32) < k


def top_k(k: int) -> optax.GradientTransformation:
    """Keeps the k entries that are largest in size. Then ‖u − C(u)‖² ≤ (1 − k/d)‖u‖².

    Args:
        k: how many are kept.

    >>> top_k(2).update(jnp.array([1.0, -3.0, 2.0]), None)[0].tolist()
    [0.0, -3.0, 2.0]
    """
    k = checks.integer("k", k, 1)

    def compressed(updates: Params, params: Params) -> Params:
        flat, unravel = ravel_pytree(updates)
        return unravel(jnp.where(_largest(jnp.abs(lax.stop_gradient(flat)), k), flat, 0))

    return optax.stateless(compressed)


class RandomKState(NamedTuple):
    key: jax.Array


def random_k(k: int, *, unbiased: bool = False) -> optax.GradientTransformation:
    """Keeps k entries, chosen uniformly. Then E‖u − C(u)‖² = (1 − k/d)‖u‖².

    Args:
        k: how many are kept.
        unbiased: whether to scale them by d/k, so that E C(u) = u. Error feedback needs `False`.

    >>> method, u = random_k(2, unbiased=True), jnp.ones(6)
    >>> sorted(method.update(u, method.init(u))[0].tolist())
    [0.0, 0.0, 0.0, 0.0, 3.0, 3.0]
    """
    k = checks.integer("k", k, 1)

    def update(
        updates: Params, state: RandomKState, params: Params = None
    ) -> tuple[Params, RandomKState]:
        flat, unravel = ravel_pytree(updates)
        key, choice = jax.random.split(state.key)
        is_kept = _largest(jax.random.bits(choice, flat.shape, jnp.uint32), k)
        gain = max(1.0, len(flat) / k) if unbiased else 1.0
        return unravel(jnp.where(is_kept, gain * flat, 0)), RandomKState(key)

    return optax.GradientTransformation(lambda params: RandomKState(jax.random.key(0)), update)
