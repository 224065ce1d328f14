"""How near one claim comes to being broken."""

from typing import NamedTuple

import numpy as np

from jsgd._core.steps import log_spaced
from jsgd._core.types import KeyLike, Steps
from jsgd._drivers.verification import tightness
from jsgd._drivers.verification.statements import statement_of
from jsgd._drivers.verification.subject import Subject
from jsgd._linear.recursion import Recursion
from jsgd.claims import Claim

# A smaller excess than this is put down to rounding in the user's own constants.
BROKEN = 1 + 1e-6
# A ratio that makes the point; the search does not look for more.
PLAINLY_BROKEN = 2.0
_TESTED_STEPS = 120  # fits one call of the engine
_STANDARD_ERRORS = 3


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
    """Sampled means are lowered by three standard errors, so the search does not chase noise."""
    stops = _tested_steps(claim, steps)
    subject = Subject(claim, key)
    if isinstance(subject.recursion, Recursion) and claim.at is None:
        stops = np.arange(steps + 1)
    bound = claim.bound_at(stops, quickly=True)
    if (truth := subject.exact_curve(stops, bound)) is not None:
        thresholds = truth.thresholds
        measured = truth.mean
        low = truth.mean
    else:
        summary = subject.ensemble.summaries(range(seeds), stops)[0].select(np.s_[:, 0])
        thresholds, _ = subject.run_thresholds(stops, bound, summary.mean[0])
        statement = statement_of(claim)
        with np.errstate(invalid="ignore"):
            measured = statement.measured(summary)
            low = measured - _STANDARD_ERRORS * summary.stderr * statement.is_about_mean
    with np.errstate(all="ignore"):
        ratios = np.nan_to_num(low / np.maximum(bound, 0.0), nan=0.0, posinf=np.inf)
    broken = (low > thresholds.failing) & (ratios > BROKEN)
    telling = tightness.counts(thresholds, measured)
    ratios = np.where(broken, ratios, np.where(telling, np.clip(ratios, 0, 1), 0))
    best = int(np.argmax(np.minimum(ratios, PLAINLY_BROKEN)))
    return Score(float(ratios[best]), int(stops[best]), truth is not None)
