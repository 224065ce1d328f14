"""What is proved of a class of problems."""

from __future__ import annotations

import dataclasses
import math
from typing import TYPE_CHECKING

import numpy as np

from jsgd._core import checks
from jsgd._core.exports import Section
from jsgd._core.storage import UNEXPORTED, UNSAVED
from jsgd._core.types import Floats, Mask, Steps, Tree
from jsgd._results.base import Result
from jsgd._results.display import Cells, assignments, html_code, labelled_lines, with_code
from jsgd._results.report import Report, runs_in_words, runs_of
from jsgd._sdp.bounds import Certificate, all_hold
from jsgd._sdp.potentials import Potential, Potentials
from jsgd._sdp.questions import Question
from jsgd.problems.problem import Problem

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_MARKED = 8  # steps, past which a figure joins them
PROVED, REFUTED, UNPROVED = "proved", "refuted", "unproved"


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WorstCase(Result, tag="WorstCase"):
    """`result[name]` bounds a metric's mean on every problem of the class, at each of `steps`.

    Attributes:
        tight: for each metric, where the bound is the true worst case, to within 0.1%. Elsewhere it
            may be only an upper bound.
        attained: what some problem of the class is known to reach. It is not checked.
        reasons: for each metric with an infinite bound, why.
    """

    problems: str
    steps: Steps
    curves: dict[str, Floats]
    tight: dict[str, Mask]
    attained: dict[str, Floats]
    reasons: dict[str, str]
    seconds: float
    versions: dict[str, str]
    questions: dict[str, Question] = dataclasses.field(metadata=UNEXPORTED)
    certificates: dict[str, list[Certificate]] = dataclasses.field(metadata=UNEXPORTED)

    def __getitem__(self, name: str) -> Floats:
        return self.curves[checks.one_of("name", name, self.curves)]

    def check(self) -> bool:
        """Checks every finite bound again, without the solver."""
        return all(
            _are_backed(self.steps, curve, self.questions[name], self.certificates[name])
            for name, curve in self.curves.items()
        )

    def _table(self) -> tuple[str, Cells]:
        def kind(name: str) -> str:
            if self.curves[name][-1] == np.inf:
                return self.reasons[name]
            if self.tight[name][-1]:
                return "the true worst case"
            return f"an upper bound; {self.attained[name][-1]:.6g} is attained"

        rows = [[name, f"{curve[-1]:.6g}", kind(name)] for name, curve in self.curves.items()]
        return f"Worst case at step {self.steps[-1]}, over the class: {self.problems}", rows

    def sections(self) -> list[Section]:
        return [
            Section(
                {
                    "step": self.steps,
                    "worst": curve,
                    "tight": self.tight[name],
                    "attained": self.attained[name],
                },
                {"metric": name, "problems": self.problems, "versions": self.versions},
            )
            for name, curve in self.curves.items()
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each metric's bound."""
        from jsgd.plots.lines import Line, plot_metrics

        is_joined = len(self.steps) > _MOST_MARKED
        lines = [Line(name, self.steps, y, None, is_joined) for name, y in self.curves.items()]
        return plot_metrics(lines, ax, f"the worst case, at most\n{self.problems}")


def _are_backed(
    steps: Steps, values: Floats, question: Question, proofs: list[Certificate]
) -> bool:
    bounds = {one.step: one.bound for one in proofs}
    is_covered = all(
        bounds.get(t, np.inf) <= v for t, v in zip(steps.tolist(), values, strict=True)
    )
    return is_covered and all_hold(question, proofs)


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Proof(Result, tag="Proof"):
    """What `prove` returns. It is true if the claim is proved.

    Attributes:
        verdict: "proved", "refuted", "unproved" or "not applicable".
        reason: for any but "proved", why.
        problems: the class.
        steps: those covered, with the claim's `bound` and the checked `worst` case at each.
        ratio: the largest worst/bound, at `step`. A proved bound could be multiplied by it.
        potential: one for all steps, if the coefficients are fixed and one was found. It has
            `terms`, a `rate`, a `floor`, and `bound(t)`.
        problem: a counterexample. It is not saved, since `code` builds it again.
        report: its confirmation by `verify`.
        points: with ranges, the values, `verdict` and `ratio` of each point that was tried. The
            other fields then describe the worst of them.
    """

    claim: str
    problems: str
    metric: str
    verdict: str
    reason: str = ""
    tolerance: float
    steps: Steps = dataclasses.field(default_factory=lambda: np.zeros(0, np.int64))
    bound: Floats = dataclasses.field(default_factory=lambda: np.zeros(0))
    worst: Floats = dataclasses.field(default_factory=lambda: np.zeros(0))
    ratio: float = math.nan
    step: int | None = None
    potential: Potential | None = None
    problem: Problem | None = dataclasses.field(default=None, metadata=UNSAVED)
    code: str = ""
    report: Report | None = None
    points: list[dict[str, Tree]] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)
    parameters: dict[str, Tree]
    seconds: float = 0.0
    versions: dict[str, str]
    question: Question | None = dataclasses.field(default=None, metadata=UNEXPORTED)
    certificates: list[Certificate] = dataclasses.field(default_factory=list, metadata=UNEXPORTED)

    def __bool__(self) -> bool:
        return self.verdict == PROVED

    def check(self) -> bool:
        """Whether it is a valid proof. Every number is checked again, without the solver."""
        if self.question is None or not self or not len(self.steps):
            return False
        return (
            bool(np.all(self.worst <= self.bound * (1 + self.tolerance)))
            and _are_backed(self.steps, self.worst, self.question, self.certificates)
            and (self.potential is None or Potentials(self.question).holds(self.potential))
        )

    @property
    def outcome(self) -> str:
        """The verdict, with what it covers."""
        if self.points and self:
            return f"proved at each of {len(self.points)} points tried, and not between them"
        where = f" at the worst of {len(self.points)} points tried" * bool(self.points)
        return self.verdict + where + f", to within {self.tolerance:g}" * bool(self)

    def _room(self) -> str:
        if not self:
            return (
                f"the checked worst case is {self.ratio:.5g} times the bound, at step {self.step}"
            )
        with np.errstate(all="ignore"):
            overall, last = np.divide(1, self.ratio), self.bound[-1] / self.worst[-1]
        text = f"the bound could be lowered by a factor of {max(overall, 1):.4g} (step {self.step})"
        return text + f"; by {max(last, 1):.4g} at step {self.steps[-1]}" * (
            self.step != int(self.steps[-1])
        )

    def _table(self) -> tuple[str, Cells]:
        lines = [("class", self.problems), ("with", assignments(self.parameters))]
        if len(self.steps):
            lines.append(("steps", f"{self.metric} at {runs_in_words(runs_of(self.steps), 20)}"))
            lines.append(("ratio", self._room()))
        lines += [("all steps", str(self.potential or "")), ("reason", self.reason)]
        lines += [("note", note) for note in self.notes]
        return f"{self.claim}: {self.outcome}", [line for line in lines if line[1]]

    def __repr__(self) -> str:
        return with_code(labelled_lines(*self._table()), self.code)

    def _repr_html_(self) -> str:
        return super()._repr_html_() + html_code(self.code)

    def sections(self) -> list[Section]:
        names = ("claim", "problems", "metric", "verdict", "tolerance", "parameters", "versions")
        columns = {"step": self.steps, "worst": self.worst, "bound": self.bound}
        return [Section(columns, {name: getattr(self, name) for name in names})]

    def plot(self, ax: Axes | None = None) -> Axes:
        """The class's worst case under the bound, and any counterexample."""
        from jsgd.plots.lines import Line, plot_lines, plot_message
        from jsgd.plots.style import STEP, metric_label

        title = f"{self.claim}: {self.verdict}\n{self.problems}"
        if not len(self.steps):
            return plot_message(self.reason, ax, title)
        is_joined = len(self.steps) > _MOST_MARKED
        lines = [Line("worst case, at most", self.steps, self.worst, None, is_joined)]
        if self.report is not None and self.report.exact is not None:
            lines.append(Line("counterexample", self.report.steps, self.report.exact, None, False))
        lines.append(Line.bound("bound", self.steps, self.bound)._replace(is_joined=is_joined))
        return plot_lines(lines, ax, STEP, metric_label(self.metric), title)
