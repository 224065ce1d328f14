"""Hints to XLA. Each affects speed alone, so one that a later JAX lacks is simply not given."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import jax

from jsgd._core.types import Function, Tree

_MOST_UNROLLED = 16
_CPU_OPTIONS: dict[str, str | int] = {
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


# The older code generator compiles in half the time, and its loops run up to half as fast.
_BRIEF_OPTIONS: dict[str, str | int] = {"xla_cpu_use_fusion_emitters": False}

runs_are_brief = ContextVar("runs are brief", default=False)


@contextlib.contextmanager
def brief_runs() -> Iterator[None]:
    """For work that spends more time compiling than running."""
    token = runs_are_brief.set(True)
    try:
        yield
    finally:
        runs_are_brief.reset(token)


@functools.cache
def _is_accepted(name: str, value: str | int) -> bool:
    try:
        jax.jit(lambda: None, compiler_options={name: value}).lower().compile()
    except (jax.errors.JaxRuntimeError, ValueError):
        return False
    return jax.default_backend() == "cpu"


def _options(for_tiles: bool, is_brief: bool) -> dict[str, str | int]:
    wanted = (_CPU_OPTIONS if for_tiles else {}) | (_BRIEF_OPTIONS if is_brief else {})
    return {name: value for name, value in wanted.items() if _is_accepted(name, value)}


def hinted_jit(function: Function, for_tiles: bool = False, **keywords: Any) -> Function:
    """`jit` with these options, for a call at the top level. Only a call starts the backend."""

    @functools.cache
    def jitted(is_brief: bool) -> Function:
        return jax.jit(function, compiler_options=_options(for_tiles, is_brief) or None, **keywords)

    return functools.wraps(function)(lambda *arguments: jitted(runs_are_brief.get())(*arguments))


tuned_jit = functools.partial(hinted_jit, for_tiles=True, static_argnums=0)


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


def mean_of_rows(array: jax.Array) -> jax.Array:
    """Over the first axis. A short sum is unrolled, so that it vectorises along each row."""
    if len(array) > _MOST_UNROLLED:
        return array.mean(axis=0)
    return functools.reduce(jax.numpy.add, list(array)) / len(array)
