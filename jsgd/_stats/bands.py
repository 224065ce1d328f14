"""Confidence limits on a mean, and the guard that says when they can be believed."""

from statistics import NormalDist

import numpy as np

from jsgd._core.types import Floats
from jsgd._stats.summary import Summary

MAX_SHARE = 0.15  # of the mean or the variance, for one seed
GUARD_STEPS = 32


def margin(summary: Summary, alpha: float) -> Floats:
    """The normal margin, plus room for two more outcomes as large as the largest seen."""
    z = NormalDist().inv_cdf(1 - alpha / 2)
    with np.errstate(all="ignore"):
        return z * summary.stderr + 2 * (np.abs(summary.max) / summary.seeds)


def band(summary: Summary, alpha: float) -> tuple[Floats, Floats]:
    """Limits that cover the whole mean curve at once. They stay positive for positive values."""
    width = np.where(summary.max == summary.min, 0.0, margin(summary, alpha / len(summary.mean)))
    with np.errstate(all="ignore"):
        factor = np.exp(width / summary.mean)
        positive = (summary.min >= 0) & (summary.mean > 0)
        return (
            np.where(positive, summary.mean / factor, summary.mean - width),
            np.where(positive, summary.mean * factor, summary.mean + width),
        )


def share_of_mean(summary: Summary) -> Floats:
    """The share of the mean that the largest seed carries; 1 where the mean is 0."""
    with np.errstate(all="ignore"):
        return np.where(summary.mean > 0, summary.max / summary.mean / summary.seeds, 1.0)


def share_of_variance(summary: Summary) -> Floats:
    """The share of the variance that the most extreme seed carries."""
    with np.errstate(all="ignore"):
        extreme = np.maximum(summary.max - summary.mean, summary.mean - summary.min)
        return np.where(summary.max == summary.min, 0.0, (extreme / summary.spread) ** 2)
