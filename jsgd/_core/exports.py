"""Writes results as text files. A file is replaced whole, or not at all."""

import contextlib
import csv
import io
import json
import math
import os
import shutil
import uuid
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jsgd._core.types import PathLike


class Section(NamedTuple):
    """Some rows of a table."""

    columns: Mapping[str, Collection[object]]
    shared: Mapping[str, object]  # repeated on each row


def plain(value: object) -> Any:
    """`value` in the types of strict JSON, which has no NaN or infinity: those become text."""
    if isinstance(value, Mapping):
        return {str(key): plain(entry) for key, entry in value.items()}
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        return plain(value.tolist())
    if isinstance(value, list | tuple | range):
        return [plain(entry) for entry in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if value is None or isinstance(value, bool | int | float) else str(value)


def _is_stream(path: Path) -> bool:
    """A pipe or a device; or an open descriptor, even if that leads to a file."""
    is_descriptor = str(path.absolute()).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return is_descriptor or (path.exists() and not path.is_file())


def write_atomically(path: PathLike, content: bytes) -> None:
    """A file that is replaced keeps its permissions, and a stream is simply written to."""
    if _is_stream(Path(path)):
        with open(path, "ab") as stream:
            stream.write(content)
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {target.parent} does not exist")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"cannot write {path}: it is read-only")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            _copy_access(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _copy_access(source: Path, target: Path) -> None:
    status = source.stat()
    for owner in (-1, status.st_uid):  # a member may set the group, and only root the owner
        with contextlib.suppress(PermissionError, AttributeError):  # Windows has no chown
            os.chown(target, owner, status.st_gid)
    shutil.copymode(source, target)


def _emit(text: str, path: PathLike | None) -> str:
    if path is not None:
        write_atomically(path, text.encode())
    return text


def _cell(value: object) -> Any:
    if isinstance(value, Mapping | list):
        value = json.dumps(plain(value), ensure_ascii=False)
    # A spreadsheet would run text that starts like a formula.
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value
    return value


def to_csv(sections: Sequence[Section], path: PathLike | None) -> str:
    names = list({name: None for columns, shared in sections for name in (*columns, *shared)})
    text = io.StringIO()
    writer = csv.DictWriter(text, names)
    writer.writerow({name: _cell(name) for name in names})
    for columns, shared in sections:
        repeated = {name: _cell(value) for name, value in shared.items()}
        listed = (c.tolist() if isinstance(c, np.ndarray) else c for c in columns.values())
        for row in list(zip(*listed, strict=True)) or [(None,) * len(columns)]:
            writer.writerow(repeated | dict(zip(columns, map(_cell, row), strict=True)))
    return _emit(text.getvalue(), path)


def to_json(content: object, path: PathLike | None = None) -> str:
    return _emit(json.dumps(plain(content), indent=2, allow_nan=False) + "\n", path)
