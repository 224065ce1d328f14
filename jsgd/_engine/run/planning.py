"""Chooses how many seeds share a tile and a call, and how many threads run them."""

import functools
import math

import jax

from jsgd._core.memory import check_memory
from jsgd._engine.compile.kernel import Kernel, variation
from jsgd._engine.compile.staging import Staged
from jsgd._engine.compile.tiles import Tiling
from jsgd._engine.dynamics import Dynamics
from jsgd.problems.linear.objective import CHUNK_ROWS

_TILE_NUMBERS = 2**15  # keeps a tile's widest array in the second-level cache
_MIN_TILE = 4
_MAX_TILE = 128
_TILE_BYTES = 32 * 2**20
# Every call copies a whole group's state, however few of its seeds are in use.
_GROUP_SEEDS = 2048
_GROUP_BYTES = 4 * 2**20
_SHORT_VECTOR = 32  # up to this length, loops vectorise better across seeds
_NARROW_TILE = 32
_FEW_SEEDS = 1024
_LONG_RUN = 2**16
_RECORDS_PER_CALL = 128
_ACCELERATOR_SEEDS = 16_384
_ACCELERATOR_SHARE = 1 / 8  # of its memory, for what is counted here; XLA needs room beside that


def accelerator_bytes() -> int | None:
    """The memory of one device, or None on a CPU."""
    device = jax.local_devices()[0]
    return (
        None
        if device.platform == "cpu"
        else (device.memory_stats() or {}).get("bytes_limit", 2**32)
    )


def worker_count() -> int:
    """One thread for each accelerator, or for each core that this process may use."""
    if accelerator_bytes() is not None:
        return jax.local_device_count()
    return max(_usable_cores(), jax.local_device_count())


@functools.cache
def _usable_cores() -> int:
    """Within this process's affinity and its container's quota."""
    import joblib  # slow to load

    return joblib.cpu_count()


def _power_of_two(value: float, low: int, high: int) -> int:
    return max(low, min(high, 2 ** math.floor(math.log2(max(value, 1)))))


def _bytes(staged: Staged) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in staged.outputs)


def plan(dynamics: Dynamics, kernel: Kernel) -> Tiling:
    problem = dynamics.problem
    sizes = [leaf.size for leaf in jax.tree.leaves(dynamics.problem.x0)]
    widest = problem.workers * max(problem.objective.numbers_read(problem.batch_size), *sizes)
    held = _bytes(kernel.start) + _bytes(kernel.draw)
    if (memory := accelerator_bytes()) is None:
        in_cache = _power_of_two(_TILE_NUMBERS / widest, _MIN_TILE, _MAX_TILE)
        tile = _power_of_two(_TILE_BYTES / held, 1, in_cache)
        seeds = _power_of_two(_GROUP_BYTES / _bytes(kernel.start), tile, _GROUP_SEEDS)
        needed = 3 * worker_count() * (seeds * _bytes(kernel.start) + tile * (held + 8 * widest))
        check_memory(needed, "Use a smaller batch, model or method state.")
    else:
        margins = min(problem.rows or 0, CHUNK_ROWS)
        each = held + 8 * (widest + margins + _RECORDS_PER_CALL * len(dynamics.metrics))
        seeds = tile = _power_of_two(_ACCELERATOR_SHARE * memory / each, 1, _ACCELERATOR_SEEDS)
    return Tiling(
        tile,
        seeds // tile,
        _RECORDS_PER_CALL,
        dynamics.block_steps,
        problem.objective.elementwise and widest <= _SHORT_VECTOR,
        len(sizes),
        variation(kernel),
    )


def for_run(tiling: Tiling, seeds: int, steps: int, rows: int | None) -> Tiling:
    """A few seeds in full tiles leave cores idle. On much work, that outweighs a compilation."""
    if seeds > _FEW_SEEDS or max(steps, rows or 0) < _LONG_RUN or accelerator_bytes() is not None:
        return tiling
    tile = min(tiling.tile, _NARROW_TILE)
    return tiling._replace(tile=tile, tiles=tiling.tiles * tiling.tile // tile)
