"""`Restarting` against a float64 version, round by round."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners, sampling
from tests.learners import changing as ref
from tests.support import history, quick_jit

T, ARMS = 600, 3
ENV = envs.Piecewise([[0.95, 0.4, 0.05], [0.05, 0.4, 0.9], [0.9, 0.95, 0.1]], [200, 400])
HARSH = envs.Delayed(envs.Sleeping(ENV, 0.8), 3)


def glr(rewards, age):
    return ref.glr_statistic(rewards, 5) > np.log(len(rewards) ** 1.5 * np.sqrt(T))


CASES = {
    "defaults": (ENV, {}, glr),
    "a clock per arm": (
        HARSH,
        {"detector": learners.GLR(every=10), "per_arm": True, "arm_clocks": True}
        | {"schedule": "constant", "exploration": 0.3},
        lambda rewards, age: age % 10 == 1 and glr(rewards, age),
    ),
    "CUSUM": (
        HARSH,
        {"detector": learners.CUSUM(10, 0.13, 3.21), "per_arm": True, "schedule": "random", "exploration": 0.2},
        lambda rewards, age: ref.cusum(rewards, 10, 0.13, 3.21),
    ),
    "two windows": (
        HARSH,
        {"detector": learners.TwoWindows(20, 5.5), "schedule": "constant", "exploration": 0.1},
        lambda rewards, age: ref.two_windows(rewards, 20, 5.5),
    ),
}


@pytest.mark.parametrize(("env", "settings", "has_changed"), CASES.values(), ids=CASES)
def test_every_round_agrees_with_float64(env, settings, has_changed):
    learner = learners.Restarting(learners.UCB1(), **settings)
    outcomes, last = history(env, learner, T)
    feedback, alpha = outcomes.feedback, settings.get("exploration", np.sqrt(ARMS * np.log(T) / T))
    masks = np.ones((T, ARMS), bool) if feedback.obs.available is None else feedback.obs.available
    kept, starts, restarts = [[] for _ in range(ARMS)], np.zeros(ARMS), 0
    for t, mask in enumerate(masks, 1):
        pulls, totals = np.array([(len(rewards), sum(rewards)) for rewards in kept], float).T
        clock = 1 + pulls.sum() if learner.per_arm and not learner.arm_clocks else t - starts
        n = np.maximum(pulls, 1)
        index = np.where(pulls > 0, totals / n + np.sqrt(2 * np.log(clock) / n), np.inf)
        best = mask & (index == index[mask].max())
        expected = best / best.sum()
        if learner.schedule == "random":
            expected = (1 - alpha) * expected + alpha * mask / mask.sum()
        else:
            turn = (t - 1) % int(ARMS / (alpha * np.sqrt(1 + restarts * (learner.schedule == "growing"))))
            if 1 <= turn <= ARMS and mask[arm := (int(last.learner.lead) + turn - 1) % ARMS]:
                expected = np.eye(ARMS)[arm]
        np.testing.assert_allclose(feedback.probabilities[t - 1], expected, rtol=1e-6, err_msg=f"round {t}")
        assert expected[feedback.action[t - 1]] > 0
        if (known := t - env.spec.backlog) >= 1:
            arm = feedback.action[known - 1]
            kept[arm].append(float(feedback.reward[known - 1]))
            if has_changed(np.array(kept[arm]), known - starts[arm]):
                restarts += 1
                for one in [arm] if learner.per_arm else range(ARMS):
                    kept[one], starts[one] = [], known
    assert last.learner.restarts == restarts >= 2


class OnReward(learners.Detector):
    """Signals a change at every reward above 5."""

    def init(self):
        return ()

    def update(self, state, reward, count, t):
        return state, reward > 5


def test_a_reward_from_before_the_restart_is_dropped():
    learner, spec = learners.Restarting(learners.UCB1(), OnReward(), exploration=0), jb.Spec(2)
    state, update = learner.init(spec, jax.random.key(0)), quick_jit(learner.update)
    for t, reward in [(1, 1.0), (3, 9.0), (2, 9.0), (4, 2.0)]:
        state = update(state, jb.Feedback(jb.Observation(jnp.int32(t)), jnp.int32(0), reward, None))
    assert (state.restarts, state.learner.pulls.tolist(), state.learner.mean[0]) == (1, [1, 0], 2)


class Remembering(learners.UCB1):
    def act(self, state, obs, noise):
        arm = sampling.categorical(jnp.eye(ARMS)[0], noise)
        return jb.Decision(arm, memo=(arm, ARMS if obs.available is None else obs.available.sum()))


def test_a_memo_is_for_the_arm_that_was_played():
    learner = learners.Restarting(Remembering(), OnReward(), exploration=0.5)
    feedback = history(ENV, learner, 30)[0].feedback
    assert set(feedback.action) == {0, 1, 2}
    np.testing.assert_array_equal(feedback.memo, [feedback.action, np.full(30, ARMS)])


class OwnChoice(learners.UCB1):
    def act(self, state, obs, noise):
        return jb.Decision(state.mean.argmax(), memo=state.mean.max())


class OwnGradient(learners.DistributionLearner):
    """It has a row for each arm, and never reads `feedback.probabilities`. But its rows depend on each other."""

    def init(self, spec, key):
        return jnp.zeros(spec.arms)

    def probabilities(self, state, obs):
        return jax.nn.softmax(state)

    def update(self, state, feedback):
        return state.at[feedback.action].add(feedback.reward * (1 - jax.nn.softmax(state)[feedback.action]))


class OwnCounts(learners.ScoreLearner):
    def init(self, spec, key):
        return jnp.ones((spec.arms, 2))

    def scores(self, state, obs):
        return state[:, 0] / state.sum(axis=1)

    def update(self, state, feedback):
        return state.at[feedback.action].add(jnp.array([feedback.reward, 1 - feedback.reward]))


def test_one_arm_of_a_users_learner_is_restarted_alone():
    learner = learners.Restarting(OwnCounts(), per_arm=True)
    state = history(envs.Piecewise([[1, 0], [0.1, 0]], [300]), learner, T)[1].learner
    assert state.starts[0] > 300 and state.starts[1] == 0
    np.testing.assert_array_equal(state.learner.sum(axis=1), state.counts + 2)


def test_per_arm_is_refused_also_when_a_setting_is_traced():
    def run(gamma):
        return jb.rollout(ENV, learners.Restarting(learners.EXP3(gamma), per_arm=True), horizon=10).reward

    with pytest.raises(ValueError, match="per_arm=True needs"):
        jax.eval_shape(run, 0.1)


@pytest.mark.parametrize("detector", [learners.GLR(), learners.CUSUM()], ids=str)
def test_a_default_detector_finds_a_change_in_an_arm_that_is_only_explored(detector):
    """The cycle of exploration has 46 rounds. With a test in every tenth round, half of the runs miss the change."""
    env = envs.Piecewise([[0.7, 0.1], [0.7, 0.95]], changes=[5000])
    result = jb.simulate(env, learners.Restarting(learners.KLUCB(), detector), horizon=10_000, seeds=64, record=1)
    assert result.final("restarts").min() >= 1


class NoPair(OnReward):
    def update(self, state, reward, count, t):
        return reward > 5


@pytest.mark.parametrize(
    ("env", "inner", "settings", "message"),
    [
        (ENV, learners.UCB1(), {"detector": learners.GLR}, r"pass an instance, GLR\(...\)"),
        (ENV, learners.UCB1(), {"schedule": "grow"}, "Did you mean 'growing'"),
        (ENV, learners.UCB1(), {"exploration": 2}, r"exploration must be in \[0, 1\]"),
        (ENV, learners.UCB1(), {"arm_clocks": True}, "needs per_arm=True"),
        (ENV, learners.GradientBandit(), {"per_arm": True}, "a row for each arm.* GradientBandit"),
        (ENV, learners.EXP3(), {"per_arm": True}, "per_arm=True needs .* EXP3 also depends on the other arms"),
        (ENV, learners.AnytimeEXP3(), {"per_arm": True}, "per_arm=True needs .* that arm's rewards alone"),
        (ENV, OwnGradient(), {"per_arm": True}, "per_arm=True needs .* OwnGradient also depends"),
        (ENV, learners.UCB1(), {"detector": NoPair()}, "must return a pair"),
        (ENV, OwnChoice(), {}, "cannot explore for OwnChoice"),
        (envs.Gaussian([0, 1]), learners.UCB1(), {}, r"GLR\(std=...\)"),
        (envs.MultiplePlays([0.1, 0.2, 0.3], 2), learners.UCB1(), {}, "Restarting cannot play Slate"),
    ],
)
def test_refusals(env, inner, settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        jb.simulate(env, learners.Restarting(inner, **settings), horizon=10, seeds=1)
