"""Guesses how large each unknown can be, from the quadratics of the class. Only speed and
sharpness depend on it."""

import functools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from jsgd._core.types import Data, Floats
from jsgd._sdp.blocks import Block
from jsgd._sdp.forms import triangle
from jsgd._sdp.instances import Instances
from jsgd._sdp.questions import Question
from jsgd._sdp.walks import Role
from jsgd.problems.classes import ProblemClass

_HUGE = 1e200
_IF_NOTHING_MOVES = 1e-12


def sizes_of(question: Question, instances: Instances) -> Floats:
    """Of each square or value, as [step, role]."""
    with np.errstate(all="ignore"):
        sizes = np.nan_to_num(_sizes(question, instances), nan=_HUGE, posinf=_HUGE)
    return sizes if instances.moments.any() else np.maximum(sizes, _IF_NOTHING_MOVES)


def _or_infinity(bound: float | None) -> float:
    return math.inf if bound is None else bound


def _farthest(every: ProblemClass) -> float:
    """The square of the distance to x* that no iterate passes."""
    by_gradient = _or_infinity(every.second_moment) / every.mu**2 if every.mu else math.inf
    return min(_or_infinity(every.diameter) ** 2, by_gradient)


def _of_function(question: Question, h: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """‖∇φ‖² and φ at each step, from ‖x‖² as [step, curvature]."""
    every = question.every
    G2 = _or_infinity(every.second_moment)
    squares = np.minimum(np.abs(squares), _farthest(every))
    slope = np.full(len(squares), G2)
    height = np.sqrt(G2 * squares.max(axis=1))
    if every.L is not None:
        spread = 1 - (every.mu or 0.0) / every.L if every.L else 0.0
        slope = np.minimum(slope, spread**2 * (h**2 * squares).max(axis=1))
        height = np.fmin(height, spread * (h * squares).max(axis=1) / 2)
    if not question.is_anchored:
        height += question.initial_gap or 0.0
        slope = np.minimum(G2, 2 * _or_infinity(every.L) * height)
    return slope, height


def _of_slots(question: Question, moments: Floats, moves: Floats) -> Floats:
    squares = np.diagonal(moments, axis1=2, axis2=3)
    centring = question.centring[:, None]
    centred = squares - 2 * centring * moments[:, :, 0] + centring**2 * squares[..., :1]
    sizes = np.maximum(centred.max(axis=1), np.where(centring[:, 0], moves[:, None], 0.0))
    return np.minimum(sizes, np.where(question.method.origin, _farthest(question.every), np.inf))


def _sizes(question: Question, instances: Instances) -> Floats:
    every, h = question.every, instances.bowls.curvature
    mu, G2 = every.mu or 0.0, _or_infinity(every.second_moment)
    queries = instances.moments[..., 0, 0]
    distance = np.minimum(queries.max(axis=1), _farthest(every))
    slope, height = _of_function(question, h, queries)
    gradient = slope + mu**2 * distance
    noises: list[Data] = [G2, *(sigma2 + (c - 1) * gradient for sigma2, c in question.noise_pairs)]
    if question.has_smooth_samples:
        noises.append(every.beta * (every.L_max or 0.0) * (h * queries).max(axis=1))
    noise = functools.reduce(np.minimum, noises)
    before = np.maximum(np.arange(len(queries)) - 1, 0)
    moves = question.method.push[before] ** 2 * (gradient + noise)[before, None]
    measured_slope, measured_height = _of_function(question, h, instances.measured)
    by_role = {
        Role.SLOPE: slope,
        Role.HEIGHT: height,
        Role.MEASURED_SLOPE: measured_slope,
        Role.MEASURED_HEIGHT: measured_height,
        Role.NOISE: noise,
        Role.NOISE_AT_OPTIMUM: every.variance_at_optimum or 0.0,
        Role.NORMAL: moves[:, 0] + 1e-8 * distance,
        Role.TILT: G2,
        Role.RISE: height + mu * distance,
    }
    columns = np.broadcast_arrays(*(by_role[role] for role in sorted(by_role)))
    return np.column_stack([*columns, _of_slots(question, instances.moments, moves.max(axis=1))])


def guess_for(sizes: Floats, blocks: Sequence[Block], firsts: Iterable[int]) -> Floats:
    """For the diagonal of each block's unknowns, where the blocks start at these steps."""
    tags = {block: _tags(block) for block in set(blocks)}
    parts = []
    for block, first in zip(blocks, firsts, strict=False):
        roles, steps = tags[block]
        parts.append(sizes[np.minimum(first + steps, len(sizes) - 1), roles])
    return np.concatenate(parts)


def _tags(block: Block) -> tuple[np.ndarray, ...]:
    """The role and the step behind each unknown. Off the diagonal they are not used."""
    rows, _ = triangle(block.unknowns.vectors)
    tags = [*(block.walk.vectors[row] for row in rows), *block.walk.values]
    return tuple(np.array(tags, int).reshape(-1, 2).T)
