"""Saves results whole, and loads them.

A file is a NumPy .npz archive. Its entry "manifest" is JSON, as UTF-8 bytes:
{"format": "jsgd", "version": 1, "result": value}. A value is null, a boolean, a number, a string,
a list of values, {"array": entry name}, {"dict": {key: value}}, or {"type": name, "fields":
{name: value}}. Nothing is pickled, so loading a file runs no code from it.
"""

import dataclasses
import enum
import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jsgd._core.exports import write_atomically
from jsgd._core.types import PathLike

VERSION = 1
# Marks for a dataclass's fields.
OPTIONAL = {"optional": True}  # left out of a file while it is empty
UNSAVED = {"saved": False}
UNEXPORTED = {"exported": False}  # saved, but no part of JSON
_TYPES: dict[str, type] = {}
_TAGS: dict[type, str] = {}


def stored[T: type](tag: str) -> Callable[[T], T]:
    """Lets a dataclass, named tuple or enum be saved. Files name it by `tag`, so that is fixed."""

    def register(cls: T) -> T:
        _TYPES[tag] = cls
        _TAGS[cls] = tag
        return cls

    return register


def _is_saved(field: dataclasses.Field[Any], owner: object) -> bool:
    if field.metadata == OPTIONAL:
        value = getattr(owner, field.name)
        return isinstance(value, np.ndarray) or bool(value)
    return field.metadata != UNSAVED


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    if type(value) in _TAGS:
        if isinstance(value, enum.Enum):
            fields = {"value": value.value}
        elif dataclasses.is_dataclass(value):
            names = (f.name for f in dataclasses.fields(value) if _is_saved(f, value))
            fields = {name: getattr(value, name) for name in names}
        else:
            fields = value._asdict()
        return {"type": _TAGS[type(value)], "fields": _encode(fields, arrays)["dict"]}
    if isinstance(value, np.ndarray | jax.Array):
        arrays[name := f"array{len(arrays)}"] = np.asarray(value)
        return {"array": name}
    if isinstance(value, dict):
        return {"dict": {key: _encode(entry, arrays) for key, entry in value.items()}}
    if isinstance(value, list | tuple):
        return [_encode(entry, arrays) for entry in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, arrays: Any) -> Any:
    if isinstance(value, list):
        return [_decode(entry, arrays) for entry in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    entries = {
        key: _decode(entry, arrays)
        for key, entry in value["fields" if "type" in value else "dict"].items()
    }
    return _TYPES[value["type"]](**entries) if "type" in value else entries


def to_bytes(result: object) -> bytes:
    arrays: dict[str, Any] = {}
    manifest = {"format": "jsgd", "version": VERSION, "result": _encode(result, arrays)}
    arrays["manifest"] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
    content = io.BytesIO()
    if any(array.dtype.hasobject for array in arrays.values()):
        raise ValueError("a result must hold only numbers and text to be saved; got objects")
    np.savez(content, **arrays)
    return content.getvalue()


def from_bytes(content: bytes, name: object = "the data") -> Any:
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content)) as arrays:
            # NumPy reads only as many bytes as an array's header says, and so skips the checksum.
            if damaged := arrays.zip.testzip():  # type: ignore[union-attr]
                raise ValueError(f"{damaged} fails its checksum")
            manifest = json.loads(arrays["manifest"].tobytes())
            if manifest["version"] <= VERSION:
                return _decode(manifest["result"], arrays)
    except Exception as error:  # a flipped bit in an archive can raise almost anything
        raise ValueError(
            f"'{name}' is not a result saved by jsgd, or is damaged: {error}"
        ) from error
    raise ValueError(
        f"'{name}' has format version {manifest['version']}, and this jsgd reads up to {VERSION}. "
        "Upgrade jsgd."
    )


def save(result: object, path: PathLike) -> None:
    write_atomically(path, to_bytes(result))


def load(path: PathLike) -> Any:
    """Reads a result that its `save` method wrote.

    Args:
        path: a file.

    >>> import jsgd
    >>> jsgd.expect(jsgd.problems.quadratic([1.0]), jsgd.sgd(0.5), steps=1).save("mean.jsgd")
    >>> load("mean.jsgd")["gap"].tolist()
    [0.5, 0.125]
    """
    return from_bytes(Path(path).read_bytes(), path)
