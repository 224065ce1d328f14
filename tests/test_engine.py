import itertools
import os
import signal
import subprocess
import sys
import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from helpers import Compilations, assert_within_sampling_error, iterates, linear_problem
from hypothesis import given
from hypothesis import strategies as st

import jsgd
from jsgd import problems
from jsgd._core import xla
from jsgd._core.steps import log_spaced
from jsgd._engine import ensemble
from jsgd._engine.run import planning
from jsgd.problems.sampling.randomness import Batch

UNIT = problems.quadratic([1.0], noise=1.0)


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize("law", ["gaussian", "two_point"])
def test_additive_noise_matches_its_closed_form(batch, law):
    problem = problems.quadratic([1.0], noise=1.0, noise_law=law).minibatch(batch)
    run = jsgd.simulate(problem, jsgd.sgd(0.3), steps=200)
    floor = 0.3 / (2 * (2 - 0.3)) / batch
    assert_within_sampling_error(run["gap"], floor + 0.49**run.steps * (0.5 - floor))


def test_correlated_noise_on_a_dense_hessian_matches_the_lyapunov_recursion():
    H, covariance = np.array([[2.0, 1], [1, 3]]), np.array([[1.0, -0.8], [-0.8, 2]])
    run = jsgd.simulate(problems.quadratic(H, noise=covariance), jsgd.sgd(0.2), steps=20)
    M, A, gaps = np.ones((2, 2)), np.eye(2) - 0.2 * H, []
    for _ in range(21):
        gaps.append(np.trace(H @ M) / 2)
        M = A @ M @ A + 0.04 * covariance
    assert_within_sampling_error(run["gap"], gaps)


def test_streaming_regression_reaches_its_closed_form_floor():
    h, eta, batch = np.array([1.0, 2.0]), 0.1, 2
    problem = problems.streaming_regression(h, noise=0.5, x_star=[3, -1]).minibatch(batch)
    run = jsgd.simulate(problem, jsgd.sgd(eta), steps=300, record=[300])
    phi = np.sum(eta * h / (batch * (2 - (1 + 1 / batch) * eta * h)))
    assert_within_sampling_error(run["gap"], 0.5 * phi / (2 * (1 - phi)))


@pytest.mark.parametrize(("eta", "expected"), [(0.1, 0.82), (1.0, 1.0), (1.9, 4.42)])
def test_one_step_on_two_rows(eta, expected):
    problem = problems.least_squares([[1.0], [1.0]], [1.0, -1.0], x0=[1.0])
    run = jsgd.simulate(problem, jsgd.sgd(eta), steps=1, record=[1], metrics="sq_distance")
    assert_within_sampling_error(run["sq_distance"], expected)
    assert jsgd.theorems.fixed_step(problem, eta).applicable == (eta <= 1)


def test_mean_gap_averages_the_steps_before_t():
    run = jsgd.simulate(
        problems.quadratic([1.0]), jsgd.sgd(0.5), steps=3, seeds=1, metrics="mean_gap"
    )
    np.testing.assert_allclose(run["mean_gap"].mean, [0.5, 0.5, 0.625 / 2, 0.65625 / 3])


def test_tiny_gaps_and_their_errors_are_resolved():
    problem = problems.quadratic([1.0], noise=1e-200, x0=[0.0])
    summary = jsgd.simulate(problem, jsgd.sgd(1.0), steps=1, record=[1])["gap"]
    assert summary.stderr[0] == pytest.approx(0.5e-200 * (2 / 4096) ** 0.5, rel=0.2, abs=0)
    offset = problems.least_squares([[1.0], [1.0]], [4.0, -2.0], x0=[1 + 2.0**-33])
    assert offset.constants.initial_gap == pytest.approx(2.0**-67, rel=1e-4, abs=0)


@pytest.mark.parametrize("problem", [UNIT, linear_problem("logistic").minibatch(3, replace=False)])
def test_seed_k_is_seed_k(problem, monkeypatch):
    method = optax.chain(optax.add_noise(0.1, 0.0, key=0), optax.adam(0.05))

    def values(seeds, stops):
        return ensemble.Ensemble(problem, method, 7).values(range(seeds), np.array(stops))[-1, 0]

    many = values(1100, [150])
    np.testing.assert_allclose(values(5, np.arange(151)), many[:5], rtol=1e-9)
    monkeypatch.setattr(planning, "_MAX_TILE", 4)
    monkeypatch.setattr(ensemble, "worker_count", lambda: 3)
    np.testing.assert_allclose(values(70, [3, 64, 150]), many[:70], rtol=1e-9)
    with jax.enable_x64(True):
        alone = jsgd.trajectory(problem, method, jsgd.seed_key(7, 1099), steps=150, record=[150])
    np.testing.assert_allclose(alone["gap"][0], many[1099], rtol=1e-9)
    assert len(np.unique(many)) == 1100


def test_runs_repeat_to_the_bit_and_keys_differ():
    first, again, other = (
        jsgd.simulate(UNIT, jsgd.sgd(0.1), steps=99, seeds=3000, key=key)["gap"].mean
        for key in (1, jax.random.PRNGKey(1), 2)
    )
    np.testing.assert_array_equal(first, again)
    assert np.all(first[1:] != other[1:])


def test_a_methods_own_noise_differs_by_seed_and_by_link():
    still = problems.quadratic([0.0], x0=[0.0])
    noise = optax.add_noise(2.0, 0.0, key=0)
    run = jsgd.simulate(
        still, optax.chain(noise, noise, jsgd.sgd(0.1)), steps=1, record=[1], metrics="sq_distance"
    )
    assert_within_sampling_error(run["sq_distance"], 0.04)


def test_new_numbers_compile_nothing_and_are_not_stale():
    jsgd.simulate(UNIT, optax.sgd(0.1, momentum=0.5), steps=10, seeds=10)
    with Compilations() as compiled:
        other = problems.quadratic([2.0], noise=1e-30, x0=[3.0])
        run = jsgd.simulate(other, optax.sgd(0.25, momentum=0.9), steps=777, seeds=999, key=5)
    assert compiled.count == 0
    assert run["gap"].mean[1] == pytest.approx(1.5**2)
    with Compilations() as compiled:
        jsgd.simulate(UNIT, optax.chain(optax.clip(0.123), optax.sign_sgd(0.1)), steps=1)
    assert compiled.count > 0


def test_jitted_closures_with_different_constants_do_not_share_a_program():
    def first_gap(table):
        schedule = jax.jit(lambda t: jnp.asarray(table)[t] * float(table[1]))
        return jsgd.simulate(problems.quadratic([1.0]), jsgd.sgd(schedule), steps=1)["gap"].mean[1]

    gaps = [first_gap(np.array(table)) for table in ([0.5, 1], [0.25, 1], [0.25, 3])]
    assert gaps == pytest.approx([0.5**2 / 2, 0.75**2 / 2, 0.25**2 / 2])


def test_no_two_losses_or_samplers_look_alike_to_jit():
    # jit compares tree structures whenever a few bits of their hashes agree.
    hinge = linear_problem("hinge")
    others = [linear_problem("logistic"), linear_problem("sigmoid"), hinge.minibatch(1, False)]
    structures = [jax.tree.structure((p.objective, p.sampler)) for p in (hinge, *others)]
    assert not any(a == b for a, b in itertools.combinations(structures, 2))


def test_a_long_run_of_few_seeds_has_narrow_tiles_and_the_same_paths():
    run = ensemble.Ensemble(UNIT, jsgd.sgd(0.1), 0)
    assert planning.for_run(run.tiling, 70, 70_000, None).tile < run.tiling.tile
    long, short = (run.values(range(70), np.array([100, last]))[0] for last in (70_000, 101))
    np.testing.assert_allclose(long, short, rtol=1e-9)


def test_an_unknown_xla_option_costs_only_itself(monkeypatch):
    known = xla.accepted(xla.FOR_TILES)
    assert known or jax.default_backend() != "cpu"
    monkeypatch.setitem(xla.FOR_TILES, "xla_no_such_option", True)
    assert xla.accepted(xla.FOR_TILES) == known


def test_a_missing_speed_hint_costs_only_speed(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax.experimental.xla_metadata", None)
    assert xla.unfused(lambda x: 2 * x)(3.0) == 6


@pytest.mark.parametrize("name", ["logistic", "huber"])
@pytest.mark.parametrize(
    ("rows", "d", "batch"), [(5, 2, 1), (16, 3, 16), (1025, 3, 17), (2500, 40, 48), (200, 600, 70)]
)
def test_sums_in_chunks_equal_the_plain_sums(name, rows, d, batch, x64):
    rng = np.random.default_rng(rows)
    A, y, x = rng.normal(size=(rows, d)), np.resize([1.0, -1.0], rows), rng.normal(size=d) / d**0.5
    problem = getattr(problems, name)(A, y, l2=0.1, x0=x).minibatch(batch)

    def plain(x, chosen=slice(None)):
        u = A[chosen] @ x
        each = (
            optax.huber_loss(u, y[chosen]) if name == "huber" else jax.nn.softplus(-y[chosen] * u)
        )
        return each.mean() + 0.05 * x @ x

    chosen = rng.integers(rows, size=batch, dtype=np.uint32)
    sampled = problem.objective.grad(x, Batch(chosen))
    np.testing.assert_allclose(sampled, jax.grad(plain)(x, chosen), atol=1e-13)
    np.testing.assert_allclose(problem.gradient(x), jax.grad(plain)(x), atol=1e-13)
    options = {"steps": 3, "record": [0, 3], "metrics": "value"}
    values = jsgd.simulate(problem, jsgd.sgd(0.01), seeds=2, per_seed=True, **options).per_seed
    points = jsgd.replay(problem, jsgd.sgd(0.01), 1, **options)["x"]
    np.testing.assert_allclose(values["value"][:, 1], [plain(p) for p in points], rtol=1e-12)


def test_diverged_seeds_are_counted_and_stay_in_the_mean():
    def blow_up(x, u):
        return jnp.where(u < 0.001, jnp.inf, 0.0) + x

    problem = problems.stochastic(jax.random.uniform, x0=1.0, grad=blow_up, x_star=0.0)
    run = jsgd.simulate(problem, jsgd.sgd(0.01), steps=100, seeds=128, record=[0, 100])
    with jax.enable_x64(True):
        keys = jax.vmap(jsgd.seed_key, (None, 0))(0, np.arange(128))
        one = jax.vmap(lambda k: jsgd.trajectory(problem, jsgd.sgd(0.01), k, steps=100, record=101))
        broken = ~np.isfinite(np.asarray(one(keys)["sq_distance"]))
    assert 3 < run.diverged == broken.any(axis=1).sum() < 30
    assert run.first_diverged == tuple(np.argwhere(broken.T)[0])
    assert not np.isfinite(run["sq_distance"].mean[-1])
    report = jsgd.verify(jsgd.Claim(problem, jsgd.sgd(0.01), lambda t: 2.0, "sq_distance"), steps=3)
    assert report.verdict != "holds"
    assert report.diverged > 0


def test_trajectory_follows_the_callers_precision_and_leaves_float64_intact():
    problem = linear_problem("least_squares", seed=3).on_ball(5.0)
    path = jax.jit(lambda key: jsgd.trajectory(problem, jsgd.sgd(0.01), key, steps=70))
    assert path(jax.random.key(0))["gap"].dtype == np.float32
    after, fresh = (
        jsgd.simulate(p, jsgd.sgd(0.01), steps=70, seeds=8)["gap"].mean
        for p in (problem, linear_problem("least_squares", seed=3).on_ball(5.0))
    )
    np.testing.assert_array_equal(after, fresh)
    assert after.dtype == np.float64
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize("problem", [UNIT.on_ball(2.0), linear_problem("logistic")])
def test_trajectory_is_differentiable_in_the_step_size(problem, x64):
    @jax.jit
    def last(size):
        return jsgd.trajectory(problem, jsgd.sgd(size), 0, steps=70, record=[0, 70])["gap"][-1]

    difference = (last(0.1 + 1e-6) - last(0.1 - 1e-6)) / 2e-6
    np.testing.assert_allclose(jax.grad(last)(0.1), difference, rtol=1e-5)


def test_iterate_names_the_point_that_is_measured():
    path = iterates(problems.quadratic([1.0]), jsgd.sgd(0.5), 2, iterate=lambda x, state: 3 * x)
    np.testing.assert_array_equal(path[:, 0], [3, 1.5, 0.75])


def test_host_memory_does_not_grow_with_seeds_or_steps(monkeypatch):
    # With more workers, the peak depends on how their temporary arrays happen to overlap.
    monkeypatch.setattr("jsgd._engine.run.dispatch.worker_count", lambda: 1)

    def peak(seeds, steps):
        tracemalloc.start()
        jsgd.simulate(UNIT, jsgd.sgd(0.1), steps=steps, seeds=seeds)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    peak(4096, 40)
    # Keeping one number for each seed, or for each step, would take 2.4 MB.
    assert max(peak(300_000, 40), peak(64, 300_000)) < peak(4096, 40) + 1_000_000


@given(st.integers(1, 10**9), st.integers(1, 300))
def test_log_spaced_steps_are_distinct_and_end_at_the_horizon(steps, count):
    chosen = log_spaced(steps, count)
    assert len(np.unique(chosen)) == len(chosen) == min(steps, count)
    assert chosen[-1] == steps
    assert chosen[0] == 1 or count == 1


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_ends_a_run_that_would_take_days():
    script = (
        "import jsgd, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "jsgd.simulate(jsgd.problems.quadratic([1.0], noise=1.0), jsgd.sgd(0.1), "
        "steps=10**9, seeds=10**5, record=1, progress=lambda share: print(flush=True))"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as child:
        try:
            for _ in range(10):
                child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=120)[1]
        finally:
            child.kill()
