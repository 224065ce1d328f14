"""What the command line prints."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from jsgd._core.types import PathLike
from jsgd._results.base import Result
from jsgd._results.report import Report
from jsgd._stats.rule import Verdict

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")]
KeyOption = Annotated[int, typer.Option(help="Chooses the random numbers.")]
_COLOURS = {Verdict.HOLDS: "green", Verdict.VIOLATED: "bold red"}


def console(stderr: bool = False) -> Console:
    """Prints text as it is. In a pipe, rows do not wrap."""
    output = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not output.is_terminal:
        output.width = 160
    return output


def say(text: str, beside_json: bool = False) -> None:
    """A line for the reader. It keeps out of the way of JSON."""
    console(stderr=beside_json).print(text, soft_wrap=True)


def table(*headers: str) -> Table:
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        result.add_column(header, overflow="fold")
    return result


def progress_bar() -> Progress:
    output = console(stderr=True)
    return Progress(console=output, transient=True, disable=not output.is_terminal)


def check_writable(option: str, path: Path | None, source: PathLike | None) -> None:
    if path is not None and source is not None and path.resolve() == Path(source).resolve():
        raise ValueError(f"{option} must not replace the file that is read; got '{path}'")
    if path is not None and (path.is_dir() or not path.resolve().parent.is_dir()):
        raise ValueError(f"{option} must be a file in a folder that exists; got '{path}'")


def print_result(result: Result, json: bool) -> None:
    typer.echo(result.to_json() if json else f"{result}\n", nl=False)


def print_reports(reports: Sequence[Report]) -> None:
    rows = table("claim", "problem", "verdict", "evidence", "tightness", "time")
    remarks: list[str] = []
    for report in reports:
        mark = ""
        steps = [f"Steps {report.covered}."] * (len(report.coverage) > 1)
        if remark := " ".join([report.reason, *report.notes, *steps]).strip():
            mark = f" [{len(remarks) + 1}]"
            remarks.append(f"{mark.strip()} {remark}")
        step = report.tightest_step
        rows.add_row(
            report.claim,
            report.problem,
            Text(report.verdict + mark, _COLOURS.get(report.verdict, "yellow")),
            report.evidence or "",
            "" if step is None else f"{report.tightness:.3g} at t={step}",
            f"{report.seconds:.1f} s",
        )
    output = console()
    output.print(rows)
    output.print("\nTightness is the largest measured/bound once the metric has halved or doubled.")
    for remark in remarks:
        output.print(remark)
