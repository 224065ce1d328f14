"""The names that signatures share."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import jax
import numpy as np
import optax
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Steps: TypeAlias = NDArray[np.int64]
Array: TypeAlias = np.ndarray | jax.Array
Scalar: TypeAlias = float | jax.Array
KeyLike: TypeAlias = int | Array
PathLike: TypeAlias = str | os.PathLike[str]

# No type checker follows a pytree's structure, so these say only which role a tree has.
Tree: TypeAlias = Any
Params: TypeAlias = Any  # a point, or anything of its shape: a gradient or an update
MethodState: TypeAlias = Any
Draw: TypeAlias = Any  # the random input of one step, or of a block of steps
Data: TypeAlias = Any  # whatever NumPy reads as an array, or a SciPy sparse matrix

Function: TypeAlias = Callable[..., Any]  # one of the user's
Prox: TypeAlias = Callable[[Params, Scalar], Params]  # of a point and a step size

Method: TypeAlias = optax.GradientTransformation
Schedule: TypeAlias = Callable[..., Scalar]
Iterate: TypeAlias = Callable[[Params, MethodState], Params] | None
Average: TypeAlias = Schedule | Method | None
Record: TypeAlias = int | Sequence[int] | NDArray[np.integer] | None
Progress: TypeAlias = Callable[[float], None] | Literal[False] | None
