"""Methods for several workers. The drivers pass their number as `workers`, and `worker_grads`,
which maps one point for each to one gradient for each. Without those there is one worker."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax

from jsgd._core import checks
from jsgd._core.trees import is_typed_key
from jsgd._core.types import Method, MethodState, Params, Prox, Scalar, Schedule, Tree
from jsgd._core.xla import mean_of_rows
from jsgd.transforms.cost import Cost
from jsgd.transforms.descent import require_params, zero_count
from jsgd.transforms.proximal import proximal_sgd

WorkerGrads = Callable[[Params], Params]


def _copies(tree: Tree, workers: int) -> Tree:
    """One for each worker, along a new first axis. Each gets its own random keys."""

    def of_leaf(leaf: jax.Array) -> jax.Array:
        if is_typed_key(leaf) and not leaf.ndim:
            return jax.random.split(leaf, workers)
        return jnp.broadcast_to(leaf, (workers, *jnp.shape(leaf)))

    return jax.tree.map(of_leaf, tree)


def _mean(tree: Tree) -> Tree:
    return jax.tree.map(mean_of_rows, tree)


def _count(tree: Tree) -> int:
    return len(jax.tree.leaves(tree)[0])


def _check_first_in_chain(name: str, grads: Params, grad: Params) -> None:
    """An earlier link sees only the mean gradient, which the workers do not use."""
    pairs = zip(jax.tree.leaves(grads), jax.tree.leaves(grad), strict=False)
    if any(given is not raw for given, raw in pairs):
        raise ValueError(
            f"{name} must come first in a chain, since it takes each worker's own gradient. Give "
            f"it the other links as its method: {name}(optax.chain(link, jsgd.sgd(step_size)), ...)"
        )


class LocalState(NamedTuple):
    """With workers, `iterates` and `method` have a first axis over them."""

    t: jax.Array
    iterates: Params  # as they were before any round that has just ended
    method: MethodState
    cost: Cost

    def prepared(self, params: Params, workers: int = 0, **ignored: object) -> LocalState:
        if not workers:
            return self
        iterates, method = _copies((params, self.method), workers)
        return self._replace(iterates=iterates, method=method)

    @property
    def drift(self) -> Params:
        """Each worker's iterate less the mean, along the first axis."""
        is_apart = self.t % jnp.asarray(self.cost.round_every, self.t.dtype) > 0
        return jax.tree.map(lambda x: jnp.where(is_apart, x - x.mean(0)[None], 0), self.iterates)


def local_sgd(
    step_size: Schedule | Scalar | Method, period: int
) -> optax.GradientTransformationExtraArgs:
    """Local SGD: each worker takes its own steps, and after every `period` all take their mean.

    The parameters are the mean over the workers at every step. `state.drift` has each worker's
    iterate less that mean. With a domain or a non-smooth term, each local step is proximal.

    Args:
        step_size: a positive number, or a schedule. Or any method, for each worker to run with its
            own state; of the keywords, that gets only `key` and `prox`.
        period: τ, the steps for each round of communication.

    >>> import jsgd
    >>> problem = jsgd.problems.least_squares([[1.0], [1.0]], [1.0, -1.0]).across([0, 1])
    >>> drift = {"first": lambda x, state: state.drift[0, 0]}
    >>> jsgd.replay(problem, local_sgd(0.5, 3), 0, steps=3, metrics=drift)["first"].tolist()
    [0.0, 0.5, 0.75, 0.0]
    """
    is_method = isinstance(step_size, optax.GradientTransformation)
    inner = optax.with_extra_args_support(step_size if is_method else proximal_sgd(step_size))  # type: ignore[arg-type]
    period = checks.integer("period", period, 1)

    def init(params: Params) -> LocalState:
        return LocalState(
            zero_count(), _copies(params, 1), inner.init(params), Cost.of(round_every=period)
        )

    def update(
        grads: Params,
        state: LocalState,
        params: Params = None,
        *,
        worker_grads: WorkerGrads | None = None,
        grad: Params = None,
        key: jax.Array | None = None,
        prox: Prox | None = None,
        **ignored: object,
    ) -> tuple[Params, LocalState]:
        def of_worker(g: Params, own: MethodState, x: Params, key: Tree) -> Tree:
            return inner.update(g, own, x, key=key, prox=prox)

        require_params("local_sgd", params)
        if worker_grads is None:
            updates, method = of_worker(grads, state.method, params, key)
            return updates, state._replace(t=state.t + 1, method=method)
        _check_first_in_chain("local_sgd", grads, grad)
        workers = _count(state.iterates)
        is_round = lax.rem(state.t, period) == 0
        points = optax.tree.where(is_round, _copies(params, workers), state.iterates)
        keys = None if key is None else jax.random.split(key, workers)
        steps, method = jax.vmap(of_worker)(worker_grads(points), state.method, points, keys)
        iterates = optax.apply_updates(points, steps)
        updates = optax.tree.sub(_mean(iterates), params)
        return updates, LocalState(state.t + 1, iterates, method, state.cost)

    return optax.GradientTransformationExtraArgs(init, update)


class FeedbackState(NamedTuple):
    """Each field has a first axis over the workers."""

    error: Params  # what has not been sent yet
    method: MethodState
    compressor: MethodState

    def prepared(self, params: Params, workers: int = 1, **ignored: object) -> FeedbackState:
        return _copies(jax.tree.map(lambda leaf: leaf[0], self), workers)


def error_feedback(method: Method, compressor: Method) -> optax.GradientTransformationExtraArgs:
    """Each worker adds what it has held back to its update, and sends that compressed.

    With u the update of `method` on the worker's own gradient: c = compressor(e + u), and then
    e ← e + u − c. The result is the mean of c over the workers.

    Args:
        method: what each worker runs, such as `sgd(0.1)`. Of the keywords, it gets only `key`.
        compressor: `top_k`, `random_k`, or any transformation of updates.

    >>> import jsgd
    >>> method, x = error_feedback(jsgd.sgd(1.0), jsgd.top_k(1)), jnp.array([3.0, 2.0])
    >>> updates, state = method.update(x, method.init(x), x)
    >>> updates.tolist(), state.error.tolist()
    ([-3.0, 0.0], [[0.0, -2.0]])
    """
    checks.method(method)
    checks.method(compressor)
    inner, squeeze = map(optax.with_extra_args_support, (method, compressor))

    def init(params: Params) -> FeedbackState:
        own = FeedbackState(optax.tree.zeros_like(params), inner.init(params), squeeze.init(params))
        return _copies(own, 1)

    def update(
        grads: Params,
        state: FeedbackState,
        params: Params = None,
        *,
        worker_grads: WorkerGrads | None = None,
        grad: Params = None,
        key: jax.Array | None = None,
        **ignored: object,
    ) -> tuple[Params, FeedbackState]:
        def of_worker(g: Params, own: FeedbackState, keys: Tree) -> tuple[Params, FeedbackState]:
            first, second = ({}, {}) if keys is None else ({"key": keys[0]}, {"key": keys[1]})
            updates, following = inner.update(g, own.method, params, **first)
            owed = optax.tree.add(own.error, updates)
            sent, squeezing = squeeze.update(owed, own.compressor, params, **second)
            return sent, FeedbackState(optax.tree.sub(owed, sent), following, squeezing)

        if worker_grads is not None:
            _check_first_in_chain("error_feedback", grads, grad)
        workers = _count(state.error)
        each = _copies(grads, 1) if worker_grads is None else worker_grads(_copies(params, workers))
        keys = None if key is None else jax.random.split(key, (workers, 2))
        sent, following = jax.vmap(of_worker)(each, state, keys)
        return _mean(sent), following

    return optax.GradientTransformationExtraArgs(init, update)
