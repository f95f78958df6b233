"""Every built-in model of a click's probability, against an exact fit in float64."""

import jax
import numpy as np
import pytest
from scipy import optimize, special

import jaxbandit as jb
from jaxbandit import envs, learners, regressors
from tests import builtin

MODELS = {name: builtin.instance(name) for name in builtin.LEARNERS if name.startswith("Logistic")}
MODELS["regressors.Logistic"] = learners.SquareCB(regressor=regressors.Logistic())
ROWS = 400_000


def logits(learner, state, x):
    def of(row):
        if hasattr(learner, "regressor"):
            return jax.scipy.special.logit(learner.regressor.predict(state, row))
        return state.mean(row)

    return np.asarray(jax.vmap(of)(x), float)[:, 0]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("rate", [1e-4, 1e-2, 0.5])
def test_a_logistic_model_learns_what_an_exact_fit_does(name, rate):
    random = np.random.default_rng(0)
    x = np.column_stack([np.ones(ROWS), random.normal(size=ROWS)])
    clicks = random.random(ROWS) < special.expit(x @ [special.logit(rate), 1])
    exact = optimize.root(lambda w: (special.expit(x @ w) - clicks) @ x, [special.logit(rate), 1]).x
    agent = jb.train(envs.RewardRows(x, clicks[:, None].astype(float)), MODELS[name], horizon=ROWS)
    at_0, at_1 = logits(MODELS[name], agent.state, np.array([[1.0, 0], [1, 1]]))
    assert [at_0, at_1 - at_0] == pytest.approx(exact, abs=0.25)
