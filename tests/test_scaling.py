"""Several devices, several processes, and runs that are killed."""

import json
import os
import socket
import subprocess
import sys
import time

import numpy as np
import optax
import pytest
from helpers import linear_problem

import jsgd
from jsgd._core import memory
from jsgd._engine.ensemble import Ensemble
from jsgd._engine.run import checkpoints, planning

pytestmark = pytest.mark.slow

UNIT = jsgd.problems.quadratic([1.0, 2.0], noise=1.0)
JOB = """
import json, os, sys, jax, optax, jsgd
problem = jsgd.problems.quadratic([1.0, 2.0], noise=1.0).on_ball(3.0)
method = optax.noisy_sgd(0.1, key=0)

def job(**options):
    claim = jsgd.Claim(problem, method, lambda t: 2.0)
    report = jsgd.verify(claim, steps=70, seeds=1501, **options)
    run = jsgd.simulate(problem, method, steps=70, seeds=1501, per_seed=True, record=2)
    return [report.outcome, *report.mean, *report.stderr, *run.per_seed["gap"][-1]]
"""
JOIN = """
import sys, jax
address = "127.0.0.1:" + sys.argv[1]
jax.distributed.initialize(
    address, 2, int(sys.argv[2]), coordinator_bind_address=address, heartbeat_timeout_seconds=20
)
"""
ON_CPU = {**os.environ, "JAX_PLATFORMS": "cpu"}


@pytest.fixture(scope="module")
def on_one_device():
    names = {}
    exec(JOB, names)
    return names["job"]()


def assert_same(output, expected):
    found = json.loads(output.splitlines()[-1])
    assert found[0] == expected[0] == "holds (certified)"
    np.testing.assert_allclose(found[1:], expected[1:], rtol=1e-11)


def test_every_local_device_works_and_the_result_is_the_same(on_one_device):
    spy = """
from jsgd._engine.run import groups
used, advance = set(), groups.advance
def spy(layout, kernel, group, window):
    results = advance(layout, kernel, group, window)
    used.update(results[1].devices() if window[0] else ())
    return results
groups.advance = spy
result = job()
assert len(used) == 3, used
print(json.dumps(result))
"""
    environment = ON_CPU | {"JAX_NUM_CPU_DEVICES": "3"}
    assert_same(
        subprocess.check_output([sys.executable, "-c", JOB + spy], env=environment, text=True),
        on_one_device,
    )


def two_processes(script, first=""):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "env": ON_CPU}
    children = [
        subprocess.Popen([sys.executable, "-c", first + JOIN + JOB + script, port, rank], **options)
        for rank in "01"
    ]
    try:
        return [(*child.communicate(timeout=300), child.returncode) for child in children]
    finally:
        for child in children:
            child.kill()


def test_two_processes_share_the_seeds_and_must_agree(on_one_device):
    script = """
from jsgd._engine.run import groups
seen, run = [], groups.GroupRunner.run
groups.GroupRunner.run = lambda self, seeds, *rest: seen.extend(seeds) or run(self, seeds, *rest)
result = job()
assert set(seen) == set(range(750, 1501) if jax.process_index() else range(750))
try:
    job(key=jax.process_index())
except ValueError as error:
    assert "must make the same call" in str(error)
    print(json.dumps(result))
"""
    for output, errors, status in two_processes(script):
        assert status == 0, errors
        assert_same(output, on_one_device)


def test_a_late_process_is_not_a_lost_one(on_one_device):
    """Gloo waits 30 s at the first gather. The last is given 3 s here, in place of 30 minutes."""
    script = """
import time
jax.devices()
time.sleep(35 * jax.process_index())
naps = [10 * jax.process_index()]
print(json.dumps(job(progress=lambda share: naps and time.sleep(naps.pop()))))
"""
    limit = "import os; os.environ['XLA_FLAGS'] = '--xla_cpu_collective_timeout_seconds=3'"
    for output, errors, status in two_processes(script, limit):
        assert status == 0, errors
        assert_same(output, on_one_device)


def test_a_lost_process_gives_an_error_and_no_verdict():
    script = "print(job(progress=lambda share: jax.process_index() and os._exit(9)))"
    (output, errors, status), (_, _, lost) = two_processes(script)
    assert (lost, status != 0, "holds" in output) == (9, True, False)
    assert "was lost" in errors or "unhealthy" in errors, errors


def test_an_accelerator_gets_one_large_tile_that_fits_and_the_same_result(monkeypatch):
    problem, options = linear_problem("logistic"), {"steps": 70, "seeds": 3000}
    on_cpu = jsgd.simulate(problem, optax.adam(0.1), **options)
    monkeypatch.setattr(planning, "accelerator_bytes", lambda: 2**34)
    assert (Ensemble(problem, optax.adam(0.1), 0).tiling[:2], planning.worker_count()) == (
        (16_384, 1),
        1,
    )
    monkeypatch.setattr(planning, "accelerator_bytes", lambda: 2**25)
    assert Ensemble(problem, optax.adam(0.1), 0).tiling[:2] == (2048, 1)
    tiled = jsgd.simulate(problem, optax.adam(0.1), **options)
    np.testing.assert_allclose(tiled["gap"].mean, on_cpu["gap"].mean, rtol=1e-11)


@pytest.mark.parametrize(("seeds", "steps"), [(40, 200_000), (20_000, 300)], ids=["long", "wide"])
def test_a_killed_run_resumes_to_the_same_bits(seeds, steps, tmp_path):
    path = tmp_path / "checkpoint"
    call = f"jsgd.simulate(problem, method, steps={steps}, seeds={seeds}, per_seed=True, **options)"
    slowly = f"""
import time
from jsgd._engine.run import checkpoints
from jsgd._engine.run import groups
checkpoints.SAVE_SECONDS, groups._CALL_SECONDS = 0.05, 0.005
def progress(share):
    if share > 0.4:
        print(flush=True)
        time.sleep(600)
options = dict(checkpoint={str(path)!r}, progress=progress)
{call}
"""
    with subprocess.Popen([sys.executable, "-c", JOB + slowly], stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            deadline = time.monotonic() + 120
            while (
                not ((saved := jsgd.load(path)).merged or saved.legs)
                and time.monotonic() < deadline
            ):
                time.sleep(0.1)
        finally:
            child.kill()
    names, shares = {}, []
    exec(JOB, names)
    unbroken = eval(call, names | {"options": {}})
    saved = jsgd.load(path)
    assert saved.merged or max(leg.t for leg in saved.legs.values()) > 0
    resumed = eval(call, names | {"options": {"checkpoint": path, "progress": shares.append}})
    assert shares[-1] == pytest.approx(1)
    np.testing.assert_array_equal(resumed["gap"], unbroken["gap"])
    np.testing.assert_array_equal(resumed.per_seed["gap"], unbroken.per_seed["gap"])


def test_a_finished_checkpoint_is_not_run_again(tmp_path, monkeypatch):
    claim = jsgd.Claim(UNIT, optax.adam(0.1), lambda t: 2.0)
    first = jsgd.verify(claim, steps=20, checkpoint=tmp_path / "c")
    monkeypatch.setattr(checkpoints.GroupState, "statistics", lambda self: pytest.fail("it ran"))
    np.testing.assert_array_equal(
        jsgd.verify(claim, steps=20, checkpoint=tmp_path / "c").mean, first.mean
    )


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"key": 1}, "settings"),
        ({"steps": 21}, "settings"),
        ({"seeds": 99}, "settings"),
        ({"bound": lambda t: 3.0}, "settings"),
        ({"method": optax.adam(0.2)}, "the method"),
        ({"method": optax.adamw(0.1)}, "the method"),
        ({"problem": jsgd.problems.quadratic([1.0, 2.5], noise=1.0)}, "data"),
    ],
)
def test_a_checkpoint_from_another_run_is_refused_and_kept(change, named, tmp_path):
    def run(problem=UNIT, method=None, bound=lambda t: 2.0, **options):
        claim = jsgd.Claim(problem, method or optax.adam(0.1), bound)
        return jsgd.verify(
            claim, **{"steps": 20, "seeds": 100} | options, checkpoint=tmp_path / "c"
        )

    run()
    before = (tmp_path / "c").read_bytes()
    with pytest.raises(ValueError, match=f"is from a run with other .*{named}"):
        run(**change)
    assert (tmp_path / "c").read_bytes() == before


def test_another_file_is_never_taken_for_a_checkpoint(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(ValueError, match="not a result"):
        jsgd.simulate(UNIT, jsgd.sgd(0.1), steps=5, checkpoint=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize(
    ("line", "folder", "names"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "inactive_file")),
        (
            "4:memory:/docker/abc",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
    ids=["version 2, on a parent", "version 1, in a container"],
)
def test_the_memory_guard_knows_a_cgroups_limit(line, folder, names, tmp_path, monkeypatch):
    (tmp_path / folder / "step").mkdir(parents=True)
    (tmp_path / "own").write_text(f"1:cpu:/other\n{line}\n")
    (tmp_path / folder / "step" / "memory.max").write_text("max\n")
    (tmp_path / folder / names[0]).write_text(f"{2**30}\n")
    (tmp_path / folder / names[1]).write_text(f"{3 * 2**28}\n")
    (tmp_path / folder / "memory.stat").write_text(f"anon 5\n{names[2]} {2**28}\n")
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "own")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    memory.check_memory(2**29, "")
    with pytest.raises(MemoryError, match=r"0\.5 GiB is available"):
        memory.check_memory(2**29 + 1, "")


def test_the_thread_count_follows_the_cpu_limit():
    script = "from jsgd._engine.run.planning import worker_count; print(worker_count())"
    limited = ON_CPU | {"LOKY_MAX_CPU_COUNT": "1"}  # joblib takes the least of this and the quota
    assert subprocess.check_output([sys.executable, "-c", script], env=limited).strip() == b"1"


def test_a_run_that_cannot_fit_is_refused_with_its_estimate():
    wide = jsgd.problems.streaming_regression(np.ones(100_000)).minibatch(2**24)
    with pytest.raises(MemoryError, match=r"needs about [\d,.]+ GiB"):
        jsgd.simulate(wide, jsgd.sgd(0.1), steps=1)
    with pytest.raises(MemoryError, match="Record fewer"):
        jsgd.simulate(UNIT, jsgd.sgd(0.1), steps=2 * 10**9, record=2 * 10**9)
