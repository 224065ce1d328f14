"""Times what users bring: their own losses, large and wide data, and long epochs.
Run: python benchmarks/own_work.py [part ...]"""

import dataclasses
import functools
import itertools
import statistics
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from engine import check_agreement
from jax_peer import run_seeds
from timing import print_header, print_row, race, run_parts, timed
from workloads import L2, Workload

import jsgd


@dataclasses.dataclass(frozen=True)
class Model:
    name: str
    loss: Callable
    data: Any
    x0: Any
    batch: int
    seeds: int
    steps: int
    method: optax.GradientTransformation
    built_in: jsgd.Problem | None = None


def logistic(x: jax.Array, row: Any) -> jax.Array:
    return jnp.logaddexp(0, -row[1] * (row[0] @ x)) + L2 * (x @ x) / 2


def softmax(weights: jax.Array, row: Any) -> jax.Array:
    return optax.softmax_cross_entropy_with_integer_labels(row[0] @ weights, row[1])


def factorisation(factors: Any, row: Any) -> jax.Array:
    return (factors[0][row[0]] @ factors[1][row[1]] - row[2]) ** 2 / 2


def network(layers: Any, row: Any) -> jax.Array:
    hidden = row[0]
    for weights, bias in layers[:-1]:
        hidden = jnp.tanh(hidden @ weights + bias)
    return jnp.logaddexp(0, -row[1] * (hidden @ layers[-1][0] + layers[-1][1])[0])


def models() -> list[Model]:
    rng = np.random.default_rng(0)
    table, cancer = Workload("logistic", 40, 900).data, Workload("logistic", 30, 569).data
    ratings = rng.integers(30, size=900), rng.integers(20, size=900), rng.normal(size=900)
    factors = rng.normal(size=(30, 4)) / 2, rng.normal(size=(20, 4)) / 2
    classes = table[0], rng.integers(10, size=900)
    sgd, adam = optax.sgd(0.002), optax.adam(1e-3)
    same = jsgd.problems.logistic(*table, l2=L2)

    def layers(*widths: int) -> list[tuple[np.ndarray, np.ndarray]]:
        pairs = itertools.pairwise(widths)
        return [(rng.normal(size=(a, b)) / a**0.5, np.zeros(b)) for a, b in pairs]

    return [
        Model("logistic 900 × 40", logistic, table, np.zeros(40), 1, 4096, 2000, sgd, same),
        Model("logistic 900 × 40", logistic, table, np.zeros(40), 16, 2048, 1000, sgd, same),
        Model("softmax 40 × 10", softmax, classes, np.zeros((40, 10)), 8, 1024, 1000, sgd),
        Model("factorisation of rank 4", factorisation, ratings, factors, 1, 2048, 1000, sgd),
        Model("network 30-16-1, Adam", network, cancer, layers(30, 16, 1), 8, 2048, 400, adam),
        Model(
            "network of 60 leaves, Adam",
            network,
            cancer,
            layers(30, *[4] * 29, 1),
            1,
            1024,
            200,
            adam,
        ),
    ]


def beside_plain_jax(model: Model) -> float:
    method = model.method

    def value(x: Any, rows: Any) -> jax.Array:
        return jax.vmap(model.loss, (None, 0))(x, rows).mean()

    def step(x: Any, state: Any, t: Any, key: jax.Array, data: Any) -> tuple[Any, Any]:
        rows = jax.random.randint(key, (model.batch,), 0, len(data[0]))
        grads = jax.grad(value)(x, jax.tree.map(lambda column: column[rows], data))
        updates, state = method.update(grads, state, x)
        return optax.apply_updates(x, updates), state

    def ours(problem: jsgd.Problem) -> Callable[[], jsgd.Run]:
        record = np.arange(1, 5) * (model.steps // 4)
        options = {"steps": model.steps, "seeds": model.seeds, "record": record, "metrics": "value"}
        return functools.partial(jsgd.simulate, problem.minibatch(model.batch), method, **options)

    start = model.x0, method.init(model.x0)
    contenders = {
        "plain": run_seeds(lambda _: start, step, value, model.seeds, model.steps, 4, model.data),
        "own": ours(jsgd.problems.finite_sum(model.loss, model.data, x0=model.x0)),
    } | ({"built in": ours(model.built_in)} if model.built_in else {})
    plain, own, *built_in = race(contenders, rounds=2).values()
    check_agreement(own.result, plain.result, "plain JAX")
    print_row(
        f"{model.name}, batch {model.batch}",
        f"{model.seeds} × {model.steps}",
        f"{plain.warm:.3g} s",
        f"{own.warm:.3g} s",
        f"{plain.warm / own.warm:.1f}×",
        f"{own.warm / built_in[0].warm:.2f}" if built_in else "",
    )
    return plain.warm / own.warm


def losses() -> None:
    print_header(
        "own loss", "seeds × steps", "plain JAX", "jsgd", "ratio", "over the built-in loss"
    )
    print(f"geometric mean {statistics.geometric_mean(map(beside_plain_jax, models())):.1f}×")


def large() -> None:
    problem = Workload("logistic", 123, 32_561, one_hot=14).problem()
    claim = jsgd.theorems.fixed_step(problem, 0.01)
    steps, whole = race(
        {
            "steps": lambda: jsgd.simulate(problem, claim.method, steps=1000, record=2),
            "verify": lambda: jsgd.verify(claim),
        },
        rounds=2,
    ).values()
    print(
        f"verify on 32,561 × 123: {whole.warm:.2f} s, {whole.warm / steps.warm:.1f} times its "
        f"steps with two records; {whole.first:.1f} s at first.\n{whole.result}"
    )


def wide() -> None:
    print_header("F* and the constants", "logistic", "hinge", "least_squares")
    for rows, columns, ones in [(40, 2000, 0), (2000, 1000, 50), (2000, 9947, 50), (2000, 9947, 0)]:
        data = Workload("logistic", columns, rows, one_hot=ones).data
        builders = (jsgd.problems.logistic, jsgd.problems.hinge, jsgd.problems.least_squares)
        times = [timed(lambda b=b, d=data: b(*d, l2=L2).constants.as_dict()) for b in builders]
        assert all(constants["f_star"] is not None for _, constants in times)
        kind = f"{ones} ones in a row" if ones else "dense"
        print_row(f"{rows} × {columns}, {kind}", *(f"{seconds:.2g} s" for seconds, _ in times))


def epochs() -> None:
    for kind in ("least_squares", "logistic"):
        problem = Workload(kind, 10, 200_000, sampling="reshuffled").problem()
        run = functools.partial(jsgd.simulate, problem, jsgd.sgd(0.01), steps=100, seeds=64)
        few, many = race({n: functools.partial(run, record=n) for n in (2, 32)}, 2).values()
        ratio = many.warm / few.warm
        print(f"{kind}, reshuffled: {many.warm:.2f} s with 32 records, {ratio:.1f} times 2")


PARTS = [losses, large, wide, epochs]

if __name__ == "__main__":
    run_parts(PARTS)
