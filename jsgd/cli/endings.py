"""How a command ends. Status 1 means "violated", so no failure may end with it."""

import contextlib
import io
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperGroup

from jsgd._results.report import Report
from jsgd._stats.rule import Verdict

HOLDS, VIOLATED, FAILED, UNDECIDED = range(4)
_EXPLAINED = (ValueError, OSError, MemoryError)  # our own messages, and the system's


def status_of(reports: Sequence[Report]) -> int:
    if any(report.verdict == Verdict.VIOLATED for report in reports):
        return VIOLATED
    return HOLDS if all(reports) else UNDECIDED


def _print_frames_in(file: Path, error: BaseException | None) -> None:
    """The user's own lines on the way to the error, or to its cause."""
    while error is not None:
        frames = traceback.extract_tb(error.__traceback__)
        if own := [frame for frame in frames if Path(frame.filename).resolve() == file.resolve()]:
            print("Traceback (most recent call last):", file=sys.stderr)
            return traceback.print_list(own)
        error = error.__cause__


@contextlib.contextmanager
def failures(own_file: Path | None = None) -> Iterator[None]:
    """Ends any failure with its message, and with a traceback only through the user's file."""
    try:
        yield
        sys.stdout.flush()
    except (Exception, SystemExit) as caught:
        is_closed = isinstance(caught.__context__, BrokenPipeError)  # rich then exits with 1
        error = caught.__context__ if is_closed else caught
        if isinstance(error, BrokenPipeError):  # or the flush at exit would fail too
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if own_file is not None:
            _print_frames_in(own_file, error)
        kind = "" if isinstance(error, _EXPLAINED) else f"{type(error).__name__}: "
        notes = getattr(error, "__notes__", [])
        print(f"Error: {kind}{error}", *notes, sep="\n", file=sys.stderr)
        raise typer.Exit(FAILED) from error


class Commands(TyperGroup):
    def main(self, *arguments: Any, **options: Any) -> Any:
        """Characters that the output's encoding lacks are escaped, in help too."""
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*arguments, **options)
