import dataclasses
import json

import numpy as np
import pytest
from helpers import Compilations, printed_theorem_2
from planted import CORRECT, PLANTED
from typer.testing import CliRunner

import jsgd
from jsgd import theorems
from jsgd._drivers.falsification.small_families import SMALL_FAMILIES
from jsgd.cli import app

SMALL = [family.name for family in SMALL_FAMILIES]
STEP = {"step_size": (1e-3, 2)}


def rerun(result, **names):
    """Runs the printed code, and returns the report that it prints."""
    reports = []
    exec(result.code, names | {"print": reports.append})
    return reports[0]


@pytest.mark.parametrize("name", PLANTED)
def test_each_planted_error_is_false_by_its_own_counterexample(name, x64):
    theorem, _, witness, parameters = PLANTED[name]
    assert jsgd.verify(theorem(witness, **parameters), seeds=0).outcome == "violated (exact)"


@pytest.mark.slow
def test_theorem_2_as_printed_is_refuted_near_nine_eighths():
    result = jsgd.falsify(printed_theorem_2, {"theta": (0.1, 10)})
    assert result.found
    assert 1.11 < result.tightness <= 9 / 8
    assert rerun(result).tightness == pytest.approx(result.tightness)
    assert max(map(len, result.code.splitlines())) < 100  # the numbers are round


@pytest.mark.parametrize("name", CORRECT)
@pytest.mark.slow
def test_nothing_is_found_against_the_correct_theorems(name):
    result = jsgd.falsify(*CORRECT[name], evaluations=300, families=SMALL)
    assert (result.found, result.outcome) == (False, "none found")
    assert "holds" not in str(result)
    assert all(family in str(result) for family in SMALL)
    assert (0.99 if name in ("Theorem 1", "Proposition 4") else 0.5) <= result.tightness <= 1


def textbook(problem, share):
    k = problem.constants
    eta = share / k.L
    bound = lambda t: (1 - eta * k.mu) ** t * k.initial_distance**2 + eta * k.variance / k.mu  # noqa: E731
    conditions = {"unconstrained": problem.ball is None}
    return jsgd.Claim(problem, jsgd.sgd(eta), bound, "sq_distance", conditions)


@pytest.mark.parametrize("key", range(6))
@pytest.mark.slow
def test_rounding_at_a_step_of_one_over_l_accuses_nobody(key):
    options = {"families": ["quadratic", "two_curvatures"], "steps": 50, "evaluations": 200}
    assert (
        jsgd.falsify(textbook, {"share": (0.01, 1.0)}, key=key, **options).outcome == "none found"
    )


def test_trivial_tightness_does_not_count():
    def loose(problem, step_size):  # equal at t = 0, and as η → 0
        k = problem.constants
        if not (problem.noiseless and step_size <= 1 / k.L):
            return None
        return jsgd.Claim(problem, jsgd.sgd(step_size), lambda t: k.initial_gap)

    result = jsgd.falsify(loose, {"step_size": (1e-9, 1)}, families="quadratic", evaluations=100)
    assert 0.4 < result.tightness <= 0.5


def test_it_says_when_no_instance_meets_the_hypotheses():
    result = jsgd.falsify(theorems.fixed_step, STEP, families="piecewise_linear")
    assert (result.found, result.claim, np.isnan(result.tightness)) == (False, None, True)
    assert "no instance met the hypotheses" in str(result)


def test_a_broken_theorem_and_wrong_ranges_are_errors():
    with pytest.raises(ValueError, match=r"on every instance.*sigma"):
        jsgd.falsify(lambda problem: problem.constants.sigma, {})
    with pytest.raises(ValueError, match=r"ranges must give .*step_size"):
        jsgd.falsify(theorems.fixed_step, {"eta": (0.1, 1)})


def scaled_noise(scale):
    return jsgd.problems.quadratic([1.0], noise=scale, noise_law="uniform").on_ball(5.0)


def test_a_users_family_a_sampled_counterexample_and_no_compilation_per_candidate(tmp_path):
    def draft(problem, step_size, slack=1.0):
        k = problem.constants
        bound = lambda t: slack * step_size * k.variance / 2 + np.exp(-step_size * t)  # noqa: E731
        return jsgd.Claim(problem, jsgd.sgd(step_size), bound, hypotheses={"η ≤ 1": step_size <= 1})

    family = jsgd.Family("mine", scaled_noise, {"scale": (0.1, 2.0)})
    assert not jsgd.falsify(draft, STEP, families=family, evaluations=30).found
    with Compilations() as compiled:
        result = jsgd.falsify(draft, STEP | {"slack": [0.6]}, families=family, key=1)
    assert compiled.count == 0
    assert result.outcome == "counterexample found (certified)"
    code = result.code.replace("from test_falsify import scaled_noise", "").replace(
        "from tests.test_falsify import scaled_noise", ""
    )
    again = rerun(dataclasses.replace(result, code=code), draft=draft, scaled_noise=scaled_noise)
    assert again.verdict == "violated"
    result.save(tmp_path / "result")
    assert str(jsgd.load(tmp_path / "result")) == str(result)


def test_the_command_takes_a_theorem_from_a_file(tmp_path):
    (tmp_path / "draft.py").write_text(
        "import dataclasses, jsgd\n"
        "def halved(problem, step_size):\n"
        "    claim = jsgd.theorems.fixed_step(problem, step_size)\n"
        "    return dataclasses.replace(claim, bound=lambda t: claim.bound(t) / 2)\n"
    )

    def run(*arguments):
        return CliRunner().invoke(app, ["falsify", *arguments], catch_exceptions=False)

    found = run(f"{tmp_path / 'draft.py'}:halved", "--range", "step_size=1e-3:2", "--json")
    assert (found.exit_code, json.loads(found.stdout)["found"]) == (1, True)
    assert "from draft import halved" in json.loads(found.stdout)["code"]
    assert run("1", "--family", "streaming", "--evaluations", "20").exit_code == 0
    assert run("1", "--family", "piecewise_linear").exit_code == 3
    assert run("1", "--range", "step_size=big").exit_code == 2
