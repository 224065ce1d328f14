"""Methods that cancel the gradient's noise with what they remember. They use the keywords that
the drivers pass: `sample_grad`, `full_grad` and `row_table`. Given `prox`, each is proximal."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import optax
from jax import lax

from jsgd._core import checks
from jsgd._core.types import Params, Prox, Scalar, Schedule, Tree
from jsgd.schedules import as_schedule
from jsgd.transforms.cost import RARELY, Cost
from jsgd.transforms.descent import require_params, zero_count
from jsgd.transforms.proximal import proximal_update


def _corrected(grads: Params, stale: Params, stale_mean: Params) -> Params:
    return jax.tree.map(lambda g, old, mean: g - old + mean, grads, stale, stale_mean)


def _copy(tree: Tree) -> Tree:
    return jax.tree.map(jnp.array, tree)


class SVRGState(NamedTuple):
    t: jax.Array
    anchor: Params
    anchor_grad: Params
    key: jax.Array | None
    chosen_step: jax.Array | None  # of this epoch, whose iterate will be the next anchor
    chosen: Params
    cost: Cost


def svrg(
    step_size: Schedule | Scalar, epoch_length: int, *, anchor: str = "last"
) -> optax.GradientTransformationExtraArgs:
    """SVRG: x ← x − η(g(x) − g(w) + ∇F(w)), with a new anchor w every `epoch_length` steps.

    On a problem with a non-smooth term, each step ends in its proximal map.

    Args:
        step_size: a positive number, or a schedule.
        epoch_length: the steps for each full gradient.
        anchor: "last" takes the current iterate. "random", which the theorem needs, ends each
            epoch by moving back to a uniformly chosen one of its iterates.

    >>> import jsgd
    >>> problem = jsgd.problems.least_squares([[1.0], [2.0]], [1.0, -1.0])
    >>> bool(jsgd.simulate(problem, svrg(0.1, 10), steps=200, seeds=8)["gap"].mean[-1] < 1e-20)
    True
    """
    eta = as_schedule("step_size", step_size)
    length = checks.integer("epoch_length", epoch_length, 1)
    random = checks.one_of("anchor", anchor, ("last", "random")) == "random"

    def init(params: Params) -> SVRGState:
        key, step, chosen = (
            (jax.random.key(0), zero_count(), _copy(params)) if random else [None] * 3
        )
        cost = Cost.of(batches=1, first_passes=1, pass_every=length)
        return SVRGState(
            zero_count(), _copy(params), optax.tree.zeros_like(params), key, step, chosen, cost
        )

    def update(
        grads: Params,
        state: SVRGState,
        params: Params = None,
        *,
        sample_grad: Callable[[Params], Params],
        full_grad: Callable[[Params], Params],
        prox: Prox | None = None,
        **ignored: object,
    ) -> tuple[Params, SVRGState]:
        require_params("svrg", params)
        position = lax.rem(state.t, length)

        def new_epoch() -> SVRGState:
            fresh = state._replace(anchor=params, anchor_grad=full_grad(params))
            if state.key is None:
                return fresh
            key, choice = jax.random.split(state.key)
            return fresh._replace(key=key, chosen_step=jax.random.randint(choice, (), 0, length))

        new = lax.cond(position == 0, new_epoch, lambda: state)
        direction = _corrected(grads, sample_grad(new.anchor), new.anchor_grad)
        updates = proximal_update(direction, params, eta(state.t), prox)
        if random:
            new = new._replace(
                chosen=optax.tree.where(position == new.chosen_step, params, new.chosen)
            )
            updates = optax.tree.where(
                position == length - 1, optax.tree.sub(new.chosen, params), updates
            )
        return updates, new._replace(t=state.t + 1, cost=state.cost)

    return optax.GradientTransformationExtraArgs(init, update)


class LooplessState(NamedTuple):
    t: jax.Array
    anchor: Params
    anchor_grad: Params
    key: jax.Array
    wait: jax.Array  # the steps until the anchor moves
    cost: Cost

    def redrawn(self, key: jax.Array) -> LooplessState:
        """With its next coin tossed afresh, for a mean that is conditional on the past alone."""
        is_due = (self.t == 0) | jax.random.bernoulli(key, self.cost.pass_chance)
        return self._replace(wait=jnp.where(is_due, 0.0, 1.0))


@jax.jit
def _geometric_wait(key: jax.Array, chance: Scalar) -> tuple[jax.Array, jax.Array]:
    """A new key, and one draw that stands for all the coin flips up to the first success."""
    key, coins = jax.random.split(key)
    return key, 1 + jnp.floor(jnp.log1p(-jax.random.uniform(coins)) / jnp.log1p(-chance))


def loopless_svrg(
    step_size: Schedule | Scalar, probability: Scalar
) -> optax.GradientTransformationExtraArgs:
    """SVRG with no epochs: before each step but the first, the anchor moves to the current iterate
    with this probability. One over the number of rows is usual.

    Args:
        step_size: a positive number, or a schedule.
        probability: of moving the anchor, at each step.

    >>> import jsgd
    >>> problem = jsgd.problems.least_squares([[1.0], [2.0]], [1.0, -1.0])
    >>> run = jsgd.simulate(problem, loopless_svrg(0.1, 0.5), steps=200, seeds=8)
    >>> bool(run["gap"].mean[-1] < 1e-20)
    True
    """
    eta = as_schedule("step_size", step_size)
    chance = checks.number(
        "probability", probability, "above 0 and at most 1", lambda v: 0 < v <= 1
    )

    def init(params: Params) -> LooplessState:
        cost = Cost.of(batches=1, first_passes=1, pass_chance=chance)
        zeros = optax.tree.zeros_like(params)
        return LooplessState(
            zero_count(), _copy(params), zeros, jax.random.key(0), jnp.zeros(()), cost
        )

    def update(
        grads: Params,
        state: LooplessState,
        params: Params = None,
        *,
        sample_grad: Callable[[Params], Params],
        full_grad: Callable[[Params], Params],
        prox: Prox | None = None,
        **ignored: object,
    ) -> tuple[Params, LooplessState]:
        require_params("loopless_svrg", params)

        def move() -> tuple[Any, ...]:
            return params, full_grad(params), *_geometric_wait(state.key, chance)

        with jax.named_scope(RARELY):
            anchor, anchor_grad, key, wait = lax.cond(state.wait <= 0, move, lambda: state[1:5])
        direction = _corrected(grads, sample_grad(anchor), anchor_grad)
        updates = proximal_update(direction, params, eta(state.t), prox)
        return updates, LooplessState(state.t + 1, anchor, anchor_grad, key, wait - 1, state.cost)

    return optax.GradientTransformationExtraArgs(init, update)


class GradientTable(Protocol):
    """What a finite sum offers for remembering one gradient for each row."""

    @property
    def rows(self) -> int: ...

    def everything(self, params: Params) -> Tree:
        """An entry for every row."""

    def mean(self, table: Tree) -> Params:
        """The mean of the gradients that the entries stand for."""

    def exchange(self, table: Tree, params: Params) -> tuple[Any, Any, Any]:
        """The table with the batch's entries taken at `params`; the batch's gradient from the old
        entries; and the change in the table's mean gradient."""


class SAGAState(NamedTuple):
    t: jax.Array
    table: Tree  # None until the problem is known
    mean: Params
    cost: Cost

    def prepared(
        self, params: Params, row_table: GradientTable | None = None, **ignored: object
    ) -> SAGAState:
        """The state with its table filled. The drivers call this before the first step."""
        if row_table is None:
            raise ValueError("saga needs a problem that samples from rows of data")
        table = row_table.everything(params)
        return SAGAState(self.t, table, row_table.mean(table), self.cost)


def saga(step_size: Schedule | Scalar) -> optax.GradientTransformationExtraArgs:
    """SAGA: x ← x − η(∇fᵢ(x) − tableᵢ + mean of the table), and then tableᵢ ← ∇fᵢ(x).

    The table starts at x⁰. On a linear model it has one number for each row, and the l2 term's
    gradient is taken exactly. With a non-smooth term, each step ends in its proximal map.

    Args:
        step_size: a positive number, or a schedule.

    >>> import jsgd
    >>> problem = jsgd.problems.least_squares([[1.0], [2.0]], [1.0, -1.0])
    >>> bool(jsgd.simulate(problem, saga(0.08), steps=300, seeds=8)["gap"].mean[-1] < 1e-20)
    True
    """
    eta = as_schedule("step_size", step_size)

    def init(params: Params) -> SAGAState:
        return SAGAState(zero_count(), None, None, Cost.of(first_passes=1))

    def update(
        grads: Params,
        state: SAGAState,
        params: Params = None,
        *,
        row_table: GradientTable,
        prox: Prox | None = None,
        **ignored: object,
    ) -> tuple[Params, SAGAState]:
        require_params("saga", params)
        state = state.prepared(params, row_table) if state.table is None else state
        table, stale, change = row_table.exchange(state.table, params)
        updates = proximal_update(_corrected(grads, stale, state.mean), params, eta(state.t), prox)
        # A running mean would keep the rounding of the first, large gradients for ever.
        resum = lax.rem(state.t + 1, max(256, 2 * row_table.rows)) == 0
        running = optax.tree.add(state.mean, change)
        mean = lax.cond(resum, lambda: row_table.mean(table), lambda: running)
        return updates, SAGAState(state.t + 1, table, mean, state.cost)

    return optax.GradientTransformationExtraArgs(init, update)
