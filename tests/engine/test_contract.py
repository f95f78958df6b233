"""The usual mistakes get a message with the user's own file and line."""

import inspect
import math
import random
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners, testing
from jaxbandit.backend.programs import Program
from jaxbandit.engine.frozen_draws import frozen_draws
from jaxbandit.engine.mistakes import user_errors
from jaxbandit.engine.setup import as_arrays, prepared

COINS = envs.Bernoulli([0.2, 0.5, 0.8])


class Mistaken(learners.IndexLearner):
    rule: object
    window: int = 2

    def index(self, arms, t):
        return self.rule(self, arms.mean, t)


IN_A_LINE = {
    "if": (lambda self, x, t: x if t > 3 else -x, r"a Python `if`.*jnp\.where"),
    "if on a field": (lambda self, x, t: x * max(self.window, 1), r"`max` tests a traced value.*static"),
    "numpy": (lambda self, x, t: x + np.log(t), r"NumPy was given a traced value.*jnp\.log"),
    "math": (lambda self, x, t: x + math.log(t), r"`math`.*jnp\.log"),
    "item": (lambda self, x, t: x + t.item(), r"\.item\(\) was given"),
    "shape": (lambda self, x, t: x + jnp.zeros(self.window).sum(), "a shape or a count.*static"),
    "arange": (lambda self, x, t: x + jnp.arange(self.window).sum(), "a shape or a count.*static"),
    "range": (lambda self, x, t: x + len(range(self.window)), "a shape or a count.*static"),
    "slice": (lambda self, x, t: x + x[: self.window].sum(), r"in place of x\[:n\]"),
    "mask": (lambda self, x, t: x + x[x > 0].sum(), "Boolean index"),
    "in place": (lambda self, x, t: x.__setitem__(0, 1), r"x\.at\[i\]"),
    "broadcast": (lambda self, x, t: x + jnp.ones(2), r"do not fit together.*\(3,\), \(2,\)"),
}
ENTRIES = {
    "simulate": lambda learner: jb.simulate(COINS, learner, horizon=5),
    "trace": lambda learner: jb.trace(COINS, learner, horizon=5),
    "check_learner": lambda learner: testing.check_learner(learner, COINS),
    "Agent": lambda learner: jb.Agent(learner, COINS).act(),
}


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("mistake", IN_A_LINE)
def test_a_mistake_in_a_line(mistake, entry):
    rule, meaning = IN_A_LINE[mistake]
    place = re.escape(f"{__file__}, line {rule.__code__.co_firstlineno}")
    with pytest.raises(TypeError, match=rf"^{place}, in <lambda>: .*{meaning}") as caught:
        ENTRIES[entry](Mistaken(rule))
    assert str(caught.value).count(__file__) == 1
    assert str(caught.value).endswith(inspect.getsource(rule).strip())


class Averages(learners.UCB1):
    def update(self, state, feedback):
        return state._replace(pulls=state.pulls * 0.9)


class Remembers(learners.UCB1):
    def update(self, state, feedback):
        self.last = feedback.reward


class Forgets(learners.UCB1):
    def update(self, state, feedback):
        state.add(feedback.action, feedback.reward)


class OneNumber(learners.IndexLearner):
    def index(self, arms, t):
        return arms.mean.max()


class TwoArms(learners.DistributionLearner):
    def init(self, spec, key):
        return ()

    def probabilities(self, state, obs):
        return jnp.ones(2) / 2


@pytest.mark.parametrize(
    ("learner", "method", "error", "meaning"),
    [
        (Averages(), "update", TypeError, r"Averages.update changed state.pulls from int32\[3\] to float32\[3\]"),
        (Forgets(), "update", TypeError, "Forgets.update must return a state of the same structure"),
        (OneNumber(), "index", ValueError, r"OneNumber.index must return one number for each arm"),
        (TwoArms(), "probabilities", ValueError, r"TwoArms.probabilities.* must have shape \(3,\), got shape \(2,\)"),
    ],
)
@pytest.mark.parametrize("entry", ["simulate", "check_learner"])
def test_a_mistake_in_a_result(learner, method, error, meaning, entry):
    place = re.escape(f"{__file__}, line {getattr(learner, method).__code__.co_firstlineno}")
    with pytest.raises(error, match=rf"^{place}\b.*{meaning}"):
        ENTRIES[entry](learner)


@pytest.mark.parametrize("learner", [Averages(), Forgets()], ids=repr)
def test_a_state_that_changes_is_refused_with_one_copy_a_context_too(learner):
    agent = jb.Agent(learner, jb.Spec(2, contexts=2))
    agent.act(context=1)
    with pytest.raises(TypeError, match=rf"{type(learner).__name__}.update (changed state.pulls|must return a state)"):
        agent.update(1)


def test_assigning_to_self():
    with pytest.raises(TypeError, match=r"in Remembers.update: a method assigns to `self`"):
        jb.trace(COINS, Remembers(), horizon=5)


def test_an_environment_is_named_through_its_wrappers():
    class Short(jb.Environment):
        spec = jb.Spec(3)

        def round(self, state, t, noise):
            return jb.Round(jnp.zeros(3), jnp.zeros(2))

    with pytest.raises(ValueError, match=r"line \d+: Short.round: rewards must have shape \(3,\), got shape \(2,\)"):
        jb.simulate(envs.Delayed(envs.Sleeping(Short()), 2), learners.UCB1(), horizon=5)


class Reads(jb.Metric):
    rule: object

    def update(self, state, step):
        return self.rule(step)


@pytest.mark.parametrize(
    ("rule", "meaning"),
    [
        (lambda step: step.probabilities[step.action], "step.probabilities is None if the learner reports no"),
        (lambda step: jnp.log(step.probabilities), "step.probabilities is None"),
        (lambda step: step.obs.features.sum(), "step.obs.features is None if the environment has no features"),
        (lambda step: step.rewards[0], "^'NoneType' object is not subscriptable"),
    ],
)
def test_reading_a_field_that_is_none(rule, meaning):
    with pytest.raises(TypeError, match=meaning):
        jb.simulate(COINS, learners.BetaThompson(), horizon=5, metrics=[Reads(rule)])


@pytest.mark.parametrize(("draw", "name"), [(np.random.normal, "np.random"), (random.random, "random")])
def test_a_draw_from_a_global_generator_gives_a_warning(draw, name):
    learner = Mistaken(lambda self, x, t: x + draw())
    with pytest.warns(UserWarning, match=rf"Mistaken.* used `{name}` while JAX traced it.*`key`") as caught:
        Program.of(as_arrays(prepared(learner, COINS, 5)))
    assert [warning.filename for warning in caught] == [__file__]


def test_a_draw_elsewhere_is_not_blamed_on_built_in_code(recwarn):
    with frozen_draws((COINS, learners.NeuralLinear(), learners.PACBayes())):
        random.random()
    with frozen_draws(Averages()):
        pass
    assert not recwarn.list


def test_other_errors_pass_through():
    with pytest.raises(ZeroDivisionError), user_errors():
        jax.eval_shape(lambda: 1 / 0)
