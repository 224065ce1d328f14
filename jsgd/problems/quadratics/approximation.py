"""The quadratic problem that a smooth one resembles near its minimiser."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jsgd._core.trees import to_device
from jsgd._core.types import Draw
from jsgd.problems.problem import Problem
from jsgd.problems.quadratics.models import quadratic
from jsgd.problems.sampling.randomness import Batch
from jsgd.problems.sampling.samplers import Independent

MAX_PARAMETERS = 4096
_BLOCKS = 1024  # of draws, where the covariance cannot be enumerated


def linearised_at_optimum(problem: Problem) -> Problem:
    """½eᵀ∇²F(x*)e from e = 0, with the gradient noise that the problem has at x*."""
    k = problem.constants
    if k.x_star is None or k.L is None or not (problem.unconstrained and problem.sampler.uniform):
        raise ValueError(
            "linearising needs a smooth, unconstrained problem with fresh, uniform samples and a "
            f"known x* and L; got {problem}"
        )
    with jax.enable_x64(True):
        objective, x_star = to_device((problem.objective, k.x_star))
        flat, unravel = ravel_pytree(x_star)
        if len(flat) > MAX_PARAMETERS:
            raise ValueError(
                f"linearising takes at most {MAX_PARAMETERS} parameters; got {len(flat)}"
            )
        hessian = jax.jit(jax.jacfwd(lambda v: ravel_pytree(problem.gradient(unravel(v)))[0]))(flat)

        def gradient(sample: Draw) -> jax.Array:
            return ravel_pytree(objective.grad(x_star, sample))[0]

        @jax.jit
        def gradients(key: jax.Array) -> jax.Array:
            if objective.rows:
                return jax.vmap(gradient)(Batch(jnp.arange(objective.rows)[:, None]))
            count = _BLOCKS * Independent().block_steps(objective)
            return jax.vmap(gradient, axis_size=count)(
                Independent().draw_many(objective, key, _BLOCKS)
            )

        draws = np.asarray(gradients(jax.random.key(0)))
    centred = draws - draws.mean(axis=0)
    noise = (k.exact_beta or 0.0) * centred.T @ centred / len(centred)
    origin = np.asarray(flat)
    return quadratic(np.asarray(hessian), noise=noise, x0=origin, x_star=origin)
