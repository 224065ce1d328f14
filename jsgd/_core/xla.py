"""How XLA compiles the engine's loop on a CPU. The options apply to that one program."""

import functools
from collections.abc import Callable
from typing import Any

import jax

_CPU_OPTIONS: dict[str, Any] = {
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


@functools.cache
def _options() -> dict[str, Any]:
    """They affect speed alone, so a later XLA that does not know one runs without them."""
    if jax.default_backend() != "cpu":
        return {}
    try:
        jax.jit(lambda: None, compiler_options=_CPU_OPTIONS).lower().compile()
    except jax.errors.JaxRuntimeError:
        return {}
    return _CPU_OPTIONS


def tuned_jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jit` with a static first argument. Importing does not start the backend; a call does."""
    jitted = functools.cache(
        lambda: jax.jit(function, static_argnums=0, compiler_options=_options())
    )
    return functools.wraps(function)(lambda *arguments: jitted()(*arguments))
