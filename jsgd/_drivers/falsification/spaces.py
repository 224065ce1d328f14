"""Ranges of parameters, as coordinates in the unit interval."""

import dataclasses
import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from jsgd._core import checks
from jsgd._core.closures import signature_of
from jsgd.theorems.decorator import STEP_NAMES

# Worst cases tend to sit at the end of a range, so each end gets this share of the coordinate.
_END_SHARE = 0.12
_REAL_NAMES = {*STEP_NAMES, "momentum"}


@dataclasses.dataclass(frozen=True)
class Interval:
    """Logarithmic if it is positive, and otherwise linear."""

    low: float
    high: float
    whole: bool = False

    def at(self, unit: float) -> float:
        share = (float(unit) - _END_SHARE) / (1 - 2 * _END_SHARE)
        return (
            self.low
            if share <= 0
            else self.high
            if share >= 1
            else self.between(self.low, self.high, share)
        )

    def between(self, a: float, b: float, share: float = 0.5) -> float:
        value = a * (b / a) ** share if self.low > 0 else a + (b - a) * share
        return round(value) if self.whole else value

    def contains(self, value: float) -> bool:
        return self.low <= value <= self.high

    def rounder(self, value: float) -> list[Any]:
        """Values to try in place of this one, simplest first."""
        decade = 10.0 ** round(math.log10(value)) if value > 0 else 0.0
        options = [0.0, 1.0, decade, *(float(f"{value:.{digits}g}") for digits in (1, 2, 3, 4))]
        options = [round(option) if self.whole else option for option in options]
        simpler = options[: options.index(value)] if value in options else options
        return list(filter(self.contains, dict.fromkeys(simpler)))


@dataclasses.dataclass(frozen=True)
class Choice:
    """Listed values, the simplest first."""

    options: Sequence[Any]

    def at(self, unit: float) -> Any:
        return self.options[min(int(unit * len(self.options)), len(self.options) - 1)]

    def rounder(self, value: object) -> list[Any]:
        return [] if value is self.options[0] else [self.options[0]]


Dimension = Interval | Choice


def _is_count(function: Callable[..., Any], name: str, ends: Sequence[Any]) -> bool:
    """Whole ends mean whole numbers, except for a step size or a parameter declared a float."""
    parameter = signature_of(function).parameters.get(name)
    real = name in _REAL_NAMES or (
        parameter is not None and parameter.annotation in (float, "float")
    )
    return not real and all(isinstance(end, numbers.Integral) for end in ends)


def dimensions(function: Callable[..., Any], ranges: Mapping[str, Any]) -> dict[str, Dimension]:
    """Each range is a pair (low, high), a `range`, or a list of values."""
    if not isinstance(ranges, Mapping):
        raise checks.refuse("ranges", "a dict such as {'step_size': (1e-3, 2)}", ranges)
    result: dict[str, Dimension] = {}
    for name, given in ranges.items():
        if not isinstance(given, tuple | list | range) or not len(given):
            raise checks.refuse(
                f"ranges[{name!r}]", "a pair (low, high), or a list of values", given
            )
        if isinstance(given, range) and given.step == 1:
            result[name] = Interval(given[0], given[-1], whole=True)
        elif isinstance(given, tuple) and len(given) == 2:
            low, high = checks.finite_array(f"ranges[{name!r}]", given, (1,)).tolist()
            if low > high:
                raise checks.refuse(f"ranges[{name!r}]", "(low, high) with low ≤ high", given)
            whole = _is_count(function, name, given)
            result[name] = Interval(int(low), int(high), True) if whole else Interval(low, high)
        else:
            result[name] = Choice(given)
    return result


def check_parameters(theorem: Callable[..., object], names: Iterable[str]) -> None:
    try:
        signature_of(theorem).bind(None, **dict.fromkeys(names))
    except TypeError as error:
        raise ValueError(
            f"ranges must give the theorem's parameters after the problem; {error}"
        ) from None
