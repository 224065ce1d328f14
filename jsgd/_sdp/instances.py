"""Runs a recurrence on simple members of the class, on the line.

What they attain is a floor under the worst case.
"""

import dataclasses
import functools
import math
from typing import NamedTuple

import numpy as np

from jsgd._core.precision import ROUNDING
from jsgd._core.types import Floats
from jsgd._sdp.questions import Question

_CURVATURES = 48
_SLOPES = 96
_MOST_ROWS = 100
_HUGE = 1e200


class Bowl(NamedTuple):
    """½hx², as the mean of 2·`rarity` rows of which two are not zero, with this noise at x*."""

    curvature: Floats
    rarity: Floats
    noise: Floats
    x0: Floats


class Vee(NamedTuple):
    """The curvature is L near 0 and μ beyond, where the slope has gained `left` or `right`."""

    left: Floats
    right: Floats
    x0: Floats


type Instance = Bowl | Vee


def _reach(question: Question) -> float:
    every = question.every
    limits = [every.initial_distance, every.diameter]
    if every.mu and every.second_moment is not None:
        limits.append(math.sqrt(every.second_moment) / every.mu)
    return min((limit for limit in limits if limit is not None), default=math.inf)


def _bowls(question: Question) -> Bowl:
    every, low = question.every, question.every.mu or 0.0
    top = low if every.L is None else every.L
    h = np.geomspace(max(low, 1e-7 * top), top, _CURVATURES) if top > low else np.array([low])
    gap = question.initial_gap
    x0 = np.fmin(np.full(len(h), _reach(question)), np.inf if gap is None else np.sqrt(2 * gap / h))
    most = [c for _, c in question.noise_pairs[:1]] + [_MOST_ROWS]
    if every.second_moment is not None or every.mu_each:
        most.append(1)
    if every.L_max is not None:
        most.append(every.L_max / h if every.beta == 1 else 1.0)  # type: ignore[arg-type]
    rarity = np.floor(functools.reduce(np.fmin, most) * np.ones_like(h))
    noises = [s for s, _ in question.noise_pairs] + [every.variance_at_optimum, every.second_moment]
    noise = min((one for one in noises if one is not None), default=0.0)
    if every.L is None:  # no bowl is then in the class, and a kink moves x as noise would
        noise = every.second_moment or 0.0
    return Bowl(h, rarity, np.full(len(h), noise), np.where(np.isfinite(x0), x0, 0.0))


def _second_moments(question: Question, bowls: Bowl, steps: int) -> Floats:
    """Of the slots, as [step, bowl, slot, slot]."""
    method, h = question.method, bowls.curvature
    moments = np.empty((steps + 1, len(h), *method.carry.shape[1:]))
    moments[0] = np.multiply.outer(bowls.x0**2, np.outer(method.origin[0], method.origin[0]))
    growth = (bowls.rarity - 1) * h**2
    for t in range(steps):
        step = np.repeat(method.carry[t][None], len(h), axis=0)
        step[:, :, 0] += h[:, None] * method.push[t]
        noise = bowls.noise + growth * moments[t, :, 0, 0]
        pushed = noise[:, None, None] * np.outer(method.push[t], method.push[t])
        moments[t + 1] = np.clip(step @ moments[t] @ step.mT + pushed, -_HUGE, _HUGE)
    return moments


class Instances:
    def __init__(self, question: Question) -> None:
        question = dataclasses.replace(question, every=question.every.within_pl)
        self._question = question
        self._every = question.every
        self._mu = question.every.mu or 0.0
        with np.errstate(all="ignore"):
            self.bowls = _bowls(question)
            self.moments = _second_moments(question, self.bowls, len(question.method.carry))
            readout = question.method.readout
            self.measured = np.einsum("ti,tbij,tj->tb", readout, self.moments, readout)

    @functools.cached_property
    def _quantities(self) -> Floats:
        """As [step, bowl], and 0 if they are not in the class."""
        h, every = self.bowls.curvature, self._every
        factor = {"gap": h / 2, "sq_distance": h**0, "sq_grad_norm": h**2}[self._question.quantity]
        is_member = every.L is not None and every.second_moment is None and every.diameter is None
        return is_member * factor * self.measured

    def on_quadratics(self) -> Floats:
        """The most that a quadratic attains at each step; 0 for a mean over steps."""
        return self._quantities.max(axis=1) * (not self._question.is_sum)

    def _on_bowls(self, step: int) -> Floats:
        return self._question.weights(step) @ self._quantities[: step + 1]

    def _terms(self, vees: Vee, x: Floats) -> tuple[Floats, Floats]:
        """F and its derivative."""
        stiffness = 1e300 if self._every.L is None else self._every.L - self._mu
        gain = np.clip(stiffness * x, -vees.left, vees.right)
        if self._every.L is None:
            gain = np.where(x == 0, vees.right, gain)
        rounding = gain**2 / (2 * stiffness) if stiffness else 0.0
        return gain * x - rounding + self._mu * x**2 / 2, gain + self._mu * x

    def _vees(self, right: Floats, left: Floats) -> Vee:
        """Each starts as far out as the class allows."""
        every, gap = self._every, self._question.initial_gap
        x0 = np.full(len(right), _reach(self._question))
        if every.second_moment is not None and self._mu:
            x0 = np.fmin(x0, np.maximum(math.sqrt(every.second_moment) - right, 0) / self._mu)
        if gap is not None:
            low, high = np.full(len(x0), 1e-100), np.minimum(x0, 1e100)
            for _ in range(64):
                middle = np.sqrt(low * high)
                fits = self._terms(Vee(left, right, x0), middle)[0] <= gap
                low, high = np.where(fits, middle, low), np.where(fits, high, middle)
            x0 = low
        return Vee(left, right, x0)

    def _on_vees(self, vees: Vee, step: int) -> Floats:
        method, every = self._question.method, self._every
        slots = np.outer(method.origin[0], vees.x0)
        queries, points = np.empty((2, step + 1, len(vees.x0)))
        for t in range(step + 1):
            queries[t], points[t] = slots[0], method.readout[t] @ slots
            if t < step:
                slots = (
                    method.carry[t] @ slots
                    + method.push[t][:, None] * self._terms(vees, slots[0])[1]
                )
        visited = np.concatenate([queries, points])
        ends = np.stack([np.minimum(visited.min(axis=0), 0), visited.max(axis=0)])
        is_member = np.ptp(ends, axis=0) <= (every.diameter or math.inf)
        if every.second_moment is not None:
            steepest = (self._terms(vees, ends)[1] ** 2).max(axis=0)
            is_member &= steepest <= every.second_moment * (1 + ROUNDING)
        gap, slope = self._terms(vees, points)
        values = {"gap": gap, "sq_distance": points**2, "sq_grad_norm": slope**2}
        attained = self._question.weights(step) @ values[self._question.quantity]
        return np.where(is_member, np.nan_to_num(attained), 0.0)

    def worst(self, step: int) -> tuple[float, Instance]:
        """The largest metric found at this step, and where."""
        every = self._every
        with np.errstate(all="ignore"):
            values = np.nan_to_num(self._on_bowls(step))
            found: list[tuple[float, Instance]] = [_best(values, self.bowls)]
            top = math.sqrt(every.second_moment or 0.0)
            if not top and every.L is not None:
                top = (every.L - self._mu) * float(self.bowls.x0[-1])
            slopes = np.geomspace(top * 1e-6, top, _SLOPES) if top else np.zeros(0)
            for _ in range(3 * bool(top)):
                sides = np.concatenate([slopes, 0 * slopes, top + 0 * slopes])
                vees = self._vees(np.tile(slopes, 3), sides)
                if self._mu:  # from beside x*, into a wall
                    near = Vee(np.maximum(top - 3 * slopes, 0), 0 * slopes, slopes / self._mu)
                    near = near._replace(
                        x0=np.minimum(near.x0, self._vees(near.right, near.left).x0)
                    )
                    vees = Vee(*map(np.append, vees, near, strict=True))
                values = self._on_vees(vees, step)
                found.append(_best(values, vees))
                at = int(np.argmax(values)) % _SLOPES
                slopes = np.linspace(
                    slopes[max(at - 1, 0)], slopes[min(at + 1, _SLOPES - 1)], _SLOPES
                )
        return max(found, key=lambda entry: entry[0])


def _best(values: Floats, instances: Instance) -> tuple[float, Instance]:
    row = np.argmax(values)
    return float(values[row]), type(instances)(*(field[row] for field in instances))
