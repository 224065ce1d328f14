"""A primal-dual path for the hinge and absolute losses. It takes a tenth of the factorisations that
smoothing does, which matters on many columns."""

from collections.abc import Iterator

import numpy as np

from jsgd._core.types import Floats
from jsgd.problems.linear.design import Design
from jsgd.problems.linear.losses import Loss

_MOST_STEPS = 60
_LEAST_BARRIER = 1e-13


def interior_path(
    loss: Loss, design: Design, b: Floats, l2: float, scale: float
) -> Iterator[tuple[Floats, Floats]]:
    """Points and slopes. Each slope stays inside its range, and has a price for either end."""
    A, rows = design.matrix, design.rows
    low, high = loss.slope_range
    signs = np.array([[1.0], [-1.0]])
    x = np.zeros(design.size)
    rooms = np.full((2, rows), (high - low) / 2)
    prices = np.full((2, rows), scale)
    length = 0.5
    for _ in range(_MOST_STEPS):
        barrier = np.mean(rooms * prices) * np.clip(1 - length, 0.03, 0.5)
        if barrier < _LEAST_BARRIER * scale:
            return
        slopes = low + rooms[0]
        stiffness = np.sum(prices / rooms, axis=0)
        pull = A @ x - b - loss.margin + barrier * np.sum(signs / rooms, axis=0)
        gradient = l2 * x + (slopes + pull / stiffness) @ A / rows
        try:
            step = -design.solve(1 / (rows * stiffness), l2, np.zeros_like(x), gradient)
        except np.linalg.LinAlgError:  # it is as near as float64 can get
            return
        of_rooms = signs * (A @ step + pull) / stiffness
        of_prices = (barrier - prices * of_rooms) / rooms - prices
        length = 1 / max(1.0, 1.01 * np.max(-of_rooms / rooms), 1.01 * np.max(-of_prices / prices))
        x = x + length * step
        rooms += length * of_rooms
        prices += length * of_prices
        yield x, low + rooms[0]
