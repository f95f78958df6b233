"""The paper's own learner at the shortest horizon."""

import pytest

import jaxbandit as jb
from jaxbandit.papers import besson2022


def test_glr_gives_the_published_regret_and_restarts(monkeypatch):
    learners, name = besson2022.tuned_learners(5000), "GLR global, growing"
    assert all(list(table) == list(learners) for table in besson2022.TABLES.values())
    monkeypatch.setattr(besson2022, "tuned_learners", lambda horizon: {name: learners[name]})
    report = jb.reproduce("besson2022", horizon=5000)  # the default seeds must be enough for a verdict
    tested = report.claims.dropna()
    assert [claim.split(": ")[1].split()[0] for claim in tested["claim"]] == ["199", "209", "2", "3"]
    assert tested["holds"].all()
    assert [ax.lines[1].get_xdata()[0] for ax in report.figure.axes] == [199, 209]


def test_each_phase_needs_a_round():
    with pytest.raises(ValueError, match="horizon must be at least 5"):
        jb.reproduce("besson2022", horizon=4)
