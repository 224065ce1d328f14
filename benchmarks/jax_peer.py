"""What a careful user would write in plain JAX: jit(vmap(scan)) over optax, with one key split a
step, and F evaluated only where it is recorded. It returns F as [seed, recorded step]."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from workloads import KEPT, L1, L2, PERIOD, WORKERS, Workload

LOSSES = {
    "least_squares": lambda m, y: (m - y) ** 2 / 2,
    "logistic": lambda m, y: jnp.logaddexp(0, -y * m),
    "hinge": lambda m, y: jnp.maximum(0, 1 - y * m),
    "absolute": lambda m, y: jnp.abs(m - y),
    "huber": optax.huber_loss,
    "sigmoid": lambda m, y: jax.nn.sigmoid(-y * m),
}


def run_seeds(
    start: Any, step: Callable, value: Callable, seeds: int, steps: int, records: int, data: Any
) -> Callable[[], np.ndarray]:
    """`start(data)` gives (x, state), and `step(x, state, t, key, data)` the next."""

    def path(key: jax.Array, data: Any) -> jax.Array:
        def one_step(carry: tuple, _: None) -> tuple[tuple, None]:
            x, state, t, key = carry
            key, subkey = jax.random.split(key)
            return (*step(x, state, t, subkey, data), t + 1, key), None

        def segment(carry: tuple, _: None) -> tuple[tuple, jax.Array]:
            carry, _ = jax.lax.scan(one_step, carry, length=steps // records)
            return carry, value(carry[0], data)

        return jax.lax.scan(segment, (*start(data), 0, key), length=records)[1]

    run = jax.jit(jax.vmap(path, (0, None)))
    return lambda: np.asarray(run(jax.random.split(jax.random.key(1), seeds), data))


def _in_a_setting(work: Workload) -> Callable[[], np.ndarray]:
    """Proximal SGD, local SGD and error feedback. The state has one row for each worker."""
    loss, size = LOSSES[work.kind], work.step_size

    def smooth(x: jax.Array, rows: Any) -> jax.Array:
        return jnp.mean(loss(rows[0] @ x, rows[1])) + L2 * (x @ x) / 2

    def gradient(x: jax.Array, row: jax.Array, data: Any) -> jax.Array:
        return jax.grad(smooth)(x, (data[0][row], data[1][row]))

    def step(x: jax.Array, own: Any, t: jax.Array, key: jax.Array, data: Any) -> tuple[Any, Any]:
        if work.method == "proximal":
            y = x - size * gradient(x, jax.random.randint(key, (), 0, work.n), data)
            return jnp.sign(y) * jnp.maximum(jnp.abs(y) - size * L1, 0), own
        rows = jax.random.randint(key, (WORKERS,), 0, work.n)
        if work.method == "local":
            own = own - size * jax.vmap(gradient, (0, 0, None))(own, rows, data)
            return own.mean(0), jnp.where((t + 1) % PERIOD == 0, own.mean(0), own)
        owed = own - size * jax.vmap(gradient, (None, 0, None))(x, rows, data)
        least = jax.lax.top_k(jnp.abs(owed), KEPT)[0][:, -1:]
        sent = jnp.where(jnp.abs(owed) >= least, owed, 0)
        return x + sent.mean(0), owed - sent

    def value(x: jax.Array, data: Any) -> jax.Array:
        return smooth(x, data) + (work.method == "proximal") * L1 * jnp.abs(x).sum()

    start = jnp.zeros(work.d), None if work.method == "proximal" else jnp.zeros((WORKERS, work.d))
    data = jax.tree.map(jnp.asarray, work.data)
    return run_seeds(lambda _: start, step, value, work.seeds, work.steps, work.records, data)


def plain_jax(work: Workload) -> Callable[[], np.ndarray]:
    if work.method in ("proximal", "local", "feedback"):
        return _in_a_setting(work)
    own_rule = work.method in ("polyak", "svrg", "loopless", "saga")
    method = optax.sgd(work.step_size) if own_rule else work.transformation()
    n, loss = work.n, LOSSES.get(work.kind)

    def value(x: jax.Array, data: Any, weights: Any = 1.0) -> jax.Array:
        if not n:
            return data @ x**2 / 2 + 0.5 * (work.kind == "streaming")
        return jnp.mean(weights * loss(data[0] @ x, data[1])) + L2 * (x @ x) / 2

    def slopes(x: jax.Array, data: Any) -> jax.Array:
        return jax.vmap(jax.grad(loss))(data[0] @ x, data[1])

    def start(data: Any) -> tuple[jax.Array, Any]:
        x = jnp.zeros(work.d) if n else jnp.ones(work.d)
        memory: Any = jnp.arange(n) if work.sampling == "reshuffled" else None
        if work.method in ("svrg", "loopless"):
            memory = x, jax.grad(value)(x, data)
        if work.method == "saga":
            memory = slopes(x, data), slopes(x, data) @ data[0] / n
        return x, (method.init(x), memory)

    def on_rows(
        x: jax.Array, memory: Any, t: jax.Array, key: jax.Array, data: Any
    ) -> tuple[jax.Array, Any]:
        weights = 1.0
        if work.sampling == "reshuffled":
            memory = jax.lax.cond(
                t % n == 0, lambda: jax.random.permutation(key, n), lambda: memory
            )
            rows = memory[t % n][None]
        elif work.sampling == "importance":
            rows = jnp.searchsorted(jnp.cumsum(work.probabilities), jax.random.uniform(key, (1,)))
            weights = 1 / (n * jnp.asarray(work.probabilities)[rows])
        else:
            rows = jax.random.randint(key, (work.batch,), 0, n)
        batch = data[0][rows], data[1][rows]
        f, g = jax.value_and_grad(value)(x, batch, weights)
        if work.method == "polyak":
            g = g * jnp.minimum(2 * f / (g @ g) / work.step_size, 10)
        if work.method in ("svrg", "loopless"):
            due = (
                t % n == 0
                if work.method == "svrg"
                else jax.random.uniform(jax.random.fold_in(key, 7)) < 1 / n
            )
            memory = jax.lax.cond(due, lambda: (x, jax.grad(value)(x, data)), lambda: memory)
            g = g - jax.grad(value)(memory[0], batch) + memory[1]
        if work.method == "saga":
            change = slopes(x, batch) - memory[0][rows]
            g = change @ batch[0] + memory[1] + L2 * x
            memory = memory[0].at[rows].add(change), memory[1] + change @ batch[0] / n
        return g, memory

    def step(
        x: jax.Array, state: Any, t: jax.Array, key: jax.Array, data: Any
    ) -> tuple[jax.Array, Any]:
        inner, memory = state
        if n:
            g, memory = on_rows(x, memory, t, key, data)
        elif work.kind == "quadratic":
            g = data * x + jax.random.normal(key, x.shape)
        else:
            z = jax.random.normal(key, (work.batch, work.d + 1))
            a = z[:, 1:] * jnp.sqrt(data)
            g = (a @ x - z[:, 0]) @ a / work.batch
        updates, inner = method.update(g, inner, x)
        return optax.apply_updates(x, updates), (inner, memory)

    data = jax.tree.map(jnp.asarray, work.data if n else work.curvatures)
    return run_seeds(start, step, value, work.seeds, work.steps, work.records, data)
