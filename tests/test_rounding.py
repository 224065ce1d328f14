"""Rounding may withhold a verdict, and never gives one."""

import decimal
import fractions

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import verdicts
from hypothesis import given
from hypothesis import strategies as st

import jsgd
from jsgd import Claim, problems, theorems, verify
from jsgd.transforms.projection import onto_ball

UNIT = problems.quadratic([1.0], noise=1.0)
QUIET = problems.quadratic([1.0])
BOTH_WAYS = pytest.mark.parametrize("exact", [True, False], ids=["recursion", "run"])


@pytest.mark.parametrize("number", range(16))
@pytest.mark.slow
def test_random_claims_get_no_wrong_verdict(number):
    """A false alarm needs a sampled mean that is 5% low or 20% high, far rarer than α = 0.05."""
    assert verdicts.trial(number)[1] == []


@BOTH_WAYS
def test_a_float32_schedule_does_not_raise_the_rounding_level(exact):
    problem = problems.quadratic([1.0], noise=0.04, x_star=[1e3])  # E e² = 0.04/t
    claim = Claim(problem, optax.sgd(lambda t: 1 / (t + 1)), lambda t: 0.97**t, "sq_distance")
    assert verify(claim, exact=exact).verdict == "violated"


@pytest.mark.parametrize(
    ("bound", "verdict"), [(0.004, "violated"), (0.048, "inconclusive"), (0.07, "holds")]
)
def test_bfloat16_state_widens_nothing_and_hides_no_real_excess(bound, verdict):
    method = optax.sgd(0.1, momentum=0.5, accumulator_dtype=jnp.bfloat16)  # the floor is 0.0517
    report = verify(Claim(UNIT.starting_at([0.0]), method, lambda t: bound, at=[1000]))
    assert report.verdict == verdict


def test_the_widening_is_capped():
    def claim(factor):
        rate = np.float32(1 - 2.0**-12)
        return Claim(QUIET, jsgd.sgd(2.0**-12), lambda t: factor * rate ** (2 * t) / 2, at=[10_000])

    outcomes = [verify(claim(factor), seeds=0).verdict for factor in (0.9995, 0.998, 0.9)]
    assert outcomes == ["holds", "inconclusive", "violated"]


@pytest.mark.parametrize("problem", [QUIET, QUIET.on_ball(2.0)], ids=["recursion", "run"])
@pytest.mark.parametrize("hide", [jnp.asarray, np.float32, float], ids=["jax", "numpy", "float"])
def test_a_tight_bound_from_float32_numbers_holds(hide, problem):
    eta = jnp.float32(0.1)
    rate = hide(1 - eta)
    claim = Claim(problem, jsgd.sgd(eta), lambda t: rate ** (2 * t), "sq_distance")
    report = verify(claim, steps=200)
    assert (report.verdict, "float32" in str(report)) == ("holds", True)


@BOTH_WAYS
@given(st.floats(0.1, 10), st.floats(-10, 10))
def test_a_step_that_lands_on_the_minimiser_is_no_violation(exact, h, x0):
    method = jsgd.sgd(lambda t: 1 / (h * (t + 1)))
    claim = Claim(problems.quadratic([h], x0=[x0]), method, lambda t: (t == 0) * x0**2 * h)
    assert verify(claim, steps=20, seeds=4, exact=exact).verdict != "violated"


@given(st.floats(0.1, 10), st.floats(-1e3, 1e3))
def test_cancellation_in_the_noise_of_rows_is_no_violation(a, x_star):
    problem = problems.least_squares([[a], [-a]], [a * x_star, -a * x_star], x0=[1.0])
    claim = Claim(problem, jsgd.sgd(1 / a**2), lambda t: 0.0, "sq_distance", at=[1, 2, 9])
    assert verify(claim, seeds=0).verdict != "violated"


def test_rounding_into_a_slow_direction_is_no_violation():
    problem = problems.quadratic([[1.3, 1.2], [1.2, 1.3]], x0=[0.7, 0.7], x_star=[0.1, 0.1])
    claim = Claim(problem, jsgd.sgd(0.2), lambda t: 0.72 * 0.25**t, "sq_distance")
    assert verify(claim, seeds=0).verdict == "holds"


@pytest.mark.parametrize("library", [jsgd, optax], ids=["jsgd", "optax"])
def test_the_recursion_sees_a_violation_at_any_depth(library):
    method = library.sgd(lambda t: 0.1 + 0 / (t + 1))
    claim = Claim(QUIET, method, lambda t: np.where(t == 900, 0.8, 2) * 0.81**t, "sq_distance")
    assert verify(claim).outcome == "violated (exact)"


def test_powers_of_two_are_not_taken_for_float32():
    report = verify(Claim(UNIT, jsgd.sgd(0.5), lambda t: 0.5**t + 0.125), seeds=0)
    assert (report.verdict, "float32" in str(report)) == ("violated", False)


def test_a_closed_form_that_cancels_holds():
    eta = 1e-6
    floor = eta / (2 - eta)
    claim = Claim(
        UNIT.starting_at([0.0]),
        jsgd.sgd(eta),
        lambda t: floor * (1 - (1 - eta) ** (2 * t)),
        "sq_distance",
    )
    assert verify(claim, seeds=0).verdict == "holds"


def test_the_running_mean_of_saga_is_no_violation():
    rows = [[1.0], [-1.1], [0.7], [1.0], [-1.1], [0.7]]
    problem = problems.least_squares(rows, [1e7, 2e7, 3e7, -1e7, -2e7, -3e7], l2=1.0, x0=[1.0])
    assert verify(theorems.saga_rate(problem), steps=3000).verdict != "violated"


def test_a_users_metric_that_stalls_is_no_violation():
    problem = problems.quadratic([1.0], x0=[2.0], x_star=[1.0])
    for metric in (lambda x, _: (x[0] - 1) ** 2, lambda x, _: (x[0] - 1) ** 2 + 0.3 - 0.1 - 0.2):
        assert verify(Claim(problem, jsgd.sgd(0.1), lambda t: 0.9**t, metric)).verdict != "violated"


def test_a_minimiser_solved_in_float32_is_no_violation():
    data = np.array([0.1, 0.2, 0.7])
    problem = problems.finite_sum(
        lambda x, a: (x - a) ** 2 / 2, data, x0=1.0, x_star=jnp.asarray(data).mean()
    )
    claim = Claim(problem.full_batch(), jsgd.sgd(0.5), lambda t: 0.3**t, "sq_distance")
    assert verify(claim, steps=100).verdict == "holds"


def test_a_run_that_is_all_rounding_does_not_hold():
    problem = problems.quadratic([1.0], noise=1.0, x_star=[1e13]).on_ball(1e3, center=[1e13])
    claim = Claim(problem, jsgd.sgd(0.1), lambda t: 0.99**t + 1e-3, "sq_distance")
    assert verify(claim).verdict != "holds"


@BOTH_WAYS
def test_weights_that_overflow_are_no_violation_and_the_remedy_works(exact):
    claim = Claim(UNIT, jsgd.sgd(0.3), lambda t: 9.0, "gap_of_average", average=lambda t: 2.0**t)
    report = verify(claim, steps=1100, exact=exact)
    assert (report.verdict, "fewer than 1023 steps" in report.reason) == ("inconclusive", True)
    assert verify(claim, steps=1022, exact=exact)


def test_an_overflow_is_a_violation_only_if_the_mean_stays_vast():
    diverging = Claim(UNIT, jsgd.sgd(3.0), lambda t: 1.0, at=[5000])
    assert verify(diverging, seeds=0).verdict == "violated"
    returning = jsgd.sgd(lambda t: jnp.where(t < 600, 3.0, 0.5))  # 4⁶⁰⁰, and back to 1/6
    assert verify(Claim(UNIT, returning, lambda t: 1.0, at=[5000]), seeds=0).verdict != "violated"


@given(st.floats(1e-3, 1e3), st.floats(-1e3, 1e3), st.floats(-2, 2), st.booleans())
def test_a_projection_lands_inside(radius, center, excess, is_right):
    x = center + (2 * is_right - 1) * radius * (1 + 1e-16 * 1e8 ** (excess + 1))
    with jax.enable_x64(True):
        landed = float(onto_ball(jnp.array(x), radius, jnp.array(center)))
        box = jsgd.project(lambda x: jnp.minimum(x, center))
        clipped = center - radius + float(box.update(2 * radius, (), jnp.array(center - radius))[0])
    assert abs(fractions.Fraction(landed) - fractions.Fraction(center)) <= radius
    assert landed == pytest.approx(np.clip(x, center - radius, center + radius), abs=1e-11)
    assert center - 1e-12 <= clipped <= center


def test_a_kink_on_the_edge_of_the_domain():
    problem = problems.two_sided(slope=(50.0, 1.0), x0=1.0).on_ball(1.0, center=1.0)
    assert verify(theorems.weighted_average(problem, jsgd.schedules.inverse_sqrt(1 / 3)))


@given(st.integers(0, 2**32), st.sampled_from([0.0, 1e-2]))
def test_least_squares_on_columns_of_any_scale(seed, l2):
    rng = np.random.default_rng(seed)
    unit = rng.normal(size=(30, 2)) + np.array([rng.choice([0, 100]), 0])
    features, targets = unit * 10 ** rng.uniform(-9, 12, 2), unit[:, 1] + rng.normal(size=30)
    with decimal.localcontext(prec=120):
        A, y = (np.vectorize(decimal.Decimal)(array) for array in (features, targets))
        (a, b), (_, c) = A.T @ A / 30 + decimal.Decimal(l2) * np.eye(2, dtype=int)
        p, q = A.T @ y / 30
        x = np.array([c * p - b * q, a * q - b * p]) / (a * c - b * b)
        fall = (p * x[0] + q * x[1]) / 2
        truth = [y @ y / 60 - fall, fall, (a + c - ((a - c) ** 2 + 4 * b * b).sqrt()) / 2, *x]
    k = problems.least_squares(features, targets, l2=l2).constants
    found = [k.f_star, k.initial_gap, k.mu, *k.x_star]
    np.testing.assert_allclose(found, np.array(truth, float), rtol=1e-8)


@pytest.mark.parametrize("name", ["logistic", "hinge", "absolute", "huber"])
def test_the_minimum_does_not_depend_on_the_columns_units(name):
    rng = np.random.default_rng(0)
    plain = np.column_stack([rng.normal(size=(200, 2)), np.ones(200)])
    labels = np.sign(plain.sum(axis=1) + 2 * rng.normal(size=200))
    scaled = plain * [1e9, 1e-9, 1] + [1.7e12, 0, 0]
    minima = [getattr(problems, name)(A, labels).constants.f_star for A in (plain, scaled)]
    assert minima[1] == pytest.approx(minima[0], rel=1e-9)


def test_separable_labels_give_the_hinge_loss_a_minimum_of_zero():
    features, labels = jsgd.datasets.load("breast_cancer")
    lower, upper = problems.hinge(features, labels).constants.optimum[1:3]
    assert -1e-12 < lower <= 0 <= upper < 1e-12


def test_other_constants_on_graded_columns():
    assert problems.quadratic([[1e18, 0.5], [0.5, 1e-18]]).constants.mu == pytest.approx(
        7.5e-19, rel=1e-12, abs=0
    )
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(50, 2)) * [1e8, 1], rng.normal(size=50)
    assert problems.least_squares(features, targets).importance_sampled().constants.variance is None


@pytest.mark.parametrize(
    "features",
    [
        np.random.default_rng(0).normal(size=(40, 2))[:, [0, 0, 1]] * [1e8, 1e8, 1e-9],
        np.vander(np.linspace(1980, 2020, 40), 8),
        np.vander(np.linspace(0, 1, 40), 22),
        np.vstack([np.random.default_rng(0).normal(size=(39, 2)), [1e20, 1e20]]),
    ],
    ids=["copies", "years", "powers", "sentinel"],
)
@pytest.mark.parametrize("name", ["least_squares", "huber"])
def test_a_minimum_that_float64_cannot_find_is_unknown_or_right(features, name):
    targets = np.random.default_rng(1).normal(size=40)
    problem = getattr(problems, name)(
        features, targets, **({"delta": 1e3} if name == "huber" else {})
    )
    if (found := problem.constants.f_star) is not None:
        assert found == pytest.approx(least_mean_square(features, targets) / 2, rel=1e-6)
        return
    with pytest.raises(ValueError, match="Standardise"):
        verify(Claim(problem, jsgd.sgd(1e-60), lambda t: 1.0))
    assert jsgd.simulate(problem, jsgd.sgd(1e-60), steps=1, seeds=1)["value"].mean[
        0
    ] == pytest.approx(np.mean(targets**2) / 2)


def least_mean_square(features, targets):
    """By Gram–Schmidt in 200 digits."""
    with decimal.localcontext(prec=200):
        *columns, residual = np.vectorize(decimal.Decimal)(np.column_stack([features, targets]).T)
        while columns:
            a = columns.pop()
            if a @ a > 1e-200:
                *columns, residual = (b - (a @ b) / (a @ a) * a for b in [*columns, residual])
        return float(residual @ residual) / len(targets)


@pytest.mark.parametrize("offset", [1e4, 1e8])
def test_a_difference_in_a_users_metric_is_no_violation(offset):
    claim = Claim(
        QUIET, jsgd.sgd(0.1), lambda t: 0.51 * 0.81**t, lambda x, _: (offset + x @ x / 2) - offset
    )
    assert verify(claim, steps=300).verdict != "violated"


def test_a_gap_that_rounds_to_zero_is_left_out_and_not_passed():
    problem = problems.stochastic(
        jax.random.normal,
        x0=1.0,
        grad=lambda x, z: x + 1e-4 * z,
        value=lambda x: 1e10 + x**2 / 2,
        constants={"f_star": 1e10},
    )
    report = verify(Claim(problem, jsgd.sgd(0.1), lambda t: 0.6 * 0.82**t), steps=300)
    assert not report or report.coverage["left out"][-1][1] == 300


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_separability_does_not_depend_on_scale(unit):
    rows = unit * np.array([[1], [3], [1e-10]])
    assert problems.logistic(rows, [1, 1, 0]).constants.f_star == pytest.approx(np.log(2) / 3)
    with pytest.raises(problems.NoMinimiserError):
        _ = problems.logistic(rows, [1, 1, 1]).constants.f_star
