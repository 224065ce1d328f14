"""A run in the form that is compiled: staged functions of one seed."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jsgd._engine import seeding
from jsgd._engine.compile.staging import Program, Staged, check_draws, stage
from jsgd._engine.dynamics import Dynamics, State


class Kernel(NamedTuple):
    start: Staged  # key, stream → state, whose leaves are t, then the parameters, then the rest
    draw: Staged  # key, block → samples
    step: Staged  # state, samples, offset → state
    measure: Staged  # state, key → the metrics, as one vector

    @property
    def programs(self) -> tuple[Program, ...]:
        return tuple(staged.program for staged in self)

    @property
    def calls_back(self) -> bool:
        return any(program.calls_back for program in self.programs)


def check_steady(state: State, following: State) -> None:
    if jax.tree.leaves(following) != jax.tree.leaves(state):
        raise ValueError(
            "method must keep the shapes and types of its state from init to update; got "
            f"{state.method} and then {following.method}"
        )


def build_kernel(dynamics: Dynamics, key: jax.Array) -> Kernel:
    # The stream is an input, since hashing it would be most of what a start has to compile.
    start, state = stage(lambda key, stream: dynamics.start(key)._replace(stream=stream), key, key)
    index = jax.ShapeDtypeStruct((), jnp.int32)
    draw, samples = stage(dynamics.draw, key, index)
    step, following = stage(dynamics.step, state, samples, index)
    check_steady(state, following)
    return Kernel(start, draw, step, stage(dynamics.metric_vector, state, key)[0])


class Variation(NamedTuple):
    """Which leaves differ between seeds. The others, such as step counters, are computed once."""

    samples: tuple[bool, ...]
    state: tuple[bool, ...]
    first_values: bool
    values: bool


def varying_outputs(function: Staged, varying: Sequence[bool]) -> tuple[bool, ...]:
    """Asks `vmap` which outputs depend on the varying inputs."""
    answer: list[bool] = []

    @jax.custom_batching.custom_vmap
    def probe(lane: jax.Array, outputs: list[jax.Array]) -> tuple[()]:
        return ()

    @probe.def_vmap
    def record(size: int, batched: list[Any], *arguments: Any) -> tuple[tuple[()], tuple[()]]:
        answer.extend(batched[1])
        return (), ()

    def run(function: Callable[..., Any], lane: jax.Array, inputs: list[jax.Array]) -> None:
        probe(lane, function(*inputs))

    inputs = [
        jax.ShapeDtypeStruct((2, *leaf.shape), leaf.dtype) if flag else leaf
        for leaf, flag in zip(function.inputs, varying, strict=True)
    ]
    axes = (None, 0, [0 if flag else None for flag in varying])
    jax.eval_shape(jax.vmap(run, axes), function, jax.ShapeDtypeStruct((2,), bool), inputs)
    return tuple(answer)


_PARTS = (
    "the start or the method's init",
    "the sample",
    "the method, a schedule or the gradient",
    "the metric",
)


def _check_seeded(kernel: Kernel, state: Sequence[bool], samples: Sequence[bool]) -> None:
    inputs = ((True, True), (True, False), (*state, *samples, False), (*state, True))
    for staged, varying, where in zip(kernel, inputs, _PARTS, strict=True):
        check_draws(staged, varying, where)


def check_repeats(kernel: Kernel, again: Kernel) -> None:
    for staged, other, where in zip(kernel, again, _PARTS, strict=True):
        if not staged.repeats(other):
            raise seeding.unrepeatable(where)


def variation(kernel: Kernel) -> Variation:
    known = kernel.step.program.memo
    if kernel.programs not in known:
        samples = varying_outputs(kernel.draw, (True, False))
        state = first = varying_outputs(kernel.start, (True, True))
        while True:
            reached = varying_outputs(kernel.step, (*state, *samples, False))
            wider = tuple(a or b for a, b in zip(state, reached, strict=True))
            if wider == state:
                break
            state = wider
        _check_seeded(kernel, state, samples)
        values = [varying_outputs(kernel.measure, (*flags, True))[0] for flags in (first, state)]
        known[kernel.programs] = Variation(samples, state, *values)
    return known[kernel.programs]
