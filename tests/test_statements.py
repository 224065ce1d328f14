"""Claims with a probability, and one-step inequalities. Each verdict here has α = 0.05 or less,
and each true claim has room, so that a fresh key would fail one in 10,000 runs or fewer."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import scipy.stats
from helpers import assert_fit_for_a_paper, in_computer_modern

import jsgd
from jsgd import Claim, OneStep, problems

# With a step of 1, each x is a fresh standard normal.
FRESH = problems.quadratic([1.0], noise=1.0, x0=[0.0])


def tail(level, probability, **options):
    """The bound that x² passes with the chance `level`."""
    bound = scipy.stats.chi2.ppf(level, 1)
    return Claim(
        FRESH, jsgd.sgd(1.0), lambda t: bound, "sq_distance", probability=probability, **options
    )


@pytest.mark.parametrize(
    ("level", "options", "outcome"),
    [
        (0.998, {}, "holds (certified)"),
        (0.97, {}, "violated (certified)"),
        (0.99, {}, "inconclusive"),
        (0.998, {"simultaneous": True}, "violated (certified)"),
        (0.9999, {"simultaneous": True}, "holds (certified)"),
        (0.998, {"simultaneous": True, "at": [7]}, "holds (certified)"),
    ],
)
def test_a_chi_squared_tail(level, options, outcome):
    assert jsgd.verify(tail(level, 0.99, **options), steps=20).outcome == outcome


def test_a_small_delta_says_how_many_seeds_it_needs():
    claim = tail(1 - 1e-12, 1 - 1e-4)
    assert "at least 29956 seeds" in jsgd.verify(claim, steps=2).reason
    assert jsgd.verify(claim, steps=2, seeds=29_955).verdict == "inconclusive"
    assert jsgd.verify(claim, steps=2, seeds=29_956).outcome == "holds (certified)"


def test_the_quantile_is_in_its_band_and_is_drawn_and_saved(tmp_path):
    report = jsgd.verify(tail(0.999, 0.9), steps=50, alpha=1e-4)
    truth = scipy.stats.chi2.ppf(0.9, 1)
    assert np.all((report.lower[1:] < truth) & (truth < report.upper[1:]))
    np.testing.assert_allclose(report.quantile[1:], truth, rtol=0.15)
    report.save(tmp_path / "r")
    assert jsgd.load(tmp_path / "r").to_json() == report.to_json()
    with in_computer_modern():
        ax = report.plot()
        assert_fit_for_a_paper(ax.figure)
    assert "0.9 quantile of 4096 seeds" in ax.get_legend_handles_labels()[1]


def test_nan_never_passes_and_never_violates():
    claim = Claim(
        FRESH, jsgd.sgd(1.0), lambda t: 99.0, lambda x, s: jnp.sqrt(x[0]), probability=0.9
    )
    assert "NaN" in jsgd.verify(claim, steps=3).reason


def test_without_noise_a_probability_is_decided_exactly():
    claim = Claim(problems.quadratic([1.0]), jsgd.sgd(0.5), lambda t: 0.1, at=[1], probability=0.9)
    assert jsgd.verify(claim).outcome == "violated (exact)"


@pytest.mark.parametrize(
    "options", [{"probability": 1}, {"probability": 95}, {"simultaneous": True}]
)
def test_a_bad_probability_is_refused(options):
    with pytest.raises(ValueError, match="probability"):
        Claim(FRESH, jsgd.sgd(1.0), lambda t: 1.0, **options)


def test_falsify_breaks_a_gaussian_tail_that_assumes_only_a_variance():
    def theorem(problem, step_size):
        k = problem.constants
        if not (k.mu and k.L and k.variance and problem.unconstrained and step_size * k.L <= 1):
            return None
        floor = 12 * step_size * k.variance / k.mu
        bound = lambda t: 2 * (1 - step_size * k.mu) ** t * k.initial_distance**2 + floor  # noqa: E731
        return Claim(problem, jsgd.sgd(step_size), bound, "sq_distance", probability=0.99)

    result = jsgd.falsify(
        theorem, {"step_size": (0.01, 30)}, families="piecewise_quadratic", steps=20
    )
    assert result.found
    assert result.report.outcome == "violated (certified)"


def test_prove_uses_markovs_inequality():
    every = jsgd.ProblemClass(mu=1.0, L=1.0, variance=1.0, initial_distance=0.0)
    for bound, verdict in ((101.0, "proved"), (99.0, "unproved")):
        claim = Claim(every, jsgd.sgd(1.0), lambda t, b=bound: b, "sq_distance", probability=0.99)
        assert jsgd.prove(claim, steps=3).verdict == verdict


def contraction(problem, step_size, noise=1.0, shift=0.0):
    """E‖e⁺‖² ≤ (1 − ημ)²‖e‖² + η²·Var g, which is an equality if μ = L."""
    k = problem.constants
    if not (k.mu and k.L and k.variance is not None and step_size * k.L <= 1):
        return None

    def V(x, state, t):
        return jnp.sum((x - k.x_star) ** 2) - shift

    def bound(x, state, t):
        before = (1 - step_size * k.mu) ** 2 * (V(x, state, t) + shift)
        return before + noise * step_size**2 * k.variance - shift

    return OneStep(problem, jsgd.sgd(step_size), bound, V)


SPHERE = problems.quadratic([2.0, 2.0], noise=1.0)
ROWS = problems.quadratic_sum(np.ones((5, 1)), np.arange(5.0)[:, None] ** 2)
EQUALITIES = {
    "Gaussian": SPHERE.minibatch(3),
    "heavy tails": problems.quadratic([2.0], noise=1.0, noise_law=problems.student_t(3)),
    "skewed": problems.quadratic([2.0], noise=1.0, noise_law=problems.discrete([0, 1], [0.9, 0.1])),
    "rows": ROWS.minibatch(2),
    "subsets": ROWS.minibatch(2, replace=False),
}


@pytest.mark.parametrize("name", EQUALITIES)
@pytest.mark.parametrize("shift", [0.0, 50.0])
def test_an_equality_holds_and_a_thousandth_less_is_violated(name, shift):
    problem = EQUALITIES[name]
    report = jsgd.verify(contraction(problem, 0.2, shift=shift), steps=40)
    assert report.verdict == "holds"
    assert report.coverage == {"exact": [[0, 40]]}
    assert (
        jsgd.verify(contraction(problem, 0.2, 0.999, shift), steps=40).outcome == "violated (exact)"
    )


def test_workers_and_importance_weights_are_enumerated():
    assert jsgd.verify(contraction(ROWS.across(2), 0.2, 0.5), steps=5)
    assert not jsgd.verify(contraction(ROWS.across(2), 0.2, 0.499), steps=5)
    for problem in (ROWS.importance_sampled([1, 2, 3, 4, 5]), ROWS.across([0, 0, 1, 1, 1])):
        for sign in (1, -1):
            line = OneStep(
                problem,
                jsgd.sgd(0.5),
                lambda x, s, t, sign=sign: sign * (x[0] + 6) / 2,
                lambda x, s, t, sign=sign: sign * x[0],
            )
            assert jsgd.verify(line, steps=5)


def test_where_outcomes_are_many_they_are_sampled():
    problem = SPHERE.on_ball(5.0)
    outcomes = [jsgd.verify(contraction(problem, 0.4, c), steps=9).outcome for c in (0.8, 1, 1.5)]
    assert outcomes == ["violated (empirical)", "inconclusive", "holds (empirical)"]


def test_a_line_that_fails_at_one_step_is_named():
    line = OneStep(
        ROWS,
        optax.sgd(0.1, momentum=0.5),
        lambda x, state, t: jnp.where(t == 437, -1e6, 1e6),
        lambda x, state, t: state[0].trace[0] + t,
    )
    assert jsgd.verify(line).reason.startswith("At step 437 of seed")


def test_the_methods_own_draws_are_fresh():
    def noisy(grads, state, params, *, key, **extra):
        return jax.random.normal(key, params.shape) - params, state

    methods = [
        optax.GradientTransformation(lambda x: (), noisy),
        optax.chain(optax.add_noise(1.0, 0.0, key=0), jsgd.sgd(1.0)),
    ]
    for method in methods:
        for bound, verdict in ((1.1, "holds"), (0.9, "violated")):
            line = OneStep(
                FRESH.full_batch(), method, lambda x, s, t, b=bound: b, lambda x, s, t: x @ x
            )
            assert jsgd.verify(line, steps=3, seeds=4).verdict == verdict


def test_the_coin_of_loopless_svrg_is_not_part_of_the_past():
    def bound(x, state, t):
        return 0.25 * x[0] + 0.75 * state.anchor[0] + 0.05

    line = OneStep(ROWS, jsgd.loopless_svrg(0.1, 0.25), bound, lambda x, s, t: s.anchor[0])
    assert jsgd.verify(line, steps=6, seeds=4)


def test_converged_runs_give_no_violation():
    problem = problems.least_squares([[1.0, 0], [0, 2], [1, 1]], [100.0, 7, -3]).full_batch()
    k = problem.constants

    def gap(x, state, t):
        return problem.value(x) - k.f_star

    line = OneStep(problem, jsgd.sgd(1 / k.L), lambda *now: (1 - k.mu / k.L) * gap(*now), gap)
    assert jsgd.verify(line, steps=500)


def test_an_epoch_is_refused():
    with pytest.raises(ValueError, match="fresh samples"):
        jsgd.verify(contraction(ROWS.reshuffled(), 0.1))


@pytest.mark.slow
def test_falsify_searches_the_states():
    ranges = {"step_size": (0.01, 10), "noise": [0.9]}
    result = jsgd.falsify(contraction, ranges, steps=20, evaluations=100)
    assert result.found
    exec(
        re.sub("from .*", "", result.code),
        {"contraction": contraction},
    )
    assert not jsgd.falsify(
        contraction, ranges | {"noise": [1.0]}, families="quadratic", evaluations=60
    )


def test_a_line_with_no_mean_or_a_vast_constant_does_not_hold():
    heavy = problems.quadratic([1.0], noise=1.0, noise_law=problems.student_t(3.9))
    line = OneStep(
        heavy, jsgd.sgd(0.01), lambda x, s, t: (x @ x) ** 2 + 1, lambda x, s: (x @ x) ** 2
    )
    assert "no mean" in jsgd.verify(line, steps=2).reason
    line = OneStep(FRESH, jsgd.sgd(0.5), lambda x, s, t: x @ x / 4 + 1e9, lambda x, s: x @ x + 1e9)
    assert jsgd.verify(line, steps=2).verdict == "violated"


def test_a_probability_may_be_about_a_negative_metric():
    problem = problems.quadratic([1.0], x0=[-1.0])
    assert jsgd.verify(
        Claim(problem, jsgd.sgd(0.5), lambda t: 5.0, lambda x, s: x[0], probability=0.9)
    )
