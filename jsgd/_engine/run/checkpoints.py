"""How far a run has got, on disk."""

import dataclasses
import time
import warnings
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jsgd._core import storage
from jsgd._core.types import Floats, PathLike
from jsgd._engine.run.groups import GroupState, Totals

SAVE_SECONDS = 5.0
_RUN_TO_SAVE_RATIO = 20
_CALLBACK = "the run has a Python callback, and jsgd cannot tell whether that has changed"


@storage.stored("Checkpoint")
@dataclasses.dataclass
class Checkpoint:
    """Groups of seeds are merged in order. Those that are not merged yet are kept as `legs`."""

    identity: dict[str, str]
    lanes: int  # fixes how the seeds are grouped, so a resumed run repeats to the last bit
    merged: int = 0
    total: Totals | None = None
    legs: dict[str, GroupState] = dataclasses.field(default_factory=dict)  # by their first seed
    kept: Floats | None = None  # the values of single seeds, where those are asked for


class Saver:
    def __init__(self, path: PathLike, calls_back: bool) -> None:
        self._calls_back = calls_back
        several = f".{jax.process_index()}-of-{jax.process_count()}" * (jax.process_count() > 1)
        self._path = Path(f"{path}{several}")
        self._due = 0.0

    def resumed(self, fresh: Checkpoint) -> Checkpoint:
        """What the file holds, if there is one and it belongs to this run."""
        if not self._path.exists():
            if self._calls_back:
                warnings.warn(f"this checkpoint cannot be resumed: {_CALLBACK}.", stacklevel=1)
            self.save(fresh)  # finds out now if it cannot be written
            return fresh
        found: Any = storage.load(self._path)
        if not isinstance(found, Checkpoint):
            raise ValueError(
                f"checkpoint must be a checkpoint; '{self._path}' is a {type(found).__name__}"
            )
        if differing := [
            part for part, digest in fresh.identity.items() if found.identity[part] != digest
        ]:
            raise ValueError(
                f"the checkpoint '{self._path}' is from a run with other "
                f"{', and other '.join(differing)}. Repeat that call exactly, with the same "
                "version of jsgd, or use another path."
            )
        if self._calls_back:
            raise ValueError(
                f"the checkpoint '{self._path}' cannot be resumed: {_CALLBACK}. Delete it to start "
                "afresh, or write the callback in JAX."
            )
        if fresh.kept is not None:
            np.copyto(fresh.kept, found.kept)  # type: ignore[arg-type]
        return dataclasses.replace(found, kept=fresh.kept)

    def save(self, checkpoint: Checkpoint) -> None:
        began = time.monotonic()
        legs = {first: leg.on_host() for first, leg in checkpoint.legs.copy().items()}
        storage.save(dataclasses.replace(checkpoint, legs=legs), self._path)
        ended = time.monotonic()
        self._due = ended + max(SAVE_SECONDS, _RUN_TO_SAVE_RATIO * (ended - began))

    def save_if_due(self, checkpoint: Checkpoint) -> None:
        if time.monotonic() >= self._due:
            self.save(checkpoint)
