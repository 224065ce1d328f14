"""Brings optax's optimisers to one calling convention."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import optax

from jsgd._core import checks
from jsgd._core.closures import signature_of
from jsgd._core.types import Method, MethodState, Params


class LookaheadState(NamedTuple):
    slow: Params  # the parameters are the fast weights, where gradients are taken
    inner: MethodState


def _with_slow_weights_in_state(lookahead: Method) -> Method:
    def init(params: Params) -> LookaheadState:
        return LookaheadState(params, lookahead.init(optax.LookaheadParams.init_synced(params)))

    def update(
        grads: Params, state: LookaheadState, params: Params
    ) -> tuple[Params, LookaheadState]:
        updates, inner = lookahead.update(
            grads, state.inner, optax.LookaheadParams(params, state.slow)
        )
        return updates.fast, LookaheadState(optax.apply_updates(state.slow, updates.slow), inner)

    return optax.GradientTransformation(init, update)


def call_with_known_keywords(
    update: Callable[..., Any], extras: dict[str, Any], *arguments: Any
) -> Any:
    """Calls `update` with the keywords that it takes.

    optax asks transformations to ignore unknown keywords, but some of its own do not, and inside
    a chain their signature cannot be seen.
    """
    try:
        return update(*arguments, **extras)
    except TypeError as error:
        taken = {
            k: v
            for k, v in extras.items()
            if f"unexpected keyword argument '{k}'" not in str(error)
        }
        if len(taken) == len(extras):
            if "required keyword-only argument" in str(error):
                error.add_note(
                    f"jsgd offers the keywords {', '.join(extras) or 'in its manual'}. Inside "
                    "optax.chain, only an optax.GradientTransformationExtraArgs receives them."
                )
            raise
    return call_with_known_keywords(update, taken, *arguments)


def _with_named_keywords(plain: Method) -> optax.GradientTransformationExtraArgs:
    """optax gives a plain transformation no keywords. It gets `key`, `prox` and those it needs."""
    parameters = signature_of(plain.update).parameters.values()
    wanted = {p.name for p in parameters if p.kind is p.KEYWORD_ONLY and p.default is p.empty}
    for name in ("key", "prox"):
        if any(p.name == name or p.kind is p.VAR_KEYWORD for p in parameters):
            wanted.add(name)

    def update(
        grads: Params, state: MethodState, params: Params = None, **extras: Any
    ) -> tuple[Any, Any]:
        taken = {name: value for name, value in extras.items() if name in wanted}
        return call_with_known_keywords(plain.update, taken, grads, state, params)

    return optax.GradientTransformationExtraArgs(plain.init, update)


@functools.cache
def _lookahead_code() -> object:
    return optax.lookahead(optax.identity(), 1, 1.0).init.__code__


def as_method(method: Method) -> optax.GradientTransformationExtraArgs:
    if isinstance(method, optax.MultiSteps):
        method = optax.GradientTransformationExtraArgs(method.init, method.update)
    checks.method(method)
    # optax.lookahead wants a pair of parameters, and its type does not tell it apart.
    if getattr(method.init, "__code__", None) is _lookahead_code():
        method = _with_slow_weights_in_state(method)
    if isinstance(method, optax.GradientTransformationExtraArgs):
        return method
    return _with_named_keywords(method)
