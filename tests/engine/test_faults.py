"""A run that goes wrong raises, naming the learner, the seed, the round and the cause."""

import jax.numpy as jnp
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners

COIN = envs.Bernoulli([0.2, 0.8])


class Strays(learners.EpsilonGreedy):
    arm: int = 2

    def act(self, state, obs, noise):
        return jb.Decision(jnp.where(obs.t == 70, self.arm, 0))


class NanIndex(learners.IndexLearner):
    def index(self, arms, t):
        return arms.mean + jnp.sqrt(69.5 - t)


class Odds(learners.DistributionLearner):
    late: object = (0.5, 0.5)

    def probabilities(self, state, obs):
        return jnp.where(obs.t < 70, 0.5, self.late)


class NanState(Odds):
    def init(self, spec, key):
        return 1.0

    def update(self, state, feedback):
        return jnp.sqrt(69.5 - feedback.obs.t)


class Breaks(jb.Environment):
    part: str

    spec = jb.Spec(arms=2, contexts=3, rewards=(0, 1), masked=True)

    def round(self, state, t, noise):
        good = jb.Round(jnp.ones(2), jnp.ones(2), jnp.int32(0), None, jnp.ones(2, bool))
        bad = {"means": jnp.array([1, jnp.nan]), "rewards": 1.5, "context": 3, "available": False}[self.part]
        return good._replace(**{self.part: jnp.where(t == 70, bad, getattr(good, self.part))})


@pytest.mark.parametrize(
    ("env", "learner", "cause"),
    [
        (COIN, Strays(arm=2), "invalid action"),
        (COIN, Strays(arm=-1), "invalid action"),
        (COIN, NanIndex(), "NaN among its scores"),
        (COIN, Odds((0.5, 0.4)), "do not sum to 1"),
        (COIN, Odds((-0.5, 1.5)), "negative"),
        (COIN, NanState(), "state holds a non-finite value"),
        (Breaks("means"), learners.UCB1(), "non-finite mean"),
        (Breaks("rewards"), learners.UCB1(), "outside spec.rewards"),
        (Breaks("context"), learners.UCB1(), "context outside"),
        (Breaks("available"), learners.UCB1(), "no available arm"),
    ],
)
def test_a_fault_is_named(env, learner, cause):
    with pytest.raises(ValueError, match=rf"learner 'mine', seed 5, round 70 .*{cause}"):
        jb.simulate(env, {"mine": learner}, horizon=200, seeds=[5])


def test_the_grid_point_is_named():
    with pytest.raises(ValueError, match=r"learner 'Strays', arm=9, seed \d, round 70"):
        jb.sweep(COIN, Strays(), {"arm": [0, 9, 1]}, horizon=200, seeds=3)


def test_a_non_finite_diagnostic_is_named():
    class Diverges(learners.UCB1):
        def diagnostics(self, state, spec, t):
            return {"ratio": 1 / (t - 100)}

    with pytest.raises(ValueError, match="seed 0, rounds 91 to 100: 'ratio' became non-finite"):
        jb.simulate(COIN, Diverges(), horizon=200, seeds=1, record=20)


@pytest.mark.parametrize("first", [1, 777])
def test_a_non_finite_diagnostic_is_blamed_on_its_first_round(first):
    class Blank(learners.UCB1):
        first: int = 1

        def diagnostics(self, state, spec, t):
            return {"blank": jnp.where(t < self.first, 1.0, jnp.nan)}

    with pytest.raises(ValueError, match=f"rounds 1 to 20000: 'blank' became non-finite, first in round {first}$"):
        jb.simulate(COIN, Blank(first=first), horizon=20_000, seeds=2, record=1)
