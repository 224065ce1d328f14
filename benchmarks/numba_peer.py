"""What a careful user would write in Numba: loops by hand, prange over seeds, and fastmath. Each
workload's choices are constants of its kernel. It returns F as [seed, recorded step]."""

# ruff: noqa: NPY002 (the legacy calls are Numba's per-thread generator)

from collections.abc import Callable

import numba
import numpy as np
from workloads import KEPT, L1, L2, MOMENTUM, PERIOD, WORKERS, Workload

inline = numba.njit(fastmath=True, inline="always")
# The loss and its slope, from the prediction m and the target y.
LOSSES = {
    "least_squares": (lambda m, y: (m - y) ** 2 / 2, lambda m, y: m - y),
    "logistic": (lambda m, y: np.log1p(np.exp(-y * m)), lambda m, y: -y / (1 + np.exp(y * m))),
    "hinge": (lambda m, y: max(0.0, 1 - y * m), lambda m, y: -y * (y * m <= 1)),
    "absolute": (lambda m, y: abs(m - y), lambda m, y: np.sign(m - y)),
    "huber": (
        lambda m, y: (m - y) ** 2 / 2 if abs(m - y) <= 1 else abs(m - y) - 0.5,
        lambda m, y: min(1.0, max(-1.0, m - y)),
    ),
    "sigmoid": (
        lambda m, y: 1 / (1 + np.exp(y * m)),
        lambda m, y: -y / (2 + np.exp(m) + 1 / np.exp(m)),
    ),
}


@inline
def dot(A: np.ndarray, i: int, x: np.ndarray) -> float:
    total = 0.0
    for j in range(len(x)):
        total += A[i, j] * x[j]
    return total


@inline
def add_row(g: np.ndarray, factor: float, A: np.ndarray, i: int) -> None:
    for j in range(len(g)):
        g[j] += factor * A[i, j]


def _updater(work: Workload) -> Callable:
    """Applies g + decay·x, and clears g."""
    momentum, adam, decay = work.method == "momentum", work.method == "adam", L2 * bool(work.n)

    @inline
    def update(
        x: np.ndarray, g: np.ndarray, m: np.ndarray, v: np.ndarray, size: float, t: int
    ) -> None:
        first, second = (
            (1 / (1 - 0.9 ** (t + 1)), 1 / (1 - 0.999 ** (t + 1))) if adam else (1.0, 1.0)
        )
        for j in range(len(x)):
            direction = g[j] + decay * x[j]
            if momentum:
                direction = m[j] = direction + MOMENTUM * m[j]
            if adam:
                m[j], v[j] = 0.9 * m[j] + 0.1 * direction, 0.999 * v[j] + 0.001 * direction**2
                direction = m[j] * first / (np.sqrt(v[j] * second) + 1e-8)
            x[j] -= size * direction
            g[j] = 0.0

    return update


def _synthetic(work: Workload) -> Callable:
    update, streaming, batch = _updater(work), work.kind == "streaming", work.batch

    @numba.njit(parallel=True, fastmath=True)
    def run(h: np.ndarray, size: float, seeds: int, records: int, every: int) -> np.ndarray:
        d, root, values = len(h), np.sqrt(h), np.empty((seeds, records))
        for seed in numba.prange(seeds):
            x, g, m, v, a = np.ones(d), np.zeros(d), np.zeros(d), np.zeros(d), np.zeros((1, d))
            for record in range(records):
                for t in range(record * every, (record + 1) * every):
                    if streaming:
                        for _ in range(batch):
                            for j in range(d):
                                a[0, j] = root[j] * np.random.standard_normal()
                            add_row(g, (dot(a, 0, x) - np.random.standard_normal()) / batch, a, 0)
                    else:
                        for j in range(d):
                            g[j] = h[j] * x[j] + np.random.standard_normal()
                    update(x, g, m, v, size, t)
                total = 1.0 if streaming else 0.0
                for j in range(d):
                    total += h[j] * x[j] ** 2
                values[seed, record] = total / 2
        return values

    return run


def _over_seeds(one_seed: Callable) -> Callable:
    @numba.njit(parallel=True)
    def run(
        A: np.ndarray,
        y: np.ndarray,
        p: np.ndarray,
        size: float,
        seeds: int,
        records: int,
        every: int,
    ) -> np.ndarray:
        values, edges = np.empty((seeds, records)), np.cumsum(p)
        for seed in numba.prange(seeds):
            one_seed(A, y, p, edges, size, every, values[seed])
        return values

    return run


def _linear(work: Workload) -> Callable:
    update, (loss, slope), batch = _updater(work), map(inline, LOSSES[work.kind]), work.batch
    polyak, svrg, loopless, saga = (
        work.method == m for m in ("polyak", "svrg", "loopless", "saga")
    )
    reshuffled, importance = work.sampling == "reshuffled", work.sampling == "importance"

    @numba.njit(fastmath=True)
    def one_seed(
        A: np.ndarray,
        y: np.ndarray,
        p: np.ndarray,
        edges: np.ndarray,
        size: float,
        every: int,
        values: np.ndarray,
    ) -> None:
        n, d = A.shape
        x, g, m, v, anchor, mean = np.zeros((6, d))
        table, order = np.zeros(n if saga else 0), np.arange(n if reshuffled else 0)
        for record in range(len(values)):
            for t in range(record * every, (record + 1) * every):
                if (
                    (svrg and t % n == 0)
                    or (loopless and np.random.random() * n < 1)
                    or ((saga or loopless) and t == 0)
                ):
                    anchor[:], mean[:] = x, 0.0
                    for i in range(n):
                        own = slope(dot(A, i, x), y[i])
                        add_row(mean, own / n, A, i)
                        if saga:
                            table[i] = own
                if reshuffled and t % n == 0:
                    np.random.shuffle(order)
                step = size
                for _ in range(batch):
                    if importance:
                        i = min(np.searchsorted(edges, np.random.random()), n - 1)
                    else:
                        i = order[t % n] if reshuffled else np.random.randint(0, n)
                    margin = dot(A, i, x)
                    factor = slope(margin, y[i]) / (n * p[i] if importance else batch)
                    if svrg or loopless or saga:
                        factor -= table[i] if saga else slope(dot(A, i, anchor), y[i])
                        for j in range(d):
                            g[j] = mean[j]
                    if saga:
                        table[i] += factor
                        add_row(mean, factor / n, A, i)
                    add_row(g, factor, A, i)
                    if polyak:
                        f, squared = loss(margin, y[i]), 0.0
                        for j in range(d):
                            f, squared = f + L2 * x[j] ** 2 / 2, squared + (g[j] + L2 * x[j]) ** 2
                        step = min(2 * f / squared, 10 * size)
                update(x, g, m, v, step, t)
            total = 0.0
            for i in range(n):
                total += loss(dot(A, i, x), y[i])
            values[record] = total / n + L2 * np.sum(x * x) / 2

    return _over_seeds(one_seed)


def _in_a_setting(work: Workload) -> Callable:
    """Proximal SGD, local SGD and error feedback. `own` has one row for each worker."""
    loss, slope = map(inline, LOSSES[work.kind])
    proximal, local = work.method == "proximal", work.method == "local"

    @numba.njit(fastmath=True)
    def one_seed(
        A: np.ndarray,
        y: np.ndarray,
        p: np.ndarray,
        edges: np.ndarray,
        size: float,
        every: int,
        values: np.ndarray,
    ) -> None:
        n, d = A.shape
        x, sent, own = np.zeros(d), np.zeros(d), np.zeros((WORKERS, d))
        for record in range(len(values)):
            for t in range(record * every, (record + 1) * every):
                for m in range(1 if proximal else WORKERS):
                    i = np.random.randint(0, n)
                    point, target = (own[m] if local else x), (x if proximal else own[m])
                    factor = slope(dot(A, i, point), y[i])
                    for j in range(d):
                        target[j] -= size * (factor * A[i, j] + L2 * point[j])
                    if proximal:
                        for j in range(d):
                            x[j] -= min(max(x[j], -size * L1), size * L1)
                    for _ in range(0 if proximal or local else KEPT):
                        best, most = 0, -1.0
                        for j in range(d):
                            if abs(own[m, j]) > most:
                                best, most = j, abs(own[m, j])
                        sent[best] += own[m, best]
                        own[m, best] = 0.0
                if local and ((t + 1) % PERIOD == 0 or (t + 1) % every == 0):
                    x[:] = 0.0
                    for m in range(WORKERS):
                        add_row(x, 1 / WORKERS, own, m)
                    for m in range(WORKERS * ((t + 1) % PERIOD == 0)):
                        for j in range(d):
                            own[m, j] = x[j]
                for j in range(0 if proximal or local else d):
                    x[j] += sent[j] / WORKERS
                    sent[j] = 0.0
            total = 0.0
            for i in range(n):
                total += loss(dot(A, i, x), y[i])
            values[record] = total / n + L2 * np.sum(x * x) / 2 + proximal * L1 * np.abs(x).sum()

    return _over_seeds(one_seed)


def threaded_numba(work: Workload) -> Callable[[], np.ndarray]:
    is_setting = work.method in ("proximal", "local", "feedback")
    run = (_in_a_setting if is_setting else _linear if work.n else _synthetic)(work)
    inputs = (*work.data, work.probabilities) if work.n else (work.curvatures,)
    return lambda: run(
        *inputs, work.step_size, work.seeds, work.records, work.steps // work.records
    )
