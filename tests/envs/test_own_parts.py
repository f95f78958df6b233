"""Wrappers and priors written with public names only."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxbandit as jb
from jaxbandit import envs, learners


class Noisy(envs.Wrapper):
    def draw(self, t, key):
        return self.env.draw(t, key), jax.random.normal(self.own_key(key))

    def round(self, state, t, noise):
        world = self.env.round(state, t, noise[0])
        return world._replace(rewards=world.rewards + noise[1])

    def update(self, state, t, action, noise):
        return self.env.update(state, t, action, noise[0])


class Squares(envs.Prior):
    support = (0.0, 1.0)

    def sample(self, key):
        return jax.random.uniform(key, self.shape) ** 2


def rewards(env):
    return np.asarray(jb.rollout(env, learners.Uniform(), horizon=4000).reward)


def test_nested_wrappers_draw_independent_noise_and_keep_the_inner_draws():
    env = envs.Gaussian([0.0])
    plain, once, twice = rewards(env), rewards(Noisy(env)), rewards(Noisy(envs.Delayed(Noisy(env), 2)))
    np.testing.assert_allclose(np.cov([plain, once - plain, twice - once]), np.eye(3), atol=0.08)
    np.testing.assert_array_equal(rewards(Noisy(envs.Sleeping(env))), once)


def test_a_users_prior_is_drawn_for_each_seed():
    def means(seed):
        return jb.rollout(envs.Bernoulli(Squares(2)), learners.Uniform(), horizon=1, seed=seed).means.ravel()

    assert stats.kstest(np.sqrt(jax.jit(jax.vmap(means))(jnp.arange(500))).ravel(), "uniform").pvalue > 1e-3


def test_a_prior_of_the_wrong_range_or_shape_is_refused():
    class Anything(envs.Prior):
        def sample(self, key):
            return jnp.zeros(3)

    with pytest.raises(ValueError, match=r"means must lie in \[0, 1\]"):
        envs.Bernoulli(Anything(3))
    with pytest.raises(ValueError, match=r"Anything.sample must return shape \(2,\), got shape \(3,\)"):
        rewards(envs.Gaussian(Anything(2)))
