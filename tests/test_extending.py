"""A user's own parts promise nothing by default, and a false promise is found."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import linear_problem

import jsgd
from jsgd import assumptions, problems, theorems

RIDGE = linear_problem("least_squares")
BOWL = problems.quadratic([1.0, 2.0], noise=1.0, x0=[0.5, 0.5])


def sampler(indices, beta=None, is_unbiased=False, weights=None):
    class Own(problems.Sampler):
        unbiased = is_unbiased

        def draw_rows(self, key, steps, rows):
            chosen = indices(key, (steps, self.batch), rows)
            return problems.Batch(chosen, weights and jnp.full(chosen.shape, weights))

        def variance_factor(self, rows):
            return beta

    return RIDGE.sampled_by(Own(batch=2))


def uniform(key, shape, rows):
    return jax.random.randint(key, shape, 0, rows)


def domain(projection, radius=np.inf):
    class Own(problems.Domain):
        enclosing_ball = problems.Ball(radius)

        def project(self, x):
            return projection(x)

    return BOWL.on(Own())


def supplied(**constants):
    data = np.array([[1.0, 1.0], [3.0, -1.0]])  # μ = L = 2, L_max = 3, x* = −0.5, F* = 0.75
    return problems.finite_sum(
        lambda x, row: row[0] * (x - row[1]) ** 2 / 2, data, x0=1.0, constants=constants
    )


def test_the_accessors():
    ways = [RIDGE, RIDGE.reshuffled(), RIDGE.reshuffled(once=True), RIDGE.in_order()]
    assert [p.order for p in ways] == [None, "reshuffled", "shuffled once", "in order"]
    assert [p.unbiased for p in ways] == [True, False, False, False]
    assert (RIDGE.rows, BOWL.rows) == (40, None)
    assert (BOWL.unconstrained, BOWL.on_ball(1.0).unconstrained) == (True, False)


def test_a_sampler_promises_nothing():
    biased = sampler(lambda key, shape, rows: uniform(key, shape, 2))
    k = biased.constants
    assert (k.beta, k.frontier, k.L_max, k.variance_at_optimum, biased.order) == (
        *[None] * 4,
        "other",
    )
    assert set(jsgd.applicable_theorems(biased)) == {"pathwise_descent"}
    mean = jsgd.expect(RIDGE.minibatch(2), jsgd.sgd(0.02), steps=300, record=[300])["gap"][0]
    report = jsgd.verify(jsgd.Claim(biased, jsgd.sgd(0.02), lambda t: 1.1 * mean, at=[300]))
    assert report.outcome == "violated (certified)"


def test_a_domain_promises_nothing_and_is_no_ball_of_none():
    orthant = domain(lambda x: jnp.maximum(x, 0.25))
    assert orthant.ball is not None  # released theorems test this for "unconstrained"
    assert orthant.constants.second_moment is None
    np.testing.assert_allclose(orthant.constants.x_star, [0.25, 0.25])
    assert jsgd.replay(orthant, jsgd.sgd(0.5), 0, steps=50)["x"].min() == 0.25


def test_rows_that_do_not_exist_and_short_blocks_do_not_pass_unseen():
    beyond = sampler(lambda key, shape, rows: uniform(key, shape, rows + 1))
    assert jsgd.simulate(beyond, jsgd.sgd(0.01), steps=500, seeds=8).diverged == 8
    with pytest.raises(ValueError, match="leading axes"):
        jsgd.simulate(
            sampler(lambda key, _, rows: uniform(key, (1, 2), rows)), jsgd.sgd(0.1), steps=5
        )


def repeating(key, shape, rows):
    return jnp.broadcast_to(uniform(key, shape[1:], rows), shape)


class Noisy(problems.Objective):
    repeats: int = 1
    share_of_gap: float = 1.0

    def draw(self, key, steps, batch):
        return jnp.repeat(jax.random.normal(key, (steps, batch)), self.repeats, 0)[:steps]

    def loss(self, x, sample):
        return self.value(x) + sample.mean() * x

    def value(self, x):
        return x**2 / 2

    def gap(self, x, optimum):
        return self.share_of_gap * self.value(x)


class OfNoisy(problems.Analysis):
    convex, mu, L = True, 1.0, 1.0

    def minimum_everywhere(self):
        return problems.Optimum(np.array(0.0), 0.0, 0.0)

    def second_moment(self, beta, ball):
        return ball.farthest**2 + beta


def own(objective=None, **attributes):
    analysis = OfNoisy()
    vars(analysis).update(attributes)
    return jsgd.Problem("own", objective or Noisy(), analysis, 3.0)


def test_an_infinite_bound_is_unknown_and_a_misplaced_constant_is_refused():
    assert own().constants.second_moment is None
    assert "weighted_average" in jsgd.applicable_theorems(own(), 10).unmet
    assert own().on_ball(4.0).constants.second_moment == 17
    with pytest.raises(ValueError, match="must not set variance"):
        own(variance=1.0)


def test_a_supplied_minimiser_on_the_edge_does_not_outlive_its_domain():
    problem = supplied(x_star=-0.5).starting_at(-1.0)
    assert problem.on_ball(0.5, center=-1.0).on_ball(3.0).constants.x_star is None
    assert problem.on_ball(2.0).on_ball(3.0).constants.x_star == -0.5


def test_a_users_variance_factor_is_no_exact_variance():
    assert sampler(uniform, 1.0, True).variance_at(RIDGE.x0) is None


def walking(key, shape, rows):
    start, moves = jax.random.split(key)
    return (uniform(start, (), rows) + jnp.cumsum(uniform(moves, shape, rows // 2), 0)) % rows


def on_many_rows(indices):
    return linear_problem("least_squares", rows=442).sampled_by(
        sampler(indices, None, True).sampler
    )


BROKEN = {
    "one row of many": (lambda: on_many_rows(lambda k, s, n: uniform(k, s, n - 1)), "unbiased"),
    "a walk": (lambda: on_many_rows(walking), "unbiased"),
    "reused noise": (lambda: own(Noisy(repeats=4)), "independent"),
    "gap": (lambda: own(Noisy(share_of_gap=0.5)), "gap is"),
    "negative": (lambda: own(non_negative=True), "non-negative"),
    "a vast cube": (lambda: domain(lambda x: jnp.clip(x, -1e3, 1e3), 1e3), "enclosing_ball"),
    "biased": (lambda: sampler(lambda k, s, n: uniform(k, s, n - 1), None, True), "unbiased"),
    "dependent": (lambda: sampler(repeating, None, True), "unbiased"),
    "weighted": (lambda: sampler(uniform, None, True, 1.1), "unbiased"),
    "beta": (lambda: sampler(uniform, 0.4, True), "variance_factor"),
    "beyond": (lambda: sampler(lambda k, s, n: uniform(k, s, n + 1)), "exist"),
    "radial": (lambda: domain(lambda x: x / jnp.maximum(1, jnp.abs(x).max())), "nearest"),
    "small ball": (lambda: domain(lambda x: jnp.clip(x, -1, 1), 1.0), "enclosing_ball"),
    "mu": (lambda: supplied(mu=2.1), "mu = 2.1"),
    "L": (lambda: supplied(L=1.9), "L = 1.9"),
    "L_max": (lambda: supplied(L_max=2.5), "L_max"),
    "f_star": (lambda: supplied(f_star=1.6, x_star=-0.5), "f_star"),
    "x_star": (lambda: supplied(x_star=0.0), "x_star"),
    "variance": (lambda: supplied(variance=10.0), "noise constants"),
}


@pytest.mark.parametrize("name", BROKEN)
@pytest.mark.slow
def test_a_false_promise_is_found(name):
    build, message = BROKEN[name]
    with pytest.raises(ValueError, match=message):
        jsgd.check_contract(build())


KEPT = {
    "own": lambda: own().on_ball(4.0),
    "a rare row": lambda: RIDGE.importance_sampled(np.append(np.ones(39), 1e-6)),
    "sampler": lambda: sampler(uniform, 0.5, True),
    "supplied": lambda: supplied(
        mu=2.0, L=2.0, L_max=3.0, mu_each=1.0, f_star=1.5 / 2, x_star=-0.5
    ),
    "logistic": lambda: linear_problem("logistic").importance_sampled().on_ball(0.3),
    "hinge": lambda: linear_problem("hinge").reshuffled(),
}


@pytest.mark.parametrize("name", KEPT)
def test_true_promises_pass(name):
    """Seeded; a false alarm has a chance of about 1e-5."""
    assert jsgd.check_contract(KEPT[name]())


def test_a_users_theorem_is_not_trusted_as_ours_are():
    @jsgd.theorem("Mine")
    def mine(problem, eta):
        given = assumptions.require(assumptions.bounded_domain(problem))
        total = lambda t: np.sum([t * 0 + 50.0])  # noqa: E731  (on an array, it sums over t)
        return jsgd.Claim(problem, jsgd.sgd(eta), total, "gap", given, limit=lambda t: 1.0)

    claim = mine(BOWL.on_ball(1.0), 0.1)
    assert (claim.name, claim.parameters, claim.limit_is_supplied) == ("Mine", {"eta": 0.1}, True)
    assert claim.bound_at([1, 2]).tolist() == [50, 50]
    survey = jsgd.applicable_theorems(BOWL, also=[mine])
    assert survey.unmet["mine"] == [
        "the domain must be bounded (restrict the problem with on_ball)"
    ]


def test_an_inapplicable_claim_has_no_method_to_run():
    with pytest.raises(ValueError, match=r"no method.*step_size must be at most"):
        jsgd.simulate(BOWL, theorems.fixed_step(BOWL, 5.0).method, steps=1)


def test_a_theorem_can_go_to_another_process():
    assert pickle.loads(pickle.dumps(theorems.fixed_step)) is theorems.fixed_step


def test_a_subclass_may_be_generic():
    class Cube[T](problems.Domain):
        half: T

        def project(self, x):
            return jnp.clip(x, -self.half, self.half)

    assert Cube[float](1.0).project(3.0) == 1
