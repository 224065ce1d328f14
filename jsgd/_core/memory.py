"""Refuses at once what would otherwise end, much later, with the process being killed."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import psutil

_NEGLIGIBLE = 2**26
MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")
# By the controller's name in versions 2 and 1: the limit, the use, and the cache within that.
_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def _room_in_cgroups() -> Iterator[int]:
    """Under each limit above this process, such as Slurm's --mem or Docker's. psutil sees none."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller not in _FILES:
            continue
        limit, use, cache = _FILES[controller]
        own = Path(group.lstrip("/"))
        for folder in (CGROUPS / controller / part for part in (own, *own.parents)):
            with contextlib.suppress(OSError, ValueError):  # no such file, or the limit "max"
                room = int((folder / limit).read_text()) - int((folder / use).read_text())
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield room + int(counts.get(cache, 0))


def check_memory(needed: float, remedy: str) -> None:
    if needed <= _NEGLIGIBLE:
        return
    available = min([psutil.virtual_memory().available, *_room_in_cgroups()])
    if needed > available:
        raise MemoryError(
            f"this run needs about {needed / 2**30:,.1f} GiB of memory, and "
            f"{available / 2**30:,.1f} GiB is available. {remedy}"
        )
