"""The least work that a workload needs, as a ceiling on anyone's speed.

For Gaussian noise, that is 32 bits of JAX's Philox generator for each normal. For a linear model,
it is reading as many numbers as the sampled rows have, in order, and the matrix product behind F
in BLAS: no random numbers, loss or update at all."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numba
import numpy as np
from workloads import Workload

from jsgd.engine.compilation import tuned_jit

_WORDS = 8192
_PRODUCT = 512  # rows and seeds in one matrix product


def _bits_alone(work: Workload) -> Callable[[], object]:
    threads = numba.get_num_threads()
    normals = work.batch * (work.d + 1) if work.kind == "streaming" else work.d
    calls = work.seeds * work.steps * normals // (2 * _WORDS * threads)

    @tuned_jit
    def draw(calls: int, key: jax.Array) -> jax.Array:
        def add(k: jax.Array, total: jax.Array) -> jax.Array:
            return total + jax.random.bits(jax.random.fold_in(key, k), total.shape, jnp.uint64)

        return jax.lax.fori_loop(0, calls, add, jnp.zeros(_WORDS, jnp.uint64))

    def in_thread(key: jax.Array) -> np.ndarray:
        with jax.enable_x64(True):
            return np.asarray(draw(calls, key))

    def run() -> object:
        keys = jax.random.split(jax.random.key(0, impl="philox4x32"), threads)
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(in_thread, keys))

    return run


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


def _data_alone(work: Workload) -> Callable[[], object]:
    A, threads = work.data[0], numba.get_num_threads()
    words = work.seeds * work.steps * work.batch * work.d
    # Least squares has F from its Hessian, at no cost for each row.
    needed = 0 if work.kind == "least_squares" else work.n * work.seeds * work.records
    left, right = np.resize(A, (_PRODUCT, work.d)), np.ones((work.d, _PRODUCT))
    margins = np.empty((_PRODUCT, _PRODUCT))

    def run() -> None:
        _read(A.ravel().view(np.int64), words // threads, threads)
        for _ in range(needed // margins.size):
            np.matmul(left, right, out=margins)

    return run


def least_work(work: Workload) -> Callable[[], object]:
    return (_data_alone if work.n else _bits_alone)(work)
