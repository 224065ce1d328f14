"""Figures for sweeps and comparisons."""

import numpy as np
from matplotlib.axes import Axes

from jsgd._core import checks
from jsgd._results.comparison import Comparison
from jsgd._results.display import assignments
from jsgd._results.grid import Sweep
from jsgd.plots.style import as_text, drawable, finish, metric_label, panels, series, step_axis

_FLOORS = {"theorem_floor": ("--", "theorem"), "linearised_floor": ("-", "linearised at x*")}


def plot_sweep(sweep: Sweep, ax: Axes | None, x: str | None) -> Axes:
    if ax is None:
        figure, (ax,) = panels()
        figure.set_figwidth(6)  # with room for the legend
    table = sweep.table
    x = checks.one_of(
        "x", x or min(sweep.names, key=lambda name: name == "batch_size"), sweep.names
    )
    lines: dict[str, list[int]] = {}
    for row in np.argsort(table[x], kind="stable").tolist():
        others = {name: value for name, value in sweep.cell(row).items() if name != x}
        lines.setdefault(assignments(others) or "measured", []).append(row)
    mean, labelled = drawable(table["mean"]), table[x].dtype.kind == "U"
    for index, (label, listed) in enumerate(lines.items()):
        rows, style = np.array(listed), series(index, markers=True)
        at = np.array([as_text(value) for value in table[x][rows]]) if labelled else table[x][rows]
        # Where a floor is drawn, the lines belong to it.
        style |= {"linestyle": ""} if _FLOORS.keys() & table.keys() else {"linewidth": 0.8}
        ax.plot(at, mean[rows], label=as_text(label), **style)
        ax.errorbar(
            at, mean[rows], 1.96 * drawable(table["stderr"][rows]), fmt="none", color=style["color"]
        )
        moving = ~table["settled"][rows]
        ax.plot(at[moving], mean[rows][moving], style["marker"], color=style["color"], mfc="white")
        for column in _FLOORS.keys() & table.keys():
            floor = drawable(table[column][rows])
            ax.plot(at, floor, linestyle=_FLOORS[column][0], color=style["color"], linewidth=0.9)
    for column, (dashes, label) in _FLOORS.items():
        if column in table:
            ax.plot([], [], linestyle=dashes, color="black", linewidth=0.9, label=label)
    if not table["settled"].all():
        ax.plot([], [], "o", color="black", markerfacecolor="white", label="not settled")
    if not labelled and table[x].min() > 0:
        ax.set_xscale("log")
    if np.isfinite(mean).any():
        ax.set_yscale("log")
    title = f"{sweep.settings['problem']}\nat step {sweep.steps[-1]}"
    finish(ax, x, metric_label(sweep.metric), title)
    ax.legend(fontsize=8, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def plot_comparison(comparison: Comparison, ax: Axes | None, differences: bool) -> Axes:
    ax, (first, *_) = ax or panels()[1][0], comparison.curves
    means = np.array([curve.mean for curve in comparison.curves.values()])
    logarithmic = not differences and not np.any(means < 0) and np.isfinite(drawable(means)).any()
    for index, (name, curve) in enumerate(comparison.curves.items()):
        paired = comparison.difference(name)
        mean, stderr = (paired.mean, paired.stderr) if differences else (curve.mean, curve.stderr)
        mean, stderr = (np.where(np.abs(v) < 1e200, v, np.nan) for v in (mean, stderr))
        low, high = mean - 1.96 * stderr, mean + 1.96 * stderr
        if logarithmic:
            mean, low, high = map(drawable, (mean, low, high))
        diverged = f" ({comparison.diverged[name]} diverged)" if comparison.diverged[name] else ""
        ax.plot(comparison.at, mean, label=as_text(name) + diverged, **series(index))
        ax.fill_between(
            comparison.at, low, high, color=series(index)["color"], alpha=0.2, linewidth=0
        )
    if logarithmic:
        ax.set_yscale("log")
    if comparison.against == "steps":
        step_axis(ax, comparison.at)
    xlabel = "step t" if comparison.against == "steps" else "gradient evaluations"
    ylabel = (
        f"{comparison.metric}, minus that of {first}"
        if differences
        else metric_label(comparison.metric)
    )
    return finish(ax, xlabel, ylabel, comparison.settings["problem"])
