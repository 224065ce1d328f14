"""Reads jaxprs: what is in them, what depends on what, and when two are the same function."""

import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend import core

from jsgd._core.trees import digest, to_device
from jsgd._core.types import Tree

CALLS = {"jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "remat2", "checkpoint"}
# Differentiation rules are fresh closures, and do not change what a function computes.
_DERIVATIVE_RULES = {"jvp_jaxpr_fun", "fwd_jaxpr_thunk", "bwd", "out_trees"}
_DRAWS = {"random_bits", "random_gamma", "rng_bit_generator", "rng_uniform"}
_signatures: weakref.WeakKeyDictionary[object, Hashable] = weakref.WeakKeyDictionary()


def describe(value: object) -> Hashable:
    """A key for a jaxpr with its constants, or for another parameter of an equation.

    Identities are safe for as long as the jaxpr is kept alive.
    """
    if isinstance(value, core.Jaxpr | core.ClosedJaxpr):
        if value not in _signatures:
            consts = digest(getattr(value, "consts", ()))
            jaxpr: Any = getattr(value, "jaxpr", value)
            _signatures[value] = (signature(jaxpr), consts)
        return _signatures[value]
    if isinstance(value, tuple | list):
        return tuple(map(describe, value))
    return value if isinstance(value, Hashable) else id(value)


def signature(jaxpr: core.Jaxpr) -> Hashable:
    """Equal for jaxprs that compute the same function of their inputs."""
    inputs = (*jaxpr.constvars, *jaxpr.invars)
    numbers = {var: number for number, var in enumerate(inputs)}

    def name(atom: Any) -> Hashable:
        if isinstance(atom, core.Literal):
            return atom.aval, np.asarray(atom.val).tobytes()
        return numbers[atom]

    steps = []
    for eqn in jaxpr.eqns:
        params = ((k, describe(v)) for k, v in eqn.params.items() if k not in _DERIVATIVE_RULES)
        steps.append((eqn.primitive, tuple(params), tuple(map(name, eqn.invars))))
        numbers.update({var: len(numbers) + k for k, var in enumerate(eqn.outvars)})
    return tuple(var.aval for var in inputs), tuple(steps), tuple(map(name, jaxpr.outvars))


def equations(jaxpr: core.Jaxpr) -> Iterator[core.JaxprEqn]:
    """Every equation, nested ones included."""
    for eqn in jaxpr.eqns:
        yield eqn
        for inner in core.jaxprs_in_params(eqn.params):
            yield from equations(inner)


def shape_of(atom: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(atom.aval.shape, atom.aval.dtype)


def is_draw(eqn: core.JaxprEqn) -> bool:
    return eqn.primitive.name in _DRAWS


def has_own_derivative(jaxpr: core.Jaxpr) -> bool:
    """`signature` does not see such a rule."""
    return any(eqn.params.keys() & _DERIVATIVE_RULES for eqn in equations(jaxpr))


def is_callback(eqn: core.JaxprEqn) -> bool:
    """Whether it takes a value from Python when it runs. A debugging print takes none."""
    return "callback" in eqn.primitive.name and bool(eqn.outvars)


def calls_back(jaxpr: core.Jaxpr) -> bool:
    return any(map(is_callback, equations(jaxpr)))


class Operation(NamedTuple):
    eqn: core.JaxprEqn
    reached: bool  # whether it depends on a marked input
    repeats: int  # by the scans around it
    scope: str  # the named scopes around it


def operations(jaxpr: core.Jaxpr, marked: Sequence[bool]) -> list[Operation]:
    """Every equation that holds no others. `marked` has a flag for each of the last inputs."""
    found: list[Operation] = []

    def walk(jaxpr: core.Jaxpr, flags: Sequence[bool], repeats: int, scope: str) -> list[bool]:
        reached = {var for var, flag in zip(jaxpr.invars[::-1], flags[::-1], strict=False) if flag}

        def read(atoms: Sequence[object]) -> list[bool]:
            return [isinstance(atom, core.Var) and atom in reached for atom in atoms]

        for eqn in jaxpr.eqns:
            inputs = read(eqn.invars)
            within = f"{scope}/{eqn.source_info.name_stack}"
            times = repeats * (eqn.params["length"] if eqn.primitive.name == "scan" else 1)
            inner = [walk(j, inputs, times, within) for j in core.jaxprs_in_params(eqn.params)]
            if not inner:
                found.append(Operation(eqn, any(inputs), repeats, within))
            outputs = inner[0] if eqn.primitive.name in CALLS else [any(inputs)] * len(eqn.outvars)
            reached.update(var for var, flag in zip(eqn.outvars, outputs, strict=True) if flag)
        return read(jaxpr.outvars)

    walk(jaxpr, marked, 1, "")
    return found


def identity_of(function: Callable[..., Tree], *arguments: Tree) -> Hashable:
    """Equal from one call to the next only while the function computes the same thing."""
    with jax.enable_x64(True):
        closed = jax.make_jaxpr(lambda *fresh: function(*fresh))(*to_device(arguments))
    return object() if calls_back(closed.jaxpr) else describe(closed)
