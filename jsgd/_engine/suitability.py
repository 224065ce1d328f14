"""Finds a method that aims at another point than the problem's minimiser."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree

from jsgd._core.closures import reachable
from jsgd._core.trees import distance, to_device
from jsgd._core.types import Params, Scalar, Tree
from jsgd._engine.dynamics import Dynamics
from jsgd._engine.methods import call_with_known_keywords
from jsgd.problems.sampling.randomness import sample_at
from jsgd.transforms.projection import Projecting

_PROBED_STEPS = 64  # past a short warm-up
_GRADIENTS = ("sample_grad", "grad_fn", "full_grad", "worker_grads")
_DEPTH = 16


def _calls_prox(dynamics: Dynamics, key: jax.Array) -> bool:
    calls = []

    def prox(x: Params, step_size: Scalar) -> Params:
        calls.append(step_size)
        return x

    def step(sample: Tree) -> object:
        state = dynamics.start(key)
        return dynamics.update(state, state.params, sample, dynamics.maps._replace(prox=prox))

    jax.eval_shape(step, dynamics.sample_shapes())
    return bool(calls)


def _moves_where_f_is_flat(dynamics: Dynamics, key: jax.Array) -> jax.Array:
    """As one does that has its own soft threshold or subgradient. It tries several scales."""
    flat, unravel = ravel_pytree(to_device(dynamics.problem.x0))
    sample = sample_at(dynamics.draw(key, jnp.int32(0)), 0)

    def from_point(x: Tree) -> jax.Array:
        state = dynamics.start(key, unravel(x))
        zeros = optax.tree.zeros_like(state.params)

        def step(method: Tree, t: jax.Array) -> tuple[Tree, jax.Array]:
            extras = dynamics.extras(state._replace(t=t), zeros, sample, dynamics.maps.prox)
            for name in extras.keys() & _GRADIENTS:
                extras[name] = lambda x, *rest: optax.tree.zeros_like(x)
            updates, following = call_with_known_keywords(
                dynamics.method.update, extras, zeros, method, state.params
            )
            steady = jax.tree.map(lambda new, old: new.astype(old.dtype), following, method)
            return steady, optax.tree.norm(updates) > 1e-13 * optax.tree.norm(state.params)

        return jax.lax.scan(step, state.method, jnp.arange(_PROBED_STEPS))[1].any()

    directions = np.random.default_rng(0).normal(size=(4, len(flat)))
    return jax.vmap(from_point)(np.geomspace(1e-3, 1e3, 4)[:, None] * directions).any()


def check_penalty_is_met(dynamics: Dynamics, key: jax.Array) -> None:
    penalty = dynamics.problem.penalty
    if penalty is None or _calls_prox(dynamics, key):
        return
    if not jax.jit(lambda key: _moves_where_f_is_flat(dynamics, key))(key):
        raise ValueError(
            f"the method ignores the non-smooth term ({penalty}), so it would minimise the smooth "
            "part alone. Use jsgd.proximal_sgd, svrg or saga; or let your update take the keyword "
            "prox, and end with prox(x, step_size). error_feedback does not pass that on."
        )


def is_kept_from(dynamics: Dynamics, x: Params) -> bool:
    """Whether the method has a `project` whose set does not hold x."""
    links = (one for one in reachable([dynamics.method], _DEPTH) if isinstance(one, Projecting))
    scale = distance(x) + distance(dynamics.problem.x0)
    with jax.enable_x64(True):
        return any(distance(link.projection(to_device(x)), x) > 1e-6 * scale for link in links)
