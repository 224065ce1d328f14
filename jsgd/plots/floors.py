"""Draws the last means of a sweep, beside the floors that theory gives."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from jsgd.plots.lines import Z95
from jsgd.plots.style import TITLE_WIDTH, drawable, finish, metric_label, panels, series
from jsgd.plots.text import as_text

_FLOORS = {"theorem_floor": ("--", "theorem"), "linearised_floor": ("-", "linearised at $x^*$")}


def plot_floors(
    table: Mapping[str, np.ndarray],
    groups: Mapping[str, list[int]],
    ax: Axes | None,
    x: str,
    metric: str,
    title: str,
) -> Axes:
    """One line for each group of the table's rows, against the column `x`."""
    ax = ax or panels(height=4.2)[1][0]
    floors = {column: look for column, look in _FLOORS.items() if column in table}
    mean = drawable(table["mean"])
    is_text = table[x].dtype.kind == "U"
    for index, (label, rows) in enumerate(groups.items()):
        at = np.array(list(map(as_text, table[x][rows]))) if is_text else table[x][rows]
        # Where a floor is drawn, the lines belong to it.
        style = series(index, markers=True) | ({"linestyle": ""} if floors else {"linewidth": 0.8})
        color = style["color"]
        ax.plot(at, mean[rows], label=as_text(label), **style)
        ax.errorbar(at, mean[rows], Z95 * drawable(table["stderr"][rows]), fmt="none", color=color)
        moving = ~table["settled"][rows]
        ax.plot(at[moving], mean[rows][moving], style["marker"], color=color, mfc="white")
        for column, (dashes, _) in floors.items():
            ax.plot(at, drawable(table[column][rows]), linestyle=dashes, color=color, linewidth=0.9)
    for dashes, label in floors.values():
        ax.plot([], [], linestyle=dashes, color="black", linewidth=0.9, label=label)
    if not table["settled"].all():
        ax.plot([], [], "o", color="black", markerfacecolor="white", label="not settled")
    if not is_text and table[x].min() > 0:
        ax.set_xscale("log")
    if np.isfinite(mean).any():
        ax.set_yscale("log")
    return finish(ax, as_text(x), metric_label(metric), as_text(title, TITLE_WIDTH))
