"""The options that read a data file and choose its model, for every command that takes one."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from jsgd import problems
from jsgd._core import checks
from jsgd._core.types import Floats
from jsgd.cli import terminal
from jsgd.datasets.files import Reading, Table
from jsgd.datasets.loading import read
from jsgd.problems import Problem

LOSSES = {
    name: getattr(problems, name)
    for name in ("least_squares", "logistic", "hinge", "absolute", "huber", "sigmoid")
}
SAMPLINGS: dict[str, Callable[[Problem], Problem]] = {
    "reshuffled": Problem.reshuffled,
    "shuffled_once": lambda problem: problem.reshuffled(once=True),
    "importance": Problem.importance_sampled,
}
DEFAULT_L2 = 0.01


def _option(text: str, *flags: str, panel: str = "Reading a file") -> Any:
    return typer.Option(*flags, help=text, rich_help_panel=panel)


@dataclasses.dataclass(frozen=True)
class DataOptions:
    loss: Annotated[str | None, _option(f"{', '.join(LOSSES)}.", panel="Problem")] = None
    l2: Annotated[float | None, _option("The weight of ½‖x‖².", panel="Problem")] = None
    batch_size: Annotated[int | None, _option("Gradients in each step.", panel="Problem")] = None
    sampling: Annotated[str | None, _option(f"{', '.join(SAMPLINGS)}.", panel="Problem")] = None
    radius: Annotated[float | None, _option("Project onto this ball.", panel="Problem")] = None
    target: Annotated[str | None, _option("A CSV column's name, or its position from 0.")] = None
    standardize: Annotated[bool, _option("Mean 0 and variance 1.", "--standardize")] = False
    intercept: Annotated[bool, _option("Append a column of ones.", "--intercept")] = False
    positive: Annotated[str | None, _option("The label that is +1; the rest are −1.")] = None
    drop: Annotated[list[str] | None, _option("A column to leave out. May be repeated.")] = None
    missing: Annotated[str, _option("Rows with missing cells: error or drop.")] = "error"
    text: Annotated[str, _option("Columns of text: error, drop or one_hot.")] = "error"
    header: Annotated[bool | None, _option("Whether the first row names the columns.")] = None
    separator: Annotated[str | None, _option("The character between cells.")] = None
    decimal: Annotated[str | None, _option("The decimal mark.")] = None
    encoding: Annotated[str, _option("Of the text.")] = "utf-8-sig"

    def model(
        self, name: str, features: Floats, targets: Floats, losses: tuple[str, str], l2: float
    ) -> Problem:
        """`losses` (for two labels, and for real targets) and `l2` are the defaults."""
        loss = self.loss or (losses[0] if len(np.unique(targets)) == 2 else losses[1])
        build = LOSSES[checks.one_of("--loss", loss.replace("-", "_"), LOSSES)]
        problem = build(features, targets, l2=l2 if self.l2 is None else self.l2)
        return dataclasses.replace(problem, name=f"{name}: {problem.name}")

    def from_file(self, path: str, beside_json: bool) -> Problem:
        """Also prints what was read."""
        reading = Reading(*(getattr(self, name) for name in Reading._fields))
        try:
            table = read(path, reading._replace(drop=self.drop or ()))
        except ValueError as error:
            raise ValueError(_as_flags(str(error))) from error
        terminal.say(_summary(Path(path).name, table, self.positive), beside_json)
        features, targets, classes, *_ = table
        if np.ptp(targets) == 0:
            raise ValueError(
                "the target has one value on every row, so there is nothing to fit. "
                "Choose another column with --target, or another label with --positive."
            )
        if len(classes) > 2:
            raise ValueError(
                f"the target has {len(classes)} text labels ({', '.join(classes[:5])}), and a "
                "linear model takes two. Choose one against the rest with --positive."
            )
        return self.model(
            Path(path).name, features, targets, ("logistic", "least_squares"), DEFAULT_L2
        )

    def adjusted(self, problem: Problem) -> Problem:
        problem = problem if self.batch_size is None else problem.minibatch(self.batch_size)
        if self.sampling is not None:
            problem = SAMPLINGS[checks.one_of("--sampling", self.sampling, SAMPLINGS)](problem)
        return problem if self.radius is None else problem.on_ball(self.radius)


def _summary(name: str, table: Table, positive: str | None) -> str:
    rows, columns = table.features.shape
    values, counts = np.unique(table.targets, return_counts=True)
    labels = [repr(label) for label in table.classes] or [f"{value:g}" for value in values]
    if positive is not None:
        labels = [repr(positive) if value > 0 else "the rest" for value in values]
    if table.classes or len(values) <= 2:
        each = [f"{label} ({count} rows)" for label, count in zip(labels, counts, strict=True)]
        spread = f"with the classes {', '.join(each[:5])}{', …' * (len(each) > 5)}"
    else:
        spread = f"from {values[0]:g} to {values[-1]:g}"
    target = "the label" if table.column is None else f"column {table.column}"
    size = f"{rows} rows and {columns} feature columns, as the model gets them"
    text = f"Read {name}: {size}. The target is {target}, {spread}."
    if table.left_out.columns:
        text += f" Left out as a row index or text: column {', '.join(table.left_out.columns)}."
    if table.left_out.rows:
        text += f" Left out for missing cells: {table.left_out.rows} rows."
    return text


def _as_flags(message: str) -> str:
    """Rewrites the library's advice, such as missing='drop', as the flag that does the same."""
    message = message.replace("header=True", "--header").replace("header=False", "--no-header")
    keyword = rf"\b({'|'.join(Reading._fields)})=(?:'([^']*)'|\[(\d+)\])?"
    return re.sub(keyword, lambda m: f"--{m[1]} {m[2] or m[3] or ''}".strip(), message)


def with_data_options(command: Callable[..., None]) -> Callable[..., None]:
    """Spreads a command's `options: DataOptions` into one flag for each field."""
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
    shared = inspect.signature(DataOptions).parameters

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        options = DataOptions(**{name: arguments.pop(name) for name in shared})
        command(options=options, **arguments)

    flags = [p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in (*own, *shared.values())]
    run.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    run.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return run
