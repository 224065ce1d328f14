"""Shows how far long work has got, where somebody is watching."""

import functools
import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import TextIO

from tqdm import tqdm

from jsgd._core import checks

DELAY_SECONDS = 2.0
_FORMAT = "{desc} {percentage:3.0f}% |{bar}| {elapsed}, {remaining} left"
_is_inside = ContextVar("inside a driver", default=False)


def _screen() -> TextIO | None:
    if type(sys.stdout).__module__.startswith("ipykernel"):
        return sys.stdout  # a notebook shows stderr as a warning
    return sys.stderr if sys.stderr is not None and sys.stderr.isatty() else None


def shows_progress[**P, T](driver: Callable[P, T]) -> Callable[P, T]:
    """Gives the keyword `progress` a bar by default, and nothing if it is `False`."""

    @functools.wraps(driver)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        given = kwargs.pop("progress", None)
        if not isinstance(given, bool):
            checks.function("progress", given, "False, or a function of the share done", True)
        screen = _screen() if given in (None, True) and not _is_inside.get() else None
        token = _is_inside.set(True)
        try:
            if screen is None:
                kwargs["progress"] = given if callable(given) else None
                return driver(*args, **kwargs)
            options = {"delay": DELAY_SECONDS, "bar_format": _FORMAT, "leave": False, "miniters": 0}
            with tqdm(desc=driver.__name__, total=1.0, file=screen, **options) as bar:
                kwargs["progress"] = lambda share: bar.update(min(share, 1.0) - bar.n)
                return driver(*args, **kwargs)
        finally:
            _is_inside.reset(token)

    return run
