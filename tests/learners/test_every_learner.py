"""Ties and reward ranges, over every built-in learner that they apply to."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners, schedules
from jaxbandit.engine import keys
from jaxbandit.engine.adapting import adapt
from jaxbandit.protocols import Feedback, Observation, Spec
from tests import builtin
from tests.support import history

ALL = {name: builtin.instance(name) for name in builtin.LEARNERS}
ALL["SlidingWindowUCB"] = learners.SlidingWindowUCB()  # with its default window, which is long enough to settle
ALL["SlidingWindow"] = learners.SlidingWindow(learners.UCBV())
BOUNDED = [name for name, learner in ALL.items() if learner.rewards[0] > -35]
GREEDY = {name: one.replace(epsilon=0.2) for name, one in ALL.items() if type(getattr(one, "epsilon", None)) is float}
DRAWS = 4000


def first_round(learner, per_arm=False):
    """`learner` fitted to four arms that nothing tells apart, with their spec and an observation."""
    spec, obs = {
        "nothing": ({}, {}),
        "context": ({"contexts": 2}, {"context": 1}),
    }.get(
        learner.reads,
        ({"features": 2, "boolean": True, "per_arm": per_arm}, {"features": jnp.ones((4, 2) if per_arm else 2)}),
    )
    spec = Spec(arms=4, rewards=(0.0, 1.0), **spec)
    return adapt(learner, spec, 100), spec, Observation(jnp.int32(1), **obs)


def assert_plays_with(expected, learner, spec, obs, feedback=()):
    """Both the frequencies over seeds and the probabilities that the learner states, if it does."""

    def decide(seed):
        state = learner.init(spec, keys.round_key(seed, keys.LEARNER, 0))
        for one in feedback:
            state = learner.update(state, one)
        return learner.act(state, obs, learner.draw(spec, obs.t, keys.round_key(seed, keys.LEARNER, 1)))

    decisions, expected = jax.jit(jax.vmap(decide))(np.arange(DRAWS, dtype=np.uint32)), np.array(expected)
    shares = np.bincount(decisions.action, minlength=4) / DRAWS
    np.testing.assert_array_less(abs(shares - expected), 4 * np.sqrt(expected * (1 - expected) / DRAWS))
    if decisions.probabilities is not None:
        np.testing.assert_allclose(decisions.probabilities[0], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "per_arm"), [(name, False) for name in ALL] + [(name, True) for name in ALL if name.startswith("Lin")]
)
def test_a_fresh_learner_picks_each_of_four_arms_a_quarter_of_the_time(name, per_arm):
    assert_plays_with([0.25] * 4, *first_round(ALL[name], per_arm))


@pytest.mark.parametrize("learner", [*GREEDY.values(), learners.EpsilonGreedy(schedules.InverseTime(0.05))], ids=str)
def test_epsilon_with_two_of_four_arms_tied(learner):
    learner, spec, obs = first_round(learner)
    feedback = [Feedback(obs, jnp.int32(arm), jnp.float32(arm < 2), jnp.full(4, 0.25)) for arm in range(4)]
    assert_plays_with([0.45, 0.45, 0.05, 0.05], learner, spec, obs, feedback)


def test_the_scans_find_the_learners_that_they_should():
    assert {"EpsilonGreedy", "LinEpsilonGreedy", "RegressorEpsilonGreedy"} <= GREEDY.keys()
    assert {"BetaThompson", "KLUCB", "IMED", "EXP3", "EXP3IX", "TsallisINF", "PACBayes"} <= set(BOUNDED)
    assert not {"GaussianThompson", "LinThompson", "UCB1"} & set(BOUNDED)


@pytest.mark.parametrize("name", BOUNDED)
def test_rewards_of_minus_35_are_refused_with_the_remedy(name):
    remedy = "standard deviation as std=" if hasattr(ALL[name], "std") else "Rescale the rewards, or use .*UCB1"
    with pytest.raises(ValueError, match=rf"{name} needs rewards in \[0, 1\].* {remedy}"):
        jb.simulate(envs.Gaussian([-35, -36]), ALL[name], horizon=10)


class InOneContext(envs.Gaussian):
    spec = Spec(arms=3, contexts=1)

    def round(self, state, t, noise):
        return super().round(state, t, noise)._replace(context=0)


@pytest.mark.parametrize("name", [name for name in ALL if name not in BOUNDED])
def test_rewards_of_minus_35_suit_the_others(name):
    means, learner = [-36.0, -35.0, -37.0], ALL[name]
    if learner.reads == "features":
        env = envs.RewardRows(np.ones((1, 1)), [means], replace_rows=True)
    else:
        env = (InOneContext if learner.reads == "context" else envs.Gaussian)(means, 0.5)
    outcomes, last = history(env, learner, 1000)
    best = np.mean(outcomes.feedback.action[500:] == 1)
    if isinstance(learner, jb.Identifier) and not isinstance(learner, learners.Wrapper):  # it explores to the end
        assert learner.recommend(last.learner, env.spec, 1000).argmax() == 1
    # Uniform never learns, and a regressor's default steps are for rewards of about size 1: they need only run.
    elif name != "Uniform" and not hasattr(learner, "regressor"):
        assert best > 0.75
