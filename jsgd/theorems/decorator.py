"""What every theorem does besides its mathematics."""

import dataclasses
import functools
import inspect
import math
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from jsgd._core import checks
from jsgd._core.closures import is_users, signature_of
from jsgd._core.curves import Proved
from jsgd._core.hypotheses import Hypotheses, UnmetError
from jsgd.claims import Claim, last_bound
from jsgd.problems.classes import as_problem_or_class
from jsgd.problems.problem import Problem
from jsgd.theorems.tools import crossing_step

NaturalStep = Callable[[Problem, int], float | None]
Arguments = Callable[..., Mapping[str, object]]
STEP_NAMES = ("step_size", "theta", "schedule", "eta", "learning_rate", "lr")
_STEP_RANGE = np.geomspace(1e12, 1e-24, 73)


class StepLimit(NamedTuple):
    largest: float | None  # infinite if any step is allowed
    remark: str = ""  # why there is no figure


class Theorem[**P]:
    """What `theorem` makes of a function. It is called in the same way."""

    __name__: str
    __qualname__: str

    def __init__(
        self,
        function: Callable[P, Claim | None],
        title: str,
        natural_step: NaturalStep | None = None,
        arguments: Arguments | None = None,
    ) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._title = title
        self._natural_step = natural_step
        self._arguments = arguments or self._usual_arguments
        self._signature = signature_of(function)
        _, *self._parameters = self._signature.parameters.values()
        self.name = getattr(function, "__name__", title)
        self.takes_step = any(parameter.name in STEP_NAMES for parameter in self._parameters)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Claim:
        call = self._signature.bind(*args, **kwargs)
        call.apply_defaults()
        (_, given), *parameters = call.arguments.items()
        problem = as_problem_or_class(given)
        try:
            claim = self._function(*args, **kwargs)
            if claim is None:
                raise UnmetError(Hypotheses({"the theorem must speak of this problem": False}))
        except UnmetError as stop:
            claim = Claim.inapplicable(problem, stop.hypotheses)
        if not isinstance(claim, Claim):
            raise ValueError(f"theorem must return a Claim; got {type(claim).__name__}")
        if not is_users(self._function):
            limit = claim.limit and Proved(claim.limit, claim.setting)
            claim = dataclasses.replace(
                claim, bound=Proved(claim.bound, claim.setting), limit=limit
            )
        recorded = dict(parameters) | {**claim.parameters}
        return dataclasses.replace(claim, name=self._title, parameters=recorded)

    def __reduce__(self) -> str:
        return self.__qualname__

    def __repr__(self) -> str:
        return f"<theorem {self.name}: {self._title}>"

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """What `falsify` searches by default: every parameter that must be given."""
        required = [p for p in self._parameters if p.default is p.empty]
        return {p.name: (1, 400) if p.annotation is int else (1e-3, 10.0) for p in required}

    def _usual_arguments(self, step: float | None, steps: int) -> dict[str, object]:
        usual = dict.fromkeys(STEP_NAMES, step) | {"horizon": steps}
        if unknown := self.ranges.keys() - usual.keys():
            raise ValueError(
                f"jsgd cannot choose {min(unknown)} for {self.name}. Give it a default, or give "
                "@jsgd.theorem the function arguments=."
            )
        return {p.name: usual[p.name] for p in self._parameters if p.name in usual}

    def _at(self, problem: Problem, step: float | None, steps: int = 1000) -> Claim:
        return self(problem, **self._arguments(step, steps))  # type: ignore[arg-type]

    @property
    def outline(self) -> dict[str, str]:
        """The docstring's parts: summary, setting, hypotheses, method, guarantee, and so on."""
        statement, _, _ = (inspect.getdoc(self._function) or "").partition("\nArgs:")
        summary, *parts = re.split(r"^(\w+): ", statement, flags=re.M)
        texts = {"summary": summary} | dict(
            zip(map(str.lower, parts[::2]), parts[1::2], strict=True)
        )
        return {"name": self.name} | {key: " ".join(text.split()) for key, text in texts.items()}

    def step_limit(self, problem: Problem) -> StepLimit:
        """Found from the theorem's own hypotheses, so that no limit is written twice."""
        sizes: list[float] = (_STEP_RANGE if self.takes_step else _STEP_RANGE[:1]).tolist()
        low = next((size for size in sizes if self._at(problem, size).applicable), None)
        if low is None:
            return StepLimit(None, "not applicable: " + self._at(problem, sizes[-1]).unmet[0])
        if low == sizes[0]:
            return StepLimit(math.inf) if self.takes_step else StepLimit(None, "sets its own")
        high = low * sizes[0] / sizes[1]
        for _ in range(32):
            middle = math.sqrt(low * high)
            low, high = (middle, high) if self._at(problem, middle).applicable else (low, middle)
        return StepLimit(low)

    def claim(self, problem: Problem, steps: int, step: float | None = None) -> Claim:
        """The theorem's claim up to this horizon, with a valid step if none is given."""
        claim = self._tuned(problem, steps, step)
        if claim.at is None:
            return claim
        return dataclasses.replace(claim, at=[t for t in claim.at if t <= steps] or claim.at[:1])

    def _tuned(self, problem: Problem, steps: int, step: float | None) -> Claim:
        if step is not None or not self.takes_step:
            return self._at(problem, step, steps)
        if self._natural_step is not None:
            return self._at(problem, _short(self._natural_step(problem, steps) or 1.0), steps)
        largest = self.step_limit(problem).largest or 1.0
        largest = crossing_step(problem, 1) * 10 if largest == math.inf else largest
        sizes = 0.99 * largest * 0.75 ** np.arange(64)
        claims = [self._at(problem, _short(size), steps) for size in sizes]
        valid = [claim for claim in claims if claim.applicable] or claims[:1]
        bounds = [last_bound(claim, steps) for claim in valid]
        # If standing still is as good as any step, the bound says nothing at this horizon.
        return valid[
            int(np.argmin(bounds)) if min(bounds) < 0.999 * bounds[-1] else min(3, len(valid) - 1)
        ]


def _short(value: float) -> float:
    return float(f"{value:.3g}")


def theorem[**P](
    name: str, *, natural_step: NaturalStep | None = None, arguments: Arguments | None = None
) -> Callable[[Callable[P, Claim | None]], Theorem[P]]:
    """Decorates a function from a problem and parameters to a `Claim`.

    Its claims get the name and record their parameters. Where `assumptions.require` meets an unmet
    hypothesis, or the function returns `None`, the claim is not applicable.

    Args:
        name: how reports refer to it.
        natural_step: for `applicable_theorems`, the step from `(problem, steps)`. By default it
            takes the valid step that makes the last bound least.
        arguments: for the same, the theorem's keywords from `(step, steps)`. By default it fills
            in `horizon`, and `step_size`, `theta`, `schedule`, `eta`, `learning_rate` or `lr`.

    >>> import jsgd
    >>> @theorem("Descent")
    ... def descent(problem, step_size):
    ...     given = jsgd.assumptions.require(jsgd.assumptions.smooth(problem))
    ...     bound = lambda t: problem.constants.initial_gap
    ...     return Claim(problem, jsgd.sgd(step_size), bound, "gap", given)
    >>> descent(jsgd.problems.two_sided(slope=(1, 1)), 0.1).unmet
    ['F must be smooth, with a known L']
    """
    if not isinstance(name, str):
        raise checks.refuse("name", 'text, as in @jsgd.theorem("My theorem")', name)
    return lambda function: Theorem(function, name, natural_step, arguments)
