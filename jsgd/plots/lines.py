"""Draws curves. Results describe theirs with these records."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jsgd._core.types import Floats, Steps
from jsgd.plots.style import (
    BOUND,
    STEP,
    TITLE_WIDTH,
    drawable,
    finish,
    metric_label,
    panels,
    series,
    step_axis,
)
from jsgd.plots.text import as_text

Z95 = 1.96


class Band(NamedTuple):
    low: Floats | None
    high: Floats | None
    label: str = ""
    is_reliable: bool = True


class Line(NamedTuple):
    label: str
    x: np.ndarray
    y: Floats
    band: Band | None = None
    is_joined: bool = True
    is_bound: bool = False

    @classmethod
    def with_interval(cls, label: str, x: np.ndarray, mean: Floats, stderr: Floats) -> Line:
        with np.errstate(all="ignore"):
            return cls(label, x, mean, Band(mean - Z95 * stderr, mean + Z95 * stderr))

    @classmethod
    def bound(cls, label: str, steps: Steps, bound: Floats) -> Line:
        shown = np.isfinite(drawable(bound))
        return cls(label, steps[shown], bound[shown], None, bool(shown.mean() >= 0.5), True)


def _draw(ax: Axes, line: Line, index: int, placed: Callable[..., Floats]) -> None:
    style = BOUND if line.is_bound else series(index, markers=not line.is_joined)
    if not line.is_joined:
        style = {"marker": "v", "clip_on": not line.is_bound} | style | {"linestyle": ""}
    ax.plot(line.x, placed(line.y), label=as_text(line.label), **style)
    if (band := line.band) is None:
        return
    low, high = placed(band.low), placed(band.high)
    if not (line.is_joined or band.label):
        ax.vlines(line.x, low, high, color=style["color"])
        return
    label = band.label + " (unreliable)" * (not band.is_reliable)
    shading = {"alpha": 0.2, "linewidth": 0, "hatch": None if band.is_reliable else "///"}
    ax.fill_between(line.x, low, high, color=style["color"], label=label, **shading)  # type: ignore[arg-type]


def plot_lines(
    lines: Sequence[Line],
    ax: Axes | None,
    xlabel: str,
    ylabel: str,
    title: str = "",
    log: bool = True,
) -> Axes:
    """The title and the lines' labels are text, and the axes' labels mathtext."""
    ax = ax or panels()[1][0]
    log = log and any(np.isfinite(drawable(line.y)).any() for line in lines)
    for index, line in enumerate(lines):
        _draw(ax, line, index, drawable if log else lambda y: np.where(abs(y) < 1e200, y, np.nan))
    if log:
        ax.set_yscale("log")
    if xlabel == STEP:
        step_axis(ax, np.unique(np.concatenate([line.x for line in lines])))
    return finish(ax, xlabel, ylabel, as_text(title, TITLE_WIDTH))


def plot_metrics(lines: Sequence[Line], ax: Axes | None, title: str) -> Axes:
    """Each line's label is the name of its metric."""
    ylabel = metric_label(lines[0].label) if len(lines) == 1 else "mean"
    return plot_lines(lines, ax, STEP, ylabel, title, not any(np.any(one.y < 0) for one in lines))


def plot_message(text: str, ax: Axes | None, title: str) -> Axes:
    ax = ax or panels()[1][0]
    ax.text(
        0.5, 0.5, as_text(text, 48), ha="center", va="center", fontsize=9, transform=ax.transAxes
    )
    ax.set_axis_off()
    return finish(ax, "", "", as_text(title, TITLE_WIDTH))


class Plottable(Protocol):
    def plot(self, ax: Axes) -> object: ...


def plot_reports(reports: Sequence[Plottable], columns: int | None = None) -> Figure:
    """One panel for each report, or for each of any other results.

    Args:
        reports: the results.
        columns: the panels in a row. By default up to 3.

    >>> import jsgd
    >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
    >>> claims = [jsgd.theorems.fixed_step(problem, eta) for eta in (0.1, 0.2)]
    >>> plot_reports([jsgd.verify(claim, seeds=0) for claim in claims]).savefig("bounds.pdf")
    """
    figure, axes = panels(len(reports), columns)
    for report, ax in zip(reports, axes, strict=True):
        report.plot(ax)
    return figure
