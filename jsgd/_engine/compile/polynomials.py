"""Proves that a function is a polynomial of low degree, so that its mean has a closed form."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core
from jax.flatten_util import ravel_pytree

from jsgd._core.trees import is_typed_key
from jsgd._core.types import Floats, Tree
from jsgd._engine.compile import jaxprs

_LINEAR = {
    "add", "add_any", "sub", "neg", "copy", "stop_gradient", "reduce_sum", "cumsum", "reshape",
    "broadcast_in_dim", "squeeze", "transpose", "concatenate", "slice", "split", "pad", "rev",
    "real", "conj", "stack", "unstack", "tile", "optimization_barrier", "convert_element_type",
}  # fmt: skip
_LINEAR_IN_THE_FIRST = {"div", "gather", "dynamic_slice"}
_LARGEST_JACOBIAN = 2**24


def _of_equation(eqn: Any, inputs: list[float]) -> float:
    name = eqn.primitive.name
    if not any(inputs):
        return 0
    if not all(jnp.issubdtype(var.aval.dtype, jnp.floating) for var in eqn.outvars):
        return math.inf
    if name in _LINEAR or (name == "select_n" and not inputs[0]):
        return max(inputs)
    if name in ("mul", "dot_general"):
        return sum(inputs)
    if name in _LINEAR_IN_THE_FIRST and not any(inputs[1:]):
        return inputs[0]
    if name == "square" or (name == "integer_pow" and eqn.params["y"] > 0):
        return eqn.params.get("y", 2) * inputs[0]
    return math.inf


def _degrees(jaxpr: Any, of_inputs: Sequence[float]) -> list[float]:
    """Of the outputs, from those of the last inputs. The rest are constants."""
    known = dict(zip(jaxpr.invars[::-1], of_inputs[::-1], strict=False))

    def read(atoms: Sequence[object]) -> list[float]:
        return [known.get(atom, 0) if isinstance(atom, core.Var) else 0 for atom in atoms]

    for eqn in jaxpr.eqns:
        inputs = read(eqn.invars)
        inner = list(core.jaxprs_in_params(eqn.params))
        if eqn.primitive.name in jaxprs.CALLS or (eqn.primitive.name == "cond" and not inputs[0]):
            outputs = np.max([_degrees(branch, inputs) for branch in inner], axis=0).tolist()
        else:
            outputs = [_of_equation(eqn, inputs)] * len(eqn.outvars)
        known.update(zip(eqn.outvars, outputs, strict=True))
    return read(jaxpr.outvars)


def degree(jaxpr: core.Jaxpr, of_inputs: Sequence[float]) -> float:
    """An upper bound on the degree of every output, which is infinite if none is proved."""
    return max(_degrees(jaxpr, of_inputs))


class Spread(NamedTuple):
    """A flat random vector. Its covariance is rootᵀ·root."""

    mean: Floats
    root: Floats

    def cubature(self) -> Floats:
        """Points with this mean and covariance, so their mean of any quadratic is exact."""
        steps = math.sqrt(len(self.root)) * self.root
        return self.mean + np.concatenate([steps, -steps])


def _is_standard_draw(eqn: Any) -> bool:
    if eqn.params.get("name") not in ("_normal", "_uniform"):
        return False
    is_real = jnp.issubdtype(eqn.outvars[0].aval.dtype, jnp.floating)
    return is_real and sum(map(jaxprs.is_draw, jaxprs.equations(eqn.params["jaxpr"].jaxpr))) == 1


def spread_of(function: Callable[[jax.Array], Tree]) -> Spread | None:
    """If the function of a key is affine in independent normal and uniform draws."""
    key = jax.random.key(0)
    closed = jax.make_jaxpr(lambda key: ravel_pytree(function(key))[0])(key)
    whole: Any = closed.jaxpr
    draws = list(filter(_is_standard_draw, whole.eqns))
    noise = [eqn.outvars[0] for eqn in draws]
    arguments = [atom for eqn in draws for atom in eqn.invars]
    opened = whole.replace(
        invars=[*whole.invars, *noise],
        outvars=[*whole.outvars, *arguments],
        eqns=[eqn for eqn in whole.eqns if not _is_standard_draw(eqn)],
    )
    of_result, *of_arguments = _degrees(opened, [math.inf, *[1] * len(noise)])
    entries = sum(var.aval.size for var in noise) * whole.outvars[0].aval.size
    if of_result > 1 or not 0 < entries <= _LARGEST_JACOBIAN or jaxprs.calls_back(whole):
        return None

    run = core.jaxpr_as_fun(core.ClosedJaxpr(opened, closed.consts))
    zeros = [jnp.zeros(var.aval.shape, var.aval.dtype) for var in noise]
    _, *values = run(key, *zeros)
    keys = [tuple(jax.random.key_data(v).tolist()) for v in values if is_typed_key(v)]
    are_fixed = all(is_typed_key(v) or not d for v, d in zip(values, of_arguments, strict=True))
    if not are_fixed or len(set(keys)) != len(draws):
        return None

    remaining = iter(values)
    limits = [[next(remaining) for _ in eqn.invars][1:] for eqn in draws]
    standard, unravel = ravel_pytree(zeros)

    def of_standard(flat: jax.Array) -> jax.Array:
        return run(key, *map(_within, unravel(flat), limits, strict=True))[0]

    moments = of_standard(standard), jax.jacfwd(of_standard)(standard).T
    return Spread(*(np.array(part, np.float64) for part in moments))


def _within(standard: jax.Array, limits: list[jax.Array]) -> jax.Array:
    """With the mean and variance of a uniform draw between the limits, if there are any."""
    if not limits:
        return standard
    low, high = (jnp.asarray(limit, standard.dtype) for limit in limits)
    return (low + high) / 2 + (high - low) / math.sqrt(12) * standard
