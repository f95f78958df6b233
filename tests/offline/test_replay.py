import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxbandit as jb
from jaxbandit import data, envs, learners, offline
from tests.support import assert_matches, final

pytestmark = pytest.mark.filterwarnings("error::jaxbandit.offline.OverlapWarning", "ignore:Only 6 of the rewards")

MEANS = np.array([[0.2, 0.5, 0.8], [0.7, 0.4, 0.1]])


class TakeTurns(jb.Learner):
    """Plays arm t mod `cycle`."""

    cycle: int = 2

    def init(self, spec, key):
        return jnp.int32(0)

    def act(self, state, obs, noise):
        return jb.Decision(jnp.where(state + 1 == obs.t, obs.t % self.cycle, -1))

    def update(self, state, feedback):
        return state + 1


def skewed_log(rows):
    """Its policy favours each context's worst arm, so that keeping every match would mislead."""
    random = np.random.default_rng(0)
    context = random.integers(0, 2, rows)
    logging = np.array([[0.7, 0.2, 0.1], [0.25, 0.25, 0.5]])[context]
    action = (random.random((rows, 1)) > logging.cumsum(axis=1)[:, :-1]).sum(axis=1)
    reward = random.random(rows) < MEANS[context, action]
    columns = {"context": context, "action": action, "reward": reward, "propensity": logging[np.arange(rows), action]}
    return data.log(pd.DataFrame(columns), context="context")


HAND = data.log(pd.DataFrame({"action": [0, 1, 1, 0, 0, 1, 1], "reward": 2 ** np.arange(7)}), propensity=0.5)


def test_kept_rows_by_hand():
    found = offline.replay(HAND, TakeTurns(), seeds=2, shuffle=False)
    assert found.data["reward"].values.tolist() == [[[2, 2 + 8, 2 + 8 + 32]] * 2]
    assert found.summary().loc["TakeTurns", ["mean", "kept"]].tolist() == [14, 3]
    assert "Replay of 7 rows" in repr(found)
    assert found.plot().lines[0].get_ydata().tolist()[-1] == 42
    assert offline.replay(HAND, TakeTurns(), seeds=2, shuffle=False, horizon=2).data["mean_reward"].max() == 5
    with pytest.raises(ValueError, match="the log ran out: learner 'TakeTurns', seed 0, kept 3 rows of the 4"):
        offline.replay(HAND, TakeTurns(), seeds=2, shuffle=False, horizon=4)
    with pytest.raises(ValueError, match="seed 0, round 2: the learner gave an invalid action"):
        offline.replay(HAND, TakeTurns(3), seeds=2, shuffle=False)


class TakeTurnsInBranch(TakeTurns):
    """Its update has a branch, so its runs move round by round, and not row by row."""

    def update(self, state, feedback):
        return jax.lax.cond(state >= 0, lambda: state + 1, lambda: state)


@pytest.mark.parametrize("learner", [TakeTurns(), TakeTurnsInBranch()])
def test_each_context_keeps_the_rows_of_a_plain_loop(learner):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"context": random.integers(3, size=2500), "action": random.integers(2, size=2500)})
    frame["reward"], turns, paid = random.integers(100, size=2500), [1, 1, 1], []
    for context, action, reward in frame.to_numpy():
        if action == turns[context] % 2:
            turns[context] += 1
            paid.append(reward)
    log = data.log(frame, propensity=0.5, context="context")
    for horizon in (None, 700):
        found = offline.replay(log, learner, seeds=2, shuffle=False, horizon=horizon).data
        assert (found["kept"] == len(paid[:horizon])).all()
        np.testing.assert_array_equal(found["reward"][0, 1], np.cumsum(paid)[found["t"] - 1])
    with pytest.raises(ValueError, match=r"seed 0, round \d: the learner gave an invalid action"):
        offline.replay(log, learner.replace(cycle=3), seeds=2, shuffle=False)


def test_replay_agrees_with_simulation():
    team = {"UCB1": learners.UCB1(), "PACBayes": learners.PACBayes()}
    replayed = offline.replay(skewed_log(200_000), team, seeds=128, horizon=250).data["reward"].isel(t=-1)
    direct = final(jb.simulate(envs.Tabular(MEANS), team, horizon=250, seeds=128), "reward")
    for name in team:
        truth = direct.sel(learner=name)
        assert_matches(replayed.sel(learner=name), float(truth.mean()), float(truth.std()) / 128**0.5)


def test_replay_agrees_with_simulation_on_features():
    random = np.random.default_rng(0)
    x = random.normal(size=(2000, 3))
    env = envs.Classification(x, x.argmax(axis=1), replace_rows=True)
    log = offline.simulate_log(env, learners.IgnoreContext(learners.Uniform()), horizon=30_000)
    replayed = offline.replay(log, learners.LinUCB(), seeds=64, horizon=100).data["reward"].isel(t=-1)
    direct = final(jb.simulate(env, learners.LinUCB(), horizon=100, seeds=64), "reward")
    assert_matches(replayed, float(direct.mean()), float(direct.std()) / 8)
    with pytest.raises(ValueError, match="IgnoreContext"):
        offline.replay(log, learners.UCB1())
    with pytest.raises(ValueError, match=r"needs discrete contexts.*hold fractions"):
        offline.replay(log, learners.PACBayes())


def test_the_floor_is_the_share_kept_and_a_seed_does_not_depend_on_the_others():
    log = skewed_log(5000)
    found = offline.replay(log, learners.EpsilonGreedy(), seeds=8).data
    assert_matches(found["kept"], 500, error=(500 * 0.9) ** 0.5)
    assert len(np.unique(found["mean_reward"])) == 8
    again = offline.replay(log, learners.EpsilonGreedy(), seeds=range(7, -1, -1)).data
    assert again["mean_reward"].sortby("seed").equals(found["mean_reward"])


def test_a_log_that_cannot_be_replayed_says_why():
    frame = HAND.to_frame()
    with pytest.raises(ValueError, match="never plays 2"):
        offline.replay(data.log(frame, arms=3), TakeTurns())
    with pytest.raises(ValueError, match="floor must be at most 1/2"):
        offline.replay(HAND, TakeTurns(), floor=0.6)
    with pytest.raises(ValueError, match="needs rewards in"):
        offline.replay(HAND, learners.BetaThompson())
    with pytest.warns(UserWarning, match="contradict the constant propensity 1"):
        fixed = data.log(pd.concat([frame] * 20), propensity=1.0)
    with pytest.warns(offline.OverlapWarning, match="biases the replay"):
        offline.replay(fixed, TakeTurns(), seeds=2)


def test_a_copy_for_every_row_is_refused():
    log = data.log(skewed_log(2000).to_frame().assign(income=np.arange(2000) * 7), context="income")
    with pytest.raises(ValueError, match=r"a copy for each of the log's 2,000 contexts.*IgnoreContext\(UCB1\(\)\)"):
        offline.replay(log, learners.UCB1())
    assert_matches(offline.replay(log, learners.IgnoreContext(learners.UCB1()), seeds=8).data["kept"], 200, 180**0.5)


@pytest.mark.parametrize(("arms", "propensity"), [(3, 0.33), (6, 0.17)])
def test_rounded_propensities_do_not_contradict_the_floor(arms, propensity):
    log = data.log(pd.DataFrame({"action": np.arange(600) % arms, "reward": 1}), propensity=propensity)
    assert offline.replay(log, TakeTurns(), seeds=2).data["mean_reward"].min() == 1


@pytest.mark.parametrize("clicks", [0, 3])
def test_seeds_that_agree_do_not_make_a_rate_certain(clicks):
    frame = pd.DataFrame({"action": np.arange(2400) % 2, "reward": np.arange(2400) < 2 * clicks})
    found = offline.replay(data.log(frame, propensity=0.5), TakeTurns(1), seeds=20, reward_range=(0, 1))
    assert (found.data["mean_reward"] == clicks / 1200).all()
    exact = stats.binomtest(clicks, 1200).proportion_ci()
    assert found.summary()["high"].item() == pytest.approx(exact.high, rel=0.01)
    assert found.summary()["low"].item() <= exact.low


def test_the_error_counts_how_luck_in_the_log_steers_the_learner():
    """The first reward decides between an arm that pays 0 and one that pays 1, alike for all seeds."""

    class Commit(jb.Learner):
        def init(self, spec, key):
            return jnp.int32(0)

        def act(self, state, obs, noise):
            return jb.Decision(state)

        def update(self, state, feedback):
            return jnp.where(state == 0, 1 + feedback.reward.astype(jnp.int32), state)

    action = np.arange(600) % 3
    frame = pd.DataFrame({"action": action, "reward": np.where(action == 0, np.arange(600) % 2, action - 1)})
    found = offline.replay(data.log(frame, propensity=1 / 3), Commit(), seeds=20, shuffle=False)
    assert np.ptp(found.data["mean_reward"].values) == 0
    assert found.summary()["se"].item() == pytest.approx(0.5, abs=0.15)


def test_a_stopping_rule_is_refused():
    log = data.log(pd.DataFrame({"action": [0, 1] * 50, "reward": [0, 1] * 50}), propensity=0.5)
    with pytest.raises(ValueError, match="'KLLUCB' has a stopping rule"):
        offline.replay(log, learners.KLLUCB(0.1))


def drifting(rows=4000):
    """The better arm changes every 1,000 rows. A short window earns about 0.75 in order of time, and 0.5 otherwise."""
    random, when = np.random.default_rng(0), np.arange(rows)
    action = random.integers(2, size=rows)
    reward = random.random(rows) < np.where(action == when // 1000 % 2, 0.8, 0.2)
    return pd.DataFrame({"action": action, "reward": reward, "when": when, "day": when // 250})


def test_a_timed_log_is_replayed_in_order_of_time():
    def earned(frame, time, **options):
        log = data.log(frame, propensity=0.5, time=time)
        return offline.replay(log, learners.SlidingWindowUCB(100), seeds=2, **options).summary()["mean"].item()

    mixed = drifting().sample(frac=1, random_state=0)
    assert earned(mixed, "when") == earned(mixed, "when", shuffle=False) == earned(drifting(), None, shuffle=False)
    assert earned(mixed, "when") > 0.7 and earned(mixed, "when", shuffle=True) < 0.55 and earned(mixed, None) < 0.55
    # Within each day, the file is sorted by arm and reward.
    assert earned(mixed.sort_values(["action", "reward"]), "day") == pytest.approx(earned(mixed, "when"), abs=0.03)


def test_the_error_of_a_replay_counts_users_and_not_rows():
    """Each user has one arm and one reward, so their other 19 rows add nothing."""
    users = drifting(200).assign(user=range(200))
    once, repeated = (
        offline.replay(data.log(frame, propensity=0.5, group="user"), TakeTurns(1), seeds=20).summary()
        for frame in (users, pd.concat([users] * 20))
    )
    for column in ("mean", "low", "high"):
        assert repeated[column].item() == pytest.approx(once[column].item(), abs=0.03)
    assert repeated["se"].item() == pytest.approx((0.8 * 0.2 / 100) ** 0.5, rel=0.3)


def test_a_learner_does_not_repeat_the_random_numbers_of_a_simulated_log():
    means = np.array([0.2, 0.4, 0.6, 0.8])
    log = jb.offline.simulate_log(jb.envs.Piecewise([means, means[::-1]], [200]), jb.learners.Uniform(), horizon=400)
    assert 70 < jb.offline.replay(log, jb.learners.Uniform(), seeds=1).data["t"].max() < 130  # a quarter of the rows
