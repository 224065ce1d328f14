"""How precise a user's numbers are. JAX makes float32 by default, and `float()` hides that."""

import functools
import math
from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jsgd._core.closures import reachable

EPSILON = float(np.finfo(np.float64).eps)
SINGLE = float(np.finfo(np.float32).eps)
UNDERFLOW = 1e-290  # below this, a product of a few factors may round to 0
_ENTRIES_READ, _LARGEST_READ = 64, 256  # of an array, and the size of the largest that is read
_DEPTH = 4


@functools.cache
def epsilon_of(dtype: DTypeLike) -> float:
    """The machine epsilon of a type, and float64's for one that does not round."""
    floating = jnp.issubdtype(dtype, jnp.floating)
    return max(EPSILON, float(jnp.finfo(dtype).eps)) if floating else EPSILON


def _fits(value: float, bits: int) -> bool:
    return (math.frexp(value)[0] * 2**bits).is_integer()


def _was_single(value: float) -> bool:
    """Whether it reads like 0.10000000149011612: a float32 that nobody would type."""
    return _fits(value, 24) and not _fits(value, 12) and float(f"{value:.10g}") != value


def _precision_of_one(value: object) -> float:
    if isinstance(value, float):
        return SINGLE if _was_single(value) else EPSILON
    if not isinstance(value, np.ndarray | np.generic | jax.Array):
        return EPSILON
    if value.dtype != np.float64 or value.size > _LARGEST_READ:
        return epsilon_of(value.dtype)
    # Sums of powers of 2 fit a float32 by chance, but not all the way along an array.
    entries = np.asarray(value).ravel()[:_ENTRIES_READ].tolist()
    return precision_of(entries) if all(_fits(entry, 24) for entry in entries) else EPSILON


def precision_of(values: Iterable[object]) -> float:
    """The epsilon of the narrowest floats that these numbers and arrays are, or came from."""
    return max(map(_precision_of_one, values), default=EPSILON)


def precision_within(function: object) -> float:
    """`precision_of` the numbers that a function closes over or names."""
    return precision_of(reachable([function], _DEPTH))


# Lets a value computed as 1/(Lc) or as a ball's radius count as being on the limit.
ROUNDING = 1e-12
