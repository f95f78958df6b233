"""The paper's EXP3 in its first experiment, at that experiment's size."""

import jaxbandit as jb
from jaxbandit.papers import seldin2012
from tests.support import assert_matches, final


def test_exp3_gives_the_published_regret_and_variance(monkeypatch):
    only_exp3 = {name: {"EXP3": learners["EXP3"]} for name, learners in seldin2012.LEARNERS.items()}
    monkeypatch.setattr(seldin2012, "LEARNERS", only_exp3)
    tested = jb.reproduce("seldin2012", horizon=10_000, seeds=1000).claims.dropna()
    assert [claim.split()[-2] for claim in tested["claim"]] == ["43.5", "60.5", "80.9", "0.805", "0.701"]
    assert tested["holds"].all()


def test_the_inferred_exp3_p_1_gives_the_figures_regret():
    """The algorithm of Auer et al. ends at 433, and fails this test."""
    learner = seldin2012.InferredEXP3P1(delta=0.001, horizon=10_000)
    result = jb.simulate(jb.envs.Bernoulli([0.5, 0.6]), learner, horizon=10_000, seeds=512, record=1)
    assert_matches(final(result), 421.2, error=0.5)
