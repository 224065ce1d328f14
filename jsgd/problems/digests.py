"""Recognises data, settings and programs by their contents."""

import hashlib
from typing import Any

import jax
import numpy as np


def digest(values: Any, text: str = "") -> str:
    """Of some text and a tree of arrays and numbers."""
    total = hashlib.sha256(text.encode())
    for leaf in jax.tree.leaves(values):
        total.update(np.ascontiguousarray(leaf).view(np.uint8).data)
    return total.hexdigest()
