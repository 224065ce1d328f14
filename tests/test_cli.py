import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import table
from typer.testing import CliRunner

import jsgd
from jsgd.cli import app, cases, tuning
from jsgd.cli.data_options import DataOptions


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False)


@pytest.mark.slow
def test_with_no_arguments_the_four_theorems_hold(run, tmp_path):
    result = run("verify --json")
    reports = json.loads(result.stdout)
    assert result.exit_code == 0
    assert [report["verdict"] for report in reports] == ["holds"] * 8
    assert {report["settings"]["seeds"] for report in reports} == {4096}
    assert not any(report["vacuous"] for report in reports)
    assert all(report["tightness"] > 0.8 for report in reports[4:])
    assert (tmp_path / "jsgd-verify.png").read_bytes().startswith(b"\x89PNG")


def test_options_reach_the_run(run):
    line = "verify --theorem 1 --problem quadratic --step-size 0.05 --batch-size 3 --steps 40"
    (report,) = json.loads(run(f"{line} --seeds 1100 --key 7 --json --no-plot").stdout)
    settings = report["settings"]
    assert [settings[name] for name in ("batch_size", "steps", "seeds", "key")] == [3, 40, 1100, 7]
    assert settings["parameters"]["step_size"] == 0.05


def test_an_undecided_claim_exits_with_3_and_a_remedy(run):
    result = run("verify --theorem fixed-step --problem quadratic --step-size 1")
    assert result.exit_code == 3
    for text in ("claim", "verdict", "evidence", "tightness", "time", "must be at most 0.1"):
        assert text in result.stdout


def test_a_violated_claim_exits_with_1(run, monkeypatch):
    false = jsgd.Claim(jsgd.problems.quadratic([1.0]), jsgd.sgd(0.1), lambda t: 0.5 * 0.5**t)
    monkeypatch.setattr(cases, "build_claim", lambda *arguments: false)
    assert run("verify --theorem 1 --steps 5 --no-plot").exit_code == 1


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--theorem 99", "--theorem"),
        ("--problem moon", "--problem"),
        ("--step-size -1", "--step-size"),
        ("--seeds -1 --problem quadratic", "seeds"),
        ("--steps many", "Usage"),
        ("--figure nowhere/a.png", "--figure"),
        ("--figure a.doc", "--figure"),
    ],
)
def test_bad_usage_exits_with_2(run, options, named):
    result = run(f"verify {options}")
    assert result.exit_code == 2
    assert named in result.stderr


@pytest.fixture
def data_file(tmp_path):
    features, _, labels = table()
    frame = pd.DataFrame(features, columns=list("abc")).assign(
        kind=np.where(labels > 0, "up", "down")
    )
    frame.to_csv(tmp_path / "my.csv", sep=";", decimal=",", index=False)
    return jsgd.problems.logistic(features, labels, l2=0.01)


def test_a_file_is_verified_with_valid_steps(run, data_file, tmp_path):
    result = run("verify --data my.csv --steps 100 --figure a.pdf --csv a.csv")
    assert result.exit_code == 0
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    assert pd.read_csv(tmp_path / "a.csv").claim.nunique() == 3
    assert run("verify --data my.csv --csv my.csv").exit_code == 2


def test_constants_shows_the_largest_steps(run, data_file):
    shown, k = json.loads(run("constants my.csv --target kind --json").stdout), data_file.constants
    assert (shown["mu"], shown["L"], shown["f_star"]) == pytest.approx((0.01, k.L, k.f_star))
    assert shown["largest_step"]["fixed_step"] == pytest.approx(1 / k.L)
    assert f"{k.f_star:.12g}" in run("constants my.csv").stdout
    refused = run("constants my.csv --target a")
    assert (refused.exit_code, "--text one_hot" in refused.stderr) == (2, True)


def test_it_says_what_it_read_and_refuses_a_constant_target(run, data_file, tmp_path):
    said = run("constants my.csv --json").stderr
    assert (
        "40 rows and 3 feature columns, as the model gets them. The target is column 'kind'" in said
    )
    assert "'down' (" in said
    (tmp_path / "flat.csv").write_text(",a,b,y\n0,1.5,2,7\n1,2.5,-1,7\n2,4,4,7\n")
    assert (
        "column 'b', from -1 to 4. Left out as a row index"
        in run("constants flat.csv --target b").stdout
    )
    refused = run("verify --data flat.csv")
    assert (refused.exit_code, "--target" in refused.stderr) == (2, True)


def planned(problem, **given):
    asked = tuning.Asked(DataOptions(batch_size=given.get("batch")), None, given.get("steps"), None)
    job, account = tuning.chosen_for(problem, "fixed_step", asked)
    return job, account, job.claim.bound_at([job.steps])[0] / problem.constants.initial_gap


def test_the_run_is_chosen_so_that_the_bound_falls(run, data_file):
    result = run("verify --data my.csv --l2 0.3 --theorem 1 --no-plot --json")
    (report,) = json.loads(result.stdout)
    assert (report["verdict"], report["vacuous"]) == ("holds", False)
    assert report["bound"][-1] <= 0.1 * report["mean"][0]
    assert (
        f"batch {report['settings']['batch_size']}, {report['settings']['steps']} steps"
        in result.stderr
    )
    job, _, _ = planned(data_file, batch=3, steps=70)
    assert (job.claim.problem.batch_size, job.steps) == (3, 70)


def test_where_no_run_will_do_it_says_why():
    features, targets, labels = table()
    job, account, fall = planned(jsgd.problems.logistic(features, labels, l2=1e-3))
    assert (job.claim.problem.noiseless, fall < 0.5, "the noise" in account) == (True, True, True)
    _, account, fall = planned(jsgd.problems.least_squares(features * [1e4, 1, 1], targets))
    assert (fall > 0.5, "κ = L/μ" in account, "--standardize" in account) == (True, True, True)


def test_a_crash_has_status_2_and_a_traceback_only_in_the_users_file(run, monkeypatch, tmp_path):
    monkeypatch.setattr(cases, "build_claim", lambda *arguments: 1 / 0)
    result = run("verify")
    assert (result.exit_code, result.stderr) == (2, "Error: ZeroDivisionError: division by zero\n")
    (tmp_path / "slip.py").write_text("def theorem(problem):\n    return undefined\n")
    (tmp_path / "quits.py").write_text("raise SystemExit(1)\n")
    result = run("falsify slip.py:theorem")
    assert (result.exit_code, "return undefined" in result.stderr) == (2, True)
    assert "candidates.py" not in result.stderr
    assert run("falsify quits.py:theorem").exit_code == 2


def test_another_encoding_a_closed_pipe_and_the_version(run):
    command, windows = (
        [sys.executable, "-m", "jsgd", "theorems", "1"],
        {"PYTHONIOENCODING": "cp1252"},
    )
    assert b"guarantee" in subprocess.check_output(command, env=os.environ | windows)
    read, write = os.pipe()
    os.close(read)
    closed = subprocess.run(command, stdout=write, stderr=subprocess.PIPE, text=True)
    os.close(write)
    assert (closed.returncode, "Traceback" in closed.stderr) == (2, False)
    assert run("--version").stdout == f"jsgd {jsgd.__version__}\n"
