"""The benchmark's workloads. Their data is synthetic, seeded, and of the stated shape."""

import dataclasses
import functools

import numpy as np
import optax

import jsgd

L2, MOMENTUM = 0.01, 0.9
L1, WORKERS, PERIOD, KEPT = 0.01, 8, 10, 3
LINEAR = ("least_squares", "logistic", "hinge", "absolute", "huber", "sigmoid")


@dataclasses.dataclass(frozen=True)
class Workload:
    kind: str
    d: int
    n: int = 0
    batch: int = 1
    method: str = (
        "sgd"  # or momentum, adam, polyak, svrg, loopless, saga, proximal, local, feedback
    )
    sampling: str = ""  # or reshuffled, importance
    seeds: int = 4096
    steps: int = 2000
    records: int = 8
    base_step: float = 0.002
    one_hot: int = 0  # if set, each row has this many ones and is otherwise zero

    def __str__(self) -> str:
        parts = [f"{self.kind} " + (f"{self.n:,} × {self.d}" if self.n else f"d = {self.d}")]
        parts += [f"batch {self.batch}"] * (self.batch > 1) + ["one-hot"] * bool(self.one_hot)
        parts += [self.method] * (self.method != "sgd") + [self.sampling] * bool(self.sampling)
        parts += [f"{self.records} records"] * (self.records != 8)
        return ", ".join(parts)

    @property
    def record(self) -> np.ndarray:
        return np.arange(1, self.records + 1) * (self.steps // self.records)

    @property
    def step_size(self) -> float:
        return self.base_step * min(1.0, 30 / self.d)

    @functools.cached_property
    def curvatures(self) -> np.ndarray:
        return np.linspace(1.0, 10.0, self.d)

    @functools.cached_property
    def data(self) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(0)
        features = rng.normal(size=(self.n, self.d))
        if self.one_hot:
            features = (features.argsort(axis=1) < self.one_hot).astype(float)
        scores = features @ rng.normal(size=self.d)
        scores = (scores - scores.mean()) / scores.std() + 0.3 * rng.normal(size=self.n)
        return features, np.sign(scores)

    @functools.cached_property
    def probabilities(self) -> np.ndarray:
        sizes = np.sum(self.data[0] ** 2, axis=1)
        return sizes / sizes.sum()

    def problem(self) -> jsgd.Problem:
        if self.kind == "quadratic":
            return jsgd.problems.quadratic(self.curvatures, noise=1.0)
        if self.kind == "streaming":
            return jsgd.problems.streaming_regression(self.curvatures, noise=1.0).minibatch(
                self.batch
            )
        problem = getattr(jsgd.problems, self.kind)(*self.data, l2=L2).minibatch(self.batch)
        if self.method in ("proximal", "local", "feedback"):
            return problem.with_l1(L1) if self.method == "proximal" else problem.across(WORKERS)
        if self.sampling == "importance":
            return problem.importance_sampled(self.probabilities)
        return problem.reshuffled() if self.sampling else problem

    def transformation(self) -> optax.GradientTransformation:
        size = self.step_size
        return {
            "sgd": lambda: optax.sgd(size),
            "momentum": lambda: optax.sgd(size, MOMENTUM),
            "adam": lambda: optax.adam(size),
            "polyak": lambda: jsgd.stochastic_polyak(10 * size),
            "svrg": lambda: jsgd.svrg(size, self.n),
            "loopless": lambda: jsgd.loopless_svrg(size, 1 / self.n),
            "saga": lambda: jsgd.saga(size),
            "proximal": lambda: jsgd.proximal_sgd(size),
            "local": lambda: jsgd.local_sgd(size, PERIOD),
            "feedback": lambda: jsgd.error_feedback(jsgd.sgd(size), jsgd.top_k(KEPT)),
        }[self.method]()


def drawn_at_random(count: int, seed: int) -> list[Workload]:
    """Shapes that nobody chose, each about as much work as the others."""
    rng, workloads = np.random.default_rng(seed), []
    for _ in range(count):
        d, n, batch = (
            int(np.exp(rng.uniform(np.log(a), np.log(b))))
            for a, b in [(2, 300), (100, 20_000), (1, 64)]
        )
        kind, method = str(rng.choice(LINEAR)), str(rng.choice(["sgd", "momentum", "adam"]))
        seeds = int(rng.integers(300, 1500))
        steps = 8 * int(np.clip(4e8 / (seeds * batch * (d + 20)) / 8, 13, 1000))
        workloads.append(Workload(kind, d, n, batch, method, seeds=seeds, steps=steps))
    return workloads


HEADLINE = [
    Workload("quadratic", 10),
    Workload("logistic", 30, 569),
    Workload("logistic", 30, 569, batch=16),
    Workload("logistic", 112, 8124, one_hot=21),
]
_CANCER = functools.partial(Workload, "logistic", 30, 569, seeds=2048)
METHODS = [
    *(_CANCER(method=m) for m in ("momentum", "adam", "polyak", "svrg", "saga")),
    _CANCER(method="loopless", seeds=256, steps=1000),  # plain JAX takes ∇F at every step
    *(_CANCER(sampling=s) for s in ("reshuffled", "importance")),
]
SETTINGS = [
    _CANCER(method="proximal"),
    *(_CANCER(method=m, seeds=1024, steps=1000) for m in ("local", "feedback")),
]
SHAPES = [
    Workload("quadratic", 1),
    Workload("quadratic", 1000, seeds=250, steps=400),
    Workload("quadratic", 3, seeds=1_000_000, steps=100, records=4),
    Workload("quadratic", 3, seeds=64, steps=1_000_000),
    Workload("quadratic", 10, steps=1000, records=1000),
    Workload("quadratic", 10, method="adam", steps=1000),
    Workload("streaming", 10, steps=1000),
    Workload("streaming", 7, batch=8, seeds=1000, steps=1000),
    Workload("least_squares", 11, 1599),
    Workload("hinge", 13, 100),
    Workload("absolute", 10, 442, batch=4),
    Workload("huber", 57, 3001, batch=3, seeds=1500),
    Workload("sigmoid", 30, 569),
    Workload("logistic", 1000, 2000, seeds=256),
    Workload("logistic", 20, 500_000, seeds=64, steps=100_000),
    Workload("logistic", 30, 569, batch=256, seeds=256, steps=400),
    _CANCER(steps=100, records=100),
    *drawn_at_random(5, seed=2027),
]
