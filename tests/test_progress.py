import io

import pytest

import jsgd
from jsgd._core import progress

PROBLEM = jsgd.problems.quadratic([1.0], noise=1.0)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("screen", "given", "is_shown"),
    [
        (Terminal, None, True),
        (Terminal, False, False),
        (Terminal, abs, False),
        (io.StringIO, None, False),
    ],
)
def test_a_bar_shows_in_a_terminal_unless_it_is_silenced(screen, given, is_shown, monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr("sys.stderr", output := screen())
    jsgd.simulate(PROBLEM, jsgd.sgd(0.1), steps=10, progress=given)
    assert ("simulate" in output.getvalue()) == is_shown


def test_only_the_outer_driver_has_a_bar(monkeypatch):
    def too_low(problem):
        return jsgd.Claim(problem, jsgd.sgd(1e-3), lambda t: 1e-9)

    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr("sys.stderr", output := Terminal())
    assert jsgd.falsify(too_low, {}, families="quadratic", steps=2).found
    assert "falsify" in output.getvalue()
    assert "verify" not in output.getvalue()


def test_one_proof_reports_as_it_goes():
    every = jsgd.ProblemClass(mu=0.1, L=1.0, variance=1.0, initial_gap=1.0)
    shares = []
    assert jsgd.prove(jsgd.theorems.fixed_step(every, 0.5), steps=10, progress=shares.append)
    assert shares == sorted(shares)
    assert (len(shares), shares[-1]) == (12, 1.0)


def test_an_expectation_reports_as_it_goes():
    shares = []
    jsgd.expect(PROBLEM, jsgd.sgd(0.1), steps=100_000, progress=shares.append)
    assert 0 < shares[0] < shares[-1] == 1
