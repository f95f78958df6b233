"""Rounds on a packed state: one row of each table, many rows at once, and calls that fail."""

import copy
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxbandit as jb
from jaxbandit import learners
from jaxbandit.agent import packed_steps
from jaxbandit.agent.packing import packing_of
from jaxbandit.backend import inline, one_row, programs
from jaxbandit.backend.engines import Context

CONTEXTS = 300
IS_TUNED = Context.current().engine.name == "tuned"
RANDOM = np.random.default_rng(0)


class Tables(jb.Learner):
    """Plays the largest entry of `own + shared[0]`. A reward of 9 spoils its row of `own`."""

    reads = "context"

    def init(self, spec, key):
        return {"own": jnp.zeros((spec.contexts, spec.arms)), "shared": jnp.zeros((spec.contexts, spec.arms))}

    def act(self, state, obs, noise):
        return jb.Decision((state["own"][obs.context] + state["shared"][0]).argmax())

    def update(self, state, feedback):
        place, reward = (feedback.obs.context, feedback.action), feedback.reward
        own = state["own"].at[place].add(jnp.where(reward == 9, jnp.nan, reward))
        return {"own": own, "shared": state["shared"].at[place].add(reward / 4)}


@pytest.fixture
def compilations(monkeypatch):
    """For each step that is compiled, the size of its largest argument."""
    sizes, compiled = [], programs.compiled

    def noted(function, *args, **options):
        found = compiled(function, *args, **options)
        sizes.append(max(np.size(leaf) for leaf in jax.tree.leaves(args)))
        return found

    monkeypatch.setattr(programs, "compiled", noted)
    return sizes


def test_tables_agree_with_numpy_and_no_failure_or_later_round_changes_a_state(monkeypatch):
    agent, own, shared = jb.Agent(Tables(), jb.Spec(3, contexts=CONTEXTS)), *np.zeros((2, CONTEXTS, 3))
    contexts, rewards = RANDOM.choice([0, 7, CONTEXTS - 1], 30), RANDOM.integers(-3, 3, 30)
    for t, (context, reward) in enumerate(zip(contexts, rewards, strict=True)):
        arm = agent.act(context)
        assert arm == (own[context] + shared[0]).argmax()
        if t == 15:
            read, twin, then = agent.state, copy.copy(agent), own.copy()
        agent.update(reward)
        own[context, arm] += reward
        shared[context, arm] += reward / 4
    assert len(agent._live.state.parts.tables) == IS_TUNED
    assert agent.act_many([7, 8, 0]) == (own[[7, 8, 0]] + shared[0]).argmax(axis=1).tolist()

    with pytest.raises(ValueError, match=r"round 32: .*NaN"):
        agent.update([1, 9, 1])
    call = packed_steps.PackedSteps.call

    def interrupted(*args):
        call(*args)
        raise KeyboardInterrupt

    monkeypatch.setattr(packed_steps.PackedSteps, "call", interrupted)
    for step in (lambda: agent.update(1, t=31), lambda: agent.act(0), lambda: agent.act_many([0])):
        with pytest.raises(KeyboardInterrupt):
            step()
    assert (agent.t, agent.waiting) == (33, [31, 32, 33])
    np.testing.assert_array_equal([agent.state["own"], agent.state["shared"]], [own, shared])
    np.testing.assert_array_equal([read["own"], twin.state["own"]], [then, then])
    assert (then != own).any() and agent.state["own"].devices() <= set(jax.devices())


def test_an_agent_outlives_a_state_that_the_user_deletes_and_pickles_all_its_64_bits():
    with jax.enable_x64(True):
        agent = jb.Agent(Tables(), jb.Spec(3, contexts=CONTEXTS))
    agent.act(7)
    agent.update(0.1)
    agent.act_many([7, 7])
    twin = pickle.loads(pickle.dumps(agent))
    jax.tree.map(lambda table: table.delete(), agent.state)  # as donating it to a jitted function does
    for each in (agent, twin):
        each.update([0.1, 0.1])
        assert np.asarray(each.state["own"])[7].tolist() == [0.1 + 0.1 + 0.1, 0, 0]


def test_a_new_agent_sees_an_edit_inside_a_jitted_helper():
    best = [0]
    helper = jax.jit(lambda t: t * 0 + best[0])

    class Edited(learners.Uniform):
        def act(self, state, obs, noise):
            return jb.Decision(helper(obs.t))

    for best[0] in (0, 1):
        assert jb.Agent(Edited(), jb.Spec(2)).act() == best[0]


def test_a_nan_in_another_row_of_the_first_state_is_reported():
    class Spoilt(Tables):
        def init(self, spec, key):
            state = super().init(spec, key)
            return state | {"own": state["own"].at[5].set(jnp.nan)}

    agent = jb.Agent(Spoilt(), jb.Spec(3, contexts=CONTEXTS))
    agent.act(0)
    with pytest.raises(ValueError, match="NaN"):
        agent.update(1.0)


@pytest.mark.skipif(not IS_TUNED, reason="only the tuned engine reads traces")
@pytest.mark.parametrize("learner", [learners.GaussianThompson(), learners.PACBayes()])
def test_a_round_is_given_no_other_context(learner, compilations):
    agent = jb.Agent(learner, jb.Spec(3, contexts=100_000), horizon=10**7)
    compilations.clear()
    for context in (99_999, 5, 5):
        assert agent.probabilities(context, draws=10).sum() == pytest.approx(1)
        agent.act(context)
        agent.update(1.0)
    assert len(compilations) <= 3 and max(compilations) < 100
    assert np.asarray(agent.state.visits)[[4, 5, 99_999]].tolist() == [0, 2, 1]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, i: (x, x[i + 1]),
        lambda x, i: (x, x[0, i]),
        lambda x, i: (x, x[jnp.stack([i, 0])]),
        lambda x, i: (x, x[i.astype(jnp.int8)]),
        lambda x, i: (x, x[jnp.where(i < 1, 2, i)]),
        lambda x, i: (x, jax.lax.dynamic_slice_in_dim(x, i, 2)),
        lambda x, i: (x, x),
        lambda x, i: (x.at[0, i].set(1), 0),
        lambda x, i: (x.at[i].set(1) * 2, 0),
        lambda x, i: (jax.lax.dynamic_update_slice_in_dim(x, jnp.ones((2, 4)), i, 0), 0),
        lambda x, i: (jnp.zeros(x.shape), 0),
    ],
)
def test_any_use_of_another_row_is_found(function):
    def step(tables, index):
        table, other = function(tables[0], index)
        return {0: table}, other

    with pytest.raises(one_row.OtherRowsError):
        jax.eval_shape(lambda row, index: one_row.applied(step, {0: row}, 4, index), np.zeros(4), np.int32(0))


@pytest.mark.skipif(not IS_TUNED, reason="only the tuned engine reads traces")
def test_an_index_that_also_chooses_a_column_still_does():
    def step(tables, index):
        return {0: tables[0].at[index, index].add(10)}, tables[0][index, jnp.stack([index, 0])]

    rows, read = jax.jit(lambda row, index: one_row.applied(step, {0: row}, 4, index))(np.arange(4.0) + 1, 2)
    assert (rows[0].tolist(), read.tolist()) == ([1, 2, 13, 4], [3, 1])


@pytest.mark.skipif(not IS_TUNED, reason="only the tuned engine has a device of its own")
def test_a_step_with_only_numpy_arguments_runs_on_the_inline_device():
    device, one = inline.device(0), np.int32(1)
    assert device not in jax.devices()
    assert programs.compiled(lambda x: x + 1, one, owners={}, device=device)(one).devices() == {device}


def test_packing_keeps_every_bit():
    tree = {
        "flags": np.array([True, False, True]),
        "half": np.array([[1.5, -0.0, np.inf]], jnp.bfloat16),
        "key": jax.random.key(3),
        "none": np.zeros((0, 2), np.float32),
        "tiny": np.array([1e-45, np.nan], np.float32),
        "whole": np.array(-7, np.int8),
    }

    def bits(tree):
        return [np.asarray(x).tobytes() for x in (tree | {"key": jax.random.key_data(tree["key"])}).values()]

    packing = packing_of(tree)
    words = np.frombuffer(data := packing.to_bytes(tree), np.int32)
    unpacked, again = jax.jit(lambda x: (packing.from_words(x), packing.to_words(packing.from_words(x))))(words)
    assert bits(unpacked) == bits(packing.from_bytes(data)) == bits(tree)
    assert np.concatenate(again).tobytes() == data and packing.size == 8


@pytest.mark.parametrize(
    ("learner", "spec", "reward"),
    [
        (learners.LinThompson(), jb.Spec(4, features=3, masked=True), 1.0),
        (learners.UCB1(), jb.Spec(4, contexts=CONTEXTS, masked=True, slate=jb.Slate(2)), [1.0]),
    ],
)
def test_many_rows_are_the_same_rounds_as_one_at_a_time(learner, spec, reward, tmp_path):
    one = jb.Agent(learner, spec)
    many = copy.copy(one)
    for count in (5, 20):  # the second needs two calls, and the rewards of the first
        rows = {"available": np.eye(4, dtype=bool)[RANDOM.integers(4, size=count)] | (RANDOM.random((count, 4)) < 0.4)}
        rows |= (
            {"context": RANDOM.integers(3, size=count)} if spec.contexts else {"features": RANDOM.random((count, 3))}
        )
        actions = [one.act(**{name: x[row] for name, x in rows.items()}) for row in range(count)]
        assert many.act_many(**rows) == actions
        for agent in (one, many):
            agent.cancel(agent.t - 1)
            agent.update([reward] * 3, t=[agent.t, agent.t - 4, agent.t - 2])
    many.save(tmp_path / "agent.npz")
    assert many.waiting == one.waiting == jb.Agent.load(tmp_path / "agent.npz").waiting
    assert many.record.pulls.tolist() == one.record.pulls.tolist()
    jax.tree.map(np.testing.assert_array_equal, many.state, one.state)


def test_a_reward_too_large_for_a_float_is_refused():
    agent = jb.Agent(learners.Uniform(), jb.Spec(3, rewards=(0, 1)))
    agent.act()
    with pytest.raises(ValueError, match=r"reward must be in \[0, 1\], got 1000"):
        agent.update(10**400)
    assert agent.waiting == [1]


def test_rows_need_no_side_information():
    one = jb.Agent(learners.Uniform(), jb.Spec(3))
    assert copy.copy(one).act_many(rows=20) == [one.act() for _ in range(20)]


def test_any_numbers_of_rows_need_three_compilations(compilations):
    agent = jb.Agent(learners.Uniform(), jb.Spec(3, masked=True))
    compilations.clear()
    played = np.zeros(3)
    for count in (0, 1, 17, 33, 129, 300, 1024, 2100):
        arms = RANDOM.integers(3, size=count)
        assert agent.act_many(available=np.eye(3)[arms]) == arms.tolist()
        played += np.bincount(arms, minlength=3)
    assert len(compilations) == 3
    assert agent.waiting == list(range(1, 3605)) and agent.record.pulls.tolist() == played.tolist()


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"context": None}, ValueError, "context is needed"),
        ({"context": 1}, TypeError, "context must be a sequence with one entry per row, got 1"),
        ({"context": np.array([0, 2])}, ValueError, r"context\[1\] must be a whole number from 0 to 1, got 2"),
        ({"context": np.array([0, -1])}, ValueError, r"context\[1\] must be a whole number"),
        ({"context": [0, 0.5]}, ValueError, r"context\[1\] must be a whole number"),
        ({"context": [0, 1, 1]}, ValueError, r"same number of rows, got \[3, 2\]"),
        ({"rows": 3}, ValueError, r"same number of rows, got \[3, 2, 2\]"),
        ({"rows": -1}, ValueError, "rows must be a whole number"),
        ({"features": [1, 0]}, ValueError, r"features must have shape \(rows, features\)"),
        ({"features": [[1, 0], [0, np.nan]]}, ValueError, r"features\[1, 1\] must be finite"),
        ({"features": [[1, 0], [1e39, 0]]}, ValueError, r"features\[1, 0\] must be finite"),
        ({"available": [[1, 1, 1], [0, 2, 0]]}, ValueError, "only 0 and 1"),
        ({"available": [[1, 1, 1], [0, 0, 0]]}, ValueError, "row 1 has none"),
    ],
)
def test_one_bad_row_refuses_them_all(given, error, message):
    agent = jb.Agent(learners.UCB1(), jb.Spec(3, contexts=2, features=2, masked=True))
    with pytest.raises(error, match=message):
        agent.act_many(**{"context": [0, 1], "available": np.ones((2, 3))} | given)
    assert (agent.t, agent.waiting) == (0, [])


def test_what_else_many_rows_refuse():
    class Strays(learners.Uniform):
        def act(self, state, obs, noise):
            return jb.Decision(jnp.int32(0))

    agent = jb.Agent(Strays(), jb.Spec(2, masked=True))
    with pytest.raises(ValueError, match=r"round 3: .*not available"):
        agent.act_many(available=[[1, 1], [1, 0], [0, 1], [0, 1]])
    assert agent.t == 0
    with pytest.raises(ValueError, match="or a number of rows="):
        jb.Agent(learners.UCB1(), jb.Spec(2)).act_many()
    with pytest.raises(ValueError, match=r"must not change.*features\[1, 0\] was 1 and is 2"):
        jb.Agent(learners.LinUCB(), jb.Spec(2, features=2, constant=True)).act_many(features=[[1, 0], [2, 0]])


def test_rows_name_their_contexts_as_the_log_did():
    table = pd.DataFrame({"device": ["phone", "desk"] * 40, "action": [0, 0, 1, 1] * 20, "reward": [1, 0, 0, 1] * 20})
    agent = jb.train(jb.data.log(table, context="device", propensity=0.5), learners.EpsilonGreedy(0.0))
    for rows in (["phone", "desk", "phone"], table["device"][:3], table[:3]):
        assert agent.act_many(context=rows) == [0, 1, 0]
    with pytest.raises(ValueError, match="got 'watch'"):
        agent.act_many(context=["phone", "watch"])
