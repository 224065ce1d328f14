"""The verdict on a claim E Yₜ ≤ bₜ, from exact values or from samples."""

import enum
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jsgd._core.precision import UNDERFLOW
from jsgd._core.storage import stored
from jsgd._core.types import Floats, Mask
from jsgd._stats import bands
from jsgd._stats.betting import Selection
from jsgd._stats.summary import Summary

MIN_EMPIRICAL_SEEDS = 1024
OVERFLOW = 1e250
_FALL_TO_ROUNDING = 1e-6  # of a curve's largest value, before any of it can be called rounding


@stored("Verdict")
class Verdict(enum.StrEnum):
    HOLDS = "holds"
    VIOLATED = "violated"
    INCONCLUSIVE = "inconclusive"
    NOT_APPLICABLE = "not applicable"

    def __repr__(self) -> str:
        return repr(self.value)


class Decision(NamedTuple):
    verdict: Verdict
    evidence: str | None
    reason: str = ""
    left_out: NDArray[np.int64] = np.zeros(0, np.int64)  # steps that the arithmetic cannot resolve


class Thresholds(NamedTuple):
    """What the mean is compared with at each step. The bound is infinite where none is asserted.

    Attributes:
        passing: the bound, widened for rounding up to a cap. A mean under it holds.
        failing: the bound, widened with no cap. A mean over it is a violation.
        level: a mean under it is the iterates' rounding, and says nothing.
        noise: how far from 0 a true 0 can be measured.
    """

    steps: NDArray[np.int64]
    bound: Floats
    passing: Floats
    failing: Floats
    level: Floats
    noise: Floats

    @property
    def asserted(self) -> Mask:
        return self.bound < np.inf

    def select(self, rows: Selection) -> Thresholds:
        return Thresholds(*(field[rows] for field in self))  # type: ignore[arg-type]

    def beyond_resolution(self, measured: Floats) -> Mask:
        largest = np.max(measured, initial=0.0, where=np.isfinite(measured))
        level = np.minimum(self.level, max(_FALL_TO_ROUNDING * largest, UNDERFLOW))
        return (measured <= level) | (np.isposinf(measured) & (self.bound > OVERFLOW))


def _violation(
    thresholds: Thresholds, measured: Floats, violated: Mask, evidence: str, what: str = "the mean"
) -> Decision:
    with np.errstate(all="ignore"):
        excess = np.where(thresholds.bound > 0, measured / thresholds.bound, np.inf)
    first = int(np.argmax(violated))
    value, bound = told_apart(measured[first], thresholds.bound[first])
    reason = f"At step {thresholds.steps[first]} {what} is {value}, above the bound of {bound}."
    worst = np.nanmax(excess[violated], initial=0.0)
    if 1 < worst < np.inf:
        reason += f" The bound would have to be {told_apart(worst, 1.0)[0]} times as large."
    reason += " Check its constants, and whether a hypothesis is missing."
    return Decision(Verdict.VIOLATED, evidence, reason)


def told_apart(a: float, b: float) -> tuple[str, str]:
    """With enough digits to differ."""
    digits = next((n for n in range(4, 17) if f"{a:.{n}g}" != f"{b:.{n}g}"), 4)
    return f"{a:.{digits}g}", f"{b:.{digits}g}"


def _holds(thresholds: Thresholds, passed: Mask, left_out: Mask, evidence: str) -> Decision:
    """The decision when every step has passed or is left out."""
    if not passed.all() and not np.any(~left_out & thresholds.asserted & (thresholds.steps > 0)):
        reason = (
            "The bound is below what the arithmetic resolves at every step after 0. "
            "Assert it at steps where it is larger."
        )
        return Decision(Verdict.INCONCLUSIVE, evidence, reason, thresholds.steps[left_out])
    return Decision(Verdict.HOLDS, evidence, left_out=thresholds.steps[left_out])


def not_finite(step: int) -> str:
    shorter = f", or fewer than {step} steps" if step > 1 else ""
    return (
        f"Values stop being finite at step {step}. Use a smaller step size{shorter}, and check "
        "that no schedule, weight or metric overflows."
    )


def _within_rounding(thresholds: Thresholds, measured: Floats, row: int, what: str) -> str:
    value, bound = told_apart(measured[row], thresholds.bound[row])
    step = thresholds.steps[row]
    if measured[row] < 2 * thresholds.bound[row]:
        remedy = f"Allow a slack of {1.5 * (measured[row] / thresholds.bound[row] - 1):.2g}"
    else:
        remedy = f"Assert the bound only before step {step}"
    return (
        f"At step {step} {what} is {value} and the bound is {bound}, but rounding, or what is "
        f"unknown of x* and F*, could explain the excess. {remedy}, or lessen the rounding: keep "
        "all numbers in float64, and x* near the origin."
    )


def decide_exactly(thresholds: Thresholds, measured: Floats, what: str = "the mean") -> Decision:
    violated = measured > thresholds.failing
    if violated.any():
        return _violation(thresholds, measured, violated, "exact", what)
    passed = (measured <= thresholds.passing) | ~thresholds.asserted
    left_out = (~passed | (thresholds.bound <= thresholds.level)) & thresholds.beyond_resolution(
        measured
    )
    undecided = ~passed & ~left_out
    if not undecided.any():
        return _holds(thresholds, passed, left_out, "exact")
    if not np.isfinite(measured[undecided]).all():
        reason = not_finite(thresholds.steps[np.argmin(np.isfinite(measured))])
    else:
        with np.errstate(all="ignore"):
            excess = np.where(undecided, measured / np.maximum(thresholds.bound, 0.0), 0.0)
        row = np.argmax(excess if excess.max() < 2 else excess >= 2)
        reason = _within_rounding(thresholds, measured, int(row), what)
    return Decision(Verdict.INCONCLUSIVE, "exact", reason)


class Sample(NamedTuple):
    """What the seeds showed, with one entry for each step of `thresholds`.

    Attributes:
        limit: no seed can exceed it; infinite if none is known.
        random: False where the value is the same for all seeds by construction.
        guarded: whether the step is on the tail guard's grid.
        outside: whether some seed's measured point is outside the domain.
        refuted: whether the bet that the mean is above `failing` was won.
        certified: whether the bet that it is under `passing` was won.
    """

    thresholds: Thresholds
    summary: Summary
    limit: Floats
    random: Mask
    guarded: Mask
    outside: Mask
    refuted: Mask
    certified: Mask

    @property
    def settled(self) -> Mask:
        """The steps that pass with no need of statistics."""
        passes = self.summary.mean <= self.thresholds.passing
        return ~self.thresholds.asserted | (~self.random & passes)

    @property
    def unresolved(self) -> Mask:
        """Where the bound and the mean are both rounding, so that the seeds' shares say nothing."""
        thresholds = self.thresholds
        return (thresholds.bound <= thresholds.level) & thresholds.beyond_resolution(
            self.summary.mean
        )

    def joined(self, other: Sample) -> Sample:
        """With the steps of both, in order."""
        order = np.argsort(np.concatenate([self.thresholds.steps, other.thresholds.steps]))
        return jax.tree.map(lambda *parts: np.concatenate(parts)[order], self, other)


def _watched(sample: Sample) -> Mask:
    return sample.random & ~sample.unresolved & ~(sample.outside & (sample.summary.min < 0))


def _dominated(sample: Sample) -> Mask:
    """The asserted steps where one seed carries too much of the mean."""
    is_shared = bands.share_of_mean(sample.summary) <= bands.MAX_SHARE
    return _watched(sample) & sample.thresholds.asserted & ~is_shared


def tail_warning(sample: Sample) -> str:
    """Why the sample cannot be trusted to show the mean, or "" if the guard passes."""
    summary = sample.summary
    dominated = _dominated(sample)
    if dominated.any():
        first = int(np.argmax(dominated))
        step = sample.thresholds.steps[first]
        share = bands.share_of_mean(summary)[first]
        if summary.mean[first] <= 0:
            return f"Every seed is 0 at step {step}, so a rare outcome may be the mean."
        return f"One seed carries {share:.0%} of the mean at step {step}."
    on_grid = bands.share_of_variance(summary)[_watched(sample) & sample.guarded]
    if len(on_grid) and not np.median(on_grid) <= bands.MAX_SHARE:
        return f"One seed carries {np.median(on_grid):.0%} of the variance at a typical step."
    return ""


def _seeds_to_certify(sample: Sample) -> float:
    """Roughly; infinite if there is no limit, or no room under the bound."""
    tested = ~sample.settled
    summary = sample.summary
    level = sample.thresholds.passing
    if not np.all((summary.max <= sample.limit) & ((summary.mean < level) | ~tested)):
        return np.inf
    with np.errstate(all="ignore"):
        needed = 8 * sample.limit * level / (level - summary.mean) ** 2
    return float(f"{np.max(needed, where=tested, initial=4 * summary.seeds[0]):.1g}")


def _remedy_for_tails(sample: Sample) -> str:
    """More seeds alone seldom help: they bring outcomes that are rarer still."""
    if (seeds := _seeds_to_certify(sample)) < 1e9:
        return f"About {seeds:,.0f} seeds could certify the bound from its limit."
    steps = sample.thresholds.steps
    dominated = _dominated(sample)
    first = int(np.argmax(dominated))
    remedies = []
    if np.isinf(sample.limit).any():
        remedies.append(
            "If the metric is bounded, as an indicator is, give the claim that bound as limit=, "
            "such as limit=lambda t: 1."
        )
    is_heavy = _watched(sample) & (bands.share_of_variance(sample.summary) > bands.MAX_SHARE)
    if np.any(~sample.settled[: (onset := np.argmax(dominated | is_heavy))]):
        remedies.append(f"Test fewer than {steps[onset]} steps.")
    elif dominated.any() and np.any(~sample.settled & (steps > steps[dominated][-1])):
        remedies.append(f"Assert the bound only after step {steps[dominated][-1]}, with at=.")
    if not dominated.any() or sample.summary.mean[first] > 0:
        remedies.append("A smaller step size or a larger batch lightens the tail.")
    return " ".join(remedies) or "Assert a bound that is further above 0."


def _too_close(sample: Sample, upper: Floats, undecided: Mask) -> str:
    thresholds = sample.thresholds
    summary = sample.summary
    with np.errstate(all="ignore"):
        needed = np.where(undecided, upper / np.maximum(thresholds.bound, 0.0), 0.0)
    worst = int(np.argmax(needed))
    if thresholds.passing[worst] < summary.mean[worst] <= thresholds.failing[worst]:
        return _within_rounding(thresholds, upper, worst, "the mean's upper limit")
    return (
        f"Too close to call at step {thresholds.steps[worst]}: the mean is "
        f"{summary.mean[worst]:.4g} ± {summary.stderr[worst]:.2g}, and the bound is "
        f"{thresholds.bound[worst]:.4g}. Use more seeds, or allow a slack of "
        f"{(needed[worst] - 1) * 1.1:.2g}."
    )


def decide_from_sample(sample: Sample, alpha: float, may_certify: bool = True) -> Decision:
    thresholds = sample.thresholds
    summary = sample.summary
    seeds = int(sample.summary.seeds[0])
    is_sure = ~sample.random | ((thresholds.failing < 0) & ~sample.outside)
    outright = is_sure & (summary.mean > thresholds.failing)
    if outright.any():
        return _violation(thresholds, summary.mean, outright, "exact")
    if sample.refuted.any():
        return _violation(thresholds, summary.mean, sample.refuted, "certified")

    def undecided(reason: str) -> Decision:
        return Decision(Verdict.INCONCLUSIVE, "empirical", reason)

    if not (finite := np.isfinite(summary.mean)).all():
        return undecided(not_finite(thresholds.steps[np.argmin(finite)]))
    is_respected = np.all(summary.max <= sample.limit) and np.isfinite(sample.limit).any()
    if may_certify and is_respected and np.all(sample.settled | sample.certified):
        return Decision(Verdict.HOLDS, "certified")
    if seeds < MIN_EMPIRICAL_SEEDS:
        return undecided(f"{seeds} seeds are too few. Use at least {MIN_EMPIRICAL_SEEDS}.")
    if warning := tail_warning(sample):
        return undecided(f"{warning} {_remedy_for_tails(sample)}")
    upper = summary.mean + bands.margin(summary, alpha)
    passed = sample.settled | ((upper <= thresholds.passing) & ~sample.unresolved)
    left_out = ~passed & sample.unresolved
    if np.all(passed | left_out):
        return _holds(thresholds, passed, left_out, "empirical")
    return undecided(_too_close(sample, upper, ~passed & ~left_out))
