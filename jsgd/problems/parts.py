"""What a problem is made of, and what can be read from it."""

import dataclasses
import functools
import reprlib
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Self, cast

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jsgd._core import checks
from jsgd._core.closures import is_users
from jsgd._core.precision import precision_of
from jsgd._core.trees import check_leaves, digest, distance, is_traced, to_device
from jsgd._core.types import Params, Tree
from jsgd._engine.compile.jaxprs import identity_of
from jsgd.problems.analysis import Analysis
from jsgd.problems.constants import Constants, check_attributes
from jsgd.problems.custom.skeleton import Skeleton
from jsgd.problems.domains import EVERYWHERE, Ball, Domain, Projected
from jsgd.problems.objective import Objective
from jsgd.problems.origins import Origin, on_host, origin_of_own
from jsgd.problems.penalties import OwnPenalty, Penalty, prox_of, value_of
from jsgd.problems.sampling.randomness import Batch
from jsgd.problems.sampling.samplers import Independent, Order, Sampler
from jsgd.problems.starts import DrawnStart
from jsgd.problems.tracing import TracedAnalysis, TracedConstants

_SETTING = ("x0", "sampler", "domain", "penalty", "start")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Parts:
    name: str
    objective: Objective
    analysis: Analysis
    x0: Params
    sampler: Sampler = dataclasses.field(default_factory=Independent)
    domain: Domain = EVERYWHERE
    penalty: Penalty | None = None
    start: DrawnStart | None = None  # `x0` is then one draw
    x0_is_default: bool = False
    origin: Origin | None = dataclasses.field(default_factory=lambda: None)

    def __post_init__(self) -> None:
        bases = {"objective": Objective, "analysis": Analysis, "sampler": Sampler, "domain": Domain}
        for name, base in bases.items():
            if not isinstance(getattr(self, name), base):
                allowed = f"an instance of a subclass of {base.__name__}"
                raise checks.refuse(name, allowed, getattr(self, name))
        if self.penalty is not None:
            self.penalty.check_beside(self.domain)
        if is_users(self.analysis):
            check_attributes(self.analysis)
        if is_users(self.objective):
            start = Skeleton.of(self.x0).parameters(self.x0)
            object.__setattr__(self, "x0", checks.conformed("x0", start, start))

    @functools.cached_property
    def constants(self) -> Constants:
        """What is [proved](../constants.md) about it."""
        problem = self.built()
        if not problem.is_traced:
            return Constants(problem)
        formula = getattr(problem.analysis, "formula", None) if problem.unconstrained else None
        return cast(Constants, TracedConstants(formula))

    @property
    def is_traced(self) -> bool:
        # In anything but the start.
        return isinstance(self.analysis, TracedAnalysis) or is_traced(
            (self.objective, self.sampler, self.domain, self.penalty)
        )

    def tree_flatten(self) -> tuple[tuple[Tree, ...], None]:
        known = vars(self)
        sealed: tuple[Origin, Tree] | None
        if "_source" in known:
            sealed = known["_source"], known["_seal"]
        elif (sealed := known.get("_sealed")) is None:
            source = self.origin or origin_of_own(self.name, self.objective, self.analysis)
            sealed = source, source.seal(self.domain)
            if not is_traced(sealed):  # the seal reads all the data
                known["_sealed"] = sealed
        return (*sealed, *(getattr(self, name) for name in _SETTING)), None

    @classmethod
    def tree_unflatten(cls, structure: None, children: tuple[Tree, ...]) -> Self:
        # The leaves may be placeholders, or a stack, so nothing is built until it is needed.
        problem = object.__new__(cls)
        vars(problem).update(zip(("_source", "_seal", *_SETTING), children, strict=True))
        return problem

    def built(self) -> Self:
        # With an objective and an analysis that are those of its leaves.
        if "_source" not in vars(self):
            return self
        if (known := vars(self).get("_built")) is not None:
            return known
        setting = {name: on_host(getattr(self, name)) for name in _SETTING}
        made = vars(self)["_source"].held_to(vars(self)["_seal"], self.domain).built()
        if hasattr(made, "x0") and np.shape(made.x0) != np.shape(self.x0):
            raise ValueError("this is a stack of problems; vmap over it, or index its leaves")
        analysis = made.analysis
        if not is_traced(self):
            check_leaves(on_host((vars(self)["_source"], setting)))
        if not is_traced(self) and np.ndim(weights := setting["sampler"].row_weights):
            analysis = analysis.reweighted(weights)
        if hasattr(made, "x0") and not is_traced((made.x0, self.x0)):
            setting["x0_is_default"] = np.array_equal(made.x0, self.x0) and self.start is None
        problem = type(self)(made.name, made.objective, analysis, **setting, origin=made.origin)
        if not is_traced(self):  # or it could outlive an inner trace
            vars(self)["_built"] = problem
        return problem

    def __getstate__(self) -> dict[str, Tree]:
        # The constants hold closures, which cannot be pickled.
        return {name: part for name, part in vars(self).items() if name != "constants"}

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Tree:
            if name not in ("name", "objective", "analysis", "origin") or "_source" not in vars(
                self
            ):
                raise AttributeError(
                    f"'Problem' object has no attribute {name!r}", name=name, obj=self
                )
            return getattr(self.built(), name)

    @property
    def batch_size(self) -> int:
        """The samples in each step, for each worker."""
        return self.sampler.batch

    @property
    def rows(self) -> int | None:
        """The number of terms, or `None` unless it is a finite sum."""
        return self.objective.rows

    @property
    def order(self) -> Order | None:
        """`None` for independent draws; else "reshuffled", "shuffled once" or "in order". It is
        "other" for a sampler of your own that is not unbiased."""
        return self.sampler.order

    @property
    def unbiased(self) -> bool:
        """Whether E[g | the past] = ∇F."""
        return self.sampler.unbiased

    @property
    def unconstrained(self) -> bool:
        """Whether there is no domain and no non-smooth term."""
        return not self.domain.is_restrictive and self.penalty is None

    @property
    def penalised(self) -> bool:
        """Whether there is a non-smooth term."""
        return self.penalty is not None

    @property
    def random_start(self) -> bool:
        """Whether each seed draws its own start. `x0` is then just one draw."""
        return self.start is not None

    @property
    def workers(self) -> int:
        """How many draw samples in each step."""
        return self.sampler.workers

    @property
    def ball(self) -> Ball | None:
        """`None` if it is unconstrained, and else a ball that holds the domain."""
        return None if self.unconstrained else self.domain.enclosing_ball

    @property
    def noiseless(self) -> bool:
        """Whether the gradients are exact, by construction."""
        return self.constants.beta == 0

    @property
    def users_parts(self) -> list[str]:
        # Their promises are taken on trust.
        parts = (self.objective, self.analysis, self.sampler.of_one_worker, self.domain)
        return [type(part).__name__ for part in parts if is_users(part)]

    def value(self, x: Params) -> jax.Array:
        """F(x), with any non-smooth term, as a pure function in the caller's precision.

        Args:
            x: a point, in the shape of `x0`.

        >>> import jsgd
        >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
        >>> float(problem.value([1.0, 1.0]))
        2.5
        """
        objective, point = self._on_device(x)
        return objective.value(point) + value_of(to_device(self.penalty), point)

    def gradient(self, x: Params) -> Params:
        """∇F(x) or a subgradient, without any non-smooth term, in the caller's precision.

        Args:
            x: a point, in the shape of `x0`.

        >>> import jsgd
        >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
        >>> problem.gradient([1.0, 1.0]).tolist()
        [1.0, 4.0]
        """
        objective, point = self._on_device(x)
        return objective.full_grad(point)

    def variance_at(self, x: Params) -> float | None:
        """E‖g(x) − ∇F(x)‖² for a step's gradient, exactly, or None if it is unknown.

        Args:
            x: a point, in the shape of `x0`.

        >>> import jsgd
        >>> problem = jsgd.problems.quadratic([1.0, 4.0], noise=1.0)
        >>> problem.variance_at([1.0, 1.0])
        2.0
        """
        if self.noiseless:
            return 0.0
        single = self.variance_of_one_draw(x)
        beta = self.constants.exact_beta
        return None if single is None or beta is None else beta * single

    def variance_of_one_draw(self, x: Params) -> float | None:
        point = self.point("x", x)
        single = self.analysis.variance_at(point)
        if single is not None or not self.objective.rows:
            return single
        with jax.enable_x64(True):
            weights = to_device(self.sampler.row_weights * np.ones(self.objective.rows))
            version = self.objective.version(point)
            return float(_variance_over_rows(version, *self._on_device(x), weights))

    def _on_device(self, x: Params) -> tuple[Objective, Any]:
        if self.objective.estimated:
            raise ValueError("F is unknown for this problem: pass value= to problems.stochastic")
        return to_device((self.objective, self.point("x", x)))

    def point(self, name: str, x: Params) -> Params:
        # As checked float64 arrays, in the shape of `x0`.
        return checks.conformed(name, self.objective.parameters(x), self.x0)

    def check_penalty_at_start(self) -> None:
        # A constraint may be hidden in a user's proximal map, which the shortest step then meets.
        if not isinstance(self.penalty, OwnPenalty) or is_traced(self.x0):
            return
        try:
            with jax.enable_x64(True), jax.core.eval_context():
                moved = self.penalty.prox(to_device(self.x0), 1e-100, self.domain)
        except jax.errors.UnexpectedTracerError:  # it closes over a traced number
            return
        if not is_traced(moved) and distance(moved, self.x0) > 1e-6 * distance(self.x0):
            raise ValueError(
                f"x0 must meet the constraint in your prox; got {reprlib.repr(self.x0)}. Use "
                "starting_at."
            )

    def check_start(self) -> None:
        self.check_penalty_at_start()
        if (
            self.start is not None
            or is_traced((self.x0, self.domain))
            or self.domain.contains(self.x0)
        ):
            return
        # No float32 point need lie on a flat set, such as the simplex.
        rounding = 4 * precision_of(jax.tree.leaves(self.x0)) * distance(self.x0)
        if distance(self.domain.nearest(self.x0), self.x0) > rounding:
            raise ValueError(
                f"x0 must lie in the domain ({self.domain}); got {reprlib.repr(self.x0)}. "
                "Use starting_at, or a larger domain."
            )

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of the data, start and domain, by which a repeated run can be recognised."""
        parts = (self.objective, self.x0, self.sampler, self.domain, self.penalty)
        return digest(parts, str(self))[:16]

    def version(self) -> Hashable:
        # Changes when a user's function in F, the domain or the non-smooth term does.
        def maps(x: Params) -> Tree:
            penalty, domain = to_device((self.penalty, self.domain))
            return prox_of(penalty, domain, x, 1.0), value_of(penalty, x)

        is_own = isinstance(self.penalty, OwnPenalty) or isinstance(self.domain, Projected)
        of_maps = identity_of(maps, self.x0) if is_own or is_users(self.domain) else None
        return None if self.objective.estimated else self.objective.version(self.x0), of_maps

    def __str__(self) -> str:
        sampling = "" if str(self.sampler) == str(Independent()) else str(self.sampler)
        start = "random start" * (self.start is not None)
        return ", ".join(
            filter(None, [self.name, str(self.penalty or ""), sampling, str(self.domain), start])
        )

    def __repr__(self) -> str:
        if "_source" in vars(self) and "_built" not in vars(self):
            return f"Problem({vars(self)['_source']}, x0={self.x0})"
        return f"Problem({self})"


@functools.partial(jax.jit, static_argnums=0)
def _variance_over_rows(
    version: Hashable, objective: Objective, x: Params, weights: jax.Array
) -> jax.Array:
    """`version` keeps `jit` from serving the program of a function that has since changed."""
    mean = objective.full_grad(x)

    def squared_error(row: jax.Array) -> jax.Array:
        error = optax.tree.sub(objective.grad(x, Batch(row[None], weights[row][None])), mean)
        return optax.tree.norm(error, squared=True) / weights[row]

    return jax.lax.map(squared_error, jnp.arange(objective.rows), batch_size=1024).mean()
