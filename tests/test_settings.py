"""Random starts, workers, and the vocabulary of metrics and constants."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from helpers import assert_within_sampling_error, iterates, linear_problem

import jsgd
from jsgd import problems, theorems

BOWL = problems.quadratic([1.0, 4.0], noise=1.0)
MIX = np.array([[1.0, 0.0], [2.0, 1.0]])


def two_draws(key):
    a, b = jax.random.split(key)
    return MIX @ jax.random.normal(a, (2,)) + jax.random.uniform(b, (2,), minval=0.0, maxval=6.0)


def test_the_moments_of_an_affine_start_are_proved():
    k = problems.quadratic([1.0, 4.0], x0=two_draws).constants
    assert k.initial_distance**2 == pytest.approx(13 + 17, rel=1e-12)
    assert k.initial_gap == pytest.approx((13 + 4 * 17) / 2, rel=1e-12)
    assert not k.estimated


@pytest.mark.parametrize(
    ("start", "truth"),
    [
        (lambda key: jax.random.normal(key, (2,)) + jax.random.normal(key, (2,)), 8),
        (lambda key: jax.random.normal(key, (2,)) ** 2, 6),
        (lambda key: jnp.sign(jax.random.normal(key, (2,))), 2),
        (lambda key: jax.random.exponential(key, (2,)), 4),
    ],
)
def test_any_other_start_is_estimated_from_above(start, truth):
    problem = BOWL.starting_at(start)
    assert truth <= problem.constants.initial_distance**2 <= 1.08 * truth
    assert "initial_distance" in problem.constants.estimated
    with pytest.raises(jsgd.NotExactError, match="moments"):
        jsgd.expect(problem, jsgd.sgd(0.1), steps=1)


def test_a_start_with_no_mean_has_no_constants():
    assert BOWL.starting_at(lambda key: jax.random.cauchy(key, (2,))).constants.initial_gap is None


@pytest.mark.parametrize(
    "problem",
    [
        BOWL.starting_at(two_draws),
        problems.least_squares([[1.0, 0.5], [0.2, 1.0], [1, 1]], [1, 0, 2], x0=two_draws),
        BOWL.starting_at(lambda key: jax.random.exponential(key, (2,)), mean=[1, 1], covariance=1),
        BOWL.across(3).minibatch(2),
        linear_problem("least_squares").across(4),
    ],
)
def test_the_exact_mean_is_that_of_the_seeds(problem):
    options = {"steps": 20, "record": [0, 1, 5, 20], "metrics": "gap"}
    method = optax.sgd(0.05, momentum=0.5)
    run = jsgd.simulate(problem, method, seeds=20_000, **options)
    assert_within_sampling_error(run["gap"], jsgd.expect(problem, method, **options)["gap"])


def test_wrong_moments_and_a_shared_draw_are_refused():
    with pytest.raises(ValueError, match="covariance must be that of the start"):
        BOWL.starting_at(lambda key: jax.random.normal(key, (2,)), mean=[0, 0], covariance=0.8)
    shared = BOWL.starting_at(lambda key: jax.random.normal(jax.random.key(1), (2,)))
    with pytest.raises(ValueError, match="fixed key"):
        jsgd.simulate(shared, jsgd.sgd(0.1), steps=1)


def test_each_seed_initialises_its_own_network():
    problem = problems.finite_sum(
        lambda model, row: model(row) ** 2,
        np.ones((2, 3)),
        x0=lambda key: eqx.nn.Linear(3, "scalar", key=key),
    )
    run = jsgd.simulate(problem, jsgd.sgd(0.1), steps=1, per_seed=True)
    assert_within_sampling_error(run["value"].select(0), 4 / 9)  # four uniforms on ±1/√3
    replayed = jsgd.replay(problem, jsgd.sgd(0.1), 5, steps=1)["value"]
    np.testing.assert_allclose(replayed, run.per_seed["value"][:, 5], rtol=1e-6)


@pytest.mark.parametrize("problem", [BOWL.starting_at(two_draws), BOWL.across(3)])
def test_the_theorems_that_apply_still_hold(problem):
    claims = jsgd.applicable_theorems(problem, steps=50)
    assert ("expected_descent" in claims) != problem.random_start
    for name in ("fixed_step", "accelerated", "nonconvex_fixed_step"):
        assert jsgd.verify(claims[name], steps=50, seeds=0)


def test_falsify_draws_the_start_for_a_theorem_that_asks():
    def theorem(problem, step_size):
        if not problem.random_start or not problem.noiseless:
            return None
        farthest = problem.constants.initial_distance**2  # true only of the mean
        return jsgd.Claim(
            problem, jsgd.sgd(step_size), lambda t: farthest, "sq_distance", pathwise=True
        )

    result = jsgd.falsify(theorem, {"step_size": (1e-4, 1e-3)}, steps=2)
    assert "a random start" in result.special
    exec(result.code, {"theorem": theorem})


CURVATURES, CENTRES = np.array([1.0, 2.0, 6.0]), np.array([4.0, 1.0, -1.0])  # x* = 0
THREE = problems.quadratic_sum(CURVATURES[:, None], CENTRES[:, None])


def test_local_sgd_follows_a_plain_loop():
    points, path = np.ones(3), []
    for t in range(1, 10):
        points = points - 0.1 * CURVATURES * (points - CENTRES)
        points = np.full(3, points.mean()) if t % 4 == 0 else points
        path.append(points.mean())
    ours = iterates(THREE.across([0, 1, 2]), jsgd.local_sgd(0.1, 4), 9)
    np.testing.assert_allclose(ours[1:, 0], path)


@pytest.mark.parametrize("split", [["b", "a", "a"], [[1, 2], [0]]])
def test_an_uneven_split_is_unbiased_and_has_its_heterogeneity(split):
    problem = THREE.across(split)
    assert problem.constants.heterogeneity == pytest.approx((2 / 3 * 4) ** 2)
    assert jsgd.check_oracle(problem)
    exact = iterates(THREE.full_batch(), jsgd.sgd(0.1), 3)
    np.testing.assert_allclose(iterates(problem.full_batch(), jsgd.local_sgd(0.1, 1), 3), exact)


def test_workers_draw_independently_and_keep_their_sampling():
    assert jsgd.check_oracle(BOWL.across(4)).predicted_variance == 0.5
    assert jsgd.check_oracle(BOWL.across(4))
    problem = THREE.across(2).reshuffled().minibatch(2)
    assert (problem.workers, problem.order, problem.batch_size) == (2, "reshuffled", 2)
    assert jsgd.gradient_evaluations(problem, jsgd.local_sgd(0.1, 5), 10) == 40


@pytest.mark.parametrize("workers", [0, 1.5, [0, 1], [[0, 1], [1, 2]], [[0], [1]], "abc"])
def test_a_bad_split_is_refused(workers):
    with pytest.raises(ValueError, match="workers"):
        THREE.across(workers)


def test_compare_counts_rounds():
    methods = {"every step": jsgd.sgd(0.01), "local": jsgd.local_sgd(0.01, 8)}
    result = jsgd.compare(BOWL.across(4), methods, rounds=10, seeds=64)
    assert [steps[-1] for steps in result.steps.values()] == [10, 80]
    assert result.plot().get_xlabel() == "rounds of communication"


@pytest.mark.parametrize(("size", "k"), [(7, 3), (300, 3), (300, 40), (5000, 3)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_top_k_keeps_the_largest(size, k, dtype, x64):
    u = np.random.default_rng(0).integers(-20, 20, size).astype(dtype)
    kept = np.argsort(-np.abs(u), kind="stable")[:k]
    result, _ = jsgd.top_k(k).update({"a": u[:2], "b": u[2:]}, None)
    assert np.array_equal(
        np.concatenate([result["a"], result["b"]]), u * np.isin(range(size), kept)
    )


def test_random_k_differs_by_seed_step_and_worker():
    problem = problems.quadratic(np.ones(4)).across(2)
    method = jsgd.error_feedback(jsgd.sgd(1.0), jsgd.random_k(1))
    metrics = {
        "same": lambda x, state: jnp.all(state.error[0] == state.error[1]),
        "x": lambda x, s: x[0],
    }
    run = jsgd.simulate(problem, method, steps=1, record=[1], metrics=metrics)
    assert_within_sampling_error(run["same"], 0.25)
    assert_within_sampling_error(run["x"], 0.75)


def test_error_feedback_follows_a_plain_loop():
    h, c = np.array([[1.0, 2.0], [3.0, 1.0]]), np.array([[1.0, -2.0], [0.5, 4.0]])
    problem = problems.quadratic_sum(h, c, x0=[0.0, 0.0]).across([0, 1])
    ours = iterates(problem, jsgd.error_feedback(jsgd.sgd(0.1), jsgd.top_k(1)), 8)
    x, errors = np.zeros(2), np.zeros((2, 2))
    for t in range(1, 9):
        owed = errors - 0.1 * h * (x - c)
        sent = owed * (np.abs(owed) == np.abs(owed).max(axis=1, keepdims=True))
        x, errors = x + sent.mean(axis=0), owed - sent
        np.testing.assert_allclose(ours[t], x)


def test_the_least_so_far_and_a_metric_of_t():
    names = ["gap", "sq_grad_norm", "least_gap", "least_sq_grad_norm"]
    metrics = {name: name for name in names}
    metrics |= {"t": lambda x, state, t: t, "default": lambda x, state, scale=7: scale}
    path = jsgd.replay(BOWL, jsgd.sgd(0.3), 0, steps=30, metrics=metrics)
    for name in names[:2]:
        np.testing.assert_allclose(path[f"least_{name}"], np.minimum.accumulate(path[name]))
    assert path["t"].tolist() == list(range(31))
    assert set(path["default"]) == {7}


def test_pl_constants():
    assert problems.quadratic([0.0, 2.0, 5.0]).constants.pl == 2
    assert BOWL.on_ball(2.0).constants.pl is None
    bent = problems.piecewise_quadratic([1.0, 2.0], [1.0, -0.5, 1.0], noise=0.1, x0=3.0)
    values, slopes = bent.objective.terms(np.linspace(-9, 9, 1800))
    assert not bent.constants.convex
    assert bent.constants.pl == pytest.approx(np.min(slopes**2 / (2 * values)), rel=0.02)
    assert jsgd.verify(theorems.pl_fixed_step(bent, 0.5), steps=100)
    assert problems.piecewise_quadratic([1.0, 3.0], [1.0, -1.0, 1.0]).constants.pl is None


@pytest.mark.parametrize(
    "problem",
    [
        linear_problem("least_squares").on_box(-1, 2),
        linear_problem("logistic").importance_sampled().on_simplex(),
        THREE.on_ball(1.0, [0.5]),
        problems.quadratic(
            [[2.0, 1], [1, 2]], noise=[[1, 0.5], [0.5, 1]], noise_law="uniform"
        ).on_ball(2),
    ],
)
def test_no_gradient_passes_its_sure_bound(problem):
    keep = optax.chain(optax.trace(0.0), jsgd.sgd(0.5))
    run = jsgd.simulate(problem, keep, steps=50, metrics=lambda x, s: jnp.linalg.norm(s[0].trace))
    assert 0.5 < run["metric"].max.max() / problem.constants.gradient_bound <= 1
    assert BOWL.on_ball(2.0).constants.gradient_bound is None


def test_fit_rate_says_when_no_power_law_fits():
    t = np.geomspace(100, 10_000, 30)
    assert "does not fit" in str(jsgd.fit_rate(t, np.log(t) / t))
    assert jsgd.fit_rate(t, 3 / t).fits
    noisy = np.exp(0.05 * np.random.default_rng(0).normal(size=30)) / t
    exponent, _, _ = rate = jsgd.fit_rate(t, noisy, 0.05 * noisy)
    assert rate.fits
    assert exponent == pytest.approx(-1, abs=0.03)
    few = np.geomspace(1, 1000, 4)
    assert not jsgd.fit_rate(few, 0.99**few).fits


def test_a_link_before_the_workers_is_refused_and_one_inside_is_applied():
    clipped = optax.chain(optax.clip(1e-3), jsgd.sgd(0.1))
    for method in (jsgd.local_sgd(0.1, 2), jsgd.error_feedback(clipped, jsgd.top_k(1))):
        with pytest.raises(ValueError, match="first in a chain"):
            jsgd.simulate(BOWL.across(2), optax.chain(optax.clip(1e-3), method), steps=1)
    path = iterates(BOWL.full_batch().across(2), jsgd.local_sgd(clipped, 2), 5)
    np.testing.assert_allclose(path[-1], 1 - 5e-4)


def test_a_bound_under_pl_is_not_called_the_true_worst_case():
    every = jsgd.ProblemClass(convex=False, pl=0.1, L=1.0, variance=0.0, initial_gap=1.0)
    worst = jsgd.worst_case(every, jsgd.sgd(1.0), steps=1, record=[1], metrics="gap")
    assert 0.81 <= worst.attained["gap"][0] * (1 + 1e-9) <= 0.8471 < worst["gap"][0] <= 0.9
    assert not worst.tight["gap"][0]
