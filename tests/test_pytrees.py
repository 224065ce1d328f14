"""Problems as JAX values, and `expect` under a trace."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from helpers import linear_problem, table

import jsgd
from jsgd import problems

pytestmark = pytest.mark.usefixtures("x64")
A, Y, LABELS = table()
MATRIX = np.array([[2.0, 0.5], [0.5, 1.0]])


def own_loss(x, row):
    return (row[0] @ x["w"] - row[1]) ** 2


# Each is built from one number, which may be traced.
BUILDERS = {
    "diagonal": lambda s: problems.quadratic([1.0, s], noise=s, x_star=[s, 0.0]),
    "dense": lambda s: problems.quadratic(s * MATRIX, noise=s * MATRIX, noise_law="two_point"),
    "round": lambda s: problems.quadratic(s * np.eye(2), noise=s * np.eye(2)),
    "streaming": lambda s: problems.streaming_regression(s * MATRIX / 4, noise=s).minibatch(2),
    "sum": lambda s: problems.quadratic_sum([[s], [1.0]], [[1.0], [-s]]).reshuffled(),
    "two sided": lambda s: problems.two_sided((s, 1.0), (0.1, s), noise=s),
    "piecewise": lambda s: problems.piecewise_quadratic([s], [1.0, 2.0], noise=0.1, x0=3.0),
    "polyhedron": lambda s: problems.max_affine([[s, 1.0], [-1.0, s]], l2=s),
    "least squares": lambda s: problems.least_squares(A, s * Y, l2=s),
    "logistic": lambda s: problems.logistic(s * A, LABELS + 1 + 0 * s, l2=s).on_ball(s / 9),
    "huber": lambda s: problems.huber(A, Y, delta=s).with_l1(s / 9).on_box(-s, s).across(2),
    "own": lambda s: problems.finite_sum(own_loss, (s * A, Y), x0={"w": np.zeros(3)}),
}
WITHOUT_A_FORMULA = {"piecewise", "logistic", "huber", "own"}


def last(problem, metric):
    path = jsgd.trajectory(problem, jsgd.proximal_sgd(0.02), 0, steps=6, record=1, metrics=metric)
    return path[metric][0]


@pytest.mark.parametrize("name", BUILDERS)
def test_a_problem_is_built_passed_stacked_and_differentiated(name):
    build, metric = BUILDERS[name], "value" if name in WITHOUT_A_FORMULA else "gap"
    h = 1e-5
    sizes = np.array([1.2 - h, 1.2 + h])
    concrete = [build(size) for size in sizes.tolist()]
    stack = jax.tree.map(lambda *leaves: jnp.stack(leaves), *concrete)
    values = jax.jit(jax.vmap(lambda problem: last(problem, metric)))(stack)
    assert values[0] == pytest.approx(float(jax.jit(lambda: last(concrete[0], metric))()), rel=1e-9)
    slope = jax.jit(jax.grad(lambda size: last(build(size), metric)))(1.2)
    assert slope == pytest.approx(float(values[1] - values[0]) / (2 * h), rel=1e-5, abs=1e-9)

    returned = jax.tree.map(lambda leaf: leaf[1], jax.vmap(build)(sizes))
    assert str(returned) == str(concrete[1])
    assert repr(returned.constants) == repr(concrete[1].constants)


def test_constants_follow_the_leaves():
    doubled = jax.tree.map(lambda leaf: 2 * leaf, problems.quadratic([1.0, 4.0], noise=1.0))
    k = doubled.constants
    assert (k.L, k.variance, k.initial_distance**2) == pytest.approx((8, 4, 8))
    assert jsgd.verify(jsgd.theorems.fixed_step(doubled, 0.1), steps=9, seeds=0)
    weighted = linear_problem("logistic").importance_sampled()
    assert jax.jit(lambda p: p)(weighted).constants.L_max == weighted.constants.L_max
    with pytest.raises(ValueError, match="semidefinite"):
        jax.tree.map(jnp.negative, doubled).constants  # noqa: B018


def test_the_gradient_is_a_problem_too():
    gradient = jax.grad(lambda p: p.value(p.x0))(problems.quadratic([0.0, 4.0], x0=[1.0, 3.0]))
    assert gradient.x0.tolist() == [0, 12]
    assert jax.tree.leaves(gradient)[0].tolist() == [0.5, 4.5]
    assert "hessian" in repr(gradient)


@pytest.mark.parametrize(
    "use",
    [
        lambda p: p.constants.L,
        lambda p: last(p, "gap"),
        lambda p: jsgd.theorems.fixed_step(p, 0.1),
        lambda p: jsgd.simulate(p, jsgd.sgd(0.1), steps=1),
        lambda p: jsgd.expect(p, jsgd.sgd(0.1), steps=1),
    ],
)
def test_what_needs_the_host_says_so(use):
    with pytest.raises(ValueError, match="needs concrete numbers"):
        jax.jit(use)(linear_problem("logistic"))


def test_a_stack_is_not_one_problem():
    stack = jax.vmap(lambda h: problems.quadratic(h))(jnp.array([[2.0, 1.0], [1.0, 2.0]]))
    with pytest.raises(ValueError, match=r"stack|shape"):
        jsgd.simulate(stack, jsgd.sgd(0.1), steps=1)


def floor(step_size):
    problem = problems.quadratic([1.0], noise=1.0)
    return jsgd.expect(problem, optax.sgd(step_size), steps=200)["gap"][-1]


@pytest.mark.parametrize("wide", [False, True])
def test_expect_is_differentiable_in_the_step_size(wide):
    """The floor is η/(2(2 − η))."""
    with jax.enable_x64(wide):
        sizes = jnp.array([0.3, 0.9])
        values, slopes = jax.jit(jax.vmap(jax.value_and_grad(floor)))(sizes)
        assert values.dtype == sizes.dtype
        np.testing.assert_allclose(values, sizes / (4 - 2 * sizes), rtol=1e-5)
        np.testing.assert_allclose(slopes, 1 / (2 - sizes) ** 2, rtol=1e-4)
        assert jax.jit(lambda: floor(0.5))() == pytest.approx(1 / 6)
        assert isinstance(floor(0.5), np.float64)


def test_expect_agrees_with_itself_for_a_traced_schedule():
    problem = linear_problem("least_squares")

    def result(table, momentum=0.5):
        method = jsgd.heavy_ball(lambda t: jnp.asarray(table)[t], momentum)
        return jsgd.expect(problem, method, steps=8, average=lambda t: t + 1.0)

    sizes = np.linspace(0.1, 0.02, 9)
    traced, plain = jax.jit(result)(sizes, 0.5), result(sizes)
    for name, curve in plain.curves.items():
        np.testing.assert_allclose(traced[name], curve, rtol=1e-10)
    slopes = jax.grad(lambda table: result(table)["gap"][-1])(sizes)
    moved = result(sizes + 1e-7 * np.eye(9)[3])["gap"][-1]
    assert slopes[3] == pytest.approx((moved - plain["gap"][-1]) / 1e-7, rel=1e-4)


def doubled(problem):
    return jax.tree.map(lambda a: 2 * a if np.asarray(a).dtype.kind == "f" else a, problem)


SKEWED = problems.discrete([1.0, 0.0], [0.1, 0.9])
BAD_LEAVES = {
    "l2": lambda: jax.jit(lambda l2: problems.logistic(A, LABELS, l2=l2))(-0.1),
    "two distinct": lambda: jax.jit(lambda y: problems.hinge(A, y))(np.arange(len(A)) % 3),
    "delta": lambda: jax.jit(lambda d: problems.huber(A, Y, delta=d))(-1.0),
    "radius": lambda: jax.jit(problems.quadratic([1.0]).on_ball)(-1.0),
    "at most upper": lambda: jax.jit(problems.quadratic([1.0]).on_box)(2.0, 1.0),
    "strength": lambda: jax.jit(problems.quadratic([1.0]).with_l1)(-1.0),
    "undo its probabilities": lambda: doubled(problems.least_squares(A, Y).importance_sampled()),
    "mean 0": lambda: doubled(problems.quadratic([1.0], noise=1.0, noise_law=SKEWED)),
}


@pytest.mark.parametrize("cause", BAD_LEAVES)
def test_leaves_that_went_around_the_checks_meet_them_later(cause):
    problem = BAD_LEAVES[cause]()
    with pytest.raises(ValueError, match=cause):
        jsgd.simulate(problem, jsgd.sgd(0.1), steps=1)


@pytest.mark.parametrize("shape", [np.array([0.0, 1, 2]), np.ones((3, 3)), np.diag([0.0, 0, 1])])
def test_a_singular_covariance_has_the_right_slope(shape):
    def gap(scale):
        problem = problems.quadratic([1.0, 2.0, 3.0], noise=scale * shape)
        return jsgd.trajectory(problem, jsgd.sgd(0.1), 0, steps=5, record=1)["gap"][0]

    # It is a + b√scale + c·scale, so three values fix it.
    roots = np.array([0.5, 1.0, 2.0])
    c, b, _ = np.polyfit(roots, jax.vmap(gap)(roots**2), 2)
    assert jax.grad(gap)(1.0) == pytest.approx(b / 2 + c, rel=1e-6)


def test_a_traced_default_start_is_moved_into_the_box():
    boxed = jax.jit(lambda c: problems.quadratic([1.0, 2.0], x_star=c).on_box(-1.0, 1.0))
    np.testing.assert_array_equal(boxed(np.full(2, 3.0)).x0, [1.0, 1.0])


def about_its_mean(data):
    constants = {"mu": 1.0, "L": 1.0, "variance": data.var(), "f_star": data.var() / 2}
    return problems.finite_sum(
        lambda x, z: (x - z) ** 2 / 2, data, x0=0.0, x_star=data.mean(), constants=constants
    )


@pytest.mark.parametrize("change", [lambda a: a + 5, lambda a: -a, lambda a: a * [1, 1, 1.001]])
def test_supplied_constants_do_not_outlive_their_data(change):
    before = about_its_mean(np.array([1.0, -1.0, 1.0]))
    after = jax.tree.map(lambda a: change(a) if np.shape(a) == (3,) else a, before)
    assert (after.constants.x_star, after.constants.mu) == (None, None)
    assert jsgd.verify(jsgd.theorems.proximal_step(after, 0.1)).verdict == "not applicable"
    gap = jax.jit(lambda p: jsgd.trajectory(p, jsgd.sgd(0.1), 0, steps=2, record=1)["gap"][0])
    assert (np.isfinite(gap(before)), np.isfinite(gap(after))) == (True, False)


@pytest.mark.parametrize("is_wide", [True, False])
def test_supplied_constants_stay_with_their_data(is_wide):
    data = np.random.default_rng(0).normal(size=(4, 7)).astype(float if is_wide else np.float32)
    with jax.enable_x64(is_wide):
        stack = jax.jit(lambda problem: problem)(jax.vmap(about_its_mean)(data))
    assert jax.tree.map(lambda a: a[2], stack).constants.x_star == pytest.approx(
        data[2].mean(), 1e-5
    )
    again = jax.jit(lambda problem: problem)(about_its_mean(data[2]))
    assert again.constants.mu == 1


@pytest.mark.parametrize("change", [lambda a: a + 30, np.float32])
def test_supplied_constants_do_not_outlive_a_change_that_float32_hides(change):
    before = about_its_mean(1.7e9 + np.array([1.0, 3.0, 5.0]))
    after = jax.tree.map(lambda a: change(a) if np.shape(a) == (3,) else a, before)
    assert after.constants.f_star is None


def test_a_float32_pipeline_keeps_the_supplied_minimum_and_accuses_nobody():
    with jax.enable_x64(False):
        gap = jax.jit(lambda p: jsgd.trajectory(p, jsgd.sgd(0.5), 0, steps=1, record=1)["gap"][0])
        assert gap(about_its_mean(np.array([0.1, 0.3])).full_batch()) == pytest.approx(0.005, 1e-4)
        for shift in np.linspace(0, 1, 9):
            data = np.float32([1.25, 3.5, 5.0 + shift]).astype(float)
            problem = jax.jit(lambda p: p)(about_its_mean(data).full_batch())
            claim = jsgd.Claim(problem, jsgd.sgd(0.5), lambda t: 20 * 0.3**t)
            assert jsgd.verify(claim, steps=60).verdict != "violated"


def test_a_supplied_minimiser_does_not_outlive_its_domain():
    def on_the_edge(data):
        problem = problems.finite_sum(lambda x, z: (x - z) ** 2, data, x0=0.0, x_star=1.5)
        return problem.on_ball(1.5)

    data = np.array([1.0, 5.0])
    leaves, structure = jax.tree.flatten(on_the_edge(data))
    assert structure.unflatten(leaves).constants.x_star == 1.5
    assert structure.unflatten([*leaves[:-1], 10.0]).constants.x_star is None
    assert jax.jit(lambda data: on_the_edge(data).on_ball(10.0))(data).constants.x_star is None


@pytest.mark.parametrize("decay", [0.0, 1e-7, 0.5])
@pytest.mark.parametrize("is_wide", [False, True])
def test_the_slope_of_expect_in_a_weight_decay_matches_every_path(decay, is_wide):
    curvatures, centres = np.array([[1.0], [3.0]]), np.array([[0.0], [4.0]])
    problem = problems.quadratic_sum(curvatures, centres, x0=[3.0])  # which is x*

    def exact(decay):
        method = optax.chain(optax.add_decayed_weights(decay), optax.sgd(0.1))
        return jsgd.expect(problem, method, steps=3)["sq_distance"][-1]

    def enumerated(decay):
        x = jnp.array([3.0])
        for _ in range(3):
            x = (x - 0.1 * (curvatures * (x - centres) + decay * x)).ravel()
        return jnp.mean((x - 3) ** 2)

    with jax.enable_x64(is_wide):
        np.testing.assert_allclose(jax.grad(exact)(decay), jax.grad(enumerated)(decay), rtol=1e-3)


def test_a_float64_trace_notices_a_change_that_float32_would_not():
    data = 1e9 + np.array([1.0, 3.0, 5.0, 7.0])
    problem = problems.finite_sum(lambda x, y: (x - y) ** 2, data, x0=0.0, x_star=data.mean())
    moved = jax.tree.map(lambda leaf: leaf + 10 if np.shape(leaf) == (4,) else leaf, problem)
    x_star = jax.jit(lambda problem: problem.constants.x_star)
    assert x_star(problem) == data.mean()
    assert np.isnan(x_star(moved))


@pytest.mark.parametrize("loss", ["least_squares", "hinge", "logistic"])
@pytest.mark.parametrize(
    "change", [lambda p: p.on_box(0.25, 2.0), lambda p: p.with_l1(0.1), lambda p: p.on_simplex()]
)
def test_a_problem_from_jit_can_be_changed_like_any_other(loss, change):
    problem = getattr(problems, loss)([[1.0, 0.0], [0.0, 2.0], [1.0, 1.0]], [1, -1, 1], l2=0.5)
    with jax.enable_x64(False):
        plain, passed = change(problem), change(jax.jit(lambda p: p)(problem))
    assert passed.x0.tolist() == plain.x0.tolist()
    assert passed.constants.initial_gap == pytest.approx(plain.constants.initial_gap, rel=1e-9)


@pytest.mark.parametrize("loss", ["least_squares", "logistic"])
def test_a_problem_pickles_after_its_constants_are_read(loss):
    problem = getattr(problems, loss)([[1.0, 0.0], [0.0, 2.0], [1.0, 1.0]], [1, -1, 1], l2=0.5)
    constants = problem.constants.as_dict()
    assert pickle.loads(pickle.dumps(problem)).constants.as_dict() == constants


def after_a_step(problem, method, metric="value"):
    return jsgd.trajectory(problem, method, 0, steps=1, record=[1], metrics=metric)[metric][0]


AT_ZERO = {
    "an ℓ1 strength": (
        lambda a: after_a_step(
            problems.quadratic([1.0, 1.0], x0=[-1.0, 0.0]).with_l1(a), jsgd.proximal_sgd(0.1)
        ),
        lambda a: (0.9 - 0.1 * a) ** 2 / 2 + a * (0.9 - 0.1 * a),
    ),
    "l2": (
        lambda a: after_a_step(
            problems.least_squares([[2.0]], [3.0], l2=a, x0=[1.0]), jsgd.sgd(0.1), "sq_distance"
        ),
        lambda a: (1 - 0.1 * (a - 2) - 6 / (4 + a)) ** 2,
    ),
    "a ball's centre": (
        lambda a: after_a_step(
            problems.quadratic([1.0], x0=[0.0], x_star=[1.0]).on_ball(5.0, a * jnp.ones(1)),
            jsgd.sgd(0.1),
        ),
        lambda a: 0.405 + 0 * a,
    ),
    "a stage's step": (
        lambda a: after_a_step(
            problems.quadratic([1.0]), jsgd.sgd(jsgd.schedules.in_stages([a, 0.1], [2, 2]))
        ),
        lambda a: (1 - a) ** 2 / 2,
    ),
}


@pytest.mark.parametrize("name", AT_ZERO)
@pytest.mark.parametrize("at", [0.0, 0.25])
def test_two_derivatives_match_a_closed_form_at_zero_and_beyond(name, at):
    ours, exact = (
        jax.jit(lambda a, f=f: (f(a), jax.grad(f)(a), jax.hessian(f)(a)))(at) for f in AT_ZERO[name]
    )
    np.testing.assert_allclose(ours, exact, atol=1e-12)
