"""The result files that the releases wrote."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import jaxbandit as jb

HERE = Path(__file__).parent


@pytest.mark.parametrize("release", ["0.1", "0.2"])
@pytest.mark.parametrize(
    ("name", "learner", "shared"),
    [
        ("EpsilonGreedy", "ε-greedy", False),
        ("PACBayes, shared=True", "PAC-Bayes", True),
        ("PACBayes, shared=False", "PAC-Bayes", False),
    ],
)
def test_it_loads_with_the_numbers_that_were_saved(release, name, learner, shared):
    expected = json.loads((HERE / release / "expected.json").read_text(encoding="utf-8"))[name]
    result = jb.load(HERE / release / "result.nc")
    case = result.sel(learner=learner, shared=shared)
    assert {key: case.data[key].values.tolist() for key in expected} == expected
    assert (case.data["optimal"].dtype, result.config["horizon"]) == (np.int64, 100)
    interval = stats.ttest_1samp(np.array(expected["regret"])[:, -1], 0).confidence_interval()
    np.testing.assert_allclose(result.summary().loc[(learner, shared), ["low", "high"]], interval)
    assert result.summary("bound").index.tolist() == [("PAC-Bayes", True), ("PAC-Bayes", False)]
