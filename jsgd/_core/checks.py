"""Argument checks. Every error names the argument, what is allowed, and the value received."""

import math
import numbers
import reprlib
from collections.abc import Callable, Collection
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jsgd._core.trees import is_traced
from jsgd._core.types import Array, Data, Floats, Params, Tree


def refuse(name: str, allowed: str, value: Data) -> ValueError:
    """The error for an argument outside its range."""
    shown = value.item() if isinstance(value, np.generic) else value
    return ValueError(f"{name} must be {allowed}; got {reprlib.repr(shown)}")


def number(name: str, value: Data, allowed: str, accepts: Callable[[float], bool]) -> Any:
    """`value` as a float, if it is finite and accepted. A traced value passes unchecked."""
    if isinstance(value, jax.core.Tracer):
        return value
    array = np.asarray(value)
    if array.ndim or array.dtype.kind not in "iuf":
        raise refuse(name, allowed, value)
    if not (math.isfinite(array) and accepts(float(array))):
        raise refuse(name, allowed, float(array))
    return float(array)


def positive(name: str, value: Data) -> Any:
    return number(name, value, "a finite number above 0", lambda v: v > 0)


def non_negative(name: str, value: Data) -> Any:
    return number(name, value, "a finite number, 0 or above", lambda v: v >= 0)


def integer(name: str, value: Data, low: int, high: int = 2**31 - 2) -> int:
    """`value` as an int in [low, high]. Whole floats such as 1e6 are accepted."""
    if isinstance(value, np.ndarray | jax.Array) and value.ndim == 0:
        value = value.item()
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (real and low <= value <= high and value == int(value)):
        raise refuse(name, f"a whole number from {low} to {high:,}", value)
    return int(value)


def one_of(name: str, value: Data, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise refuse(name, "one of " + ", ".join(map(repr, options)), value)
    return value


def shaped_like(name: str, tree: Tree, params: Params) -> Params:
    """`tree`, if it has the shapes of the parameters. Broadcasting would hide a mistake."""

    def leaf(expected: Array, given: Array) -> Array:
        if jnp.shape(given) == jnp.shape(expected):
            return given
        if jnp.size(given) == jnp.size(expected) == 1:
            return jnp.reshape(given, jnp.shape(expected))
        raise ValueError(
            f"{name} must have the shape of the parameters, {jnp.shape(expected)}; "
            f"got {jnp.shape(given)}"
        )

    return jax.tree.map(leaf, params, tree)


def finite_array(name: str, value: Data, ndims: Collection[int] | None = None) -> Floats:
    """A private, read-only float64 copy of `value`. Of a traced one, only the shape is checked."""
    traced = is_traced(value)
    try:
        if not traced and np.iscomplexobj(value):
            raise TypeError("it has complex entries")
        array: Any = jnp.asarray(value, float) if traced else np.array(value, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers; {error}") from error
    if ndims is not None and array.ndim not in ndims:
        wanted = " or ".join(map(str, ndims))
        raise ValueError(f"{name} must have {wanted} dimensions; got shape {array.shape}")
    if array.size == 0:
        raise ValueError(f"{name} must not be empty; got shape {array.shape}")
    if traced:
        return array
    finite = np.isfinite(array)
    if not finite.all():
        first = tuple(map(int, np.unravel_index(np.argmin(finite), array.shape)))
        raise ValueError(
            f"{name} must be finite, with no NaN or infinity; got {array[first]} at index "
            f"{list(first)} ({array.size - finite.sum()} such entries)"
        )
    array.flags.writeable = False
    return array


def conformed(name: str, x: Params, template: Params) -> Params:
    """`x` with the structure and shapes of `template`. Traced leaves pass unchecked."""

    def leaf(expected: Array, given: Array) -> Array:
        array = given if isinstance(given, jax.core.Tracer) else finite_array(name, given)
        shape = np.shape(expected)
        if array.shape != shape and not array.size == math.prod(shape) == 1:
            raise ValueError(f"{name} must have shape {shape}; got {array.shape}")
        return array.reshape(shape)

    return jax.tree.map(leaf, template, x)


def method(value: object) -> None:
    if not (hasattr(value, "init") and hasattr(value, "update")):
        raise refuse("method", "an optax.GradientTransformation, such as optax.sgd(0.1)", value)


def function(name: str, value: object, allowed: str = "a function", optional: bool = False) -> None:
    if not (callable(value) or (optional and value is None)):
        raise refuse(name, allowed, value)
