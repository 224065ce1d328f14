"""A verdict covers every asserted step, and its report does not mislead."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from helpers import linear_problem, table
from hypothesis import given
from hypothesis import strategies as st

import jsgd
from jsgd import Claim, problems, theorems, verify
from jsgd._drivers.verification import screens
from jsgd._drivers.verification.majorants import majorant
from jsgd._drivers.verification.subject import Subject
from jsgd._linear.recursion import Recursion
from jsgd._stats.betting import Bet
from jsgd._stats.summary import Summary

UNIT = problems.quadratic([1.0], noise=1.0)
BALL = UNIT.on_ball(3.0)


def dipping(step, low, high=1.0):
    return lambda t: np.where(t == step, low, high)


def covered(report):
    runs = [run for runs in report.coverage.values() for run in runs]
    return sorted(step for first, last in runs for step in range(first, last + 1))


@pytest.mark.parametrize("pathwise", [False, True])
def test_a_violation_at_one_unrecorded_step_is_found_and_drawn(pathwise):
    claim = Claim(BALL, jsgd.sgd(0.5), dipping(777, 0.13, 9.0), pathwise=pathwise)  # 1/6 there
    report = verify(claim)
    assert (report.verdict, report.tightest_step) == ("violated", 777)
    assert 777 in report.steps
    assert report.coverage == {"sampled": [[0, 1000]]}


def test_an_exact_curve_is_compared_at_every_step_of_a_long_run():
    claim = Claim(UNIT, jsgd.sgd(0.5), dipping(1_234_567, 0.16))
    assert verify(claim, steps=1_300_000, seeds=0).tightest_step == 1_234_567


def own_loss():
    features, _, labels = table(rows=400)
    return problems.finite_sum(
        lambda x, a: jnp.logaddexp(0, -a @ x),
        features * labels[:, None],
        x0=np.zeros(3),
        constants={"f_star": 0},
    )


@pytest.fixture
def dear(monkeypatch):
    """Small problems count as dear."""
    monkeypatch.setattr(screens, "AFFORDABLE", 3e8)


@pytest.mark.parametrize(
    ("problem", "screen"),
    [
        (linear_problem("logistic", rows=400), "screened by an upper bound"),
        (own_loss(), "screened with"),
    ],
    ids=["built in", "own"],
)
def test_a_dear_metric_is_screened_at_every_step(problem, screen, dear):
    method = jsgd.sgd(0.1)
    truth = jsgd.simulate(problem, method, steps=177, key=1)["gap"].mean[-1]
    report = verify(Claim(problem, method, lambda t: 3.0), steps=200)
    assert (report.verdict, screen in report.covered, screen in str(report)) == (
        "holds",
        True,
        True,
    )
    assert covered(report) == list(range(201))
    false = verify(Claim(problem, method, dipping(177, 0.8 * truth, 3.0)), steps=200)
    assert (false.verdict, false.tightest_step) == ("violated", 177)


@pytest.mark.parametrize(
    ("loss", "metric"),
    [
        ("logistic", "gap_of_average"),
        ("sigmoid", "value"),
        ("huber", "sq_grad_norm"),
        ("hinge", "gap"),
    ],
)
def test_the_upper_bound_is_one(loss, metric):
    claim = Claim(linear_problem(loss), jsgd.sgd(0.3), lambda t: 1.0, metric)
    measured = {"true": metric, "above": majorant(claim, Subject(claim, 0).ensemble, 300)}
    options = {"steps": 300, "seeds": 64, "record": 301, "metrics": measured, "per_seed": True}
    values = jsgd.simulate(claim.problem, claim.method, **options).per_seed
    assert np.all((values["true"] <= values["above"] + 1e-14) & np.isfinite(values["above"]))


def test_a_certificate_needs_one_at_every_screened_step(dear):
    problem = linear_problem("hinge", rows=400).on_ball(1.0)
    assert (
        verify(Claim(problem, jsgd.sgd(0.01), lambda t: 9.0), steps=200).outcome
        == "holds (certified)"
    )
    # Under so vast a limit, a few seeds certify nothing, and all the seeds do.
    loose = Claim(own_loss(), jsgd.sgd(0.01), lambda t: 2.0, limit=lambda t: 300.0)
    assert verify(loose, steps=200).outcome == "holds (empirical)"
    assert verify(loose, steps=20).outcome == "holds (certified)"


def test_every_pass_resumes_from_its_checkpoint(dear, tmp_path, monkeypatch):
    claim = Claim(linear_problem("logistic", rows=400), jsgd.sgd(0.1), lambda t: 3.0)
    first = verify(claim, steps=200, checkpoint=tmp_path / "c")
    assert len(list(tmp_path.iterdir())) > 1
    again = verify(claim, steps=200, checkpoint=tmp_path / "c")
    assert (again.coverage, again.mean.tolist()) == (first.coverage, first.mean.tolist())


@given(st.integers(0, 2**32), st.floats(0.1, 3), st.floats(0.2, 5))
def test_a_summary_brackets_what_the_values_win(seed, spread, level):
    values = np.random.default_rng(seed).lognormal(0, spread, (4, 200))
    levels = np.full(4, level)
    for bet in (Bet.above(levels), Bet.below(levels, values.max(axis=1) + level)):
        least, most = bet.wealth_range(Summary.of(values))
        won = bet.wealth(values).logs
        assert np.all((least.logs <= won + 1e-8) & (won <= most.logs + 1e-8))


def test_a_heavy_tailed_violation_is_played_out():
    problem = problems.quadratic([1.0], noise=1.0, noise_law=problems.student_t(2.5))
    claim = Claim(problem, jsgd.sgd(0.5), dipping(77, 0.05, 1e3))
    assert verify(claim, steps=100, exact=False).outcome == "violated (certified)"


def heavy(degrees):
    return problems.quadratic([1.0], noise=1e-4, noise_law=problems.student_t(degrees))


@pytest.mark.parametrize(
    ("problem", "metric"),
    [
        (heavy(2), "gap"),
        (heavy(3.5), lambda x, _: x[0] ** 4),
        (
            problems.two_sided(slope=(1, 1), noise=1e-4, noise_law=problems.student_t(2)),
            "sq_distance",
        ),
    ],
)
def test_a_mean_that_is_infinite_never_holds(problem, metric):
    report = verify(Claim(problem, jsgd.sgd(0.001), lambda t: 2.0, metric), steps=50)
    assert (report.verdict, "infinite" in report.reason) == ("inconclusive", True)


def test_clipping_or_a_ball_makes_that_mean_finite():
    clipped = optax.chain(optax.clip(2.0), optax.sgd(0.01))
    assert verify(Claim(heavy(2), clipped, lambda t: 0.99**t + 0.01), steps=100)
    assert verify(Claim(heavy(2).on_ball(1.0), jsgd.sgd(0.01), lambda t: 0.99**t + 0.1), steps=100)


def test_tightness_starts_once_the_metric_has_moved():
    quiet = problems.quadratic([1.0])
    report = verify(Claim(quiet, jsgd.sgd(0.01), lambda t: 0.5 * 0.99**t), seeds=0)
    assert (report.tightest_step, report.tightness) == (35, pytest.approx(0.99**35))
    still = verify(Claim(quiet, jsgd.sgd(1e-9), lambda t: 0.5), seeds=0)
    assert (np.isnan(still.tightness), "neither halved" in str(still)) == (True, True)


@pytest.mark.parametrize("exact", [True, False])
def test_a_ratio_that_is_still_rising_is_named(exact):
    rising = Claim(UNIT, jsgd.sgd(0.1), lambda t: 100 / (t + 1))
    assert "still rising" in str(verify(rising, exact=exact))
    assert "rising" not in str(verify(Claim(UNIT, jsgd.sgd(0.1), lambda t: 1.0), exact=exact))


def test_a_supplied_limit_is_named_and_a_proved_one_is_not():
    claim = Claim(UNIT, jsgd.sgd(0.5), lambda t: 2.0, limit=lambda t: 20.0)
    assert "limit= that was supplied" in str(verify(claim, steps=20, exact=False))
    refuted = verify(dataclasses.replace(claim, limit=lambda t: 0.6), steps=20, exact=False)
    assert (refuted.evidence, "refute the limit" in str(refuted)) == ("empirical", True)
    ours = theorems.diminishing_step(BALL, 1.0)
    assert (verify(ours, steps=20).evidence, ours.limit_is_supplied) == ("certified", False)
    assert dataclasses.replace(ours, method=jsgd.sgd(0.1)).limit_is_supplied


@pytest.mark.parametrize("noise", [0.0, 0.01])
def test_a_measured_point_outside_the_domain_is_named(noise):
    problem = problems.quadratic([1.0], noise=noise, x_star=[3.0], x0=[0.0]).on_ball(1.0)
    claim = Claim(problem, jsgd.nesterov(0.1, 0.5), lambda t: 3.0, iterate=jsgd.nesterov_iterate)
    report = verify(claim, steps=50)
    assert "outside the domain" in str(report)
    assert report.mean[-1] == pytest.approx(1.8**2 / 2 - 2, rel=0.01)  # it rests at x = 1.2


def test_seeds_that_contradict_the_exact_curve_stop_it_from_holding(monkeypatch):
    curves = Recursion.curves
    monkeypatch.setattr(Recursion, "curves", lambda *a: {"gap": curves(*a)["gap"] / 2})
    report = verify(Claim(UNIT, jsgd.sgd(0.5), lambda t: 0.3 * 0.5**t + 0.1), steps=50)
    assert (report.verdict, "beyond any chance" in report.reason) == ("inconclusive", True)


def test_the_remedy_for_an_indicator_works():
    def is_far(x, state):
        return jnp.abs(x[0]) > 2.5

    claim = Claim(UNIT, jsgd.sgd(0.1), lambda t: 0.05, lambda x, s: 1.0 * is_far(x, s))
    reason = verify(claim, steps=50).reason
    assert ("limit=" in reason, "more seeds" in reason) == (True, False)
    limited = dataclasses.replace(claim, limit=lambda t: 1)
    assert verify(limited, steps=50).outcome == "holds (certified)"
    assert (
        verify(dataclasses.replace(claim, metric=is_far), steps=50).outcome == "holds (certified)"
    )
    rare = dataclasses.replace(limited, bound=lambda t: 2e-4)
    seeds = verify(rare, steps=50).reason.split("About ")[1].split()[0]
    assert verify(rare, steps=50, seeds=int(seeds.replace(",", ""))).evidence == "certified"


def test_the_guard_on_the_mean_watches_only_asserted_steps():
    beyond = lambda x, _: jnp.maximum(x[0] - 0.05, 0)  # noqa: E731
    claim = Claim(UNIT.starting_at([0.0]), jsgd.sgd(0.01), lambda t: 0.5, beyond, at=[1000])
    assert verify(claim)


def test_the_remedy_for_a_run_that_converges_works():
    claim = Claim(problems.streaming_regression([1.0]), jsgd.sgd(0.3), lambda t: 1.0)
    reason = verify(claim, steps=300, exact=False).reason
    steps = int(reason.split("fewer than ")[1].split()[0]) - 1
    assert verify(claim, steps=steps, exact=False)


def test_coverage_is_saved(tmp_path):
    report = verify(Claim(UNIT, jsgd.sgd(0.5), lambda t: 1.0, at=[3, 4, 9]), key=jax.random.key(1))
    report.save(tmp_path / "report")
    assert jsgd.load(tmp_path / "report").coverage == {"exact": [[3, 4], [9, 9]]}
