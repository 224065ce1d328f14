"""Cheaper forms of operations that users' losses often have. Each computes the same function."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core

from jsgd._core.types import Function, Tree
from jsgd._core.xla import MOST_UNROLLED, materialised, sum_of_rows
from jsgd._engine.compile import jaxprs

_TINY = 32  # entries of a matrix, up to which XLA's batched product is mostly overhead


def _replaced(eqn: Any, function: Function) -> Any:
    (call,) = jax.make_jaxpr(jax.jit(function))(*map(jaxprs.shape_of, eqn.invars)).jaxpr.eqns
    return call.replace(invars=eqn.invars, outvars=eqn.outvars)


def _summed_axes(eqn: Any) -> tuple[int, int] | None:
    """If it is a product of like floats over one axis of each."""
    if eqn.primitive.name != "dot_general":
        return None
    (left, right), batched = eqn.params["dimension_numbers"]
    dtype = eqn.outvars[0].aval.dtype
    is_plain = {atom.aval.dtype for atom in eqn.invars} == {dtype} and dtype.kind == "f"
    return (left[0], right[0]) if is_plain and len(left) == 1 and not batched[0] else None


def _terms(axes: tuple[int, int], first: jax.Array, second: jax.Array) -> jax.Array:
    """Of such a product, along the first axis."""
    first, second = map(jnp.moveaxis, (first, second), axes, (0, 0), strict=True)
    left = jnp.expand_dims(first, range(first.ndim, first.ndim + second.ndim - 1))
    return left * jnp.expand_dims(second, range(1, first.ndim))


def as_a_sum(eqn: Any) -> Any:
    """A tiny product of a vector, as multiplications that fuse with their neighbours."""
    if (axes := _summed_axes(eqn)) is None:
        return eqn
    shapes = list(map(jaxprs.shape_of, eqn.invars))
    if min(s.ndim for s in shapes) > 1 or max(s.size for s in shapes) > _TINY:
        return eqn
    return _replaced(eqn, lambda *operands: _terms(axes, *operands).sum(axis=0))


def as_outer_products(eqn: Any) -> Any:
    """A product over a short axis, such as a weight's gradient over a small batch. For a tile of
    seeds, XLA's library takes several times as long to pack these matrices as to multiply them."""
    axes = _summed_axes(eqn)
    if axes is None or not 0 < eqn.invars[0].aval.shape[axes[0]] <= MOST_UNROLLED:
        return eqn
    return _replaced(eqn, lambda *operands: materialised(sum_of_rows(_terms(axes, *operands))))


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


def with_a_direct_slope(eqn: Any) -> Any:
    """JAX's slope of logaddexp, and so of softplus, takes a logarithm that no gradient needs."""
    return _replaced(eqn, _logaddexp) if _is_logaddexp(eqn) else eqn


def rewritten(jaxpr: Any, rule: Callable[[Any], Any]) -> Any:
    """With the rule applied to each equation, also inside `jit`."""

    def apply(eqn: Any) -> Any:
        if eqn.primitive.name != "jit":
            return rule(eqn)
        closed = eqn.params["jaxpr"]
        inner = core.ClosedJaxpr(rewritten(closed.jaxpr, rule), closed.consts)
        return eqn.replace(params=eqn.params | {"jaxpr": inner})

    return jaxpr.replace(eqns=list(map(apply, jaxpr.eqns)))
