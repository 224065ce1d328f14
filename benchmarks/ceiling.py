"""The least work that a workload needs, as a ceiling on anyone's speed.

For Gaussian noise, that is 32 bits of JAX's Philox generator for each normal. For a linear model,
it is reading as many numbers as the sampled rows have, in order, and the matrix product behind F
on one block in cache: no random numbers, loss or update at all."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numba
import numpy as np
from workloads import WORKERS, Workload

from jsgd._core.xla import FOR_TILES, hinted_jit

_WORDS = 8192
_ROWS, _SEEDS = 512, 64  # of one matrix product


def _in_threads(function: Callable[[Any], jax.Array], arguments: Sequence[Any]) -> list[jax.Array]:
    def call(argument: Any) -> jax.Array:
        with jax.enable_x64(True):
            return function(argument).block_until_ready()

    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(call, arguments))


@hinted_jit(FOR_TILES, static_argnums=0)
def _draw(calls: int, key: jax.Array) -> jax.Array:
    def add(k: jax.Array, total: jax.Array) -> jax.Array:
        return total + jax.random.bits(jax.random.fold_in(key, k), total.shape, jnp.uint64)

    return jax.lax.fori_loop(0, calls, add, jnp.zeros(_WORDS, jnp.uint64))


def _bits_alone(work: Workload) -> Callable[[], object]:
    threads = numba.get_num_threads()
    normals = work.batch * (work.d + 1) if work.kind == "streaming" else work.d
    calls = work.seeds * work.steps * normals // (2 * _WORDS * threads)
    keys = list(jax.random.split(jax.random.key(0, impl="philox4x32"), threads))
    return lambda: _in_threads(partial(_draw, calls), keys)


@numba.njit(parallel=True)
def _read(words: np.ndarray, count: int, threads: int) -> np.ndarray:
    """Each thread reads `count` words, going round the table as often as that takes."""
    totals = np.zeros(threads, np.int64)
    for thread in numba.prange(threads):
        total = 0
        for first in range(0, count, len(words)):
            for j in range(min(len(words), count - first)):
                total += words[j] ^ first
        totals[thread] = total
    return totals


@hinted_jit(FOR_TILES, static_argnums=0)
def _multiply(calls: int, rows: jax.Array) -> jax.Array:
    """XLA's product, since NumPy's BLAS can miss a new processor's widest registers."""

    def multiply(_: jax.Array, carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        points = carry[0]
        margins = rows @ points
        return points.at[0, 0].set(jnp.sign(margins[0, 0])), margins  # so that none is skipped

    start = jnp.ones((rows.shape[1], _SEEDS)), jnp.zeros((_ROWS, _SEEDS))
    return jax.lax.fori_loop(0, calls, multiply, start)[1]


def _data_alone(work: Workload) -> Callable[[], object]:
    A, threads = work.data[0], numba.get_num_threads()
    words = work.seeds * work.steps * work.batch * work.d
    words *= WORKERS if work.method in ("local", "feedback") else 1
    # Least squares has F from its Hessian, at no cost for each row.
    margins = 0 if work.kind == "least_squares" else work.n * work.seeds * work.records
    calls = margins // (_ROWS * _SEEDS * threads)
    rows = jnp.asarray(np.resize(A, (_ROWS, work.d)))

    def run() -> None:
        _in_threads(partial(_multiply, calls), [rows] * threads)
        _read(A.ravel().view(np.int64), words // threads, threads)

    return run


def least_work(work: Workload) -> Callable[[], object]:
    return (_data_alone if work.n else _bits_alone)(work)
