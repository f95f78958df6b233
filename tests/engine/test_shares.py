"""The horizon that each context's copy of a learner is tuned to."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners
from tests.support import history


class Told(learners.UCB1):
    """Reports the horizon that it was prepared for, as a real number and as a whole number."""

    real: float | None = None
    whole: int | None = None

    def prepare(self, spec, horizon):
        return self.replace(real=float(horizon), whole=horizon)

    def act(self, state, obs, noise):
        return super().act(state, obs, noise)._replace(memo=jnp.array([self.real, self.whole], float))

    def update(self, state, feedback):
        return state.add(feedback.action, feedback.memo[0] != self.real)

    def diagnostics(self, state, spec, t):
        return {"real": self.real}


def test_a_frequent_context_moves_to_the_rates_of_its_share():
    env = envs.Tabular(np.full((32, 2), 0.5), weights=[80, 12.5, *[0.25] * 30])
    learner = learners.PerContext(Told(), average=False)
    outcomes, last = history(env, learner, 3200)
    contexts, (real, whole) = outcomes.feedback.obs.context, outcomes.feedback.memo[1].T
    assert [real[contexts == context][-1] for context in range(3)] == [1600, 400, 100]  # of 2,560, 400 and 8 rounds
    assert (real[0], set(whole)) == (100, {100})
    assert not last.learner.states.total.value.any()  # `update` had the same settings as `act`
    reported = learner.prepare(env.spec, 3200).diagnostics(last.learner, env.spec, 3200)["real"].values
    assert reported[:3].tolist() == [1600, 400, 100]


def test_equally_likely_contexts_keep_an_equal_share():
    outcomes, _ = history(envs.Tabular(np.full((32, 2), 0.5)), Told(), 3200)
    assert set(outcomes.feedback.memo[1][:, 0]) == {100}


@pytest.mark.parametrize(("horizon", "share"), [(10_001, 101), (500, 30), (12, 12)])
def test_a_share_has_ten_rounds_per_arm_if_the_run_does(horizon, share):
    assert jb.Agent(Told(), jb.Spec(3, contexts=100), horizon=horizon).learner.learner.whole == share


class Buffered(learners.UCB1):
    size: int = jb.static(default=0)

    def prepare(self, spec, horizon):
        return self.replace(size=horizon)


class Roomy(Told):
    room: jb.Room = jb.derived()

    def __post_init__(self):
        self.set_fields(room=jb.Room.at_least(self.whole or 1))


def test_a_buffer_has_space_for_the_whole_run():
    spec = jb.Spec(2, contexts=10)
    assert learners.PerContext(Buffered()).prepare(spec, 1000).learner.size == 1000
    roomy = learners.PerContext(Roomy()).prepare(spec, 1000).learner
    assert (roomy.whole, roomy.room.size) == (100, 1024)
