"""How near a curve comes to its bound, as both `verify` and `falsify` report it."""

import numpy as np

from jsgd._core.types import Floats, Mask
from jsgd._stats.rule import Thresholds

_RISE = 1.02  # over the second half of a run
_STANDARD_ERRORS = 3


def counts(thresholds: Thresholds, measured: Floats) -> Mask:
    """The steps where nearness to the bound is not trivial. The first step is 0.

    Any bound that starts at the initial value is tight until something has happened. So a step
    counts once the metric has halved or doubled, unless rounding alone puts it near the bound.
    """
    start = measured[0]
    is_far = (thresholds.steps > 0) & ((measured <= start / 2) | (measured >= 2 * start))
    moved = np.logical_or.accumulate(is_far)
    is_rounding = (thresholds.bound <= thresholds.level) | (
        (measured > thresholds.passing) & (measured <= thresholds.failing)
    )
    return moved & thresholds.asserted & ~is_rounding


def ratios(thresholds: Thresholds, measured: Floats) -> Floats:
    """measured/bound at the steps that count or are over the bound, and NaN elsewhere."""
    with np.errstate(all="ignore"):
        ratio = measured / np.maximum(thresholds.bound, 0.0)
    return np.where(counts(thresholds, measured) | (measured > thresholds.failing), ratio, np.nan)


def tightest(thresholds: Thresholds, measured: Floats) -> int | None:
    """The row of the largest ratio."""
    ratio = ratios(thresholds, measured)
    return None if np.isnan(ratio).all() else int(np.nanargmax(ratio))


def rise(thresholds: Thresholds, measured: Floats, stderr: Floats) -> float | None:
    """The factor by which measured/bound grew over the second half, if it is still growing."""
    rows = np.flatnonzero(
        thresholds.asserted & (thresholds.steps > 0) & (thresholds.bound > thresholds.level)
    )
    if len(rows) < 2 or rows[-1] != np.flatnonzero(thresholds.asserted)[-1]:
        return None
    steps = thresholds.steps[rows]
    earlier = np.searchsorted(steps, [0.5 * steps[-1], 0.9 * steps[-1]], side="right") - 1
    chosen = rows[np.append(np.maximum(earlier, 0), -1)]
    with np.errstate(all="ignore"):
        half, late, last = measured[chosen] / thresholds.bound[chosen]
        noise = _STANDARD_ERRORS * np.nan_to_num(stderr[chosen] / thresholds.bound[chosen])
        grew = last - np.hypot(noise[0], noise[2]) > _RISE * half
        goes_on = last + np.hypot(noise[1], noise[2]) > late * (1 + 1e-6)
        is_real = measured[chosen[-1]] > thresholds.level[chosen[-1]]
        return float(last / half) if grew and goes_on and is_real else None
