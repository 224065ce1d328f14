"""The verbs that every result has."""

from __future__ import annotations

import abc
import dataclasses
from typing import TYPE_CHECKING

from jsgd._core import exports, storage
from jsgd._core.exports import Section
from jsgd._core.types import PathLike, Tree
from jsgd._results.display import Cells, html_table, text_table
from jsgd._sdp.potentials import Potential
from jsgd._stats.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Result(abc.ABC):
    """What a driver returns: plain data that prints, shows in a notebook, plots and saves."""

    def __init_subclass__(cls, tag: str) -> None:
        storage.stored(tag)(cls)

    @abc.abstractmethod
    def _table(self) -> tuple[str, Cells]:
        """A title, and the cells to show under it."""

    @abc.abstractmethod
    def sections(self) -> list[Section]: ...

    @abc.abstractmethod
    def plot(self, ax: Axes | None = None) -> Axes | Figure:
        """Draws it on `ax`, or on new axes, and returns them."""

    def __repr__(self) -> str:
        return text_table(*self._table())

    def _repr_html_(self) -> str:
        return html_table(*self._table())

    def save(self, path: PathLike) -> None:
        """Writes the whole result, for `jsgd.load`. The file is replaced whole or not at all."""
        storage.save(self, path)

    def to_dict(self) -> dict[str, Tree]:
        """Every field in JSON's types. NaN and infinity are the strings "nan" and "inf"."""
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {
            f.name: _plain(getattr(self, f.name))
            for f in fields
            if f.metadata not in (storage.UNSAVED, storage.UNEXPORTED)
        }

    def to_json(self, path: PathLike | None = None) -> str:
        """`to_dict` as JSON, which is also written to `path` if that is given."""
        return exports.to_json(self.to_dict(), path)

    def to_csv(self, path: PathLike | None = None) -> str:
        """Its numbers as one table, with the settings on each row. `path` is as for `to_json`."""
        return exports.to_csv(self.sections(), path)


def _plain(value: object) -> Tree:
    if isinstance(value, Result):
        return value.to_dict()
    if isinstance(value, Summary):
        return exports.plain(value.columns)
    if isinstance(value, Potential):
        return exports.plain({k: v for k, v in value._asdict().items() if k != "multipliers"})
    if dataclasses.is_dataclass(value):
        return _plain(vars(value))
    if isinstance(value, dict):
        return {str(name): _plain(entry) for name, entry in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else exports.plain(value)
