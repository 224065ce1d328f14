"""A hash of a tree's numbers that can travel with it, as a leaf, through `jit` and `vmap`."""

import jax
import jax.numpy as jnp
import numpy as np

from jsgd._core.trees import is_traced, without_keys
from jsgd._core.types import Array, Tree

_MIXER = np.uint32(0x9E3779B1)
_BEYOND_FLOAT32 = np.uint32(2**29 - 1)


def seal_of(tree: Tree) -> Array:
    """Two float32s of 24 bits each: of the numbers as float32s, and of the bits that those lack."""
    xp: Tree = jnp if is_traced(tree) else np
    totals = xp.zeros(2, np.uint32)
    for leaf in jax.tree.leaves(without_keys(tree)):
        numbers = xp.ravel(xp.asarray(leaf))
        with np.errstate(over="ignore"):
            coarse = numbers.astype(np.float32).view(np.uint32)
        is_wide = numbers.dtype == np.float64
        fine = numbers.view(np.uint32)[::2] & _BEYOND_FLOAT32 if is_wide else 0 * coarse
        places = 2 * xp.arange(len(numbers), dtype=np.uint32) + 1
        sums = [xp.sum((words ^ words >> 15) * places, dtype=np.uint32) for words in (coarse, fine)]
        totals = (totals + xp.stack(sums)) * _MIXER
    return (totals >> 8).astype(np.float32)
