"""Hints to XLA. Each affects speed alone, so one that a later JAX lacks is simply not given."""

import contextlib
import functools
import operator
from collections.abc import Callable
from typing import Any

import jax

from jsgd._core.types import Function, Tree

Options = dict[str, str | int]

MOST_UNROLLED = 16
FOR_TILES: Options = {
    # The first pass copies the terms of any sum of more than 32. The second splits operations
    # among threads, but every core already has a tile.
    "xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner",
    # Level 3 unrolls a sum of 20 to 60 terms before it can be vectorised.
    "xla_backend_optimization_level": 2,
    # The YNNPACK library is quick at matrix products, but a sum handed to it is not fused.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    # The default leaves half of an AVX-512 register idle. It changes nothing on other processors.
    "xla_cpu_prefer_vector_width": 512,
}


# A start hashes its keys in a loop, which a higher level takes most of a second to unroll.
RUN_ONCE: Options = {"xla_backend_optimization_level": 1}


@functools.cache
def _is_accepted(name: str, value: str | int) -> bool:
    try:
        jax.jit(lambda: None, compiler_options={name: value}).lower().compile()
    except jax.errors.JaxRuntimeError, ValueError:
        return False
    return jax.default_backend() == "cpu"


def accepted(options: Options) -> Options:
    return {name: value for name, value in options.items() if _is_accepted(name, value)}


def hinted_jit(options: Options, **keywords: Any) -> Callable[[Function], Function]:
    """`jit` with these options, for a call at the top level. Only a call starts the backend."""

    def decorate(function: Function) -> Function:
        @functools.cache
        def jitted() -> Function:
            return jax.jit(function, compiler_options=accepted(options) or None, **keywords)

        return functools.wraps(function)(lambda *arguments: jitted()(*arguments))

    return decorate


def _not_inlined() -> contextlib.AbstractContextManager[object]:
    try:
        from jax.experimental.xla_metadata import set_xla_metadata
    except ImportError:
        return contextlib.nullcontext()
    return set_xla_metadata(inlineable="false")


def unfused(function: Callable[..., Tree]) -> Callable[..., Tree]:
    """The same function, but its arguments and results are stored in full.

    A CPU loop vectorises along one axis only, so an exponential that is fused with a sum runs one
    number at a time. XLA drops an optimisation barrier before it fuses, but keeps a call that it
    is told not to inline. Any `jit` inside the function is kept as a call too.
    """
    jitted = jax.jit(function)

    def call(*arguments: Tree) -> Tree:
        with _not_inlined():
            return jitted(*arguments)

    return call


materialised = unfused(jax.lax.optimization_barrier)


def sum_of_rows(array: Tree) -> Tree:
    """Over the first axis. A short sum is unrolled, so that it vectorises along each row."""
    if len(array) > MOST_UNROLLED:
        return array.sum(axis=0)
    return functools.reduce(operator.add, list(array))


def mean_of_rows(array: jax.Array) -> jax.Array:
    return sum_of_rows(array) / len(array)
