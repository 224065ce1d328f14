"""The problems and claims that the command line builds from its options."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jsgd import datasets, problems
from jsgd._core import checks
from jsgd._core.trees import distance
from jsgd.assumptions import BOUND_THE_DOMAIN, Hypotheses
from jsgd.claims import Claim
from jsgd.cli.data_options import DataOptions
from jsgd.problems import Problem
from jsgd.theorems import CATALOGUE, LECTURES

SYNTHETIC: dict[str, Callable[[], Problem]] = {
    "quadratic": lambda: problems.quadratic(np.linspace(1, 10, 10), noise=1.0),
    "streaming": lambda: problems.streaming_regression(np.linspace(1, 2, 5), noise=1.0),
}
PROBLEMS = ("breast_cancer", "diabetes", *SYNTHETIC, "tight", "small")


class Demonstration(NamedTuple):
    """How a theorem is shown: on real data, and on a problem where its bound is nearly tight."""

    data: str = "breast_cancer"
    losses: tuple[str, str] = ("logistic", "least_squares")  # for labels, and for real targets
    l2: float = 0.5
    tight: Callable[[], Problem] = lambda: problems.quadratic([1.0], noise=1.0, x0=[10.0])
    tight_step: float | None = None
    radius: float | None = None  # on real data
    steps: int = 1000


def _two_slopes() -> Problem:
    return problems.two_sided(slope=(1.05, 1.0), noise=0.1, x0=1.0, noise_law="two_point")


def _two_curvatures() -> Problem:
    problem = problems.two_sided((100.0, 1.0), noise=1e-4, x0=1.0, noise_law="two_point")
    return problem.on_ball(0.505, center=0.495)


_SHOWN = {
    "fixed_step": Demonstration(tight_step=0.95),
    "diminishing_step": Demonstration(
        "diabetes", ("logistic", "huber"), 0.5, _two_curvatures, 2.0, 0.6
    ),
    "weighted_average": Demonstration(
        "breast_cancer", ("hinge", "absolute"), 0.1, _two_slopes, 0.1
    ),
    "fixed_horizon": Demonstration("diabetes", ("hinge", "absolute"), 0.0, _two_slopes),
    "nonconvex_fixed_step": Demonstration(steps=300),  # it evaluates ∇F at every step
    # Long enough for the bound to fall, and ended before a few slow seeds carry the mean.
    "saga_rate": Demonstration(steps=1400),
}


def default_steps(theorem: str) -> int:
    return _SHOWN.get(theorem, Demonstration()).steps


def _wines(loss: str, l2: float) -> Problem:
    """One kind of wine against the rest, from far enough away that a bound has something to say."""
    features, kinds = datasets.load("wine", standardize=True)
    labels = np.where(kinds == 0, 1.0, -1.0)
    start = np.full(features.shape[1], -1.0)
    problem = getattr(problems, loss)(features, labels, l2=l2, x0=start)
    return dataclasses.replace(problem, name=f"wine: {problem.name}")


def _small(theorem: str) -> list[Callable[[], Problem]]:
    """Problems to try in turn. Few shapes serve the whole catalogue, so little is compiled."""
    if theorem.startswith("nonconvex"):
        return [lambda: _wines("sigmoid", 0.1)]
    if theorem == "proximal_step":
        return [lambda: _wines("logistic", 1.0).with_l1(0.05)]
    if theorem in ("window_average", "last_iterate_convex", "adagrad_norm", "high_probability"):
        line = problems.two_sided(slope=(1.0, 1.0), noise=0.1, x0=4.0, noise_law="two_point")
        return [lambda: line.on_ball(2.25, center=1.75)]
    if theorem == "svrg_epochs":  # it would cancel additive noise outright
        return [lambda: _wines("least_squares", 1.0)]
    return [
        lambda: problems.quadratic([1.0, 4.0], noise=1.0, x0=[10.0, 10.0]),
        lambda: problems.two_sided((1.0, 1.0), (1.0, 1.0), noise=1.0, x0=4.0).on_ball(
            2.5, center=1.5
        ),
        lambda: problems.quadratic([1.0, 4.0], noise=1.0, x0=[10.0, 10.0]).across(4),
        lambda: problems.streaming_regression([1.0, 2.0], noise=1.0, x0=[10.0, 10.0]),
        lambda: _wines("least_squares", 1.0),
        lambda: _wines("least_squares", 1.0).reshuffled(),
    ]


def theorem_name(given: str) -> str:
    """A theorem's function name, from that name or from its number in the lectures."""
    numbers = dict(zip("1234", LECTURES, strict=True))
    name = checks.one_of("--theorem", given.replace("-", "_"), [*numbers, *CATALOGUE])
    return numbers.get(name, name)


def _bundled(name: str, shown: Demonstration, options: DataOptions) -> Problem:
    features, targets = datasets.load(name, standardize=True)
    targets = (targets - targets.mean()) / targets.std()
    problem = options.model(name, features, targets, shown.losses, shown.l2).minibatch(4)
    return problem if shown.radius is None else problem.on_ball(shown.radius)


def build_claim(
    theorem: str, on: Problem | str | None, options: DataOptions, steps: int, step: float | None
) -> Claim:
    """The theorem on a problem, on a named one, or with None on its own choice of real data."""
    shown = _SHOWN.get(theorem, Demonstration())
    entry = CATALOGUE[theorem]
    if on == "small":
        candidates = (build() for build in _small(theorem))
        problem = next(p for p in candidates if entry.claim(p, steps).applicable)
    elif isinstance(on, Problem):
        problem = on
    elif (name := checks.one_of("--problem", on or shown.data, PROBLEMS)) == "tight":
        problem = dataclasses.replace(shown.tight(), name=f"near-worst case: {shown.tight().name}")
        step = shown.tight_step if step is None else step
    else:
        problem = SYNTHETIC[name]() if name in SYNTHETIC else _bundled(name, shown, options)
    problem = options.adjusted(problem)
    claim = entry.claim(problem, steps, step)
    remedies = {hypothesis.remedy for hypothesis in Hypotheses(claim.hypotheses).unmet}
    if problem.unconstrained and BOUND_THE_DOMAIN in remedies:
        enclosing = 1.5 * max(distance(problem.constants.x_star), distance(problem.x0))
        return entry.claim(problem.on_ball(float(f"{enclosing or 1:.2g}")), steps, step)
    return claim
