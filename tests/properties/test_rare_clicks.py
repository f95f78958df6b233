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


CASES = [(name, rate, 1) for name in MODELS for rate in (1e-4, 1e-2, 0.5)]
# Features in raw units make the prior very wide. A regressor's steps are for features of size 1.
CASES += [(name, rate, 1000) for name in MODELS if name in builtin.LEARNERS for rate in (1e-3, 0.5)]


@pytest.mark.parametrize(("name", "rate", "unit"), CASES)
def test_a_logistic_model_learns_what_an_exact_fit_does(name, rate, unit):
    random = np.random.default_rng(0)
    x = np.column_stack([np.ones(ROWS), random.normal(size=ROWS)])
    clicks = random.random(ROWS) < special.expit(x @ [special.logit(rate), 1])
    exact = optimize.root(lambda w: (special.expit(x @ w) - clicks) @ x, [special.logit(rate), 1]).x
    agent = jb.train(envs.RewardRows(x * unit, clicks[:, None].astype(float)), MODELS[name], horizon=ROWS)
    at_0, at_1 = logits(MODELS[name], agent.state, unit * np.array([[1.0, 0], [1, 1]]))
    assert [at_0, at_1 - at_0] == pytest.approx(exact, abs=0.25)
