"""What a user's function can read besides its arguments."""

import annotationlib
import functools
import inspect
import types
from collections.abc import Callable, Iterable, Iterator

_LIBRARIES = {"jsgd", "jax", "jaxlib", "optax", "numpy", "scipy", "flax", "equinox"}
_ENTRIES_READ = 32  # of a list
_EMPTY_CELL = types.CellType()


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _parts(value: object) -> Iterable[object]:
    if isinstance(value, types.FunctionType):
        cells = (cell for cell in value.__closure__ or () if cell != _EMPTY_CELL)
        names = () if _is_library(value.__module__) else _names_in(value.__code__)
        defaults = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
        return [
            *(cell.cell_contents for cell in cells),
            *map(value.__globals__.get, names),
            *defaults,
        ]
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, list | tuple):
        return value[:_ENTRIES_READ]
    if isinstance(value, type | types.ModuleType) or _is_library(type(value).__module__):
        return ()
    return getattr(value, "__dict__", {}).values()


def reachable(roots: Iterable[object], depth: int) -> Iterable[object]:
    """The values that these functions close over or name, and the parts of those in turn."""
    seen: dict[int, object] = {}
    level = list(roots)
    for _ in range(depth):
        found = {
            id(part): part for value in level for part in _parts(value) if id(part) not in seen
        }
        seen |= found
        level = list(found.values())
    return seen.values()


def is_users(part: object) -> bool:
    """Whether a function, or an object's class, was written outside jsgd."""
    return not (getattr(part, "__module__", None) or "").startswith("jsgd.")


def signature_of(function: Callable[..., object]) -> inspect.Signature:
    """Its annotations may name what only a type checker imports."""
    return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
