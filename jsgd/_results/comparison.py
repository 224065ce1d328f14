"""The result of comparing methods."""

from __future__ import annotations

import dataclasses
import itertools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy.special

from jsgd._core import checks
from jsgd._core.exports import Section
from jsgd._core.types import Floats, Steps
from jsgd._results.base import Result
from jsgd._results.display import Cells
from jsgd._stats.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Difference(NamedTuple):
    """The mean of a paired difference, with a 95% interval at each point by itself."""

    mean: Floats
    stderr: Floats
    low: Floats
    high: Floats


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result, tag="Comparison"):
    """What `compare` returns. `comparison[name]` has a method's `mean` and `stderr` along `at`.

    Attributes:
        against: "steps", "evaluations" or "rounds", the unit of `at`.
        steps: for each method, how many updates it had made at each of `at`.
        diverged: for each method, how many seeds diverged.
    """

    against: str
    at: Steps
    metric: str
    steps: dict[str, Steps]
    curves: dict[str, Summary]
    paired: list[Summary]  # later minus earlier, for the pairs in `itertools.combinations` order
    diverged: dict[str, int]
    settings: dict[str, Any]
    versions: dict[str, str]

    def __getitem__(self, name: str) -> Summary:
        return self.curves[checks.one_of("name", name, self.curves)]

    def difference(self, name: str, baseline: str | None = None) -> Difference:
        """`name` minus `baseline`, seed by seed. The default baseline is the first method."""
        names = list(self.curves)
        baseline = checks.one_of("baseline", names[0] if baseline is None else baseline, names)
        if checks.one_of("name", name, names) == baseline:
            return Difference(*np.zeros((4, len(self.at))))
        pairs = list(itertools.combinations(names, 2))
        forward = (baseline, name) in pairs
        summary = self.paired[pairs.index((baseline, name) if forward else (name, baseline))]
        mean = summary.mean if forward else -summary.mean
        width = scipy.special.stdtrit(summary.seeds - 1, 0.975) * summary.stderr
        with np.errstate(invalid="ignore"):
            return Difference(mean, summary.stderr, mean - width, mean + width)

    def _table(self) -> tuple[str, Cells]:
        first, *others = self.curves
        rows: list[list[Any]] = [
            ["method", "mean", "stderr", f"minus {first}", "95% interval", "diverged"]
        ]
        for name, curve in self.curves.items():
            mean, _, low, high = (float(part[-1]) for part in self.difference(name))
            paired = [mean, f"[{low:.3g}, {high:.3g}]"] if name in others else ["", ""]
            rows.append([name, curve.mean[-1], curve.stderr[-1], *paired, self.diverged[name]])
        title = f"{self.metric} after {self.at[-1]} {self.against}, {self.settings['seeds']} seeds"
        return f"Comparison on {self.settings['problem']}: {title}", rows

    def plot(self, ax: Axes | None = None, *, differences: bool = False) -> Axes:
        """The mean curves, or each method's paired difference from the first."""
        from jsgd.plots.lines import Line, plot_lines
        from jsgd.plots.style import STEP, metric_label
        from jsgd.plots.text import as_text

        lines = []
        for name, curve in self.curves.items():
            shown = self.difference(name) if differences else curve
            label = name + f" ({self.diverged[name]} diverged)" * bool(self.diverged[name])
            lines.append(Line.with_interval(label, self.at, shown.mean, shown.stderr))
        costs = {"evaluations": "gradient evaluations", "rounds": "rounds of communication"}
        xlabel = costs.get(self.against, STEP)
        relative = as_text(f"{self.metric}, minus that of {lines[0].label}")
        ylabel = relative if differences else metric_label(self.metric)
        log = not differences and not any(np.any(line.y < 0) for line in lines)
        return plot_lines(lines, ax, xlabel, ylabel, self.settings["problem"], log)

    def sections(self) -> list[Section]:
        def section(name: str) -> Section:
            curve = self.curves[name]
            mean, _, low, high = self.difference(name)
            columns = {"at": self.at, "step": self.steps[name], "mean": curve.mean}
            columns |= {"stderr": curve.stderr, "difference": mean, "low": low, "high": high}
            shared = {"method": name, "diverged": self.diverged[name], "against": self.against}
            shared |= {"metric": self.metric, **self.settings, "versions": self.versions}
            return Section(columns, shared)

        return list(map(section, self.curves))
