"""Keeps a few coordinates of an update, counted over all its leaves, and sets the rest to 0."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jax.flatten_util import ravel_pytree

from jsgd._core import checks
from jsgd._core.types import Params

_MOST_PASSES, _LONGEST_PACKED = 32, 4096


def _by_bisection(bits: jax.Array, k: int) -> jax.Array:
    """Finds the k-th largest one bit at a time. Its ties are then kept in order."""

    def with_bit(place: jax.Array, least: jax.Array) -> jax.Array:
        higher = least | 2**62 >> place
        return jnp.where(jnp.sum(bits >= higher) >= k, higher, least)

    least = lax.fori_loop(0, 63, with_bit, jnp.int64(0))
    is_tied = bits == least
    room = k - jnp.sum(bits > least)
    return (bits > least) | is_tied & (jnp.cumsum(is_tied) <= room)


def _largest(scores: jax.Array, k: int) -> jax.Array:
    """A mask of k scores, which are not negative. Among equal ones, the first come first."""
    size = len(scores)
    if k >= size:
        return jnp.ones(size, bool)
    if scores.dtype != jnp.float64:
        return jnp.zeros(size, bool).at[lax.top_k(scores, k)[1]].set(True)
    # In float64 XLA would sort, which is ten times slower than these passes.
    if k > _MOST_PASSES or size > _LONGEST_PACKED:
        return _by_bisection(scores.view(jnp.int64), k)
    # The last bits of each score give way to its place, so that no two are equal.
    spare = 2 ** size.bit_length() - 1
    ranks = (scores.view(jnp.int64) | spare) - jnp.arange(size)
    least = ranks.max()
    for _ in range(k - 1):
        least = jnp.where(ranks < least, ranks, -1).max()
    return ranks >= least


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
        is_kept = _largest(jax.random.uniform(choice, flat.shape, float), k)
        gain = max(1.0, len(flat) / k) if unbiased else 1.0
        return unravel(jnp.where(is_kept, gain * flat, 0)), RandomKState(key)

    return optax.GradientTransformation(lambda params: RandomKState(jax.random.key(0)), update)
