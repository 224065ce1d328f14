"""Mean curves: sampled, and exact."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jsgd._core.exports import Section
from jsgd._core.types import Floats, Steps, Tree
from jsgd._engine.run.groups import Divergence
from jsgd._results.base import Result
from jsgd._results.display import Cells
from jsgd._stats.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Run(Result, tag="Run"):
    """`run[name]` has a metric's `mean`, `stderr`, `min` and `max` at each of `run.steps`.

    Attributes:
        diverged: how many seeds had a non-finite iterate or metric. They stay in the statistics.
        first_diverged: the `step` and `seed` of the first, or None. `replay` shows it in full.
        per_seed: if asked for, each metric as [step, seed].
    """

    steps: Steps
    summaries: dict[str, Summary]
    seeds: int
    diverged: int
    first_diverged: Divergence | None
    per_seed: dict[str, Floats] | None
    settings: dict[str, Any]
    versions: dict[str, str]

    def __getitem__(self, name: str) -> Summary:
        if name not in self.summaries:
            raise KeyError(f"{name!r} was not measured; this run has {list(self.summaries)}")
        return self.summaries[name]

    def _table(self) -> tuple[str, Cells]:
        title = f"Run({self.seeds} seeds, {self.diverged} diverged) at step {self.steps[-1]}"
        rows = [[name, s.mean[-1], s.stderr[-1]] for name, s in self.summaries.items()]
        return title, [["metric", "mean", "stderr"], *rows]

    def sections(self) -> list[Section]:
        shared = {"diverged": self.diverged, **self.settings, "versions": self.versions}
        return [
            Section({"step": self.steps, **summary.columns}, {"metric": name, **shared})
            for name, summary in self.summaries.items()
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each metric's mean, with a 95% interval at each step."""
        from jsgd.plots.lines import Line, plot_metrics

        lines = [
            Line.with_interval(name, self.steps, summary.mean, summary.stderr)
            for name, summary in self.summaries.items()
        ]
        return plot_metrics(lines, ax, self.settings["problem"])


@jax.tree_util.register_pytree_node_class
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Expectation(Result, tag="Expectation"):
    """`expectation[name]` is a metric's exact mean at each of `expectation.steps`."""

    steps: Steps
    curves: dict[str, Floats]

    def __getitem__(self, name: str) -> Floats:
        if name not in self.curves:
            raise KeyError(
                f"{name!r} was not computed; pass it in metrics=. Got {list(self.curves)}"
            )
        return self.curves[name]

    def tree_flatten(self) -> tuple[list[Floats], Tree]:
        return list(self.curves.values()), (tuple(self.steps.tolist()), tuple(self.curves))

    @classmethod
    def tree_unflatten(cls, structure: Tree, curves: list[Floats]) -> Expectation:
        return cls(np.array(structure[0]), dict(zip(structure[1], curves, strict=True)))

    def _table(self) -> tuple[str, Cells]:
        rows = [
            [name, f"{curve[-1]:.6g}" if curve.ndim == 1 else curve[..., -1]]
            for name, curve in self.curves.items()
        ]
        return f"Expectation at step {self.steps[-1]}", rows

    def sections(self) -> list[Section]:
        return [Section({"step": self.steps, **self.curves}, {})]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each metric's exact mean."""
        from jsgd.plots.lines import Line, plot_metrics

        lines = [Line(name, self.steps, curve) for name, curve in self.curves.items()]
        return plot_metrics(lines, ax, "exact expectation")
