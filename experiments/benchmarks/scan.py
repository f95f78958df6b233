"""UCB1 as a user of JAX would write it by hand: `vmap` over seeds and `scan` over rounds, compiled once and kept.

It draws a run's random numbers before the loop, with the default keys, and keeps no curve. Splitting a key in each
round takes about three times as long.
"""

import jax
import jax.numpy as jnp

from benchmarks.workloads import MEANS, Job, Timed


def ucb1(job: Job) -> Timed:
    def run(means: jax.Array, key: jax.Array) -> jax.Array:
        def step(state, inputs):
            (pulls, wins), (t, (tie, luck)) = state, inputs
            index = jnp.where(pulls > 0, wins / pulls + jnp.sqrt(2 * jnp.log(t) / pulls), jnp.inf)
            ties = jnp.cumsum(index == index.max())
            arm = jnp.argmax(ties > tie * ties[-1])
            played = jnp.arange(job.arms) == arm
            return (pulls + played, wins + played * (luck < means[arm])), None

        inputs = jnp.arange(1.0, job.rounds + 1), jax.random.uniform(key, (job.rounds, 2))
        (pulls, _), _ = jax.lax.scan(step, (jnp.zeros(job.arms), jnp.zeros(job.arms)), inputs)
        return pulls @ (means.max() - means)

    runs, means = jax.jit(jax.vmap(run, (None, 0))), jnp.linspace(MEANS[0], MEANS[-1], job.arms)
    keys = jax.random.split(jax.random.key(0), job.runs)
    return Timed(lambda: runs(means, keys).block_until_ready())
