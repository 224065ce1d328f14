import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from helpers import assert_within_sampling_error, table
from jax.extend import core

import jsgd
from jsgd import problems
from jsgd._engine.compile import rewrites

FEATURES, TARGETS, _ = table()
KEY = jax.random.key(0)


def test_a_users_finite_sum_follows_the_built_in_one():
    def loss(x, row):
        return (row["a"] @ x["w"] + x["b"] - row["y"]) ** 2 / 2

    own = problems.finite_sum(
        loss, {"a": FEATURES, "y": TARGETS}, x0={"w": [0, 0, 0.0] * np.ones(3), "b": 0}
    )
    built_in = problems.least_squares(np.column_stack([FEATURES, np.ones(40)]), TARGETS)
    options = {"steps": 70, "seeds": 16, "metrics": ["value", "sq_grad_norm"]}
    runs = [
        jsgd.simulate(p.minibatch(3, False), jsgd.sgd(0.02), **options) for p in (own, built_in)
    ]
    for name in options["metrics"]:
        np.testing.assert_allclose(runs[0][name].mean, runs[1][name].mean, rtol=1e-10)
    with pytest.raises(ValueError, match="'gap' needs F"):
        jsgd.simulate(own, jsgd.sgd(0.1), steps=1, metrics="gap")


def linen():
    model = nn.Sequential([nn.Dense(4), nn.relu, nn.Dense(1)])
    return model.init(KEY, FEATURES[0]), model.apply


def equinox():
    layers = [eqx.nn.MLP(3, 1, 4, 1, key=KEY), eqx.nn.Dropout(0.5, inference=True)]
    return eqx.nn.Sequential(layers), lambda model, row: model(row)


def flax_nnx():
    return nnx.Linear(3, 1, rngs=nnx.Rngs(0)), lambda model, row: model(row)


@pytest.mark.parametrize("build", [linen, equinox, flax_nnx])
def test_library_models_train(build):
    model, apply = build()
    problem = problems.finite_sum(
        lambda m, row: (apply(m, row[0]) - row[1]) ** 2, (FEATURES, TARGETS), x0=model
    )
    metrics = {"value": "value", "output": lambda m, _: apply(m, FEATURES[0])}
    run = jsgd.simulate(problem, optax.adam(0.02), steps=100, seeds=8, metrics=metrics)
    start = np.mean([(apply(model, a)[0] - y) ** 2 for a, y in zip(FEATURES, TARGETS, strict=True)])
    assert run["value"].mean[0] == pytest.approx(start, rel=1e-5)
    assert run["value"].mean[-1] < start
    assert all(leaf.ndim for leaf in jax.tree.leaves(problem.x0))  # not the dropout rate
    assert jsgd.replay(problem, optax.adam(0.02), 1, steps=3)["value"].shape == (4,)


def test_without_a_formula_the_value_and_gradient_are_estimated_without_bias():
    problem = problems.stochastic(
        lambda key: jax.random.poisson(key, 4.0), x0=0.0, loss=lambda x, n: (x - n) ** 2 / 2
    )
    run = jsgd.simulate(problem, jsgd.sgd(0.5), steps=5, metrics=["value", "sq_grad_norm"])
    squared_error = 4 / 3 + 0.25**run.steps * (16 - 4 / 3)
    assert_within_sampling_error(run["sq_grad_norm"], squared_error)
    assert_within_sampling_error(run["value"], squared_error / 2 + 2)


def test_a_users_function_is_read_anew_on_each_run():
    scale = [1.0]
    problem = problems.finite_sum(lambda x, row: scale[0] * (x - row) ** 2, np.zeros(2), x0=1.0)
    first = jsgd.simulate(problem, jsgd.sgd(0.1), steps=1, seeds=1)["value"].mean[0]
    scale[0] = 3.0
    assert (first, jsgd.simulate(problem, jsgd.sgd(0.1), steps=1, seeds=1)["value"].mean[0]) == (
        1,
        3,
    )


def test_a_clash_of_precisions_in_a_users_function_is_explained():
    def grad(x, _):
        return jax.lax.sub(x, np.ones(2, np.float32))

    problem = problems.stochastic(jax.random.normal, x0=[1.0, 1.0], grad=grad, x_star=[1.0, 1.0])
    with pytest.raises(TypeError, match="runs your functions in float64"):
        jsgd.simulate(problem, jsgd.sgd(1.0), steps=1)


def test_supplied_constants_follow_the_batch_and_are_marked():
    constants = {"mu": 1, "L": 1, "f_star": 0.5, "sigma2": 1, "c": 3, "second_moment": 9}
    problem = problems.finite_sum(
        lambda x, y: (x - y) ** 2 / 2, np.array([-1.0, 1]), x0=2.0, constants=constants
    )
    k = problem.minibatch(4).constants
    assert (k.frontier.sigma2(1.5), k.frontier.sigma2(1), k.second_moment) == (0.25, 2.25, 9)
    report = jsgd.verify(jsgd.theorems.fixed_step(problem, 0.3), steps=50)
    assert report.verdict == "holds"
    assert "supplied, not proved: mu, L, f_star" in str(report)
    for wrong, message in [
        ({"c": 0.5, "sigma2": 0.5}, "c must be at least 1"),
        ({"LL": 1}, "'LL'"),
    ]:
        with pytest.raises(ValueError, match=message):
            problems.finite_sum(jnp.multiply, np.ones(2), x0=1.0, constants=wrong)


def test_the_first_diverged_seed_replays():
    problem = problems.quadratic([1.0], noise=1.0, noise_law=problems.student_t(1.5))
    options = {"steps": 400, "key": 5, "metrics": {"size": lambda x, _: jnp.abs(x[0])}}
    run = jsgd.simulate(problem, optax.noisy_sgd(11.0, key=0), seeds=50, per_seed=True, **options)
    step, seed = run.first_diverged
    path = jsgd.replay(problem, optax.noisy_sgd(11.0, key=0), seed, **options)
    assert np.argmin(np.isfinite(path["x"][:, 0])) == step
    np.testing.assert_allclose(
        path["size"][run.steps[:-2]], run.per_seed["size"][:-2, seed], rtol=1e-9
    )
    with pytest.raises(MemoryError, match="GiB"):
        jsgd.simulate(problem, jsgd.sgd(0.1), steps=10**4, record=10**4, seeds=10**9, per_seed=True)


def test_bounded_noise_is_bounded():
    for law, limit in [("two_point", 2), ("uniform", 12**0.5)]:
        problem = problems.quadratic([0.0], noise=4.0, noise_law=law, x0=[0.0])
        summary = jsgd.simulate(problem, jsgd.sgd(1.0), steps=1, record=[1], metrics="sq_distance")[
            "sq_distance"
        ]
        assert 0.99 * limit**2 < summary.max[0] <= limit**2 * (1 + 1e-12)
        assert_within_sampling_error(summary, 4.0)


def test_a_changed_loss_or_derivative_rule_is_never_served_from_a_cache():
    def last(value, slope):
        @jax.custom_jvp
        def bend(u):
            return u**2 / 2

        bend.defjvp(lambda u, du: (bend(u[0]), slope * u[0] * du[0]))
        problem = jsgd.problems.finite_sum(
            lambda x, row: value * bend(row @ x), np.ones((2, 1)), x0=[1.0]
        )
        return jsgd.simulate(problem, jsgd.sgd(0.25), steps=1, seeds=2)["value"].mean[-1]

    for value, slope in [(1.0, 1.0), (2.0, 1.0), (1.0, 3.0), (1.0, 1.0)]:
        assert last(value, slope) == pytest.approx(value * (1 - value * slope / 4) ** 2 / 2)


@pytest.mark.parametrize("batch", [1, 3, 20])
def test_a_loss_through_a_product_has_the_gradient_of_autodiff(batch, x64):
    def loss(x, row):
        hidden = jnp.tanh(x["m"] @ row["a"][:2]) @ x["m"]
        return jnp.sin(row["a"] @ jnp.exp(x["w"]) - row["y"]) * x["w"][0] + row["a"][1] * hidden[0]

    rng = np.random.default_rng(0)
    data = {"a": rng.normal(size=(9, 4)), "y": rng.normal(size=9)}
    x0 = {"w": rng.normal(size=4), "m": rng.normal(size=(3, 2))}
    problem = jsgd.problems.finite_sum(loss, data, x0=x0).minibatch(batch)
    problem = problem.importance_sampled(np.arange(1, 10))

    def values(problem):  # a problem that is an argument of jit is differentiated plainly
        return jsgd.trajectory(problem, jsgd.sgd(0.1), 0, steps=3, metrics="value")["value"]

    np.testing.assert_allclose(jax.jit(lambda: values(problem))(), jax.jit(values)(problem), 1e-10)


@pytest.mark.parametrize(
    "link",
    [lambda u: jnp.logaddexp(0, -u), lambda u: jnp.logaddexp(u, u * u), jax.nn.log_sigmoid],
)
def test_a_slope_without_the_logarithm_is_the_same_slope(link, x64):
    points = jnp.array([-30.0, -1.0, 0.0, 1.0, 30.0])
    jaxpr = jax.make_jaxpr(link)(points[0]).jaxpr
    rewritten = rewrites.rewritten(jaxpr, rewrites.with_a_direct_slope)
    slope = jax.grad(lambda u: core.jaxpr_as_fun(core.ClosedJaxpr(rewritten, ()))(u)[0])
    assert "logistic" in str(jax.make_jaxpr(slope)(points[0]))
    np.testing.assert_allclose(*(jax.vmap(f)(points) for f in (slope, jax.grad(link))), rtol=1e-12)


@pytest.mark.parametrize("batch", [1, 5, 20])
def test_unrolled_products_give_the_gradient_and_its_derivative(batch, x64):
    rng = np.random.default_rng(0)
    row = rng.normal(size=3)
    shapes = {"a": (3, 4), "b": (2, 4), "c": (2, 3, 2)}
    start = {name: rng.normal(size=shape) for name, shape in shapes.items()}

    def loss(x, row):
        hidden = jax.jit(jnp.matmul)(x["b"], jnp.tanh(row @ x["a"]))
        return jnp.sum(jnp.einsum("i,ijk->kj", hidden, x["c"]) ** 2 * row)

    problem = problems.finite_sum(loss, row[None], x0=start).minibatch(batch)

    def ours(size):
        return jsgd.trajectory(problem, optax.sgd(size), 0, steps=2, record=1)["value"][0]

    def by_hand(size):
        x = start
        for _ in range(2):
            x = optax.tree.add_scale(x, -size, jax.grad(loss)(x, row))
        return loss(x, row)

    found, expected = (jax.jit(jax.value_and_grad(f))(0.01) for f in (ours, by_hand))
    np.testing.assert_allclose(found, expected, rtol=1e-10)


def test_a_product_over_an_empty_axis_is_zero():
    def loss(x, row):
        return jnp.sum((x + row[:0] @ jnp.zeros((0, 2))) ** 2)

    problem = problems.finite_sum(loss, np.ones((3, 2)), x0=np.ones(2))
    path = jsgd.trajectory(problem, jsgd.sgd(0.25), 0, steps=1, record=1)
    assert path["value"][0] == pytest.approx(0.5)
