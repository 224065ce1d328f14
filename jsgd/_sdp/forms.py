"""Arrays that know how large the terms behind each entry were, which bounds their rounding."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jsgd._core.types import Floats, Mask, Tree
from jsgd._sdp.walks import Vector

_NO_UNDERFLOW = 1e-100


class Tracked(NamedTuple):
    """After k operations, `value` is within k·ε·`size` of what exact arithmetic would give."""

    value: Floats
    size: Floats

    @classmethod
    def of(cls, entries: Floats, is_present: Mask | None = None) -> Tracked:
        is_present = entries != 0 if is_present is None else is_present
        return cls(entries, np.maximum(np.abs(entries), _NO_UNDERFLOW * is_present))

    @classmethod
    def stacked(cls, parts: Sequence[Tracked]) -> Tracked:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def plus(self, other: Tracked, factor: float = 1.0) -> Tracked:
        return Tracked(self.value + factor * other.value, self.size + abs(factor) * other.size)

    def minus(self, other: Tracked) -> Tracked:
        return self.plus(other, -1.0)

    def times(self, factor: float | Floats) -> Tracked:
        return Tracked(factor * self.value, np.abs(factor) * self.size)

    def at(self, rows: Tree) -> Tracked:
        return Tracked(self.value[rows], self.size[rows])


@functools.cache
def triangle(size: int) -> tuple[np.ndarray, ...]:
    """The order of a Gram matrix's entries. Those of the first k vectors come first."""
    return np.tril_indices(size)


class Unknowns(NamedTuple):
    """A block's: the expected inner products of its vectors, and then its expected values.

    A form is a linear function of these. Each method returns one row for each item.
    """

    vectors: int
    values: int

    @property
    def products(self) -> int:
        return self.vectors * (self.vectors + 1) // 2

    @property
    def count(self) -> int:  # type: ignore[override]
        return self.products + self.values

    def coordinates(self, vectors: Sequence[Vector]) -> Tracked:
        entries = np.zeros((len(vectors), self.vectors))
        is_present = np.zeros(entries.shape, bool)
        for row, vector in enumerate(vectors):
            for index, entry in vector:
                entries[row, index] = entry
                is_present[row, index] = True
        return Tracked.of(entries, is_present)

    def value(self, numbers: Sequence[int | None]) -> Tracked:
        entries = np.zeros((len(numbers), self.count))
        for row, number in enumerate(numbers):
            if number is not None and number >= 0:
                entries[row, self.products + number] = 1.0
        return Tracked(entries, entries)

    def inner(self, left: Tracked, right: Tracked) -> Tracked:
        i, j = triangle(self.vectors)

        def form(u: Floats, v: Floats) -> Floats:
            entries = np.zeros((len(u), self.count))
            entries[:, : len(i)] = u[:, i] * v[:, j] + (i != j) * (u[:, j] * v[:, i])
            return entries

        return Tracked(*map(form, left, right, strict=True))

    def square(self, vectors: Tracked) -> Tracked:
        return self.inner(vectors, vectors)
