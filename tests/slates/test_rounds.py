"""Rounds with slates, replayed in float64 NumPy."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners, sampling, testing
from tests.support import assert_matches, compilations, final

MEANS = np.array([0.1, 0.6, 0.3, 0.45, 0.2])
CASCADE, PLAYS = envs.Cascade(MEANS, 3), envs.MultiplePlays(MEANS, 2)


def rolled(env, learner, horizon=120):
    return jax.device_get(jb.rollout(env, learner, horizon=horizon))


def tallies(run, rounds):
    """Each arm's revealed pulls and total after `rounds`."""
    arms, rewards = run.action[:rounds][run.seen[:rounds]], run.rewards[:rounds][run.seen[:rounds]]
    return np.bincount(arms, minlength=run.means.shape[1]), np.bincount(arms, rewards, run.means.shape[1])


def assert_top(slate, scores, available=True):
    top = np.sort(scores[np.broadcast_to(available, scores.shape)])[::-1][: len(slate)]
    np.testing.assert_allclose(scores[slate[: len(top)]], top, rtol=1e-4, atol=1e-5)
    assert (slate[len(top) :] == -1).all()


class OwnState(learners.ScoreLearner):
    """UCB1, written for one action, with a name that a slate might have wanted."""

    slate: int = 7

    def init(self, spec, key):
        return jnp.zeros((spec.arms, 2))

    def scores(self, state, obs):
        pulls = jnp.maximum(state[:, 0], 1)
        return jnp.where(state[:, 0] > 0, state[:, 1] / pulls + jnp.sqrt(2 * jnp.log(obs.t) / pulls), jnp.inf)

    def update(self, state, feedback):
        return state.at[feedback.action].add(jnp.array([1, feedback.reward]))


@pytest.mark.parametrize(
    ("env", "learner", "known"),
    [
        (envs.Delayed(envs.Sleeping(CASCADE), 2), OwnState(), lambda t: max(t - 2, 0)),
        (envs.Batched(envs.MultiplePlays(np.arange(12) - 8, 9, std=2), 5), learners.UCB1(), lambda t: t - t % 5),
    ],
    ids=["cascade, masked and delayed", "long slate in batches"],
)
def test_each_round_follows_from_what_was_revealed(env, learner, known):
    run, cascade = rolled(env, learner), env.spec.slate.ordered
    value = (lambda x: 1 - np.prod(1 - x)) if cascade else np.sum
    for t, (slate, means) in enumerate(zip(run.action, run.means.astype(float), strict=True)):
        available = np.ones(len(means), bool) if run.available is None else run.available[t]
        pulls, total = tallies(run, known(t))
        index = total / pulls.clip(1) + np.sqrt(2 * np.log(t + 1) / pulls.clip(1))
        assert_top(slate, np.where(pulls > 0, index, np.inf), available)
        shown = slate[slate >= 0]
        best = max(value(np.array(x)) for x in itertools.combinations(means[available], len(shown)))
        assert run.regret[t] == pytest.approx(best - value(means[shown]), abs=1e-6)
        assert (run.regret[t] == 0) == (best - value(means[shown]) < 1e-12)
        reach = run.rewards[t].argmax() + 1 if cascade and run.reward[t] else len(shown)
        assert run.seen[t].tolist() == [position < reach for position in range(len(slate))]
    np.testing.assert_allclose(
        run.reward, run.rewards.sum(axis=1, dtype=float), atol=2e-5
    )  # sums of up to 60, in float32
    assert not cascade or ((run.action == -1).any() and set(run.reward) == {0, 1})


def test_linucb_learns_from_every_arm_of_its_slate():
    run = rolled(envs.MultiplePlays(envs.Linear(6, 3, per_arm=True), 2, std=0.1), learners.LinUCB(), 40)
    gram, moment = np.eye(3), np.zeros(3)
    for x, slate, rewards in zip(run.features.astype(float), run.action, run.rewards, strict=True):
        inverse = np.linalg.inv(gram)
        assert_top(slate, x @ inverse @ moment + np.sqrt(((x @ inverse) * x).sum(axis=1)))
        gram, moment = gram + x[slate].T @ x[slate], moment + rewards @ x[slate]


def test_a_copy_per_context_counts_rounds_and_learns_its_own():
    run = rolled(envs.MultiplePlays(envs.Tabular([MEANS, MEANS[::-1]]), 2), OwnState())
    assert run.state.visits.tolist() == np.bincount(run.context).tolist()
    for context in range(2):
        pulls, total = tallies(run._replace(seen=run.seen & (run.context == context)[:, None]), None)
        assert run.state.states[context].T.tolist() == [pulls.tolist(), total.tolist()]


class Remembering(learners.Wrapper):
    """Written for one arm: it keeps the action in its memo, and counts the feedback that matches."""

    def init(self, spec, key):
        return super().init(spec, key), jnp.int32(0)

    def act(self, state, obs, noise):
        decision = super().act(state[0], obs, noise)
        return jb.Decision(decision.action, memo=10 * decision.action)

    def update(self, state, feedback):
        return super().update(state[0], feedback), state[1] + (feedback.memo == 10 * feedback.action)


def test_a_wrapper_for_one_arm_gets_each_revealed_arm_with_its_own_memo():
    run = rolled(CASCADE, Remembering(learners.GaussianThompson()))
    assert run.state[1] == run.seen.sum() > 150
    assert run.state[0].pulls.tolist() == tallies(run, None)[0].tolist()


def test_thompson_rounds_each_arms_reward_with_its_own_coin():
    state = rolled(Halves(jb.Slate(5)), learners.BetaThompson()).state
    assert (state.wins + state.losses == 120).all() and len(set(state.wins)) > 1


def test_uniform_lists_earn_their_value():
    result = jb.simulate(CASCADE, learners.Uniform(), horizon=2000, seeds=32, metrics=["pulls", "switches"])
    values = np.array([1 - np.prod(1 - np.array(x)) for x in itertools.combinations(MEANS, 3)])
    assert_matches(final(result, "reward") / 2000, values.mean())
    assert_matches(final(result) / 2000, values.max() - values.mean())
    assert_matches(final(result, "optimal") / 2000, 1 / 10)
    assert_matches(final(result, "switches") / 1999, 59 / 60)  # there are 60 ordered lists
    assert (final(result, "pulls").sum("arm") == 6000).all()


def test_metrics_trace_store_and_agent_agree(tmp_path):
    env, learner = envs.Sleeping(PLAYS, 0.6), learners.UCB1()
    options = {"seeds": 8, "metrics": ["pulls", "switches", "simple_regret", "error"], "record": [30, 60]}
    jb.simulate(env, learner, horizon=30, **options | {"record": [30]}, store=tmp_path)
    stored = jb.simulate(env, learner, horizon=60, **options, store=tmp_path).data
    assert stored.equals(jb.simulate(env, learner, horizon=60, **options).data)
    last, rows = stored.sel(seed=3, t=60), jb.trace(env, learner, horizon=60, seed=3)
    slates = [[arm for arm in row if arm >= 0] for row in rows[["action_0", "action_1"]].values.tolist()]
    pulls = np.bincount(np.concatenate(slates))
    assert last["pulls"].values.tolist() == pulls.tolist() and min(map(len, slates)) == 1
    assert last["switches"] == sum(set(a) != set(b) for a, b in itertools.pairwise(slates))
    assert (last["reward"], last["optimal"]) == (rows["reward"].sum(), (rows["regret"] == 0).sum())

    agent = jb.Agent(learner, env, seed=3)
    for slate, (_, row) in zip(slates, rows.iterrows(), strict=True):
        assert agent.act(available=row.filter(like="available").tolist()) == slate
        agent.update(row[["reward_0", "reward_1"]].tolist()[: len(slate)])
    assert agent.state.pulls.tolist() == pulls.tolist()
    assert pulls[agent.recommend()].tolist() == sorted(pulls)[:-3:-1]
    assert last["simple_regret"] == pytest.approx(1.05 - MEANS[agent.recommend()].sum(), abs=1e-6)
    assert stored["error"].equals(np.sign(stored["simple_regret"]))


def test_an_agent_learns_nothing_below_a_click():
    agent = jb.Agent(learners.UCB1(), CASCADE)
    slates = np.array([agent.act() for _ in range(3)])
    for wrong, message in [(1.0, "reward must be a list"), ([0] * 4, "each of the 3 arms"), ([2], r"in \[0, 1\]")]:
        with pytest.raises(ValueError, match=message):
            agent.update(wrong, t=1)
    agent.update([[0, 1, 0], [0], [None, 0, True]])
    seen = np.array([[1, 1, 0], [1, 0, 0], [0, 1, 1]], bool)
    assert agent.state.pulls.tolist() == np.bincount(slates[seen], minlength=5).tolist()
    assert agent.state.total.value.tolist() == np.bincount([slates[0, 1], slates[2, 2]], minlength=5).tolist()


class Fixed(jb.SlateLearner):
    arms: object
    chances: object = None

    def init(self, spec, key):
        return ()

    def act(self, state, obs, noise):
        return jb.Decision(self.arms, self.chances)

    def update(self, state, feedback):
        return state


def outcomes(env, slates, chances=None):
    runs = jax.vmap(lambda *fields: jb.rollout(env, Fixed(*fields), horizon=1))(np.array(slates), chances)
    return jax.tree.map(lambda x: np.asarray(x)[:, 0], runs)


def test_only_a_best_list_is_optimal_even_where_values_round_to_one():
    means = np.linspace(0.91, 0.99, 9)
    random = np.random.default_rng(0)
    regret = outcomes(envs.Cascade(means, 8), [np.arange(8), *(1 + random.permutation(8) for _ in range(30))]).regret
    assert regret[0] == pytest.approx(np.prod(1 - means[:8]) - np.prod(1 - means[1:]), rel=1e-4, abs=0)
    assert not regret[1:].any()


def test_an_invalid_slate_is_a_fault():
    env = envs.Sleeping(envs.MultiplePlays(MEANS, 3), [1, 1, 0, 0, 0])
    fair, wrong = [1, 1, 0, 0, 0], [0.5, 0.5, 0, 0, 0]
    cases = [([1, 0, -1], fair, None), ([1, 0, -1], wrong, "probabilities"), ([1, 2, -1], fair, "not available")]
    cases += [(slate, fair, "invalid slate") for slate in ([1, 1, -1], [1, -1, -1], [1, -1, 0], [1, 5, -1], [1, 0, -2])]
    slates, chances, messages = zip(*cases, strict=True)
    run = outcomes(env, slates, np.array(chances))
    assert run.regret[0] == 0 and np.isnan(run.regret[1:]).all()
    for index, message in enumerate(messages[1:], 1):
        with pytest.raises(ValueError, match=message):
            run._replace(fault=run.fault[index, None]).check()


class Examined(jb.Slate):
    """Each position is looked at with its own probability."""

    chances: tuple = (1.0, 0.5)

    def pay(self, rewards, key):
        return rewards * (jax.random.uniform(key, (2,)) < self.chances)

    def value(self, means):
        return (means * self.chances).sum()


class Page(jb.Environment):
    rules: object = jb.static(default=Examined(2))
    noises: int = jb.static(default=5)

    @property
    def spec(self):
        return jb.Spec(5, rewards=(0.0, 1.0), slate=self.rules)

    def round(self, state, t, key):
        return jb.Round(MEANS, jax.random.uniform(key, (self.noises,)) < MEANS)


class Halves(Page):
    def round(self, state, t, key):
        return jb.Round(jnp.full(5, 0.5), jnp.full(5, 0.5))


def test_where_positions_differ_the_order_counts():
    np.testing.assert_allclose(outcomes(Page(), [[1, 3], [3, 1], [0, 1]]).regret, [0, 0.075, 0.425], atol=1e-6)
    with pytest.raises(ValueError, match=r"override Slate\.regret"):
        jb.rollout(Page(Examined(2, (0.5, 1.0))), Fixed([3, 1]), horizon=1)


class Overvalued(Examined):
    def value(self, means):
        return means.sum()


@pytest.mark.parametrize(
    ("skip", "message"), [("means", "'independence'"), ("independence", "Overvalued.* gives them averaged")]
)
def test_check_env_finds_shared_noise_and_a_wrong_value(skip, message):
    with pytest.raises(AssertionError, match=message):
        testing.check_env(Page(Overvalued(2), noises=1), horizon=20, skip=["eager", skip])


class Reversed(learners.Wrapper, jb.SlateLearner):
    def act(self, state, obs, noise):
        decision = super().act(state, obs, noise)
        slate = decision.action
        return decision._replace(action=jnp.where(slate.min() >= 0, slate[::-1], slate))


def test_check_learner_takes_a_slate_learner():
    assert testing.check_learner(Reversed(learners.UCB1()), horizon=20, skip=["sweeps", "eager"]) is None


class Exploring(learners.Wrapper):
    def act(self, state, obs, noise):
        return jb.Decision(jnp.where(obs.t % 10 == 0, 0, super().act(state, obs, noise).action))


class Gumbel(learners.ScoreLearner):
    def scores(self, state, obs):
        return state.mean

    def act(self, state, obs, noise):
        return jb.Decision(sampling.argmax(state.mean, noise), jax.nn.softmax(state.mean))


class Stopping(learners.UCB1, jb.Identifier):
    def should_stop(self, state, spec, t):
        return t > 9


class Reacting(envs.Wrapper):
    def init(self, key):
        return jnp.zeros(5)

    def update(self, state, t, action, noise):
        return (jnp.arange(5) == action).astype(float)


@pytest.mark.parametrize(
    ("learner", "reason"),
    [
        (learners.EXP3(), "EXP3 cannot play Slate.size=2.: its action is not the unchanged result"),
        (Exploring(learners.UCB1()), "Exploring cannot play Slate.size=2.: its action"),
        (Gumbel(), "probabilities of drawing one arm"),
        (Stopping(), "looks for one best arm"),
        (Remembering(Fixed([0, 1])), "overrides act or update, give it the same `interaction`"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_learner_that_cannot_play_is_refused_before_anything_compiles(learner, reason):
    with compilations() as seen:
        with pytest.raises(ValueError, match=reason):
            jb.simulate(PLAYS, [learners.MOSS(), learner], horizon=10)
        with pytest.raises(ValueError, match=reason):
            jb.Agent(learner, PLAYS, horizon=10)
        with pytest.raises(ValueError, match=reason):
            jb.rollout(PLAYS, learner, horizon=10)
    assert not seen


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: envs.Cascade(MEANS, 6), "plays must be a whole number from 1 to 5, got 6"),
        (lambda: envs.Cascade([0.5, 1.5], 1), r"means\[1\] must be in \[0, 1\]"),
        (lambda: envs.MultiplePlays(envs.Linear(3, 2), 2), "give std="),
        (lambda: envs.MultiplePlays(MEANS, 2, std=-1), "std must be"),
        (lambda: envs.Cascade(PLAYS, 2), "plays one arm per round"),
        (lambda: jb.Agent(learners.UCB1(), jb.Spec(2, slate=jb.Slate(3))), "one size from 1 to the 2 arms"),
        (lambda: jb.rollout(envs.Bernoulli(MEANS), Fixed([0, 1]), horizon=1), "Fixed plays a Slate"),
        (lambda: jb.rollout(PLAYS, Fixed([0, 1, 2]), horizon=1), r"action must have shape \(2,\)"),
        (lambda: jb.trace(envs.Cascade(Reacting(envs.Bernoulli(MEANS)), 2), Fixed([0, 1]), horizon=1), "not react"),
        (lambda: CASCADE.update((), 1, 0, ((), None)), "must keep spec.interaction"),
        (
            lambda: jb.offline.simulate_log(PLAYS, learners.Uniform(), horizon=9),
            "env has the interaction Slate.size=2., but a log",
        ),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_log_cannot_evaluate_slates():
    log = jb.data.log(pd.DataFrame({"action": [0, 1], "reward": [0.0, 1.0], "propensity": [0.5, 0.5]}))
    with pytest.raises(ValueError, match=r"target has the interaction FirstClick.size=3., but a log"):
        jb.offline.evaluate(log, jb.Agent(learners.UCB1(), CASCADE))
    with pytest.raises(ValueError, match="Fixed plays a Slate"):
        jb.offline.replay(log, Fixed([0, 1]))


def test_the_gradient_of_regret_in_the_means_counts_the_pulls():
    def regret(means):
        run = jb.rollout(envs.MultiplePlays(means, 2, std=1), learners.UCB1(), horizon=30)
        return run.regret.sum(), run.action

    slopes, actions = jax.jit(jax.grad(regret, has_aux=True))(MEANS)
    np.testing.assert_allclose(slopes, [0, 30, 0, 30, 0] - np.bincount(np.ravel(actions)))


SCORERS = [
    learners.BetaThompson(),
    learners.DiscountedUCB(),
    learners.ExploreThenCommit(),
    learners.IMED(),
    learners.LinThompson(),
    learners.SlidingWindowUCB(),
    learners.UCBV(),
]


@pytest.mark.parametrize("learner", SCORERS, ids=lambda learner: type(learner).__name__)
def test_every_learner_that_scores_plays_a_slate_in_float64_with_strict_promotion(learner):
    env = envs.Sleeping(envs.Cascade(envs.Logistic(5, 2) if learner.reads == "features" else envs.Uniform(5), 3))
    with jax.enable_x64(), jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        run = jax.eval_shape(lambda: jb.rollout(env, learner, horizon=4))
    assert (run.action.shape, run.regret.dtype) == ((4, 3), np.float64)
