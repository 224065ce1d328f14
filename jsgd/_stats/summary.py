"""Statistics over seeds whose size does not depend on how many seeds there are."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jsgd._core.storage import stored
from jsgd._core.types import Floats


@stored("Summary")
class Summary(NamedTuple):
    """One entry for each recorded step. No seed is left out: one NaN makes the mean NaN."""

    seeds: NDArray[np.int64]
    mean: Floats
    spread: Floats  # √Σ(y − mean)², kept as a root so that gaps of 1e-200 do not underflow
    min: Floats
    max: Floats

    @classmethod
    def of(cls, values: Floats) -> Summary:
        """Summarises over the last axis."""
        with np.errstate(all="ignore"):
            low, high = values.min(axis=-1), values.max(axis=-1)
            mean = np.clip(values.mean(axis=-1), low, high)
            scale = np.maximum(high - low, np.finfo(float).tiny)
            deviations = values - mean[..., None]
            deviations *= 1 / scale[..., None]
            spread = scale * np.sqrt(np.einsum("...i,...i", deviations, deviations))
        return cls(np.full(mean.shape, values.shape[-1]), mean, spread, low, high)

    def merge(self, other: Summary) -> Summary:
        seeds = self.seeds + other.seeds
        share = other.seeds / seeds
        with np.errstate(all="ignore"):
            shift = other.mean - self.mean
            mean = np.where(np.isfinite(shift), self.mean + shift * share, self.mean + other.mean)
            between = shift * np.sqrt(self.seeds * share)
            spread = np.hypot(np.hypot(self.spread, other.spread), between)
        low, high = np.minimum(self.min, other.min), np.maximum(self.max, other.max)
        return Summary(seeds, mean, spread, low, high)

    def select(self, index: Any) -> Summary:
        return Summary(*(field[index] for field in self))

    @property
    def columns(self) -> dict[str, Floats]:
        return {"mean": self.mean, "stderr": self.stderr, "min": self.min, "max": self.max}

    @property
    def stderr(self) -> Floats:
        """The standard error of the mean; NaN for a single seed."""
        with np.errstate(all="ignore"):
            return self.spread / np.sqrt(self.seeds * (self.seeds - 1.0))
