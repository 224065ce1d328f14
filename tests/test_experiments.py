"""Every experiment runs, and finds what closed forms and plain NumPy say that it should.

All runs are seeded. Under a fresh key, a sampled value or rate would fail once in 150,000
comparisons, since each is allowed `SIGMAS` standard errors. Other rates are stated in place.
"""

import importlib
import runpy
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest
from helpers import SIGMAS, assert_fit_for_a_paper, in_computer_modern

import jsgd

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).parent.parent / "experiments"


@pytest.fixture(autouse=True)
def _importable(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.setattr("common.FIGURES", tmp_path)


@pytest.fixture
def name(request):
    return request.node.name.removeprefix("test_")


@pytest.fixture
def script(name):
    """The module of the experiment that the test is named after."""
    return importlib.import_module(name)


@pytest.fixture
def found(name, tmp_path, capsys, monkeypatch):
    """Its findings, once they are printed and its figure is written."""
    figures = []
    with monkeypatch.context() as patch, in_computer_modern():
        patch.setattr("matplotlib.pyplot.close", figures.append)
        findings = importlib.import_module("run_all").run_one(name)
        assert_fit_for_a_paper(*figures)
    printed = capsys.readouterr().out
    assert all(label in printed for label in findings)
    assert matplotlib.image.imread(tmp_path / f"{name}.png").std() > 0.05
    return findings


def assert_rate(rate, truth, drift=0.0):
    """`drift` allows for lower-order terms. The 95% interval is widened to `SIGMAS`."""
    half = (rate.high - rate.low) / 2
    assert half < 0.15, f"{rate} is too wide to say anything"
    assert abs(rate.exponent - truth) <= half * SIGMAS / 1.96 + drift + 1e-9, rate


def test_every_experiment_has_a_test_and_a_place_in_the_docs():
    page = "".join(path.read_text("utf-8") for path in FOLDER.parent.glob("docs/*.md"))
    names = importlib.import_module("run_all").NAMES
    assert len(names) >= 12
    for name in names:
        assert f"test_{name}" in globals()
        assert f"experiments/{name}.py" in page


def test_a_script_runs_alone_from_any_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(FOLDER / "errata.py"), run_name="__main__")
    assert "violated (exact)" in capsys.readouterr().out
    assert (tmp_path / "errata.png").exists()


def test_houses(found, script):
    assert found["raw: κ"] == pytest.approx(np.linalg.cond(script.HOUSES) ** 2)
    assert found["raw: largest step of Theorem 1"] == pytest.approx(1.56e-14, rel=0.01, abs=0)
    assert found["raw: steps for its bound to fall by e"] == pytest.approx(1.1e15, rel=0.02)
    assert found["scaled: κ"] == pytest.approx(803, abs=0.5)
    assert found["raw: last gap at η = 1/Lₘₐₓ"] > 100
    assert found["scaled: last gap at η = 1/Lₘₐₓ"] < 1e-10  # no noise floor
    assert found["centred: μ"] == 0


def test_risk(found, script):
    n, d, trials = found["n"], script.DIMENSION, script.TRIALS
    # Twice the training loss is χ²(n − d)/n, and twice the excess is χ²(d)/χ²(n − d + 1).
    train_error = np.sqrt(2 * (n - d) / trials) / (2 * n)
    assert np.all(
        np.abs(found["empirical risk of the fit"] - (n - d) / (2 * n)) < SIGMAS * train_error
    )
    excess = d / (2 * (n - d - 1))
    test_error = excess * np.sqrt(2 * (n - 1) / (d * (n - d - 3) * trials))
    assert np.all(np.abs(found["population risk of the fit"] - 0.5 - excess) < SIGMAS * test_error)
    assert_rate(found["exponent of the excess risk"], -1, drift=0.02)
    assert_rate(found["exponent of the error at a fixed x"], -0.5)


def test_paths(found, script):
    A, y = script.table()
    x = x0 = np.array(script.START)
    length = 0.0
    for _ in range(script.STEPS):
        move = script.STEP_SIZE * (A @ x - y) @ A / len(y)
        x, length = x - move, length + np.linalg.norm(move)
    best = np.linalg.lstsq(A, y)[0]
    assert found["GD: length of the path"] == pytest.approx(length, rel=1e-4)
    assert found["GD: expected last gap"] == pytest.approx(np.mean((A @ (x - best)) ** 2) / 2)
    lengths = [found[f"{name}: length of the path"] for name in ("GD", "mini-batch", "SGD")]
    assert np.linalg.norm(x0 - best) < lengths[0] < lengths[1] < lengths[2]
    # A little over B, because the noise grows with the distance from x*.
    ratio = found["SGD: expected last gap"] / found["mini-batch: expected last gap"]
    assert script.BATCH < ratio < 1.5 * script.BATCH


def test_batches(found):
    features, kinds = jsgd.datasets.load("wine", standardize=True)
    gradients = features * np.where(kinds == 0, -0.5, 0.5)[:, None]  # of the logistic loss at 0
    V, B, n = gradients.var(axis=0).sum(), found["B"], len(kinds)
    for name, beta in (("with", 1 / B), ("without", (n - B) / (B * (n - 1)))):
        # Ten oracles at 0.003 each, and 130 scores at 7e-6: a false alarm 3% of the time at most.
        assert found[f"{name} replacement: oracles that pass"] == len(B)
        assert found[f"{name} replacement: largest bias, in standard errors"] < SIGMAS
        # A Gaussian's squared norm has a deviation of at most √2 times its mean.
        tolerance = SIGMAS * np.sqrt(2 / 8192)
        assert found[f"{name} replacement: variance"] == pytest.approx(beta * V, rel=tolerance)
    assert_rate(found["with replacement: exponent in B"], -1)


def test_fixed_step(found, script):
    assert found["with noise"].outcome == found["without noise"].outcome == "holds (exact)"
    eta, h, sizes = script.STEP_SIZE, np.array(script.HESSIAN), script.SIZES[:, None]
    assert found["factor per step of the bound"] == pytest.approx(1 - eta * h[0])
    assert found["factor per step without noise"] == pytest.approx((1 - eta * h[0]) ** 2)
    assert found["factor per step above the floor"] == pytest.approx(
        (1 - eta * h[0]) ** 2, rel=1e-4
    )
    floors = np.sum(sizes * script.NOISE / (2 * (2 - sizes * h)), axis=1)
    assert found["floors against η"] == pytest.approx(floors, rel=1e-9)
    assert_rate(found["exponent of the floor in η"], 1, drift=0.01)
    assert_rate(found["exponent of the floor in B"], -1)


def test_halving(found, script):
    def floor(eta):
        return eta / (2 * (2 - eta))

    assert found["the timetable's claim"].outcome == "holds (exact)"
    assert found["last gap, fixed step"] == pytest.approx(floor(script.STEP_SIZE))
    # Each stage leaves 1/16 of the excess over its floor, which settles at 1/14 of that floor.
    last = script.STEP_SIZE / 2 ** (script.STAGES - 1)
    assert found["last gap, timetable"] == pytest.approx(floor(last) * 15 / 14, rel=1e-3)
    least, greatest = found["least and greatest last step size"]
    assert floor(least) < found["last gap, on a stall"] < floor(greatest)
    assert_rate(found["exponent, timetable"], -1)
    assert_rate(found["exponent, on a stall"], -1)


def test_diminishing_step(found, script):
    assert found["on a ball, θ = 1"].verdict == "holds"
    assert_rate(found["on a ball, θ = 1: exponent"], -1)
    assert found["on a ball, θ = 0.25"].verdict == "not applicable"
    for theta in script.THETAS:
        assert_rate(found[f"no ball, θ = {theta:g}: exponent"], -min(1, 2 * theta), drift=1e-3)


def test_lower_bound(found):
    assert_rate(found["SGD: exponent in t"], -1)
    assert found["SGD: largest relative distance from s²/(2μt)"] < 1e-12
    assert_rate(found["GD: exponent of the steps in κ"], 1, drift=0.01)
    assert_rate(found["Nesterov: exponent of the steps in κ"], 0.5, drift=0.01)
    assert found["Nesterov: under (1 − 1/√κ)ᵗ(Δ₀ + μR²/2) throughout"]


def test_cost(found):
    assert_rate(found["Chen: exponent of SGD's cost in 1/ε"], 1, drift=0.01)
    assert 0 < found["Chen: exponent of GD's cost in 1/ε"].high < 0.15  # a logarithm
    assert_rate(found["Ren: exponent of SGD's cost in 1/ε"], 2, drift=0.01)
    assert_rate(found["Ren: exponent of GD's cost in 1/ε"], 1, drift=0.01)
    # The tying n grows with 1/ε, and SGD wins above it: the reverse of Ren's Remark 3.
    assert_rate(found["Ren: exponent of the tying n in 1/ε"], 1, drift=0.01)
    for name in ("Chen", "Ren"):  # right in order, and off by a constant
        least, most = found[f"{name}: tying n over the predicted, least and most"]
        assert most < 1.15 * least
    # At the tie, SGD's asymptotic cost Σθ²h/(2(2θh − 1))/ε is n times GD's steps on ½·0.81ᵗ.
    eps, h = found["Chen: at n = 1000, SGD wins for ε above"], np.linspace(1, 10, 4)
    steps = np.log(2 * eps) / np.log(0.81)
    assert np.sum(2 * h / (4 * h - 1)) / eps == pytest.approx(1000 * steps, rel=0.05)


def test_redundancy(found, script):
    features, targets = script.data()
    H = features.T @ features / len(features)
    h, basis = np.linalg.eigh(H)
    e = np.linalg.lstsq(features, targets)[0] @ basis
    gd = (1 - h / h[-1]) ** (2 * np.arange(50)[:, None]) @ (h * e**2) / (h @ e**2)
    steps = np.argmax(gd <= 0.1)
    assert found["GD's gradients to cut the gap tenfold"] == [200 * k * steps for k in (1, 10, 100)]
    assert found["GD's gap after one pass, over the first"] == pytest.approx(gd[1])
    (cost,) = set(found["SGD's gradients to cut the gap tenfold"])
    assert 0 < cost < 200
    assert found["SGD's gap after one pass, over the first"] < gd[1] / 5


def test_convex(found):
    assert found["Theorem 3"].verdict == "holds"
    assert found["Theorem 3: exponent"].low > -0.45  # the logarithm is really there
    assert_rate(found["Theorem 3: exponent without 1 + ln t"], -0.5, drift=0.01)
    assert found["Proposition 4, no noise"] == ["holds (exact)"]
    assert found["Proposition 4, no noise: share of the bound"] == pytest.approx(1)
    assert found["Proposition 4, unit noise"] == ["holds within 0.05 (empirical)"]
    for name in ("no noise", "unit noise"):
        assert_rate(found[f"Proposition 4, {name}: exponent"], -0.5)

    eta, h = found["η"], np.array([[0.5], [1.0]])
    squares = (1 - eta * h) ** 2 + eta**2  # E (x¹)² in each coordinate
    gap, slope, G2 = h.sum() / 2, np.sum(h**2), np.sum(h**2) + 2
    descent = np.sum(h * squares / 2, axis=0) / (gap - eta * slope + eta**2 * G2 / 2)
    distance = squares.sum(axis=0) / (2 - 2 * eta * gap + eta**2 * G2)
    assert found["Lemma 2, mean"] == found["Lemma 3"] == ["holds (exact)"]
    assert found["Lemma 2, mean: share of the bound"] == pytest.approx(descent)
    assert found["Lemma 3: share of the bound"] == pytest.approx(distance)
    # Some seed's gradient points almost along the steepest direction.
    assert found["Lemma 2, worst path"] == ["holds (empirical)"]
    assert found["Lemma 2, worst path: share of the bound"] == pytest.approx(1, abs=1e-3)


def test_root_finding(found):
    report = found["inward spiral"]
    assert report.verdict == "holds"
    assert np.all(np.abs(report.mean - report.bound) <= SIGMAS * report.stderr + 1e-12)
    assert found["rotation"].verdict == found["outward spiral"].verdict == "not applicable"
    # E‖x‖² goes as t^max(−1, −2μθ), with θ = 4.
    for name, exponent in (("inward spiral", -1), ("rotation", 0), ("outward spiral", 1)):
        assert_rate(found[f"{name}: exponent"], exponent, drift=0.02)


def test_errata(found):
    assert found["as printed"].outcome == "violated (exact)"
    assert found["corrected"].outcome == "holds (exact)"
    assert found["worst step"] == 2
    values = found["distance², printed bound and corrected bound there"]
    assert values == pytest.approx([0.99**2, 8 / 9, 1])


def test_variance_reduction(found):
    gaps = {
        name: found[f"{name}: last gap"]
        for name in ("SGD", "averaged", "reshuffled", "SVRG", "SAGA")
    }
    assert max(gaps["SVRG"], gaps["SAGA"]) < gaps["reshuffled"] / 4  # they have no floor
    assert found["better than SGD, by a paired 95% interval"] == list(gaps)[1:]


def test_looseness(found):
    bound, worst, measured = found["last bound, worst case and measured gap"]
    assert measured < found["a quadratic of the class attains"] <= worst < bound / 2


def test_drift(found):
    assert found["exponent in the period, like data"] == pytest.approx(1, abs=0.05)
    assert found["exponent in the period, unlike data"] == pytest.approx(2, abs=0.05)
    assert found["exponent in the heterogeneity"] == pytest.approx(1, abs=0.05)
    assert found["largest error of the closed form"] < SIGMAS * (2 / 7 / 4096) ** 0.5
