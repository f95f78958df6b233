"""The two rules that the reproduction defines itself, against the paper's printed means."""

import jaxbandit as jb
from jaxbandit.papers import russo2018
from jaxbandit.papers.experiment import joined


def test_gp_ucb_gives_the_printed_regret():
    learners = {name: learner for name, learner in russo2018.LEARNERS["Gaussian"].items() if "GP-UCB" in name}
    result = jb.simulate(russo2018.PROBLEMS["Gaussian"], learners, horizon=russo2018.HORIZON, seeds=2000, record=1)
    claims = russo2018.PAPER.claims(joined({"Gaussian": result}))
    assert [claim.holds for claim in claims if claim.note != "not run"] == [True, True]
