"""Results with several horizons, and their final states."""

import numpy as np
import pytest
import xarray as xr

import jaxbandit as jb
from tests.results.made import Kept, made, measured

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def result():
    return measured({"learner": ["b", "a"], "horizon": [40, 10, 30]}, t=(5, 10, 20, 30, 40))


def test_each_run_is_taken_at_its_own_horizon(result):
    for name in ("regret", "pulls"):
        x = result.data[name].values
        expected = np.stack([x[:, 0, :, 4], x[:, 1, :, 1], x[:, 2, :, 3]], axis=1)
        np.testing.assert_array_equal(result.final(name), expected)
        np.testing.assert_allclose(result.summary(name)["mean"], expected.mean(axis=2).ravel())
    assert result.final()["t"].values.tolist() == [40, 10, 30]
    assert list(result.summary().index) == [(name, horizon) for name in "ba" for horizon in (40, 10, 30)]
    assert list(result.compare().index) == [(horizon, "b", "a") for horizon in (40, 10, 30)]
    assert "at each horizon" in repr(result)
    assert "at each horizon" in result._repr_html_()


@pytest.mark.parametrize("t", [20, [5, 20], slice(0, 25)])
def test_a_chosen_round_is_never_mixed_with_another(result, t):
    part = result.sel(t=t)
    np.testing.assert_array_equal(part.final(), result.data["regret"].values[:, ::2, :, 2])
    assert part.summary().loc["a"].index.tolist() == [40, 30]
    assert "at round 20" in repr(part)
    assert part.data["horizon"].values.tolist() == ([40, 30] if t == 20 else [40, 10, 30])


def test_choosing_horizons_drops_the_rounds_beyond_them(result):
    short = result.sel(horizon=10)
    assert short.data["t"].values.tolist() == [5, 10]
    assert "at round 10" in repr(short)
    assert result.sel(horizon=[10, 30]).final()["t"].values.tolist() == [10, 30]
    assert result.sel(horizon=[30]).final()["t"].item() == 30
    with pytest.raises(ValueError, match=r"t must be among \[5, 10\], got 20"):
        result.sel(horizon=10, t=20)
    with pytest.raises(ValueError, match=r"horizon must be among \[40, 30\], got 10"):
        result.sel(t=20, horizon=10)


def test_each_horizon_has_its_own_winner(result):
    for part in (result, result.sel(t=5)):
        means = part.final().values.mean(axis=-1)
        np.testing.assert_allclose(part.best()["mean"], means.min(axis=0))
    assert len(measured({"learner": ["a", "b"], "horizon": [40]}).best()) == 1
    assert len(measured({"horizon": [20, 40]}).best()) == 2
    assert len(result.best("error", over="horizon")) == 2
    with pytest.raises(ValueError, match="different numbers of rounds"):  # the shortest horizon would always win
        result.best(over="horizon")


def test_a_grid_key_named_horizon_is_a_setting_like_any_other():
    result = made({"horizon": [10, 40]})
    np.testing.assert_array_equal(result.final(), result.data["regret"].values[..., -1])
    assert len(result.best()) == 1
    assert result.sel(horizon=10).data["t"].values.tolist() == [10, 20, 40]
    assert len(result.to_dataframe()) == result.data["regret"].size


def test_a_frame_has_only_the_rounds_that_were_played(result):
    frame = result.to_dataframe()
    assert len(frame) == 2 * 6 * (5 + 2 + 4)
    assert frame.notna().all(axis=None)


def test_a_file_keeps_the_horizons(result, tmp_path):
    for part in (result, result.sel(t=5), result.sel(horizon=10)):
        part.save(tmp_path / "run.nc")
        loaded = jb.load(tmp_path / "run.nc")
        xr.testing.assert_identical(loaded.data, part.data)
        assert loaded.best().equals(part.best())


def test_states_are_nested_by_label_and_follow_a_selection():
    result = measured({"learner": ["a", "b"], "c": [0.5, 2], "horizon": [20, 40]}, seeds=2, states=Kept())
    assert result.state["b"][0.5][20] == ({"learner": "b", "c": 0.5, "horizon": 20}, [100, 101])
    part = result.sel(c=2, seed=[101, 100], horizon=40, arm=0)
    assert part.state == {name: ({"learner": name, "c": 2, "horizon": 40}, [101, 100]) for name in "ab"}
    assert measured({}, seeds=1, states=Kept()).state == ({}, [100])


def test_states_must_be_asked_for_and_are_not_saved(tmp_path):
    with pytest.warns(UserWarning, match="states are not saved"):
        measured({}, states=Kept()).save(tmp_path / "run.nc")
    with pytest.raises(ValueError, match="keep_state=True"):
        _ = jb.load(tmp_path / "run.nc").state
