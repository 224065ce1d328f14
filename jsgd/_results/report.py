"""The verdict on a claim, with its evidence."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from jsgd._core.exports import Section
from jsgd._core.storage import OPTIONAL
from jsgd._core.types import Floats, Steps
from jsgd._engine.run.groups import Divergence
from jsgd._results.base import Result
from jsgd._results.display import Cells, assignments, labelled_lines
from jsgd._stats.rule import Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVES = ("mean", "stderr", "quantile", "lower", "upper", "exact", "bound")
_RUNS_SHOWN = 4


def runs_of(steps: Steps) -> list[list[int]]:
    """Sorted steps, as [first, last] for each stretch of consecutive ones."""
    breaks = np.flatnonzero(np.diff(steps) > 1)
    return np.column_stack([steps[np.append(0, breaks + 1)], steps[np.append(breaks, -1)]]).tolist()


def runs_in_words(runs: list[list[int]], most: int = _RUNS_SHOWN) -> str:
    def in_words(some: list[list[int]]) -> str:
        return ", ".join(str(a) if a == b else f"{a} to {b}" for a, b in some)

    if len(runs) <= most:
        return in_words(runs)
    count = sum(last - first + 1 for first, last in runs)
    return f"{in_words(runs[:2])}, …, {in_words(runs[-1:])} ({count} steps)"


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report(Result, tag="Report"):
    """What `verify` returns.

    Attributes:
        verdict: equals "holds", "violated", "inconclusive" or "not applicable".
        evidence: "exact", "certified" or "empirical"; None if nothing was run.
        reason: for any verdict but "holds", why, and what to change.
        tightness: the largest measured/bound, reached at `tightest_step`, among the steps where the
            metric has halved or doubled or is over the bound. It is NaN if there are none.
        coverage: for each kind of test, the asserted steps that had it, as runs [first, last].
        vacuous: whether the bound never falls below the metric's starting value.
        steps: the recorded steps. Each curve has one entry for each, or is None.
        mean: the mean over seeds, with its `stderr`, and the band from `lower` to `upper`.
        exact: the true expectation.
        bound: the claim's bound; infinite where none is asserted.
        band_reliable: False if one seed dominates, so that the band may miss the mean.
        pathwise: whether the claim is about every path. The band is then the range of the seeds.
        probability: that of the claim, if it has one. `quantile` and its band then stand in for
            the mean, and `simultaneous` says whether it covers all steps at once.
        settings: with `versions`, what is needed to repeat the run.
    """

    claim: str
    problem: str
    metric: str
    verdict: Verdict
    evidence: str | None = None
    reason: str = ""
    tightness: float = float("nan")
    tightest_step: int | None = None
    vacuous: bool = False
    diverged: int = 0
    first_diverged: Divergence | None = None
    notes: list[str] = dataclasses.field(default_factory=list)
    hypotheses: dict[str, bool]
    steps: Steps = dataclasses.field(default_factory=lambda: np.zeros(0, np.int64))
    mean: Floats | None = None
    stderr: Floats | None = None
    lower: Floats | None = None
    upper: Floats | None = None
    exact: Floats | None = None
    bound: Floats | None = None
    band_reliable: bool = True
    pathwise: bool = False
    probability: float | None = dataclasses.field(default=None, metadata=OPTIONAL)
    simultaneous: bool = dataclasses.field(default=False, metadata=OPTIONAL)
    quantile: Floats | None = dataclasses.field(default=None, metadata=OPTIONAL)
    coverage: dict[str, list[list[int]]] = dataclasses.field(
        default_factory=dict, metadata=OPTIONAL
    )
    seconds: float = 0.0
    settings: dict[str, Any]
    versions: dict[str, str]

    def __bool__(self) -> bool:
        """Whether the claim holds, so that `assert report` can fail."""
        return self.verdict == Verdict.HOLDS

    @property
    def outcome(self) -> str:
        """The verdict with its qualifications, such as "holds (empirical)"."""
        slack = self.settings["slack"]
        verdict = f"holds within {slack:g}" if slack and self else self.verdict
        graded = self.verdict in (Verdict.HOLDS, Verdict.VIOLATED)
        return f"{verdict} ({self.evidence})" if graded else str(verdict)

    @property
    def last_ratio(self) -> tuple[int, float] | None:
        """The last step where the bound is asserted, and measured/bound there."""
        sampled = self.upper if self.pathwise else self.mean
        measured = next((c for c in (self.quantile, self.exact, sampled) if c is not None), None)
        if measured is None or self.bound is None:
            return None
        last = np.flatnonzero(self.bound < np.inf)[-1]
        with np.errstate(all="ignore"):
            return int(self.steps[last]), float(measured[last] / self.bound[last])

    @property
    def covered(self) -> str:
        """`coverage` in words."""
        return "; ".join(f"{test}: {runs_in_words(runs)}" for test, runs in self.coverage.items())

    def _lines(self) -> list[tuple[str, str]]:
        lines = [("problem", self.problem)]
        if self.settings["parameters"]:
            lines.append(("with", assignments(self.settings["parameters"])))
        if self.last_ratio is not None:
            steps = self.settings["steps"]
            seeds = self.settings["seeds"]
            what = f"{self.metric} on every path drawn" if self.pathwise else self.metric
            if self.probability is not None:
                when = "at all steps at once" if self.simultaneous else "at each step"
                what += f" with probability {self.probability:.12g} {when}"
            lines.append(("run", f"{what}, {steps} steps, {seeds} seeds, {self.seconds:.2g} s"))
            last, ratio = self.last_ratio
            ending = "" if last == self.tightest_step else f"; {ratio:.3g} at step {last}"
            where = f"{self.tightness:.4g} of the bound at step {self.tightest_step}"
            where = (
                "none, as the metric neither halved nor doubled"
                if self.tightest_step is None
                else where
            )
            lines.append(("tightness", where + ending))
        if self.coverage:
            lines.append(("steps", self.covered))
        if self.first_diverged is not None:
            step, seed = self.first_diverged
            lines.append(("diverged", f"{self.diverged} seeds; first seed {seed}, at step {step}"))
        reasons = [("reason", self.reason)] if self.reason else []
        return lines + reasons + [("note", note) for note in self.notes]

    def _table(self) -> tuple[str, Cells]:
        return f"{self.claim}: {self.outcome}", self._lines()

    def __repr__(self) -> str:
        return labelled_lines(*self._table())

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draws the mean, its band and the bound on `ax`, or on new axes, and returns them."""
        from jsgd.plots.lines import Band, Line, plot_lines, plot_message
        from jsgd.plots.style import MEAN, STEP, metric_label

        title = f"{self.claim}: {self.outcome}\n{self.problem}"
        if self.bound is None:
            return plot_message(self.reason, ax, title)
        lines = []
        level = f"{100 * (1 - self.settings['alpha']):g}% band"
        band = Band(
            self.lower,
            self.upper,
            "range of the seeds" if self.pathwise else level,
            self.band_reliable,
        )
        if self.quantile is not None:
            name = f"{self.probability:.12g} quantile of {self.settings['seeds']} seeds"
            lines.append(Line(name, self.steps, self.quantile, band))
        if self.mean is not None:
            name = f"mean of {self.settings.get('seeds_shown', self.settings['seeds'])} seeds"
            lines.append(Line(name, self.steps, self.mean, band, is_joined=self.exact is None))
        if self.exact is not None:
            lines.append(Line("exact", self.steps, self.exact))
        lines.append(Line.bound("bound", self.steps, self.bound))
        label = metric_label(self.metric)
        return plot_lines(
            lines, ax, STEP, label.replace(MEAN, "") if self.probability else label, title
        )

    def sections(self) -> list[Section]:
        curves = {name: getattr(self, name) for name in _CURVES}
        columns = {name: curve for name, curve in curves.items() if curve is not None}
        names = ("claim", "problem", "metric", "verdict", "evidence", "reason", "notes", "diverged")
        shared = {name: getattr(self, name) for name in names}
        shared |= {"use_exact" if k == "exact" else k: v for k, v in self.settings.items()}
        shared["versions"] = self.versions
        if self.probability is not None:
            shared |= {"probability": self.probability, "simultaneous": self.simultaneous}
        return [Section({"step": self.steps, **columns}, shared)]
