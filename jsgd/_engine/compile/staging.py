"""Traces a function into a program and the numbers that it closed over.

`optax.sgd(0.1)` is a fresh closure every time, so it cannot be the key of a compilation cache.
Its jaxpr can: with the constants and literals turned into arguments, two step sizes, or two data
sets of one shape, give equal programs, and share one compilation.
"""

import dataclasses
import functools
import itertools
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import core

from jsgd._core.precision import EPSILON, epsilon_of
from jsgd._core.trees import Node, digest, static
from jsgd._core.types import Draw
from jsgd._engine.compile import jaxprs
from jsgd._engine.compile.rare_branches import with_rare_branches_looped
from jsgd._engine.seeding import USE_THE_KEY
from jsgd.problems.objective import PART_OF_F

_SELECTIONS = {"dynamic_slice", "reshape"}


@dataclasses.dataclass(frozen=True, eq=False)
class Program:
    """A jaxpr whose first inputs are its constants. Equal programs are one object."""

    jaxpr: Any
    constants: int
    signature: Hashable
    memo: dict[Hashable, Any] = dataclasses.field(default_factory=dict)  # analyses of it

    @functools.cached_property
    def epsilon(self) -> float:
        """The machine epsilon of the narrowest floats that it computes, or has as constants."""
        # A sample may be drawn in float32, if it is only picked out and widened.
        computing = (e for e in jaxprs.equations(self.jaxpr) if e.primitive.name not in _SELECTIONS)
        atoms = [*self.jaxpr.invars[: self.constants], *(v for e in computing for v in e.outvars)]
        return _narrowest(atoms)

    def epsilon_after(self, marked: Sequence[bool]) -> float:
        """The same, among what is computed from the marked arguments."""
        reached = (op.eqn for op in jaxprs.operations(self.jaxpr, marked) if op.reached)
        return _narrowest([var for eqn in reached for var in eqn.outvars])

    @functools.cached_property
    def calls_back(self) -> bool:
        return jaxprs.calls_back(self.jaxpr)


def _narrowest(atoms: Sequence[core.Var]) -> float:
    dtypes = (getattr(atom.aval, "dtype", bool) for atom in atoms)
    return max(map(epsilon_of, dtypes), default=EPSILON)


@functools.lru_cache(maxsize=1024)
def _programs_with(signature: Hashable) -> list[Program]:
    return []


class Staged(Node):
    """A function from a flat list of arrays to another. It can be an argument of `jit`."""

    program: Program = static()
    constants: list[Any]

    def __call__(self, *arguments: Any) -> list[jax.Array]:
        closed = core.ClosedJaxpr(self.program.jaxpr, ())
        return core.jaxpr_as_fun(closed)(*self.constants, *arguments)

    @property
    def fingerprint(self) -> str:
        """The same in any process, for the same function of the same numbers."""
        text = re.sub(r"0x[0-9a-f]+", "", repr(self.program.signature))
        return digest(self.constants, text)

    def repeats(self, other: Staged) -> bool:
        """Whether a second trace of one function gave the same function of the same numbers."""
        if self.program is not other.program:  # a callback may be a fresh closure
            return self.fingerprint == other.fingerprint
        pairs = [(a, b) for a, b in zip(self.constants, other.constants, strict=True) if a is not b]
        return digest([a for a, _ in pairs]) == digest([b for _, b in pairs])

    @property
    def inputs(self) -> list[jax.ShapeDtypeStruct]:
        return [jaxprs.shape_of(var) for var in self.program.jaxpr.invars[len(self.constants) :]]

    @property
    def outputs(self) -> list[jax.ShapeDtypeStruct]:
        return [jaxprs.shape_of(var) for var in self.program.jaxpr.outvars]


def _with_constants_as_inputs(closed: Any) -> tuple[Any, list[Any]]:
    """A jaxpr whose first inputs stand for the constants and literals of this one; and those."""
    jaxpr = closed.jaxpr
    variables = list(jaxpr.constvars)
    constants = list(closed.consts)

    def new_input(aval: Any, value: Any) -> Any:
        variables.append(core.Var(aval))
        constants.append(value)
        return variables[-1]

    def lifted(atom: Any) -> Any:
        # Zeros stay, since the compiler removes the work that they stand in.
        if not isinstance(atom, core.Literal) or not np.any(atom.val):
            return atom
        return new_input(atom.aval, np.asarray(atom.val, jaxprs.shape_of(atom).dtype))

    def rewritten(eqn: core.JaxprEqn) -> Any:
        inputs = list(map(lifted, eqn.invars))
        if eqn.primitive.name != "cond":
            return eqn.replace(invars=inputs)
        # All branches take the same operands, so each takes the constants of all.
        branches = list(map(_with_constants_as_inputs, eqn.params["branches"]))
        owned = [branch.invars[: len(values)] for branch, values in branches]
        everyone = list(itertools.chain(*owned))
        values = itertools.chain(*(values for _, values in branches))
        operands = [new_input(var.aval, value) for var, value in zip(everyone, values, strict=True)]
        widened = tuple(
            core.ClosedJaxpr(branch.replace(invars=everyone + branch.invars[len(own) :]), ())
            for (branch, _), own in zip(branches, owned, strict=True)
        )
        params = {**eqn.params, "branches": widened}
        return eqn.replace(invars=[inputs[0], *operands, *inputs[1:]], params=params)

    eqns = list(map(rewritten, jaxpr.eqns))
    outvars = list(map(lifted, jaxpr.outvars))
    invars = [*variables, *jaxpr.invars]
    return jaxpr.replace(constvars=[], invars=invars, outvars=outvars, eqns=eqns), constants


def _trace(function: Callable[..., Any], examples: tuple[Any, ...]) -> tuple[Any, Any]:
    try:
        # A fresh closure, so that JAX's own trace cache cannot serve old values.
        return jax.make_jaxpr(lambda *args: function(*args), return_shape=True)(*examples)
    except TypeError as error:
        if "float32" in str(error):
            error.add_note(
                "jsgd runs your functions in float64. If one closes over a NumPy array that a "
                "float32 jit has used, JAX hands back its rounded copy. Close over a fresh "
                "np.array(...) of it, or use jax.enable_x64(True) for the earlier code too."
            )
        raise


def stage(
    function: Callable[..., Any], *examples: Draw, rules: Hashable = None
) -> tuple[Staged, Any]:
    """The staged function, which takes and returns leaves, and the shapes of its result.

    One that will be differentiated is also told apart by its `rules` for that.
    """
    closed, shapes = _trace(function, examples)
    jaxpr, constants = _with_constants_as_inputs(closed)
    signature = jaxprs.signature(jaxpr), len(constants), rules
    known = _programs_with(signature)
    if not known:
        known.append(Program(with_rare_branches_looped(jaxpr), len(constants), signature))
    plain = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), shapes)
    return Staged(known[0], constants), plain


def check_draws(staged: Staged, varying: Sequence[bool], where: str) -> None:
    """Every draw must depend on an input that varies by seed, unless it defines F."""
    for operation in jaxprs.operations(staged.program.jaxpr, varying):
        if jaxprs.is_draw(operation.eqn) and not operation.reached:
            if PART_OF_F in operation.scope:
                continue
            raise ValueError(
                f"{where} draws from a fixed key, so every seed would get the same numbers. "
                f"{USE_THE_KEY} Make a draw for the whole run in the first update, and one that "
                "is meant to be constant outside the function."
            )
