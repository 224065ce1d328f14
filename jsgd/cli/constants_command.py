"""`jsgd constants`."""

import math
from typing import Annotated

import typer

from jsgd._core import exports
from jsgd.assumptions import rounded
from jsgd.cli import endings, terminal
from jsgd.cli.data_options import DataOptions, with_data_options
from jsgd.problems import Problem
from jsgd.theorems.catalogue import CATALOGUE, StepLimit

MEANINGS = {
    "mu": "μ, strong convexity",
    "L": "smoothness of F",
    "L_max": "smoothness of the worst row",
    "f_star": "F*, the minimum",
    "initial_gap": "F(x⁰) − F*",
    "initial_distance": "‖x⁰ − x*‖",
    "variance": "s², bounds the variance of g",
    "second_moment": "G², bounds E‖g‖²",
    "variance_at_optimum": "the variance of g at x*",
    "c_min": "the least c in E‖g‖² ≤ σ² + c‖∇F‖²",
    "c": "a valid c",
    "sigma2": "σ² for that c",
}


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
        values = {"f_star": k.f_star, **k.as_dict()}  # reading F* first says if there is none
        if k.frontier is not None:
            values |= {"c": k.frontier.usable_c, "sigma2": k.frontier.sigma2(k.frontier.usable_c)}
        limits = {name: entry.step_limit(problem) for name, entry in CATALOGUE.items()}
        _show(problem, values, limits, json)


def _show(
    problem: Problem, values: dict[str, float | None], limits: dict[str, StepLimit], json: bool
) -> None:
    if json:
        steps = {name: limit.largest for name, limit in limits.items()}
        typer.echo(exports.to_json({"problem": problem, **values, "largest_step": steps}), nl=False)
        return
    constants, steps_table = (
        terminal.table("constant", "value", "meaning"),
        terminal.table("theorem", "largest step"),
    )
    for name, meaning in MEANINGS.items():
        value = values.get(name)
        constants.add_row(name, "none known" if value is None else f"{value:.12g}", meaning)
    for name, (largest, remark) in limits.items():
        figure = "any" if largest == math.inf else "" if largest is None else rounded(largest, -1)
        steps_table.add_row(name, figure or remark)
    terminal.console().print(str(problem), constants, "", steps_table, sep="\n")
