"""Refuses randomness that is the same for every seed. One such run would pass for the mean."""

import contextlib
import pickle
import random
from collections.abc import Iterable, Iterator

import numpy as np

from jsgd._core.closures import reachable

_DEPTH = 16  # each link of an optax chain is a few closures deep
USE_THE_KEY = (
    "Draw with jax.random from the key that jsgd passes: `update(grads, state, params, *, key, "
    "**extra)` gets a fresh one for each seed and step, and a problem's `sample(key)` gets its own."
)


def _state_of(generator: object) -> object:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state()
    return generator.getstate() if type(generator) is random.Random else None


@contextlib.contextmanager
def no_host_draws(functions: Iterable[object]) -> Iterator[None]:
    """Refuses any use of Python's or NumPy's generators, or of one that the functions can reach.

    Two traces would agree on a draw such as `np.random.rand() < 0.01`.
    """
    within = [value for value in reachable(functions, _DEPTH) if _state_of(value) is not None]

    def states() -> bytes:
        shared = hash(random.getstate()), np.random.get_state()  # noqa: NPY002
        return pickle.dumps([shared, *map(_state_of, within)])

    before = states()
    yield
    if states() != before:
        raise unrepeatable("a function of the run")


def unrepeatable(where: str) -> ValueError:
    return ValueError(
        f"{where} gives other numbers each time it is called, as with np.random or a Python "
        f"counter, so all seeds would share one draw. {USE_THE_KEY}"
    )


def keyless_sample() -> ValueError:
    return ValueError(
        "sample must draw from its key, with jax.random; it ignores it, so every seed and step "
        "would get the same sample. For exact gradients, use full_batch() or a finite_sum of one "
        "row."
    )
