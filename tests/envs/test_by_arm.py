"""A round made by `Round.by_arm` computes only the played arm, and gives the numbers of its whole arrays."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners
from jaxbandit.engine import rounds, setup
from tests.support import history

TABLE = np.random.default_rng(0).random((3, 37))


class Flipped(envs.Wrapper):
    def round(self, state, t, noise):
        inner = self.env.round(state, t, noise)
        return inner._replace(means=1 - inner.means, rewards=1.0 - inner.rewards)


class Either(envs.Tabular):
    def round(self, state, t, noise):
        other = jb.Round(jnp.zeros(37), jnp.zeros(37), noise[0])
        return jax.lax.cond(t % 2 == 0, lambda: envs.Tabular.round(self, state, t, noise), lambda: other)


@pytest.mark.parametrize(
    "env",
    [
        envs.Tabular(TABLE),
        Flipped(envs.Tabular(TABLE)),
        Either(TABLE),
        envs.Sleeping(envs.Tabular(TABLE), 0.2),
        envs.BetaRewards(TABLE[0], 1 + TABLE[1]),
    ],
    ids=["plain", "changed", "through a branch", "masked", "beta"],
)
def test_the_reward_and_the_regret_are_those_of_the_whole_arrays(env):
    played = history(env, learners.Uniform(), 100)[0]
    whole, rows = played.round, (np.arange(100), played.feedback.action)
    best = whole.means.max(axis=1, initial=0, where=True if whole.available is None else whole.available)
    np.testing.assert_allclose(played.feedback.reward, whole.rewards[rows], rtol=1e-4, atol=1e-30)
    np.testing.assert_array_equal(played.regret, best - whole.means[rows])


class First(jb.Learner):
    reads = "anything"

    def init(self, spec, key):
        return ()

    def act(self, state, obs, noise):
        return jb.Decision(obs.t)

    def update(self, state, feedback):
        return state


@pytest.mark.parametrize(
    ("env", "part"), [(envs.Tabular(TABLE), 2), (envs.BetaRewards(TABLE[0]), 1)], ids=["table", "beta"]
)
def test_no_value_of_another_arm_is_computed(env, part):
    def paid(fixed, t):
        played = rounds.play(fixed, rounds.start(fixed), t, rounds.draw(fixed, t))[1]
        return (played.feedback.reward, played.regret)[:part]

    fixed = setup.as_arrays(setup.prepared(First(), envs.Delayed(env, 0), 5))
    lines = jax.jit(paid).lower(fixed, np.int32(1)).compile().as_text().splitlines()
    assert not [line for line in lines if "[37]{0} " in line.partition("(")[0] and "parameter" not in line]


def test_a_best_mean_that_is_too_low_is_an_error():
    class Wrong(envs.Bernoulli):
        def round(self, state, t, u):
            return jb.Round.by_arm(2, self.means, lambda arm: u < self.means[arm], best=0.5)

    with pytest.raises(ValueError, match=r"above the `best` of Round.by_arm"):
        jb.rollout(Wrong([0.5, 0.6]), learners.UCB1(), horizon=2)


def test_the_gradient_of_the_regret_reaches_the_best_mean():
    def regret(env):
        return jb.rollout(env, First(), horizon=1).regret.sum()  # it plays arm 1

    env = jax.tree.map(jnp.asarray, envs.Tabular([[0.9, 0.2]]))
    assert jax.grad(regret)(env).means.tolist() == [[1, -1]]
