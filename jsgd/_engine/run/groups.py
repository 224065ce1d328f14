"""Runs one group of seeds to the end, in calls that are short enough to interrupt."""

import dataclasses
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

import jax
import numpy as np

from jsgd._core.checks import Floats
from jsgd._core.steps import Steps
from jsgd._core.storage import stored
from jsgd._engine.compile.kernel import Kernel
from jsgd._engine.compile.tiles import Group, Layout, advance, begin
from jsgd._engine.keys import with_keys_like, without_keys

# Takes values as [stop, metric, seed], with the stops and seeds that they belong to. Returns
# named tuples of arrays that have one row for each stop, and a `merge` method.
Summarise = Callable[[Floats, slice, slice], tuple[Any, ...]]

_CALL_SECONDS = 0.1
_MAX_PARTS = 1024
_BEYOND = np.iinfo(np.int32).max


@stored("Divergence")
class Divergence(NamedTuple):
    """The first step with a non-finite iterate or recorded metric, and the first seed to get it."""

    step: int
    seed: int


@stored("Tally")
class Tally(NamedTuple):
    statistics: tuple[Any, ...]
    diverged: int
    first: Divergence | None

    def merge(self, other: "Tally") -> "Tally":
        merged = tuple(a.merge(b) for a, b in zip(self.statistics, other.statistics, strict=True))
        first = min(filter(None, (self.first, other.first)), default=None)
        return Tally(merged, self.diverged + other.diverged, first)


@stored("Leg")
class Leg(NamedTuple):
    """A group of seeds on its way."""

    t: int
    row: int  # the next stop
    state: list[Any]
    parts: list[tuple[Any, ...]]  # statistics so far, in pieces
    healthy: np.ndarray
    overflow: Divergence | None  # of the parameters
    broken: Divergence | None  # of a recorded metric

    def statistics(self) -> tuple[Any, ...]:
        return jax.tree.map(lambda *pieces: np.concatenate(pieces), *map(tuple, self.parts))

    def on_host(self) -> "Leg":
        state = [np.asarray(leaf) for leaf in without_keys(self.state)]
        return self._replace(state=state, parts=[self.statistics()] if self.parts else [])


@dataclasses.dataclass
class Pace:
    """The most that a block of steps, or a record, has been seen to cost a tile, in seconds."""

    block: float = math.inf
    record: float = math.inf

    def observe(self, seconds: float, blocks: float, records: int) -> None:
        self.block = min(self.block, seconds / blocks) if blocks else self.block
        self.record = min(self.record, seconds / records) if records else self.record

    def allowance(self, tiles: int) -> tuple[int, int]:
        """The blocks and the records for one call."""
        blocks, records = (_CALL_SECONDS / (tiles * cost) for cost in (self.block, self.record))
        return max(1, int(blocks)), max(1, int(records))


@dataclasses.dataclass
class GroupRunner:
    layout: Layout
    kernel: Kernel
    key: jax.Array
    stops: Steps
    steps: int
    summarise: Summarise = lambda values, stops, seeds: ()
    on_progress: Callable[[int], None] = lambda done: None  # told of each batch of seed-steps
    pace: Pace = dataclasses.field(default_factory=Pace)
    cancelled: threading.Event = dataclasses.field(default_factory=threading.Event)

    def _advance(
        self, group: Group, seeds: range, start: int, end: int, stops: Steps
    ) -> tuple[Group, Floats, np.ndarray]:
        if self.cancelled.is_set():
            raise CancelledError
        tiles = self.layout.tiles_for(len(seeds))
        window = np.full(self.layout.records + 4, _BEYOND, np.int32)
        window[:3], window[3 : 3 + len(stops)] = (tiles, start, end), stops
        state, values, finite = advance(self.layout, self.kernel, group, window)
        by_stop = np.asarray(values)[:tiles, : len(stops)].transpose(1, 2, 0, 3)
        by_stop = by_stop.reshape(*by_stop.shape[:2], tiles * self.layout.tile)[..., : len(seeds)]
        return Group(group.keys, state), by_stop, np.asarray(finite).ravel()[: len(seeds)]

    def compile(self) -> None:
        """Compiles by running no seeds."""
        self.first_steps(range(0), self.stops[:0])

    def first_steps(self, seeds: range, stops: Steps) -> Floats:
        """The values at a few early stops, for seeds from 0 that fit one group, in one call."""
        with jax.enable_x64(True):
            group = begin(self.layout, self.kernel, self.key, np.uint32(0))
            return self._advance(group, seeds, 0, int(stops.max(initial=0)), stops)[1]

    def _bisect(self, group: Group, seeds: range, start: int, end: int) -> Divergence:
        """Finds where the parameters first went non-finite. No step pays for watching them."""
        while True:
            middle = (start + end + 1) // 2
            moved, _, finite = self._advance(group, seeds, start, middle, self.stops[:0])
            if middle == end:
                return Divergence(end, seeds[int(np.argmin(finite))])
            group, start, end = (moved, middle, end) if finite.all() else (group, start, middle)

    def _next_window(self, leg: Leg, tiles: int) -> tuple[int, slice]:
        """Where the next call ends, and which stops it records."""
        length, (blocks, records) = self.layout.block_steps, self.pace.allowance(tiles)
        end = min(self.steps, (leg.t // length + blocks) * length)
        last = min(leg.row + min(records, self.layout.records), len(self.stops))
        if last < len(self.stops) and self.stops[last] <= end:
            end = int(self.stops[last - 1])
        return end, slice(leg.row, int(np.searchsorted(self.stops, end, side="right")))

    def _next_leg(self, leg: Leg, keys: jax.Array, seeds: range) -> Leg:
        group, tiles = Group(keys, leg.state), self.layout.tiles_for(len(seeds))
        end, rows = self._next_window(leg, tiles)
        began = time.perf_counter()
        moved, values, finite = self._advance(group, seeds, leg.t, end, self.stops[rows])
        blocks = (end - leg.t) / self.layout.block_steps
        self.pace.observe((time.perf_counter() - began) / tiles, blocks, len(values))
        overflow, broken, parts = leg.overflow, leg.broken, leg.parts
        if overflow is None and not finite.all():
            overflow = self._bisect(group, seeds, leg.t, end)
        healthy = leg.healthy & finite
        if len(values):
            parts = [*parts, self.summarise(values, rows, slice(seeds.start, seeds.stop))]
            if len(parts) > _MAX_PARTS:
                parts = [leg._replace(parts=parts).statistics()]
            if not (sound := np.isfinite(values)).all():
                stop, seed = divmod(int(np.argmin(sound.all(axis=1))), len(seeds))
                broken = broken or Divergence(int(self.stops[leg.row + stop]), seeds[seed])
                healthy &= sound.all(axis=(0, 1))
        self.on_progress((end - leg.t) * len(seeds))
        return Leg(end, rows.stop, moved.state, parts, healthy, overflow, broken)

    def run(self, seeds: range, legs: dict[str, Leg] | None = None) -> Tally:
        """If there are `legs`, it resumes from its own, and keeps that up to date."""
        with jax.enable_x64(True):  # the scope is per thread
            keys, state = begin(self.layout, self.kernel, self.key, np.uint32(seeds.start))
            leg = Leg(0, 0, state, [], np.ones(len(seeds), bool), None, None)
            if legs is not None and (saved := legs.get(str(seeds.start))) is not None:
                leg = saved._replace(state=with_keys_like(state, saved.state))
                self.on_progress(leg.t * len(seeds))
            while leg.t < self.steps:
                leg = self._next_leg(leg, keys, seeds)
                if legs is not None:
                    legs[str(seeds.start)] = leg
        first = min(filter(None, (leg.overflow, leg.broken)), default=None)
        return Tally(leg.statistics(), int(np.sum(~leg.healthy)), first)
