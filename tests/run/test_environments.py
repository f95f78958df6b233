"""A dictionary of environments. Their rewards are certain, so the regrets are known by hand."""

from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners
from jaxbandit.run import provenance
from tests.support import compilations

# With n pulls of each arm, the regret is n times the number of arms that never pay.
ENVS = {"two": envs.Bernoulli([0, 1]), "swapped": envs.Bernoulli([1, 0]), "three": envs.Bernoulli([0, 1, 0])}
Commit = learners.ExploreThenCommit
BOTH = {"short": Commit(2), "long": Commit(5)}
SMALL = {"horizon": 40, "seeds": 3, "record": 4, "metrics": ["pulls"]}


def means(result, *variable):
    return result.summary(*variable)["mean"].to_dict()


def test_each_learner_plays_each_environment_and_equal_structures_share_a_program():
    with compilations() as seen:
        result = jb.simulate(ENVS, BOTH, **SMALL, keep_state=True)
    assert len(seen) <= 4  # a start and a loop for each number of arms
    assert result.data["pulls"].dims == ("learner", "env", "seed", "t", "arm")
    assert result.final().mean("seed").values.tolist() == [[2, 2, 4], [5, 5, 10]]
    assert means(result.sel(learner="long", env=["two"]), "pulls") == {("two", 0): 5, ("two", 1): 35}  # no third arm
    assert result.best().index.tolist() == [("short", name) for name in ENVS]
    assert result.compare()["difference"].tolist() == [-3, -3, -6]
    assert result.config["envs"]["three"] == {"class": "jaxbandit.envs.Bernoulli", "settings": {"means": [0, 1, 0]}}
    alone = jb.simulate(ENVS["three"], BOTH["long"], **SMALL, keep_state=True)
    jax.tree.map(np.testing.assert_array_equal, result.state["long"]["three"], alone.state)


def test_a_config_names_a_class_as_users_import_it():
    described = provenance.describe([learners.IgnoreContext(Commit(1)), jb.schedules.CubeRoot()])
    assert [x["class"] for x in described] == ["jaxbandit.learners.IgnoreContext", "jaxbandit.schedules.CubeRoot"]
    assert described[0]["settings"]["learner"]["class"] == "jaxbandit.learners.ExploreThenCommit"


def test_a_run_is_the_same_run_alone_or_in_a_dictionary(tmp_path):
    alone = jb.simulate(ENVS["three"], BOTH, **SMALL, store=tmp_path)
    with ThreadPoolExecutor(1) as pool:
        result = jb.simulate(ENVS, BOTH, **SMALL, store=tmp_path, executor=pool)
    assert (result.config["store"]["reused"], result.config["store"]["simulated"]) == (6, 12)
    assert result.sel(env="three").data.drop_vars("env").equals(alone.data)
    assert sorted(x.final().mean().item() for x in jb.load(tmp_path).values()) == [2, 2, 4, 5, 5, 10]


def test_a_learner_and_the_horizon_may_depend_on_the_environment(tmp_path):
    own = {"all": Commit(2), "some": {"three": Commit(30), "two": Commit(1)}}
    result = jb.simulate(ENVS, own, **SMALL | {"horizon": {"two": 40, "swapped": 8, "three": 30}}, keep_state=True)
    expected = {("all", "two"): 2, ("all", "swapped"): 2, ("all", "three"): 4, ("some", "two"): 1}
    assert {key: x for key, x in means(result).items() if key != ("some", "three")} == expected
    assert result.final("pulls").sel(learner="some", env="three").sum("arm").values.tolist() == [30] * 3
    assert result.summary()["rounds"].tolist() == [40, 8, 30, 40, 30]
    assert result.table().endswith("rounds played: 40, 8, 30.")
    assert list(result.state["some"]) == ["two", "three"]
    assert result.sel(env="swapped").data["t"][-1] == 8
    assert not result.to_dataframe()["regret"].isna().any()
    with pytest.raises(ValueError, match="different numbers of rounds"):
        result.compare(along="env")
    with pytest.raises(ValueError, match="no learner in this part of the result played"):
        result.sel(learner="some", env="swapped").summary()
    jb.Result(result.data, result.config).save(tmp_path / "result.nc")
    assert jb.load(tmp_path / "result.nc").summary().equals(result.summary())


def test_grid_points_compete_only_within_one_environment():
    grid = {"learner.pulls": [5, 2], "means": {"one": [0, 1, 1], "two": [0, 1, 0]}}
    result = jb.sweep({"a": ENVS["three"]}, Commit(1), grid, **SMALL | {"horizon": [20, 40]})
    assert result.data["regret"].dims == ("env", "learner.pulls", "means", "horizon", "seed", "t")
    best = {("a", 2, name, horizon): 2 * n for name, n in (("one", 1), ("two", 2)) for horizon in (20, 40)}
    assert result.best()["mean"].to_dict() == best
    assert len(result.best(over=["learner.pulls", "means"])) == 2


@pytest.mark.filterwarnings("ignore:.*edge of its grid")
def test_tune_tunes_each_learner_on_each_environment():
    problems = {"two": ENVS["two"], "flat": envs.Bernoulli([1, 1]), "three": ENVS["three"]}
    own, grids = {"tuned": Commit(1), "fixed": {"three": Commit(4)}}, {"tuned": {"pulls": [5, 2, 3]}}
    tuning = jb.tune(problems, own, grids, horizon={"two": 40, "flat": 20, "three": 30}, seeds=3)
    assert tuning.best == {
        "tuned": {"two": {"pulls": 2}, "flat": {"pulls": 5}, "three": {"pulls": 2}},  # a tie goes to the first
        "fixed": {"three": {}},
    }
    assert tuning.learner["tuned"]["flat"] == Commit(5)
    assert tuning.search["tuned"].final().mean("seed").values.tolist() == [[5, 2, 3], [0, 0, 0], [10, 4, 6]]
    assert list(means(tuning.result).values()) == [2, 0, 4, 8]
    assert repr(tuning).splitlines()[-1].split()[:5] == ["fixed", "three", "(not", "tuned)", "8.00"]
    assert jb.tune(ENVS, Commit(1), grids["tuned"], horizon=40, seeds=3).best == {name: {"pulls": 2} for name in ENVS}


@pytest.mark.parametrize(
    ("changes", "kind", "message"),
    [
        ({"env": {}}, ValueError, "one or more environments"),
        ({"env": {1: ENVS["two"], "1": ENVS["three"]}}, ValueError, "each with its own name"),
        ({"env": {"a": [0, 1]}}, TypeError, r"env\['a'\] must be of type Environment"),
        ({"learners": {"a": {"tow": Commit(1)}}}, ValueError, r"each key of learners\['a'\] must be among.*'tow'"),
        ({"learners": {"a": {"two": Commit(1)}}}, ValueError, r"has one for \['swapped', 'three'\]"),
        ({"learners": learners.PACBayes()}, ValueError, "the learner 'PACBayes' on 'two'"),
        ({"horizon": {"two": 5}}, ValueError, r"lacks \['swapped', 'three'\]"),
        ({"env": ENVS["two"], "horizon": {"two": 5}}, TypeError, "only if env is one too"),
        ({"grid": {"env": ENVS}}, ValueError, "clashes with the dictionary"),
        ({"env": ENVS | {"normal": envs.Gaussian([0, 1])}, "grid": {"std": [1]}}, ValueError, "environment 'two'"),
    ],
)
def test_bad_input_is_refused_before_any_compilation(changes, kind, message):
    with compilations() as seen, pytest.raises(kind, match=message):
        jb.sweep(**{"env": ENVS, "learners": BOTH, "grid": {}} | SMALL | changes)
    assert not seen


def test_parts_join_to_the_result_of_one_call():
    whole = jb.simulate(ENVS, BOTH, **SMALL, keep_state=True)

    def part(env=ENVS, own=BOTH, **changes):
        return jb.simulate(env, own, **SMALL | changes, keep_state=True)

    for joined in (
        jb.concat({name: part(own=learner) for name, learner in BOTH.items()}),
        jb.concat({name: part(env) for name, env in ENVS.items()}, "env"),
        jb.concat([part(seeds=[2]), part(seeds=2)], "seed").sel(seed=[0, 1, 2]),
        part(own={"a": Commit(2), "short": Commit(5)}).rename({"a": "short", "short": "long"}),
    ):
        assert joined.data.identical(whole.data)
        assert joined.config == whole.config
        jax.tree.map(np.testing.assert_array_equal, joined.state, whole.state)
