"""Random runs whose true mean curve is known without jsgd: in 60 digits, or by enumeration."""

import dataclasses
import decimal
import math
from decimal import Decimal

import jax.numpy as jnp
import numpy as np
import optax

import jsgd
from jsgd import problems

KINDS = ("quadratic", "noiseless", "streaming", "rows", "own rows", "interval")
SCHEDULES = ("constant", "inverse time", "restarts")
PRECISIONS = ("float64", "float32 step", "float32 state", "bfloat16 state", "float32 loss")
METRICS = ("gap", "sq_distance", "own distance")
ENUMERATED_STEPS = 12
exact = np.vectorize(lambda value: Decimal(float(value)), otypes=[object])


def squared_loss(x, row):
    return (row[0] @ x - row[1]) ** 2 / 2


def single_loss(x, row):
    return squared_loss(x.astype(jnp.float32), [part.astype(jnp.float32) for part in row])


@dataclasses.dataclass(frozen=True)
class Case:
    """In units where ‖x⁰ − x*‖ and L are about 1. `length` and `stiffness` give the real ones."""

    kind: str
    rows: np.ndarray  # three, whose mean square is the Hessian
    residuals: np.ndarray  # at x*, so orthogonal to the rows
    start: np.ndarray
    noise: float
    step_size: float
    momentum: float
    schedule: str
    precision: str
    library: str
    metric: str
    horizon: int
    exact: bool
    length: float
    stiffness: float
    shift: float

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> Case:
        def pick(options):
            return options[rng.integers(len(options))]

        kind, precision = pick(KINDS), pick(PRECISIONS + PRECISIONS[:1] * 3)
        precision = "float64" if precision == "float32 loss" and kind != "own rows" else precision
        size = 1 if kind in ("streaming", "interval") else 2
        rows = rng.normal(size=(3, size))
        rows /= np.linalg.norm(rows, axis=1).max()
        residuals = np.linalg.svd(rows)[0][:, -1] * pick([0.0, 0.1, 10.0])
        step_size = pick([10 ** rng.uniform(-3, 0), 10 ** rng.uniform(-1, 0), 1.0])
        if step_size == 1 and kind == "noiseless":  # 1/L, which cancels one direction at once
            step_size = 1 / np.linalg.eigvalsh(rows.T @ rows / 3)[-1]
        has_momentum = "state" in precision or rng.random() < 0.3
        longest = ENUMERATED_STEPS if kind == "interval" else 1500
        return cls(
            kind=kind,
            rows=rows,
            residuals=residuals,
            start=rng.uniform(-1, 1, size),
            noise=0.0 if kind == "noiseless" else 10 ** rng.uniform(-6, 1),
            step_size=step_size,
            momentum=0.5 * has_momentum,
            schedule=pick(SCHEDULES),
            precision=precision,
            library=pick(("jsgd", "optax")),
            metric=pick(METRICS),
            horizon=round(longest ** rng.random()),
            exact=rng.random() < 0.7,
            length=1.0,
            stiffness=1.0,
            shift=0.0,
        ).moved(rng)

    def moved(self, rng: np.random.Generator) -> Case:
        """The same run, rescaled and shifted."""
        shifts = [0.0, 1.0] if self.precision == "float32 loss" else [0.0, 0.0, 1e2, 1e5]
        length, stiffness = 10 ** rng.uniform(-6, 6), 10 ** rng.uniform(-4, 4)
        return dataclasses.replace(
            self, length=length, stiffness=stiffness, shift=float(rng.choice(shifts))
        )

    @property
    def hessian(self) -> np.ndarray:
        return self.rows.T @ self.rows / 3

    @property
    def x_star(self) -> np.ndarray:
        return np.full(len(self.start), self.shift * self.length)

    def decay(self, t, xp):
        if self.schedule == "restarts":
            return 0.55 + 0.45 * xp.cos(math.pi * (t % 7) / 7)
        return 1 / (t + 1)

    def method(self):
        size = self.step_size / self.stiffness
        size = np.float32(size) if self.precision == "float32 step" else size
        rate = size if self.schedule == "constant" else lambda t: size * self.decay(t, jnp)
        descent = (jsgd.sgd if self.library == "jsgd" else optax.sgd)(rate)
        if not self.momentum:
            return descent
        dtype = self.precision.split()[0] if "state" in self.precision else None
        return optax.chain(optax.trace(self.momentum, accumulator_dtype=dtype), descent)

    def problem(self) -> jsgd.Problem:
        place = {"x0": self.x_star + self.length * self.start, "x_star": self.x_star}
        hessian, root = self.stiffness * self.hessian, math.sqrt(self.stiffness)
        variance = self.noise * (self.stiffness * self.length) ** 2
        if self.kind == "streaming":
            return problems.streaming_regression(hessian, noise=variance / self.stiffness, **place)
        if self.kind in ("quadratic", "noiseless"):
            return problems.quadratic(hessian, noise=variance, **place)
        if self.kind == "interval":
            line = problems.quadratic(hessian, noise=variance, noise_law="two_point", **place)
            return line.on_ball(self.length, center=self.x_star)
        features = root * self.rows
        targets = features @ self.x_star - root * self.length * self.residuals
        if self.kind == "rows":
            return problems.least_squares(features, targets, x0=place["x0"])
        loss = single_loss if self.precision == "float32 loss" else squared_loss
        f_star = self.stiffness * self.length**2 * np.mean(self.residuals**2) / 2
        known = {"f_star": f_star, "L": self.stiffness}
        return problems.finite_sum(loss, (features, targets), constants=known, **place)

    def claim(self, factors: np.ndarray, truth: np.ndarray) -> jsgd.Claim:
        """That the metric is at most `factors` times `truth`, which is in the case's own units."""
        unit = self.length**2 * (self.stiffness if self.metric == "gap" else 1)
        bound, x_star = factors * truth * unit, self.x_star
        own = self.metric == "own distance"
        metric = (lambda x, state: jnp.sum((x - x_star) ** 2)) if own else self.metric
        return jsgd.Claim(self.problem(), self.method(), lambda t: bound[t.astype(int)], metric)

    def step_sizes(self) -> np.ndarray:
        t = np.arange(self.horizon, dtype=float)
        return self.step_size * (
            np.ones_like(t) if self.schedule == "constant" else self.decay(t, np)
        )

    def truth(self) -> np.ndarray:
        weights = self.hessian / 2 if self.metric == "gap" else np.eye(len(self.start))
        if self.kind == "interval":
            return weights.item() * self._enumerated()
        with decimal.localcontext(prec=60):
            return np.array([float(np.sum(exact(weights) * M)) for M in self._second_moments()])

    def _enumerated(self) -> np.ndarray:
        """E e² over all 2ᵗ paths."""
        e, velocity, means = self.start, np.zeros(1), [self.start.item() ** 2]
        for size in self.step_sizes():
            drift = self.momentum * velocity + self.hessian.item() * e
            velocity = np.concatenate([drift + self.noise**0.5, drift - self.noise**0.5])
            e = np.clip(np.tile(e, 2) - size * velocity, -1, 1)
            means.append(np.mean(e**2))
        return np.array(means)

    def _oracles(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Equally likely gradients H·e + b, with the first two moments of the real ones."""
        H, size = exact(self.hessian), len(self.start)
        if self.kind in ("rows", "own rows"):
            pairs = zip(exact(self.rows), exact(self.residuals), strict=True)
            return [(np.outer(a, a), r * a) for a, r in pairs]
        if self.kind == "streaming":  # a² has the mean h and the mean square 3h²
            kick = np.array([(Decimal(self.noise) * H.item()).sqrt()])
            return [(factor * H, sign * kick) for factor in (0, 0, 3) for sign in (1, -1)]
        kicks = exact(np.eye(size)) * (size * Decimal(self.noise)).sqrt()
        return [(H, sign * kick) for kick in kicks for sign in (1, -1)]

    def _second_moments(self):
        """E eeᵀ, from E zzᵀ with z = (e, velocity, 1)."""
        size = len(self.start)
        e, velocity = slice(size), slice(size, 2 * size)
        z = exact(np.concatenate([self.start, np.zeros(size), [1]]))
        M, pulls = np.outer(z, z), []
        for H, b in self._oracles():
            pulls.append(exact(np.eye(len(z))))
            pulls[-1][velocity] = np.column_stack([H, exact(self.momentum * np.eye(size)), b])
        yield M[e, e]
        for eta in exact(self.step_sizes()):
            M = sum(pull @ M @ pull.T for pull in pulls) / len(pulls)
            M[e] -= eta * M[velocity]
            M[:, e] -= eta * M[:, velocity]
            yield M[e, e]
