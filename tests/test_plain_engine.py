"""The fast engine against `vmap(trajectory)`."""

import numpy as np
import optax
import pytest
from helpers import linear_problem
from typer.testing import CliRunner

import jsgd
from jsgd import problems
from jsgd._engine import ensemble
from jsgd.cli import app


def drawn(rng):
    def one_of(*options):
        return options[rng.integers(len(options))]

    size, batch = rng.uniform(0.005, 0.05), int(rng.integers(1, 20))
    has_rows = rng.random() < 0.7
    if has_rows:
        loss = one_of("logistic", "least_squares", "huber", "sigmoid")
        problem = linear_problem(loss, rows=int(rng.integers(20, 70))).minibatch(batch)
        problem = one_of(
            lambda: problem,
            problem.reshuffled,
            problem.importance_sampled,
            lambda: problem.minibatch(batch, replace=False),
        )()
    else:
        curvatures = rng.uniform(1, 3, rng.integers(1, 40))
        problem = one_of(problems.quadratic, problems.streaming_regression)(curvatures, noise=0.5)
        problem = problem.minibatch(batch)
    problem = problem.on_ball(np.linalg.norm(problem.x0) + 0.1) if rng.random() < 0.3 else problem
    links = [optax.clip(1.0), optax.trace(0.5), optax.add_noise(0.1, 0.5, 0), optax.scale_by_adam()]
    last = one_of(
        jsgd.sgd(jsgd.schedules.inverse_sqrt(size)),
        jsgd.heavy_ball(size, 0.5),
        jsgd.loopless_svrg(size, 0.1),
        jsgd.svrg(size, 7, anchor="random"),
        jsgd.saga(size) if has_rows else jsgd.stochastic_polyak(size),
    )
    return problem, optax.chain(*(link for link in links if rng.random() < 0.3), last)


@pytest.mark.parametrize("case", range(10))
@pytest.mark.slow
def test_the_engines_agree_on_every_seed(case):
    rng = np.random.default_rng(case)
    problem, method = drawn(rng)
    options = {"steps": int(rng.integers(1, 150)), "seeds": int(rng.integers(1, 300)), "key": case}
    options |= {"record": 5, "metrics": ["value", "mean_sq_grad_norm"], "per_seed": True}
    fast = jsgd.simulate(problem, method, **options)
    with jsgd.plain_engine():
        plain = jsgd.simulate(problem, method, **options)
    for name, values in fast.per_seed.items():
        # Gaussian noise is drawn in single precision, which each program may fuse differently.
        np.testing.assert_allclose(values, plain.per_seed[name], rtol=1e-4)
        np.testing.assert_allclose(fast[name].mean, plain[name].mean, rtol=1e-5)


def test_it_stages_nothing_and_finds_the_same_divergence(monkeypatch):
    def run():
        problem = problems.streaming_regression([1.0], noise=1.0)
        return jsgd.simulate(problem, jsgd.sgd(1e9), steps=38, seeds=1500, record=[1])

    fast = run()
    monkeypatch.setattr(ensemble, "build_kernel", None)
    with jsgd.plain_engine():
        plain = run()
    assert 0 < fast.diverged < 1500
    assert (plain.diverged, plain.first_diverged) == (fast.diverged, fast.first_diverged)


def test_the_command_line_selects_it(monkeypatch):
    monkeypatch.setattr(ensemble, "GroupRunner", None)
    command = "--plain-engine verify --theorem 1 --problem quadratic --steps 50 --no-plot"
    assert CliRunner().invoke(app, command).exit_code == 0
