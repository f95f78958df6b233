"""What `holds` may answer, and how large a class may be."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import envs, hypotheses, learners, prediction

X = np.random.default_rng(0).random((60, 3)) < 0.6
ANSWERS = {"sign": lambda bit: 2 * bit - 1, "number": lambda bit: bit, "vector": lambda bit: jnp.stack([bit > 0] * 2)}


class Bits(hypotheses.HypothesisClass):
    answer: str

    def size(self, features):
        return features

    def members(self, features):
        return np.eye(features)

    def holds(self, member, x):
        return ANSWERS[self.answer](member @ x)


class FirstBit(prediction.Classifier):
    answer: str

    def fit(self, x, y, key, used):
        return jnp.zeros(())

    def holds(self, hypothesis, x):
        return ANSWERS[self.answer](x[0])


SOLVERS = {
    "class": lambda answer: prediction.MaxDiversity(Bits(answer), 1),
    "complements": lambda answer: prediction.MaxDiversity(hypotheses.WithComplements(Bits(answer)), 1),
    "ERM": lambda answer: prediction.CostSensitive(prediction.ERM(Bits(answer)), min_count=1),
    "classifier": lambda answer: prediction.CostSensitive(FirstBit(answer), min_count=1),
}


@pytest.mark.parametrize("name", SOLVERS)
def test_a_solver_takes_0_and_1_and_refuses_other_answers(name):
    solver = SOLVERS[name]("number")
    np.testing.assert_array_equal(solver.predict(solver.fit(X, X[:, 0]), X), X[:, 0])
    with pytest.raises(ValueError, match=r"holds must answer yes or no.*got -1"):
        SOLVERS[name]("sign").fit(X, X[:, 0])
    with pytest.raises(TypeError, match=r"holds must answer yes or no.*got shape \(2,\)"):
        SOLVERS[name]("vector").fit(X, X[:, 0])
    with pytest.raises(ValueError, match="holds must answer yes or no"):
        jb.rollout(envs.Associative(3), learners.ExploreThenPredict(SOLVERS[name]("sign"), 5), horizon=20)


def test_exp4p_and_targets_take_0_and_1_and_refuse_other_answers():
    def chances(policies):
        return jb.rollout(envs.Associative(2), learners.EXP4P(policies), horizon=20).probabilities

    np.testing.assert_allclose(chances(Bits("number")), chances(hypotheses.Rules(["x1", "x2"])), rtol=1e-6)
    assert envs.Associative(2, Bits("number")).for_seed(0).expected_return() == pytest.approx(0.85)
    for call in (chances, lambda rules: envs.Associative(2, rules)):
        with pytest.raises(ValueError, match=r"Bits\.holds must answer"):
            call(Bits("sign"))


def test_an_answer_is_judged_on_the_inputs_that_occur():
    class Pairs(Bits):
        def members(self, features):
            return 1 - np.eye(features)

    def run(x):
        env = envs.Classification(x, np.arange(len(x)) % 2, replace_rows=True)
        return jb.rollout(env, learners.EXP4P(Pairs("number")), horizon=20)

    run(np.eye(3))
    with pytest.raises(ValueError, match="round 1"):
        run(np.ones((2, 3)))
    with pytest.raises(ValueError, match=r"Pairs\.holds must answer.*got 2"):
        prediction.MaxDiversity(Pairs("number")).predict(prediction.Predictor(np.ones(3), jnp.ones(2)), [[1, 1, 0]])


def test_a_fit_follows_an_edit_of_holds(monkeypatch):
    solver = SOLVERS["class"]("number")
    assert solver.fit(X, X[:, 0]).payoffs.tolist() == [0, 1]
    monkeypatch.setitem(ANSWERS, "number", lambda bit: 1 - bit)
    assert solver.fit(X, X[:, 0]).payoffs.tolist() == [1, 0]


@pytest.mark.parametrize("rules", [hypotheses.Conjunctions(1), hypotheses.DNF(1, 1), hypotheses.Stumps([0.5])], ids=str)
def test_a_huge_table_of_members_is_refused_before_it_is_built(rules):
    for kind in (rules, hypotheses.WithComplements(rules)):
        with pytest.raises(ValueError, match=r"at most .* (are allowed|can be listed)"):
            jax.eval_shape(lambda kind=kind: kind.members(50_000))
