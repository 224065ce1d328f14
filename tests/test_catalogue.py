import dataclasses
import json

import catalogue as page
import numpy as np
import pytest
from helpers import linear_problem
from typer.testing import CliRunner

import jsgd
from jsgd import problems, theorems
from jsgd.cli import app
from jsgd.theorems import CATALOGUE

OUTLINE = ["name", "summary", "setting", "hypotheses", "method", "guarantee", "tightness", "source"]


def test_every_theorem_is_listed_with_one_outline_and_its_page_is_current():
    assert set(CATALOGUE) == set(theorems.__all__) - {"averaging_limit", "sgd_limit"}
    listed = json.loads(CliRunner().invoke(app, "theorems --json").stdout)
    assert [list(outline) for outline in listed] == [OUTLINE] * len(CATALOGUE)
    text = page.PAGE.read_text("utf-8")
    assert text.startswith(page.INTRODUCTION)
    assert [name for name, entry in CATALOGUE.items() if page.statement(entry) not in text] == []


@pytest.mark.slow
def test_every_theorem_holds_and_none_is_vacuous():
    result = CliRunner().invoke(app, "verify --all --json --no-plot", catch_exceptions=False)
    outcomes = [(report["verdict"], report["vacuous"]) for report in json.loads(result.stdout)]
    assert outcomes == [("holds", False)] * len(CATALOGUE)


def short_attack(theorem, name):
    return jsgd.falsify(theorem, CATALOGUE[name].ranges, steps=200, evaluations=30)


@pytest.mark.parametrize("name", CATALOGUE)
@pytest.mark.slow
def test_a_short_attack_finds_nothing_and_would_break_a_lowered_bound(name):
    result = short_attack(CATALOGUE[name], name)
    assert result.outcome == "none found", str(result)
    assert not result.remark

    def lowered(problem, **parameters):
        claim = CATALOGUE[name](problem, **parameters)
        return dataclasses.replace(claim, bound=lambda t: claim.bound(t) * result.tightness / 3)

    assert result.tightness > 0
    assert short_attack(lowered, name).found


# μ = 1, L = 4, s² = 2, R² = 2 and Δ₀ = 2.5; on the ball, D = 4 and G² = 66.
BOWL = problems.quadratic([1.0, 4.0], noise=1.0)
BALL = BOWL.on_ball(2.0)
# μ = 3, each row's μ = 1, L_max = 3, n = 2, σ*² = 2, F* = 0.5, R² = 1 and Δ₀ = 1.5.
ROWS = problems.least_squares([[2**0.5], [2**0.5]], [1.0, -1.0], l2=1.0, x0=[1.0])
COIN = problems.quadratic([1.0], noise=1.0, noise_law="two_point").on_ball(1.0)  # D = G = 2
BY_HAND = [
    (theorems.diminishing_step_gap(BOWL, 2.0, 10.0), 6, 25 / 16),
    (theorems.diminishing_step_unprojected(BOWL, 2.0, 10.0), 6, 20 / 16),
    (theorems.nonconvex_fixed_step(BOWL, 0.1), 10, 5 + 0.8),
    (theorems.nonconvex_diminishing_step(BOWL, 0.2, 1.0), 1, (5 + 8 * 0.05) / 0.3),
    (theorems.window_average(BALL, 0.5, 2), 3, (16 + 33) / 2),
    (theorems.polynomial_average(BALL), 4, 22),
    (theorems.inverse_time_distance(BALL), 3, 66),
    (theorems.suffix_averaging(BALL, 12), 11, 11 * (2 + 2.5 * np.log(2))),
    (theorems.last_iterate_strongly_convex(BALL), 1, 17 * 33 * (1 + np.log(2))),
    (theorems.last_iterate_convex(BALL, 2.0), 3, 70 * (2 + np.log(4))),
    (theorems.expected_smoothness(ROWS, 0.1), 2, 0.49 + 0.4 / 3),
    (theorems.expected_smoothness_convex(ROWS, 0.05), 9, 2 + 0.2),
    (theorems.averaged_least_squares(problems.streaming_regression([3.0], noise=4.0)), 9, 5),
    (theorems.polyak_step(ROWS, 0.1), 2, 0.49 + 1 / 3),
    (theorems.svrg_epochs(ROWS, 1 / 30, 50), 100, 1.5 * (0.25 + 0.25) ** 2),
    (theorems.saga_rate(ROWS), 1, 8 / 9 * (1 + 2 / 3)),
    (theorems.random_reshuffling(ROWS.reshuffled(), 0.1), 2, 0.81 + 0.06),
    (theorems.accelerated(BOWL, 0.25), 2, 3.5 / 4 + 1),
    (theorems.multistage(BOWL, 2), 22, 5 / np.e / 4 + 0.5),
    (theorems.proximal_step(BOWL.with_l1(1.0), 0.25), 1, 2 * 9 / 16 + 0.5 / 1.75),
    (theorems.pl_fixed_step(BOWL, 0.25), 1, 1 + 2.5 * 0.75),
    (theorems.momentum_average(BOWL, 0.1, 0.5), 4, (5 + 2.5) / 5 + 0.2),
    (theorems.linear_decay(BALL, 32), 32, 2),
    (theorems.adagrad_norm(BALL, 2.0), 65, 6),
    (theorems.high_probability(COIN, 0.5, 1 - np.exp(-2)), 15, 0.25 + 1 + 2),
    (theorems.local_steps(BOWL.across(4), 0.05, 6), 1, 1.9 + 0.05 + 0.2),
    (theorems.compressed_steps(BOWL, 1 / 32), 32, 10 + 0.5 + 0.125),
]


@pytest.mark.parametrize(("claim", "step", "bound"), BY_HAND, ids=[c.name for c, *_ in BY_HAND])
def test_bounds_by_hand(claim, step, bound):
    assert claim.bound_at([step])[0] == pytest.approx(bound)


def test_reshuffling_rules_out_every_theorem_that_needs_unbiased_samples():
    problem = linear_problem("logistic")
    assert len(jsgd.applicable_theorems(problem)) > 15
    assert set(jsgd.applicable_theorems(problem.reshuffled())) == {
        "random_reshuffling",
        "pathwise_descent",
    }
    assert (
        "unbiased" in jsgd.verify(theorems.fixed_step(problem.reshuffled(once=True), 0.01)).reason
    )
    with pytest.raises(jsgd.NotExactError, match="fresh"):
        jsgd.expect(ROWS.reshuffled(), jsgd.sgd(0.1), steps=1)


def test_the_applicable_bounds_share_a_figure():
    claims = jsgd.applicable_theorems(linear_problem("sigmoid"))
    assert set(claims) == {
        "nonconvex_fixed_step",
        "nonconvex_diminishing_step",
        "pathwise_descent",
        "compressed_steps",
    }
    (ax,) = claims.plot().axes
    assert len(ax.lines) == 3
    assert "strongly convex" in claims.unmet["fixed_step"][0]


def test_the_stated_tightness_of_two_noise_terms():
    for eta in (0.1, 0.5):
        claim = theorems.expected_smoothness(problems.quadratic([1.0], noise=1.0), eta)
        assert 1 / jsgd.verify(claim, seeds=0).last_ratio[1] == pytest.approx(2 * (2 - eta))
    claim = theorems.averaged_least_squares(
        problems.streaming_regression([1.0, 2.0], noise=1.0, x0=[0, 0])
    )
    assert 1 / jsgd.verify(claim, steps=50_000, seeds=0).last_ratio[1] == pytest.approx(
        3.6, abs=0.1
    )


def test_averaging_approaches_the_polyak_juditsky_limit():
    problem = problems.quadratic([[2.0, 1], [1, 3]], noise=[1, 4]).minibatch(2)
    assert theorems.averaging_limit(problem) == pytest.approx((3 + 8) / 5 / 4)
    method = jsgd.sgd(lambda t: 0.3 / (t + 1) ** 0.6)
    gap = jsgd.expect(problem, method, steps=10**6, metrics="gap_of_average")["gap_of_average"][-1]
    assert 10**6 * gap == pytest.approx(theorems.averaging_limit(problem), rel=0.02)
