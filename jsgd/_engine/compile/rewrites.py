"""Cheaper forms of operations that users' losses often have. Each computes the same function."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core

from jsgd._core.types import Function, Tree
from jsgd._engine.compile import jaxprs

_TINY = 32  # entries of a matrix, up to which XLA's batched product is mostly overhead


def _replaced(eqn: Any, function: Function) -> Any:
    (call,) = jax.make_jaxpr(jax.jit(function))(*map(jaxprs.shape_of, eqn.invars)).jaxpr.eqns
    return call.replace(invars=eqn.invars, outvars=eqn.outvars)


def as_a_sum(eqn: Any) -> Any:
    """A tiny product of a vector, as multiplications that fuse with their neighbours."""
    if eqn.primitive.name != "dot_general":
        return eqn
    shapes = list(map(jaxprs.shape_of, eqn.invars))
    summed, batched = eqn.params["dimension_numbers"]
    is_plain = not batched[0] and len(summed[0]) == 1 and min(s.ndim for s in shapes) == 1
    dtype = eqn.outvars[0].aval.dtype
    is_plain &= {s.dtype for s in shapes} == {dtype} and dtype.kind == "f"
    if not is_plain or max(s.size for s in shapes) > _TINY:
        return eqn

    def product(*operands: jax.Array) -> jax.Array:
        first, second = (
            jnp.moveaxis(a, axis, 0) for a, (axis,) in zip(operands, summed, strict=True)
        )
        rank = max(first.ndim, second.ndim)
        widened = (jnp.expand_dims(a, range(a.ndim, rank)) for a in (first, second))
        return jnp.multiply(*widened).sum(axis=0)

    return _replaced(eqn, product)


@jax.custom_jvp
def _logaddexp(a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.logaddexp(a, b)


@_logaddexp.defjvp
def _logaddexp_and_its_change(primals: Tree, tangents: Tree) -> tuple[jax.Array, jax.Array]:
    a, b = primals
    change = jax.nn.sigmoid(a - b) * tangents[0] + jax.nn.sigmoid(b - a) * tangents[1]
    return jnp.logaddexp(a, b), change


def _is_logaddexp(eqn: Any) -> bool:
    if eqn.primitive.name != "custom_jvp_call" or len(eqn.invars) != 2:
        return False
    if any(atom.aval.shape or atom.aval.dtype.kind != "f" for atom in eqn.invars):
        return False
    known = jax.make_jaxpr(jnp.logaddexp)(*(atom.aval for atom in eqn.invars)).jaxpr.eqns[-1]
    ours, theirs = (jaxprs.describe(one.params.get("call_jaxpr")) for one in (known, eqn))
    return ours == theirs


def with_direct_slopes(jaxpr: Any) -> Any:
    """JAX's slope of logaddexp, and so of softplus, takes a logarithm that no gradient needs."""

    def rewritten(eqn: Any) -> Any:
        if _is_logaddexp(eqn):
            return _replaced(eqn, _logaddexp)
        if eqn.primitive.name != "jit":
            return eqn
        closed = eqn.params["jaxpr"]
        inner = core.ClosedJaxpr(with_direct_slopes(closed.jaxpr), closed.consts)
        return eqn.replace(params=eqn.params | {"jaxpr": inner})

    return jaxpr.replace(eqns=list(map(rewritten, jaxpr.eqns)))
