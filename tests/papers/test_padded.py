import pytest
import xarray as xr

import jaxbandit as jb
from jaxbandit import envs, learners
from jaxbandit.papers.strehl2006 import PaddedConjunctions, PaddedInputs


@pytest.mark.parametrize("learner", [learners.ABPNaive(pulls=12, min_count=1), learners.BanditNaive(2)])
def test_a_padded_run_is_the_plain_one(learner):
    env = envs.Associative(3, "x2 OR NOT xn", [[0.2, 0.7], [0.6, 0.3], [0.5, 0.5]])
    wide_env, wide_learner = PaddedInputs(5, env.targets, env.payoffs, used=3), learner
    if isinstance(learner, learners.ABPNaive):
        wide_learner = learner.replace(hypotheses=PaddedConjunctions(2, used=3))
    plain = jb.simulate(env, learner, horizon=200, seeds=16)
    xr.testing.assert_equal(jb.simulate(wide_env, wide_learner, horizon=200, seeds=16).data, plain.data)
