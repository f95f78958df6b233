"""Variables with dimensions of their own."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import jaxbandit as jb
from jaxbandit.results.ranking import direction
from tests.results.made import made, measured

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def result():
    return measured({"learner": ["b", "a"], "c": [2, 1]})


def test_an_array_has_its_dimensions_after_the_round(result):
    assert result.data["table"].dims == ("learner", "c", "seed", "t", "context", "arm")
    assert result.data["arm"].values.tolist() == [0, 1, 2]
    assert result.final("pulls").dims == ("learner", "c", "seed", "arm")
    assert "arm: 3" in repr(result)


def test_every_statistic_has_a_row_per_entry(result):
    finals = result.data["pulls"].values[:, :, :, -1]
    rows = np.moveaxis(finals, 2, -1).reshape(12, 6)
    assert result.summary("pulls").index.names == ["learner", "c", "arm"]
    np.testing.assert_allclose(result.summary("pulls")["se"], stats.sem(rows, axis=1))
    np.testing.assert_allclose(result.quantiles("pulls")[0.5], np.median(rows, axis=1))
    np.testing.assert_allclose(result.worst("pulls", count=1, better="lower")["pulls"], rows.max(axis=1))
    compared = result.compare("pulls")
    assert compared.index.names == ["c", "arm", "learner", "versus"]
    np.testing.assert_allclose(compared["p"], stats.ttest_rel(*finals, axis=1).pvalue.ravel())
    assert len(result.table("table").splitlines()) == 2 + 2 * 2 * 2 * 3


def test_entries_are_not_chosen_among_or_compared_by_default(result):
    means = result.data["pulls"].values[:, :, :, -1].mean(axis=2)
    best = result.best("pulls", better="higher")["mean"]
    np.testing.assert_allclose(best, means.max(axis=1).ravel())
    assert len(result.sel(c=1).best("pulls", better="higher")) == len(measured({}).best("pulls", better="lower")) == 3
    assert len(result.best("pulls", over="arm", better="higher")) == 4
    assert result.sel(learner="a").compare("pulls").index.names == ["arm", "c", "versus"]
    assert list(measured({}).compare("pulls", baseline=0).index) == [(1, 0), (2, 0)]


def test_selecting_an_entry_leaves_other_variables_alone(result):
    part = result.sel(arm=1)
    np.testing.assert_array_equal(part.variable("pulls"), result.data["pulls"].values[..., 1])
    xr.testing.assert_identical(part.variable("regret"), result.variable("regret"))
    assert part.table() == result.table()
    assert r"mean pulls\[arm=1\]" in part.table("pulls")
    assert part.summary("table").index.names == ["learner", "c", "context"]
    assert measured({}).sel(arm=0).summary("pulls").index.tolist() == ["Only"]


def test_entries_that_a_case_lacks_are_left_out():
    pulls = np.array([[1, 2, np.nan], [3, 4, 5]]).reshape(2, 1, 1, 3)
    variables = {"regret": np.ones((2, 1, 1)), "pulls": pulls}
    result = jb.Result._from_arrays(variables, {"arms": [2, 3], "seed": [0], "t": [9]}, {}, {"pulls": ["arm"]})
    assert result.summary("pulls")["mean"].to_dict() == {(2, 0): 1, (2, 1): 2, (3, 0): 3, (3, 1): 4, (3, 2): 5}
    assert result.sel(arms=2).summary("pulls")["mean"].to_dict() == {0: 1, 1: 2}


def test_a_frame_has_a_column_per_entry(result):
    frame = result.to_dataframe()
    assert len(frame) == 2 * 2 * 6 * 3
    np.testing.assert_array_equal(frame["table[context=1, arm=2]"], result.data["table"].values[..., 1, 2].ravel())
    columns = result.sel(arm=2, context=0).to_dataframe().columns.tolist()
    assert columns[:4] + columns[7:] == [
        "learner",
        "c",
        "seed",
        "t",
        "pulls[arm=2]",
        "table[context=0, arm=2]",
        "error",
    ]


@pytest.mark.parametrize("chosen", [{}, {"arm": 1}, {"arm": [2, 0], "learner": "a"}])
def test_a_file_keeps_arrays(result, chosen, tmp_path):
    part = result.sel(chosen)
    part.save(tmp_path / "run.nc")
    loaded = jb.load(tmp_path / "run.nc")
    xr.testing.assert_identical(loaded.data, part.data)
    assert loaded.table("table") == part.table("table")


def test_the_largest_variable_decides_whether_a_file_can_hold_a_result(tmp_path):
    variables = {"regret": np.zeros((1, 2**14)), "pulls": np.broadcast_to(0.0, (1, 2**14, 2**14))}
    vast = jb.Result._from_arrays(variables, {"seed": [0], "t": range(2**14)}, {}, {"pulls": ["arm"]})
    with pytest.raises(ValueError, match=r"'pulls' has 2\.1 GB"):
        vast.save(tmp_path / "run.nc")


@pytest.mark.parametrize(
    ("key", "dims", "message"),
    [
        ("x", {}, "grid key 'x' is also a diagnostic or metric; write 'learner.x'"),
        ("arm", {"x": ["arm", "b"]}, "grid key 'arm' is also a dimension of 'x'; write 'learner.arm'"),
        ("c", {"x": ["seed", "b"]}, "'seed' is a dimension of every result"),
        ("c", {"x": ["regret", "b"]}, "must differ"),
        ("c", {"x": ["a", "a"]}, "must differ"),
        ("c", {"x": ["a", "b"], "y": ["a"]}, "'a' has length 3 in 'y', but 2"),
    ],
)
def test_names_that_clash_are_refused(key, dims, message):
    variables = {"regret": np.zeros((1, 1, 1)), "x": np.zeros((1, 1, 1, 2, 2)), "y": np.zeros((1, 1, 1, 3))}
    with pytest.raises(ValueError, match=message):
        jb.Result._from_arrays(variables, {key: [1], "seed": [0], "t": [1]}, {}, dims)


def test_a_metric_says_which_values_are_good(result):
    config = {"better": {"error": "lower", "hits": "higher"}}
    assert [direction(name, None, config) for name in ("error", "hits", "reward")] == ["lower", "higher", "higher"]
    assert direction("error", "higher", config) == "higher"
    with pytest.raises(ValueError, match="say which values of 'pulls' are good"):
        direction("pulls", None, config)
    assert result.best("error")["mean"].tolist() == result.final("error").mean("seed").min("c").values.tolist()


def test_tuples_find_their_labels():
    result = made({"hidden": ["()", "(4,)", "(4, 4)"], "c": [1, 2, 4]})
    assert result.sel(hidden=(4, 4)).data.identical(result.sel(hidden="(4, 4)").data)
    assert result.sel(hidden=()).data["hidden"].item() == "()"
    for several in ([(4, 4), (4,)], ((4, 4), (4,)), ("(4, 4)", "(4,)"), [(4, 4), "(4,)"]):
        assert result.sel(hidden=several).data["hidden"].values.tolist() == ["(4, 4)", "(4,)"]
    assert result.sel(c=(4, 1)).data["c"].values.tolist() == [4, 1]
    assert list(result.sel(c=1).compare(baseline=(4,)).index) == [("()", "(4,)"), ("(4, 4)", "(4,)")]
    with pytest.raises(ValueError, match=r"hidden must be among .* got '\(8, 8\)'"):
        result.sel(hidden=(8, 8))
