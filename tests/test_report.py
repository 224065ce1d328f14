import csv
import dataclasses
import io
import json

import matplotlib.pyplot as plt
import numpy as np
import pytest

import jsgd

PROBLEM = jsgd.problems.quadratic([1.0, 2.0], noise=1.0)
CLAIM = jsgd.theorems.fixed_step(PROBLEM, 0.1)


@pytest.fixture(scope="module")
def report():
    return jsgd.verify(CLAIM, steps=100, seeds=2000, key=3, exact=False)


def test_printing_gives_tightness_at_the_tightest_and_the_last_step(report):
    ratios = report.mean / report.bound * (report.mean <= report.mean[0] / 2)
    assert (report.tightness, report.tightest_step) == (ratios.max(), report.steps[ratios.argmax()])
    assert str(report).startswith("Chen, Theorem 1: holds (empirical)")
    assert f"{ratios[-1]:.3g} at step 100" in str(report)


def test_json_is_strict_and_repeats_the_run(report, tmp_path):
    report.to_json(tmp_path / "report.json")
    stored = json.loads((tmp_path / "report.json").read_bytes(), parse_constant=pytest.fail)
    settings = stored["settings"]
    claim = jsgd.theorems.fixed_step(PROBLEM, settings["parameters"]["step_size"])
    names = ("steps", "seeds", "key", "record", "alpha", "slack", "exact")
    assert (
        jsgd.verify(claim, **{name: settings[name] for name in names}).mean.tolist()
        == stored["mean"]
    )
    assert {"jsgd", "jax", "optax", "python"} <= set(stored["versions"])
    assert settings["problem_fingerprint"] != PROBLEM.starting_at([1, 2]).fingerprint


def test_csv_keeps_every_digit_and_the_settings(report):
    rows = list(csv.DictReader(io.StringIO(report.to_csv())))
    assert [float(row["mean"]) for row in rows] == report.mean.tolist()
    assert (rows[0]["verdict"], rows[0]["key"], rows[0]["seeds"]) == ("holds", "3", "2000")
    assert "jax" in json.loads(rows[0]["versions"])


def test_plots_on_the_callers_axes(report):
    _, ax = plt.subplots()
    assert report.plot(ax) is ax
    mean, bound = ax.lines
    np.testing.assert_array_equal(
        [mean.get_ydata(), bound.get_ydata()], [report.mean, report.bound]
    )
    assert len(ax.collections) == 1


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        (jsgd.theorems.fixed_step(PROBLEM, 5.0), "not applicable"),
        (jsgd.Claim(PROBLEM, jsgd.sgd(50.0), lambda t: 10 / t), "violated"),
        (jsgd.Claim(PROBLEM, jsgd.sgd(0.1), lambda t: 0.0), "violated"),
    ],
)
def test_every_outcome_prints_plots_and_exports(claim, verdict):
    report = jsgd.verify(claim, steps=300, seeds=64)
    report.plot().figure.savefig(io.BytesIO())
    assert not report
    assert json.loads(report.to_json())["verdict"] == verdict
    assert verdict in report.to_csv()
    assert verdict in str(report)


def test_a_users_text_stays_text(report):
    named = dataclasses.replace(report, claim=r"=SUM(A1) <b>$\nonsense$")
    assert next(csv.DictReader(io.StringIO(named.to_csv())))["claim"].startswith("'=")
    assert "<b>" not in named._repr_html_()
    named.plot().figure.savefig(io.BytesIO())  # would raise if it were typeset
