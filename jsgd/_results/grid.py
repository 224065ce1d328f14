"""The result of a sweep, and the fit of its noise floor."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jsgd._core import checks
from jsgd._core.exports import Section, plain
from jsgd._core.types import Steps
from jsgd._results.base import Result
from jsgd._results.display import Cells, assignments
from jsgd._stats.fits import Rate, fit_exponents
from jsgd._stats.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLUMNS = ("mean", "stderr", "diverged", "settled", "theorem_floor", "linearised_floor")


class FloorFit(NamedTuple):
    """The floor as a product of powers of the swept values, from the cells that have settled."""

    exponents: dict[str, Rate]
    left_out: list[dict[str, Any]]

    def __repr__(self) -> str:
        lines = [f"floor ∝ {name}^{rate}" for name, rate in self.exponents.items()]
        if self.left_out:
            lines.append("Left out, not settled: " + "; ".join(map(assignments, self.left_out)))
        return "\n".join(lines)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Sweep(Result, tag="Sweep"):
    """What `sweep` returns.

    Attributes:
        table: columns with one row for each cell: the swept `names`, the last step's `mean` and
            `stderr`, `diverged`, `settled`, and any floors. `pandas.DataFrame(table)` takes it.
        curves: `mean`, `stderr`, `min` and `max` as [cell, step], at `steps`.
    """

    names: list[str]
    metric: str
    table: dict[str, np.ndarray]
    steps: Steps
    curves: Summary
    settings: dict[str, Any]
    versions: dict[str, str]

    @classmethod
    def of(
        cls,
        cells: list[dict[str, Any]],
        metric: str,
        steps: Steps,
        curves: Summary,
        diverged: Sequence[int],
        settled: Sequence[bool],
        floors: dict[str, list[float]],
        settings: dict[str, Any],
        versions: dict[str, str],
    ) -> Sweep:
        def column(name: str) -> list[Any]:
            values = [plain(cell[name]) for cell in cells]
            return (
                values
                if all(isinstance(v, int | float) for v in values)
                else list(map(str, values))
            )

        columns: dict[str, Any] = {name: column(name) for name in cells[0]}
        columns |= {"mean": curves.mean[:, -1], "stderr": curves.stderr[:, -1]}
        columns |= {"diverged": diverged, "settled": settled, **floors}
        table = {name: np.array(values) for name, values in columns.items()}
        return cls(list(cells[0]), metric, table, steps, curves, settings, versions)

    def cell(self, row: int) -> dict[str, Any]:
        return {name: self.table[name][row].item() for name in self.names}

    def fit_floor(self) -> FloorFit:
        """Fits the exponent of each swept number, such as the step size and the batch size."""
        if self.metric == "value":
            raise ValueError("fit_floor needs a metric that is 0 at the optimum; got 'value'")
        settled = self.table["settled"] & (self.table["mean"] > 0)
        left_out = [self.cell(row) for row in np.flatnonzero(~settled).tolist()]
        swept = [name for name in self.names if len(np.unique(self.table[name])) > 1]
        for name in swept:
            if self.table[name].dtype.kind not in "if" or self.table[name].min() <= 0:
                raise ValueError(f"fit_floor needs positive numbers, and {name} has other values")
        factors = np.array([self.table[name][settled] for name in swept], float).T.reshape(
            settled.sum(), len(swept)
        )
        spanned = len(factors) > len(swept) + 1 and np.linalg.matrix_rank(
            np.log(factors / factors[0])
        ) == len(swept)
        if not swept or not spanned:
            raise ValueError(
                f"too few cells have settled to fit {swept}: {settled.sum()} of {len(settled)}. "
                f"Use more steps or values. Not settled: {'; '.join(map(assignments, left_out))}"
            )
        rates = fit_exponents(factors, self.table["mean"][settled], self.table["stderr"][settled])
        return FloorFit(dict(zip(swept, rates, strict=True)), left_out)

    def _table(self) -> tuple[str, Cells]:
        title = f"{self.metric} at step {self.steps[-1]}, {self.settings['seeds']} seeds"
        rows = zip(*(column.tolist() for column in self.table.values()), strict=True)
        return f"Sweep on {self.settings['problem']}: {title}", [list(self.table), *rows]

    def plot(self, ax: Axes | None = None, *, x: str | None = None) -> Axes:
        """The last mean against the swept name `x`, with one line for each value of the others."""
        from jsgd.plots.floors import plot_floors

        x = x or min(self.names, key=lambda name: name == "batch_size")
        groups: dict[str, list[int]] = {}
        for row in np.argsort(
            self.table[checks.one_of("x", x, self.names)], kind="stable"
        ).tolist():
            others = {name: value for name, value in self.cell(row).items() if name != x}
            groups.setdefault(assignments(others) or "measured", []).append(row)
        title = f"{self.settings['problem']}\nat step {self.steps[-1]}"
        return plot_floors(self.table, groups, ax, x, self.metric, title)

    def sections(self) -> list[Section]:
        shared = {"metric": self.metric, **self.settings, "versions": self.versions}
        return [Section(self.table, shared)]
