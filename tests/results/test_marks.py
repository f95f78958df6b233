"""`mark_best` and `escape=False`."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxbandit as jb
from tests.results.made import made, measured, with_finals

LUCK = np.array([0, 10, 20, 30, 40, 50])  # shared by the learners, so only a paired test sees through it
FINALS = LUCK + np.array([[1, 1.1, 0.9, 1, 1.1, 0.9], [0] * 6, [9, -5, 7, -6, 4, 3]])
RESULT = with_finals({"learner": ["steady", "best", "noisy"]}, FINALS)


def marks(text):
    return [{"**": "best", "*": "tied", "": None}[x] for x in re.findall(r"(?m)(\**)[-\d.]+\** \| +\[", text)]


def test_the_test_is_paired_by_seed():
    assert stats.ttest_ind(FINALS[0], FINALS[1]).pvalue > 0.9
    assert stats.ttest_rel(FINALS[0], FINALS[1]).pvalue < 0.05 / 3 < 0.05 < stats.ttest_rel(FINALS[2], FINALS[1]).pvalue
    text = RESULT.table(mark_best=True)
    assert marks(text) == marks(jb.table(RESULT.summary(), mark_best=True, result=RESULT)) == [None, "best", "tied"]
    assert "paired t test on 6 seeds" in text
    assert marks(RESULT.table(mark_best=True, better="higher")) == ["tied", "tied", "best"]
    latex = RESULT.table(format="latex", mark_best=True)
    assert re.findall(r"& +\$(\S+)\$ &", latex) == ["26", r"\mathbf{25}", r"\underline{27}"]


def test_the_correction_counts_all_pairs():
    gap = np.array([3, 1, 4, 0, 2, 2])
    p = stats.ttest_1samp(gap, 0).pvalue
    result = with_finals({"learner": ["a", "b", "c"]}, [LUCK, LUCK + gap, FINALS[2]])
    assert marks(result.table(mark_best=True, level=1 - 2.9 * p))[1] == "tied"
    assert marks(result.table(mark_best=True, level=1 - 3.1 * p))[1] is None


def test_rows_are_paired_if_their_result_is_given_and_otherwise_compared_by_their_intervals():
    frame = RESULT.summary()
    assert marks(jb.table(frame.sort_values("mean"), mark_best=True, result=RESULT)) == ["best", None, "tied"]
    assert marks(jb.table(pd.concat([frame[:1], frame[1:]]), mark_best=True, result=RESULT)) == [None, "best", "tied"]
    for other in (frame.rename(index=str.upper), pickle.loads(pickle.dumps(frame))):
        text = jb.table(other, mark_best=True)
        assert marks(text) == ["tied", "best", "tied"]
        assert "interval overlaps" in text
    for edited in (frame.rename(index=str.upper), 2 * frame):
        with pytest.raises(ValueError, match=r"must hold rows of result\.summary"):
            jb.table(edited, mark_best=True, better="lower", result=RESULT)
    with pytest.raises(ValueError, match="must know which values are good"):
        jb.table(-frame, mark_best=True)
    assert json.loads(json.dumps(frame.attrs))["ranking"]["better"] == "lower"  # as to_parquet does


def test_learners_compete_at_each_grid_point_or_each_at_its_best_one():
    result = with_finals({"learner": ["a", "b"], "c": [1, 2]}, np.array([[1, 4], [3, 2]])[..., None] + LUCK)
    assert marks(result.table(mark_best=True)) == ["best", None, None, "best"]
    assert marks(result.table(mark_best=True, along=["learner", "c"])) == ["best", None, None, None]
    assert marks(jb.table(result.best(), mark_best=True, result=result)) == ["best", None]
    assert marks(result.sel(learner="b").table(mark_best=True)) == [None, "best"]


def test_an_event_gets_mcnemars_test_and_a_reward_is_better_when_higher():
    result = measured({"learner": ["a", "b", "c"]})
    result.data["error"][..., -1] = [[0] * 6, [1] * 6, [0] * 6]  # p = 2 / 64 for each of two pairs, times 3
    assert marks(result.table("error", mark_best=True)) == ["best", "tied", "best"]
    assert marks(result.table("error", mark_best=True, level=0.9)) == ["best", None, "best"]
    assert marks(result.table("reward", mark_best=True)).index("best") == result.summary("reward")["mean"].argmax()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: made({"learner": ["a", "b"]}).table("width", mark_best=True), "better='lower'"),
        (lambda: made({"learner": ["a", "b"]}, seeds=1).table(mark_best=True), "two or more seeds"),
        (lambda: measured({"horizon": [10, 40]}).table(mark_best=True), "two or more rows"),
        (lambda: jb.table(RESULT.compare(), mark_best=True), "differences"),
        (lambda: jb.table(RESULT.quantiles(), mark_best=True), "a column of means"),
        (lambda: jb.table(RESULT.summary().assign(stopped=0.5), mark_best=True), "only a lower bound"),
        (lambda: RESULT.table(better="lower"), "only with mark_best"),
    ],
)
def test_a_table_that_cannot_be_marked_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_without_escaping_only_names_with_latex_are_kept():
    result = made({"learner": [r"$\epsilon_t$ 5%", r"\textsc{Ucb}", "a_b", "$|x|$"]}, diagnostic="my_width")
    lines = result.table("my_width", format="latex", escape=False).splitlines()
    assert [line.split("&")[0].strip() for line in lines[4:8]] == [
        r"$\epsilon_t$ 5\%",
        r"\textsc{Ucb}",
        r"a\_b",
        "$|x|$",
    ]
    assert r"mean my\_width" in lines[2]
    assert r"95\% interval" in lines[2]
    assert r"| $\|x\|$ " in result.table(escape=False)


def test_rows_of_other_groups_do_not_compete_after_the_index_has_changed():
    finals = LUCK + np.array([[0, 200], [100, 300]])[..., None]
    frame = with_finals({"learner": ["a", "b"], "arms": [2, 20]}, finals).summary()
    for changed, along in (
        (frame.rename_axis(["Method", "arms"]), None),
        (frame.rename_axis(["Method", "K"]), "Method"),
    ):
        assert marks(jb.table(changed, mark_best=True, along=along)) == ["best", "best", None, None]
    for changed in (frame.rename_axis(["Method", "K"]), frame.reset_index(), frame.reset_index("arms")):
        with pytest.raises(ValueError, match=r"no longer has \['arms'\]"):
            jb.table(changed, mark_best=True)
    with pytest.raises(ValueError, match="two or more rows that differ only in"):
        jb.table(frame.loc["a"], mark_best=True)
    with pytest.raises(ValueError, match=r"no longer has \['arms'\]"):
        jb.table((frame / 7).reset_index("arms"), mark_best=True, better="lower")


def test_latex_in_a_name_cannot_end_its_cell_and_needs_a_raw_string():
    assert r"$\alpha$ \& \#1 &" in jb.table(pd.DataFrame({"x": [1]}, [r"$\alpha$ & #1"]), "latex", escape=False)
    result = made({"learner": ["$\alpha$", "b"]})
    for show in (result.table, result.plot):
        with pytest.raises(ValueError, match="Write LaTeX as a raw string"):
            show(escape=False)
