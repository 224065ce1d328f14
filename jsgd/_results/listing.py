"""The theorems that apply to a problem."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

from jsgd._core.exports import Section, plain
from jsgd._core.steps import log_spaced
from jsgd._core.storage import stored
from jsgd._core.types import Floats, Steps, Tree
from jsgd._results.base import Result
from jsgd._results.display import Cells, assignments
from jsgd.claims import Claim
from jsgd.metrics import NAMED

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_QUANTITIES = {"gap": "gap", "sq_distance": "squared distance", "sq_grad_norm": "squared gradient"}


@stored("Listing")
@dataclasses.dataclass(frozen=True)
class Listing:
    """What is kept of a claim: its bound at some of the steps where it is asserted."""

    metric: str
    parameters: dict[str, Tree]
    steps: Steps
    bound: Floats

    @classmethod
    def of(cls, claim: Claim, horizon: int) -> Listing:
        steps = log_spaced(horizon, 200) if claim.at is None else np.asarray(claim.at)
        steps = steps[steps <= horizon]
        return cls(claim.metric_name, plain(claim.parameters), steps, claim.bound_at(steps))


@dataclasses.dataclass(eq=False, repr=False)
class Survey(Result, dict[str, Claim], tag="Survey"):
    """The claims that apply, by the theorem's name.

    Attributes:
        unmet: why each other theorem does not apply.
        listings: each claim's `metric`, `parameters`, and `bound` at some `steps`. Claims hold
            functions, so in a survey that was loaded from a file, these stand in their place.
    """

    problem: str
    steps: int
    listings: dict[str, Listing]
    unmet: dict[str, list[str]]

    def __post_init__(self) -> None:
        self.update(self.listings)  # type: ignore[arg-type]

    def _table(self) -> tuple[str, Cells]:
        rows: list[list[object]] = [["theorem", "metric", "bound", "with"]]
        for name, one in self.listings.items():
            given = {k: v for k, v in list(one.parameters.items())[:1] if v is not None}
            rows.append([name, one.metric, one.bound[-1:].min(initial=np.inf), assignments(given)])
        return f"Theorems for {self.problem}, with their bounds by step {self.steps}", rows

    def sections(self) -> list[Section]:
        return [
            Section(
                {"step": one.steps, "bound": one.bound},
                {
                    "theorem": name,
                    "metric": one.metric,
                    "parameters": one.parameters,
                    "problem": self.problem,
                },
            )
            for name, one in self.listings.items()
        ]

    def plot(self, ax: Axes | None = None) -> Figure:
        """The bounds: all on `ax`, or in one panel for each quantity. Returns the figure."""
        from jsgd.plots.lines import Line, plot_lines
        from jsgd.plots.style import STEP, panels

        groups: dict[str, list[Line]] = {}
        for name, one in self.listings.items():
            if one.metric in NAMED and len(one.steps):
                quantity = _QUANTITIES.get(NAMED[one.metric].quantity, one.metric)
                line = Line(name, one.steps, one.bound, is_joined=len(one.steps) > 50)
                groups.setdefault("bound" if ax else f"bound on the {quantity}", []).append(line)
        axes = [ax] if ax else panels(max(1, len(groups)), height=5.2)[1]
        for panel, (label, lines) in zip(axes, groups.items(), strict=False):
            plot_lines(lines, panel, STEP, label, self.problem)
        return axes[0].figure  # type: ignore[return-value]
