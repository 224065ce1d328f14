"""Figures, and their shared style for your own."""

from jsgd.plots.lines import plot_reports
from jsgd.plots.style import BOUND, drawable, finish, metric_label, panels, series, step_axis

__all__ = [
    "BOUND",
    "drawable",
    "finish",
    "metric_label",
    "panels",
    "plot_reports",
    "series",
    "step_axis",
]
