"""A linear method as plain numbers, relative to the minimiser."""

from typing import NamedTuple

import jax
import numpy as np
from jax import lax

from jsgd._core.storage import stored
from jsgd._core.types import Average, Floats, Iterate, Method
from jsgd._engine import seeding
from jsgd._engine.dynamics import Dynamics
from jsgd._linear.noise import NotExactError
from jsgd._linear.staged import LinearMethod
from jsgd.problems.classes import ProblemClass
from jsgd.problems.quadratics.models import quadratic

_CHUNK = 1024
_SAME = 1e-11


@stored("Recurrence")
class Recurrence(NamedTuple):
    """sᵗ⁺¹ = carry[t]·sᵗ + push[t]·g + removal[t]·n, where g is drawn at slot 0, and a projection
    removes n. Each slot has `origin[t]` times x* taken off it.

    Attributes:
        readout: the measured point is readout[t]·sᵗ.
        share: of xᵗ⁺¹ in the measured point, if the rest of that is the point before; else NaN.
        travel: what the projection removes at x*, over −∇F(x*). For SGD it is the step size.
        is_steady: whether the coefficients are proved to be the same at every t.
    """

    origin: Floats
    carry: Floats
    push: Floats
    removal: Floats
    readout: Floats
    share: Floats
    travel: Floats
    is_steady: bool


@jax.jit
def _chunk(method: LinearMethod, clocks: list[jax.Array]) -> tuple[list[jax.Array], jax.Array]:
    return lax.scan(lambda clocks, _: method.coefficients(clocks)[::-1], clocks, length=_CHUNK)


def _linear(
    method: Method,
    iterate: Iterate,
    average: Average,
    is_averaged: bool,
    is_projected: bool,
    size: int,
) -> LinearMethod:
    # No coordinate is like another, so a method that asks for more gradients is not proved.
    stand_in = quadratic(np.arange(1.0, size + 1), noise=1.0, x_star=np.arange(1.0, size + 1))
    metric = "gap_of_average" if is_averaged else "value"
    try:
        return LinearMethod.of(Dynamics(stand_in, method, metric, iterate, average), is_projected)
    except NotExactError as error:
        allowed = "It may only add up multiples of its state and of the one gradient it is given"
        raise NotExactError(f"{error}. {allowed}") from None
    except jax.errors.UnexpectedTracerError:
        raise NotExactError("the method calls prox inside a branch or a loop") from None
    except (TypeError, IndexError) as error:
        raise NotExactError(
            f"the method must run on any problem; in {size} dimensions it raised {error!r}"
        ) from error


def _tables(linear: LinearMethod, steps: int) -> tuple[Floats, Floats]:
    clocks, origin = jax.jit(LinearMethod.begin)(linear)
    chunks = []
    for _ in range(steps // _CHUNK + 1):
        clocks, table = _chunk(linear, clocks)
        chunks.append(np.asarray(table))
    return np.asarray(origin), np.concatenate(chunks)[: steps + 1]


def _shares(rows: Floats, readout: Floats) -> Floats:
    """`rows` gives the next slots from the slots, the gradient and what is removed."""
    following = np.einsum("ti,tij->tj", readout[1:], rows[:-1])
    share = -following[:, -1]
    before = np.pad(readout[:-1], ((0, 0), (0, 2)))
    mixed = (1 - share[:, None]) * before + share[:, None] * rows[:-1, 0]
    is_mix = np.isclose(following, mixed, _SAME, _SAME).all(axis=1) & (share >= 0) & (share <= 1)
    return np.where(is_mix, share, np.nan)


def _check_prox(next_x: Floats, of_prox: Floats, travel: Floats, is_penalised: bool) -> None:
    """The programs take what is removed for `travel` times a subgradient at the next iterate."""
    if not of_prox.size:
        if is_penalised:
            raise NotExactError("the method ignores the non-smooth term; use proximal_sgd")
    elif not np.allclose(of_prox[:, 0], next_x, _SAME, _SAME):
        raise NotExactError("the result of prox must be the next iterate")
    elif is_penalised and not np.allclose(of_prox[:, 1, 0], travel, _SAME, 0):
        raise NotExactError("the step size of prox must be that of the gradient")


def recurrence_of(
    method: Method,
    steps: int,
    iterate: Iterate,
    average: Average,
    is_averaged: bool,
    every: ProblemClass,
) -> Recurrence:
    """Raises `NotExactError` unless the method is linear, and blind to the origin and dimension."""
    with jax.enable_x64(True), seeding.no_host_draws([method, iterate, average]):
        linear, wider = (
            _linear(method, iterate, average, is_averaged, every.projected, size) for size in (2, 3)
        )
        (first, table), other = _tables(linear, steps), _tables(wider, steps)
        is_steady = linear.is_steady
    if not np.isfinite(table[:-1]).all():
        step = np.argmin(np.isfinite(table).all(axis=(1, 2)))
        raise ValueError(f"the method's coefficients must be finite; they are not at step {step}")
    if not all(
        np.allclose(a, b, 1e-14, 0, equal_nan=True)
        for a, b in zip((first, table), other, strict=True)
    ):
        raise NotExactError("the method's numbers change with the dimension, or from call to call")
    count = len(first)
    carry, push, removal = table[:, :count, :count], table[:, :count, -2], table[:, :count, -1]
    readout = table[:, -1, :count]
    origin, tilt, travel = np.tile(first, (steps + 1, 1)), np.zeros(count), np.zeros(steps)
    for t in range(steps):
        origin[t + 1] = carry[t] @ origin[t]
        tilt = carry[t] @ tilt + push[t]
        travel[t] = -tilt[0]
        tilt -= travel[t] * removal[t]
    if not np.allclose([origin[:, 0], np.sum(readout * origin, axis=1)], 1, _SAME, 0):
        raise NotExactError(
            "the method treats x = 0 specially, as weight decay does, so its worst case depends on "
            "where x* is. Count the decay as part of F, in mu and L"
        )
    _check_prox(table[:-1, 0], table[:-1, count : -1 - is_averaged], travel, every.penalised)
    share = _shares(table[:, :count], readout)
    return Recurrence(
        origin, carry[:-1], push[:-1], removal[:-1], readout, share, travel, is_steady
    )
