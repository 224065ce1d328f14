"""The result of checking a stochastic gradient."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

from jsgd._core.exports import Section
from jsgd._core.types import Floats
from jsgd._results.base import Result
from jsgd._results.display import Cells

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class OracleCheck(Result, tag="OracleCheck"):
    """What `check_oracle` found. It is true if there are no `faults`.

    Attributes:
        unbiased: whether the mean gradient agrees with ∇F in every coordinate.
        bias: their difference, flattened, with its `bias_stderr`.
        variance: the measured E‖g − ∇F‖², with its `variance_stderr`.
        predicted_variance: β·V, where V is the variance of a single draw.
        second_moment: the measured E‖g‖², which the formula says is ‖∇F‖² + β·V.
    """

    unbiased: bool
    bias: Floats
    bias_stderr: Floats
    variance: float
    variance_stderr: float
    predicted_variance: float
    second_moment: float
    faults: list[str]

    def __bool__(self) -> bool:
        return not self.faults

    def _table(self) -> tuple[str, Cells]:
        return "\n".join(self.faults) or "No bias or wrong constant found.", [
            ["variance", f"{self.variance:.5g} ± {self.variance_stderr:.2g}"],
            ["βV", f"{self.predicted_variance:.5g}"],
            ["E‖g‖²", f"{self.second_moment:.5g}"],
        ]

    def sections(self) -> list[Section]:
        columns = {
            "coordinate": range(len(self.bias)),
            "bias": self.bias,
            "bias_stderr": self.bias_stderr,
        }
        return [Section(columns, {k: v for k, v in vars(self).items() if k not in columns})]

    def plot(self, ax: Axes | None = None) -> Axes:
        """The bias in each coordinate, with a 95% interval."""
        from jsgd.plots.lines import Line, plot_lines

        line = Line.with_interval("", np.arange(len(self.bias)), self.bias, self.bias_stderr)
        return plot_lines([line._replace(is_joined=False)], ax, "coordinate", "bias", log=False)
