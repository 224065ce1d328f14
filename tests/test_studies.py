"""Sweeps and comparisons."""

import io

import numpy as np
import optax
import pandas as pd
import pytest
from helpers import SIGMAS, Compilations, linear_problem

import jsgd
from jsgd import problems, schedules
from jsgd._drivers import comparisons

UNIT = problems.quadratic([1.0], noise=1.0)


@pytest.fixture(scope="module")
def floors():
    grid = {"step_size": [1e-6, 1e-4, 1e-3, 0.02, 0.04, 0.08, 3.0], "batch_size": [1, 2, 8]}
    theorem = jsgd.theorems.fixed_step
    return jsgd.sweep(
        UNIT, jsgd.sgd, grid, steps=1000, seeds=4096, theorem=theorem, linearised=True
    )


def test_unsettled_cells_are_left_out_and_named(floors):
    fit = floors.fit_floor()
    assert {cell["step_size"] for cell in fit.left_out} == {1e-6, 1e-4, 1e-3, 3.0}
    assert len(fit.left_out) == 12
    assert "step_size = 0.0001, batch_size = 8" in str(fit)
    step, batch = fit.exponents["step_size"], fit.exponents["batch_size"]
    assert 0.85 < step.low < 1.022 < step.high < 1.2  # η/(2 − η) between 0.02 and 0.08
    assert -1.15 < batch.low < -1 < batch.high < -0.85


def test_the_table_is_tidy_and_has_both_floors(floors):
    frame = pd.DataFrame(floors.table).query("settled")
    eta, batch = frame.step_size, frame.batch_size
    truth = eta / (2 * (2 - eta)) / batch
    assert np.all(np.abs(frame["mean"] - truth) <= SIGMAS * frame.stderr)
    np.testing.assert_allclose(frame.theorem_floor, eta / 2 / batch)
    np.testing.assert_allclose(frame.linearised_floor, truth, rtol=0.03)
    assert pd.read_csv(io.StringIO(floors.to_csv())).diverged.tolist()[-1] == 4096


def test_a_slow_direction_that_remembers_the_start_is_not_a_floor():
    problem = problems.quadratic([1.0, 1e-6], noise=1.0, x0=[0.0, 300.0])
    result = jsgd.sweep(problem, jsgd.sgd, {"step_size": [0.1, 0.2]}, steps=500)
    assert not result.table["settled"].any()
    with pytest.raises(ValueError, match="too few cells have settled"):
        result.fit_floor()


def test_linearising_predicts_the_floor_of_momentum_on_logistic_loss():
    grid = {"learning_rate": [0.002], "momentum": [0.5]}
    result = jsgd.sweep(
        linear_problem("logistic", l2=0.5), optax.sgd, grid, steps=3000, seeds=4096, linearised=True
    )
    assert result.table["mean"][0] == pytest.approx(result.table["linearised_floor"][0], rel=0.08)


def test_cells_share_their_samples_and_one_compilation():
    def factory(theta):
        return jsgd.sgd(schedules.inverse_time(theta if theta < 5 else 5.0))

    jsgd.sweep(UNIT, factory, {"theta": [0.1]}, steps=50)
    with Compilations() as compiled:
        result = jsgd.sweep(UNIT, factory, {"theta": np.linspace(0.5, 2, 8)}, steps=50)
    assert compiled.count == 0
    alone = jsgd.simulate(UNIT, factory(2.0), steps=50, seeds=1024)
    assert result.table["mean"][-1] == alone["gap"].mean[-1]


def test_bad_grids_are_refused_before_any_run():
    for grid, message in [
        ({"step_size": [0.1, -1]}, "step_size must be"),
        ({"step_size": 0.1}, "a list"),
        ({"step_size": [0.1], "batch_size": [1, 0]}, "batch size"),
    ]:
        with pytest.raises(ValueError, match=message):
            jsgd.sweep(UNIT, jsgd.sgd, grid, steps=10**9)


def test_differences_are_paired(monkeypatch):
    monkeypatch.setattr(comparisons, "_VALUES_HELD", 3000)  # several chunks
    methods = {"a": jsgd.sgd(0.1), "b": jsgd.sgd(0.11), "same": optax.sgd(0.1)}
    result = jsgd.compare(UNIT, methods, steps=100, record=[0, 10, 100], seeds=2500)
    a, b = (
        jsgd.simulate(
            UNIT, methods[name], steps=100, record=[0, 10, 100], seeds=2500, per_seed=True
        ).per_seed["gap"]
        for name in "ab"
    )
    difference = result.difference("b")
    np.testing.assert_allclose(difference.mean, (b - a).mean(axis=1), rtol=1e-10)
    np.testing.assert_allclose(difference.stderr, (b - a).std(axis=1, ddof=1) / 50, rtol=1e-10)
    assert difference.low[-1] > 0
    assert difference.stderr[-1] < result["b"].stderr[-1] / 4
    np.testing.assert_array_equal(result.difference("a", baseline="b").low, -difference.high)
    np.testing.assert_allclose(result.difference("same").mean, 0, atol=1e-15)


def test_against_evaluations_a_larger_batch_gets_fewer_steps():
    problem = linear_problem("least_squares")
    descent = jsgd.Contender(jsgd.sgd(0.1), problem.full_batch())
    result = jsgd.compare(
        problem, {"SGD": jsgd.sgd(0.01), "GD": descent}, evaluations=100, record=[0, 39, 40, 100]
    )
    assert (result.steps["SGD"].tolist(), result.steps["GD"].tolist()) == (
        [0, 39, 40, 100],
        [0, 0, 1, 2],
    )
    exact = jsgd.expect(problem.full_batch(), jsgd.sgd(0.1), steps=2)["gap"]
    np.testing.assert_allclose(result["GD"].mean, exact[[0, 0, 1, 2]], rtol=1e-10)


def test_studies_print_plot_and_keep_text_as_text(floors):
    odd = r"=$\nonsense$<b>"
    result = jsgd.compare(UNIT, {odd: jsgd.sgd(0.1), "_b": jsgd.sgd(50.0)}, steps=300, seeds=8)
    for ax in (
        floors.plot(),
        floors.plot(x="batch_size"),
        result.plot(),
        result.plot(differences=True),
    ):
        ax.figure.savefig(io.BytesIO())
    assert len(ax.get_legend().get_texts()) == 2
    assert result.diverged == {odd: 0, "_b": 8}
    assert odd in str(result)
    assert "<b>" not in result._repr_html_()
    assert pd.read_csv(io.StringIO(result.to_csv())).method[0] == "'" + odd
