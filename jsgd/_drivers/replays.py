"""One seed of a run, in full."""

from typing import Any

import jax
import numpy as np

from jsgd import metrics as measures
from jsgd._core import checks
from jsgd._core.memory import check_memory
from jsgd._core.steps import Record, recorded_steps
from jsgd._engine.dynamics import Average, Iterate, as_problem
from jsgd._engine.keys import seed_key, without_keys
from jsgd._engine.methods import Method
from jsgd._engine.paths import trajectory
from jsgd.metrics import Metrics
from jsgd.problems import Problem


def replay(
    problem: Problem,
    method: Method,
    seed: int,
    *,
    steps: int,
    key: Any = 0,
    record: Record = None,
    metrics: Metrics = None,
    iterate: Iterate = None,
    average: Average = None,
) -> dict[str, Any]:
    """Runs seed number `seed` of `simulate(problem, method, key=key)` again, in float64.

    Returns:
        NumPy arrays over every step, or those in `record`: each metric by name, "steps", the
        iterates "x", and the method's "state".

    >>> import jsgd
    >>> replay(jsgd.problems.quadratic([1.0]), jsgd.sgd(0.5), 7, steps=2)["x"].tolist()
    [[1.0], [0.5], [0.25]]
    """
    steps, seed = checks.integer("steps", steps, 1), checks.integer("seed", seed, 0)
    wanted = {
        "x": lambda x, state: problem.objective.parameters(x),
        "state": lambda x, state: without_keys(state),
        **measures.resolve(as_problem(problem), metrics),
    }
    options: dict[str, Any] = {
        "steps": steps,
        "metrics": wanted,
        "iterate": iterate,
        "average": average,
    }
    with jax.enable_x64(True):
        own = seed_key(key, seed)
        first = jax.eval_shape(lambda: trajectory(problem, method, own, record=[0], **options))
        count = steps + 1 if record is None else len(recorded_steps(record, steps))
        size = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(first))
        check_memory(3 * count * size, "Record fewer steps.")
        stops = np.arange(steps + 1) if record is None else recorded_steps(record, steps)
        path = jax.jit(lambda key: trajectory(problem, method, key, record=stops, **options))(own)
        return {"steps": stops, **jax.tree.map(np.asarray, path)}
