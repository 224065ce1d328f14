"""Runs a costly branch only for the seeds that take it.

Under `vmap`, a `cond` that differs by seed computes both branches for every seed. One that is
marked with `jax.named_scope(RARELY)` instead loops over the seeds whose condition is true.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core

from jsgd._engine.compile import jaxprs
from jsgd.transforms.cost import RARELY

Leaves = list[jax.Array]


def is_rare(eqn: core.JaxprEqn) -> bool:
    return eqn.primitive.name == "cond" and RARELY in str(eqn.source_info.name_stack)


def _one_seed_at_a_time(eqn: Any) -> Any:
    usual, rare = (core.jaxpr_as_fun(branch) for branch in eqn.params["branches"])

    @jax.custom_batching.custom_vmap
    def choose(index: jax.Array, *operands: jax.Array) -> Leaves:
        return lax.switch(index, [usual, rare], *operands)

    @choose.def_vmap
    def over_seeds(size: int, batched: list[bool], index: jax.Array, *operands: jax.Array) -> Any:
        def serve(carry: tuple[jax.Array, Leaves]) -> tuple[jax.Array, Leaves]:
            waiting, outputs = carry
            seed = jnp.argmax(waiting)
            own = rare(
                *(a[seed] if flag else a for a, flag in zip(operands, batched[1:], strict=True))
            )
            return waiting.at[seed].set(False), [
                a.at[seed].set(b) for a, b in zip(outputs, own, strict=True)
            ]

        axes = tuple(0 if flag else None for flag in batched[1:])
        carry = (
            jnp.broadcast_to(index > 0, (size,)),
            jax.vmap(usual, axes, axis_size=size)(*operands),
        )
        outputs = lax.while_loop(lambda carry: carry[0].any(), serve, carry)[1]
        return outputs, [True] * len(outputs)

    shapes = map(jaxprs.shape_of, eqn.invars)
    (call,) = jax.make_jaxpr(choose)(*shapes).jaxpr.eqns
    return call.replace(invars=eqn.invars, outvars=eqn.outvars)


def with_rare_branches_looped(jaxpr: Any) -> Any:
    return jaxpr.replace(eqns=[_one_seed_at_a_time(e) if is_rare(e) else e for e in jaxpr.eqns])
