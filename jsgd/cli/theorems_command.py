"""`jsgd theorems`."""

from typing import Annotated

import typer

from jsgd._core import exports
from jsgd.cli import cases, endings, terminal
from jsgd.theorems import CATALOGUE


def theorems_command(
    name: Annotated[str | None, typer.Argument(help="Show this one in full.")] = None,
    json: terminal.JsonFlag = False,
) -> None:
    """List the catalogue of theorems."""
    with endings.failures():
        names = list(CATALOGUE) if name is None else [cases.theorem_name(name)]
        outlines = [CATALOGUE[chosen].outline for chosen in names]
        if json:
            typer.echo(exports.to_json(outlines), nl=False)
            return
        summaries = [(outline["name"], outline["summary"]) for outline in outlines]
        rows = terminal.table("name", "summary" if name is None else names[0])
        for cells in summaries if name is None else list(outlines[0].items())[1:]:
            rows.add_row(*cells)
        terminal.console().print(rows)
