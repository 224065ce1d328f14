"""Every optimiser and wrapper in optax gives the path of a plain loop."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from helpers import table
from optax import contrib

import jsgd
from jsgd._engine.keys import with_seed_in_keys
from jsgd.problems.sampling.randomness import sample_at

pytestmark = pytest.mark.slow

BY_RATE = """adabelief adadelta adafactor adagrad adam adamax adamaxw adamw adan amsgrad fromage
    lamb lars lion nadam nadamw novograd optimistic_adam_v2 optimistic_gradient_descent radam
    rmsprop rprop sgd sign_sgd signum sm3 yogi"""
CONTRIB_BY_RATE = """acprop ademamix adopt cocob dadapt_adamw dog dowg galore madgrad momo momo_adam
    muon prodigy schedule_free_adamw schedule_free_sgd simplified_ademamix"""
SGD = optax.sgd(0.05, momentum=0.5)
METHODS = {
    **{name: getattr(optax, name)(0.05) for name in BY_RATE.split()},
    **{name: getattr(contrib, name)(0.05) for name in CONTRIB_BY_RATE.split()},
    "polyak_sgd": optax.polyak_sgd(0.5),
    "noisy_sgd": optax.noisy_sgd(0.05, key=3),
    "reduce_on_plateau": optax.chain(SGD, contrib.reduce_on_plateau(patience=1)),
    "MultiSteps": optax.MultiSteps(optax.polyak_sgd(0.5), 3),
    "lookahead": optax.lookahead(SGD, 3, 0.5),
    "schedule_free": contrib.schedule_free(optax.sgd(0.05), 0.05),
    "apply_if_finite": optax.apply_if_finite(SGD, 2),
    "apply_every": optax.chain(optax.apply_every(2), SGD),
    "inject_hyperparams": optax.inject_hyperparams(optax.adam)(optax.linear_schedule(0.1, 0.01, 5)),
    "masked": optax.chain(SGD, optax.masked(optax.scale(2.0), {"w": True, "b": False})),
    "partition": optax.partition({"a": SGD, "b": optax.adam(0.1)}, {"w": "a", "b": "b"}),
    "selective_transform": optax.selective_transform(SGD, freeze_mask={"w": False, "b": True}),
    "flatten": optax.flatten(optax.adam(0.05)),
    "named_chain": optax.named_chain(("clip", optax.clip_by_global_norm(1.0)), ("step", SGD)),
    "conditionally_mask": optax.conditionally_mask(SGD, lambda step: step % 2 == 0),
    "conditionally_transform": optax.chain(
        optax.conditionally_transform(optax.clip(0.1), lambda step: step < 3), SGD
    ),
    "mechanize": contrib.mechanize(SGD),
    "sam": contrib.sam(SGD, optax.chain(contrib.normalize(), optax.sgd(0.01))),
    "opaque sam": contrib.sam(SGD, optax.sgd(0.01), opaque_mode=True),
    "backtracking": optax.chain(optax.sgd(1.0), optax.scale_by_backtracking_linesearch(5)),
    "lbfgs": optax.lbfgs(),
}
FEATURES, TARGETS, _ = table()
X0, STEPS = {"w": np.full((3, 2), 0.1) * [1, 2], "b": np.array([0.3, -0.2])}, 7


def loss(x, row):
    return (jnp.tanh(row[0] @ x["w"] + x["b"]).sum() - row[1]) ** 2


PROBLEM = jsgd.problems.finite_sum(loss, (FEATURES, TARGETS), x0=X0).minibatch(2)


def mean_loss(x, rows):
    return jax.vmap(loss, (None, 0))(
        x, (jnp.array(FEATURES)[rows], jnp.array(TARGETS)[rows])
    ).mean()


def plain_loop(name, key):
    """Only the rows and the method's key come from jsgd."""
    method, paired = METHODS[name], name == "lookahead"
    update = method.update if name == "MultiSteps" else optax.with_extra_args_support(method).update
    x = jax.tree.map(jnp.array, X0)
    x = optax.LookaheadParams.init_synced(x) if paired else x
    state, block = (
        with_seed_in_keys(method.init(x), key),
        PROBLEM.sampler.draw(PROBLEM.objective, key, 0),
    )

    @jax.jit
    def step(x, state, rows):
        value, grad = jax.value_and_grad(mean_loss)(x.fast if paired else x, rows)
        extras = {"value": value, "grad": grad, "value_fn": lambda x: mean_loss(x, rows)}
        if name in ("sam", "opaque sam"):
            extras = {"grad_fn": lambda x, _: jax.grad(mean_loss)(x, rows)}
        updates, state = update(grad, state, x, **extras)
        return optax.apply_updates(x, updates), state

    for t in range(STEPS):
        x, state = step(x, state, sample_at(block, t).indices)
    return mean_loss(x.fast if paired else x, np.arange(len(TARGETS)))


@pytest.mark.parametrize("name", METHODS)
def test_matches_a_plain_loop(name, x64):
    run = jsgd.simulate(PROBLEM, METHODS[name], steps=STEPS, seeds=3, per_seed=True)
    values = run.per_seed["value"]
    assert values[-1, 2] != values[0, 2]
    # Some optimisers keep float32 scalars, which the engine widens.
    np.testing.assert_allclose(values[-1, 2], plain_loop(name, jsgd.seed_key(0, 2)), rtol=1e-6)
