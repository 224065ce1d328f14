"""How precise a user's numbers are. JAX makes float32 by default, and `float()` hides that."""

import functools
import types
from collections.abc import Iterable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

EPSILON = float(np.finfo(np.float64).eps)
SINGLE = float(np.finfo(np.float32).eps)
UNDERFLOW = 1e-290  # below this, a product of a few factors may round to 0
_ENTRIES_READ = 16  # of an array or a container
_DEPTH = 4
_EMPTY_CELL = types.CellType()


@functools.cache
def epsilon_of(dtype: DTypeLike) -> float:
    """The machine epsilon of a type, and float64's for one that does not round."""
    floating = jnp.issubdtype(dtype, jnp.floating)
    return max(EPSILON, float(jnp.finfo(dtype).eps)) if floating else EPSILON


def _was_single(value: float) -> bool:
    """Whether it reads like 0.10000000149011612: a float32 that nobody would type."""
    mantissa = float(np.frexp(value)[0])
    fits_single = (mantissa * 2**24).is_integer()
    is_short = (mantissa * 2**12).is_integer()
    return fits_single and not is_short and float(f"{value:.10g}") != value


def _precision_of_one(value: object) -> float:
    if isinstance(value, float):
        return SINGLE if _was_single(value) else EPSILON
    if not isinstance(value, np.ndarray | np.generic | jax.Array):
        return EPSILON
    if value.dtype != np.float64 or value.size > _ENTRIES_READ**2:
        return epsilon_of(value.dtype)
    return precision_of(np.asarray(value).ravel()[:_ENTRIES_READ].tolist())


def precision_of(values: Iterable[object]) -> float:
    """The epsilon of the narrowest floats that these numbers and arrays are, or came from."""
    return max(map(_precision_of_one, values), default=EPSILON)


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _parts(value: object) -> Iterable[object]:
    """What a user's function, container or object can read."""
    if isinstance(value, types.FunctionType):
        cells = (cell for cell in value.__closure__ or () if cell != _EMPTY_CELL)
        named = (value.__globals__.get(name) for name in _names_in(value.__code__))
        defaults = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        return [*(cell.cell_contents for cell in cells), *named, *defaults]
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, list | tuple):
        return value[:_ENTRIES_READ]
    if isinstance(value, type | types.ModuleType) or type(value).__module__.startswith("jsgd."):
        return ()
    return getattr(value, "__dict__", {}).values()


def precision_within(function: object) -> float:
    """`precision_of` the numbers that a function closes over or names."""
    seen: dict[int, object] = {}
    level = [function]
    for _ in range(_DEPTH):
        level = [part for value in level for part in _parts(value) if id(part) not in seen]
        seen.update((id(part), part) for part in level)
    return precision_of(seen.values())
