"""`concat` and `rename`."""

import numpy as np
import pytest

import jaxbandit as jb
from tests.results.made import Kept, made, measured


def run(learners=("a", "b"), env=0, **options):
    """A result of `learners` on one environment, whose only setting is `env`."""
    result = measured({"learner": list(learners)}, **options)
    settings = {"class": "jaxbandit.envs.Bernoulli", "settings": {"means": [env]}}
    return jb.Result(result.data, result.config | {"env": settings}, result.states)


def changed(result, **config):
    return jb.Result(result.data, result.config | config)


def test_environments_may_differ_in_learners_horizons_arms_and_variables(tmp_path):
    first, second = run(t=(10, 20)).sel(arm=[0, 1]), run("bc", 1)
    second.data["env_reacts"] = 1 + 0 * second.data["regret"]
    joined = jb.concat({"x": first, "y": second}, "env")
    joined.save(tmp_path / "joined.nc")
    for result in (joined, jb.load(tmp_path / "joined.nc")):
        for name, part in {"x": first, "y": second}.items():
            for variable in ("regret", "pulls", "error"):
                own = result.summary(variable).xs(name, level="env")
                assert own["mean"].to_dict() == part.summary(variable)["mean"].to_dict()
        assert (result.final().name, result.sel(env="x").final().name) == ("reward", "regret")
        with pytest.raises(ValueError, match="reacts"):
            result.table("regret", mark_best=True)
    assert joined.config["horizon"] == {"x": 20, "y": 40}
    assert joined.config["learners"] == {"a": {"by_env": {"x": {}}}, "b": {}, "c": {"by_env": {"y": {}}}}
    more = jb.concat([joined, jb.concat({"x": run("d", t=(10, 20))}, "env")])
    assert more.summary()["rounds"].tolist() == [20, 20, 40, 40, 20]


def test_environments_may_differ_in_their_recorded_rounds():
    parts = {"x": run(), "y": run(env=1, t=(15, 25, 30))}
    joined = jb.concat(parts, "env")
    for per_round in (False, True):
        for ax, part in zip(joined.plot(per_round=per_round), parts.values(), strict=True):
            np.testing.assert_allclose(ax.lines[0].get_xydata(), part.plot(per_round=per_round).lines[0].get_xydata())
    assert joined.summary().xs("y", level="env")["mean"].tolist() == parts["y"].summary()["mean"].tolist()


def test_seeds_are_matched_by_label():
    first, second = run("a"), run("b")
    joined = jb.concat([first, second.sel(seed=list(range(105, 99, -1)))])
    assert joined.sel(learner=["b"]).data.identical(second.data)


def test_selected_grid_points_can_be_joined_as_learners():
    swept = measured({"c": [1, 2]}, states=Kept())
    swept.config["grid"] = {"c": [1, 2]}
    joined = jb.concat({"low": swept.sel(c=1), "high": swept.sel(c=2)})
    assert joined.summary()["mean"].tolist() == swept.summary()["mean"].tolist()
    assert joined.config["learners"]["high"] == {"selected": {"c": 2}}
    assert joined.state["high"][0]["c"] == 2


def test_a_config_keeps_what_differs_and_knows_a_class_by_its_old_name():
    old = {"class": "jaxbandit.envs.stochastic.Bernoulli", "settings": {"means": [0]}}
    joined = jb.concat([changed(run("a"), env=old, engine="plain"), changed(run("b"), engine="tuned")])
    assert joined.config["parts"] == [{"engine": "plain"}, {"engine": "tuned"}]
    assert "engine" not in joined.config


LOW, HIGH = run().sel(seed=[100, 101]), run().sel(seed=[102, 103])


@pytest.mark.parametrize(
    ("parts", "dim", "message"),
    [
        ([run(), run("bc")], "learner", r"several results have \['b'\].*rename"),
        ([run(), run("c", 1)], "learner", "entry 0 of 'means' of the environment is 0 in one result, and 1 in"),
        ([run(), run("c", seeds=5)], "learner", "same labels for 'seed'"),
        ([run(), run("c", t=(10, 20))], "learner", "only some of the results recorded round 40"),
        ([run(), run("c").sel(arm=0)], "learner", "only some results have selected arm=0"),
        ([run(), changed(run("c"), better={"error": "higher"})], "learner", "the metric 'error'"),
        ([made({"learner": ["a"], "c": [1]}), made({"learner": ["b"]})], "learner", "same labels for 'c'"),
        ({"x": run()}, "learner", "must have one learner"),
        ([run(), run(env=1)], "env", "no name for its env"),
        ([jb.concat({"x": x}, "env") for x in (run(), run("c", t=(15, 40)))], "learner", "recorded round 10"),
        ([LOW, run()], "seed", r"several results have \[100, 101\]"),
        ([LOW, HIGH.sel(learner=["a"])], "seed", "same labels for 'learner'"),
        ([LOW, changed(HIGH, learners={"a": {"c": 1}})], "seed", "'c' of the learner 'a'"),
        ([LOW, changed(HIGH, horizon=80)], "seed", "the horizon"),
        ([LOW, jb.Result(HIGH.data.drop_vars("error"), HIGH.config)], "seed", "recorded 'error'"),
        ([], "seed", "got none"),
        ([LOW], "t", "dim must be one of"),
    ],
)
def test_results_that_do_not_fit_are_refused(parts, dim, message):
    with pytest.raises(ValueError, match=message):
        jb.concat(parts, dim)


def test_names_change_in_the_data_the_config_and_the_states():
    joined = jb.concat({"x": run("a", states=Kept()), "y": run(env=1, t=(10, 20), states=Kept())}, "env")
    renamed = joined.rename({"a": "b", "b": "a"}, env={"y": 2})
    np.testing.assert_array_equal(renamed.final().sel(learner="a", env=2), joined.final().sel(learner="b", env="y"))
    assert renamed.config["learners"] == {"b": {}, "a": {"by_env": {"2": {}}}}
    assert (list(renamed.config["envs"]), renamed.config["horizon"]) == (["x", "2"], {"x": 40, "2": 20})
    assert renamed.state["a"][2][0] == {"learner": "b", "env": "y"}
    assert made({}).rename({"Only": "New"}).summary().index.tolist() == ["New"]
    for names, message in (({"a": "b"}, "its own name"), ({"c": "d"}, r"among \['a', 'b'\], got 'c'")):
        with pytest.raises(ValueError, match=message):
            joined.rename(names)


def test_environments_may_differ_in_their_seeds():
    parts = {"many": run(states=Kept()), "few": run(env=1, states=Kept()).sel(seed=[101, 102, 104])}
    joined = jb.concat(parts, "env")
    for name, part in parts.items():
        for method in (jb.Result.summary, jb.Result.compare, jb.Result.quantiles, jb.Result.best, jb.Result.worst):
            for variable in ("regret", "error"):
                own = method(joined, variable).xs(name, level="env").drop(columns="p_holm", errors="ignore")
                np.testing.assert_allclose(own, method(part, variable)[own.columns])
        assert joined.state["a"][name][1] == part.state["a"][1]
    assert "on 3 to 6 seeds" in joined.table(mark_best=True)
    axes = joined.plot()
    assert axes.figure.legends[0].get_title().get_text() == "Mean of 3 to 6 seeds, 95% interval"
    np.testing.assert_allclose(axes[1].lines[0].get_ydata(), parts["few"].data["regret"][0].mean("seed"))
    with pytest.raises(ValueError, match="different seeds"):
        joined.compare(along="env")
