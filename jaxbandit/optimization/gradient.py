"""An unbiased estimate of the gradient of a variable's mean, from a few runs on one problem."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.engine import faults, keys, rollout, rounds
from jaxbandit.engine.contract import TOTALS
from jaxbandit.engine.setup import Setup
from jaxbandit.optimization.goals import Goal
from jaxbandit.sampling.arms import NO_ARM, is_arm

RUNS_PER_PROBLEM = 4


class NoProbabilitiesError(Exception):
    """The learner reports no probabilities."""


class Estimate(NamedTuple):
    """The means over the runs on one problem.

    Attributes:
        loss: What training lowers. Differentiating it in JAX gives the estimate.
        fault: The code of any fault.
        value: The variable itself.
    """

    loss: Array
    fault: Array
    value: Array


class _Run(NamedTuple):
    """One run. For each round, `scores` has ln p_t(action_t), and `later` has the loss that this action can affect."""

    loss: Array
    later: Array
    scores: Array
    fault: Array
    value: Array


def training_seeds(seed: int, step: Array, problems: int) -> Array:
    """For each problem of a step, one seed for the environment and one per run. A seed is two 32-bit words.

    The top bit of the second word is set, so these keys differ from those of every whole-number seed.
    """
    key = keys.round_key(seed, keys.ENVIRONMENT, step)
    words = jax.random.bits(key, (problems, 1 + RUNS_PER_PROBLEM, 2), jnp.uint32)
    return words | jnp.array([[[0, 2**31]]], jnp.uint32)


def estimate(setup: Setup, horizon: int, seeds: Array, goal: Goal) -> Estimate:
    """Draw a problem and its rewards from the first of `seeds`, and play it with each of the others.

        gradient = grad loss + sum_t grad ln p_t(action_t) (C_t - b_t)

    C_t is the `later` loss. The baseline b_t is the mean of C_t in the other runs. It adds no bias, because those runs
    do not depend on this run's actions.

    Boutilier, Hsu, Kveton, Mladenov, Szepesvari and Zaheer (2020), "Differentiable meta-learning of bandit policies".
    """
    problem, play = setup._replace(seed=seeds[0]), _expected if goal.by_means else _measured
    runs = jax.vmap(lambda own: play(problem, horizon, own, goal))(seeds[1:])
    later = lax.stop_gradient(runs.later)
    baseline = (later.sum(axis=0, keepdims=True) - later) / (RUNS_PER_PROBLEM - 1)
    # This has the value 0, but its gradient is the second term of the formula.
    weighted = (runs.scores - lax.stop_gradient(runs.scores)) * (later - baseline)
    return Estimate((runs.loss + weighted.sum(axis=1)).mean(), runs.fault.max(), runs.value.mean())


def _score(action: Array, probabilities: Array | None) -> Array:
    """ln p(action), for an action that is one arm."""
    if probabilities is None:
        raise NoProbabilitiesError
    return jnp.log(
        jnp.where(action == NO_ARM, 1, jnp.where(is_arm(action, len(probabilities)), probabilities, 0).sum())
    )


def _expected(setup: Setup, horizon: int, learner_seed: Array, goal: Goal) -> _Run:
    """A run whose loss is the sum of each round's expected regret, sum_a p_t(a) gap_t(a).

    If the environment reacts, the gaps are taken from the best mean of round 1, which no action can change. Lowering
    this regret is the same as raising the reward.
    """
    run = rollout.scan(setup, horizon, learner_seed)
    scores = jax.vmap(_score)(run.action, run.probabilities)
    played = run.action[:, None] == jnp.arange(setup.spec.arms, dtype=jnp.int32)[None]
    best = run.regret + jnp.where(played, run.means, 0).sum(axis=1)
    best = jnp.full_like(best, best[0]) if goal.reacts else best
    offered = True if run.available is None else run.available
    costs = (run.probabilities * lax.stop_gradient(jnp.where(offered, best[:, None] - run.means, 0))).sum(axis=1)
    value = (best - costs if goal.reacts else costs).sum()
    return _Run(costs.sum(), lax.cumsum(costs, reverse=True) - costs, scores, run.fault[-1], value)


def _measured(setup: Setup, horizon: int, learner_seed: Array, goal: Goal) -> _Run:
    """A run whose loss is the final value of a variable, which must depend on the learner only through its actions."""

    def step(carry: tuple[rounds.RunState, Array], t: Array) -> tuple[tuple[rounds.RunState, Array], tuple[Array, ...]]:
        noise = rounds.draw(setup, t)[0], rounds.learner_noise(setup.learner, setup.spec, learner_seed, t)
        state, outcome = rounds.play(setup, carry[0], t, noise)
        feedback = outcome.feedback
        if goal.variable in TOTALS:
            value = {"regret": outcome.regret, "reward": feedback.reward, "optimal": outcome.regret == 0}[goal.variable]
        else:
            value = rounds.measure(lax.stop_gradient(setup), lax.stop_gradient(state), t)[goal.variable].values
        row = lax.stop_gradient(value.astype(float)), _score(feedback.action, feedback.probabilities)
        return (state, faults.earliest(carry[1], outcome.fault)), row

    start, t = (rounds.start(setup), jnp.int32(0)), jnp.arange(1, horizon + 1, dtype=jnp.int32)
    (state, fault), (values, scores) = lax.scan(step, start, t)
    values = jnp.cumsum(values) if goal.variable in TOTALS else values
    # An action cannot change the value before its round, so subtracting that removes noise and adds no bias.
    before = jnp.pad(jnp.where(jnp.isfinite(values), values, 0)[:-1], (1, 0))
    fault = faults.with_state_fault(fault, state.learner)
    return _Run(goal.sign * values[-1], goal.sign * (values[-1] - before), scores, fault, values[-1])
