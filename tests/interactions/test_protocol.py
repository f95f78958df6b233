"""What an interaction can say, what is refused, and what an environment can tell or end."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners, testing
from tests.interactions.examples import Costs, Duel, Follow, PerCost, SelfSparring, Shop, Tournament
from tests.support import final, history

TOURNAMENT, SHOP = Tournament([0.0, 2.0, 1.0]), Shop([0.9, 0.5, 0.3], [0.9, 0.2, 0.3], 10.05)
MEANS = np.array([0.2, 0.5, 0.8])


class Under(envs.Wrapper):
    """`env` with other rules."""

    rules: jb.Interaction = jb.static()

    @property
    def spec(self):
        return dataclasses.replace(self.env.spec, interaction=self.rules)

    def update(self, state, t, action, noise):
        return super().update(state, t, action.ravel()[0], noise)


class Graph(jb.Interaction):
    def outcome(self, round, arm, key):
        return jb.Outcome(round.reward(arm), round.regret(arm), (round.rewards * round.info[arm], round.info[arm]))

    def observations(self, feedback):
        return jnp.arange(len(feedback.info[0])), *feedback.info


class Neighbours(envs.Bernoulli):
    graph: jax.Array

    @property
    def spec(self):
        return jb.Spec(3, rewards=(0.0, 1.0), interaction=Graph(), known=self.graph)

    def round(self, state, t, noise):
        return super().round(state, t, noise)._replace(info=self.graph)


def test_a_graph_of_loops_is_the_ordinary_bandit():
    for learner in (learners.UCB1(), learners.EpsilonGreedy(0.2)):
        runs = [history(env, learner, 50)[0] for env in (Neighbours(MEANS, np.eye(3) > 0), envs.Bernoulli(MEANS))]
        np.testing.assert_array_equal(*(run.feedback.action for run in runs))
        np.testing.assert_array_equal(*(run.regret for run in runs))


def test_a_complete_graph_gives_full_information():
    played, state = history(Neighbours(MEANS, np.ones((3, 3), bool)), learners.BetaThompson(), 50)
    assert state.learner.wins.tolist() == played.round.rewards.sum(axis=0).tolist()
    assert (state.learner.wins + state.learner.losses).tolist() == [50] * 3


class Told(jb.Learner):
    """Always plays the arm with the largest number that it was told."""

    def init(self, spec, key):
        return jnp.argmax(spec.known).astype(jnp.int32)

    def act(self, arm, obs, noise):
        return jb.Decision(arm)

    def update(self, arm, feedback):
        return arm


class Announcing(envs.Bernoulli):
    def announce(self, means):
        return means


class Hinting(envs.Bernoulli):
    hint: jax.Array

    @property
    def spec(self):
        return jb.Spec(3, known=self.hint)


def test_each_seed_is_told_its_own_problem(tmp_path):
    env = envs.Corrupted(envs.Delayed(Announcing(envs.Uniform(5)), 1), chance=0.5)
    result = jb.simulate(env, Told(), horizon=5, seeds=16, metrics=["pulls"])
    best = final(result, "pulls").values.argmax(axis=1)
    assert not final(result).any() and len(set(best)) > 2
    jb.train(env, Told(), horizon=2, seed=3).save(tmp_path / "agent.npz")
    for agent in (jb.Agent(Told(), env, seed=3), jb.Agent.load(tmp_path / "agent.npz", Told)):
        assert agent.act() == agent.spec.known.argmax() == best[3]


def test_what_the_spec_knows_is_swept_and_never_stale(tmp_path):
    hints = {"first": [1.0, 0, 0], "last": [0, 0, 1.0]}
    result = jb.sweep(Hinting(MEANS, hints["first"]), Told(), {"env.hint": hints}, horizon=10, seeds=2, store=tmp_path)
    np.testing.assert_allclose(final(result).mean("seed"), [6, 0], atol=1e-5)
    assert [jb.Agent(Told(), jb.Spec(3, known=hint)).act() for hint in hints.values()] == [0, 2]


def test_slate_and_interaction_are_one_field():
    slates, duels = jb.Spec(4, slate=jb.Slate(2)), jb.Spec(4, interaction=Duel())
    assert slates == jb.Spec(4, interaction=jb.Slate(2)) == dataclasses.replace(duels, slate=jb.Slate(2))
    assert dataclasses.replace(slates, slate=None) == jb.Spec(4) and dataclasses.replace(duels, slate=None) == duels
    assert dataclasses.replace(slates, interaction=Duel()) == duels and duels.slate is None
    assert dataclasses.replace(slates, arms=5).slate.size == 2


def test_regret_ranks_the_learner_that_heeds_costs_first():
    result = jb.simulate(SHOP.replace(budget=100), [learners.UCB1(), PerCost()], horizon=600, seeds=16)
    assert result.summary()["mean"].idxmin() == "PerCost" and result.compare().index[0] == ("UCB1", "PerCost")
    assert "stopped" not in result.data and len(np.unique(final(result, "length"))) > 2


def test_slates_that_spend_a_budget_are_ranked_by_their_reward():
    result = jb.simulate(Under(SHOP, jb.Slate(1)), [learners.UCB1(), learners.Uniform()], horizon=60, seeds=2)
    with pytest.raises(ValueError, match="Rank by variable='reward'"):
        result.compare("regret")


def test_a_horizon_that_comes_before_the_budget_is_reported():
    with pytest.warns(UserWarning, match="4 of the 4 runs of .* had not ended by round 5"):
        result = jb.simulate(SHOP, PerCost(), horizon=5, seeds=4)
    with pytest.warns(UserWarning, match="4 of these runs had not ended"):
        summary = result.summary()
    assert summary[["length", "ended"]].values.tolist() == [[5, 0]]


class Quitting(learners.UCB1, jb.Identifier):
    after: int = 3

    def should_stop(self, state, spec, t):
        return t >= self.after


def test_a_run_records_who_ended_it():
    with pytest.warns(UserWarning, match="had not stopped"):
        result = jb.sweep(SHOP, Quitting(), {"after": [3, 99]}, horizon=60, seeds=2)
    assert final(result, "stopped").values.tolist() == [[1, 1], [0, 0]]
    assert final(result, "ended").values.tolist() == [[0, 0], [1, 1]]


def test_an_agent_whose_run_was_ended_has_every_reward_and_has_not_stopped():
    env = envs.Delayed(SHOP, 5)
    agent = jb.train(env, PerCost(), horizon=100)
    assert agent.state[0].pulls.sum() == agent.t < 100 and not agent.stopped
    with pytest.raises(ValueError, match=f"has ended the agent's run after {agent.t} rounds"):
        jb.train(env, agent, horizon=1)


class Different(Duel):
    ordered = False

    def valid(self, action, obs):
        return action[0] < action[1]


def test_uniform_plays_the_allowed_actions_equally_often():
    action = history(Under(TOURNAMENT, Different()), learners.Uniform(), 3000)[0].feedback.action
    pairs, counts = np.unique(action, axis=0, return_counts=True)
    assert pairs.tolist() == [[0, 1], [0, 2], [1, 2]] and abs(counts - 1000).max() < 100


class Twice(learners.Wrapper):
    interaction = Duel

    def inner_spec(self, spec):
        return dataclasses.replace(spec, interaction=jb.Interaction())

    def act(self, state, obs, noise):
        return jb.Decision(jnp.stack([super().act(state, obs, noise).action, 1]))

    def update(self, state, feedback):
        return super().update(state, feedback._replace(action=feedback.action[0]))


class Adapting(Duel):
    def adapt(self, learner):
        return Twice(learner)


def test_an_interaction_may_wrap_a_learner_in_its_own_way():
    played, state = history(Under(TOURNAMENT, Adapting()), learners.UCB1(), 20)
    assert state.learner.pulls.tolist() == np.bincount(played.feedback.action[:, 0]).tolist()


class Ratios(Costs):
    def outcome(self, round, arm, key):
        ratios = round.means / round.info
        return jb.Outcome(round.rewards[arm], ratios.max() - ratios[arm])


@pytest.mark.parametrize(("rules", "gaps"), [(Ratios(), [1.5e-6, 0, 1.5e-6]), (Costs(), [1.35, 0, 0.45])])
def test_regret_keeps_its_own_units_with_costs_in_millions(rules, gaps):
    played = history(Under(Shop([0.9, 0.5, 0.3], [9e5, 2e5, 3e5], 1e9), rules), learners.Uniform(), 30)[0]
    np.testing.assert_allclose(played.regret, np.array(gaps)[played.feedback.action], rtol=1e-5)


class Counting(envs.Wrapper):
    """Has a state of its own, and was written before environments could announce or stop."""

    def init(self, key):
        return self.env.init(key), 0

    def round(self, state, t, noise):
        return self.env.round(state[0], t, noise)

    def update(self, state, t, action, noise):
        return self.env.update(state[0], t, action, noise), state[1] + 1

    def diagnostics(self, state, t):
        return {}


def test_a_wrapper_with_its_own_state_needs_no_method_that_its_environment_lacks():
    env = Counting(envs.Corrupted(envs.Bernoulli([1.0]), budget=2))
    assert history(env, learners.Uniform(), 3)[0].feedback.reward.tolist() == [0, 0, 1]


def test_the_problem_of_an_agent_has_new_outcomes():
    env = Tournament([0.0, 0.0])  # every duel is a fair coin
    first, later = (history(e, learners.Uniform(), 200)[0] for e in (env, jb.Agent(SelfSparring(), env).problem(env)))
    assert 0.35 < np.mean(first.feedback.reward == later.feedback.reward) < 0.65


class Collide(jb.Interaction):
    shape = (2,)

    def outcome(self, round, arms, key):
        apart, best = arms[0] != arms[1], jnp.sort(round.means)[-2:].sum()
        return jb.Outcome(apart * round.rewards[arms].sum(), best - apart * round.means[arms].sum())


class Pair(jb.Interaction):
    shape, distinct = (2,), True

    def outcome(self, round, arms, key):
        return Collide().outcome(round, arms, key)._replace(info=round.rewards[arms])

    def observations(self, feedback):
        return feedback.action, feedback.info, jnp.ones(2, bool)


def test_the_reward_of_several_arms_may_exceed_that_of_one():
    spec = jb.Spec(3, rewards=(0.0, 2.0), interaction=Collide())
    testing.check_learner(learners.Uniform(), spec, horizon=2, skip=["eager", "masks", "delay"])
    agent = jb.Agent(learners.UCB1(), jb.Spec(3, rewards=(0.0, 1.0), interaction=Pair()))
    arms = agent.act()
    with pytest.raises(ValueError, match=r"outside spec\.rewards"):
        agent.update(2.0, info=[2.0, 0.0])
    agent.update(2.0, info=[1.0, 1.0])
    assert np.flatnonzero(agent.state.mean == 1).tolist() == sorted(arms)


def test_an_agent_is_refused_only_if_what_it_was_told_no_longer_holds():
    told, other = Hinting(MEANS, [1.0, 0, 0]), Hinting(MEANS, [0, 0, 1.0])
    agent, drawn = jb.Agent(Told(), told), Announcing(envs.Uniform(3))
    assert agent.warm_start(told.replace(means=MEANS / 2)).start == agent.warm_start(told).start
    assert jb.Agent(learners.UCB1(), told).warm_start(other).played == 0
    for call in (
        lambda: agent.warm_start(other),
        lambda: jb.train(other, agent, horizon=1),
        lambda: jb.Agent(Told(), drawn).warm_start(drawn),
    ):
        with pytest.raises(ValueError, match=r"was built from spec\.known"):
            call()


class Boastful(envs.Bernoulli):
    def round(self, state, t, u):
        return jb.Round.by_arm(3, self.means, lambda arm: u < self.means[arm], best=0.9)


class Both(Hinting):
    def announce(self, state):
        return self.hint


def changed(**changes):
    class Changed(Costs):
        def outcome(self, round, arm, key):
            return super().outcome(round, arm, key)._replace(**changes)

    return Under(SHOP, Changed())


class Bare(jb.Environment):
    env: jb.Environment
    spec = jb.Spec(3)

    def round(self, state, t, noise):
        return jb.Round(MEANS, MEANS)


def run(env, learner=None, metrics=()):
    return jb.simulate(env, learner or learners.Uniform(), horizon=60, seeds=1, metrics=metrics)


def update(*args, **kwargs):
    agent = jb.Agent(PerCost(), SHOP)
    agent.act()
    agent.update(*args, **kwargs)


LOG = jb.data.log(pd.DataFrame({"action": [0, 1, 2], "reward": [1, 0, 1]}), propensity=1 / 3)
REFUSED = {
    r"must have shape \(2,\), got shape \(\). Use a learner": lambda: jb.Agent(learners.UCB1(), TOURNAMENT),
    "SelfSparring plays a Duel, but is asked for one arm": lambda: run(envs.Bernoulli(MEANS), SelfSparring()),
    "EXP3 cannot play Graph.*chance of playing": lambda: run(Neighbours(MEANS, np.eye(3) > 0), learners.EXP3()),
    "`valid` does not allow": lambda: jb.rollout(Under(TOURNAMENT, Different()), SelfSparring(), horizon=30),
    "regret is negative": lambda: jb.rollout(changed(regret=-0.1), PerCost(), horizon=1),
    "NaN in its info": lambda: jb.rollout(changed(info=np.nan), learners.Uniform(), horizon=1),
    r"outcome: regret must have shape \(\)": lambda: run(changed(regret=MEANS)),
    "reads neither round.means nor round.available": lambda: run(envs.Sleeping(changed(regret=0.1))),
    "arm_reward needs the reward of each arm": lambda: run(TOURNAMENT, metrics=["arm_reward"]),
    "give Costs.. the method `mean_reward`": lambda: run(SHOP, metrics=["realized_regret"]),
    "weak_regret compares single arms": lambda: run(SHOP, metrics=["weak_regret"]),
    "Duel.. does not read them": lambda: run(envs.Corrupted(TOURNAMENT, chance=0.5)),
    "one arm per round": lambda: envs.MultiplePlays(SHOP, plays=2),
    "Shop can end a run, but Bare around it": lambda: run(Bare(SHOP)),
    "Counting has its own init, so it needs its own should_stop": lambda: run(Counting(envs.Delayed(SHOP, 1))),
    "needs its own announce": lambda: jb.Agent(Told(), Counting(Announcing(envs.Uniform(3)))),
    "Announce everything": lambda: run(Both(MEANS, MEANS), Told()),
    "no single best arm": lambda: run(Under(envs.Gaussian(MEANS), Collide()), metrics=["error"]),
    "round.info is None": lambda: testing.check_learner(SelfSparring()),
    "feedback.info is None": lambda: update(1.0),
    "info must hold only numbers": lambda: update(1.0, info=np.nan),
    "info must be a list with one entry": lambda: update([1.0], info=0.5),
    "env has the interaction Duel.., but a log": lambda: jb.offline.simulate_log(TOURNAMENT, SelfSparring(), horizon=5),
    "has the interaction Costs.., but a log": lambda: jb.train(LOG, jb.Agent(PerCost(), SHOP)),
    "but the gradient of optimize": lambda: jb.optimize(SHOP, learners.Softmax(), "temperature", horizon=5),
    "EXP3 needs rewards in": lambda: run(envs.Gaussian([0, 1]), Anything([learners.UCB1(), learners.EXP3()])),
    "must have no stopping rule": lambda: Follow([Quitting()]),
}


class Anything(Follow):
    rewards = (-np.inf, np.inf)


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_work_is_refused_with_the_reason(message):
    with pytest.raises((TypeError, ValueError), match=message):
        REFUSED[message]()


def test_a_wrong_best_mean_is_found():
    with pytest.raises(AssertionError, match=r"best is 0\.9, but the largest mean is 0\.8"):
        testing.check_env(Boastful(MEANS), horizon=1, skip=["sweeps"])


def test_a_simulated_log_is_independent_of_the_noise_of_the_learner_that_is_trained_on_it():
    class Guessing(learners.Uniform):
        def init(self, spec, key):
            return 0

        def act(self, count, obs, u):
            return learners.Uniform().act(jnp.full(3, 1 / 3), obs, u)._replace(memo=u)

        def update(self, count, feedback):
            return count + (self.act(count, feedback.obs, feedback.memo).action == feedback.action)

    log = jb.offline.simulate_log(envs.Bernoulli(MEANS), learners.Uniform(), horizon=300)
    assert 70 < jb.train(log, Guessing()).state < 130


def test_the_learners_of_an_ensemble_do_not_take_its_policy_for_their_own():
    ensemble, half = Follow([learners.GradientBandit(baseline=False)]), jnp.full(2, 0.5)
    states = learners.Ensemble.init(ensemble, jb.Spec(2), jax.random.key(0))
    row = jb.Feedback(jb.Observation(1), jnp.int32(0), jnp.ones(()), half)
    logged, played = (
        ensemble.teach(states, [jb.Decision(row.action, half)], row._replace(policy=policy), 0)
        for policy in (jnp.array([0.9, 0.1]), None)
    )
    jax.tree.map(np.testing.assert_array_equal, logged, played)


def test_each_learner_of_an_ensemble_has_its_copies_its_defaults_and_only_its_own_rounds():
    env = envs.Delayed(envs.Tabular([[0.1, 0.9], [0.9, 0.1]]), 2)
    played, state = history(env, Follow([learners.UCB1(), learners.EXP3()]), 200)
    (ucb, exp3), _ = state.learner
    chosen, context, action = (
        x[:-2] for x in (played.feedback.memo[1], played.feedback.obs.context, played.feedback.action)
    )
    assert ucb.states.pulls.ravel().tolist() == np.bincount((2 * context + action)[chosen == 0]).tolist()
    assert exp3.visits.tolist() == np.bincount(context[chosen == 1]).tolist()
    assert jb.Agent(Anything([learners.UCB1(), learners.BetaThompson()]), jb.Spec(2)).spec.rewards == (0, 1)
