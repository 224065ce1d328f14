"""Opens a data file as text, and refuses one that is too large before memory is taken."""

import bz2
import dataclasses
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from jsgd._core.types import Floats
from jsgd.problems.linear.models import check_size

MAX_BYTES = 2**31  # after decompression
HEAD_CHARACTERS = 2**20
HEAD_LINES = 20_000


def _only_member(path: Path, mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not (n.endswith("/") or n.startswith("__MACOSX"))]
        if len(names) != 1:
            raise ValueError(f"a zip must hold one file; got {', '.join(names[:5]) or 'none'}")
        return archive.open(names[0])


_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


class Reading(NamedTuple):
    """The options of `load`."""

    target: int | str | None
    standardize: bool
    intercept: bool
    positive: str | float | None
    drop: Sequence[int | str]
    missing: str
    text: str
    header: bool | None
    separator: str | None
    decimal: str | None
    encoding: str


class LeftOut(NamedTuple):
    rows: int = 0
    columns: Sequence[str] = ()  # a row index, and text


class Table(NamedTuple):
    features: Floats
    targets: Floats
    classes: Sequence[str] = ()  # the text labels, where the targets are their numbers
    column: str | None = None  # the target's name or position, where there is a choice
    left_out: LeftOut = LeftOut()


@dataclasses.dataclass(frozen=True)
class DataFile:
    path: Path
    encoding: str

    def _bytes(self) -> IO[bytes]:
        return _OPENERS.get(self.path.suffix.lower(), open)(self.path, "rb")

    def text(self) -> IO[str]:
        # A byte that does not decode stays distinct, so it can only change how a name is spelt.
        return io.TextIOWrapper(self._bytes(), self.encoding, "backslashreplace")

    def head(self) -> list[str]:
        """The first lines, from which the layout is told."""
        if self.path.stat().st_size > MAX_BYTES:
            raise _too_long()
        with self.text() as file:
            text = file.read(HEAD_CHARACTERS)
        if "\0" in text:
            raise ValueError(
                "it is not text in UTF-8. For UTF-16, pass encoding='utf-16'. Save a spreadsheet "
                "as CSV, and give a compressed file the ending .gz, .bz2, .xz or .zip"
            )
        if not text.strip():
            raise ValueError("it is empty")
        if re.search(r"(?im)^@attribute\s", text):
            raise ValueError("it is an ARFF file. Convert it to CSV, as with scipy.io.arff")
        lines = text.removeprefix("\ufeff").split("\n")
        return (lines[:-1] if len(text) == HEAD_CHARACTERS and len(lines) > 1 else lines)[
            :HEAD_LINES
        ]

    def check_size(self, columns: int) -> None:
        """Counts bytes and lines in a stream, and stops as soon as there are too many."""
        size = lines = 0
        with self._bytes() as file:
            while chunk := file.read(2**22):
                size += len(chunk)
                lines += chunk.count(b"\n")
                if size > MAX_BYTES:
                    raise _too_long()
                check_size("the data", lines, columns)


def _too_long() -> ValueError:
    return ValueError(f"the file must be at most {MAX_BYTES // 2**30} GiB, uncompressed")
