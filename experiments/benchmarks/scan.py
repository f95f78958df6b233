"""Learners as a user of JAX would write them by hand: `vmap` over seeds and `scan` over rounds, compiled once and kept.

They keep no curve, and give a tie to the first arm. Breaking ties at random would make UCB1 several times as slow.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from benchmarks.workloads import MEANS, NOISE, Job, Timed


def _over_seeds(job: Job, run: Callable[..., jax.Array], *shared: jax.Array) -> Timed:
    runs = jax.jit(jax.vmap(run, (0, *[None] * len(shared))))
    keys = jax.random.split(jax.random.key(0), job.runs)
    return Timed(lambda: runs(keys, *shared).block_until_ready())


def _bernoulli(job: Job, scores: Callable[..., jax.Array], ahead: bool = True) -> Timed:
    """`scores` takes the pulls, the wins, the round and a key. With `ahead`, the rewards are drawn before the loop."""

    def run(key: jax.Array, means: jax.Array) -> jax.Array:
        def step(state, inputs):
            (pulls, wins), (t, luck) = state, inputs
            luck = luck if ahead else jax.random.uniform(jax.random.fold_in(rewards, t))
            arm = jnp.argmax(scores(pulls, wins, t, jax.random.fold_in(learner, t)))
            played = jnp.arange(job.arms) == arm
            return (pulls + played, wins + played * (luck < means[arm])), None

        learner, rewards = jax.random.split(key)
        inputs = jnp.arange(1, job.rounds + 1), jax.random.uniform(rewards, (job.rounds,)) if ahead else None
        (pulls, _), _ = jax.lax.scan(step, (jnp.zeros(job.arms), jnp.zeros(job.arms)), inputs)
        return pulls @ (means.max() - means)

    return _over_seeds(job, run, jnp.linspace(MEANS[0], MEANS[-1], job.arms))


def _upper_bounds(pulls: jax.Array, wins: jax.Array, t: jax.Array, key: jax.Array) -> jax.Array:
    return jnp.where(pulls > 0, wins / pulls + jnp.sqrt(2 * jnp.log(t) / pulls), jnp.inf)


def ucb1(job: Job) -> Timed:
    return _bernoulli(job, _upper_bounds)


def ucb1_drawing(job: Job) -> Timed:
    """Drawing in each round is the slower way on JAX 0.10, and the faster on 0.12."""
    return _bernoulli(job, _upper_bounds, ahead=False)


def thompson(job: Job) -> Timed:
    return _bernoulli(job, lambda pulls, wins, t, key: jax.random.beta(key, 1 + wins, 1 + pulls - wins))


def linucb(job: Job) -> Timed:
    """With an inverse for each arm, updated by the formula of Sherman and Morrison."""

    def run(key: jax.Array) -> jax.Array:
        def step(state, inputs):
            (inverse, estimate, regret), (x, noise) = state, inputs
            v, guess, means = inverse @ x, estimate @ x, weights @ x
            spread = v @ x
            arm = jnp.argmax(guess + jnp.sqrt(spread))
            gain = v[arm] / (1 + spread[arm])
            inverse = inverse.at[arm].add(-jnp.outer(gain, v[arm]))
            estimate = estimate.at[arm].add(gain * (means[arm] + noise - guess[arm]))
            return (inverse, estimate, regret + means.max() - means[arm]), None

        problem, features, rewards = jax.random.split(key, 3)
        weights = jax.random.normal(problem, (job.arms, job.features))
        xs = jax.random.normal(features, (job.rounds, job.features)) / job.features**0.5
        start = jnp.tile(jnp.eye(job.features), (job.arms, 1, 1)), jnp.zeros_like(weights), 0.0
        (_, _, regret), _ = jax.lax.scan(step, start, (xs, NOISE * jax.random.normal(rewards, (job.rounds,))))
        return regret

    return _over_seeds(job, run)
