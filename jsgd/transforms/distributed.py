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
from jsgd.schedules import as_schedule
from jsgd.transforms.cost import Cost
from jsgd.transforms.descent import require_params, zero_count
from jsgd.transforms.proximal import proximal_update

WorkerGrads = Callable[[Params], Params]


def _copies(tree: Tree, workers: int) -> Tree:
    """One for each worker, along a new first axis. Each gets its own random keys."""

    def of_leaf(leaf: jax.Array) -> jax.Array:
        if is_typed_key(leaf) and not leaf.ndim:
            return jax.random.split(leaf, workers)
        return jnp.broadcast_to(leaf, (workers, *jnp.shape(leaf)))

    return jax.tree.map(of_leaf, tree)


def _mean(tree: Tree) -> Tree:
    return jax.tree.map(lambda leaf: leaf.mean(axis=0), tree)


def _count(tree: Tree) -> int:
    return len(jax.tree.leaves(tree)[0])


class LocalState(NamedTuple):
    t: jax.Array
    drift: Params  # each worker's iterate less the mean, along the first axis
    cost: Cost

    def prepared(self, params: Params, workers: int = 1, **ignored: object) -> "LocalState":
        return self._replace(drift=_copies(optax.tree.zeros_like(params), workers))


def local_sgd(step_size: Schedule | Scalar, period: int) -> optax.GradientTransformationExtraArgs:
    """Local SGD: each worker takes its own steps, and after every `period` all take their mean.

    The parameters are the mean over the workers at every step. `state.drift` has each worker's
    iterate less that mean. With a domain or a non-smooth term, each local step is proximal.

    Args:
        step_size: a positive number, or a schedule.
        period: τ, the steps for each round of communication.

    >>> import jsgd
    >>> problem = jsgd.problems.least_squares([[1.0], [1.0]], [1.0, -1.0]).across([0, 1])
    >>> jsgd.replay(problem, local_sgd(0.5, 3), 0, steps=3)["state"].drift[:, 0, 0].tolist()
    [0.0, 0.5, 0.75, 0.0]
    """
    eta = as_schedule("step_size", step_size)
    period = checks.integer("period", period, 1)

    def init(params: Params) -> LocalState:
        return LocalState(zero_count(), None, Cost.of(round_every=period)).prepared(params)

    def update(
        grads: Params,
        state: LocalState,
        params: Params = None,
        *,
        worker_grads: WorkerGrads | None = None,
        prox: Prox | None = None,
        **ignored: object,
    ) -> tuple[Params, LocalState]:
        require_params("local_sgd", params)
        size = eta(state.t)
        if worker_grads is None:
            return proximal_update(grads, params, size, prox), state._replace(t=state.t + 1)
        points = optax.tree.add(_copies(params, _count(state.drift)), state.drift)
        steps = jax.vmap(lambda g, x: proximal_update(g, x, size, prox))(
            worker_grads(points), points
        )
        moves = optax.tree.add(state.drift, steps)
        updates = _mean(moves)
        is_round = lax.rem(state.t + 1, period) == 0
        drift = jax.tree.map(lambda own, u: jnp.where(is_round, 0, own - u[None]), moves, updates)
        return updates, LocalState(state.t + 1, drift, state.cost)

    return optax.GradientTransformationExtraArgs(init, update)


class FeedbackState(NamedTuple):
    """Each field has a first axis over the workers."""

    error: Params  # what has not been sent yet
    method: MethodState
    compressor: MethodState

    def prepared(self, params: Params, workers: int = 1, **ignored: object) -> "FeedbackState":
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
        key: jax.Array | None = None,
        **ignored: object,
    ) -> tuple[Params, FeedbackState]:
        def of_worker(g: Params, own: FeedbackState, keys: Tree) -> tuple[Params, FeedbackState]:
            first, second = ({}, {}) if keys is None else ({"key": keys[0]}, {"key": keys[1]})
            updates, following = inner.update(g, own.method, params, **first)
            owed = optax.tree.add(own.error, updates)
            sent, squeezing = squeeze.update(owed, own.compressor, params, **second)
            return sent, FeedbackState(optax.tree.sub(owed, sent), following, squeezing)

        workers = _count(state.error)
        each = _copies(grads, 1) if worker_grads is None else worker_grads(_copies(params, workers))
        keys = None if key is None else jax.random.split(key, (workers, 2))
        sent, following = jax.vmap(of_worker)(each, state, keys)
        return _mean(sent), following

    return optax.GradientTransformationExtraArgs(init, update)
