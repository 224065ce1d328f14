"""The proof of a claim, for every problem of a class."""

import dataclasses
import time
from collections.abc import Callable, Mapping

import jax

from jsgd._core import checks
from jsgd._core.progress import shows_progress
from jsgd._core.types import KeyLike, Progress
from jsgd._drivers.proof.one_class import prove_claim
from jsgd._drivers.proof.ranges import prove_over
from jsgd._results.proofs import Proof
from jsgd._sdp.bounds import MAX_STEPS
from jsgd.claims import Claim


@shows_progress
def prove(
    claim: Claim | Callable[..., Claim | None],
    ranges: Mapping[str, object] | None = None,
    *,
    steps: int | None = None,
    tolerance: float = 1e-4,
    points: int = 8,
    key: KeyLike = 0,
    progress: Progress = None,
) -> Proof:
    """Proves that a claim holds on every problem of its class, or builds one on which it fails.

    It covers every asserted step up to 50, every step in `claim.at`, and log-spaced ones beyond.

    Args:
        claim: one about a `ProblemClass`, for a linear method and a named metric. With `ranges`, a
            theorem: a function from a problem and keywords to a claim.
        ranges: for each keyword of `ProblemClass` and of the theorem, one value, or a range as for
            `falsify`. The result describes the worst of the points tried.
        steps: the horizon, at most 10,000. The default is the last step in `claim.at`, or 1000.
        tolerance: what is proved is (1 + tolerance) times the bound, since a check needs room.
        points: how many to try within the ranges.
        key: an integer or a JAX key, which chooses them.
        progress: as for `simulate`.

    Raises:
        NotExactError: if the method is not proved linear.

    >>> import jsgd
    >>> every = jsgd.ProblemClass(mu=0.1, L=1.0, variance=1.0, initial_gap=1.0)
    >>> prove(jsgd.theorems.fixed_step(every, 0.5), steps=10).verdict
    'proved'
    """
    began = time.perf_counter()
    tolerance = checks.number("tolerance", tolerance, "from 0 to below 1", lambda v: 0 <= v < 1)
    steps = None if steps is None else checks.integer("steps", steps, 1, MAX_STEPS)
    with jax.enable_x64(True):  # for the theorem's own arithmetic too
        if isinstance(claim, Claim) and ranges is None:
            proof = prove_claim(claim, steps, tolerance, progress)
        elif callable(claim) and ranges is not None:
            count = checks.integer("points", points, 1, 10_000)
            proof = prove_over(claim, ranges, count, steps, tolerance, key, progress)
        else:
            raise checks.refuse("claim", "a Claim by itself, or a theorem with ranges", claim)
    if progress:
        progress(1.0)
    return dataclasses.replace(proof, seconds=time.perf_counter() - began)
