"""Runs some steps of a method on symbols, in exact arithmetic.

A vector is a combination of unknown vectors. Values of F are unknown too, and never negative.
"""

import enum
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from jsgd._core.types import Floats
from jsgd._sdp.questions import Question, Tilt

type Vector = tuple[tuple[int, Fraction], ...]  # each unknown's number, and its coefficient
ZERO_VECTOR: Vector = ()
UNBOUNDED = -1  # in place of the number of a value


class Role(enum.IntEnum):
    """What an unknown stands for. The slots of the state follow these."""

    SLOPE, HEIGHT, MEASURED_SLOPE, MEASURED_HEIGHT, NOISE, NOISE_AT_OPTIMUM = range(6)
    NORMAL, TILT, RISE, SLOT = range(6, 10)


def combined(weights: Iterable[float], vectors: Iterable[Vector]) -> Vector:
    total: dict[int, Fraction] = {}
    for weight, vector in zip(weights, vectors, strict=True):
        if weight and vector:
            factor = Fraction(weight)
            for index, entry in vector:
                total[index] = total.get(index, 0) + factor * entry
    return tuple(sorted(item for item in total.items() if item[1]))


def shifted(slots: tuple[Vector, ...], shares: Floats) -> tuple[Vector, ...]:
    """Each with its share of the first added."""
    pairs = zip(slots, shares.tolist(), strict=True)
    return tuple(combined([1, share], [slot, slots[0]]) if share else slot for slot, share in pairs)


class Point(NamedTuple):
    """`slope` and `height` are ∇φ and φ there, and `rise` is ⟨∇F(x*), x⟩. None stands for 0."""

    x: Vector
    slope: Vector = ZERO_VECTOR
    height: int | None = None
    rise: int | None = None


class Frame(NamedTuple):
    """What one step hands to the next.

    Attributes:
        slots: between walks, less `Question.centring` times the first.
        normal: what the last projection removed, plus `travel` times ∇F(x*).
    """

    slots: tuple[Vector, ...]
    query: Point
    measured: Point
    normal: Vector = ZERO_VECTOR
    travel: float = 0.0
    tilt: Vector = ZERO_VECTOR

    def carried(self) -> tuple[dict[Vector, int], dict[int, int]]:
        """The distinct vectors and values, each with its role."""
        query, measured = self.query, self.measured
        vectors = [(slot, Role.SLOT + k) for k, slot in enumerate(self.slots)]
        vectors += [(query.slope, Role.SLOPE), (measured.slope, Role.MEASURED_SLOPE)]
        vectors += [(self.normal, Role.NORMAL), (self.tilt, Role.TILT)]
        values = [(query.height, Role.HEIGHT), (measured.height, Role.MEASURED_HEIGHT)]
        values += [(query.rise, Role.RISE), (measured.rise, Role.RISE)]
        return (
            {vector: role for vector, role in vectors[::-1] if vector},
            {value: role for value, role in values[::-1] if value is not None and value >= 0},
        )

    def renamed(self, readout: Floats, centring: Floats) -> Frame:
        """With what it carries as the first unknowns."""
        vectors, values = self.carried()
        units = {vector: ((k, Fraction(1)),) for k, vector in enumerate(vectors)} | {(): ()}
        numbers: dict[int | None, int] = {value: k for k, value in enumerate(values)}
        slots = tuple(units[slot] for slot in self.slots)

        def point(old: Point, x: Vector) -> Point:
            height, rise = (numbers.get(value, value) for value in (old.height, old.rise))
            return Point(x, units[old.slope], height, rise)

        query, measured = (
            point(self.query, slots[0]),
            point(self.measured, combined(readout, shifted(slots, centring))),
        )
        return Frame(slots, query, measured, units[self.normal], self.travel, units[self.tilt])


class GradientError(NamedTuple):
    """It is `elsewhere + at_optimum`, and is orthogonal to the first `past` unknowns."""

    query: Point
    elsewhere: Vector
    at_optimum: Vector
    past: int


class Walk:
    """The steps from `first` to `last`, from a frame or else from x⁰.

    Attributes:
        vectors: for each unknown vector, its role and its step after `first`.
        values: the same for the values.
        measured: the point at each step, where it is needed.
        mixture: the last of those, as a convex combination of feasible points.
    """

    def __init__(self, question: Question, first: int, last: int, entry: Frame | None) -> None:
        self.question = question
        self.is_start = entry is None
        self.points = [Point(ZERO_VECTOR)] if question.is_anchored else []
        self.draws: list[GradientError] = []
        vectors, values = entry.carried() if entry else ({}, {})
        self.vectors = [(role, 0) for role in vectors.values()]
        self.values = [(role, 0) for role in values.values()]
        self.carried = len(vectors), len(values)
        self.entry = frame = entry or self._start()
        self.points = list(dict.fromkeys([*self.points, frame.query, frame.measured]))
        self.normals = [frame] if frame.normal else []
        self.measured = {0: frame.measured}
        self.mixture = {frame.measured: Fraction(1)}
        frame = frame._replace(slots=shifted(frame.slots, question.centring[first]))
        for t in range(first, last):
            frame = self._step(frame, t, t + 1 - first, question.is_sum or t + 1 == last)
        if question.every.L is None:  # only smoothness makes the last normal of use
            frame = frame._replace(normal=ZERO_VECTOR, travel=0.0)
        self.exit = frame._replace(slots=shifted(frame.slots, -question.centring[last]))

    def _vector(self, role: int, step: int) -> Vector:
        self.vectors.append((role, step))
        return ((len(self.vectors) - 1, Fraction(1)),)

    def _value(self, role: int, step: int) -> int:
        self.values.append((role, step))
        return len(self.values) - 1

    def _point(self, x: Vector, step: int, is_query: bool, has_rise: bool) -> Point:
        every = self.question.every
        # At a kink, the same point may get another subgradient.
        if every.L is not None and (same := [p for p in self.points if p.x == x]):
            return same[0]
        point = Point(x)
        if not (self.question.is_anchored and (every.mu or 0.0) == every.L):
            slope, height = (
                (Role.SLOPE, Role.HEIGHT)
                if is_query
                else (Role.MEASURED_SLOPE, Role.MEASURED_HEIGHT)
            )
            point = Point(x, self._vector(slope, step), self._value(height, step))
        if self.question.tilt == Tilt.FREE:
            point = point._replace(rise=self._value(Role.RISE, step) if has_rise else UNBOUNDED)
        self.points.append(point)
        return point

    def _start(self) -> Frame:
        question, every = self.question, self.question.every
        tilt = self._vector(Role.TILT, 0) if question.tilt == Tilt.VECTOR else ZERO_VECTOR
        is_there = every.initial_distance == 0 or (every.mu and every.initial_gap == 0)
        x0 = self._vector(Role.SLOT, 0) if question.is_anchored and not is_there else ZERO_VECTOR
        query = self._point(x0, 0, True, every.initial_gap is not None)
        slots = tuple(combined([share], [x0]) for share in question.method.origin[0])
        return Frame(shifted(slots, -question.centring[0]), query, query, tilt=tilt)

    def _gradient(self, frame: Frame, step: int) -> Vector:
        """Less ∇F(x*)."""
        question, every, query = self.question, self.question.every, frame.query
        draw = GradientError(query, ZERO_VECTOR, ZERO_VECTOR, len(self.vectors))
        if not every.noiseless:
            draw = draw._replace(elsewhere=self._vector(Role.NOISE, step))
            if question.has_smooth_samples and every.variance_at_optimum:
                draw = draw._replace(at_optimum=self._vector(Role.NOISE_AT_OPTIMUM, step))
            self.draws.append(draw)
        terms = [query.x, query.slope, draw.elsewhere, draw.at_optimum]
        return combined([every.mu or 0.0, 1, 1, 1], terms)

    def _step(self, frame: Frame, t: int, step: int, is_measured: bool) -> Frame:
        method = self.question.method
        stays = method.carry[t, 0, 0] == 1 and not (
            method.push[t, 0] or method.carry[t, 0, 1:].any()
        )
        is_projected = self.question.every.projected
        gradient = self._gradient(frame, step - 1)
        normal = self._vector(Role.NORMAL, step) if is_projected and not stays else ZERO_VECTOR
        rows = np.column_stack([method.carry[t], method.push[t], method.removal[t]]).tolist()
        slots = tuple(combined(row, [*frame.slots, gradient, normal]) for row in rows)
        travel = float(method.travel[t]) if is_projected else 0.0
        has_rise = frame.query.rise != UNBOUNDED if travel == 0 else True
        query, measured = self._point(slots[0], step, True, has_rise), frame.measured
        if is_projected:
            share = Fraction(method.share[t])
            self.mixture = {point: weight * (1 - share) for point, weight in self.mixture.items()}
            self.mixture[query] = self.mixture.get(query, 0) + share
        if is_measured:
            x = combined(method.readout[t + 1], slots)
            has_rise = not any(w and point.rise == UNBOUNDED for point, w in self.mixture.items())
            measured = query if x == query.x else self._point(x, step, False, has_rise)
            self.measured[step] = measured
        frame = Frame(slots, query, measured, normal, travel, frame.tilt)
        self.normals += [frame] * bool(normal)
        return frame
