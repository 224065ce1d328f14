"""The result of a search for a counterexample."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from jsgd._core.exports import Section
from jsgd._core.storage import OPTIONAL, UNSAVED
from jsgd._core.types import Tree
from jsgd._results.base import Result
from jsgd._results.display import Cells, html_code, labelled_lines, with_code
from jsgd._results.report import Report
from jsgd.claims import Claim

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_REASONS_SHOWN = 6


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
        special: what sets a counterexample apart from a small quadratic with Gaussian noise.
        families: those offered; `applicable` are those in which the hypotheses were ever met.
        coverage: the objectives, noise, domains, orders and sizes that were measured.
        shut_out: for each unmet hypothesis, the families in which it kept cells empty.
    """

    theorem: str
    found: bool
    tightness: float = float("nan")
    claim: Claim | None = dataclasses.field(default=None, metadata=UNSAVED)
    step: int | None = None
    family: str | None = None
    parameters: dict[str, Any] = dataclasses.field(default_factory=dict)
    code: str = ""
    report: Report | None = None
    remark: str = ""
    families: list[str]
    applicable: list[str]
    coverage: dict[str, str] = dataclasses.field(default_factory=dict, metadata=OPTIONAL)
    shut_out: dict[str, list[str]] = dataclasses.field(default_factory=dict, metadata=OPTIONAL)
    special: list[str] = dataclasses.field(default_factory=list, metadata=OPTIONAL)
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
        names = ", ".join(self.applicable) or "nothing"
        lines = [("searched", f"{names}; {self.evaluated} instances, {self.seconds:.2g} s")]
        where = f"{self.tightness:.4g} of the bound at step {self.step}, in {self.family}"
        if self.found:
            lines += [("measured", where), ("special", "; ".join(self.special))]
        else:
            lines += [*self.coverage.items(), *self._unsearched()]
        if self.evaluated and not self.found:
            lines.append(
                ("nearest", where if self.tightness > 0 else "no metric halved or doubled")
            )
        return [line for line in [*lines, ("note", self.remark)] if line[1]]

    def _unsearched(self) -> Iterator[tuple[str, str]]:
        reasons = sorted(self.shut_out.items(), key=lambda entry: -len(entry[1]))
        for reason, cells in reasons[:_REASONS_SHOWN]:
            yield "shut out", f"{', '.join(cells)}: {reason}"
        shown = [cell.partition(" (")[0] for _, cells in reasons[:_REASONS_SHOWN] for cell in cells]
        others = [name for name in self.families if name not in (*self.applicable, *shown)]
        yield "not seen", ", ".join(others)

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

    def plot(self, ax: Axes | None = None) -> Axes:
        """The counterexample's curve beside its bound, or else what was searched."""
        from jsgd.plots.lines import plot_message

        if self.report is not None:
            return self.report.plot(ax)
        title, lines = self._table()
        return plot_message("\n".join(f"{label}: {text}" for label, text in lines), ax, title)
