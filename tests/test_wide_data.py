"""More columns than rows. Columns of zeros change nothing, so a narrow problem is the reference."""

import numpy as np
import pytest
from helpers import table

import jsgd
from jsgd import problems
from jsgd.problems.linear import design

ROWS, NARROW, WIDE = 12, 20, 300
TURN = np.linalg.qr(np.random.default_rng(1).normal(size=(WIDE, WIDE)))[0][:NARROW]


def both(loss, l2, turn=TURN, damage=lambda A: A):
    A, y, labels = table(ROWS, NARROW)
    A, x0 = damage(A), np.linspace(-1, 1, NARROW)
    targets = labels if loss in ("logistic", "hinge") else y
    build = getattr(problems, loss)
    return build(A, targets, l2=l2, x0=x0), build(A @ turn, targets, l2=l2, x0=x0 @ turn)


def assert_alike(narrow, wide, turn=TURN):
    for name, value in narrow.constants.as_dict().items():
        expected = value and pytest.approx(value, rel=1e-5, abs=1e-8)
        assert getattr(wide.constants, name) == expected, name
    np.testing.assert_allclose(wide.constants.x_star, narrow.constants.x_star @ turn, atol=1e-5)


@pytest.mark.parametrize("loss", ["least_squares", "logistic", "hinge", "huber", "absolute"])
@pytest.mark.parametrize("turn", [TURN, np.eye(NARROW, WIDE)], ids=["dense", "sparse"])
def test_the_constants_are_those_of_the_narrow_problem(loss, turn):
    narrow, wide = both(loss, 0.1, turn)
    assert_alike(narrow, wide, turn)
    assert_alike(narrow.on_ball(0.3, narrow.x0), wide.on_ball(0.3, wide.x0), turn)


@pytest.mark.parametrize(
    "damage",
    [
        lambda A: A,
        lambda A: A - A.mean(axis=0),
        lambda A: np.vstack([A[:-1], A[0] + 1e-4 * A[-1]]),
        lambda A: A * np.geomspace(1, 1e5, NARROW),
    ],
    ids=["full rank", "centred", "nearly dependent", "graded"],
)
def test_least_squares_without_a_ridge(damage):
    turn = np.eye(NARROW, WIDE)
    narrow, wide = both("least_squares", 0.0, turn, damage)
    for name in ("f_star", "initial_gap", "initial_distance", "L", "mu", "pl"):
        assert getattr(wide.constants, name) == pytest.approx(getattr(narrow.constants, name), 1e-6)


def test_the_exact_mean_is_that_of_the_narrow_problem():
    curves = [
        jsgd.expect(p, jsgd.heavy_ball(0.01, 0.5), steps=30) for p in both("least_squares", 0.1)
    ]
    for name in ("gap", "sq_distance"):
        np.testing.assert_allclose(curves[1][name], curves[0][name], rtol=1e-8)


def test_separable_labels_have_no_minimiser():
    with pytest.raises(problems.NoMinimiserError):
        both("logistic", 0.0)[1].constants.f_star  # noqa: B018


def test_lanczos_bounds_the_top_eigenvalue(monkeypatch):
    A = table(300, 200)[0]
    monkeypatch.setattr(design, "_LARGEST_GRAM", 10)
    assert 1 < design.Design(A).top_eigenvalue / np.linalg.norm(A, 2) ** 2 < 1.001


@pytest.mark.parametrize("shape", [(20, 600), (20, 60), (5, 100), (3, 3)])
def test_minimisers_that_form_an_unbounded_set_give_a_short_one(shape):
    """Each row stands twice, so F* is the cost of the pairs that disagree."""
    rng = np.random.default_rng(0)
    half, targets = rng.normal(size=shape), rng.normal(size=(2, shape[0]))
    signs, rows = np.sign(targets), np.vstack([half, half])
    hinge = jsgd.problems.hinge(rows, signs.ravel()).constants
    absolute = jsgd.problems.absolute(rows, targets.ravel()).constants
    assert hinge.f_star == pytest.approx(np.mean(signs[0] != signs[1]), abs=1e-9)
    assert absolute.f_star == pytest.approx(np.abs(targets[0] - targets[1]).mean() / 2, abs=1e-9)
    for constants, fitted in ((hinge, signs[0]), (absolute, targets[0])):
        assert constants.initial_distance < 5 * np.linalg.norm(np.linalg.pinv(half) @ fitted)
