"""`jsgd constants`."""

import math
from typing import Annotated

import typer

from jsgd._core import exports
from jsgd.assumptions import rounded
from jsgd.cli import endings, terminal
from jsgd.cli.data_options import DataOptions, with_data_options
from jsgd.problems import Problem
from jsgd.problems.constants import CONSTANTS
from jsgd.theorems import CATALOGUE
from jsgd.theorems.decorator import StepLimit


@with_data_options
def constants_command(
    options: DataOptions,
    file: Annotated[str, typer.Argument(help="A LIBSVM or CSV file, or a bundled name.")],
    json: terminal.JsonFlag = False,
) -> None:
    """Show a data set's constants, and the largest step that each theorem allows."""
    with endings.failures():
        problem = options.adjusted(options.from_file(file, beside_json=json))
        k = problem.constants
        minimum = {"f_star": k.f_star}  # reading F* first says if there is none
        values = k.as_dict() | minimum
        limits = {name: entry.step_limit(problem) for name, entry in CATALOGUE.items()}
        _show(problem, values, limits, json)


def _show(
    problem: Problem, values: dict[str, float | None], limits: dict[str, StepLimit], json: bool
) -> None:
    if json:
        steps = {name: limit.largest for name, limit in limits.items()}
        typer.echo(exports.to_json({"problem": problem, **values, "largest_step": steps}), nl=False)
        return
    constants = terminal.table("constant", "value", "meaning")
    steps_table = terminal.table("theorem", "largest step")
    for name, value in values.items():
        meaning = CONSTANTS[name].meaning
        constants.add_row(name, "none known" if value is None else f"{value:.12g}", meaning)
    for name, (largest, remark) in limits.items():
        figure = "any" if largest == math.inf else "" if largest is None else rounded(largest, -1)
        steps_table.add_row(name, figure or remark)
    terminal.console().print(str(problem), constants, "", steps_table, sep="\n")
