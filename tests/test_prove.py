import dataclasses
import json
import math

import clarabel
import numpy as np
import optax
import pytest
from planted import PLANTED
from typer.testing import CliRunner

import jsgd
from jsgd import Claim, ProblemClass, problems, theorems
from jsgd._drivers.proof.ranges import usual_ranges
from jsgd.cli import app
from jsgd.theorems import CATALOGUE

EXACT = {"variance": 0.0, "initial_distance": 1.0}
NOISY = ProblemClass(mu=0.1, L=1.0, variance=1.0, initial_gap=1.0, initial_distance=1.0)
OUT_OF_REACH = {
    "averaged_least_squares", "distance_lemma", "expected_descent", "pathwise_descent",
    "polyak_step", "random_reshuffling", "saga_rate", "svrg_epochs", "adagrad_norm",
    "compressed_steps", "local_steps", "high_probability",
}  # fmt: skip
SHORT = {"horizon": (2, 12), "first_stage": (1, 8)}


@pytest.mark.parametrize("name", sorted(CATALOGUE.keys() - OUT_OF_REACH))
def test_the_catalogue_is_proved(name):
    ranges = {k: SHORT.get(k, v) for k, v in usual_ranges(CATALOGUE[name]).items()}
    proof = jsgd.prove(CATALOGUE[name], ranges, steps=12, points=2)
    assert [point["verdict"] for point in proof.points] == ["proved"] * 2, str(proof)
    assert "not between them" in proof.outcome
    assert proof.check()


@pytest.mark.parametrize("name", PLANTED)
def test_no_planted_error_is_proved_at_its_witnesss_constants(name, x64):
    theorem, _, witness, parameters = PLANTED[name]
    claim = theorem(witness, **parameters)
    report = jsgd.verify(claim, seeds=0)
    first = int(report.steps[np.argmax(report.exact > 1.001 * report.bound)])
    on_class = dataclasses.replace(claim, problem=ProblemClass.of(witness), at=[first])
    proof = jsgd.prove(on_class)
    assert proof.verdict in ("refuted", "unproved")
    assert proof.worst[0] >= report.exact[report.steps == first][0] * (1 - 1e-9)


FALSE = {
    "Huber": (ProblemClass(L=1.0, **EXACT), 1.0, "gap", 5, 1 / 44, 1 / 22),
    "a polyhedron": (
        ProblemClass(second_moment=1.0, initial_distance=1.0),
        8**-0.5,
        "gap",
        8,
        8**-0.5,
        0.575487,
    ),
    "nine eighths": (
        ProblemClass(mu=1.0, second_moment=1.0, projected=True),
        jsgd.schedules.inverse_time(2.0),
        "sq_distance",
        2,
        8 / 9,
        1.0,
    ),
    "noise": (NOISY, 0.5, "sq_distance", 1, 1.1, 0.95**2 + 0.25),
    "noise that grows": (
        ProblemClass(mu=1.0, L=1.0, sigma2=0.0, c=3.0, initial_distance=1.0),
        0.5,
        "sq_distance",
        1,
        0.5,
        0.75,
    ),
    "not convex": (
        ProblemClass(convex=False, L=1.0, variance=0.0, initial_gap=1.0),
        1.0,
        "gap",
        3,
        0.9,
        1.0,
    ),
}


@pytest.mark.parametrize("name", FALSE)
def test_a_refutation_is_a_problem_of_the_class_whose_code_runs(name):
    every, step_size, metric, step, bound, truth = FALSE[name]
    claim = Claim(every, jsgd.sgd(step_size), lambda t: bound, metric, at=[step])
    proof = jsgd.prove(claim)
    assert (proof.verdict, proof.check(), every.lacks(proof.problem)) == ("refuted", False, [])
    reports = []
    exec(proof.code, {"claim": claim, "print": reports.append})
    assert reports[0].outcome == "violated (exact)"
    assert reports[0].exact[-1] == pytest.approx(truth, rel=0.02)


def test_a_true_bound_beyond_the_programs_is_unproved_and_not_refuted():
    proof = jsgd.prove(Claim(NOISY, optax.sgd(0.5), lambda t: 0.33, at=[8]))
    assert (proof.verdict, proof.ratio > 1) == ("unproved", True)


def test_the_steps_that_are_covered_include_a_dip():
    every = ProblemClass(L=1.0, **EXACT)
    proof = jsgd.prove(Claim(every, optax.sgd(1.0), lambda t: 2 / (4 * t + 2)), steps=300)
    assert proof.verdict == "proved"
    assert {*range(51), 300} < set(proof.steps.tolist())
    assert "factor of 2 " in str(proof)
    dipping = Claim(every, optax.sgd(1.0), lambda t: np.where(t == 137, 0.9, 2) / (4 * t + 2))
    assert jsgd.prove(dipping, steps=300).verdict == "refuted"


@pytest.mark.parametrize("step_size", [0.5, 1.9])
def test_the_potential_has_the_known_rate_and_floor(step_size):
    potential = jsgd.prove(
        Claim(NOISY, optax.sgd(step_size), lambda t: 1e3, "sq_distance"), steps=30
    ).potential
    rate = max(abs(1 - 0.1 * step_size), abs(1 - step_size)) ** 2
    assert list(potential.terms) == ["‖x − x*‖²"]
    assert rate <= potential.rate <= rate + 1e-3
    assert 1 <= potential.floor / (step_size**2 / (1 - rate)) <= 1.002


def test_there_is_no_potential_for_a_cycle_or_a_schedule():
    every = ProblemClass(mu=0.04, L=1.0, **EXACT)
    late = jsgd.sgd(jsgd.schedules.in_stages([1.0, 9.0], [5000, 1]))
    for method in (jsgd.heavy_ball(4 / 1.44, (0.8 / 1.2) ** 2), late):
        proof = jsgd.prove(Claim(every, method, lambda t: 1e6, "sq_distance"), steps=4)
        assert (proof.verdict, proof.potential) == ("proved", None)


def test_a_saved_proof_is_checked_without_the_solver(tmp_path, monkeypatch):
    jsgd.prove(theorems.fixed_step(NOISY, 0.5), steps=6).save(tmp_path / "proof")
    monkeypatch.delattr(clarabel, "DefaultSolver")
    proof = jsgd.load(tmp_path / "proof")
    assert proof.check()
    wider = dataclasses.replace(proof.question, every=dataclasses.replace(NOISY, variance=1.01))
    changes = [
        {"worst": 0.99 * proof.worst},
        {"bound": 0.1 * proof.bound},
        {"question": wider},
        {"certificates": proof.certificates[1:]},
        {"potential": proof.potential._replace(rate=0.99 * proof.potential.rate)},
    ]
    assert not any(dataclasses.replace(proof, **change).check() for change in changes)


def test_a_class_assumes_only_what_it_is_given():
    every = ProblemClass(L=1.0, variance=0.0)
    k = every.constants
    assert (k.mu, k.initial_gap, k.second_moment, k.convex) == (None, None, None, True)
    assert (every.rows, every.order, every.unbiased, every.unconstrained) == (
        None,
        None,
        True,
        True,
    )
    assert jsgd.prove(theorems.fixed_step(every, 0.5)).verdict == "not applicable"
    assert "fixed_step" in jsgd.applicable_theorems(NOISY, 10)
    with pytest.raises(ValueError, match="prove"):
        jsgd.verify(theorems.fixed_step(NOISY, 0.5))
    with pytest.raises(ValueError, match=r"ProblemClass\.of"):
        jsgd.prove(theorems.fixed_step(problems.quadratic([1.0]), 0.5))
    with pytest.raises(ValueError, match="unbiased"):
        ProblemClass.of(problems.least_squares([[1.0], [2.0]], [1.0, 0.0]).reshuffled())


@pytest.mark.parametrize("seed", range(6))
def test_the_constants_of_a_piecewise_quadratic_match_a_grid(seed, x64):
    rng = np.random.default_rng(seed)
    knots, curvatures = np.sort(rng.normal(size=4)), rng.uniform(-(seed % 2), 1, 5)
    curvatures[[0, -1]] = 1.0
    problem = problems.piecewise_quadratic(knots, curvatures, x0=1.5).on_ball(2.0, center=0.3)
    x = np.linspace(-1.7, 2.3, 40_001)
    slopes = np.cumsum(curvatures[np.searchsorted(knots, x)]) * 1e-4
    slopes -= slopes[17_000]
    values = np.cumsum(slopes) * 1e-4
    k = problem.constants
    assert k.initial_gap == pytest.approx(values[32_000] - values.min(), abs=1e-3)
    assert math.sqrt(k.second_moment) == pytest.approx(np.abs(slopes).max(), abs=1e-3)
    assert jsgd.check_contract(problem)


def test_a_maximum_of_affine_functions_keeps_its_promises():
    slopes = np.random.default_rng(0).normal(size=(5, 3))
    assert jsgd.check_contract(
        problems.max_affine(slopes, np.arange(5.0), l2=0.3, noise=0.5).on_ball(2.0)
    )


def test_the_command_proves_ours_and_refutes_a_file(tmp_path):
    result = CliRunner().invoke(app, "prove 1 --steps 5 --points 2 --json")
    assert (result.exit_code, len(json.loads(result.stdout)["points"])) == (0, 2)
    (tmp_path / "mine.py").write_text(
        "import jsgd\ndef mine(problem, share):\n"
        "    return jsgd.Claim(problem, jsgd.sgd(1.0), lambda t: share / (4 * t + 2))"
    )
    command = f"prove {tmp_path}/mine.py:mine --steps 5 --range share=0.5"
    assert CliRunner().invoke(app, command).exit_code == 2
    result = CliRunner().invoke(
        app, f"{command} --range L=1 --range variance=0 --range initial_distance=1"
    )
    assert result.exit_code == 1
    assert "claim = mine(jsgd.ProblemClass(L=1," in result.stdout


def test_the_potential_under_bounded_gradients_is_the_textbooks():
    every = ProblemClass(mu=1.0, second_moment=1.0)
    potential = jsgd.prove(
        Claim(every, optax.sgd(0.1), lambda t: 2.0, "sq_distance"), steps=50
    ).potential
    assert potential.terms == pytest.approx({"‖x − x*‖²": 1.0}, rel=1e-3)
    assert (potential.rate, potential.floor) == pytest.approx((0.8, 0.05), rel=0.02)


def test_one_long_step_between_the_covered_ones_is_found():
    every = ProblemClass(mu=1.0, L=1.0, variance=1.0, initial_distance=1.0)
    method = jsgd.sgd(jsgd.schedules.in_stages([1.0, 10.0, 1.0], [76, 1, 1]))
    assert jsgd.prove(Claim(every, method, lambda t: 1.0), steps=200).verdict == "refuted"
