"""Boxes, the simplex and non-smooth terms, against SciPy, scikit-learn and closed forms."""

import jax.numpy as jnp
import numpy as np
import optax
import pytest
import scipy.optimize
import sklearn.linear_model
from helpers import iterates, linear_problem, table

import jsgd
from jsgd import Claim, problems, theorems

BOWL = problems.quadratic([1.0, 4.0], noise=0.5, x_star=[3.0, -2.0], x0=[0.0, 0.5])


def soft(x, cut):
    return np.sign(x) * np.maximum(np.abs(x) - cut, 0)


@pytest.mark.parametrize("shape", [(60, 8), (20, 50)])
@pytest.mark.parametrize("strength", [0.01, 0.5, 50.0])
def test_the_lasso_agrees_with_scikit_learn(shape, strength):
    A, y, _ = table(*shape)
    fit = sklearn.linear_model.Lasso(strength, fit_intercept=False, tol=1e-14, max_iter=10**6)
    w = fit.fit(A, y).coef_
    optimum = problems.least_squares(A, y).with_l1(strength).constants.optimum
    value = np.mean((A @ w - y) ** 2) / 2 + strength * np.abs(w).sum()
    assert optimum.lower <= value <= optimum.upper + 1e-11
    assert optimum.upper - optimum.lower < 1e-9 * value
    np.testing.assert_allclose(optimum.x, w, atol=1e-7)
    assert np.array_equal(optimum.x == 0, w == 0)


SETTINGS = {
    "box": (lambda p: p.on_box(-0.1, [0.2, 0.05, np.inf]), 0, [(-0.1, u) for u in (0.2, 0.05, 9)]),
    "simplex": (lambda p: p.on_simplex(), 0, [(0, 1)] * 3),
    "l1": (lambda p: p.with_l1(0.1), 0.1, [(-9, 9)] * 3),
    "l1 on a box": (lambda p: p.on_box(-0.2, 0.1).with_l1(0.05), 0.05, [(-0.2, 0.1)] * 3),
}


@pytest.mark.parametrize("loss", ["least_squares", "logistic", "huber", "hinge", "absolute"])
@pytest.mark.parametrize("setting", SETTINGS)
def test_the_certificate_brackets_what_a_search_finds(loss, setting, x64):
    restricted, strength, bounds = SETTINGS[setting]
    smooth = linear_problem(loss)
    problem = restricted(smooth)
    optimum = problem.constants.optimum
    A, b = smooth.objective.features, smooth.objective.offsets

    def value(x):
        losses = smooth.objective.link.value(A @ x - (0 if b is None else b))
        return losses.mean() + 0.05 * x @ x + strength * np.abs(x).sum()

    total = [{"type": "eq", "fun": lambda x: x.sum() - 1}] * (setting == "simplex")
    found = scipy.optimize.minimize(
        value, problem.x0, method="SLSQP", bounds=bounds, constraints=total, tol=1e-14
    )
    assert optimum.lower - 1e-9 <= found.fun <= optimum.upper + 1e-4
    assert optimum.lower <= value(optimum.x) <= optimum.upper < optimum.lower + 1e-8
    assert problem.constants.initial_gap == pytest.approx(value(problem.x0) - found.fun, abs=1e-4)


def test_own_maps_give_what_ours_do():
    own = BOWL.with_penalty(
        lambda x: 2 * jnp.abs(x).sum(), lambda x, step: x - jnp.clip(x, -2 * step, 2 * step)
    )
    np.testing.assert_allclose(own.constants.x_star, [1.0, -1.5])
    assert own.constants.f_star == pytest.approx(2 + 0.5 + 5)
    clipped = BOWL.on(lambda x: jnp.clip(x, -1, 1))
    np.testing.assert_allclose(clipped.constants.x_star, [1.0, -1.0])
    assert jsgd.verify(theorems.proximal_step(own, 0.1), steps=50)


def test_the_optimum_follows_a_changed_closure():
    size = [1.0]
    problem = BOWL.on(lambda x: jnp.clip(x, -size[0], size[0]))
    assert problem.constants.f_star == pytest.approx(4)
    size[0] = 2.0
    assert problem.constants.f_star == pytest.approx(0.5)


def test_a_users_loss_with_a_supplied_smoothness_is_solved():
    problem = problems.finite_sum(
        lambda x, y: (x["w"] - y) ** 2 / 2,
        np.array([2.0, 4.0]),
        x0={"w": 0.0},
        x_star={"w": 3.0},
        constants={"mu": 1, "L": 1, "f_star": 0.5},
    )
    assert problem.with_l1(1.0).constants.x_star == {"w": pytest.approx(2)}
    assert problem.with_l1(1.0).constants.f_star == pytest.approx(3)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: BOWL.on_box(1.0, 0.0), "at most upper"),
        (lambda: BOWL.on_box([0.0] * 3, 1.0), "shape"),
        (lambda: BOWL.on(lambda x: x / 2), "Euclidean projection"),
        (lambda: BOWL.with_l1(-1), "strength"),
        (lambda: BOWL.with_l1(1).with_l1(1), "one non-smooth term"),
        (lambda: BOWL.with_l1(1).on_ball(1.0, [0.0, 1.0]), "about the origin"),
        (lambda: BOWL.with_penalty(lambda x: x @ x, lambda x, step: x / 3), "step size"),
        (lambda: jsgd.simulate(BOWL.on_simplex(), jsgd.sgd(0.1), steps=1), "x0 must lie"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_proximal_sgd_is_the_soft_threshold_of_a_step():
    x = np.array([0.0, 0.5])
    path = iterates(BOWL.full_batch().with_l1(2.0), jsgd.proximal_sgd(lambda t: 0.2 / (t + 1)), 5)
    for t in range(5):
        x = soft(x - 0.2 / (t + 1) * np.array([1, 4]) * (x - [3, -2]), 0.4 / (t + 1))
        np.testing.assert_allclose(path[t + 1], x, atol=1e-15)


@pytest.mark.parametrize(
    "method", [jsgd.svrg(0.02, 40), jsgd.loopless_svrg(0.02, 0.03), jsgd.saga(0.02)]
)
def test_variance_reduction_reaches_the_composite_minimiser(method):
    problem = linear_problem("least_squares").with_l1(0.5)
    run = jsgd.simulate(problem, method, steps=3000, seeds=8, metrics="sq_distance")
    assert run["sq_distance"].max[-1] < 1e-20


@pytest.mark.parametrize("method", [optax.sgd(0.1), optax.adam(0.1), jsgd.heavy_ball(0.1, 0.5)])
def test_a_method_that_ignores_the_term_is_refused(method):
    with pytest.raises(ValueError, match="ignores the non-smooth term"):
        jsgd.simulate(BOWL.with_l1(1.0), method, steps=1)


def test_a_method_with_its_own_subgradient_runs():
    add = optax.stateless(lambda g, x: g + jnp.sign(x))
    method = optax.chain(add, optax.sgd(optax.linear_schedule(0, 0.01, 10)))
    assert jsgd.simulate(BOWL.with_l1(1.0), method, steps=900, seeds=8)["gap"].mean[-1] < 0.02


def test_a_projection_that_the_problem_lacks_gives_no_false_violation():
    def claim(problem, limit):
        box = jsgd.project(lambda x: jnp.clip(x, -limit, limit))
        method = optax.chain(jsgd.sgd(0.1), box)
        return Claim(problem, method, lambda t: 4 * 0.9**t + 0.1, "sq_distance")

    report = jsgd.verify(claim(BOWL, 1), steps=100)
    assert report.verdict == "inconclusive"
    assert "on_box" in report.reason
    assert jsgd.verify(claim(BOWL.on_box(-1, 1), 1), steps=100)
    assert jsgd.verify(claim(BOWL, 5), steps=100).verdict == "violated"


def test_only_the_theorems_that_allow_a_term_apply():
    assert set(jsgd.applicable_theorems(BOWL.with_l1(1.0).on_box(-1, 1))) == {"proximal_step"}
    assert "fixed_step" not in jsgd.applicable_theorems(BOWL.on_box(-1, 1))
    assert BOWL.with_l1(1.0).ball is not None


def test_the_variance_at_the_optimum_is_at_the_composite_one():
    problem = problems.quadratic_sum([[1.0], [3.0]], [[1.0], [1.0]]).with_l1(1.0)  # x* = 1/2
    assert problem.constants.variance_at_optimum == pytest.approx(0.25)


def proximal_descent(problem, step_size, factor=1.0):
    k = problem.constants
    conditions = {"a term": problem.penalised, "exact": k.variance == 0, "η": step_size * k.L <= 1}
    bound = factor * k.initial_distance**2 / (4 * step_size)
    return Claim(problem, jsgd.proximal_sgd(step_size), lambda t: bound / t, "gap", conditions)


def test_the_proximal_gradient_method_has_its_known_worst_case():
    """LR²/(4t), by Taylor, Hendrickx and Glineur."""
    every = jsgd.ProblemClass(L=1.0, variance=0.0, initial_distance=1.0, penalised=True)
    worst = jsgd.worst_case(every, jsgd.proximal_sgd(1.0), steps=5, record=[1, 5])["gap"]
    np.testing.assert_allclose(worst, [1 / 4, 1 / 20], rtol=1e-3)
    assert np.all(worst >= [1 / 4, 1 / 20])

    def too_long(grads, state, params, *, prox, **extra):
        return prox(params - grads, 2.0) - params, state

    def overshoots(grads, state, params, *, prox, **extra):
        return 1.5 * (prox(params - grads, 1.0) - params), state

    for update, why in ((too_long, "step size"), (overshoots, "next iterate")):
        with pytest.raises(jsgd.NotExactError, match=why):
            jsgd.worst_case(every, optax.GradientTransformation(lambda x: (), update), steps=2)
    with pytest.raises(jsgd.NotExactError, match="ignores"):
        jsgd.worst_case(every, jsgd.sgd(1.0), steps=2)


def test_falsify_brings_in_a_term_for_a_theorem_that_asks():
    result = jsgd.falsify(proximal_descent, {"step_size": (0.01, 10), "factor": [0.2]}, steps=20)
    assert result.found
    assert "with_l1" in result.code
    plain = jsgd.falsify(theorems.fixed_step, {"step_size": (0.01, 1)}, steps=5, evaluations=5)
    assert not {"l1", "workers", "split", "random_start"} & set(plain.families)


def test_a_minimiser_that_is_not_located_is_unknown():
    problem = problems.quadratic([1e-6, 1e6], x_star=[0.0, 5.0]).on_box(-1, 1)
    assert problem.constants.x_star is problem.constants.initial_distance is None
    with pytest.raises(ValueError, match="none was certified"):
        jsgd.verify(Claim(problem, jsgd.sgd(1e-6), lambda t: 1e-3, "sq_distance"))


def test_a_sphere_and_a_start_outside_a_hidden_constraint_are_refused():
    with pytest.raises(ValueError, match="convex set"):
        problems.quadratic([1.0, 4.0], x_star=[3.0, -2.0]).on(lambda x: x / jnp.linalg.norm(x))
    problem = problems.quadratic([1.0], x_star=[-3.0])
    with pytest.raises(ValueError, match="constraint in your prox"):
        problem.with_penalty(jnp.sum, lambda x, s: jnp.maximum(x - s, 0)).constants.initial_gap  # noqa: B018


@pytest.mark.parametrize("width", [0.1, 1.0, 1e4])
@pytest.mark.parametrize("seed", range(4))
def test_dependent_columns_in_a_box_match_a_linear_program(seed, width):
    rng = np.random.default_rng(seed)
    A, y = rng.normal(size=(30, 6)), rng.choice([-1.0, 1.0], 30)
    A[:, 1], A[:, 3] = A[:, 0], 3 * A[:, 2] - A[:, 4]
    program = scipy.optimize.linprog(
        np.repeat([0, 1 / 30], [6, 30]),
        np.block([[A, -np.eye(30)], [-A, -np.eye(30)]]),
        np.append(y, -y),
        bounds=[(-width, width)] * 6 + [(0, None)] * 30,
    )
    found = problems.absolute(A, y).on_box(-width, width).constants.f_star
    assert found == pytest.approx(program.fun, abs=2e-6)


@pytest.mark.parametrize("seed", range(4))
def test_a_minimiser_in_the_corner_of_an_orthant(seed):
    """Every row's loss rises with every coordinate, so F* is F(0)."""
    rng = np.random.default_rng(seed)
    features, targets = rng.uniform(0.1, 1, (20, 3)), -rng.uniform(0.1, 1, 20)
    problem = problems.absolute(features, targets, l2=0.1).on_box(0.0, np.inf)
    assert problem.constants.f_star == pytest.approx(-targets.mean(), rel=1e-9)


@pytest.mark.parametrize(("feature", "target"), [(1, 1), (1e-7, 1), (1e-10, 1), (1, 1e9), (1e6, 1)])
def test_the_l1_term_counts_at_any_scale(feature, target):
    """The cheapest exact fit uses the larger column alone."""
    problem = problems.absolute([[feature, 2 * feature]], [target]).with_l1(0.1 * feature)
    assert problem.constants.f_star == pytest.approx(0.05 * target, rel=1e-9)
    assert problem.constants.x_star * feature / target == pytest.approx([0, 0.5], abs=1e-9)


@pytest.mark.parametrize("loss", ["least_squares", "absolute", "huber"])
@pytest.mark.parametrize("is_own", [False, True])
def test_a_vast_coordinate_does_not_excuse_another_from_the_domain(loss, is_own):
    """The free minimiser is (10¹³, −1), and the second row costs ℓ(1) on x ≥ 0."""
    free = getattr(problems, loss)(np.diag([1e-13, 1.0]), [1.0, -1.0])
    own = optax.projections.projection_non_negative
    f_star = (free.on(own) if is_own else free.on_box(0.0, 1e14)).constants.f_star
    assert f_star is None or f_star == pytest.approx(0.5 if loss == "absolute" else 0.25)


@pytest.mark.parametrize("scale", [1e2, 1e5, 1e6, 1e7, 1e8])
def test_a_start_with_a_vast_value_does_not_loosen_f_star(scale):
    """The third weight is all but 0, so it costs nothing and its column is simply projected out."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(20, 3))
    targets = features[:, :2] @ [0.3, 0.7] + 0.1 * rng.normal(size=20)
    columns = np.column_stack([features[:, 0] - features[:, 1], features[:, 2]])
    weights, (squares,), *_ = np.linalg.lstsq(columns, targets - features[:, 1])
    features[:, 2] *= scale * np.sign(weights[1])
    f_star = problems.least_squares(features, targets).on_simplex().constants.f_star
    assert (f_star is None and scale > 1e4) or f_star == pytest.approx(squares / 40, rel=1e-2)
