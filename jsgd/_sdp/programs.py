"""Joins blocks into one semidefinite program."""

import functools
import itertools
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse

from jsgd._core.types import Floats, Mask
from jsgd._sdp.blocks import Block
from jsgd._sdp.forms import Tracked, Unknowns
from jsgd._sdp.questions import Question
from jsgd._sdp.walks import UNBOUNDED, Frame, Walk


class SDP(NamedTuple):
    """Maximise objective·u with matrix·u ≤ limits, or = limits in the rows that say so.

    Each block's part of u is a positive semidefinite matrix, and then values that are not negative.
    `matrix` and `objective` are tracked, like the forms that they are made of.
    """

    blocks: list[Block]
    matrix: Tracked
    limits: Floats
    is_equality: Mask
    objective: Tracked

    @property
    def starts(self) -> np.ndarray:
        """Of each block's unknowns; and their end."""
        return np.cumsum([0, *(block.unknowns.count for block in self.blocks)])


class Entries(NamedTuple):
    """Of a sparse matrix."""

    rows: np.ndarray
    columns: np.ndarray
    numbers: Tracked

    @classmethod
    def of(cls, forms: Tracked) -> Entries:
        rows, columns = np.nonzero(forms.size)
        return cls(rows, columns, forms.at((rows, columns)))

    def moved(self, row: int, column: int) -> Entries:
        return Entries(self.rows + row, self.columns + column, self.numbers)


def joined(
    blocks: list[Block], links: list[Entries], count: int, objective: Sequence[Tracked]
) -> SDP:
    """The blocks' own rows come first, and then `count` equalities, whose entries are `links`."""
    rows = np.cumsum([0, *(len(block.limits) for block in blocks)])
    columns = np.cumsum([0, *(block.unknowns.count for block in blocks)])
    own = {block: Entries.of(block.forms) for block in set(blocks)}
    parts = [own[block].moved(*at) for block, *at in zip(blocks, rows, columns, strict=False)]
    parts += [link.moved(rows[-1], 0) for link in links]
    places = [np.concatenate([part[k] for part in parts]) for k in range(2)]
    numbers = Tracked.stacked([part.numbers for part in parts])
    shape = (rows[-1] + count, columns[-1])
    return SDP(
        blocks,
        Tracked(*(scipy.sparse.csr_array((array, places), shape) for array in numbers)),
        np.concatenate([*(block.limits for block in blocks), np.zeros(count)]),
        np.concatenate([*(block.is_equality for block in blocks), np.ones(count, bool)]),
        Tracked.stacked(objective),
    )


class Chains:
    """The programs of one question. Blocks that are alike are built once."""

    def __init__(self, question: Question) -> None:
        self.question = question
        self._blocks: dict[Hashable, tuple[Block, Frame]] = {}
        self._known: dict[tuple[int, int, int], tuple[Block, Frame]] = {}

    def _block(self, first: int, last: int, entry: Frame | None) -> tuple[Block, Frame]:
        """And the next one's entry."""
        method = self.question.method
        centring = self.question.centring
        tables = [table[first:last] for table in (method.carry, method.push, method.removal)]
        tables += [
            method.readout[first : last + 1],
            method.share[first:last],
            centring[[first, last]],
        ]
        tables += [method.travel[first:last]] * self.question.every.projected
        key = (entry, *(table.tobytes() for table in tables))
        if key not in self._blocks:
            walk = Walk(self.question, first, last, entry)
            self._blocks[key] = Block(walk), walk.exit.renamed(method.readout[last], centring[last])
        return self._blocks[key]

    def blocks(self, horizon: int, window: int) -> list[Block]:
        blocks, entry = [], None
        for first in range(0, max(horizon, 1), window):
            last = min(first + window, horizon)
            if (window, first, last) not in self._known:
                self._known[window, first, last] = self._block(first, last, entry)
            block, entry = self._known[window, first, last]
            blocks.append(block)
        return blocks

    def program(self, horizon: int, window: int) -> SDP | None:
        """For the metric at the horizon, in windows of this length. None if it is infinite."""
        blocks, weights = self.blocks(horizon, window), self.question.weights(horizon)
        objective = []
        for number, block in enumerate(blocks):
            own = weights[number * window + np.array(list(block.walk.measured))]
            own[0] *= number == 0  # or it is the last of the block before
            rises = np.array([point.rise == UNBOUNDED for point in block.walk.measured.values()])
            if self.question.quantity == "gap" and own[rises].any():
                return None
            none = np.zeros(block.unknowns.count)
            objective.append(
                Tracked(*(own @ part for part in block.measures))
                if own.any()
                else Tracked(none, none)
            )
        handed_on = {block: Entries.of(block.handed_on) for block in set(blocks[:-1])}
        links, row, column = [], 0, 0
        for block, following in itertools.pairwise(blocks):
            links.append(handed_on[block].moved(row, column))
            column += block.unknowns.count
            links.append(_received(following.unknowns, *following.walk.carried).moved(row, column))
            row += len(links[-1].rows)
        return joined(blocks, links, row, objective)


@functools.cache
def _received(unknowns: Unknowns, vectors: int, values: int) -> Entries:
    products = np.arange(Unknowns(vectors, 0).products)
    columns = np.append(products, unknowns.products + np.arange(values))
    return Entries(np.arange(len(columns)), columns, Tracked.of(-np.ones(len(columns))))
