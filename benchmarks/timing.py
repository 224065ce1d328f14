"""Timing that is fair on a noisy machine: contenders take turns, and each keeps its best."""

import os
import platform
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax


class Timing(NamedTuple):
    warm: float  # seconds
    first: float  # the first call, with its compilation
    result: Any


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    time.sleep(0.15)  # the threads of Numba and BLAS spin for a while after their work
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def race(contenders: dict[str, Callable[[], Any]], rounds: int = 3) -> dict[str, Timing]:
    first = {name: timed(function) for name, function in contenders.items()}
    turns = [{name: timed(f)[0] for name, f in contenders.items()} for _ in range(rounds)]
    return {name: Timing(min(turn[name] for turn in turns), *first[name]) for name in contenders}


def environment() -> str:
    return f"jax {jax.__version__}, Python {platform.python_version()}, {os.cpu_count()} cores"


def print_row(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print("|" + "---|" * len(cells))


def run_parts(parts: Sequence[Callable[[], None]]) -> None:
    """Those that the command line names, or else all."""
    print(environment())
    with jax.enable_x64(True):
        for part in parts:
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                part()
