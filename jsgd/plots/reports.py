"""Figures for reports."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jsgd._results.report import Report
from jsgd.plots.style import (
    BOUND,
    as_text,
    drawable,
    finish,
    metric_label,
    panels,
    series,
    step_axis,
)


def plot_report(report: Report, ax: Axes | None = None) -> Axes:
    ax = ax or panels()[1][0]
    title = f"{report.claim}: {report.outcome}\n{report.problem}"
    if report.bound is None:
        reason = as_text(textwrap.fill(report.reason, 48))
        ax.text(0.5, 0.5, reason, ha="center", va="center", fontsize=9, transform=ax.transAxes)
        ax.set_axis_off()
        return finish(ax, "", "", title)
    steps, bound = report.steps, drawable(report.bound)
    if report.mean is not None:
        style: dict[str, Any] = series(0) | (
            {} if report.exact is None else {"linestyle": "", "marker": "."}
        )
        ax.plot(
            steps, drawable(report.mean), label=f"mean of {report.settings['seeds']} seeds", **style
        )
        level = f"{100 * (1 - report.settings['alpha']):g}% band"
        label = "range of the seeds" if report.pathwise else level
        ax.fill_between(
            steps,
            drawable(report.lower),
            drawable(report.upper),
            color=style["color"],
            alpha=0.2,
            linewidth=0,
            hatch=None if report.band_reliable else "///",
            label=label if report.band_reliable else f"{label} (unreliable)",
        )
    if report.exact is not None:
        ax.plot(steps, drawable(report.exact), label="exact", color=series(1)["color"])
    shown = np.isfinite(bound)
    isolated = shown.sum() < len(steps) / 2
    style = BOUND | ({"linestyle": "", "marker": "v", "clip_on": False} if isolated else {})
    ax.plot(steps[shown], bound[shown], label="bound", **style)
    if any(np.isfinite(np.asarray(line.get_ydata())).any() for line in ax.lines):
        ax.set_yscale("log")
    step_axis(ax, steps)
    return finish(ax, "step t", metric_label(report.metric), title)


def plot_reports(reports: Sequence[Report], columns: int | None = None) -> Figure:
    """One panel for each report."""
    figure, axes = panels(len(reports), columns)
    for report, ax in zip(reports, axes, strict=True):
        plot_report(report, ax)
    return figure
