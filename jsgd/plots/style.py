"""The style of every figure. Lines differ in dash and marker as well as colour, for greyscale."""

import math
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.container import ErrorbarContainer
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator, ScalarFormatter

from jsgd import metrics
from jsgd._core.types import Data
from jsgd.plots.text import as_text, typeset

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#7B3294", "#B8860B", "#555555")
_DASHES = ("-", (0, (5, 1.5)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5)), (0, (3, 1, 1, 1, 1, 1)))
_MARKERS = "os^Dvx"
BOUND: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1.2}
"""The style of a bound."""
STEP = "step $t$"
MEAN = r"\mathrm{E}\,"  # as the labels of the metrics write it
TITLE_WIDTH = 56


def series(index: int, markers: bool = False) -> dict[str, Any]:
    """The style of a figure's line number `index`.

    Args:
        index: from 0.
        markers: whether to mark each point.

    >>> series(1)["color"]
    '#D55E00'
    """
    style: dict[str, Any] = {
        "color": _COLOURS[index % 6],
        "linestyle": _DASHES[index % 5],
        "linewidth": 1.6,
    }
    return style | ({"marker": _MARKERS[index % 6], "markersize": 4} if markers else {})


class _Figure(Figure):
    def savefig(self, *arguments: Any, **options: Any) -> None:  # type: ignore[override]
        with plt.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):  # journals refuse Type 3
            super().savefig(*arguments, **options)


def panels(
    count: int = 1, columns: int | None = None, height: float = 3.4
) -> tuple[Figure, list[Axes]]:
    """A figure with `count` axes of the standard size. Its PDFs have no Type 3 fonts.

    Args:
        count: the number of panels.
        columns: the panels in a row. By default up to 3.
        height: of a row, in inches.

    >>> figure, axes = panels(4, columns=2)
    >>> len(axes)
    4
    """
    columns = columns or min(count, 3)
    rows = math.ceil(count / columns)
    layout = ConstrainedLayoutEngine(wspace=0.06, hspace=0.06)
    size = (4.4 * columns, height * rows)
    figure = plt.figure(figsize=size, dpi=130, layout=layout, FigureClass=_Figure)
    return figure, [figure.add_subplot(rows, columns, k + 1) for k in range(count)]


def _one_style_of_tick(axis: Axis) -> None:
    if isinstance(formatter := axis.get_major_formatter(), ScalarFormatter):
        formatter.set_useMathText(True)
    if axis.get_scale() == "linear":
        return
    low, high = sorted(axis.get_view_interval())
    if axis.get_scale() == "log" and high < 50 * low:
        digits = (1, 2, 5) if high > 10 * low else (1, 2, 3, 5, 7)
        axis.set_major_locator(LogLocator(subs=digits if high > 4 * low else "all"))

    def label(value: float, position: float) -> str:
        low, high = sorted(axis.get_view_interval())
        if value == 0 or (high < 1e4 and (low > 1e-4 or axis.get_scale() != "log")):
            return f"{value:g}"
        digits, exponent = f"{value:e}".split("e")
        factor = (
            rf"{float(digits):g}\times" if axis.get_scale() == "log" and high < 50 * low else ""
        )
        return rf"$\mathdefault{{{factor}10^{{{int(exponent)}}}}}$"

    axis.set_major_formatter(label)
    axis.set_minor_locator(NullLocator())


def _legend(ax: Axes) -> None:
    entries = {
        typeset(text): one for one, text in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    if not entries:
        return
    options: dict[str, Any] = {"framealpha": 0.9, "edgecolor": "0.8"}
    parts = (one[0] if isinstance(one, ErrorbarContainer) else one for one in entries.values())
    lines = (part for part in parts if isinstance(part, Line2D))
    has_marks = any(line.get_marker() not in ("", "None") for line in lines)
    # Among the data, a legend's marker would look like a point.
    if (has_marks or len(entries) > 6) and ax.figure.get_constrained_layout():
        options = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4.5}
        options |= {"frameon": False, "ncols": 1 + (max(map(len, entries)) < 32)}
    ax.legend(entries.values(), entries, fontsize=8, handlelength=2.8, **options)


def finish(ax: Axes, xlabel: str, ylabel: str, title: str = "") -> Axes:
    """Labels the axes, and gives them the shared ticks, grid, frame and legend.

    Symbols such as η, ‖ and ² become mathtext, so they survive a font that lacks them. The legend
    has each label once, and goes below the axes if it has markers.

    Args:
        ax: Matplotlib axes.
        xlabel: text, with any mathtext between dollar signs.
        ylabel: likewise.
        title: likewise.

    >>> figure, (ax,) = panels()
    >>> finish(ax, "step $t$", "η").get_xlabel()
    'step $t$'
    """
    ax.set(xlabel=typeset(xlabel), ylabel=typeset(ylabel))
    ax.set_title(typeset(title) if "$" in title else as_text(title, TITLE_WIDTH), fontsize=9, y=1)
    for note in ax.texts:
        note.set_text(typeset(note.get_text()))
    _one_style_of_tick(ax.xaxis)
    _one_style_of_tick(ax.yaxis)
    ax.grid(color="0.92", linewidth=0.6)
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    _legend(ax)
    return ax


def step_axis(ax: Axes, steps: Data) -> None:
    """A logarithmic axis that still shows step 0.

    Args:
        ax: Matplotlib axes.
        steps: those that are drawn, in order.

    >>> figure, (ax,) = panels()
    >>> step_axis(ax, [0, 1000])
    >>> ax.get_xscale()
    'symlog'
    """
    if steps[-1] > 20:
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    ax.set_xlim(left=min(steps[0], steps[-1] - 1))


def drawable(curve: Data) -> np.ndarray:
    """Blanks the values that a logarithmic axis cannot place.

    Args:
        curve: an array.

    >>> drawable(np.array([1.0, 0.0, np.inf])).tolist()
    [1.0, nan, nan]
    """
    return np.where((curve > 1e-200) & (curve < 1e200), curve, np.nan)


def metric_label(metric: str) -> str:
    """The axis label for a named metric, in mathtext. Any other name stays as text.

    Args:
        metric: the name of a metric.

    >>> metric_label("loss")
    'loss'
    """
    return metrics.NAMED[metric].label if metric in metrics.NAMED else as_text(metric)
