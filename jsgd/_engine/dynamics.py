"""One seed's run as pure functions. Every driver is a loop around these."""

import copy
import functools
import inspect
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from jsgd import metrics
from jsgd._core import checks
from jsgd._core.closures import is_users
from jsgd._core.trees import to_device
from jsgd._core.types import (
    Average,
    Draw,
    Function,
    Iterate,
    Method,
    MethodState,
    Params,
    Prox,
    Tree,
)
from jsgd._engine.compile.losses import with_staged_loss
from jsgd._engine.keys import key_type, metric_key, start_key, update_stream, with_seed_in_keys
from jsgd._engine.methods import as_method, call_with_known_keywords
from jsgd.metrics import Metric, Metrics
from jsgd.problems import Problem
from jsgd.problems.objective import Objective
from jsgd.problems.penalties import prox_of
from jsgd.problems.problem import as_problem
from jsgd.problems.sampling.randomness import sample_at
from jsgd.problems.sampling.samplers import Sampler
from jsgd.transforms.averaging import average_iterates, averaged_iterate
from jsgd.transforms.descent import zero_count
from jsgd.transforms.projection import Projection

_POINT = inspect.Parameter("x", inspect.Parameter.POSITIONAL_OR_KEYWORD)


class State(NamedTuple):
    t: jax.Array
    params: Params
    method: MethodState
    average: MethodState  # None unless a metric needs it
    totals: dict[str, jax.Array]  # the running sums behind metrics such as "mean_gap"
    weighted: dict[str, Any]  # the averages behind "weighted_sq_grad_norm"
    least: dict[str, jax.Array]  # so far, for metrics such as "least_gap"
    stream: jax.Array  # behind the `key` keyword


class Maps(NamedTuple):
    project: Projection  # after every update
    prox: Prox  # for the method


def _as_averager(average: Average) -> Method:
    if isinstance(average, optax.GradientTransformation):
        return average
    if average is not None and not callable(average):
        raise checks.refuse("average", "a schedule of weights, or average_iterates(...)", average)
    return average_iterates(average)


def _is_float(leaf: Tree) -> bool:
    return jnp.issubdtype(leaf.dtype, jnp.floating)


class Dynamics:
    """Build it in the precision in which it will run."""

    def __init__(
        self,
        problem: Problem,
        method: Method,
        measured: Metrics = None,
        iterate: Iterate = None,
        average: Average = None,
    ) -> None:
        problem = as_problem(problem)
        problem.check_start()
        checks.function("iterate", iterate, "a function of (params, state)", optional=True)
        self.problem = problem
        self.method = as_method(method)
        self.metrics = metrics.resolve(problem, measured)
        self.block_steps = problem.sampler.block_steps(problem.objective)
        self._iterate = iterate
        self._averager = _as_averager(average)
        self._named = [metrics.NAMED[m] for m in self.metrics.values() if isinstance(m, str)]
        needed = any(map(metrics.needs_optimum, self.metrics.values()))
        optimum = problem.constants.optimum if needed else None
        self._as_given = to_device(metrics.Yardstick(problem.objective, problem.penalty, optimum))
        self._sampler, self._x0, self._domain = to_device(
            (problem.sampler, problem.x0, problem.domain)
        )
        self._trace_the_loss()
        prox = functools.partial(prox_of, self._yardstick.penalty, self._domain)
        self.maps = Maps(self._domain.project, prox)

    def _trace_the_loss(self) -> None:
        self._objective = with_staged_loss(self._as_given.objective, self._x0)
        self._yardstick = self._as_given._replace(objective=self._objective)

    def afresh(self) -> Dynamics:
        """One that calls all the user's functions again."""
        other = copy.copy(self)
        other._trace_the_loss()
        return other

    @property
    def functions(self) -> list[object]:
        """All that a user may have written."""
        problem = self.problem
        parts = (problem.objective, problem.sampler.of_one_worker, problem.domain)
        optional = filter(None, (problem.penalty, problem.start))
        own = [v for part in (*parts, *optional) for v in vars(part).values()]
        own += [v for part in filter(is_users, parts) for v in vars(type(part)).values()]
        return [self.method, self._iterate, self._averager, *self.metrics.values(), *own]

    def point(self, params: Params, method_state: MethodState) -> Params:
        """The iterate that is measured and averaged."""
        if self._iterate is None:
            return params
        return checks.shaped_like(
            "the result of iterate", self._iterate(params, method_state), params
        )

    def start(self, key: jax.Array, x0: Params = None) -> State:
        if x0 is None and self.problem.start is not None:
            x0 = self.problem.start.draw(start_key(key), self._objective, self._x0)
        x0 = self._domain.project(self._x0 if x0 is None else x0)
        method = self._prepared(with_seed_in_keys(self.method.init(x0), key), x0)
        method = jax.tree.map(_settled, method)
        averaged = any(map(metrics.is_averaged, self.metrics.values()))
        average = self._averager.init(self.point(x0, method)) if averaged else None
        totals: dict[str, jax.Array] = {
            m.quantity: jnp.zeros(()) for m in self._named if m.at == "mean"
        }
        weighted: dict[str, MethodState] = {
            m.quantity: self._averager.init(self._evaluate(m.quantity, self.point(x0, method)))
            for m in self._named
            if m.at == "weighted"
        }
        least: dict[str, jax.Array] = {
            m.quantity: self._evaluate(m.quantity, self.point(x0, method))
            for m in self._named
            if m.at == "least"
        }
        return State(zero_count(), x0, method, average, totals, weighted, least, update_stream(key))

    def _prepared(self, state: MethodState, x0: Params) -> MethodState:
        """Completes each part of a method's state whose shape depends on the problem."""

        def waits(node: Tree) -> bool:
            return isinstance(node, tuple) and hasattr(node, "prepared")

        def prepared(node: Tree) -> Tree:
            keywords = self._sampler.keywords(self._objective, self.sample_shapes())
            return node.prepared(x0, **keywords)

        return jax.tree.map(lambda n: prepared(n) if waits(n) else n, state, is_leaf=waits)

    def draw(self, key: jax.Array, block: jax.Array) -> Draw:
        """The samples for `block_steps` steps."""
        return self._sampler.draw(self._objective, key, block)

    def step(self, state: State, samples: Draw, offset: jax.Array) -> State:
        """One update, on the sample at `offset` in a block."""
        sample = sample_at(samples, offset)
        return self.update(state, self.gradient(state.params, sample), sample)

    def gradient(self, params: Params, sample: Draw) -> Params:
        return self._sampler.grad(self._objective, params, sample)

    def sample_shapes(self) -> Draw:
        key = jax.ShapeDtypeStruct((), key_type())
        return _one_sample.eval_shape(self._sampler, self._objective, key)

    def update(self, state: State, grads: Params, sample: Draw, maps: Maps | None = None) -> State:
        project, prox = maps or self.maps
        extras = self.extras(state, grads, sample, prox)
        updates, method = call_with_known_keywords(
            self.method.update, extras, grads, state.method, state.params
        )
        updates = checks.shaped_like("the method's update", updates, state.params)
        params = project(optax.apply_updates(state.params, updates))
        method = jax.tree.map(_in_precision_of, state.method, method)

        def including(average: MethodState, value: Params) -> MethodState:
            return self._averager.update(optax.tree.zeros_like(value), average, value)[1]

        average = state.average and including(state.average, self.point(params, method))
        weighted = {
            quantity: including(so_far, self._evaluate(quantity, self.point(params, method)))
            for quantity, so_far in state.weighted.items()
        }
        totals = {
            quantity: total + self._evaluate(quantity, self.point(state.params, state.method))
            for quantity, total in state.totals.items()
        }
        least = {
            quantity: jnp.minimum(so_far, self._evaluate(quantity, self.point(params, method)))
            for quantity, so_far in state.least.items()
        }
        return State(state.t + 1, params, method, average, totals, weighted, least, state.stream)

    def extras(self, state: State, grads: Params, sample: Draw, prox: Prox) -> dict[str, Any]:
        """What a method may ask for by keyword. The compiler drops whatever it does not use."""
        objective = self._objective
        sampler = self._sampler

        def sample_grad(x: Params) -> Params:
            return self.gradient(x, sample)

        def value_fn(x: Params, **ignored: object) -> jax.Array:
            return sampler.loss(objective, x, sample)

        extras = {"grad": grads, "sample_grad": sample_grad, **sampler.keywords(objective, sample)}
        extras["prox"] = prox
        extras["key"] = jax.random.fold_in(state.stream, state.t)
        extras["grad_fn"] = lambda x, step: sample_grad(x)  # as optax.contrib.sam calls it
        if objective.has_loss:
            extras |= {"value": value_fn(state.params), "value_fn": value_fn}
        if not objective.estimated:
            extras["full_grad"] = objective.full_grad
        # optax's line searches refuse any keyword that `value_fn` does not name.
        named = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in extras]
        value_fn.__signature__ = inspect.Signature([_POINT, *named])  # type: ignore[attr-defined]
        return extras

    def _evaluate(self, quantity: str, x: Params, key: jax.Array | None = None) -> jax.Array:
        return self._yardstick.evaluate(quantity, x, key)

    def apply(self, function: Function, state: State) -> Tree:
        """A user's function of x, the method's state and perhaps t."""
        x = self._objective.assemble(self.point(state.params, state.method))
        t = [state.t] if metrics.takes_t(function) else []
        return jax.tree.map(jnp.asarray, function(x, state.method, *t))

    def measure(self, state: State, key: jax.Array) -> dict[str, jax.Array]:
        x = self.point(state.params, state.method)
        fresh = metric_key(key, state.t) if self._objective.estimated else None

        def measured(metric: Metric) -> jax.Array:
            if isinstance(metric, metrics.OfPoint):
                return metric(averaged_iterate(state.average) if metric.is_averaged else x, state.t)
            if not isinstance(metric, str):
                return self.apply(metric, state)
            quantity, at, _ = metrics.NAMED[metric]
            if at == "mean":  # there is nothing to average at t = 0, so it takes the first term
                first = jax.lax.cond(
                    state.t == 0, lambda: self._evaluate(quantity, x), lambda: jnp.zeros(())
                )
                return (first + state.totals[quantity]) / jnp.maximum(state.t, 1)
            if at == "least":
                return state.least[quantity]
            if at == "weighted":
                return averaged_iterate(state.weighted[quantity])
            point = averaged_iterate(state.average) if at == "average" else x
            return self._evaluate(quantity, point, fresh)

        return {name: measured(metric) for name, metric in self.metrics.items()}

    def metric_vector(self, state: State, key: jax.Array) -> jax.Array:
        values = self.measure(state, key)
        for name, value in values.items():
            if not isinstance(value, jax.Array) or value.size != 1:
                shapes = jax.tree.map(jnp.shape, value)
                raise ValueError(f"the metric {name!r} must be one number; got shape {shapes}")
        return jnp.stack([value.reshape(()).astype(float) for value in values.values()])


@jax.jit
def _one_sample(sampler: Sampler, objective: Objective, key: jax.Array) -> Draw:
    return sample_at(sampler.draw(objective, key, jnp.int32(0)), 0)


def _settled(leaf: Tree) -> jax.Array:
    """Some optax states start with float32 scalars, which their first update widens."""
    leaf = jnp.asarray(leaf)
    return leaf.astype(float) if _is_float(leaf) and leaf.ndim == 0 else leaf


def _in_precision_of(old: jax.Array, new: Params) -> jax.Array:
    new = jnp.asarray(new)
    return new.astype(old.dtype) if new.dtype != old.dtype and _is_float(old) else new
