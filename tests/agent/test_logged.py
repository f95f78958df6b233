"""Training on a log, and going on from there."""

import dataclasses
import io

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxbandit as jb
from jaxbandit import data, envs, learners, offline, sampling

RANDOM = np.random.default_rng(0)
ROWS = 400
LOGGER = np.array([0.6, 0.3, 0.1])
ARMS = RANDOM.choice(3, ROWS, p=LOGGER)
FRAME = pd.DataFrame(
    {
        "action": np.array(["a", "b", "c"])[ARMS],
        "reward": (RANDOM.random(ROWS) < np.array([0.3, 0.5, 0.8])[ARMS]).astype(float),
        "propensity": LOGGER[ARMS],
        "device": RANDOM.choice(["phone", "desk"], ROWS),
        "age": RANDOM.normal(40, 10, ROWS),
        "day": RANDOM.permutation(ROWS),
    }
)
PAID = FRAME["reward"].to_numpy()
LOG = data.log(FRAME)
COINS = envs.Bernoulli([0.3, 0.5, 0.8])


def test_exp3_weights_each_reward_by_its_logged_propensity_across_chunks():
    long = data.log(pd.concat([FRAME] * 100, ignore_index=True))
    agent = jb.train(long, learners.EXP3())
    assert (agent.t, agent.names) == (40_000, ("a", "b", "c"))
    assert agent.learner == learners.EXP3().prepare(agent.spec, 40_000)
    np.testing.assert_allclose(agent.state.value, 100 * np.bincount(ARMS, PAID / LOGGER[ARMS]), rtol=1e-6)


def test_the_gradient_bandit_takes_importance_weighted_steps_in_order_of_time():
    preferences, paid = np.zeros(3), []
    for row in FRAME["day"].argsort():
        own = np.exp(preferences) / np.exp(preferences).sum()
        advantage, arm = PAID[row] - np.mean(paid or PAID[row]), ARMS[row]
        preferences += 0.1 * own[arm] / LOGGER[arm] * advantage * (np.eye(3)[arm] - own)
        paid.append(PAID[row])
    agent = jb.train(data.log(FRAME, time="day"), learners.IgnoreContext(learners.GradientBandit()))
    np.testing.assert_allclose(agent.state.preferences.value, preferences, atol=1e-4)


def test_linucb_fits_ridge_regressions_and_keeps_the_preprocessing():
    log = data.log(FRAME, context=["device", "age"], constant=False)
    agent = jb.train(log, learners.LinUCB())
    x = np.column_stack([FRAME.device == "desk", FRAME.device == "phone", (FRAME.age - FRAME.age.mean())])
    x[:, 2] /= FRAME.age.std(ddof=0)
    own = [(x[arm == ARMS], PAID[arm == ARMS]) for arm in range(3)]
    weights = [np.linalg.solve(np.eye(3) + rows.T @ rows, rows.T @ paid) for rows, paid in own]
    np.testing.assert_allclose(agent.state.weights.value, weights, atol=1e-5)
    np.testing.assert_allclose(agent.preprocessing.apply(FRAME[:2]), x[:2])
    table = data.classification(FRAME, "action", features=["age", "device"])
    with pytest.raises(ValueError, match="features=3, got features=4"):
        agent.warm_start(table)
    with pytest.raises(ValueError, match="has a different preprocessing"):
        agent.warm_start(data.classification(FRAME, "action", features=["age", "device"], constant=False))


def test_a_learners_own_log_gives_the_state_that_wrote_it():
    world, learner = envs.Tabular([[0.9, 0.1, 0.2], [0.1, 0.9, 0.2]]), learners.PACBayes()
    rounds = jb.trace(world, learner, horizon=200, state=True)
    state = jb.train(data.log(rounds, context="context"), learner).state
    for name in ("sums", "prior"):
        np.testing.assert_allclose(
            np.ravel(getattr(state, name)), rounds.filter(like=name).iloc[-1], rtol=1e-4, atol=1e-4
        )


def test_contexts_go_by_their_values_online_and_in_another_log():
    agent = jb.train(data.log(FRAME, context="device"), learners.EpsilonGreedy(0.3))
    np.testing.assert_array_equal(agent.state.states.pulls, pd.crosstab(FRAME.device, FRAME.action))
    phones = pd.DataFrame({"action": ["c", "b", "a"] * 20, "reward": [0, 0, 1] * 20, "device": "phone"})
    agent = jb.train(data.log(pd.concat([phones] * 10), propensity=1 / 3, context="device"), agent)
    assert agent.probabilities("phone") == pytest.approx([0.8, 0.1, 0.1])
    assert agent.probabilities("desk") == pytest.approx([0.1, 0.1, 0.8])
    other = data.log(phones[::-1], propensity=1 / 3, context="device", arms=["c", "a", "b"])
    assert offline.evaluate(other, agent)["value"]["ips"] == pytest.approx(0.8)
    with pytest.raises(ValueError, match=r"context must be one .*\['desk', 'phone'\], got 0"):
        agent.act(context=0)
    with pytest.raises(ValueError, match=r"does not know the contexts of 60 rows, such as {'device': 'watch'}"):
        offline.evaluate(data.log(phones.assign(device="watch"), propensity=1 / 3, context="device"), agent)


def test_a_part_knows_the_contexts_of_the_whole_log():
    frame = FRAME.assign(device=np.where(np.arange(ROWS) < 200, "phone", "desk"))
    early, late = data.log(frame, context="device").split()
    estimates = offline.evaluate(late, jb.train(early, learners.EpsilonGreedy(0.3)))
    assert estimates["value"]["ips"] == pytest.approx(np.mean(late.rewards / 3 / late.propensities))


class Remembers(learners.DistributionLearner):
    """Its memo depends on its action."""

    def init(self, spec, key):
        return jnp.zeros(spec.arms)

    def probabilities(self, state, obs):
        return jax.nn.softmax(state / 100)

    def act(self, state, obs, noise):
        decision = super().act(state, obs, noise)
        return decision._replace(memo=decision.action)

    def update(self, state, feedback):
        arm = feedback.memo
        return state.at[arm].add(1)


def test_a_memo_is_that_of_the_logged_action_or_else_there_is_a_warning():
    class Hidden(Remembers):
        def act(self, state, obs, noise):
            return jb.Decision(state.argmin(), memo=state.argmin())

    assert jb.train(LOG, Remembers()).state.tolist() == np.bincount(ARMS).tolist()
    with pytest.warns(UserWarning, match="Hidden keeps a memo"):
        jb.train(LOG, Hidden())


def test_a_learner_that_stops_has_used_only_the_rows_before():
    class Stops(learners.UCB1, jb.Identifier):
        def should_stop(self, state, spec, t):
            return t >= 37

    agent = jb.train(LOG, Stops())
    assert (agent.stopped, agent.t, agent.state.pulls.tolist()) == (True, 37, np.bincount(ARMS[:37]).tolist())
    assert data.seen.count(agent.record.seen, LOG) == 37
    with pytest.raises(ValueError, match="has stopped after 37 rounds"):
        agent.warm_start(COINS)


def test_training_goes_on_in_a_copy_and_warns_of_rows_met_before(recwarn):
    early, late = LOG.split(0.25, by="random")
    first = jb.train(early, learners.Softmax(1.0))
    offline.evaluate(late, first)
    both = jb.train(late, first)
    assert not recwarn.list
    assert (first.t, both.t, both.state.pulls.tolist()) == (100, 400, np.bincount(ARMS).tolist())
    with pytest.warns(UserWarning, match="trained on 100 of these 400 rows"):
        offline.evaluate(LOG, first)
    with pytest.warns(UserWarning, match="100 of these 100 rows, which now count twice"):
        jb.train(early, both)


def test_training_rows_are_recognised_in_a_filtered_sliced_or_reordered_frame():
    agent = jb.train(data.log(FRAME[100:]), learners.Softmax(1.0))
    on_phone = FRAME["device"] == "phone"
    for frame, count in [(FRAME, 300), (FRAME[:200], 100), (FRAME[::-1], 300), (FRAME[on_phone], on_phone[100:].sum())]:
        assert data.seen.count(agent.record.seen, data.log(frame)) == count
    assert [data.seen.count(agent.record.seen, part) for part in LOG.split()] == [100, 200]
    # Other rows with the same index agree with many training rows, but only by chance.
    others = FRAME.sample(frac=1, random_state=0).reset_index(drop=True)
    for frame in (FRAME[:100], others, others[(others["action"] == FRAME["action"]) & (others["reward"] == PAID)][-5:]):
        assert data.seen.count(agent.record.seen, data.log(frame)) == 0
    with pytest.warns(UserWarning, match="trained on 100 of these 200 rows"):
        offline.evaluate(data.log(FRAME[:200]), agent)


def test_the_loggers_favourite_arm_is_not_recommended():
    agent = jb.train(LOG, learners.EpsilonGreedy(0.5))
    for played in (0, 1):
        with pytest.raises(ValueError, match=f"learnt from 400 rows of a log and played only {played} round"):
            agent.recommend()
        agent.update(float(agent.act() == 2))
    assert jb.train(COINS, agent, horizon=399).recommend() == 2


def test_a_later_reward_may_exceed_the_logged_ones():
    agent = jb.train(data.log(FRAME.assign(reward=5 * PAID)), learners.Softmax(1.0))
    agent.act()
    agent.update(70.0)
    assert agent.state.total.value.sum() == 5 * PAID.sum() + 70


def test_a_horizon_is_not_guessed_for_later_rounds(tmp_path):
    jb.train(LOG, learners.MOSS()).save(tmp_path / "agent.npz")
    agent = jb.Agent.load(tmp_path / "agent.npz")
    assert agent.probabilities().tolist() == [0, 0, 1]
    for call in (agent.act, lambda: jb.train(LOG, learners.SlidingWindowUCB()).warm_start(COINS)):
        with pytest.raises(ValueError, match=r"tuned only to its 400 logged rows. To let it play, pass horizon="):
            call()
    later = data.log(FRAME.assign(reward=1 - PAID))
    assert jb.train(later, agent).record.untuned
    for tuned in (jb.train(COINS, agent, horizon=4600), jb.train(later, agent, horizon=5000)):
        assert tuned.learner.horizon == 5000 and tuned.act() in range(3)


def test_a_log_without_propensities_trains_only_learners_that_need_none():
    log = data.log(FRAME.drop(columns="propensity"), propensity=None)
    agent = jb.train(log, learners.Softmax(1.0))
    np.testing.assert_array_equal(agent.state.total.value, np.bincount(ARMS, PAID))
    assert "no propensities" in repr(log) and list(log.split()[0].to_frame()) == ["action", "reward"]
    assert data.seen.count(agent.record.seen, LOG) == ROWS
    for call in (
        lambda: jb.train(log, learners.EXP3(0.1)),
        lambda: jb.train(log, learners.IgnoreContext(learners.GradientBandit())),
        lambda: offline.replay(log, learners.UCB1()),
    ):
        with pytest.raises(ValueError, match=r"needs the probability of each logged action.*propensity=None"):
            call()


@pytest.mark.parametrize("propensity", [1e-3, 1e-4, 1e-12])
def test_exp3s_survives_a_small_propensity(propensity):
    chances, logits = np.where(np.arange(ROWS) == np.flatnonzero(PAID)[-30], propensity, LOGGER[ARMS]), np.zeros(3)
    for arm, gain in zip(ARMS, PAID / chances, strict=True):
        logits = np.logaddexp(logits + 0.1 / 3 * gain * np.eye(3)[arm], np.log(np.e * 0.01 / 3))
        logits -= np.logaddexp.reduce(logits)
    agent = jb.train(data.log(FRAME.assign(propensity=chances)), learners.EXP3S(0.1, 0.01))
    np.testing.assert_allclose(agent.state.value, np.exp(logits), rtol=1e-3)


def test_an_agent_with_a_spec_takes_the_names_and_the_scales_of_its_first_log():
    early, late = data.log(FRAME[:200], context="age"), FRAME[200:].assign(age=FRAME.age + 30)
    agent = jb.train(early, jb.Agent(learners.LinUCB(), jb.Spec(3, features=2)))
    assert (agent.names, agent.preprocessing) == (("a", "b", "c"), early.preprocessing)
    own = jb.train(data.log(late, context="age", arms=["c", "b", "a"]), agent)
    same = jb.train(data.log(late, preprocessing=early.preprocessing), agent)
    np.testing.assert_array_equal(own.state.weights.value, same.state.weights.value)


def test_an_agent_from_an_environment_reads_a_saved_logs_columns_as_they_are():
    env = envs.Linear(3, 2)
    log = offline.simulate_log(env, learners.IgnoreContext(learners.Uniform()), horizon=300, seed=1)
    frame, agent = log.to_frame(), jb.train(env, learners.LinUCB(), horizon=100, seed=1)
    saved = data.log(frame, context=["feature_0", "feature_1"])
    assert log.times is None and saved.features.shape == (300, 3)
    pd.testing.assert_frame_equal(offline.evaluate(saved, agent)[:2], offline.evaluate(log, agent)[:2])
    with pytest.raises(ValueError, match="reads 2 features, but the log has 1"):
        offline.evaluate(data.log(frame, context="feature_0"), agent)
    with pytest.raises(ValueError, match="reads 2 features, but the log has 1"):
        jb.train(data.log(frame, context="feature_0"), jb.Agent(learners.LinUCB(), env))


@pytest.mark.parametrize(
    ("asked", "features", "expected"),
    [({}, 1, [30]), ({"constant": True}, 2, [30, 1]), ({"standardize": True}, 1, [-1]), ({}, 2, [-1, 1])],
)
def test_an_agent_with_a_spec_gets_the_features_that_were_asked_for(asked, features, expected):
    frame = pd.DataFrame({"action": [0, 1], "reward": [0, 1], "age": [30, 50]})
    log = data.log(frame, propensity=0.5, context="age", **asked)
    agent = jb.train(log, jb.Agent(learners.LinUCB(), jb.Spec(2, features=features)))
    assert agent.preprocessing.apply(frame)[0].tolist() == expected


def test_numbers_as_names_match_another_spelling_of_them():
    frame = pd.DataFrame({"action": [9.9, 7.0] * 4, "reward": [1, 0] * 4, "hour": [9] * 4 + [10] * 4})
    agent = jb.train(data.log(frame, propensity=0.5, context="hour"), learners.EpsilonGreedy(0.3))
    later = data.log(io.StringIO("action,reward,hour\n9.90,1,09\n007,0,09\n"), propensity=0.5, context="hour")
    assert later.arms == ("007", "9.90")
    assert jb.train(later, agent).state.states.total.value.tolist() == [[0, 3], [0, 2]]
    pooled = jb.train(data.log(frame, propensity=0.5), learners.EpsilonGreedy(0.3))
    assert pooled.warm_start(envs.RewardRows(np.eye(2), np.eye(2), names=["007", "9.90"])).played == 8


def test_a_changed_copy_of_a_part_is_a_log_of_its_own():
    part = LOG.split()[0]
    agent = jb.train(dataclasses.replace(part, rewards=10 * part.rewards), learners.EpsilonGreedy(0.3))
    assert agent.t == len(part) and agent.spec.rewards[1] >= 10 * part.rewards.max()


def test_a_nan_names_its_row():
    with pytest.raises(ValueError, match=r"'EXP3', seed 0, row 124 of the log: .*NaN"):
        frame = FRAME.assign(propensity=np.where(np.arange(ROWS) == 123, 1e-60, FRAME.propensity))
        jb.train(data.log(frame), learners.EXP3())


def test_what_training_refuses():
    doubled, agent = data.log(FRAME.assign(reward=2 * PAID)), jb.Agent(learners.EXP3(0.1), COINS)
    for call, error, message in [
        (lambda: jb.train(COINS, learners.UCB1()), TypeError, "horizon is needed"),
        (lambda: jb.train(FRAME, learners.UCB1()), TypeError, r"or a log from data.log"),
        (lambda: jb.train(LOG, learners.UCB1), TypeError, "pass an instance"),
        (lambda: jb.train(LOG, learners.UCB1(), horizon=10), ValueError, "at least the log's 400 rows"),
        (lambda: jb.train(LOG, learners.LinUCB()), ValueError, "needs features"),
        (lambda: jb.train(doubled, learners.EXP3()), ValueError, r"needs rewards in \[0, 1\]"),
        (lambda: jb.train(doubled, agent), ValueError, r"row \d+ has the reward 2"),
        (lambda: jb.train(LOG, agent, seed=3), ValueError, "its own horizon and seed"),
    ]:
        with pytest.raises(error, match=message):
            call()


class Clock(learners.ScoreLearner):
    """Plays round t's arm t mod K, and sums the rounds that it is told of."""

    shift: int = 0

    def init(self, spec, key):
        return jnp.zeros(spec.arms, jnp.int32)

    def scores(self, state, obs):
        return jnp.arange(len(state)) == (obs.t + self.shift) % len(state)

    def update(self, state, feedback):
        return state.at[feedback.action].add(feedback.obs.t)

    def diagnostics(self, state, spec, t):
        return {"total": state.sum(), "clock": t}


def test_a_warm_start_has_the_agents_state_and_clock():
    agent, world = jb.train(LOG, Clock()), envs.Bernoulli([0.0, 0.0, 1.0])
    result = jb.sweep(world, agent.warm_start(world), {"shift": [0, 1]}, horizon=1, seeds=2).data.isel(t=-1)
    assert result["reward"].values.tolist() == [[1, 1], [0, 0]]  # 401 mod 3 is 2
    assert (result["clock"] == 401).all() and (result["total"] == 401 * 402 // 2).all()
    later = jb.train(world, agent, horizon=10)
    assert (agent.t, later.t, later.state.sum(), later.names) == (400, 410, 410 * 411 // 2, ("a", "b", "c"))
    with pytest.raises(ValueError, match="arms=3, got arms=2"):
        agent.warm_start(envs.Bernoulli([0.1, 0.2]))
    with pytest.raises(ValueError, match=r"env has the arms \['c', 'b', 'a'\]"):
        agent.warm_start(envs.RewardRows(np.eye(3), np.eye(3), names=["c", "b", "a"]))


def test_an_agents_next_log_has_its_names_and_trains_it_further():
    frame = FRAME.assign(device=FRAME.device.where(FRAME.device == "desk"), floor=3)  # the empty cells sort first
    agent = jb.train(data.log(frame, context=["device", "floor"], arms=["c", "a", "b"]), learners.EpsilonGreedy(0.3))
    log = offline.simulate_log(envs.Tabular([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]), agent, horizon=100)
    rows, gained = log.to_frame(), jb.train(log, agent).state.states.pulls - agent.state.states.pulls
    desk = rows.device == "desk"
    assert (rows.reward == (rows.action == np.where(desk, "a", "c"))).all()
    assert gained.tolist() == pd.crosstab(desk, rows.action)[["c", "a", "b"]].values.tolist()
    assert rows.propensity[0] == pytest.approx(0.8 if rows.action[0] == "c" else 0.1)


class Perturbed(jb.Learner):
    """Has no closed form, but by the Gumbel-max trick its probabilities are `chances`."""

    chances: object = (0.7, 0.25, 0.05)

    def init(self, spec, key):
        return jnp.int32(0)

    def act(self, state, obs, noise):
        scores = jnp.log(self.chances) + jax.random.gumbel(noise, (3,))
        return jb.Decision(sampling.argmax(scores, jnp.zeros(()), obs.available))

    def update(self, state, feedback):
        return state + 1


def test_estimated_probabilities_converge_and_include_the_next_action():
    agent = jb.Agent(Perturbed(), jb.Spec(3, masked=True))
    found = agent.probabilities(available=[False, True, True], draws=100_000)
    assert found == pytest.approx([0, 5 / 6, 1 / 6], abs=4 * 0.5 / 100_000**0.5)
    for _ in range(30):
        shares = agent.probabilities(available=[True] * 3, draws=1)
        assert shares.tolist() == np.eye(3)[agent.act(available=[True] * 3)].tolist()
        agent.update(0)
    with pytest.raises(ValueError, match="pass draws=1000"):
        agent.probabilities(available=[True] * 3)
    with pytest.raises(ValueError, match="draws must be a whole number from 1"):
        agent.probabilities(available=[True] * 3, draws=0)


def test_estimated_propensities_have_the_bias_that_the_manual_states():
    """The inverse propensity of an arm has the mean 1 - (1 - p)^draws."""
    rows, draws, chances = 40_000, 10, np.array([0.7, 0.25, 0.05])
    log = offline.simulate_log(COINS, Perturbed(), horizon=rows, draws=draws)
    weights = np.eye(3)[log.actions] / log.propensities[:, None]
    assert (abs(weights.mean(axis=0) - (1 - (1 - chances) ** draws)) < 4 * weights.std(axis=0) / rows**0.5).all()
    assert np.bincount(log.actions) / rows == pytest.approx(chances, abs=0.01)


def test_more_draws_bring_an_estimate_to_that_of_the_exact_probabilities():
    exact = offline.evaluate(LOG, [0.7, 0.25, 0.05])
    found = offline.evaluate(LOG, jb.Agent(Perturbed(), COINS), draws=400 * ROWS)
    np.testing.assert_allclose(found[["value", "low", "high"]], exact[["value", "low", "high"]], atol=0.005)
