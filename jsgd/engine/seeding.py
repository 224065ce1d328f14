"""Refuses randomness that is the same for every seed. One such run would pass for the mean."""

from collections.abc import Sequence

from jsgd import jaxprs
from jsgd.engine.staging import Staged
from jsgd.problems.custom import PART_OF_F

_USE_THE_KEY = (
    "Draw with jax.random from the key that jsgd passes: `update(grads, state, params, *, key, "
    "**extra)` gets a fresh one for each seed and step, and a problem's `sample(key)` gets its own."
)


def check_draws(staged: Staged, varying: Sequence[bool], where: str) -> None:
    """Every draw must depend on an input that varies by seed, unless it defines F."""
    for operation in jaxprs.operations(staged.program.jaxpr, varying):
        if jaxprs.is_draw(operation.eqn) and not operation.reached:
            if PART_OF_F in operation.scope:
                continue
            raise ValueError(
                f"{where} draws from a fixed key, so every seed would get the same numbers. "
                f"{_USE_THE_KEY} Make a draw for the whole run in the first update, and one that "
                "is meant to be constant outside the function."
            )


def unrepeatable(where: str) -> ValueError:
    return ValueError(
        f"{where} gives other numbers each time it is called, as with np.random or a Python "
        f"counter, so all seeds would share one draw. {_USE_THE_KEY}"
    )


def keyless_sample() -> ValueError:
    return ValueError(
        "sample must draw from its key, with jax.random; it ignores it, so every seed and step "
        "would get the same sample. For exact gradients, use full_batch() or a finite_sum of one "
        "row."
    )
