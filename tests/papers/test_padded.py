import pytest
import xarray as xr

import jaxbandit as jb
from jaxbandit import envs, learners
from jaxbandit.papers.padded import padded


@pytest.mark.parametrize("learner", [learners.ABPNaive(pulls=12, min_count=1), learners.BanditNaive(2)])
def test_a_padded_run_is_the_plain_one(learner):
    env = envs.Associative(3, "x2 OR NOT xn", [[0.2, 0.7], [0.6, 0.3], [0.5, 0.5]])
    wide_learner, wide_env = padded(learner, env, 5)
    plain = jb.simulate(env, learner, horizon=200, seeds=16)
    xr.testing.assert_equal(jb.simulate(wide_env, wide_learner, horizon=200, seeds=16).data, plain.data)
