"""Variance reduction, the Polyak step, and the orders of sampling."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import scipy.stats
from helpers import assert_within_sampling_error, iterates, linear_problem, table
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model

import jsgd
from jsgd import problems, schedules
from jsgd._engine.ensemble import Ensemble

A, Y, LABELS = table()
COMMON = {"alpha": 0.1, "fit_intercept": False, "shuffle": False, "max_iter": 3, "tol": None}


def drawn_rows(problem, steps, key=0):
    def remember(grads, state, params, *, indices, **ignored):
        return optax.tree.zeros_like(grads), indices

    method = optax.GradientTransformationExtraArgs(
        lambda x: jnp.zeros(problem.batch_size, jnp.uint32), remember
    )
    return jsgd.replay(problem, method, 0, steps=steps, key=key)["state"][1:].astype(int)


@pytest.mark.parametrize(
    ("name", "rival"),
    [
        ("least_squares", lambda **o: linear_model.SGDRegressor("squared_error", **o)),
        ("huber", lambda **o: linear_model.SGDRegressor("huber", epsilon=1.0, **o)),
        ("absolute", lambda **o: linear_model.SGDRegressor("epsilon_insensitive", epsilon=0, **o)),
        ("logistic", lambda **o: linear_model.SGDClassifier("log_loss", **o)),
        ("hinge", lambda **o: linear_model.SGDClassifier("hinge", **o)),
    ],
)
@pytest.mark.parametrize("rate", ["constant", "invscaling"])
def test_a_fixed_order_agrees_with_scikit_learn(name, rival, rate):
    fitted = rival(learning_rate=rate, eta0=0.02, power_t=0.5, **COMMON)
    fitted.fit(A, LABELS if name in ("logistic", "hinge") else Y)
    method = jsgd.sgd(0.02 if rate == "constant" else schedules.inverse_sqrt(0.02))
    ours = iterates(linear_problem(name).in_order(), method, 120)[-1]
    np.testing.assert_allclose(ours, fitted.coef_.ravel(), rtol=1e-10)


METHODS = {
    "svrg": jsgd.svrg(0.03, 80),
    "random anchor": jsgd.svrg(0.03, 80, anchor="random"),
    "loopless": jsgd.loopless_svrg(0.03, 1 / 40),
    "saga": jsgd.saga(0.03),
    "chained": optax.chain(jsgd.saga(0.03), jsgd.average_iterates()),
}


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("sampling", [lambda p: p, lambda p: p.importance_sampled().minibatch(8)])
def test_variance_reduction_reaches_scikit_learns_optimum(name, sampling):
    solver = linear_model.LogisticRegression(
        alpha=20, fit_intercept=False, solver="newton-cholesky", tol=1e-14
    )
    optimum = solver.fit(A, LABELS).coef_[0]
    metrics = {"error": lambda x, _: jnp.abs(x - optimum).max()}
    problem = sampling(linear_problem("logistic", l2=0.5))
    assert (
        jsgd.simulate(problem, METHODS[name], steps=6000, seeds=16, metrics=metrics)["error"].max[
            -1
        ]
        < 1e-9
    )


def test_saga_and_svrg_follow_their_textbook_loops():
    own = problems.finite_sum(
        lambda x, r: (r[0] @ x - r[1]) ** 2 / 2, (A[:5], Y[:5]), x0=np.ones(3)
    ).minibatch(3)
    linear = problems.least_squares(A[:5], Y[:5], x0=np.ones(3)).minibatch(3)
    batches, key = drawn_rows(linear, 20), jsgd.seed_key(0, 0)

    def gradients(x):
        return (A[:5] @ x - Y[:5])[:, None] * A[:5]

    x, z = np.ones(3), np.ones(3)
    memory = gradients(x)
    for t, rows in enumerate(batches):
        fresh, anchor = gradients(x)[rows], z if t % 6 == 0 else anchor  # noqa: F821
        x = x - 0.05 * ((fresh - memory[rows]).mean(axis=0) + memory.mean(axis=0))
        memory[rows] = fresh
        z = z - 0.05 * (
            (gradients(z) - gradients(anchor))[rows].mean(axis=0) + gradients(anchor).mean(axis=0)
        )
    for problem in (own, linear):
        np.testing.assert_allclose(iterates(problem, jsgd.saga(0.05), 20, key)[-1], x, rtol=1e-11)
        np.testing.assert_allclose(
            iterates(problem, jsgd.svrg(0.05, 6), 20, key)[-1], z, rtol=1e-11
        )


def test_saga_forgets_the_rounding_of_a_distant_start():
    problem = problems.least_squares([[1.0], [0.0], [-0.9]], [0.1, 0.0, 0.1], l2=10.0, x0=[1e6])
    run = jsgd.simulate(problem, jsgd.saga(0.03), steps=2000, seeds=64, metrics="sq_distance")
    assert run["sq_distance"].max[-1] < 1e-34


def test_the_random_anchor_is_uniform_over_the_epoch():
    problem = problems.quadratic([1.0], noise=1.0)  # SVRG cancels additive noise
    run = jsgd.simulate(
        problem, jsgd.svrg(0.5, 4, anchor="random"), steps=4, metrics="sq_distance", record=[4]
    )
    assert_within_sampling_error(run["sq_distance"], np.mean(0.25 ** np.arange(4)))


def test_loopless_seeds_move_their_anchors_independently_and_at_the_stated_rate():
    problem, method = linear_problem("least_squares"), jsgd.loopless_svrg(0.01, 0.3)
    metrics = {"kept": lambda x, state: jnp.all(state.anchor == 0), "gap": "gap"}
    run = jsgd.simulate(problem, method, steps=6, record=[1, 2, 6], metrics=metrics, per_seed=True)
    assert_within_sampling_error(run["kept"], 0.7 ** (run.steps - 1))
    alone = jsgd.replay(problem, method, 77, steps=6)["gap"]
    np.testing.assert_allclose(run.per_seed["gap"][-1, 77], alone[-1], rtol=1e-12)


def test_sagas_table_is_one_number_a_row_and_is_planned_for():
    small, large = (
        Ensemble(linear_problem("logistic", rows=n), jsgd.saga(0.1), 0) for n in (40, 200_000)
    )
    assert 200_000 < sum(leaf.size for leaf in large.kernel.start.outputs) < 200_100
    assert large.tiling.tile * large.tiling.tiles <= 32 < small.tiling.tile * small.tiling.tiles
    with pytest.raises(ValueError, match="rows of data"):
        jsgd.simulate(problems.quadratic([1.0]), jsgd.saga(0.1), steps=1)


def test_gradient_evaluations_are_counted_even_in_a_chain():
    problem, steps = linear_problem("logistic").minibatch(2), [0, 1, 80, 81]
    counts = {
        name: jsgd.gradient_evaluations(problem, m, steps).tolist() for name, m in METHODS.items()
    }
    assert counts["svrg"] == [0, 44, 360, 404]
    assert counts["loopless"] == pytest.approx([0, 44, 439, 444])
    assert counts["saga"] == counts["chained"] == [0, 42, 200, 202]


def asking(direction):
    return optax.GradientTransformationExtraArgs(
        lambda x: jnp.zeros((), int),
        lambda g, t, x, **extra: (-0.1 * direction(g, t, x, **extra), t + 1),
    )


SAM = optax.contrib.sam(optax.sgd(0.1), optax.sgd(0.01), opaque_mode=True)


@pytest.mark.parametrize(
    ("method", "cost"),
    [
        (SAM, 400),
        (optax.contrib.sam(optax.sgd(0.1), optax.sgd(0.01)), 200),
        (asking(lambda g, t, x, value_fn, **_: jax.grad(value_fn)(x + g)), 400),
        (asking(lambda g, t, x, value_fn, **_: g * value_fn(x + g)), 200),
        (asking(lambda g, t, x, sample_grad, **_: jax.vmap(sample_grad)(x + jnp.eye(3))[0]), 800),
        (asking(lambda g, t, x, full_grad, **_: jax.lax.cond(t % 10, jnp.abs, full_grad, x)), 600),
        (
            optax.chain(
                asking(lambda g, t, x, sample_grad, **_: sample_grad(g)), jsgd.svrg(1.0, 10)
            ),
            1000,
        ),
    ],
)
def test_extra_gradients_are_counted_from_the_calls(method, cost):
    problem = linear_problem("logistic").minibatch(2)
    assert jsgd.gradient_evaluations(problem, method, 100) == cost


def test_compare_gives_sam_half_the_steps():
    problem = linear_problem("logistic")
    result = jsgd.compare(problem, {"SGD": jsgd.sgd(0.1), "SAM": SAM}, evaluations=200, seeds=2)
    assert [steps[-1] for steps in result.steps.values()] == [200, 100]
    assert jsgd.gradient_evaluations(problem, SAM, 10**9) == 2 * 10**9


def test_the_polyak_step_never_goes_uphill_and_does_not_stall(x64):
    method, x = jsgd.stochastic_polyak(1.0, minimum=2.0), jnp.array(1.0)
    assert method.update(x, method.init(x), value=0.5)[0] == 0
    assert method.update(0 * x, method.init(x), value=3.0)[0] == 0
    path = iterates(
        problems.least_squares([[1.0]], [0.0], x0=[1.0]), jsgd.stochastic_polyak(0.5), 100
    )
    assert path[-1, 0] == 0.5**100


def test_multistage_restarts_its_momentum():
    x, expected = 1.0, []
    for size, length in [(1 / 4, 3), (1 / 64, 20), (1 / 256, 2)]:
        previous, momentum = x, (1 - size**0.5) / (1 + size**0.5)
        for _ in range(length):
            x, previous = (1 - size) * (x + momentum * (x - previous)), x
            expected.append(x)
    method = jsgd.multistage_nesterov(1.0, 4.0, 3)
    path = iterates(problems.quadratic([1.0]), method, 25, iterate=jsgd.nesterov_iterate)
    np.testing.assert_allclose(path[1:, 0], expected, rtol=1e-12)


@pytest.mark.parametrize("rows", [4, 100])
def test_each_epoch_takes_each_row_once(rows):
    problem = linear_problem("huber", rows=rows)
    fresh, kept = (
        drawn_rows(p, 40 * rows).reshape(40, rows)
        for p in (problem.reshuffled(), problem.reshuffled(once=True))
    )
    assert np.all(np.sort([fresh, kept]) == np.arange(rows))
    assert (len(np.unique(kept, axis=0)), len(np.unique(fresh, axis=0)) > 12) == (1, True)
    assert any(
        np.any(drawn_rows(problem.reshuffled(once=True), rows, k).ravel() != kept[0])
        for k in (1, 2)
    )


def test_permutations_are_uniform():
    orders = drawn_rows(linear_problem("huber", rows=4).reshuffled(), 4 * 4800).reshape(-1, 4)
    _, counts = np.unique(orders, axis=0, return_counts=True)
    assert len(counts) == 24
    assert scipy.stats.chisquare(counts).pvalue > 1e-4


def test_a_short_last_batch_keeps_every_rows_weight():
    problem = problems.finite_sum(lambda x, row: x * row, np.array([1.0, 10, 100]), x0=0.0)
    assert iterates(problem.reshuffled().minibatch(2), jsgd.sgd(2.0), 4)[-1] == -222


@pytest.mark.parametrize("name", ["least_squares", "logistic", "hinge", "sigmoid"])
@given(seed=st.integers(0, 10**6))
def test_constants_follow_importance_sampling(name, seed):
    rng = np.random.default_rng(seed)
    shares, x = rng.uniform(0.1, 1, 40), 3 * rng.normal(size=3)
    problem = linear_problem(name).importance_sampled(shares)
    with jax.enable_x64(True):
        terms = (
            np.asarray(problem.objective.row_entries(jnp.array(x), None))[:, None]
            * problem.objective.features
        )
    p = shares / shares.sum()
    variance = p @ np.sum((terms / (40 * p[:, None]) - terms.mean(axis=0)) ** 2, axis=1)
    assert problem.variance_at(x) == pytest.approx(variance, rel=1e-6)
    k, squared = problem.constants, np.sum((terms.mean(axis=0) + 0.1 * x) ** 2)
    assert variance + squared <= (k.frontier.sigma2(3 * k.c_min) + 3 * k.c_min * squared) * (
        1 + 1e-6
    )


def test_importance_sampling_is_unbiased_and_evens_out_smoothness():
    uniform = linear_problem("least_squares", l2=0)
    weighted = uniform.importance_sampled().minibatch(2)
    assert jsgd.check_oracle(weighted)
    assert weighted.constants.L_max == pytest.approx(np.mean(np.sum(A**2, axis=1)), rel=1e-5)
    assert weighted.full_batch().constants.L_max == uniform.constants.L_max


@given(st.integers(0, 10**6))
def test_the_sigmoid_loss_is_smooth_and_not_convex(seed):
    problem, x = linear_problem("sigmoid", l2=0), np.random.default_rng(seed).normal(size=3)
    with jax.enable_x64(True):
        np.testing.assert_allclose(problem.gradient(x), jax.grad(problem.value)(x), atol=1e-14)
        assert (
            np.abs(np.linalg.eigvalsh(jax.hessian(problem.value)(x))).max() <= problem.constants.L
        )
        edge = problems.sigmoid([[1.0]], [1])
        bend = jax.hessian(edge.value)(jnp.array([-np.log(2 + 3**0.5)]))[0, 0]
    assert float(bend) == pytest.approx(-edge.constants.L)
    assert (problem.constants.convex, problem.constants.f_star, problem.constants.lower_bound) == (
        False,
        None,
        0,
    )
