"""The single-example gradients that a method spends, from what it really calls."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import ArrayLike

from jsgd._core.trees import to_device
from jsgd._core.types import Floats, Method, MethodState
from jsgd._drivers.simulation import trajectory
from jsgd._engine.keys import seed_key
from jsgd._engine.methods import as_method, call_with_known_keywords
from jsgd.problems import Problem
from jsgd.problems.problem import as_problem
from jsgd.transforms import cost

Spend = Callable[[int, list[int]], None]  # a price, and the sizes of any vmap around the call
_SEEDS = 16
_STANDARD_ERRORS = 5
_WATCHED_STEPS = (512, 8192, 65_536)


def _vmapped_sizes(x: object) -> list[int]:
    """The size of each `vmap` that a method has put around its call."""
    sizes: list[int] = []
    probe = jax.custom_batching.custom_vmap(lambda x: x)

    @probe.def_vmap
    def note_size(size: int, batched: list[object], x: object) -> tuple[object, object]:
        sizes.append(size)
        return probe(x), batched[0]

    probe(jax.lax.stop_gradient(x))
    return sizes


def _charged(function: Callable[..., Any], price: int, spend: Spend) -> Callable[..., Any]:
    def call(x: object, *rest: object) -> object:
        spend(price, _vmapped_sizes(x))
        return function(x, *rest)

    return call


def _charged_if_differentiated(
    loss: Callable[..., Any], price: int, spend: Spend
) -> Callable[..., Any]:
    watched = jax.custom_jvp(lambda x: x)
    watched.defjvp(_charged(lambda primals, tangents: (*primals, *tangents), price, spend))
    return functools.wraps(loss)(lambda x, **keywords: loss(watched(x), **keywords))


def _metered(problem: Problem, method: Method, pay: Callable[[int], None]) -> Method:
    inner = as_method(method)
    batch = problem.sampler.gradients
    prices = {"sample_grad": batch, "grad_fn": batch, "full_grad": problem.rows or 1}

    def update(grads: object, state: object, params: object, **extras: Any) -> object:
        owed: list[int] = []

        def spend(price: int, sizes: list[int]) -> None:
            # The total cannot be written to under vmap, so such calls are paid for afterwards.
            (owed.append if sizes else pay)(price * math.prod(sizes))

        for name in prices.keys() & extras.keys():
            extras[name] = _charged(extras[name], prices[name], spend)
        if "worker_grads" in extras:  # its first call stands in for the gradient that is given
            calls = itertools.count()
            extras["worker_grads"] = _charged(
                extras["worker_grads"], batch, lambda *bill: spend(*bill) if next(calls) else None
            )
        if "value_fn" in extras:
            extras["value_fn"] = _charged_if_differentiated(extras["value_fn"], batch, spend)
        result = call_with_known_keywords(inner.update, extras, grads, state, params)
        for amount in owed:
            pay(amount)
        return result

    return optax.GradientTransformationExtraArgs(inner.init, update)  # type: ignore[arg-type]


def _asks_for_gradients(problem: Problem, method: Method) -> bool:
    calls: list[int] = []
    metered = _metered(problem, method, calls.append)
    jax.eval_shape(lambda: trajectory(problem, metered, 0, steps=1, metrics=lambda x, state: 0))
    return bool(calls)


def _extra_gradients(problem: Problem, method: Method, steps: int) -> Floats:
    """So far, as [seed, step]. The seeds run one by one, so only a branch that is taken counts."""

    def of_seed(seed: jax.Array) -> jax.Array:
        total = jax.new_ref(jnp.zeros(()))

        def pay(amount: int) -> None:
            total[...] += amount

        return trajectory(
            problem,
            _metered(problem, method, pay),
            seed_key(0, seed),
            steps=steps,
            record=range(steps + 1),
            metrics={"spent": lambda x, state: total[...]},
        )["spent"]

    return np.asarray(jax.lax.map(of_seed, jnp.arange(_SEEDS)))


def first_state(problem: Problem, method: Method) -> MethodState:
    with jax.enable_x64(True):
        return as_method(method).init(to_device(as_problem(problem).x0))


class Spending(NamedTuple):
    """`counted` has the mean of the extra gradients at each step, where a `Cost` falls short."""

    problem: Problem
    state: object
    counted: Floats | None = None

    @classmethod
    def of(cls, problem: Problem, method: Method, steps: float, budget: float = np.inf) -> Spending:
        """Good for this many steps, or for as many as the budget pays for."""
        with jax.enable_x64(True):
            declared = cls(problem, first_state(problem, method))
            if not _asks_for_gradients(problem, method):
                return declared
            for watched in _WATCHED_STEPS:
                watched = int(min(watched, max(steps, 1)))
                extra = _extra_gradients(problem, method, watched)
                totals = extra[:, -1] + problem.sampler.gradients * watched
                # A `Cost` is exact, where a count of random calls is only a mean over seeds.
                doubt = _STANDARD_ERRORS * totals.std(ddof=1) / np.sqrt(_SEEDS)
                promised = declared.within(watched)
                if (
                    promised > problem.sampler.gradients * watched
                    and totals.mean() - doubt <= promised
                ):
                    return declared
                if watched >= steps or totals.mean() > budget:
                    break
        return declared._replace(counted=extra.mean(axis=0))

    def within(self, steps: ArrayLike) -> Floats:
        batch = self.problem.sampler.gradients
        rows = self.problem.rows or 1
        declared = cost.evaluations(self.state, batch, rows, steps)
        if self.counted is None:
            return declared
        t = np.asarray(steps, np.float64)
        watched = len(self.counted) - 1
        rate = (self.counted[-1] - self.counted[watched // 2]) / (watched - watched // 2)
        extra = np.interp(t, np.arange(watched + 1), self.counted) + rate * np.maximum(
            t - watched, 0
        )
        return np.maximum(declared, batch * t + extra)
