"""Constants against enumeration, closed forms and other solvers."""

import itertools

import jax
import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
import sklearn.linear_model
import sklearn.svm
from helpers import linear_problem, table
from hypothesis import given
from hypothesis import strategies as st

import jsgd
from jsgd import problems
from jsgd.problems.sampling.randomness import Batch

LOSSES = ["least_squares", "logistic", "hinge", "absolute", "huber"]
# Written out again, so that the library's own losses are not their own judge.
VALUES = {
    "least_squares": lambda m, y: (m - y) ** 2 / 2,
    "logistic": lambda m, y: np.logaddexp(0, -y * m),
    "hinge": lambda m, y: np.maximum(0, 1 - y * m),
    "absolute": lambda m, y: np.abs(m - y),
    "huber": lambda m, y: scipy.special.huber(1.0, m - y),
}


def objective(name, l2, seed=0, rows=40):
    features, targets, labels = table(rows, seed=seed)
    y = labels if name in ("logistic", "hinge") else targets
    return lambda x: VALUES[name](features @ x, y).mean() + l2 * x @ x / 2


def every_gradient(problem, x, batch, replace):
    rows = range(problem.objective.rows)
    batches = (
        itertools.product(rows, repeat=batch) if replace else itertools.combinations(rows, batch)
    )
    with jax.enable_x64(True):
        grad = jax.vmap(lambda indices: problem.objective.grad(x, Batch(indices)))
        return np.asarray(grad(np.array(list(batches))))


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize(("batch", "replace"), [(1, True), (2, True), (3, False), (6, False)])
@given(seed=st.integers(0, 10**6), scale=st.floats(0.01, 30), extra=st.floats(1.01, 100))
def test_noise_constants_bound_the_enumerated_moments(name, batch, replace, seed, scale, extra):
    rng = np.random.default_rng(seed)
    if abs(table(6, seed=seed % 50)[2].sum()) == 6:
        seed = 0
    problem = linear_problem(name, seed=seed % 50, rows=6).minibatch(batch, replace)
    center, offset = rng.normal(size=3), rng.normal(size=3)
    x = center + offset / np.linalg.norm(offset) * scale
    gradients = every_gradient(problem, x, batch, replace)
    second, exact = np.mean(np.sum(gradients**2, axis=1)), np.sum(gradients.mean(axis=0) ** 2)
    k, c = problem.constants, problem.constants.c_min * extra
    assert second <= (k.frontier.sigma2(c) + c * exact) * (1 + 1e-9)
    on_ball = problem.on_ball(scale, center).constants
    assert second <= on_ball.second_moment * (1 + 1e-9)
    assert second - exact <= on_ball.variance + 1e-9 * second


@pytest.mark.parametrize("name", LOSSES)
@given(seed=st.integers(0, 10**6), scale=st.floats(0.01, 10))
def test_curvature_lies_between_mu_and_L(name, seed, scale):
    problem, F = linear_problem(name), objective(name, 0.1)
    x, y = scale * np.random.default_rng(seed).normal(size=(2, 3))
    gradient = every_gradient(problem, x, 1, True).mean(axis=0)
    curvature = 2 * (F(y) - F(x) - gradient @ (y - x)) / np.sum((y - x) ** 2)
    assert problem.constants.mu - 1e-7 <= curvature <= (problem.constants.L or np.inf) + 1e-7


def test_least_squares_noise_constants_are_the_smallest_valid():
    problem = linear_problem("least_squares", rows=6)
    k, c = problem.constants, 2 * problem.constants.c_min

    def moments(x):
        gradients = every_gradient(problem, x, 1, True)
        return np.mean(np.sum(gradients**2, axis=1)), np.sum(gradients.mean(axis=0) ** 2)

    worst = scipy.optimize.minimize(lambda x: np.dot([-1, c], moments(x)), np.zeros(3))
    assert k.frontier.sigma2(c) == pytest.approx(-worst.fun, rel=1e-6)
    assert k.frontier.sigma2(0.99 * k.c_min) == np.inf
    on_sphere = [
        scipy.optimize.minimize(lambda u: -moments(2 * u / np.linalg.norm(u))[0], start).fun
        for start in (np.ones(3), -np.ones(3))
    ]
    assert problem.on_ball(2).constants.second_moment == pytest.approx(-min(on_sphere), rel=1e-6)


def test_synthetic_constants_match_their_closed_forms():
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(2, 2)))[0]
    H = rotation @ np.diag([1.0, 4.0]) @ rotation.T
    additive = problems.quadratic(H, noise=[[2, 1], [1, 3]]).minibatch(5).on_ball(2).constants
    assert (additive.mu, additive.L, additive.c_min) == pytest.approx((1, 4, 1))
    assert (additive.frontier.sigma2(1), additive.second_moment) == pytest.approx((1, 16 * 4 + 1))
    stream = problems.streaming_regression(H, noise=3).minibatch(2).on_ball(2).constants
    assert (stream.f_star, stream.c_min) == pytest.approx((1.5, 1 + (1 + 5) / 2))
    assert stream.frontier.sigma2(stream.c_min) == pytest.approx(3 * 5 / 2)
    assert stream.second_moment == pytest.approx(4 * (16 + (16 + 4 * 5) / 2) + 3 * 5 / 2)
    assert problems.quadratic(H, noise=1).constants.second_moment is None


def test_the_three_houses_interpolate():
    rows = [[1200, 3, 10], [2000, 4, 5], [800, 2, 25]]
    k = problems.least_squares(rows, [250, 350, 150]).constants
    np.testing.assert_allclose(k.x_star, [1 / 44, 850 / 11, -10 / 11], rtol=1e-10)
    assert (k.mu, k.L, k.c_min) == pytest.approx((0.05768, 2.027e6, 3.17e7), rel=2e-3)
    assert k.f_star == k.frontier.sigma2(k.c_min) == 0
    centred = rows - np.mean(rows, axis=0)
    assert problems.least_squares(centred, [250, 350, 150]).constants.mu == 0


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("l2", [0.0, 0.01])
@pytest.mark.parametrize("ball", [None, (0.2, None), (0.5, [1.0, -1.0, 2.0]), (50.0, None)])
def test_the_certificate_is_narrow_and_no_other_solver_beats_it(name, l2, ball):
    problem, F = linear_problem(name, l2), objective(name, l2)
    radius, center = ball or (1e3, None)
    center = np.zeros(3) if center is None else np.array(center)
    optimum = (problem.on_ball(*ball) if ball else problem).constants.optimum

    def inside(x):
        return center + (x - center) * min(1, radius / max(np.linalg.norm(x - center), 1e-300))

    rival = scipy.optimize.minimize(
        lambda x: F(inside(x)), optimum.x + 0.01, method="Nelder-Mead", tol=1e-12
    )
    assert np.linalg.norm(optimum.x - center) <= radius * (1 + 1e-12)
    assert optimum.lower - 1e-14 <= min(rival.fun, F(optimum.x))
    assert F(optimum.x) - 1e-14 <= optimum.upper <= optimum.lower + 1e-8


def test_minimisers_match_scikit_learn_on_real_data():
    features, labels = jsgd.datasets.load("breast_cancer", standardize=True)
    alpha = 0.1 * len(labels)
    logistic = sklearn.linear_model.LogisticRegression(alpha=alpha, solver="newton-cholesky")
    hinge = sklearn.svm.LinearSVC(C=1 / alpha, loss="hinge", max_iter=10**6)
    for build, rival in [(problems.logistic, logistic), (problems.hinge, hinge)]:
        rival.set_params(fit_intercept=False, tol=1e-10)
        ours = build(features, labels, l2=0.1).constants.x_star
        np.testing.assert_allclose(ours, rival.fit(features, labels).coef_[0], atol=1e-6)


@pytest.mark.parametrize("pair", [(1, 2), (0, 1), (False, True), ("no", "yes")])
def test_any_two_labels_mean_minus_and_plus_one(pair):
    features, _, labels = table()
    renamed = problems.logistic(features, [pair[int(y > 0)] for y in labels]).constants
    np.testing.assert_array_equal(
        renamed.x_star, problems.logistic(features, labels).constants.x_star
    )


@pytest.mark.parametrize("rows", [[[1.0, 0], [-1, 0], [2, 1]], [[1.0, 0], [0, 1], [0, 1]]])
def test_separable_labels_have_no_minimiser(rows):
    problem = problems.logistic(rows, [1, -1, 1])
    with pytest.raises(ValueError, match="no minimiser"):
        jsgd.simulate(problem, jsgd.sgd(0.1), steps=10)
    assert problem.on_ball(3).constants.f_star > 0


def test_the_logistic_loss_is_finite_at_a_huge_margin(x64):
    problem = problems.logistic([[1.0], [1.0]] * 20, [1, -1] * 20, x0=[1000.0])
    run = jsgd.simulate(problem, jsgd.sgd(0.1), steps=1, seeds=8, metrics=["value", "sq_grad_norm"])
    assert (run["value"].mean[0], run["sq_grad_norm"].mean[0], run.diverged) == (500, 0.25, 0)


@pytest.mark.parametrize("name", LOSSES)
def test_values_are_right_across_chunks_of_rows(name):
    x = np.array([0.3, -0.2, 0.5])
    problem = linear_problem(name, rows=40_003, x0=x)
    run = jsgd.simulate(problem, jsgd.sgd(0.1), steps=1, seeds=1, metrics="value", record=[0])
    assert run["value"].mean[0] == pytest.approx(objective(name, 0.1, rows=40_003)(x), rel=1e-12)


def test_a_problem_keeps_its_own_copy_of_the_data():
    features, targets, _ = table()
    problem, before = problems.huber(features, targets), problems.huber(features, targets)
    expected = before.constants.f_star
    features[:], targets[:] = 0, 0
    assert problem.constants.f_star == expected
