"""What every transformation must do, in both precisions and under strict promotion rules."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jsgd
from jsgd import schedules
from jsgd._core.trees import without_keys


def after_sgd(link):
    return lambda size: optax.chain(jsgd.sgd(size), link)


METHODS = {
    "sgd": jsgd.sgd,
    "inverse_time": lambda size: jsgd.sgd(schedules.inverse_time(size)),
    "inverse_sqrt": lambda size: jsgd.sgd(schedules.inverse_sqrt(size)),
    "project": after_sgd(jsgd.project(lambda x: optax.projections.projection_linf_ball(x, 0.9))),
    "average_iterates": after_sgd(jsgd.average_iterates()),
    "step_weighted": after_sgd(jsgd.average_iterates(schedules.inverse_sqrt(0.1))),
    "polynomial": after_sgd(jsgd.average_iterates(schedules.polynomial(2))),
    "from_start": after_sgd(jsgd.average_iterates(start=2)),
    "heavy_ball": lambda size: jsgd.heavy_ball(size, 0.3),
    "nesterov": lambda size: jsgd.nesterov(schedules.inverse_sqrt(size), 0.3),
    "halve_on_stall": lambda size: jsgd.halve_on_stall(size, window=1),
    "suffix_average": after_sgd(jsgd.suffix_average(5)),
    "stochastic_polyak": jsgd.stochastic_polyak,
    "svrg": lambda size: jsgd.svrg(size, 3),
    "loopless_svrg": lambda size: jsgd.loopless_svrg(size, 0.5),
    "multistage_nesterov": lambda size: optax.chain(
        optax.scale(size), jsgd.multistage_nesterov(1.0, 1.0, 2)
    ),
    "saga": jsgd.saga,
    "proximal_sgd": jsgd.proximal_sgd,
    "local_sgd": lambda size: jsgd.local_sgd(size, 3),
    "error_feedback": lambda size: jsgd.error_feedback(jsgd.sgd(size), jsgd.random_k(3)),
    "top_k": after_sgd(jsgd.top_k(6)),
    "random_k": after_sgd(jsgd.random_k(3, unbiased=True)),
    "with_optax": lambda size: optax.chain(
        optax.clip(5.0), optax.trace(0.5), jsgd.sgd(size), jsgd.average_iterates()
    ),
}


EXPORTED = [
    name
    for name in jsgd.__all__
    if "GradientTransformation"
    in str(getattr(getattr(jsgd, name), "__annotations__", {}).get("return"))
]
assert "saga" in EXPORTED


@pytest.fixture(params=sorted({*METHODS, *EXPORTED}))
def factory(request):
    """A transformation that is exported and has no entry above fails every test."""
    return METHODS[request.param]


class OneRow:
    """The table of ‖x‖²/2 as a sum of one term."""

    rows = 1

    def everything(self, params):
        return params

    def mean(self, table):
        return table

    def exchange(self, table, params):
        return params, table, optax.tree.sub(params, table)


def started(method, x):
    """As the drivers start it."""
    state = method.init(x)
    return state.prepared(x, row_table=OneRow(), workers=2) if hasattr(state, "prepared") else state


@pytest.fixture(params=[False, True], ids=["float32", "float64"])
def params(request):
    with (
        jax.enable_x64(request.param),
        jax.numpy_dtype_promotion("strict"),
        jax.numpy_rank_promotion("raise"),
    ):
        yield {
            "w": jnp.array([[1.0, -0.5], [0.3, 0.8]]),
            "layers": [jnp.array(0.7, float), jnp.ones(3)],
        }


def stepper(method):
    method = optax.with_extra_args_support(method)

    def step(carry, _=None):
        x, state = carry
        extras = {"value": optax.tree.norm(x), "sample_grad": lambda x: x, "unknown": 1}
        extras["full_grad"] = lambda x: optax.tree.scale(0.9, x)
        extras["worker_grads"] = lambda points: points
        extras["prox"] = lambda x, size: optax.tree.scale(0.99, x)
        updates, state = method.update(x, state, x, row_table=OneRow(), **extras)
        return (optax.apply_updates(x, updates), state), None

    return step


def looped(method, x, transform=lambda f: f):
    step, carry = transform(stepper(method)), (x, started(method, x))
    for _ in range(4):
        carry, _ = step(carry)
    return carry


def assert_same(a, b):
    a, b = without_keys((a, b))
    chex.assert_trees_all_close(a, b, rtol=1e-5, atol=1e-6)
    chex.assert_trees_all_equal_dtypes(a, b)


def test_is_pure_and_keeps_shapes_and_precision(factory, params):
    method = factory(0.1)
    first, second = looped(method, params), looped(method, params)
    chex.assert_trees_all_equal(*without_keys((first, second)))
    chex.assert_trees_all_equal_shapes_and_dtypes(first, (params, started(method, params)))
    assert optax.tree.norm(first[0]) < optax.tree.norm(params)


def test_jit_traces_once_and_agrees(factory, params):
    chex.clear_trace_counter()
    jitted = looped(factory(0.1), params, lambda f: jax.jit(chex.assert_max_traces(f, 1)))
    assert_same(jitted, looped(factory(0.1), params))


def test_scan_agrees(factory, params):
    method = factory(0.1)
    scanned, _ = jax.lax.scan(stepper(method), (params, started(method, params)), length=4)
    assert_same(scanned, looped(method, params))


def test_vmap_over_starts_and_step_sizes_agrees(factory, params):
    starts = jax.tree.map(lambda leaf: jnp.stack([leaf, leaf / 2]), params)
    both = jax.vmap(lambda size, x: looped(factory(size), x))(jnp.array([0.1, 0.2]), starts)
    alone = looped(factory(0.2), optax.tree.scale(0.5, params))
    assert_same(jax.tree.map(lambda leaf: leaf[1], both), alone)


def test_grad_matches_a_finite_difference(factory, params):
    def outcome(size):
        leaves = jax.tree.leaves(without_keys(looped(factory(size), params)))
        return sum(jnp.sum(leaf**2) for leaf in leaves if leaf.ndim and leaf.dtype.kind == "f")

    size, h = jnp.array(0.15), 3e-3
    difference = (outcome(size + h) - outcome(size - h)) / (2 * h)
    np.testing.assert_allclose(jax.grad(outcome)(size), difference, rtol=5e-3)


def test_float32_parameters_stay_float32_under_x64(factory, x64):
    x = {"w": jnp.ones(2, jnp.float32)}
    method = factory(0.1)
    chex.assert_trees_all_equal_dtypes(looped(method, x), (x, started(method, x)))
