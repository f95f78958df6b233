import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jaxbandit as jb
from tests.results.made import ODD_LABELS, SHAPES, made


def again(result, folder):
    result.save(folder / "run.nc")
    return jb.load(folder / "run.nc")


def typed(values):
    return [(type(x), x) for x in values]


@pytest.mark.parametrize("labels", ODD_LABELS.values(), ids=ODD_LABELS)
def test_odd_labels_come_back_with_their_values_and_types(labels, tmp_path):
    result = made({"clé/ε": labels, "_0": [1], "string1": ["a"]}, diagnostic="幅 (1/√t)")
    loaded = again(result, tmp_path)
    xr.testing.assert_identical(loaded.data, result.data)
    assert typed(loaded.data["clé/ε"].values.tolist()) == typed(labels)
    assert xr.load_dataset(tmp_path / "run.nc")["regret"].values.tolist() == result.data["regret"].values.tolist()
    for label in labels:
        assert typed([again(result.sel({"clé/ε": label}), tmp_path).data["clé/ε"].item()]) == typed([label])


@pytest.mark.parametrize("shape", list(SHAPES)[: -len(ODD_LABELS)])
def test_every_shape_of_result_comes_back(shape, tmp_path):
    result = SHAPES[shape]()
    loaded = again(result, tmp_path)
    xr.testing.assert_identical(loaded.data, result.data)
    assert repr(loaded) == repr(result)


@pytest.mark.filterwarnings("error")
def test_damage_anywhere_is_refused_or_harmless(tmp_path):
    result, path = made({"learner": ["a", "b"], "c": [1, 2]}, seeds=2, t=[1, 2], lacking=0), tmp_path / "run.nc"
    result.save(path)
    good, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for place in rng.choice(len(good), 200, replace=False):
        flipped = good[:place] + bytes([good[place] ^ 1 << rng.integers(8)]) + good[place + 1 :]
        for content in (flipped, good[:place]):
            path.write_bytes(content)
            try:
                loaded = jb.load(path)
            except ValueError as error:
                assert str(path) in str(error)
                refused += 1
            else:
                xr.testing.assert_identical(loaded.data, result.data)
                assert loaded.config == result.config
    assert 300 < refused < 400


def test_swapped_dimensions_are_refused_though_the_numbers_are_whole(tmp_path):
    made({"c": [1, 2], "d": [1, 2]}).save(tmp_path / "run.nc")
    xr.load_dataset(tmp_path / "run.nc").rename(c="d", d="c").to_netcdf(tmp_path / "edited.nc", engine="scipy")
    with pytest.raises(ValueError, match="was edited"):
        jb.load(tmp_path / "edited.nc")


def test_an_empty_file_is_called_empty(tmp_path):
    (tmp_path / "run.nc").touch()
    with pytest.raises(ValueError, match="it is empty"):
        jb.load(tmp_path / "run.nc")


def test_a_result_too_large_for_the_format_is_refused_before_writing(tmp_path):
    vast = xr.Dataset({"regret": (("seed", "t"), np.broadcast_to(0.0, (2**14, 2**14)))})
    with pytest.raises(ValueError, match="Save it in parts"):
        jb.Result(vast, {}).save(tmp_path / "run.nc")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "labels",
    [
        pd.Index(["easy", "hard"]),
        pd.Index(["easy", "hard"], dtype="string"),
        pd.CategoricalIndex(["easy", "hard"]),
        pd.Index([1, 2], dtype="Int64"),
        pd.Index([np.int64(1), "a"], dtype=object),
        pd.to_datetime(["2020-01-01", "2020-01-02"]).as_unit("ns"),
        pd.to_timedelta([1, 2], "D"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_from_pandas_are_saved(labels, tmp_path):
    data = xr.concat([made({}).data] * 2, labels.rename("env"))
    jb.Result(data, {}).save(tmp_path / "both.nc")
    assert jb.load(tmp_path / "both.nc").summary().index.tolist() == labels.tolist()
    jb.Result(data.isel(env=[1]).squeeze("env"), {}).save(tmp_path / "one.nc")
    assert jb.load(tmp_path / "one.nc").data["env"].values == labels[1]


def test_labels_that_a_file_cannot_hold_are_named(tmp_path):
    data = xr.concat([made({}).data] * 2, pd.period_range("2020", periods=2, freq="M", name="month"))
    with pytest.raises(TypeError, match=r"'month' has .*2020-01"):
        jb.Result(data, {}).save(tmp_path / "both.nc")
