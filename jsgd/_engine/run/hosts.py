"""Shares seeds among the processes of `jax.distributed`. Only summaries travel."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jsgd._core import storage


def own_share(seeds: range) -> range:
    index = jax.process_index()
    count = jax.process_count()
    return seeds[len(seeds) * index // count : len(seeds) * (index + 1) // count]


def _wait_for_all() -> None:
    """A gather gives up on a late process, after 30 s at first. This waits while it is alive."""
    devices = jax.devices()
    with multihost_utils.live_devices(devices) as alive:
        if len(alive) < len(devices):
            raise multihost_utils.ProcessFailureError(set(devices) - set(alive))


def _gather(value: Any) -> list[Any]:
    """Every process's value, in order."""
    content = np.frombuffer(storage.to_bytes(value), np.uint8)
    try:
        _wait_for_all()
        sizes = multihost_utils.process_allgather(np.uint32(len(content)))
        padded = multihost_utils.process_allgather(np.pad(content, (0, sizes.max() - len(content))))
    except (jax.errors.JaxRuntimeError, ValueError, multihost_utils.ProcessFailureError) as error:
        raise RuntimeError(
            "a process of this run was lost, so its seeds are missing and there is no result. "
            "Start all of them again; with checkpoint=, they resume."
        ) from error
    return [
        storage.from_bytes(row[:size].tobytes()) for row, size in zip(padded, sizes, strict=True)
    ]


def on_every_host(identity: dict[str, str], work: Callable[[], Any]) -> list[Any]:
    """Runs `work` here while the others run theirs, and returns all the results or none."""
    for index, other in enumerate(_gather(identity)):
        if differing := [part for part in identity if identity[part] != other[part]]:
            raise ValueError(
                f"every process must make the same call; process {index} has other {differing[0]}"
            )
    try:
        result = work()
    except Exception as error:
        _gather({"error": repr(error)})  # or the others would wait for this one
        raise
    outcomes = _gather({"result": result})
    for index, outcome in enumerate(outcomes):
        if "error" in outcome:
            raise RuntimeError(f"process {index} failed, so there is no result: {outcome['error']}")
    return [outcome["result"] for outcome in outcomes]
