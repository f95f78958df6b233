"""A user's learners and environment, written from a textbook with the samplers of `jax.random`."""

import jax
import jax.numpy as jnp
import numpy as np

import jaxbandit as jb
from benchmarks.ours import simulation
from benchmarks.workloads import MEANS, Job, Timed
from jaxbandit import envs, learners


class BetaThompson(jb.Learner):
    def init(self, spec, key):
        return jnp.ones(spec.arms), jnp.ones(spec.arms)

    def act(self, state, obs, key):
        return jb.Decision(jnp.argmax(jax.random.beta(key, *state)))

    def update(self, state, feedback):
        (wins, losses), arm = state, feedback.action
        return wins.at[arm].add(feedback.reward), losses.at[arm].add(1 - feedback.reward)


class GammaThompson(BetaThompson):
    """For Poisson rewards."""

    def act(self, state, obs, key):
        shape, rate = state
        return jb.Decision(jnp.argmax(jax.random.gamma(key, shape) / rate))

    def update(self, state, feedback):
        (shape, rate), arm = state, feedback.action
        return shape.at[arm].add(feedback.reward), rate.at[arm].add(1)


class DirichletThompson(jb.Learner):
    """For rewards of 0, 0.5 or 1."""

    def init(self, spec, key):
        return jnp.ones((spec.arms, 3))

    def act(self, counts, obs, key):
        return jb.Decision(jnp.argmax(jax.random.dirichlet(key, counts) @ jnp.array([0, 0.5, 1])))

    def update(self, counts, feedback):
        return counts.at[feedback.action, jnp.round(2 * feedback.reward).astype(int)].add(1)


class BetaRewards(jb.Environment):
    means: jax.Array

    @property
    def spec(self):
        return jb.Spec(arms=len(self.means), rewards=(0.0, 1.0))

    def round(self, state, t, key):
        return jb.Round(self.means, rewards=jax.random.beta(key, 4 * self.means, 4 * (1 - self.means)))


def sampler(job: Job) -> Timed:
    """`job.learner` says which of the classes plays."""
    means = np.linspace(MEANS[0], MEANS[-1], job.arms)
    learner, env = {
        "beta": (BetaThompson(), envs.Bernoulli),
        "gamma": (GammaThompson(), envs.Poisson),
        "dirichlet": (DirichletThompson(), envs.Bernoulli),
        "environment": (learners.UCB1(), BetaRewards),
    }[job.learner]
    return simulation(job, learner, env(means))
