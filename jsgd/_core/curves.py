"""Functions of the step count, such as a bound. Each means what it gives for one step at a time."""

import contextlib
import dataclasses
import itertools
import math
import time
from collections.abc import Callable, Iterator

import jax
import numpy as np
from numpy.typing import ArrayLike

from jsgd._core.types import Floats

Curve = Callable[[Floats], ArrayLike]

_ALWAYS_COMPARED = 6
_COMPARING_SECONDS = 0.25
_USE_AT = "Use at= to assert it only where it is defined."
_GOLDEN = (5**0.5 - 1) / 2


@dataclasses.dataclass(frozen=True)
class Proved:
    """A curve from one of our theorems. It treats each step of an array by itself.

    Attributes:
        setting: the parts of the claim that it was proved for.
    """

    curve: Curve
    setting: tuple[object, ...]

    def __call__(self, t: Floats) -> ArrayLike:
        steps = np.asarray(t, np.float64)
        flat = steps.ravel()
        return np.broadcast_to(self.curve(flat), flat.shape).reshape(steps.shape)[()]


def _call(curve: Callable[..., ArrayLike], step: np.float64) -> ArrayLike:
    try:
        return curve(step)
    except ZeroDivisionError:  # as C/√t does at 0, where NumPy's gives infinity
        if step > 0:
            raise
        return np.inf
    except TypeError, IndexError:
        for other in (int(step), np.array([step])):  # as `range(t)` and `len(t)` need
            with contextlib.suppress(TypeError, IndexError, AttributeError, ZeroDivisionError):
                return curve(other)
        raise


def _at_one(name: str, curve: Curve, step: np.float64) -> float:
    try:
        value = np.asarray(_call(curve, step), np.float64)
    except (ArithmeticError, ValueError) as error:
        raise ValueError(
            f"{name} must be a number at every step; got {error!r} at step {step:.0f}. {_USE_AT}"
        ) from error
    if value.size != 1:
        raise ValueError(f"{name} must give one number for each step; got shape {value.shape}")
    return value.item()


def _scattered(count: int) -> Iterator[int]:
    """Both ends, and then every position in an order that soon visits each region."""
    stride = next(k for k in itertools.count(int(_GOLDEN * count)) if math.gcd(k, count) == 1)
    yield count - 1
    yield from (k * stride % count for k in range(count))


def _all_at_once(name: str, curve: Curve, t: Floats, seconds: float) -> Floats | None:
    """The curve on the whole array, if that agrees with single steps.

    It need not: `np.sum` over a list of terms also sums over t. The steps are compared in a
    scattered order, until all are done or the time is spent.
    """
    try:
        values = np.broadcast_to(np.asarray(curve(t.copy()), np.float64), t.shape)
    except Exception:  # `if t > 0` raises on an array; a real fault is raised again at one step
        return None
    if isinstance(curve, Proved):
        return values
    deadline = time.perf_counter() + seconds
    for count, row in enumerate(_scattered(len(t))):
        if count >= _ALWAYS_COMPARED and time.perf_counter() > deadline:
            break
        single = _at_one(name, curve, t[row])
        if not (single == values[row] or abs(single - values[row]) <= 1e-13 * abs(single) < np.inf):
            return None
    return values


def evaluate_curve(name: str, curve: Curve, steps: ArrayLike, quickly: bool = False) -> Floats:
    """The curve at each step. `quickly` is for a search whose findings are confirmed later."""
    t = np.array(steps, dtype=np.float64)
    with jax.enable_x64(True), np.errstate(all="ignore"):
        values = _all_at_once(name, curve, t, 0.0 if quickly else _COMPARING_SECONDS)
        if values is None:
            values = np.fromiter((_at_one(name, curve, step) for step in t), np.float64, len(t))
    if np.isnan(values).any():
        raise ValueError(
            f"{name} must be a number at every step; got NaN at step "
            f"{t[np.argmax(np.isnan(values))]:.0f}. {_USE_AT}"
        )
    return values
