"""Reads a theorem and its ranges from the command line."""

import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from jsgd.claims import Claim
from jsgd.cli import cases
from jsgd.theorems import CATALOGUE

TheoremArgument = Annotated[
    str, typer.Argument(help="FILE.py:FUNCTION, or one of our theorems by name.")
]
RangesOption = Annotated[
    list[str] | None, typer.Option("--range", help="NAME=LOW:HIGH, or NAME=VALUE. May be repeated.")
]


def own_file(reference: str) -> Path | None:
    return Path(reference.rpartition(":")[0]) if ":" in reference else None


def theorem_of(reference: str) -> Callable[..., Claim | None]:
    if own_file(reference) is None:
        return CATALOGUE[cases.theorem_name(reference)]
    path, _, name = reference.rpartition(":")
    sys.path.insert(0, str(Path(path).parent))  # as `python file.py` would
    try:
        function = runpy.run_path(path, run_name=Path(path).stem).get(name)
    except (Exception, SystemExit) as error:
        raise ValueError(f"running {path} raised {error!r}") from error
    if not callable(function):
        raise ValueError(f"{path} must define a function named {name!r}; it does not")
    return function


def _value(text: str) -> float:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    return int(text) if text.isdecimal() else float(text)


def ranges_of(texts: list[str] | None) -> dict[str, object]:
    ranges: dict[str, object] = {}
    for text in texts or ():
        name, _, ends = text.partition("=")
        try:
            low, *high = map(_value, ends.split(":", 1))
        except ValueError:
            raise ValueError(f"--range must be like step_size=1e-3:2; got {text!r}") from None
        ranges[name] = (low, *high) if high else [low]
    return ranges
