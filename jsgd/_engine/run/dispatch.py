"""Keeps every local core or device busy with groups of seeds, and merges what they find."""

import collections
import dataclasses
import itertools
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import jax

from jsgd._engine.compile.tiles import Tiling
from jsgd._engine.run.checkpoints import Checkpoint, Saver
from jsgd._engine.run.groups import GroupRunner, Totals
from jsgd._engine.run.planning import worker_count

_POLL_SECONDS = 0.25


def _split(seeds: range, tiling: Tiling, lanes: int) -> Iterator[range]:
    """Groups of whole tiles, about equal in size, whose number is a multiple of `lanes`."""
    tiles = tiling.tiles_for(len(seeds))
    groups = min(tiles, lanes * -(-tiles // (tiling.tiles * lanes)))
    for k in range(groups):
        yield seeds[tiles * k // groups * tiling.tile : tiles * (k + 1) // groups * tiling.tile]


def _on_device(runner: GroupRunner, device: Any) -> GroupRunner:
    """Arrays are sent once, and not with every call. Single numbers travel faster with a call."""
    with jax.enable_x64(True):
        kernel = jax.tree.map(
            lambda leaf: jax.device_put(leaf, device) if leaf.ndim else leaf, runner.kernel
        )
    return dataclasses.replace(runner, kernel=kernel, key=jax.device_put(runner.key, device))


def run_locally(
    runner: GroupRunner, seeds: range, state: Checkpoint, saver: Saver | None
) -> Totals:
    """A fixed order of merging makes results repeat, and a short queue bounds memory."""
    workers = worker_count()
    devices = jax.local_devices()[: runner.tiling.tiles_for(len(seeds))]
    runners = [_on_device(runner, device if len(devices) > 1 else None) for device in devices]
    groups = itertools.islice(
        enumerate(_split(seeds, runner.tiling, state.lanes)), state.merged, None
    )
    if state.total is not None:
        runner.on_progress(
            sum(map(len, itertools.islice(_split(seeds, runner.tiling, state.lanes), state.merged)))
            * runner.steps
        )
    with ThreadPoolExecutor(workers, "jsgd") as pool:
        try:
            if runner.pace.block == math.inf:  # or the workers would race to it, and time it
                list(pool.map(GroupRunner.compile, runners))
            unmerged = None if saver is None else state.legs
            jobs = ((g, pool.submit(runners[k % len(runners)].run, g, unmerged)) for k, g in groups)
            queue = collections.deque(itertools.islice(jobs, 2 * workers))
            while queue:
                group, future = queue[0]
                if wait([future], _POLL_SECONDS).done:
                    queue.popleft()
                    queue.extend(itertools.islice(jobs, 1))
                    totals = future.result()
                    state.total = totals if state.total is None else state.total.merge(totals)
                    state.merged += 1
                    state.legs.pop(str(group.start), None)
                if saver is not None:
                    saver.save_if_due(state)
        finally:
            runner.cancelled.set()  # after an error or Ctrl-C, workers stop at their next call
    if saver is not None:
        saver.save(state)
    assert state.total is not None
    return state.total
