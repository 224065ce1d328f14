"""`jsgd falsify`."""

import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from jsgd._core import exports
from jsgd._drivers.falsification.driver import falsify
from jsgd._drivers.falsification.families import FAMILIES
from jsgd.cli import cases, endings, terminal
from jsgd.theorems import CATALOGUE


def _from_file(reference: str) -> Callable[..., Any]:
    path, _, name = reference.rpartition(":")
    sys.path.insert(0, str(Path(path).parent))  # as `python file.py` would
    try:
        function = runpy.run_path(path, run_name=Path(path).stem).get(name)
    except (Exception, SystemExit) as error:
        raise ValueError(f"running {path} raised {error!r}") from error
    if not callable(function):
        raise ValueError(f"{path} must define a function named {name!r}; it does not")
    return function


def _parsed(text: str) -> tuple[str, tuple[float, ...]]:
    name, _, ends = text.partition("=")
    try:
        low, high = (int(end) if end.isdecimal() else float(end) for end in ends.split(":"))
    except ValueError:
        raise ValueError(f"--range must be like step_size=1e-3:2; got {text!r}") from None
    return name, (low, high)


def falsify_command(
    theorem: Annotated[
        str, typer.Argument(help="FILE.py:FUNCTION, or one of our theorems by name.")
    ],
    ranges: Annotated[
        list[str] | None, typer.Option("--range", help="NAME=LOW:HIGH, for each parameter.")
    ] = None,
    family: Annotated[
        list[str] | None, typer.Option(help=f"{', '.join(FAMILIES)}. May be repeated.")
    ] = None,
    steps: Annotated[int, typer.Option(help="The horizon.")] = 1000,
    evaluations: Annotated[int, typer.Option(help="About how many instances to measure.")] = 3000,
    key: terminal.KeyOption = 0,
    json: terminal.JsonFlag = False,
) -> None:
    """Search for a problem that breaks a theorem.

    Exit status: 0 none found, 1 counterexample, 2 failure, 3 no instance met the hypotheses.
    """
    own_file = Path(theorem.rpartition(":")[0]) if ":" in theorem else None
    with endings.failures(own_file), terminal.progress_bar() as bar:
        space: dict[str, Any] = {}
        if ":" in theorem:
            function = _from_file(theorem)
        else:
            entry = CATALOGUE[cases.theorem_name(theorem)]
            function = entry
            space = entry.ranges
        space = space | dict(map(_parsed, ranges or []))
        task = bar.add_task("searching", total=1)
        options: dict[str, Any] = {
            "families": family,
            "steps": steps,
            "key": key,
            "evaluations": evaluations,
        }
        result = falsify(
            function, space, **options, progress=lambda share: bar.update(task, completed=share)
        )
        bar.stop()
        typer.echo(exports.to_json(result.to_dict()) if json else f"{result}\n", nl=False)
    undecided = endings.HOLDS if result.evaluated else endings.UNDECIDED
    raise typer.Exit(endings.VIOLATED if result.found else undecided)
