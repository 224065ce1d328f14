"""Bulk random numbers: row indices and unit-variance noise."""

import functools
import math
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jsgd._core import checks
from jsgd._core.trees import Node, static
from jsgd._core.types import Array, Data, Draw, Floats, Tree

Shape = tuple[int, ...]
_MAX_ATOMS = 64
# Multiplying 32 random bits by n favours some rows by n/2³². Past this n, 64 bits are used.
_MAX_ROWS_FOR_32_BITS = 2**14


class Flat(Node):
    """The numbers of a block of steps, end to end.

    XLA vectorises the generator along the last axis only. With a short last axis, such as
    d = 10, it runs six times slower, so a block takes its shape one step at a time.
    """

    numbers: jax.Array
    shape: Shape = static()  # of one step's numbers

    def at(self, offset: int | jax.Array) -> jax.Array:
        size = math.prod(self.shape)
        return lax.dynamic_slice_in_dim(
            self.numbers, offset * size, size, allow_negative_indices=False
        ).reshape(self.shape)


class Paired(Flat):
    """Each entry serves two steps: as the parts of a complex number, or the halves of an integer.

    Philox makes 64 bits for the price of 32, but XLA would run it again for a second array.
    """

    def at(self, offset: int | jax.Array) -> jax.Array:
        pairs = Flat.at(self, offset >> 1)
        odd = jnp.asarray(offset & 1, jnp.uint32)
        if jnp.iscomplexobj(pairs):
            return jnp.where(odd, pairs.astype(complex).imag, pairs.astype(complex).real)
        return (pairs >> 16 * odd) & 0xFFFF


@jax.jit
def sample_at(block: Draw, offset: int | jax.Array) -> Draw:
    """One step's sample, from a tree of `Flat`s and of arrays with a leading axis over steps."""

    def pick(leaf: Tree) -> jax.Array:
        if isinstance(leaf, Flat):
            return leaf.at(offset)
        return lax.dynamic_index_in_dim(leaf, offset, 0, False, allow_negative_indices=False)

    return jax.tree.map(pick, block, is_leaf=lambda node: isinstance(node, Flat))


@jax.jit
def block_key(key: jax.Array, block: int | jax.Array) -> jax.Array:
    """The key of one block of a seed's samples, for JAX's Philox generator.

    Philox is twice as fast as the default. Any two of its keys give independent streams, so the
    block number needs no hashing. It goes in the word that integer seeds leave at 0.
    """
    offset = jnp.asarray(block).astype(jnp.uint32) * np.array([0x9E3779B9, 0], np.uint32)
    words = jnp.resize(jax.random.key_data(key), (2,))
    return jax.random.wrap_key_data(words ^ offset, impl="philox4x32")


def default_key(key: jax.Array) -> jax.Array:
    """A block's key for a user's sampler: `jax.random.poisson` takes no other kind."""
    return jax.random.wrap_key_data(jax.random.key_data(key), impl="threefry2x32")


def _word_pairs(key: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
    """The two halves of 64 random bits. `jax.random.bits` has that width only under x64."""
    words = jax.random.key_data(jax.random.split(key, count))
    return words[:, 0], words[:, 1]


def integers_below(key: jax.Array, count: int, limit: Data) -> jax.Array:
    """Uniform integers in [0, limit). `limit` is a NumPy number, or has one for each."""
    scale = jnp.broadcast_to(np.asarray(limit, np.uint32), (count,))
    high, low = _word_pairs(key, count)
    carry = lax.mulhi(low, scale)
    return lax.mulhi(high, scale) + (high * scale + carry < carry).astype(jnp.uint32)


@functools.partial(jax.jit, static_argnums=(1, 2, 3))
def row_indices(key: jax.Array, steps: int, batch: int, rows: int) -> Flat:
    if rows > _MAX_ROWS_FOR_32_BITS:
        return Flat(integers_below(key, steps * batch, rows), (batch,))
    words = _word_pairs(key, -(-steps // 2) * batch)
    first, second = (lax.mulhi(word, np.uint32(rows)) for word in words)
    return Paired(first | second << 16, (batch,))


def _taylor(x: jax.Array, powers: range) -> jax.Array:
    """The series of the cosine for even powers, and of the sine for odd ones."""
    terms = [(-1) ** (k // 2) / math.factorial(k) for k in reversed(powers)]
    return functools.reduce(lambda total, term: total * x**2 + term, terms) * x ** powers[0]


def box_muller(first: jax.Array, second: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Two independent standard normals in single precision, from two random words."""
    uniform = ((first >> 1).astype(jnp.int32).astype(jnp.float32) + 0.5) * 2.0**-31
    radius = jnp.sqrt(-2 * jnp.log(uniform))
    half_angle = second.view(jnp.int32).astype(jnp.float32) * (math.pi * 2.0**-32)
    # XLA's own sine and cosine would take three times as long as all the rest.
    cos, sin = _taylor(half_angle, range(0, 14, 2)), _taylor(half_angle, range(1, 14, 2))
    return radius * (cos**2 - sin**2), radius * 2 * sin * cos


def normal(key: jax.Array, steps: int, shape: Shape, deviation: float = 1.0) -> Flat:
    real, imaginary = box_muller(*_word_pairs(key, -(-steps // 2) * math.prod(shape)))
    return Paired(lax.complex(deviation * real, deviation * imaginary), shape)


class NoiseLaw(Node):
    """A law of mean 0 and variance 1, which a problem scales to its `noise`."""

    kind: Literal["gaussian", "two_point", "uniform", "student_t", "discrete"] = static()
    degrees: float | None = static(default=None)
    atoms: Floats | None = None
    thresholds: Floats | None = None  # the chance of each atom or an earlier one, but the last

    def _check_leaves(self) -> None:
        if self.atoms is None or self.thresholds is None:
            return
        chances = np.diff(self.thresholds, prepend=0, append=1)
        moments = [chances @ self.atoms, chances @ self.atoms**2]
        if chances.min() < 0 or not np.allclose(moments, [0, 1], atol=1e-4):
            raise ValueError(
                "a noise law must have mean 0 and variance 1, and these leaves were changed. "
                "Build another with problems.discrete."
            )

    @property
    def has_variance(self) -> bool:
        return self.degrees is None or self.degrees > 2

    @property
    def outcomes(self) -> tuple[Floats, Floats] | None:
        """The values and their chances, if they are few."""
        if self.atoms is not None and self.thresholds is not None:
            return self.atoms, np.diff(self.thresholds, prepend=0.0, append=1.0)
        return (np.array([-1.0, 1.0]), np.full(2, 0.5)) if self.kind == "two_point" else None

    @property
    def largest(self) -> float:
        if self.outcomes is not None:
            return float(np.abs(self.outcomes[0]).max())
        return math.sqrt(3) if self.kind == "uniform" else math.inf

    def numbers_drawn(self, batch: int) -> int:
        return 1 if self.kind == "gaussian" else batch

    @functools.partial(jax.jit, static_argnums=(2, 3, 4))
    def batch_means(self, key: jax.Array, steps: int, size: int, batch: int) -> Flat:
        """For each step, `size` means of `batch` independent draws."""
        if self.kind == "gaussian":  # a mean of Gaussians is one narrower Gaussian
            return normal(key, steps, (size,), batch**-0.5)
        draws = self._draw(key, (batch, steps * size))
        return Flat(draws.astype(float).mean(axis=0), (size,))

    def _draw(self, key: jax.Array, shape: Shape) -> jax.Array:
        if self.degrees is not None:
            # Bailey's polar method: no rejection loop, so it vectorises.
            u, v = jax.random.uniform(key, (2, *shape), float)
            squared = self.degrees * jnp.expm1(-2 / self.degrees * jnp.log1p(-u))
            unit = (self.degrees - 2) / self.degrees if self.has_variance else 1.0
            return jnp.sqrt(unit * squared) * jnp.cos(2 * math.pi * v)
        if self.atoms is not None and self.thresholds is not None:
            level = jax.random.uniform(key, shape, float)
            return jnp.select(
                [level < limit for limit in self.thresholds], [*self.atoms[:-1]], self.atoms[-1]
            )
        bits = jax.random.bits(key, shape, jnp.uint32)
        if self.kind == "two_point":
            return jnp.where(bits >> 31, 1.0, -1.0)
        return ((bits.astype(float) + 0.5) * 2.0**-31 - 1) * math.sqrt(3)

    def __repr__(self) -> str:
        return repr(self.kind) if self.degrees is None else f"student_t({self.degrees!r})"


def student_t(degrees: float) -> NoiseLaw:
    """Student-t noise. With 2 degrees of freedom or fewer it has no variance; `noise` is then
    its squared scale, and the problem's noise constants are unknown.

    Args:
        degrees: of freedom, above 1.

    >>> import jsgd
    >>> print(jsgd.problems.quadratic([1.0], noise=1.0, noise_law=student_t(2)).constants.variance)
    None
    """
    return NoiseLaw(
        "student_t",
        checks.number("degrees", degrees, "above 1, so that the mean exists", lambda v: v > 1),
    )


def discrete(atoms: Data, probabilities: Data) -> NoiseLaw:
    """Noise with a few values, so that it can be skewed, or rare and large. The atoms are shifted
    to mean 0, and scaled to the problem's `noise`.

    Args:
        atoms: from 2 to 64 numbers.
        probabilities: one for each, at least 1e-9, with a sum of 1.

    >>> discrete([1.0, 0.0], [0.1, 0.9]).atoms.round(3).tolist()
    [3.0, -0.333]
    """
    values = checks.finite_array("atoms", atoms, (1,))
    chances = checks.conformed("probabilities", probabilities, values)
    if np.ptp(values) == 0 or len(values) > _MAX_ATOMS:
        raise checks.refuse("atoms", f"up to {_MAX_ATOMS} numbers, not all equal", atoms)
    if chances.min() < 1e-9 or abs(chances.sum() - 1) > 1e-6:
        raise checks.refuse("probabilities", "each at least 1e-9, with a sum of 1", probabilities)
    chances = chances / chances.sum()
    shares = (values - values.min()) / np.ptp(values)
    centred = shares - chances @ shares
    return NoiseLaw(
        "discrete", None, centred / np.sqrt(chances @ centred**2), np.cumsum(chances)[:-1]
    )


def as_noise_law(law: str | NoiseLaw) -> NoiseLaw:
    if isinstance(law, NoiseLaw):
        return law
    if law not in ("gaussian", "two_point", "uniform"):
        allowed = (
            "'gaussian', 'two_point', 'uniform', or from problems.student_t or problems.discrete"
        )
        raise checks.refuse("noise_law", allowed, law)
    return NoiseLaw(law)  # type: ignore[arg-type]


class Batch(NamedTuple):
    """Rows of a finite sum, by their `indices`, with `weights` for their losses if not all 1."""

    indices: Tree
    weights: Tree = None

    def weighted(self, values: jax.Array) -> jax.Array:
        return values if self.weights is None else self.weights * values


def every_sequence(chances: Floats, length: int, most: int) -> tuple[np.ndarray, Floats] | None:
    """Of independent draws of an index, as [sequence, draw], each with its chance."""
    if length > 32 or len(chances) ** length > most:
        return None
    indices = np.indices((len(chances),) * length, np.uint32).reshape(length, -1).T
    return indices, chances[indices].prod(axis=1)


def take(data: Array, indices: jax.Array) -> jax.Array:
    """The rows of `data` at `indices`, which are known to be in range."""
    return jnp.asarray(data).at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)
