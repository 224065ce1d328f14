"""Which steps are recorded."""

import numpy as np

from jsgd._core import checks
from jsgd._core.memory import check_memory
from jsgd._core.types import Data, Record, Steps

DEFAULT_COUNT = 32


def log_spaced(steps: int, count: int) -> Steps:
    """`count` distinct steps from 1 to `steps`, or all of them if there are fewer."""
    count = min(count, steps)
    # Consecutive steps at first, then a geometric sequence once that has room to be distinct.
    head = np.arange(1, count)
    roomy = np.log(steps / head) / (count - head) >= np.log1p(1 / head)
    if not roomy.any():
        return np.arange(steps - count + 1, steps + 1)
    first = int(head[np.argmax(roomy)])
    tail = np.floor(np.geomspace(first, steps, count - first + 1) + 0.5).astype(np.int64)
    return np.concatenate([np.arange(1, first), tail])


def listed_steps(name: str, listed: Data, last: int = 2**31 - 2) -> Steps:
    """The distinct steps of a list, in order."""
    if isinstance(listed, range):
        check_memory(64 * len(listed), f"List fewer steps in {name}.")
        listed = np.arange(listed.start, listed.stop, listed.step)
    values = checks.finite_array(name, listed, (0, 1)).ravel()
    if np.asarray(listed).dtype == bool:
        raise checks.refuse(name, "steps, not a mask; np.flatnonzero gives a mask's steps", listed)
    wrong = (values < 0) | (values > last) | (values != np.floor(values))
    if wrong.any():
        raise checks.refuse(name, f"whole steps from 0 to {last:,}", values[wrong][0])
    return np.unique(values.astype(np.int64))


def recorded_steps(record: Record, steps: int) -> Steps:
    """A list of steps, or a count of them: 0 and then log-spaced ones up to the last."""
    if record is not None and (isinstance(record, range) or np.ndim(record)):
        return listed_steps("record", record, steps)
    count = DEFAULT_COUNT if record is None else checks.integer("record", record, 1)
    check_memory(64 * min(count, steps), "Record fewer steps.")
    return np.array([steps]) if count == 1 else np.append(0, log_spaced(steps, count - 1))
