"""Control over which operations XLA puts in one loop."""

from collections.abc import Callable
from typing import Any

import jax
from jax.experimental.xla_metadata import set_xla_metadata


def unfused(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, but its arguments and results are stored in full.

    A CPU loop vectorises along one axis only, so an exponential that is fused with a sum runs one
    number at a time. XLA drops an optimisation barrier before it fuses, but keeps a call that it
    is told not to inline. Any `jit` inside the function is kept as a call too.
    """
    jitted = jax.jit(function)

    def call(*arguments: Any) -> Any:
        with set_xla_metadata(inlineable="false"):
            return jitted(*arguments)

    return call


materialised = unfused(jax.lax.optimization_barrier)
