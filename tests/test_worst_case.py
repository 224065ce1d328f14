"""Worst cases against closed forms, and the check against what must not pass it."""

import dataclasses
import math

import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jsgd
from jsgd import ProblemClass, problems, schedules
from jsgd._sdp import checking, solving
from jsgd._sdp.programs import Chains

ONE = {"initial_distance": 1.0}
SMOOTH = ProblemClass(L=1.0, variance=0.0, **ONE)
LIPSCHITZ = ProblemClass(second_moment=1.0, variance=0.0, **ONE)
ROUGH = ProblemClass(second_moment=1.0, **ONE)
STRONG = ProblemClass(mu=0.1, L=1.0, variance=0.0, **ONE)
NOISY = ProblemClass(mu=0.1, L=1.0, variance=1.0, **ONE)
FLOOR = 0.95**200 + 0.25 * (1 - 0.95**200) / (1 - 0.95**2)


def projected(every):
    return dataclasses.replace(every, projected=True)


def worst(every, method, steps, metric="gap", **options):
    return jsgd.worst_case(every, method, steps=steps, record=[steps], metrics=metric, **options)


# The last iterate of subgradient steps is from Zamani and Glineur, 2023, to seven digits.
KNOWN = {
    "descent": (SMOOTH, 1.0, 1000, "gap", 1 / 4002),
    "long steps": (SMOOTH, 1.9, 30, "gap", 1 / 230),
    "projected descent": (projected(SMOOTH), 1.0, 10, "gap", 1 / 40),
    "a linear rate": (STRONG, 1.0, 300, "sq_distance", 0.81**300),
    "noise": (NOISY, 0.5, 100, "sq_distance", FLOOR),
    "projected noise": (projected(NOISY), 0.5, 100, "sq_distance", FLOOR),
    "Theorem 3": (ROUGH, 0.25, 15, "gap_of_average", 0.25),
    "Proposition 4": (ROUGH, 0.25, 16, "mean_gap", 0.25),
    "Proposition 4, projected": (projected(ROUGH), 0.25, 16, "mean_gap", 0.25),
    "nine eighths": (
        ProblemClass(mu=1.0, second_moment=1.0),
        schedules.inverse_time(2.0),
        2,
        "sq_distance",
        1.0,
    ),
    "the last iterate": (LIPSCHITZ, 20**-0.5, 20, "gap", 0.4155355),
    "linear decay": (LIPSCHITZ, lambda k: (20 - k) / 21**1.5, 20, "gap", 21**-0.5),
    "from a gap": (
        ProblemClass(L=1.0, variance=0.0, initial_gap=1.0),
        1.0,
        10,
        "sq_grad_norm",
        2 / 21,
    ),
    "a step onto the kink": (
        ProblemClass(mu=1.0, second_moment=1.0, variance=0.0),
        1.0,
        1,
        "sq_distance",
        1.0,
    ),
    "a start at the kink": (
        ProblemClass(second_moment=1.0, variance=0.0, initial_distance=0.0),
        0.1,
        1,
        "gap",
        0.1,
    ),
    "implied constants": (
        ProblemClass(L=2.0, L_max=1.0, mu=0.1, mu_each=0.5, variance=0.0, **ONE),
        1.0,
        5,
        "sq_distance",
        0.25**5,
    ),
    "one curvature": (ProblemClass(mu=1.0, L=1.0, variance=1.0, **ONE), 0.5, 2, "gap", 0.375 / 2),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_values_are_met_and_never_undercut(name):
    every, step_size, steps, metric, truth = KNOWN[name]
    result = worst(every, jsgd.sgd(step_size), steps, metric)
    assert truth <= result[metric][0] <= truth * (1 + 1e-3)
    assert result.check()


def test_it_says_whether_a_bound_is_the_true_worst_case():
    assert worst(SMOOTH, optax.sgd(1.0), 200).tight["gap"][0]
    assert worst(LIPSCHITZ, optax.sgd(0.3), 8).tight["gap"][0]
    assert "an upper bound" in str(worst(NOISY, optax.sgd(0.5), 5))


@pytest.mark.parametrize(
    ("constants", "metric", "missing"),
    [
        ({"L": 1.0, **ONE}, "gap", "give variance"),
        ({"variance": 0.0, **ONE}, "gap", "give L"),
        ({"L": 1.0, "variance": 0.0}, "gap", "give initial_distance or initial_gap"),
        ({"L": 1.0, "variance": 0.0, "initial_gap": 1.0}, "sq_distance", "initial_distance or mu"),
        ({"L": 1.0, "variance": 0.0, "projected": True, **ONE}, "mean_gap", "give initial_gap"),
        ({"L": 1.0, "sigma2": 1.0, "c": 3.0, "diameter": 1.0}, "sq_distance", "not covered"),
    ],
)
def test_an_unbounded_case_names_what_is_missing(constants, metric, missing):
    result = worst(ProblemClass(**constants), optax.sgd(0.5), 3, metric)
    assert result[metric][0] == math.inf
    assert missing in str(result)


METHODS = [
    lambda eta: (optax.sgd(eta), None),
    lambda eta: (optax.sgd(eta, momentum=0.5), None),
    lambda eta: (jsgd.nesterov(schedules.inverse_sqrt(eta), 0.4), jsgd.nesterov_iterate),
]
METRICS = ["gap", "sq_distance", "sq_grad_norm", "gap_of_average", "mean_gap"]


@given(st.integers(0, 2**16), st.sampled_from(METHODS), st.sampled_from(METRICS), st.integers(1, 4))
def test_no_exact_mean_exceeds_the_worst_case_of_its_class(seed, build, metric, steps):
    rng = np.random.default_rng(seed)
    curvatures, x0 = rng.uniform(0.1, 1, 2), rng.normal(size=2)
    problem = [
        problems.quadratic(curvatures, noise=rng.uniform(0, 1, 2), x0=x0),
        problems.streaming_regression(curvatures, noise=0.3, x0=x0),
        problems.least_squares(rng.normal(size=(4, 2)), rng.normal(size=4), x0=x0).minibatch(2),
    ][seed % 3]
    method, iterate = build(rng.uniform(0.1, 1.5) / problem.constants.L)
    mean = jsgd.expect(problem, method, steps=steps, metrics=metric, iterate=iterate)[metric][-1]
    assert (
        mean
        <= worst(ProblemClass.of(problem), method, steps, metric, iterate=iterate)[metric][0]
        < math.inf
    )


@pytest.mark.parametrize("method", [optax.sgd(0.9), optax.sgd(0.5, momentum=0.7)])
@pytest.mark.parametrize("dropped", [{}, {"second_moment": None}, {"L": None, "L_max": None}])
def test_nor_does_a_run_whose_minimiser_is_on_the_edge(method, dropped):
    problem = problems.quadratic([0.2, 1.0], x0=[1.0, 2.5]).on_ball(1.0, center=[1.5, 2.0])
    every = dataclasses.replace(ProblemClass.of(problem), **dropped)
    options = {"steps": 4, "record": [1, 2, 4], "metrics": ["gap", "gap_of_average", "sq_distance"]}
    run, bounds = (
        jsgd.simulate(problem, method, seeds=1, **options),
        jsgd.worst_case(every, method, **options),
    )
    for name in options["metrics"]:
        assert np.all((run[name].mean <= bounds[name]) & (bounds[name] < np.inf))


def test_a_solver_that_undercuts_is_not_believed(monkeypatch):
    solve = solving._solve_once

    def too_low(*arguments):
        y, unknowns, is_unbounded = solve(*arguments)
        return y * 0.5, unknowns, is_unbounded

    monkeypatch.setattr(solving, "_solve_once", too_low)
    assert worst(SMOOTH, optax.sgd(1.0), 5)["gap"][0] == math.inf


def test_no_change_of_multipliers_passes_for_less_than_the_truth():
    result = worst(SMOOTH, optax.sgd(1.0), 5)
    program = Chains(result.questions["gap"]).program(5, 1)
    y, rng = result.certificates["gap"][0].multipliers, np.random.default_rng(0)
    bounds = [
        checking.checked_bound(program, y * (1 + size * rng.normal(size=len(y))))
        for size in np.geomspace(1e-12, 1e-2, 200)
    ]
    assert 1 / 22 <= min(bounds) < max(bounds) == math.inf
    assert checking.checked_bound(program, np.full_like(y, np.nan)) == math.inf


def test_a_matrix_is_positive_only_clear_of_its_errors():
    def passes(corner, error):
        return checking._are_positive(
            np.array([[[1.0, 1e-8], [1e-8, corner]]]), np.full((1, 2, 2), error)
        )

    assert passes(1.001e-16, 1e-30)
    assert not passes(0.999e-16, 1e-30)
    assert not passes(1.001e-16, 1e-18)


@pytest.mark.parametrize(
    ("method", "reason"),
    [
        (optax.adam(0.1), "not proved linear"),
        (jsgd.svrg(0.1, 3), "the one gradient"),
        (optax.chain(optax.add_decayed_weights(0.1), optax.sgd(0.1)), "weight decay"),
        (optax.stateless(lambda g, x: -g / x.size), "dimension"),
        (optax.stateless(lambda g, x: -g.reshape(1)), "any problem"),
    ],
)
def test_other_methods_are_sent_to_falsify(method, reason):
    with pytest.raises(jsgd.NotExactError, match=f"{reason}.*falsify"):
        worst(SMOOTH, method, 3)


def test_too_large_a_program_is_refused():
    with pytest.raises(ValueError, match="10,000"):
        worst(SMOOTH, optax.sgd(1.0), 10**6)
    with pytest.raises(ValueError, match="too large"):
        jsgd.worst_case(SMOOTH, optax.sgd(1.0), steps=5000, record=range(5000))
