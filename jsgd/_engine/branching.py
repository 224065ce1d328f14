"""The states that runs reach, and the mean of a function over every step that can follow one."""

import functools
import operator
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax

from jsgd._core.precision import EPSILON
from jsgd._core.trees import to_device
from jsgd._core.types import Draw, Floats, Function, Steps, Tree
from jsgd._core.xla import RUN_ONCE, hinted_jit
from jsgd._engine.compile.inspection import work_of
from jsgd._engine.compile.kernel import Kernel
from jsgd._engine.compile.polynomials import Spread, degree
from jsgd._engine.compile.staging import Staged, stage
from jsgd._engine.compile.tiles import keys_and_streams
from jsgd._engine.dynamics import Dynamics, State
from jsgd._engine.keys import key_type, with_seed_in_keys
from jsgd._stats.summary import Summary
from jsgd.problems.objective import AdditiveNoise

Leaves = list[jax.Array]  # of states, with a first axis over the seeds

MOST_OUTCOMES = 2**16
_NUMBERS_HELD = 2**21
_WORK_OF_KEYS, _WORK_ON_THE_HOST = 3000, 20
_NUDGE = 16 * EPSILON


@hinted_jit(RUN_ONCE)
def _start(kernel: Kernel, keys: jax.Array, streams: jax.Array) -> Leaves:
    return jax.vmap(kernel.start)(keys, streams)


@functools.partial(jax.jit, static_argnums=0)
def _advance(
    length: int, kernel: Kernel, keys: jax.Array, states: Leaves, first: int, last: int
) -> Leaves:
    def run_block(block: jax.Array, states: Leaves) -> Leaves:
        samples = jax.vmap(kernel.draw, (0, None))(keys, block.astype(jnp.int32))

        def step(t: jax.Array, states: Leaves) -> Leaves:
            offset = (t - block * length).astype(jnp.int32)
            return jax.vmap(lambda state, own: kernel.step(*state, *own, offset))(states, samples)

        begin, end = jnp.clip(length * (block + jnp.arange(2)), first, last)
        return lax.fori_loop(begin, end, step, states)

    return lax.fori_loop(first // length, (last - 1) // length + 1, run_block, states)


def states_at(
    kernel: Kernel, length: int, key: jax.Array, seeds: int, stops: Steps
) -> Iterator[Leaves]:
    keys, streams = keys_and_streams(seeds, key, np.uint32(0))
    states = _start(kernel, keys, streams)
    for first, last in zip([0, *stops.tolist()], stops.tolist(), strict=False):
        yield (states := _advance(length, kernel, keys, states, first, last))


class Outcomes(NamedTuple):
    """What a step can draw, along the first axis. Without `chances`, they are a random sample."""

    samples: Leaves
    keys: jax.Array
    chances: Floats | None


class Sides(NamedTuple):
    """One entry for each state."""

    left: Summary  # over the outcomes
    right: Floats
    present: Floats  # V now
    jitter: Floats  # how far a few roundings of the state move the two sides


@functools.partial(jax.jit, static_argnums=0)
def _sides(
    at_once: int, after: Staged, now: Staged, states: Leaves, samples: Leaves, keys: jax.Array
) -> Tree:
    def of_state(state: Leaves) -> Tree:
        following = jax.vmap(lambda sample, key: after(*state, *sample, key)[0])(samples, keys)
        return following, *now(*state)

    return lax.map(of_state, states, batch_size=at_once)


def _redrawn(state: State, key: jax.Array) -> State:
    """With fresh randomness for the method."""

    def can_redraw(node: Tree) -> bool:
        return isinstance(node, tuple) and hasattr(node, "redrawn")

    coin, stream = jax.random.split(key)
    method = with_seed_in_keys(state.method, stream)
    method = jax.tree.map(
        lambda n: n.redrawn(coin) if can_redraw(n) else n, method, is_leaf=can_redraw
    )
    return state._replace(method=method, stream=stream)


class Branching:
    """Both sides of E[potential after a step | now] ≤ bound. Use it under x64."""

    def __init__(self, dynamics: Dynamics, potential: Function, bound: Function) -> None:
        self._dynamics = dynamics

        def number(name: str, function: Function, state: State) -> jax.Array:
            value = dynamics.apply(function, state)
            if jnp.size(value) != 1:
                raise ValueError(f"{name} must give one number; got shape {jnp.shape(value)}")
            return value.reshape(()).astype(float)

        def after(state: State, sample: Draw, key: jax.Array) -> jax.Array:
            state = _redrawn(state, key)
            following = dynamics.update(state, dynamics.gradient(state.params, sample), sample)
            return number("metric", potential, following)

        def now(state: State) -> list[jax.Array]:
            nudged = state._replace(params=optax.tree.scale(1 + _NUDGE, state.params))
            pair = [
                [number("bound", bound, s), number("metric", potential, s)] for s in (state, nudged)
            ]
            return [*pair[0], jnp.abs(jnp.subtract(*jnp.array(pair))).sum()]

        key = jax.ShapeDtypeStruct((), key_type())
        _, self._state = stage(dynamics.start, key)
        self._sample = dynamics.sample_shapes()
        self.after, _ = stage(after, self._state, self._sample, key)
        self.now, _ = stage(now, self._state)

    @property
    def work(self) -> float:
        """Of one outcome, in elementwise operations."""
        hashing = _WORK_OF_KEYS if self._degree_in(0, 1) else 0
        return work_of(self.after, [True] * len(self.after.inputs)) + hashing + _WORK_ON_THE_HOST

    def _degree_in(self, samples: float, key: float) -> float:
        inputs = [samples] * len(jax.tree.leaves(self._sample)) + [key]
        return degree(self.after.program.jaxpr, inputs)

    def all_outcomes(self) -> Outcomes | None:
        """If they are few; or points that are as good, for a quadratic in additive noise."""
        problem = self._dynamics.problem
        objective = problem.objective
        if self._degree_in(0, 1) > 0:
            return None
        found = problem.sampler.outcomes(objective, MOST_OUTCOMES)
        is_additive = isinstance(objective, AdditiveNoise) and objective.law.has_variance
        if found is None and is_additive and self._degree_in(1, 0) <= 2:
            root = np.eye(self._sample.size) / problem.batch_size**0.5
            points = Spread(np.zeros(len(root)), root).cubature().reshape(-1, *self._sample.shape)
            found = points, np.full(len(points), 1 / len(points))
        if found is None:
            return None
        keys = jnp.broadcast_to(jax.random.key(0), len(found[1]))
        return Outcomes(self._as_drawn(found[0]), keys, found[1])

    def _as_drawn(self, samples: Draw) -> Leaves:
        pairs = zip(jax.tree.leaves(samples), jax.tree.leaves(self._sample), strict=False)
        return [jnp.asarray(leaf, like.dtype) for leaf, like in pairs]

    def some_outcomes(self, key: jax.Array, count: int) -> Outcomes:
        problem = self._dynamics.problem
        objective, sampler = to_device((problem.objective, problem.sampler))
        blocks = -(-count // self._dynamics.block_steps)
        samples, keys = _drawn(blocks, count, sampler, objective, key)
        return Outcomes(jax.tree.leaves(samples), keys, None)

    def sides(self, states: Leaves, outcomes: Outcomes) -> Sides:
        width = sum(leaf.size for leaf in self.after.inputs)
        part = max(1, _NUMBERS_HELD // width)
        at_once = max(1, min(len(states[0]), part // len(outcomes.keys)))
        pieces = []
        for first in range(0, len(outcomes.keys), part):
            chosen = operator.itemgetter(slice(first, first + part))
            some = (
                outcomes[:2] if part >= len(outcomes.keys) else jax.tree.map(chosen, outcomes[:2])
            )
            following, *now = map(np.asarray, _sides(at_once, self.after, self.now, states, *some))
            pieces.append(following)
        values = np.hstack(pieces)
        left = Summary.of(values)
        if outcomes.chances is not None:
            with np.errstate(invalid="ignore"):
                left = left._replace(mean=values @ outcomes.chances, spread=0 * left.spread)
        return Sides(left, *now)

    def point(self, states: Leaves, seed: int) -> Tree:
        state = jax.tree.unflatten(jax.tree.structure(self._state), [a[seed] for a in states])
        return self._dynamics.point(state.params, state.method)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _drawn(blocks: int, count: int, sampler: Tree, objective: Tree, key: jax.Array) -> Tree:
    drawing, of_method = jax.random.split(key)
    samples = sampler.draw_many(objective, drawing, blocks)
    return jax.tree.map(lambda leaf: leaf[:count], samples), jax.random.split(of_method, count)
