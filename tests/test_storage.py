import contextlib
import csv
import dataclasses
import io
import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_fit_for_a_paper, in_computer_modern

import jsgd
from jsgd._core import storage

FORMAT_1 = Path(__file__).parent / "formats" / "1"
UNIT = jsgd.problems.quadratic([1.0], noise=1.0)
EVERY = jsgd.ProblemClass(mu=0.1, L=1.0, variance=1.0, initial_gap=1.0)
SMALL = {"steps": 5, "seeds": 8}


def too_fast(problem, step_size):
    gap = problem.constants.initial_gap
    return jsgd.Claim(problem, jsgd.sgd(step_size), lambda t: gap * 0.5**t)


RESULTS = {
    "run": lambda: jsgd.simulate(UNIT, jsgd.sgd(1e100), per_seed=True, **SMALL),
    "report": lambda: jsgd.verify(jsgd.theorems.fixed_step(UNIT, 0.5), **SMALL),
    "not_applicable": lambda: jsgd.verify(jsgd.theorems.fixed_step(UNIT, 5.0)),
    "expectation": lambda: jsgd.expect(UNIT, jsgd.sgd(0.5), steps=5),
    "sweep": lambda: jsgd.sweep(
        UNIT, lambda size, _: jsgd.sgd(size), {"size": [0.1, 0.2], "_": ["é"]}, **SMALL
    ),
    "comparison": lambda: jsgd.compare(
        UNIT, {"type": jsgd.sgd(0.1), "array": jsgd.sgd(0.2)}, **SMALL
    ),
    "oracle": lambda: jsgd.check_oracle(UNIT, draws=1024),
    "worst_case": lambda: jsgd.worst_case(jsgd.ProblemClass.of(UNIT), jsgd.sgd(0.5), steps=2),
    "proof": lambda: jsgd.prove(jsgd.theorems.fixed_step(EVERY, 0.5), steps=3),
    "survey": lambda: jsgd.applicable_theorems(UNIT, 20),
    "falsification": lambda: dataclasses.replace(  # the claim is the one field that is not saved
        jsgd.falsify(too_fast, {"step_size": (0.1, 1)}, families="quadratic", steps=20), claim=None
    ),
}


@pytest.mark.parametrize("name", RESULTS)
def test_results_load_whole(name, tmp_path):
    result = RESULTS[name]()
    result.save(tmp_path / "result")
    loaded = jsgd.load(tmp_path / "result")
    assert type(loaded) is type(result)
    np.testing.assert_equal(dataclasses.asdict(loaded), dataclasses.asdict(result))
    assert repr(loaded) == repr(result)


@pytest.mark.parametrize("name", RESULTS)
def test_every_result_has_every_verb(name):
    result = RESULTS[name]()
    assert json.loads(result.to_json(), parse_constant=pytest.fail) == result.to_dict()
    header, *rows = csv.reader(io.StringIO(result.to_csv()))
    assert {len(row) for row in rows} == {len(header)}
    assert "<table" in result._repr_html_()
    _, (ax,) = jsgd.plots.panels()
    result.plot(ax)
    assert ax.lines or ax.texts


def test_no_result_is_left_out_here():
    assert {type(build()) for build in RESULTS.values()} == set(jsgd.Result.__subclasses__())


@pytest.mark.parametrize("name", RESULTS)
def test_figures_are_fit_for_a_paper(name):
    pdf = io.BytesIO()
    with in_computer_modern():
        figure = RESULTS[name]().plot().figure
        figure.savefig(pdf, format="pdf")
        assert_fit_for_a_paper(figure)
    assert b"/Type3" not in pdf.getvalue()


@pytest.mark.parametrize("name", [path.stem for path in FORMAT_1.iterdir()])
def test_files_of_format_1_still_open(name):
    """These files were written once and must never be written again."""
    path = FORMAT_1 / f"{name}.jsgd"
    loaded = jsgd.load(path)
    assert repr(loaded)
    assert getattr(loaded, "check", lambda: True)()
    with np.load(path) as stored, np.load(io.BytesIO(storage.to_bytes(loaded))) as again:
        np.testing.assert_equal(dict(again), dict(stored))


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "result"
    path.write_text("old")

    def full_disk(descriptor):
        raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        RESULTS["expectation"]().save(path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_no_flipped_byte_loads_as_another_result():
    content = storage.to_bytes(
        jsgd.simulate(UNIT, jsgd.sgd(0.1), steps=2, seeds=600, per_seed=True)
    )
    headers = [match.end() for match in re.finditer(rb"'shape': \(", content)]
    for position in [*headers, *range(0, len(content), 7)]:
        damaged = bytearray(content)
        damaged[position] ^= 2
        with contextlib.suppress(ValueError):
            assert storage.to_bytes(storage.from_bytes(bytes(damaged))) == content


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_writing_keeps_the_permissions(mode, tmp_path):
    path = tmp_path / "result"
    path.touch()
    path.chmod(mode)
    RESULTS["expectation"]().save(path)
    assert (path.stat().st_mode & 0o777, bool(jsgd.load(path))) == (mode, True)


def test_writing_to_a_pipe(tmp_path):
    report = RESULTS["not_applicable"]()
    os.mkfifo(tmp_path / "pipe")
    named, (read, write) = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), os.pipe()
    for path, end in ((tmp_path / "pipe", named), (f"/dev/fd/{write}", read)):
        assert report.to_csv(path).encode() == os.read(end, 2**16)
    for end in (named, read, write):
        os.close(end)


def archive(manifest, **arrays):
    content = io.BytesIO()
    np.savez(content, manifest=np.frombuffer(json.dumps(manifest).encode(), np.uint8), **arrays)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"step,mean\n", "not a result"),
        (archive({"version": 1, "result": 1})[:-30], "damaged"),
        (archive({"version": 2}), "version 2.*Upgrade"),
        (archive({"version": 1, "result": {"array": "a"}}, a=np.array([print])), "allow_pickle"),
    ],
    ids=["text", "cut short", "newer", "pickle"],
)
def test_other_files_are_refused(content, message, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        jsgd.load(tmp_path / "file")
