"""How near one claim comes to being broken."""

from typing import NamedTuple

import numpy as np

from jsgd._core.steps import log_spaced
from jsgd._core.types import KeyLike, Steps
from jsgd._drivers.verification import tightness
from jsgd._drivers.verification.procedures import procedure_of
from jsgd._drivers.verification.subject import Subject
from jsgd._linear.recursion import Recursion
from jsgd.claims import Claim, OneStep

# A smaller excess than this is put down to rounding in the user's own constants.
BROKEN = 1 + 1e-6
# A ratio that makes the point; the search does not look for more.
PLAINLY_BROKEN = 2.0
_TESTED_STEPS = 120  # fits one call of the engine


class Score(NamedTuple):
    """The largest measured/bound that is not trivial, or the first that is plainly broken."""

    ratio: float
    step: int
    exact: bool


def _tested_steps(claim: Claim, steps: int) -> Steps:
    if claim.at is None:
        return np.append(0, log_spaced(steps, _TESTED_STEPS))
    at = np.asarray(claim.at)
    at = at[at <= max(steps, min(at[0], 100 * steps))]
    return np.union1d(0, at[log_spaced(len(at), _TESTED_STEPS) - 1] if len(at) else at)


def score(claim: Claim, steps: int, seeds: int, key: KeyLike) -> Score:
    stops = _tested_steps(claim, steps)
    subject = Subject(claim, key)
    if isinstance(subject.recursion, Recursion) and claim.at is None:
        stops = np.arange(steps + 1)
    thresholds, measured, low, is_exact = procedure_of(claim).estimated(subject, stops, seeds)
    with np.errstate(all="ignore"):
        ratios = np.nan_to_num(low / np.maximum(thresholds.bound, 0.0), nan=0.0, posinf=np.inf)
    broken = (low > thresholds.failing) & (ratios > BROKEN)
    telling = tightness.counts(thresholds, measured) | isinstance(claim, OneStep)
    ratios = np.where(broken, ratios, np.where(telling, np.clip(ratios, 0, 1), 0))
    best = int(np.argmax(np.minimum(ratios, PLAINLY_BROKEN)))
    return Score(float(ratios[best]), int(stops[best]), is_exact)
