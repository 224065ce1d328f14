"""Fixtures and references that several test files share."""

import contextlib
import re

import jax
import matplotlib.text
import numpy as np
import optax

import jsgd

# Means are compared within 4.5 standard errors: a false alarm once in 150,000 comparisons.
SIGMAS = 4.5


def assert_within_sampling_error(summary, truth):
    error = np.abs(summary.mean - truth)
    assert np.all(error <= SIGMAS * summary.stderr + 1e-12 * np.abs(truth)), (summary.mean, truth)


def table(rows=40, columns=3, seed=0):
    """Features, real targets and labels that no plane separates."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(rows, columns)) * rng.uniform(0.5, 2, columns)
    targets = features @ rng.normal(size=columns) + 2 * rng.normal(size=rows)
    return features, targets, np.sign(targets)


def linear_problem(name, l2=0.1, seed=0, rows=40, **options):
    features, targets, labels = table(rows, seed=seed)
    chosen = labels if name in ("logistic", "hinge", "sigmoid") else targets
    return getattr(jsgd.problems, name)(features, chosen, l2=l2, **options)


def descend(method, x, steps, grad=lambda x: x, state=None, **extras):
    """A plain loop, by default on ‖x‖²/2. Returns the path and the last state."""
    state, path = method.init(x) if state is None else state, [x]
    for _ in range(steps):
        updates, state = method.update(grad(x), state, x, **extras)
        x = optax.apply_updates(x, updates)
        path.append(x)
    return path, state


def iterates(problem, method, steps, key=0, **options):
    with jax.enable_x64(True):
        metrics = {"x": lambda x, state: x}
        path = jsgd.trajectory(
            problem, method, key, steps=steps, record=range(steps + 1), metrics=metrics, **options
        )
        return jax.tree.map(np.asarray, path["x"])


class Compilations:
    """Counts what XLA compiles while it is entered."""

    def __enter__(self):
        self.count = 0
        jax.monitoring.register_event_duration_secs_listener(self._note)
        return self

    def _note(self, event, duration, **details):
        self.count += event.endswith("backend_compile_duration")

    def __exit__(self, *error):
        jax.monitoring.unregister_event_duration_listener(self._note)


def printed_theorem_2(problem, theta):
    """Chen's Theorem 2 with the constant that the lecture prints."""
    claim = jsgd.theorems.diminishing_step(problem, theta)
    if not claim.applicable:
        return claim
    k = problem.constants
    C = max(
        2 * theta**2 * k.second_moment_along(theta) / (2 * k.mu * theta - 1), k.initial_distance**2
    )
    return jsgd.Claim(problem, claim.method, lambda t: C / (t + 1), "sq_distance")


def counterexample_to_theorem_2():
    return jsgd.problems.two_sided((100.0, 1.0), x0=0.01).on_ball(0.505, center=0.495)


@contextlib.contextmanager
def in_computer_modern():
    style = {"font.family": "cmr10", "mathtext.fontset": "cm", "axes.formatter.use_mathtext": True}
    with matplotlib.rc_context(style):
        yield


def assert_fit_for_a_paper(figure):
    """Computer Modern has other glyphs in the places of <, >, |, _ and all beyond ASCII."""
    figure.draw_without_rendering()
    for text in figure.findobj(matplotlib.text.Text):
        prose = re.sub(r"(?<!\\)\$.*?(?<!\\)\$", "", text.get_text())
        assert not re.search(r"[^\x00-\x7f]|[<>|_]", prose.replace("é", "")), (
            text
        )  # a user's letter
    for ax in figure.axes:
        for axis in (ax.xaxis, ax.yaxis):
            ticks = [label.get_text() for label in axis.get_ticklabels()]
            assert len({"10^" in tick for tick in ticks if tick not in ("0", "")}) <= 1, ticks
        labels = ax.get_legend_handles_labels()[1]
        assert len(set(labels)) == len(labels)
