"""A store written by a release opens whole, and later calls leave its pieces alone."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners

HERE = Path(__file__).parent


@pytest.fixture(params=["0.1", "0.2"])
def release(request):
    return HERE / request.param


@pytest.fixture
def store(release, tmp_path):
    return shutil.copytree(release / "store", tmp_path / "store")


@pytest.fixture
def runs(release):
    return json.loads((release / "expected.json").read_text(encoding="utf-8"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def holds(result, expected):
    data = result.data
    if (set(data.seed.values), data.t.values.tolist()) != (set(expected["seed"]), expected["t"]):
        return False
    own = data.sel(seed=expected["seed"])
    return {*own, "seed", "t"} == expected.keys() and all(np.array_equal(own[name], expected[name]) for name in own)


def test_every_run_is_there(store, runs):
    before, loaded = contents(store), jb.load(store)
    assert len(loaded) == len(runs)
    for name, expected in runs.items():
        (result,) = (result for result in loaded.values() if holds(result, expected))
        assert result.summary().index.tolist() == [name.partition(",")[0]]
    assert contents(store) == before


def test_opening_needs_no_jax(store):
    code = f"import sys, jaxbandit; assert jaxbandit.load({str(store)!r}) and 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_no_finished_piece_is_ever_removed(store):
    for horizon in (100, 200, 400):
        before = contents(store)
        jb.simulate(envs.Bernoulli([0, 1]), learners.UCB1(), horizon=horizon, seeds=2, record=[100], store=store)
        assert before.items() < contents(store).items()


def test_a_damaged_piece_is_named_and_the_rest_opens(store, runs):
    (path,) = store.glob("UCB1*/*.npz")
    path.write_bytes(path.read_bytes()[:100])
    with pytest.warns(UserWarning, match=f"{path.name} is damaged"):
        assert len(jb.load(store)) == len(runs) - 1
    assert path.exists()


def test_another_folder_is_refused():
    with pytest.raises(ValueError, match="is not a jaxbandit store"):
        jb.load(HERE)
