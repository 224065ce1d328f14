"""Tests of a mean by betting, which are valid for any law and any number of seeds.

If each payoff is at least −1 and has mean at most 0, then the product of 1 + stake·payoff is
non-negative with mean at most 1. By Markov's inequality it reaches 1/α with probability ≤ α.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jsgd._core.storage import stored
from jsgd._core.types import Floats, Mask
from jsgd._stats.summary import Summary

Selection = Mask | NDArray[np.intp] | slice

STAKES = np.array([0.9, *(0.5 ** np.arange(1, 16))])
_LARGEST_PAYOFF = 1e30
_ROWS_AT_ONCE = 4096


@stored("Wealth")
class Wealth(NamedTuple):
    """The logarithm of what each stake has won, with one row for each step."""

    logs: Floats

    @classmethod
    def of(cls, payoffs: Floats) -> Wealth:
        # Lowering a payoff keeps the test valid, so a NaN counts as the worst one.
        payoffs = np.clip(np.nan_to_num(payoffs, nan=-1.0), -1.0, _LARGEST_PAYOFF)
        return cls(np.stack([np.log1p(stake * payoffs).sum(axis=-1) for stake in STAKES], -1))

    def merge(self, other: Wealth) -> Wealth:
        return Wealth(self.logs + other.logs)

    def wins(self, alpha: float) -> Mask:
        """Whether the bet is won at each step. Each is won falsely with probability ≤ alpha."""
        return np.asarray(np.logaddexp.reduce(self.logs, axis=-1) >= np.log(len(STAKES) / alpha))


def _curvature(x: Floats) -> Floats:
    """ψ(x), with log(1 + x) = x − ψ(x)·x². It decreases, so the extreme payoffs bound it."""
    return np.where(np.abs(x) < 1e-4, 0.5 - x / 3, (x - np.log1p(x)) / x**2)


class Bet(NamedTuple):
    """At each step, a value pays (value − level)/unit."""

    level: Floats
    unit: Floats

    @classmethod
    def above(cls, level: Floats) -> Bet:
        """That the mean of non-negative values exceeds a positive `level`."""
        return cls(level, level)

    @classmethod
    def below(cls, level: Floats, limit: Floats) -> Bet:
        """That the mean of values that never exceed `limit` is under `level`."""
        with np.errstate(invalid="ignore"):
            return cls(level, level - limit)

    def select(self, rows: Selection) -> Bet:
        return Bet(self.level[rows], self.unit[rows])

    def wealth(self, values: Floats) -> Wealth:
        with np.errstate(all="ignore"):
            return Wealth.of((values - self.level[:, None]) / self.unit[:, None])

    def wealth_range(self, summary: Summary) -> tuple[Wealth, Wealth]:
        """The least and the most that values with this summary can win. Either may be NaN."""
        with np.errstate(all="ignore"):
            mean = (summary.mean - self.level) / self.unit
            squares = (summary.spread / self.unit) ** 2 + summary.seeds * mean**2
            ends = np.sort((np.stack([summary.min, summary.max]) - self.level) / self.unit, axis=0)
            gain = np.outer(summary.seeds * mean, STAKES)
            risk = np.outer(squares, STAKES**2)
            low, high = (np.outer(end, STAKES) for end in ends)
            # The logarithm is concave, so it is also above its chord from end to end.
            share = ((mean - ends[0]) / (ends[1] - ends[0]))[:, None]
            chord = np.log1p(low) + np.nan_to_num(share) * (np.log1p(high) - np.log1p(low))
            least = np.fmax(gain - _curvature(low) * risk, summary.seeds[:, None] * chord)
            return Wealth(least), Wealth(gain - _curvature(high) * risk)

    def outcomes(self, summary: Summary, placed: Mask, alpha: float) -> tuple[Mask, Mask]:
        """Among the steps where it is `placed`: where it is won, and where the values must tell."""
        won = np.zeros_like(placed)
        undecided = np.zeros_like(placed)
        everywhere = np.flatnonzero(placed)
        for rows in np.array_split(everywhere, len(everywhere) // _ROWS_AT_ONCE + 1):
            least, most = self.select(rows).wealth_range(summary.select(rows))
            with np.errstate(invalid="ignore"):
                won[rows] = least.wins(alpha)
                undecided[rows] = most.wins(alpha) | ~np.isfinite(most.logs).all(axis=1)
        return won, undecided & ~won
