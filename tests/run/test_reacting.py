"""Where the means depend on the learner's actions, runs are ranked by their reward."""

import jax
import jax.numpy as jnp
import pytest

import jaxbandit as jb
from jaxbandit.engine import dependence


class Practice(jb.Environment):
    """Arm 0 pays 0.5. Arm 1 pays 0.25 at first, and 1 once it has been played four times.

    In 20 rounds, arm 0 alone earns 10 with no regret. Arm 1 alone earns 17 with a regret of 1.
    """

    @property
    def spec(self):
        return jb.Spec(arms=2, rewards=(0.0, 1.0))

    def init(self, key):
        return 0

    def round(self, uses, t, key):
        means = jnp.array([0.5, jnp.where(uses < 4, 0.25, 1)])
        return jb.Round(means, means)

    def update(self, uses, t, action, key):
        return uses + action


class Coin(jb.learners.DistributionLearner):
    share: float = 0.5

    def __post_init__(self):
        jb.checks.probability("share", self.share)

    def probabilities(self, state, obs):
        return jnp.array([1 - self.share, self.share])


GRID, SIZE = {"share": [0.0, 1.0]}, {"horizon": 20, "seeds": 2}


def test_each_environment_is_tuned_by_its_own_variable():
    tuning = jb.tune({"reacts": Practice(), "plain": jb.envs.Bernoulli([1, 0])}, Coin(), GRID, **SIZE)
    assert tuning.best == {"reacts": {"share": 1.0}, "plain": {"share": 0.0}}
    assert tuning.result.config["tuned_by"] == {"reacts": "reward", "plain": "regret"}
    assert [line.split()[2] for line in repr(tuning).splitlines()[2:]] == ["17.0", "20.0"]


def test_tune_chooses_by_reward_and_refuses_regret():
    tuning = jb.tune(Practice(), Coin(), GRID, **SIZE)
    assert (tuning.best, tuning.summary()["mean"].item()) == ({"share": 1.0}, 17)
    assert repr(tuning).startswith("Tuning by reward")
    assert tuning.search.summary("regret")["mean"].tolist() == [0, 1]
    assert tuning.search.best().index.tolist() == [1.0]
    for variable in ("regret", "optimal"):
        with pytest.raises(ValueError, match=r"reacts.*'reward'"):
            jb.tune(Practice(), Coin(), GRID, variable=variable, **SIZE)


def test_files_and_stores_know_that_the_environment_reacts(tmp_path, monkeypatch):
    jb.sweep(Practice(), Coin(), GRID, store=tmp_path / "runs", **SIZE).save(tmp_path / "result.nc")
    monkeypatch.delattr(dependence, "_traced")  # a warm call must not look again
    reused = jb.sweep(Practice(), Coin(), GRID, store=tmp_path / "runs", **SIZE)
    for result in (reused, jb.load(tmp_path / "result.nc")):
        assert result.compare()["difference"].item() == 10 - 17
    stored = jb.load(tmp_path / "runs").values()
    assert sorted(result.summary()["mean"].item() for result in stored) == [10, 17]


def test_an_edit_that_makes_an_environment_react_is_noticed():
    weight = None

    @jax.jit
    def after(uses, action):
        return uses + 1 if weight is None else uses + weight * action

    class Edited(Practice):
        def update(self, uses, t, action, key):
            return after(uses, action)

    assert jb.simulate(Edited(), Coin(), **SIZE).final().name == "regret"
    weight = 1
    assert jb.simulate(Edited(), Coin(), **SIZE).final().name == "reward"


def test_optimize_raises_the_reward():
    """From a share of 0.1, the regret falls towards a share of 0, which earns 50. A share of 1 earns 97."""
    found = jb.optimize(Practice(), Coin(0.1), "share", horizon=100, steps=40, problems=4, learning_rate=0.5)
    assert found.learner.share > 0.9
    assert found.curve["reward"].iloc[-1] == pytest.approx(50 + 47 * found.learner.share, abs=1)
    assert found.plot().get_ylabel() == "Reward after 100 rounds"


def test_optimize_refuses_to_lower_the_regret():
    with pytest.raises(ValueError, match=r"reacts to the learner's actions.*variable='reward'"):
        jb.optimize(Practice(), Coin(0.1), "share", horizon=100, variable="regret")


def test_optimize_refuses_a_learner_that_stops():
    class Stops(Coin, jb.Identifier):
        def should_stop(self, state, spec, t):
            return state.pulls[0] >= 3

    with pytest.raises(ValueError, match=r"stopping rule.*'stopping_time'"):
        jb.optimize(jb.envs.Bernoulli([0.1, 0.9]), Stops(), "share", horizon=20)
