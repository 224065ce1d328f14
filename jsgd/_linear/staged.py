"""A method that is proved linear, and its coefficients at each step.

The linear leaves of the state are its slots; slot 0 is the parameters.
"""

import jax
import jax.numpy as jnp

from jsgd._core.trees import Node, static
from jsgd._core.types import Draw, Scalar
from jsgd._engine import seeding
from jsgd._engine.compile.kernel import check_steady, varying_outputs
from jsgd._engine.compile.staging import Staged, stage
from jsgd._engine.dynamics import Dynamics, Maps, State
from jsgd._engine.keys import key_type
from jsgd._linear.linearity import LINEAR, ZERO, Unproved, kinds_of_outputs
from jsgd._linear.noise import NotExactError
from jsgd.transforms.averaging import averaged_iterate


class LinearMethod(Node):
    """`transition` takes the state, the gradient, what a projection removes, and a sample."""

    start: Staged
    transition: Staged
    slots: tuple[int, ...] = static()

    @classmethod
    def of(cls, dynamics: Dynamics, is_projected: bool = False) -> LinearMethod:
        """Raises `NotExactError` unless linearity is proved.

        If the problem `is_projected` and the method calls `prox`, that is what removes. The first
        two points are then its result, and its step size times the parameters.
        """

        def transition(
            state: State, grads: jax.Array, removed: jax.Array, sample: Draw
        ) -> tuple[State, list[jax.Array]]:
            points = [dynamics.point(state.params, state.method)]
            if state.average is not None:
                points.append(averaged_iterate(state.average))
            of_prox: list[jax.Array] = []

            def prox(x: jax.Array, step_size: Scalar) -> jax.Array:
                if of_prox:
                    raise NotExactError("the method calls prox twice in a step")
                of_prox.extend([x - removed, step_size * state.params])
                return of_prox[0]

            maps = Maps(
                lambda x: x if of_prox else x - removed,
                prox if is_projected else dynamics.maps.prox,
            )
            return dynamics.update(state, grads, sample, maps), [*of_prox, *points]

        x = jax.ShapeDtypeStruct(dynamics.problem.x0.shape, jnp.result_type(float))
        start, state = stage(dynamics.start, jax.ShapeDtypeStruct((), key_type()), x)
        step, (following, points) = stage(transition, state, x, x, dynamics.sample_shapes())
        check_steady(state, following)
        kinds = kinds_of_outputs(start, step)
        parameters = 1  # the leaf after t
        for kind in (kinds[parameters], *kinds[-len(points) :]):
            if kind not in (LINEAR, ZERO):
                why = (
                    kind.why
                    if isinstance(kind, Unproved)
                    else "measures a point that is a constant"
                )
                raise NotExactError(f"the method is not proved linear: it {why}")
        of_state = enumerate(kinds[: -len(points)])
        return cls(start, step, tuple(k for k, kind in of_state if kind == LINEAR))

    def check_repeats(self, again: LinearMethod) -> None:
        """Refuses a method that gave other numbers when it was traced again."""
        if not (self.start.repeats(again.start) and self.transition.repeats(again.transition)):
            raise seeding.unrepeatable("the method")

    def begin(self) -> tuple[list[jax.Array], jax.Array]:
        """The clocks, which are the state with its slots ignored; and each slot's share of x⁰."""
        key, x0 = _zeros(self.start.inputs)
        state = self.start(key, x0 + 1)
        return state, jnp.stack([state[slot][0].astype(float) for slot in self.slots])

    def coefficients(self, clocks: list[jax.Array]) -> tuple[jax.Array, list[jax.Array]]:
        """Runs it on unit inputs. Rows: the next slots, then the points. Columns: the slots, the
        gradient and what is removed. Also returns the next clocks."""
        rest = _zeros(self.transition.inputs[len(clocks) :])
        units = (*self.slots, len(clocks), len(clocks) + 1)
        columns = []
        for unit in units:
            inputs = [*clocks, *rest]
            for position in units:
                inputs[position] = jnp.full_like(inputs[position], position == unit)
            outputs = self.transition(*inputs)
            linear = [outputs[slot] for slot in self.slots] + outputs[len(clocks) :]
            columns.append(jnp.stack([output[0].astype(float) for output in linear]))
        following = [old if k in self.slots else outputs[k] for k, old in enumerate(clocks)]
        return jnp.stack(columns, axis=1), following

    @property
    def is_steady(self) -> bool:
        """Whether no clock reaches the coefficients, so that they are the same at every step."""
        count = len(self.start.outputs)
        clocks = [k < count and k not in self.slots for k in range(len(self.transition.inputs))]
        reached = varying_outputs(self.transition, clocks)
        return not any(reached[slot] for slot in self.slots) and not any(reached[count:])


def _zeros(shapes: list[jax.ShapeDtypeStruct]) -> list[jax.Array]:
    return [jnp.zeros(shape.shape, shape.dtype) for shape in shapes]
