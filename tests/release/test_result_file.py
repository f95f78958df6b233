"""A result file that the release wrote."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import jaxbandit as jb

HERE = Path(__file__).parent
EXPECTED = json.loads((HERE / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("name", "learner", "shared"),
    [
        ("EpsilonGreedy", "ε-greedy", False),
        ("PACBayes, shared=True", "PAC-Bayes", True),
        ("PACBayes, shared=False", "PAC-Bayes", False),
    ],
)
def test_it_loads_with_the_numbers_that_were_saved(name, learner, shared):
    result = jb.load(HERE / "result.nc")
    case = result.sel(learner=learner, shared=shared)
    assert {key: case.data[key].values.tolist() for key in EXPECTED[name]} == EXPECTED[name]
    assert (case.data["optimal"].dtype, result.config["horizon"]) == (np.int64, 100)
    interval = stats.ttest_1samp(np.array(EXPECTED[name]["regret"])[:, -1], 0).confidence_interval()
    np.testing.assert_allclose(result.summary().loc[(learner, shared), ["low", "high"]], interval)
    assert result.summary("bound").index.tolist() == [("PAC-Bayes", True), ("PAC-Bayes", False)]
