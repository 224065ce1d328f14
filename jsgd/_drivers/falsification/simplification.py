"""Makes a counterexample easy to read: fewer dimensions, no noise, round numbers."""

from collections.abc import Iterator

from jsgd._drivers.falsification.candidates import Candidate, Evaluator, Values
from jsgd._drivers.falsification.scoring import BROKEN, PLAINLY_BROKEN
from jsgd._drivers.falsification.spaces import Interval, dimensions

_KEPT_EXCESS = 0.95
_KEPT_TIGHTNESS = 0.999


def _compensated(evaluator: Evaluator, parameters: Values, factor: float) -> Iterator[Values]:
    """A problem's scale and a step size often matter only through their product or ratio."""
    yield parameters
    for name, interval in evaluator.ranges.items():
        if isinstance(interval, Interval) and not interval.whole and factor > 0:
            values = (parameters[name] / factor, parameters[name] * factor)
            yield from (parameters | {name: value} for value in values if interval.contains(value))


def simplify(evaluator: Evaluator, found: Candidate) -> Candidate:
    """Keeps each change that leaves most of the excess over the bound, or of the tightness."""
    family = found.family
    ratio = min(found.score.ratio, PLAINLY_BROKEN)
    needed = 1 + _KEPT_EXCESS * (ratio - 1) if ratio > BROKEN else _KEPT_TIGHTNESS * ratio

    def first_that_serves(changes: Iterator[tuple[Values, Values]]) -> Candidate:
        for shape, parameters in changes:
            trial = evaluator.build(family, shape, parameters, repair=False)
            if (
                trial is not None
                and trial.score.ratio >= needed
                and (ratio > BROKEN or trial.score.ratio <= 1)
            ):
                return trial
        return found

    for override in family.simpler:
        if (shape := found.shape | dict(override)) != found.shape:
            found = first_that_serves(iter([(shape, found.parameters)]))
    for name, dimension in dimensions(family.build, family.ranges).items():
        old = found.shape[name]
        if old is not None and not (
            isinstance(dimension, Interval) and not dimension.contains(old)
        ):
            found = first_that_serves(
                (found.shape | {name: new}, parameters)
                for new in dimension.rounder(old)
                for parameters in _compensated(
                    evaluator, found.parameters, new / old if isinstance(old, float) and old else 0
                )
            )
    for name, dimension in evaluator.ranges.items():
        rounder = dimension.rounder(found.parameters[name])
        found = first_that_serves((found.shape, found.parameters | {name: new}) for new in rounder)
    return found
