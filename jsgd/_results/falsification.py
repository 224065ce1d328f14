"""The result of a search for a counterexample."""

import dataclasses
from typing import TYPE_CHECKING, Any

from jsgd._core.exports import Section
from jsgd._core.types import Tree
from jsgd._results.base import Result
from jsgd._results.display import Cells, html_code, labelled_lines, with_code
from jsgd._results.report import Report
from jsgd.claims import Claim

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Falsification(Result, tag="Falsification"):
    """What `falsify` returns. Finding nothing is no proof, so it never says "holds".

    Attributes:
        found: whether there is a confirmed counterexample.
        tightness: its measured/bound, or else the largest found that is not trivial. It is NaN
            if no instance met the hypotheses.
        claim: that instance, with its `step`, `family` and `parameters`. It is the one field
            that is not saved, since `code` builds it again.
        report: the confirmation of a counterexample.
        families: those searched; `applicable` are those in which the hypotheses were ever met.
    """

    theorem: str
    found: bool
    tightness: float = float("nan")
    claim: Claim | None = dataclasses.field(default=None, metadata={"saved": False})
    step: int | None = None
    family: str | None = None
    parameters: dict[str, Any] = dataclasses.field(default_factory=dict)
    code: str = ""
    report: Report | None = None
    remark: str = ""
    families: list[str]
    applicable: list[str]
    evaluated: int
    seconds: float
    settings: dict[str, Any]
    versions: dict[str, str]

    def __bool__(self) -> bool:
        return self.found

    @property
    def outcome(self) -> str:
        if self.report is not None:
            return f"counterexample found ({self.report.evidence})"
        return "none found" if self.evaluated else "none found: no instance met the hypotheses"

    def _lines(self) -> list[tuple[str, str]]:
        searched = f"{', '.join(self.families)}; {self.evaluated} instances, {self.seconds:.2g} s"
        lines = [("searched", searched)]
        if self.evaluated and not self.found and self.applicable != self.families:
            unmet = [name for name in self.families if name not in self.applicable]
            lines.append(("unmet in", ", ".join(unmet)))
        where = f"{self.tightness:.4g} of the bound at step {self.step}, in {self.family}"
        if self.found:
            lines.append(("measured", where))
        elif self.tightness > 0.999:
            lines.append(("tightest", f"{where}. The bound has no room to spare there."))
        elif self.tightness > 0:
            gain = f"Lowering the whole bound by more than {1 - self.tightness:.1%} would break it."
            lines.append(("tightest", f"{where}. {gain}"))
        elif self.evaluated:
            lines.append(("tightest", "none: in no instance did the metric halve or double"))
        return lines + ([("note", self.remark)] if self.remark else [])

    def _table(self) -> tuple[str, Cells]:
        return f"{self.theorem}: {self.outcome}", self._lines()

    def __repr__(self) -> str:
        return with_code(labelled_lines(*self._table()), self.code)

    def _repr_html_(self) -> str:
        return super()._repr_html_() + html_code(self.code)

    def to_dict(self) -> dict[str, Tree]:
        return {"outcome": self.outcome, **super().to_dict()}

    def sections(self) -> list[Section]:
        return [Section({}, {k: v for k, v in self.to_dict().items() if k != "report"})]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The counterexample's curve beside its bound, or else what was searched."""
        from jsgd.plots.lines import plot_message

        if self.report is not None:
            return self.report.plot(ax)
        title, lines = self._table()
        return plot_message("\n".join(f"{label}: {text}" for label, text in lines), ax, title)
