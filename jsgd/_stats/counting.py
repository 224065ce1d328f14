"""Exact tests of a probability, from the count of seeds that are over a bound."""

import math

import numpy as np
import scipy.special
from numpy.typing import ArrayLike

from jsgd._core.types import Floats


def chance_of_at_most(count: ArrayLike, seeds: int, rate: float) -> Floats:
    return scipy.special.bdtr(count, seeds, rate)


def chance_of_at_least(count: ArrayLike, seeds: int, rate: float) -> Floats:
    return scipy.special.bdtrc(np.asarray(count) - 1, seeds, rate)


def fewest_seeds(rate: float, alpha: float) -> int:
    """That can certify the rate, if none of them is over the bound."""
    return math.ceil(math.log(alpha) / math.log1p(-rate))


def counts_within(seeds: int, rate: float, alpha: float) -> tuple[int, int]:
    """The count is below the first, or above the second, each with a chance of at most alpha."""
    reach = math.ceil(40 * (math.sqrt(seeds * rate) + 1))
    near = np.arange(max(0, int(seeds * rate) - reach), min(seeds, int(seeds * rate) + reach) + 1)
    is_likely = (
        np.minimum(chance_of_at_most(near, seeds, rate), chance_of_at_least(near, seeds, rate))
        > alpha
    )
    likely = near[is_likely] if is_likely.any() else [round(seeds * rate)]
    return int(likely[0]), int(likely[-1])
