"""The names that signatures share."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Literal

import jax
import numpy as np
import optax
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool_]
type Steps = NDArray[np.int64]
type Array = np.ndarray | jax.Array
type Scalar = float | jax.Array
type KeyLike = int | Array
type PathLike = str | os.PathLike[str]

# No type checker follows a pytree's structure, so these say only which role a tree has.
type Tree = Any
type Params = Any  # a point, or anything of its shape: a gradient or an update
type MethodState = Any
type Draw = Any  # the random input of one step, or of a block of steps
type Data = Any  # whatever NumPy reads as an array, or a SciPy sparse matrix

type Function = Callable[..., Any]  # one of the user's
type Prox = Callable[[Params, Scalar], Params]  # of a point and a step size

type Method = optax.GradientTransformation
type Schedule = Callable[..., Scalar]
type Iterate = Callable[[Params, MethodState], Params] | None
type Average = Schedule | Method | None
type Record = int | Sequence[int] | NDArray[np.integer] | None
type Progress = Callable[[float], None] | Literal[False] | None
