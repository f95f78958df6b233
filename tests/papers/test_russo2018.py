"""The two rules that the reproduction defines itself, against the paper's printed means."""

import jaxbandit as jb
from jaxbandit.papers import russo2018


def test_gp_ucb_gives_the_printed_regret(monkeypatch):
    learners = {name: learner for name, learner in russo2018.LEARNERS.items() if "GP-UCB" in name}
    monkeypatch.setattr(russo2018, "LEARNERS", learners)
    monkeypatch.setattr(russo2018, "PROBLEMS", {"Gaussian": russo2018.PROBLEMS["Gaussian"]})
    assert list(jb.reproduce("russo2018").claims.query("note != 'not run'")["holds"]) == [True, True]
