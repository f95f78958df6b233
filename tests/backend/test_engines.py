"""The choice of engine, JAX's own settings, and code that must neither hang nor go stale on either engine."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from jax import lax

import jaxbandit as jb
from jaxbandit import envs, learners
from jaxbandit.core.fusion import jitted
from tests.support import compilations, final

pytestmark = pytest.mark.modes

COINS, SURE = envs.Bernoulli([0.1, 0.5, 0.9]), envs.Bernoulli([0, 1])
LOG = jb.data.log(pd.DataFrame({"action": [0, 1] * 50, "reward": [0, 1] * 50}), propensity=0.5)


@pytest.fixture(params=["tuned", "plain"])
def engine(request, monkeypatch):
    monkeypatch.setenv("JAXBANDIT_ENGINE", request.param)
    return request.param


def in_child(code, **environment):
    command = [sys.executable, "-c", f"import sys, warnings, jax, jaxbandit as jb\n{code}"]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_the_engine_is_named_in_the_result(engine, monkeypatch):
    assert jb.simulate(SURE, learners.UCB1(), horizon=10, seeds=2).config["engine"] == engine
    monkeypatch.setenv("JAXBANDIT_ENGINE", "plane")
    with pytest.raises(ValueError, match=r"JAXBANDIT_ENGINE must be one of .* Did you mean 'plain'"):
        jb.simulate(SURE, learners.UCB1(), horizon=10)


TWO_CALLS = """
with warnings.catch_warnings(record=True) as warned:
    warnings.simplefilter("always")
    for pulls in (1, 3):
        result = jb.simulate(jb.envs.Bernoulli([0, 1]), jb.learners.ExploreThenCommit(pulls), horizon=10, seeds=1)
        print(result.config["engine"], result.final().item())
print(sum("plain engine" in str(each.message) for each in warned), "jaxbandit.backend.lanes" in sys.modules)
"""


def test_the_plain_engine_loads_nothing_of_the_tuned_one():
    assert in_child(TWO_CALLS, JAXBANDIT_ENGINE="plain") == ["plain", "1.0", "plain", "3.0", "0", "False"]


@pytest.mark.parametrize(
    "change",
    [
        "sys.modules['jax.experimental.xla_metadata'] = None",
        "import jax.extend.core as core; core.jaxpr_as_fun = None",
    ],
)
def test_a_jax_that_lacks_something_gives_the_plain_engine_and_one_warning(change):
    assert in_child(change + TWO_CALLS, JAXBANDIT_ENGINE="tuned")[:5] == ["plain", "1.0", "plain", "3.0", "1"]


def test_a_loop_runs_only_for_the_runs_whose_branch_holds_it(engine):
    class Guarded(learners.UCB1):
        def update(self, state, feedback):
            r = feedback.reward
            four = lax.cond(r > 0, lambda: lax.while_loop(lambda x: x < 4, lambda x: x + r, 0.0), lambda: 4.0)
            return state.add(feedback.action, r * four / 4)

    for run in (lambda x: jb.simulate(COINS, x, horizon=50, seeds=16), lambda x: jb.offline.replay(LOG, x, seeds=4)):
        assert run({"x": Guarded()}).data.equals(run({"x": learners.UCB1()}).data)


def test_a_loop_with_a_float_test_ends(engine):
    """Its test sits on the edge of rounding in some round, where two copies of it can disagree."""

    class Newton(learners.TsallisINF):
        def probabilities(self, state, obs):
            lags = (state.value.max() - state.value + state.error) / jnp.sqrt(obs.t.astype(float))
            lags -= lags.min()

            def step(roots):
                total = (roots**2).sum()
                return 1 / (lags + 1 / roots.max() + total * (jnp.sqrt(total) - 1) / (roots**3).sum())

            roots = lax.while_loop(lambda roots: (roots**2).sum() > 1 + 2e-6, step, 1 / (lags + 1))
            return roots**2 / (roots**2).sum()

    result = jb.simulate(envs.Bernoulli([0, 1e-6]), Newton(), horizon=100_000, seeds=[2], record=1)
    assert 0 < final(result).item() < 0.1


def test_an_edit_reaches_every_entry_point(engine, monkeypatch):
    class FromOutside(learners.ScoreLearner):
        def scores(self, state, obs):
            return jnp.arange(2) == int(os.environ["CHOSEN_ARM"])

    for arm in (0, 1):
        monkeypatch.setenv("CHOSEN_ARM", str(arm))
        agent = jb.Agent(FromOutside(), SURE)
        assert [
            final(jb.simulate(SURE, FromOutside(), horizon=1, seeds=1), "reward").item(),
            jb.rollout(SURE, FromOutside(), horizon=1).reward.item(),
            jb.trace(SURE, FromOutside(), horizon=1).reward.item(),
            jb.offline.replay(LOG, FromOutside(), seeds=1).data["mean_reward"].item(),
            jb.offline.evaluate(LOG, agent).loc["ips", "value"],
            agent.act(),
        ] == [arm] * 6


def test_a_repeated_rollout_compiles_nothing_and_sees_an_array_that_was_edited_in_place():
    prior = np.array([0.0, 1.0], np.float32)

    class Follows(learners.ScoreLearner):
        def scores(self, state, obs):
            return jnp.asarray(prior)

    assert jb.rollout(SURE, Follows(), horizon=2).action.tolist() == [1, 1]
    other = envs.Bernoulli([1, 0])
    with compilations() as seen:
        run = jb.rollout(other, Follows(), horizon=2, seed=5)
    assert not seen and run.regret.tolist() == [1, 1]
    prior[0] = 2
    assert jb.rollout(SURE, Follows(), horizon=2).action.tolist() == [0, 0]


def test_a_rollout_gives_the_gradient_of_a_value_in_a_closure():
    def reward(scale):
        class Pays(jb.Environment):
            spec = jb.Spec(arms=2)

            def round(self, state, t, key):
                return jb.Round(jnp.full(2, scale), jnp.full(2, scale))

        return jb.rollout(Pays(), learners.Uniform(), horizon=3).reward.sum()

    assert (reward(0.5), jax.grad(reward)(0.5)) == (1.5, 3)


OUTSIDE = {"sign": 1}


def signed(x):
    return OUTSIDE["sign"] * x


class Signs(jb.Component):
    def of(self, x):
        return signed(x)


@jitted
def asking(owner, x):
    """One of the library's helpers, whose arguments can hold a user's code."""
    return getattr(owner, "interaction", owner).of(x)


class SignedRules(jb.Interaction, Signs):
    pass


HIDDEN = {
    "jit": jax.jit(signed),
    "inlined jit": jax.jit(signed, inline=True),
    "cond": lambda x: lax.cond(x[0] == 0, signed, signed, x),
    "piecewise": lambda x: jnp.piecewise(x, [x >= 0], [signed]),
    "a helper's argument": lambda x: asking(Signs(), x),
    "a helper's spec": lambda x: asking(jb.Spec(2, interaction=SignedRules()), x),
    "both ways": lambda x: 0 * signed(x) + HIDDEN["inlined jit"](x),
}


@pytest.mark.parametrize("way", HIDDEN)
def test_an_edit_behind_one_of_jaxs_caches_takes_effect(way, monkeypatch):
    class Calls(learners.ScoreLearner):
        def scores(self, state, obs):
            return HIDDEN[way](jnp.arange(2.0))

    for sign in (1, 1, -1):
        monkeypatch.setitem(OUTSIDE, "sign", sign)
        assert final(jb.simulate(SURE, Calls(), horizon=1, seeds=1)).item() == (sign < 0)
        assert jb.rollout(SURE, Calls(), horizon=1).regret.item() == (sign < 0)


def test_an_edit_behind_a_patched_built_in_class_takes_effect(monkeypatch):
    monkeypatch.setattr(learners.IndexLearner, "scores", lambda *_: HIDDEN["jit"](jnp.arange(2.0)))
    for sign in (1, -1):
        monkeypatch.setitem(OUTSIDE, "sign", sign)
        assert jb.rollout(SURE, learners.UCB1(), horizon=1).regret.item() == (sign < 0)


def test_a_helper_of_the_library_is_not_traced_again_for_a_users_learner(engine):
    traces = []
    helper = jitted(lambda x: traces.append(x) or x)

    class Calls(learners.ScoreLearner):
        def scores(self, state, obs):
            return helper(jnp.arange(2.0))

    for _ in range(2):
        jb.simulate(SURE, Calls(), horizon=1, seeds=1)
    assert len(traces) == 1


def test_an_agent_keeps_the_precision_that_it_was_made_with():
    agents = [jb.train(SURE, learners.EXP3(0.1), horizon=3)]
    with jax.enable_x64():
        agents.append(jb.train(SURE, learners.EXP3(0.1), horizon=3))
    for wide in (True, False):
        with jax.enable_x64(wide):
            for agent in agents:
                agent.update(agent.act())
    assert [(agent.t, agent.state.value.dtype) for agent in agents] == [(5, np.float32), (5, np.float64)]


def test_reading_the_state_differs_from_reading_what_it_started_as(engine):
    class Reads(learners.ScoreLearner):
        live: bool = jb.static()
        start: object = (1.0, 0.0)

        def init(self, spec, key):
            return self.start

        def scores(self, state, obs):
            return state if self.live else self.start

        def update(self, state, feedback):
            return state[::-1]

    assert [final(jb.simulate(SURE, Reads(live), horizon=4, seeds=1)).item() for live in (True, False)] == [2, 4]


def test_a_callback_is_never_taken_from_an_earlier_call(engine):
    class Asks(learners.ScoreLearner):
        ask: object

        def scores(self, state, obs):
            return jax.pure_callback(self.ask, state.mean, obs.t, vmap_method="sequential")

    for arm in (0, 1):
        asks = Asks(lambda t, arm=arm: np.eye(2, dtype=np.float32)[arm])
        assert final(jb.simulate(SURE, asks, horizon=3, seeds=1), "reward").item() == 3 * arm


def test_the_same_code_under_another_name_compiles_nothing_and_leaves_the_users_caches(engine):
    traces, own = [], jax.jit(lambda x: traces.append(x) or x)
    own(1)
    jb.simulate(COINS, learners.UCB1(), horizon=5, seeds=2)
    with compilations() as seen:
        jb.simulate(COINS, type("Renamed", (learners.UCB1,), {})(), horizon=5, seeds=2)
        own(1)
    assert (len(seen), len(traces)) == (0, 1)


def test_float64_is_used_throughout(engine):
    class Narrow(learners.UCB1):
        def init(self, spec, key):
            return jnp.zeros(spec.arms, jnp.float32)

        def scores(self, state, obs):
            return state

        def update(self, state, feedback):
            return state + feedback.reward

    with jax.enable_x64():
        env = envs.Gaussian([1e4, 1e4 + 1e-4], std=0)
        result = jb.simulate(env, learners.ExploreThenCommit(7), horizon=100, seeds=2, keep_state=True)
        rounds = jb.trace(env, learners.ExploreThenCommit(7), horizon=100)
        assert jb.train(SURE, Narrow(), horizon=3).state.dtype == np.float32
    np.testing.assert_allclose([*final(result), rounds.regret.sum()], 7e-4, rtol=1e-7)
    assert (result.state.total.value.dtype, result.config["precision"]) == (np.float64, "float64")


def test_with_jit_disabled_a_learner_sees_values():
    seen = []

    class Watched(learners.UCB1):
        def update(self, state, feedback):
            seen.append(float(feedback.reward))
            return super().update(state, feedback)

    options = {"horizon": 6, "seeds": 2, "metrics": ["pulls"]}
    with jax.disable_jit(), jax.debug_nans():
        slow = jb.simulate(COINS, Watched(), **options)
        rewards = jb.rollout(COINS, Watched(), horizon=6).reward, jb.trace(COINS, Watched(), horizon=6).reward
    assert slow.data.equals(jb.simulate(COINS, learners.UCB1(), **options).data)
    assert seen[-6:] == rewards[0].tolist() == rewards[1].tolist() == np.diff(slow.data.reward[0], prepend=0).tolist()


def test_strict_promotion_reaches_a_users_code_and_suits_every_entry_point(engine):
    class Loose(learners.IndexLearner):
        def index(self, arms, t):
            return arms.mean / arms.pulls

    env, metrics = envs.Delayed(envs.Sleeping(COINS), 2), ["pulls", "switches", "error"]
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"), jax.debug_nans():
        strict = jb.simulate(env, learners.UCB1(), horizon=70, seeds=2, metrics=metrics)
        rewards = [run(env, learners.UCB1(), horizon=70).reward.sum() for run in (jb.rollout, jb.trace)]
        jb.offline.replay(LOG, learners.UCB1(), seeds=2)
        jb.offline.evaluate(LOG, jb.train(SURE, learners.EpsilonGreedy(), horizon=9))
        with pytest.raises(ValueError, match="implicit dtype promotion"):
            jb.simulate(env, Loose(), horizon=5)
    assert rewards == [final(strict, "reward")[0]] * 2


def test_debug_print_shows_each_round(engine, capsys):
    class Talks(learners.ExploreThenCommit):
        def update(self, state, feedback):
            jax.debug.print("{} {}", feedback.obs.t, state.pulls.sum())
            return super().update(state, feedback)

    jb.simulate(SURE, Talks(), horizon=3, seeds=1)
    jax.effects_barrier()
    assert capsys.readouterr().out.splitlines() == ["1 0", "2 1", "3 2"]
