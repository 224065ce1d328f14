"""Proves from its jaxpr that a method is linear, coordinate by coordinate.

Every value gets a kind. State that never depends on gradients or parameters is a clock, and is
simply run. All else that reaches the iterate must be a sum of gradients and parameters with scalar
clock coefficients, built from the primitives allowed here.
"""

import enum
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.extend import core

from jsgd._core.precision import SINGLE, epsilon_of
from jsgd._engine.compile import jaxprs
from jsgd._engine.compile.staging import Staged


class Form(enum.IntEnum):
    ZERO = 0
    CLOCK = 1  # one number, the same in every coordinate and for every seed
    ARRAY = 2  # the same for every seed, but not in every coordinate
    LINEAR = 3


class Unproved(NamedTuple):
    why: str


Kind = Form | Unproved
ZERO, CLOCK, ARRAY, LINEAR = Form
_OFFSET = Unproved("adds a constant to a term in the gradient or the parameters")
_RANDOM = Unproved("draws random numbers")
_SUMS = {"add", "add_any", "sub"}
_SAME_VALUES = {"copy", "stop_gradient", "convert_element_type", "broadcast_in_dim", "reshape"}
_ELEMENTWISE = _SUMS | _SAME_VALUES | {"neg", "mul", "div", "pow", "sqrt", "select_n", "max", "min"}


def join(a: Kind, b: Kind) -> Kind:
    """The kind of a sum of the two, or of a choice between them."""
    if isinstance(a, Unproved) or isinstance(b, Unproved):
        return a if isinstance(a, Unproved) else b
    return _OFFSET if LINEAR in (a, b) and min(a, b) in (CLOCK, ARRAY) else max(a, b)


def _constant(aval: Any) -> Kind:
    return CLOCK if aval.size == 1 else ARRAY


def _of_clocks(eqn: core.JaxprEqn, inputs: Sequence[Kind], output: Any) -> Kind:
    name = eqn.primitive.name
    if name == "mul" and ZERO in inputs:
        return ZERO
    if name in _SAME_VALUES | _SUMS | {"neg"} and set(inputs) == {ZERO}:
        return ZERO
    return CLOCK if name in _ELEMENTWISE and ARRAY not in inputs else _constant(output.aval)


def _of_linear(eqn: Any, inputs: Sequence[Kind]) -> Kind:
    name = eqn.primitive.name
    before = eqn.invars[0].aval
    after = eqn.outvars[0].aval
    same_shape = all(
        v.aval.shape == after.shape for v, k in zip(eqn.invars, inputs, strict=True) if k == LINEAR
    )
    if epsilon_of(after.dtype) > SINGLE:
        return Unproved(f"rounds the gradient or the parameters to {after.dtype}")
    if same_shape and jnp.issubdtype(after.dtype, jnp.floating):
        if name in _SUMS:
            return join(*inputs)
        if name == "select_n" and inputs[0] in (ZERO, CLOCK):
            return functools.reduce(join, inputs[1:])
        if name == "neg" or (name in _SAME_VALUES and before.shape == after.shape):
            return LINEAR
        if name == "integer_pow" and eqn.params["y"] == 1:
            return LINEAR
        if name == "mul" or (name == "div" and inputs[1] != LINEAR):
            if ARRAY in inputs:
                return Unproved("scales the coordinates differently")
            if inputs.count(LINEAR) == 1:
                return LINEAR
    return Unproved(f"applies `{name}` to the gradient or the parameters")


def _hidden_inputs(eqn: core.JaxprEqn) -> list[Unproved]:
    """What makes an equation, or a loop's body, more than a function of its operands."""
    inside = [eqn, *(e for j in core.jaxprs_in_params(eqn.params) for e in jaxprs.equations(j))]
    if any(map(jaxprs.is_callback, inside)):
        return [Unproved("calls back into Python")]
    return [_RANDOM] if any(map(jaxprs.is_draw, inside)) else []


def _apply(eqn: core.JaxprEqn, inputs: list[Kind]) -> list[Kind]:
    name = eqn.primitive.name
    if name in jaxprs.CALLS:
        (inner,) = core.jaxprs_in_params(eqn.params)
        return _propagate(inner, inputs)
    if name == "cond" and inputs[0] in (ZERO, CLOCK):
        branches = [_propagate(branch.jaxpr, inputs[1:]) for branch in eqn.params["branches"]]
        return [functools.reduce(join, kinds) for kinds in zip(*branches, strict=True)]
    unproved = [kind for kind in inputs if isinstance(kind, Unproved)]
    if unproved := unproved or _hidden_inputs(eqn):
        return [unproved[0]] * len(eqn.outvars)
    if LINEAR in inputs:
        return [_of_linear(eqn, inputs) for _ in eqn.outvars]
    return [_of_clocks(eqn, inputs, output) for output in eqn.outvars]


def _propagate(jaxpr: Any, inputs: Sequence[Kind]) -> list[Kind]:
    """The kinds of a jaxpr's outputs, given those of its last inputs. The rest are constants."""
    variables = [*jaxpr.constvars, *jaxpr.invars]
    kinds = {var: _constant(var.aval) for var in variables}
    kinds.update(zip(variables[len(variables) - len(inputs) :], inputs, strict=True))

    def read(atom: Any) -> Kind:
        if isinstance(atom, core.Literal):
            return _constant(atom.aval) if np.any(atom.val) else ZERO
        return kinds[atom]

    for eqn in jaxpr.eqns:
        kinds.update(zip(eqn.outvars, _apply(eqn, list(map(read, eqn.invars))), strict=True))
    return list(map(read, jaxpr.outvars))


def kinds_of_outputs(start: Staged, transition: Staged) -> tuple[Kind, ...]:
    """The kinds of a transition's outputs at every step.

    `start` maps (key, x⁰) to the state. `transition` maps (state, gradient, what a projection
    removes, sample) to the next state, followed by the points that are measured.
    """
    known = transition.program.memo
    if start.program not in known:
        state = _propagate(start.program.jaxpr, [_RANDOM, LINEAR])
        sample = [Unproved("uses the sample's loss or rows")] * (
            len(transition.inputs) - len(state) - 2
        )
        while True:
            outputs = _propagate(transition.program.jaxpr, [*state, LINEAR, LINEAR, *sample])
            wider = [join(*pair) for pair in zip(state, outputs, strict=False)]
            if wider == state:
                break
            state = wider
        known[start.program] = (*state, *outputs[len(state) :])
    return known[start.program]
