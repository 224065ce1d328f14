"""An instance as code that runs."""

from collections.abc import Callable, Mapping
from typing import Any

from jsgd._drivers.falsification.candidates import Candidate
from jsgd._drivers.falsification.recipes import Recipe, call_source

_ROLES = {"theorem": "the theorem that you passed", "build": "the function of your Family"}


def name_in_code(function: Callable[..., Any], fallback: str) -> tuple[list[str], str]:
    """Any import that is needed, and the name."""
    name = getattr(function, "__qualname__", "")
    module = getattr(function, "__module__", "")
    if module.startswith("jsgd.theorems."):
        return [], f"jsgd.theorems.{name}"
    if name.isidentifier() and module != "__main__":
        return [f"from {module} import {name}"], name
    short = getattr(function, "__name__", "")
    short = short if short.isidentifier() else fallback
    return [f"# Define {short} first: it is {_ROLES[fallback]}."], short


def as_code(theorem: Callable[..., Any], found: Candidate, check: Mapping[str, Any]) -> str:
    imports, name = name_in_code(theorem, "theorem")
    built: Any = found.family.build(**found.shape)
    if not isinstance(built, Recipe):
        more, builder = name_in_code(found.family.build, "build")
        imports = imports + more
        built = call_source(builder, (), found.shape)
    keywords = "".join(f", {key}={value!r}" for key, value in found.parameters.items())
    arguments = "".join(f", {key}={value!r}" for key, value in check.items())
    lines = [
        f"problem = {built}",
        f"claim = {name}(problem{keywords})",
        f"print(jsgd.verify(claim{arguments}))",
    ]
    libraries = ["import jax"] * ("jax." in lines[0]) + ["import numpy as np"] * ("np." in lines[0])
    return "\n".join([*libraries, "import jsgd", *imports, *lines])
