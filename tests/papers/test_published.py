"""A user's own paper with a list of published numbers, on results whose values are worked by hand."""

import dataclasses

import numpy as np
import pytest
import xarray as xr

import jaxbandit as jb
from jaxbandit import papers


def runs(env, learner, values, rounds):
    labels = {"env": [env], "learner": [learner], "seed": range(len(values)), "t": rounds}
    return xr.DataArray(np.outer(values, np.ones(len(rounds)))[None, None], labels).to_dataset(name="regret")


def run(seeds, gap, options):
    parts = [runs("one", "B", [7, 11, 11, 11] * 3, [10]), runs("two", "A", [1, 3], [5, 20])]
    return jb.Result(xr.concat(parts, "env", join="outer"), {"learner": jb.learners.UCB1(c=3)})


def panels(result):
    return {env: result.data["regret"].sel(env=env).transpose("learner", "t", "seed") for env in ("one", "two")}


HERE = {"env": "one", "learner": "B", "t": 10}
PAPER = papers.Paper(
    name="mine",
    title="A $5 and $6 study",
    defaults={"seeds": 12, "gap": 0.1},
    run=run,
    panels=panels,
    draw=papers.draw_curves,
    published=[papers.Published(HERE, 12, 4, "printed")],
)


def changed(**fields):
    return jb.reproduce(dataclasses.replace(PAPER, **fields))


def test_a_claim_names_its_source_and_its_variant_and_a_place_that_was_not_run():
    number = papers.Published(HERE, 11, 4, "figure", quantile=0.5)
    elsewhere = [number._replace(where=HERE | other) for other in ({"t": 20}, {"t": 99}, {"learner": "A"})]
    text, measured, holds, variant, _ = changed(published=[number], variants={"B": "B (inferred)"}).claims.iloc[0]
    assert text == "one, B (inferred), t=10, 50% quantile of regret: 11 (figure)"
    assert (measured[:2], holds, variant) == ("11", True, "B (inferred)")
    assert changed(published=elsewhere).claims.values[:, 1:].tolist() == [["", None, "", "not run"]] * 3


def test_points_count_only_the_runs_made_and_survive_a_file(tmp_path):
    jb.reproduce(PAPER).result.save(tmp_path / "both.nc")
    report = jb.redraw(tmp_path / "both.nc", PAPER)
    rows = [["one", "B", 10, 10], ["two", "A", 5, 2], ["two", "A", 20, 2]]
    assert report.points[["panel", "curve", "x", "mean"]].values.tolist() == rows
    assert report.result.config["learner"]["settings"] == {"c": 3}
    assert report.figure.axes[0].lines[-1].get_xydata().tolist() == [[10, 12]]
    (legend,) = report.figure.legends
    assert [text.get_text() for text in legend.get_texts()] == ["B", "A", "Published"]
    assert "manual" not in str(report)
    other = jb.reproduce(PAPER, gap=0.2).figure
    assert other.axes[0].lines[-1].get_xydata().tolist() == [[10, 10]]  # another set-up has no published marks


def test_no_view_of_the_claims_cuts_off_text_or_rows():
    texts = [f"Claim {n} says that a <b> is {'very ' * 20}long" for n in range(70)]
    report = changed(claims=lambda result: [papers.Claim(text, "", None) for text in texts])
    for view in (report._repr_html_(), report.claims._repr_html_(), report.claims[["claim"]]._repr_html_()):
        assert all(text.replace("<b>", "&lt;b&gt;") in view for text in texts)
    assert all(text in repr(report.claims) for text in texts)


def test_mistakes_in_a_paper_are_named():
    with pytest.raises(TypeError, match="what the run of mine returns must be of type Result"):
        changed(run=lambda **settings: None)
    with pytest.raises(ValueError, match=r"the panel 'a' must have the dimensions \(curves, x, 'seed'\)"):
        len(changed(panels=lambda result: {"a": result.data["regret"].sel(env="one")}).points)
    with pytest.raises(ValueError, match=r"where must have a label for each of \['env', 'learner', 't'\]"):
        len(changed(published=[papers.Published({"learner": "B"}, 1, 1, "printed")]).claims)
