"""Several theorems' bounds on one figure."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from jsgd import metrics
from jsgd._core.steps import log_spaced
from jsgd.claims import Claim
from jsgd.plots.style import as_text, drawable, finish, panels, series, step_axis

_QUANTITIES = {"gap": "gap", "sq_distance": "squared distance", "sq_grad_norm": "squared gradient"}


def plot_bounds(claims: Mapping[str, Claim], steps: int, title: str) -> Figure:
    groups: dict[str, dict[str, Claim]] = {}
    for name, claim in claims.items():
        if (named := metrics.named(claim.metric)) is not None:
            groups.setdefault(named.quantity, {})[name] = claim
    figure, axes = panels(max(1, len(groups)))
    figure.set_figheight(3.6 + 0.17 * max(map(len, groups.values()), default=0))
    for ax, (quantity, group) in zip(axes, groups.items(), strict=False):
        for index, (name, claim) in enumerate(group.items()):
            at = log_spaced(steps, 200) if claim.at is None else np.asarray(claim.at)
            if len(at := at[at <= steps]):
                style = series(index, markers=claim.at is not None)
                ax.plot(at, drawable(claim.bound_at(at)), label=as_text(name), **style)
        ax.set_yscale("log")
        step_axis(ax, [1, steps])
        finish(ax, "step t", f"bound on the {_QUANTITIES[quantity]}", title)
        if ax.lines:
            ax.legend(
                fontsize=8,
                frameon=False,
                loc="upper center",
                bbox_to_anchor=(0.5, -0.18),
                handlelength=3,
            )
    return figure
