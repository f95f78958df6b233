"""Reports made from a list of published numbers, on results whose values are worked by hand."""

import numpy as np
from matplotlib.figure import Figure

import jaxbandit as jb
from jaxbandit.papers.experiment import Published, claim, experiment, joined


def result(runs, learner="A", rounds=(10,)):
    values = np.outer(runs, np.ones(len(rounds)))[None]
    labels = {"learner": [learner], "seed": range(len(runs)), "t": rounds}
    return jb.Result._from_arrays({"regret": values}, labels, {}, {}, None)


BOTH = joined({"one": result([7, 11, 11, 11] * 3, "B"), "two": result([1, 3], rounds=(5, 20))})
HERE = {"env": "one", "learner": "B", "t": 10}


def test_a_claim_names_its_source_and_its_variant_and_a_place_that_was_not_run():
    number = Published(HERE, 11, 4, "figure", quantile=0.5)
    text, measured, holds, variant, _ = claim(BOTH, number, {"B": "B (inferred)"})
    assert text == "one, B (inferred), t=10, 50% quantile of regret: 11 (figure)"
    assert (measured[:2], holds, variant) == ("11", True, "B (inferred)")
    for elsewhere in ({"t": 20}, {"t": 99}, {"learner": "A"}):
        assert claim(BOTH, number._replace(where=HERE | elsewhere), {})[1:] == ("", None, "", "not run")


def test_points_count_only_the_runs_made_and_survive_a_file(tmp_path):
    jb.Result(BOTH.data, {"paper": {"changed": {}}}).save(tmp_path / "both.nc")
    saved, figure = jb.load(tmp_path / "both.nc"), Figure()
    numbers = [Published(HERE, 12, 4, "printed")]
    paper = experiment("", None, {}, numbers, (), panels={"one": "regret", "two": "regret"}, parts=(), variants={})
    points = paper.points(saved)
    rows = [["one", "B", 10, 10], ["two", "A", 5, 2], ["two", "A", 20, 2]]
    assert points[["panel", "curve", "x", "mean"]].values.tolist() == rows
    paper.draw(figure, points, saved)
    assert figure.axes[0].lines[-1].get_xydata().tolist() == [[10, 12]]
    paper.draw(figure := Figure(), points, jb.Result(saved.data, {"paper": {"changed": {"horizon": "20"}}}))
    assert figure.axes[0].lines[-1].get_xydata().tolist() == [[10, 10]]  # another set-up has no published marks
