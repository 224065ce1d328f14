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

from jsgd._core.storage import stored
from jsgd._core.trees import without_keys
from jsgd._core.types import Floats, Steps
from jsgd._engine.compile.kernel import Kernel
from jsgd._engine.compile.tiles import Group, Tiling, advance, begin
from jsgd._engine.keys import with_keys_like

# Takes values as [stop, metric, seed], with the stops and seeds that they belong to. Returns
# named tuples of arrays that have one row for each stop, and a `merge` method.
Summarise = Callable[[Floats, slice, slice], tuple[Any, ...]]

_CALL_SECONDS = 0.1
_LONG_BLOCK, _RECORDS_FOR_A_DRAW = 1024, 40
_MAX_PARTS = 1024
_BEYOND = np.iinfo(np.int32).max


@stored("Divergence")
class Divergence(NamedTuple):
    """The first step with a non-finite iterate or recorded metric, and the first seed to get it."""

    step: int
    seed: int


@stored("Tally")
class Totals(NamedTuple):
    statistics: tuple[Any, ...]
    diverged: int
    first: Divergence | None

    def merge(self, other: Totals) -> Totals:
        merged = tuple(a.merge(b) for a, b in zip(self.statistics, other.statistics, strict=True))
        first = min(filter(None, (self.first, other.first)), default=None)
        return Totals(merged, self.diverged + other.diverged, first)


@stored("Leg")
class GroupState(NamedTuple):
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

    def on_host(self) -> GroupState:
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

    def allowance(self, tiles: int, is_dear_to_draw: bool) -> tuple[int, int]:
        """The blocks and the records for one call."""
        blocks, records = (_CALL_SECONDS / (tiles * cost) for cost in (self.block, self.record))
        if is_dear_to_draw:  # each call draws its first block again
            records = max(records, _RECORDS_FOR_A_DRAW)
        return max(1, int(blocks)), max(1, int(records))


@dataclasses.dataclass
class GroupRunner:
    tiling: Tiling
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
        tiles = self.tiling.tiles_for(len(seeds))
        window = np.full(self.tiling.records + 4, _BEYOND, np.int32)
        window[:3] = (tiles, start, end)
        window[3 : 3 + len(stops)] = stops
        state, values, finite = advance(self.tiling, self.kernel, group, window)
        by_stop = np.asarray(values)[:tiles, : len(stops)].transpose(1, 2, 0, 3)
        by_stop = by_stop.reshape(*by_stop.shape[:2], tiles * self.tiling.tile)[..., : len(seeds)]
        return Group(group.keys, state), by_stop, np.asarray(finite).ravel()[: len(seeds)]

    def compile(self) -> None:
        """Compiles by running no seeds."""
        self.first_steps(range(0), self.stops[:0])

    def first_steps(self, seeds: range, stops: Steps) -> Floats:
        """The values at a few early stops, for seeds from 0 that fit one group, in one call."""
        with jax.enable_x64(True):
            group = begin(self.tiling, self.kernel, self.key, np.uint32(0))
            return self._advance(group, seeds, 0, int(stops.max(initial=0)), stops)[1]

    def _bisect(self, group: Group, seeds: range, start: int, end: int) -> Divergence:
        """Finds where the parameters first went non-finite. No step pays for watching them."""
        while True:
            middle = (start + end + 1) // 2
            moved, _, finite = self._advance(group, seeds, start, middle, self.stops[:0])
            if middle == end:
                return Divergence(end, seeds[int(np.argmin(finite))])
            group, start, end = (moved, middle, end) if finite.all() else (group, start, middle)

    def _next_window(self, so_far: GroupState, tiles: int) -> tuple[int, slice]:
        """Where the next call ends, and which stops it records."""
        length = self.tiling.block_steps
        (blocks, records) = self.pace.allowance(tiles, length > _LONG_BLOCK)
        end = min(self.steps, (so_far.t // length + blocks) * length)
        last = min(so_far.row + min(records, self.tiling.records), len(self.stops))
        if last < len(self.stops) and self.stops[last] <= end:
            end = int(self.stops[last - 1])
        return end, slice(so_far.row, int(np.searchsorted(self.stops, end, side="right")))

    def _advanced(self, so_far: GroupState, keys: jax.Array, seeds: range) -> GroupState:
        group = Group(keys, so_far.state)
        tiles = self.tiling.tiles_for(len(seeds))
        end, rows = self._next_window(so_far, tiles)
        began = time.perf_counter()
        moved, values, finite = self._advance(group, seeds, so_far.t, end, self.stops[rows])
        blocks = (end - so_far.t) / self.tiling.block_steps
        self.pace.observe((time.perf_counter() - began) / tiles, blocks, len(values))
        overflow = so_far.overflow
        broken = so_far.broken
        parts = so_far.parts
        if overflow is None and not finite.all():
            overflow = self._bisect(group, seeds, so_far.t, end)
        healthy = so_far.healthy & finite
        if len(values):
            parts = [*parts, self.summarise(values, rows, slice(seeds.start, seeds.stop))]
            if len(parts) > _MAX_PARTS:
                parts = [so_far._replace(parts=parts).statistics()]
            if not (sound := np.isfinite(values)).all():
                stop, seed = divmod(int(np.argmin(sound.all(axis=1))), len(seeds))
                broken = broken or Divergence(int(self.stops[so_far.row + stop]), seeds[seed])
                healthy &= sound.all(axis=(0, 1))
        self.on_progress((end - so_far.t) * len(seeds))
        return GroupState(end, rows.stop, moved.state, parts, healthy, overflow, broken)

    def run(self, seeds: range, unmerged: dict[str, GroupState] | None = None) -> Totals:
        """If there are `unmerged`, it resumes from its own, and keeps that up to date."""
        with jax.enable_x64(True):  # the scope is per thread
            keys, state = begin(self.tiling, self.kernel, self.key, np.uint32(seeds.start))
            so_far = GroupState(0, 0, state, [], np.ones(len(seeds), bool), None, None)
            if unmerged is not None and (saved := unmerged.get(str(seeds.start))) is not None:
                so_far = saved._replace(state=with_keys_like(state, saved.state))
                self.on_progress(so_far.t * len(seeds))
            while so_far.t < self.steps:
                so_far = self._advanced(so_far, keys, seeds)
                if unmerged is not None:
                    unmerged[str(seeds.start)] = so_far
        first = min(filter(None, (so_far.overflow, so_far.broken)), default=None)
        return Totals(so_far.statistics(), int(np.sum(~so_far.healthy)), first)
