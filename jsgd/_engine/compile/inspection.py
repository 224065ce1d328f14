"""What a traced run shows of itself: how precise it is, and how much work its parts are."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax

from jsgd._core.precision import EPSILON, precision_of
from jsgd._engine.compile import jaxprs
from jsgd._engine.compile.kernel import Kernel, Variation
from jsgd._engine.compile.staging import Staged, stage
from jsgd._engine.dynamics import Dynamics, State
from jsgd._engine.keys import key_type

_PRODUCTS_PER_UNIT = 16  # a matrix product is that much faster than elementwise work


class Precision(NamedTuple):
    """Machine epsilons."""

    iterates: float  # of what a step computes from the parameters: not of a schedule or a momentum
    metric: float  # of what the metric computes from them
    narrowest: float  # of any number in the run


def _epsilon_of_iterates(dynamics: Dynamics) -> float:
    def step(params: object, state: State, grads: object, sample: object) -> object:
        following = dynamics.update(state._replace(params=params), grads, sample)
        return following, dynamics.gradient(params, sample)

    _, state = stage(dynamics.start, jax.ShapeDtypeStruct((), key_type()))
    staged, _ = stage(step, state.params, state, state.params, dynamics.sample_shapes())
    count = len(jax.tree.leaves(state.params))
    return staged.program.epsilon_after([k < count for k in range(len(staged.inputs))])


def precision(dynamics: Dynamics, kernel: Kernel) -> Precision:
    step = kernel.step.program
    measure = kernel.measure.program
    if "iterates" not in step.memo:
        step.memo["iterates"] = (
            _epsilon_of_iterates(dynamics) if step.epsilon > EPSILON else EPSILON
        )
    constants = precision_of([*kernel.step.constants, *kernel.measure.constants])
    count = len(jax.tree.leaves(dynamics.problem.x0))
    params = [0 < k <= count for k in range(len(kernel.measure.inputs))]
    return Precision(
        step.memo["iterates"],
        measure.epsilon_after(params) if measure.epsilon > EPSILON else EPSILON,
        max(step.epsilon, measure.epsilon, constants),
    )


class Work(NamedTuple):
    """For one seed, in elementwise operations."""

    step: float
    measure: float


def work_of(staged: Staged, varying: Sequence[bool]) -> float:
    def units(operation: jaxprs.Operation) -> float:
        eqn = operation.eqn
        size = sum(getattr(var.aval, "size", 0) for var in eqn.outvars)
        if eqn.primitive.name != "dot_general":
            return size
        (summed, _), _ = eqn.params["dimension_numbers"]
        terms = math.prod(eqn.invars[0].aval.shape[axis] for axis in summed)  # type: ignore[attr-defined]
        return size * (1 + terms / _PRODUCTS_PER_UNIT)

    operations = jaxprs.operations(staged.program.jaxpr, varying)
    return sum(
        operation.repeats * units(operation) for operation in operations if operation.reached
    )


def work(kernel: Kernel, varies: Variation, block_steps: int) -> Work:
    drawing = work_of(kernel.draw, (True, False)) / block_steps
    step = work_of(kernel.step, (*varies.state, *varies.samples, False))
    return Work(drawing + step, work_of(kernel.measure, (*varies.state, True)))


def is_indicator(dynamics: Dynamics, key: jax.Array) -> bool:
    name, metric = next(iter(dynamics.metrics.items()))
    if isinstance(metric, str):
        return False
    return jax.eval_shape(lambda: dynamics.measure(dynamics.start(key), key))[name].dtype == bool
