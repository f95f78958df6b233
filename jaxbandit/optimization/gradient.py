"""An unbiased estimate of the gradient of the expected regret, from a few runs on one problem."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.engine import keys, rollout
from jaxbandit.engine.setup import Setup
from jaxbandit.sampling.arms import NO_ARM

RUNS_PER_PROBLEM = 4


class NoProbabilitiesError(Exception):
    """The learner reports no probabilities."""


class Estimate(NamedTuple):
    """The means over the runs on one problem.

    Attributes:
        regret: What training lowers. Differentiating it in JAX gives the estimate.
        fault: The code of any fault.
        reward: The expected total reward.
    """

    regret: Array
    fault: Array
    reward: Array


def training_seeds(seed: int, step: Array, problems: int) -> Array:
    """For each problem of a step, one seed for the environment and one per run. A seed is two 32-bit words.

    The top bit of the second word is set, so these keys differ from those of every whole-number seed.
    """
    key = keys.round_key(seed, keys.ENVIRONMENT, step)
    words = jax.random.bits(key, (problems, 1 + RUNS_PER_PROBLEM, 2), jnp.uint32)
    return words | jnp.array([[[0, 2**31]]], jnp.uint32)


def estimate(setup: Setup, horizon: int, seeds: Array, reacts: bool) -> Estimate:
    """Draw a problem and its rewards from the first of `seeds`, and play it with each of the others.

        gradient = sum_t grad c_t + grad ln p_t(action_t) (C_t - b_t)

    c_t = sum_a p_t(a) gap_t(a) is round t's expected regret, and C_t is the sum of c over the later rounds. The
    baseline b_t is the mean of C_t in the other runs. It adds no bias, because those runs do not depend on this
    run's actions.

    If the environment `reacts`, the gaps are taken from the best mean of round 1, which no action can change. Lowering
    this regret is the same as raising the reward.

    Boutilier, Hsu, Kveton, Mladenov, Szepesvari and Zaheer (2020), "Differentiable meta-learning of bandit policies".
    """
    problem = setup._replace(seed=seeds[0])
    costs, scores, faults, rewards = jax.vmap(lambda own: _run(problem, horizon, own, reacts))(seeds[1:])
    later = lax.stop_gradient(lax.cumsum(costs, axis=1, reverse=True) - costs)
    baseline = (later.sum(axis=0, keepdims=True) - later) / (RUNS_PER_PROBLEM - 1)
    # This has the value 0, but its gradient is the second term of the formula.
    weighted = (scores - lax.stop_gradient(scores)) * (later - baseline)
    return Estimate((costs + weighted).sum(axis=1).mean(), faults.max(), rewards.mean())


def _run(setup: Setup, horizon: int, learner_seed: Array, reacts: bool) -> tuple[Array, Array, Array, Array]:
    """c_t and ln p_t(action_t) for each round, the code of the first fault, and the expected total reward."""
    run = rollout.scan(setup, horizon, learner_seed)
    if run.probabilities is None:
        raise NoProbabilitiesError
    played = run.action[:, None] == jnp.arange(setup.spec.arms, dtype=jnp.int32)[None]
    best = run.regret + jnp.where(played, run.means, 0).sum(axis=1)
    best = jnp.full_like(best, best[0]) if reacts else best
    offered = True if run.available is None else run.available
    costs = (run.probabilities * lax.stop_gradient(jnp.where(offered, best[:, None] - run.means, 0))).sum(axis=1)
    chances = jnp.where(played, run.probabilities, 0).sum(axis=1)
    return costs, jnp.log(jnp.where(run.action == NO_ARM, 1, chances)), run.fault[-1], (best - costs).sum()
