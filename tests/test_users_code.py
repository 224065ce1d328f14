"""A user's functions mean what they say, and their randomness differs by seed or is refused."""

import inspect
import itertools
import math
import random
import re

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from helpers import assert_within_sampling_error

import jsgd
from jsgd import Claim, problems, theorems, verify

UNIT = problems.quadratic([1.0], noise=1.0)
CUBE = problems.quadratic([1.0] * 4)


def shifting(t):
    t += 1
    return 1 / t


@pytest.mark.parametrize(
    "bound",
    [
        lambda t: np.sum([0.9**t, 0.5**t]),
        lambda t: np.min([1 / (t + 1), 0.9**t]),
        lambda t: 1 / (t + 1) + np.max([0.5**t, 0.9**t]),
        lambda t: np.linalg.norm([t, 2 * t]) * np.ones_like(t),
        lambda t: 2.0 if np.any(t == 41) else 1.0,
        lambda t: 1 / math.sqrt(t + 1),
        shifting,
    ],
)
def test_a_bound_is_what_it_gives_one_step_at_a_time(bound):
    expected = [float(bound(np.float64(t))) for t in range(60)]
    np.testing.assert_allclose(Claim(UNIT, jsgd.sgd(0.1), bound).bound_at(range(60)), expected)


def test_a_bound_may_count_with_t_or_divide_by_it():
    table = [3.0, 2.0, 1.0]
    bounds = [lambda t: table[t], lambda t: 3 - sum(1 for _ in range(t))]
    for bound in bounds:
        assert Claim(UNIT, jsgd.sgd(0.1), bound).bound_at(range(3)).tolist() == table
    assert Claim(UNIT, jsgd.sgd(0.1), lambda t: 2 / math.sqrt(t)).bound_at([0, 4]).tolist() == [
        np.inf,
        1,
    ]
    with pytest.raises(ValueError, match=r"at step 0\. Use at="):
        verify(Claim(UNIT, jsgd.sgd(0.1), math.log))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": np.arange(9) > 4}, "not a mask"),
        ({"limit": 2.0}, "limit must be a function"),
    ],
)
def test_a_part_of_a_claim_that_would_be_misread_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        verify(Claim(UNIT, jsgd.sgd(0.1), lambda t: 1.0, **options))


def test_an_average_that_the_metric_ignores_is_named():
    claim = Claim(UNIT, jsgd.sgd(0.1), lambda t: 1.0, average=lambda t: 1.0)
    assert "does not use average=" in str(verify(claim, seeds=0))


def test_a_bound_may_need_an_array():
    claim = Claim(UNIT, jsgd.sgd(0.1), lambda t: np.array([step + len(t) for step in t]))
    assert claim.bound_at([0, 5]).tolist() == [1, 6]


@pytest.mark.parametrize(
    "options",
    [
        {"method": optax.stateless(lambda g, x: -g.mean())},
        {"method": optax.chain(optax.stateless(lambda g, x: g[:1]), jsgd.project(jnp.abs))},
        {"method": optax.chain(jsgd.sgd(0.1), jsgd.project(jnp.max))},
        {"method": jsgd.sgd(0.1), "iterate": lambda x, state: x[0]},
    ],
)
def test_a_wrong_shape_is_not_broadcast(options):
    with pytest.raises(ValueError, match=r"must have the shape of the parameters, \(4,\)"):
        verify(Claim(CUBE, bound=lambda t: 1.0, **options))


def test_sweep_passes_parameters_by_name():
    def theorem(problem, step_size, momentum):
        return Claim(problem, jsgd.sgd(step_size), lambda t: step_size / (1 - momentum))

    options = {"steps": 10, "seeds": 8}
    grid = {"momentum": [0.75], "learning_rate": [0.01]}
    result = jsgd.sweep(UNIT, optax.sgd, grid, theorem=theorem, **options)
    assert result.table["theorem_floor"][0] == pytest.approx(0.04)
    with pytest.raises(ValueError, match="the grid's names, momentum"):
        jsgd.sweep(
            UNIT,
            lambda momentum: jsgd.heavy_ball(0.1, momentum),
            {"momentum": [0.5]},
            theorem=theorems.fixed_step,
            **options,
        )


def test_constants_follow_a_closure_that_changes():
    weights = np.ones(1)
    problem = problems.finite_sum(
        lambda x, a: jnp.sum(weights * (x - a) ** 2), np.array([1.0, 3.0]), x0=0.0,
        constants={"f_star": 0},
    )  # fmt: skip
    assert (problem.constants.initial_gap, problem.variance_at(0.0)) == (5, 4)
    weights = 2 * weights
    assert (problem.constants.initial_gap, problem.variance_at(0.0)) == (10, 16)


@pytest.mark.parametrize(
    "constants",
    [
        {"convex": False, "mu": 0.1},
        {"convex": False, "mu_each": 0.0},
        {"convex": "False"},
        {"mu_each": 2.0, "L": 1.0},
        {"mu": 2.0, "L": 3.0, "L_max": 1.0},
        {"lower_bound": 1.0, "f_star": 0.0},
    ],
)
def test_constants_that_contradict_each_other_are_refused(constants):
    with pytest.raises(ValueError, match=r"convex|at most"):
        problems.finite_sum(lambda x, a: (x - a) ** 2, np.ones(2), x0=0.0, constants=constants)


def calling_back(function):
    def update(g, x):
        shape = jax.ShapeDtypeStruct((), jnp.float32)
        return -jax.pure_callback(lambda: np.float32(function()), shape) * g

    return optax.stateless(update)


def test_a_checkpoint_with_a_callback_is_not_resumed(tmp_path):
    options = {"steps": 5, "seeds": 8, "checkpoint": tmp_path / "c"}
    with pytest.warns(UserWarning, match="cannot be resumed"):
        jsgd.simulate(UNIT, calling_back(lambda: 0.1), **options)
    before = (tmp_path / "c").read_bytes()
    with pytest.raises(ValueError, match="callback"):
        jsgd.simulate(UNIT, calling_back(lambda: 0.2), **options)
    assert (tmp_path / "c").read_bytes() == before


@pytest.mark.parametrize(
    ("slip", "shown"),
    [(lambda k: k.varience, "varience"), (lambda k: k.mu(), "not callable")],
)
@pytest.mark.parametrize("in_bound", [False, True])
def test_a_plain_bug_stops_falsify(slip, shown, in_bound):
    def draft(problem, step_size):
        k = problem.constants
        floor = lambda: slip(k) if k.variance == 0 else 1e9  # noqa: E731
        fixed = 0 if in_bound else floor()
        return Claim(problem, jsgd.sgd(step_size / k.L), lambda t: 1e9 + (fixed or floor()))

    with pytest.raises(ValueError, match=f"test_users_code.py, line .*{shown}"):
        jsgd.falsify(draft, {"step_size": (0.1, 1)}, families="quadratic", evaluations=100)


def test_falsify_counts_and_shows_what_the_theorem_raises():
    def draft(problem, step_size):
        _ = 1 / problem.constants.variance
        return theorems.fixed_step(problem, step_size)

    result = jsgd.falsify(draft, {"step_size": (1e-3, 1)}, families="quadratic", evaluations=80)
    assert re.search(r"\d\d × ZeroDivisionError at test_users_code.py", result.remark)
    assert "ZeroDivisionError" in str(result)


def one_coordinate(g, state, x=None, *, key, **extra):
    return -0.8 * g * (jnp.arange(4) == jax.random.randint(key, (), 0, 4)), state


@pytest.mark.parametrize(
    "method",
    [
        optax.GradientTransformation(lambda x: (), one_coordinate),
        optax.chain(optax.GradientTransformationExtraArgs(lambda x: (), one_coordinate)),
    ],
    ids=["plain", "chained"],
)
def test_update_gets_a_fresh_key_for_each_seed_and_step(method):
    run = jsgd.simulate(CUBE, method, steps=8, metrics="sq_distance", per_seed=True)
    assert_within_sampling_error(run["sq_distance"], 4 * 0.76**run.steps)
    path = jsgd.replay(CUBE, method, 77, steps=8, metrics="sq_distance")
    np.testing.assert_allclose(path["sq_distance"], run.per_seed["sq_distance"][:, 77])
    claim = Claim(CUBE, method, lambda t: 4 * 0.6**t, "sq_distance")
    assert verify(claim, steps=8).outcome == "violated (certified)"


def test_a_plain_transformation_in_a_chain_is_told_how_to_get_the_key():
    method = optax.chain(optax.GradientTransformation(lambda x: (), one_coordinate))
    with pytest.raises(TypeError, match="GradientTransformationExtraArgs"):
        jsgd.simulate(CUBE, method, steps=1)


def fixed_draw(t=0):
    return jax.random.uniform(jax.random.fold_in(jax.random.key(0), t))


def in_a_loop(g, x):
    return jax.lax.fori_loop(0, 2, lambda k, g: -g * fixed_draw(k), g)


HOST = np.random.default_rng(0)
COUNTER = itertools.count(1)
SHARED = {
    "a schedule": jsgd.sgd(fixed_draw),
    "a loop": optax.stateless(in_a_loop),
    "init": optax.GradientTransformation(lambda x: fixed_draw(), lambda g, s, x: (-s * g, s)),
    "NumPy": jsgd.sgd(lambda t: HOST.uniform()),
    "a rare draw": optax.chain(jsgd.sgd(lambda t: 0.5 + 50 * (HOST.uniform() < 1e-9))),
    "Python's generator": jsgd.sgd(lambda t: 0.5 + 50 * (random.random() < 1e-9)),
    "a counter": jsgd.sgd(lambda t: 1 / next(COUNTER)),
    "a callback": calling_back(HOST.uniform),
}


@pytest.mark.parametrize("name", SHARED)
@pytest.mark.parametrize("problem", [UNIT, problems.quadratic([1.0])], ids=["noisy", "quiet"])
def test_a_draw_that_all_seeds_would_share_is_refused(name, problem):
    assert verify(Claim(problem, jsgd.sgd(0.5), lambda t: 1.0), steps=5)  # the same program
    with pytest.raises(ValueError, match="key"):
        verify(Claim(problem, SHARED[name], lambda t: 1.0), steps=5)
    with pytest.raises(ValueError, match=r"key|random|Python"):
        jsgd.expect(problem, SHARED[name], steps=5)


@pytest.mark.parametrize(
    "sample",
    [
        lambda key: HOST.normal(),
        lambda key: 0.3,
        lambda key: fixed_draw(),
        lambda key: jax.random.normal(key) + fixed_draw(),
        lambda key: jax.random.normal(key) + HOST.normal(),
    ],
)
def test_a_sample_that_ignores_its_key_is_refused(sample):
    problem = problems.stochastic(sample, x0=1.0, x_star=0.0, grad=lambda x, z: x + z)
    with pytest.raises(ValueError, match="key"):
        verify(Claim(problem, jsgd.sgd(0.1), lambda t: 9.0, "sq_distance"), steps=5)


def test_a_fixed_draw_may_be_part_of_f():
    problem = problems.finite_sum(lambda x, row: (x - fixed_draw(row)) ** 2, np.arange(3), x0=0.0)
    assert verify(Claim(problem, jsgd.sgd(0.1), lambda t: 2.0, "value"), steps=5)


def test_annotations_may_name_what_only_a_type_checker_imports():
    def theorem(problem: Unknown, step_size: Unknown):  # noqa: F821
        def update(grads: Unknown, state, params=None):  # noqa: F821
            return -step_size * grads, state

        def metric(x: Unknown, state):  # noqa: F821
            return x @ x

        method = optax.GradientTransformation(lambda params: (), update)
        return jsgd.Claim(problem, method, lambda t: 1e-9, metric)

    result = jsgd.falsify(theorem, {"step_size": (0.01, 0.1)}, families="quadratic", steps=5)
    assert result.found
    assert "ax" in inspect.signature(result.plot).parameters
