"""Errors that are true on small quadratics, the problems that show them, and what a search says."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import assert_within_sampling_error

import jsgd
from jsgd import Claim, problems
from jsgd._drivers.falsification.recipes import Recipe
from jsgd._drivers.falsification.spaces import dimensions


def descent_too_fast(problem):
    k = problem.constants
    if not (k.convex and k.L and problem.noiseless and problem.unconstrained):
        return None
    scale = k.L * k.initial_distance**2
    return Claim(problem, jsgd.sgd(1 / k.L), lambda t: scale / (8 * t + 4), at=range(5, 101))


def last_subgradient_iterate(problem, factor=1.01):
    k = problem.constants
    if not (k.convex and k.second_moment and problem.noiseless and k.initial_distance):
        return None
    G, R, T = k.second_moment**0.5, k.initial_distance, 20
    return Claim(problem, jsgd.sgd(R / G / T**0.5), lambda t: factor * G * R / T**0.5, at=[T])


def sub_gaussian_tail(problem, u):
    k = problem.constants
    if not (k.mu and k.variance and k.mu == k.L and problem.unconstrained):
        return None
    radius = k.variance**0.5 / k.L * (1 + (2 * u) ** 0.5)
    is_far = lambda x, state: jnp.linalg.norm(x - k.x_star) > radius  # noqa: E731
    return Claim(problem, jsgd.sgd(1 / k.L), lambda t: np.exp(-u), is_far, at=[3])


def rerun(result, theorem):
    reports = []
    code = "\n".join(line for line in result.code.splitlines() if not line.startswith("from"))
    exec(code, {theorem.__name__: theorem, "print": reports.append})
    return reports[0]


@pytest.mark.parametrize(
    ("theorem", "ranges", "special"),
    [
        (descent_too_fast, {}, "not quadratic"),
        (
            last_subgradient_iterate,
            {"factor": [1.8]},
            "d = 2",
        ),  # 20 or 21: only a worst case does it
        (sub_gaussian_tail, {"u": (1.0, 12.0)}, "rare and large"),
    ],
)
@pytest.mark.slow
def test_an_error_that_simple_problems_hide_is_caught_and_explained(theorem, ranges, special):
    result = jsgd.falsify(theorem, ranges, steps=100)
    assert any(special in trait for trait in result.special), str(result)
    assert rerun(result, theorem).verdict == "violated"


def test_it_says_what_it_covered_and_what_was_shut_out():
    families = ["quadratic", "piecewise_linear"]
    result = jsgd.falsify(
        jsgd.theorems.fixed_step, {"step_size": (0.1, 1)}, families=families, evaluations=100
    )
    assert (result.coverage["objective"], result.coverage["size"]) == ("only quadratics", "d ≤ 2")
    assert any("unconstrained" in reason for reason in result.shut_out)
    assert "spare" not in str(result)


@pytest.mark.parametrize("asks", [False, True])
def test_orders_are_searched_only_for_a_theorem_that_asks(asks):
    def theorem(problem):
        met = {"any order": not asks or problem.order != "other", "rows": problem.rows == 3}
        return Claim(problem, jsgd.sgd(1e-9), lambda t: 1e9, hypotheses=met, at=[1])

    assert ("shuffled_once" in jsgd.falsify(theorem, {}, evaluations=1).families) == asks


def test_a_counterexample_that_no_neighbour_shares_is_not_one():
    def theorem(problem):
        bound = 0.0 if problem.constants.L == 1 else 1e3
        return Claim(problem, jsgd.sgd(0.1), lambda t: bound, at=[1])

    family = jsgd.Family("mine", lambda h: problems.quadratic([h]), {"h": (1.0, 2.0)})
    assert not jsgd.falsify(theorem, {}, families=family, evaluations=30).found


def test_the_code_for_a_lambda_says_what_to_define():
    family = jsgd.Family("mine", lambda h: problems.quadratic([h]), {"h": (1.0, 2.0)})
    result = jsgd.falsify(lambda p: Claim(p, jsgd.sgd(0.1), lambda t: 0.0), {}, families=family)
    assert "# Define build first" in result.code
    assert "# Define theorem first" in result.code


@pytest.mark.parametrize("name", jsgd.FAMILIES)
def test_every_cell_prints_as_code_that_builds_it(name):
    family, rng = jsgd.FAMILIES[name], np.random.default_rng(0)
    for variant, _ in itertools.product(family.variants, range(8)):
        shape = {k: d.at(rng.random()) for k, d in dimensions(family.build, family.ranges).items()}
        recipe = family.build(**shape | variant)
        assert isinstance(recipe, Recipe)
        problem = recipe.built()
        problem.check_start()
        assert (
            eval(str(recipe), {"jsgd": jsgd, "np": np, "jax": jax}).fingerprint
            == problem.fingerprint
        )


@pytest.mark.parametrize("weighted", [False, True])
def test_the_constants_of_a_quadratic_sum_match_its_rows(weighted):
    rng = np.random.default_rng(1)
    h, c, x = rng.uniform(-1, 4, (6, 2)), rng.normal(size=(6, 2)), rng.normal(size=2)
    p = rng.dirichlet(np.ones(6)) if weighted else np.full(6, 1 / 6)
    problem = problems.quadratic_sum(h, c, x0=x)
    problem = problem.importance_sampled(p) if weighted else problem
    draws = h * (x - c) / (6 * p[:, None])
    assert problem.variance_at(x) == pytest.approx(p @ np.sum((draws - p @ draws) ** 2, axis=1))
    assert problem.constants.x_star == pytest.approx((h * c).sum(0) / h.sum(0))
    assert jsgd.check_contract(problem)


def test_the_exact_mean_of_a_quadratic_sum_matches_enumeration():
    h, c = np.array([[3.0], [-1.0], [0.5]]), np.array([[1.0], [2.0], [-1.0]])
    problem, x = problems.quadratic_sum(h, c, x0=[2.0]), np.array([2.0])
    for _ in range(4):
        x = (x - 0.3 * h * (x - c)).ravel()
    exact = jsgd.expect(problem, jsgd.sgd(0.3), steps=4)["sq_distance"][-1]
    assert exact == pytest.approx(np.mean((x - problem.constants.x_star) ** 2))


def test_discrete_noise_has_its_atoms_with_their_chances():
    problem = problems.quadratic([1.0], noise=4.0, noise_law=problems.discrete([1, 0], [0.1, 0.9]))
    metrics = {"kick": lambda x, state: x[0] < -5.999, "square": "sq_distance"}
    run = jsgd.simulate(problem, jsgd.sgd(1.0), steps=1, record=[1], seeds=20_000, metrics=metrics)
    assert_within_sampling_error(run["kick"], 0.1)
    assert_within_sampling_error(run["square"], 4.0)


@pytest.mark.parametrize("key", range(4))
@pytest.mark.slow
def test_a_narrow_band_of_a_parameter_shuts_out_no_cell(key):
    def theorem(problem, theta):
        return Claim(
            problem, jsgd.sgd(1e-9), lambda t: 1e9, hypotheses={"band": 0.5 <= theta <= 0.6}, at=[1]
        )

    result = jsgd.falsify(
        theorem, {"theta": (1e-3, 2)}, families="quadratic", evaluations=600, key=key
    )
    assert (result.shut_out, result.evaluated > 0) == ({}, True)


def test_an_unknown_constant_inside_the_bound_shuts_a_cell_out():
    def theorem(problem):
        return Claim(problem, jsgd.sgd(1e-9), lambda t: 1e9 / t + problem.constants.second_moment)

    result = jsgd.falsify(theorem, {}, families=["quadratic", "streaming"], steps=5, evaluations=30)
    assert "streaming" in result.shut_out["the theorem raised TypeError"]


@pytest.mark.parametrize("atoms", [[0.1 + 0.2, 0.3], [1e200, 0], [1e-200, 0]])
def test_atoms_of_any_scale_are_standardised(atoms):
    assert problems.discrete(atoms, [0.1, 0.9]).atoms == pytest.approx([3, -1 / 3])
