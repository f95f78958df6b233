"""Runs are ranked only by a variable that means the same in all of them."""

import numpy as np
import pandas as pd
import pytest

import jaxbandit as jb
from jaxbandit.metrics import BY_NAME
from jaxbandit.results.ranking import Rule
from jaxbandit.run import arguments, provenance

T = np.array([10, 20, 40])


def result_of(stops=((15, 30), (99, 99)), reacts=None, drop=(), config=None):
    """Learners a and b, with two seeds. Each round adds 2 and 1 to their regret, and 3 and 1 to their reward."""
    stops = np.array(stops)[..., None]
    rounds = np.minimum(T, stops)
    variables = {name: rounds * np.reshape(x, (2, 1, 1)) for name, x in {"regret": (2, 1), "reward": (3, 1)}.items()}
    variables |= {"optimal": rounds, "own": rounds, "error": 0 * rounds, "stopping_time": rounds, "stopped": stops <= T}
    if reacts is not None:
        variables["env_reacts"] = np.broadcast_to(np.reshape(reacts, (2, 1, 1)), rounds.shape)
    variables = {name: x.astype(float) for name, x in variables.items() if name not in drop}
    config = {"better": dict.fromkeys(("own", "error", "stopping_time"), "lower"), **(config or {})}
    return jb.Result._from_arrays(variables, {"learner": ["a", "b"], "seed": [0, 1], "t": T.tolist()}, config)


def reacting(**options):
    return result_of(((99, 99), (99, 99)), (1, 1), ("stopped", "stopping_time"), **options)


def joined(result, variable):
    return pd.concat([result.sel(learner=[name]).summary(variable) for name in "ab"])


RANKINGS = {
    "compare": lambda result, variable: result.compare(variable),
    "best": lambda result, variable: result.best(variable),
    "worst": lambda result, variable: result.worst(variable),
    "table": lambda result, variable: result.table(variable, mark_best=True),
    "sorted": lambda result, variable: jb.table(result.summary(variable)[::-1], mark_best=True),
    "edited": lambda result, variable: jb.table(result.summary(variable) * 1.5, mark_best=True, better="lower"),
    "cut and rounded": lambda result, variable: jb.table(
        (result.summary(variable)[["mean", "low", "high"]] + 0.123).round(2), mark_best=True, better="lower"
    ),
    "joined": lambda result, variable: jb.table(joined(result, variable), mark_best=True, better="lower"),
}
each_ranking = pytest.mark.parametrize("rank", RANKINGS.values(), ids=RANKINGS)


@each_ranking
def test_totals_need_the_same_rounds(rank):
    result = result_of()
    for variable in (None, "reward", "optimal", "own"):
        with pytest.raises(ValueError, match=r"different numbers of rounds.*'stopping_time'"):
            rank(result, variable)
    assert len(rank(result, "error")) and len(rank(result.sel(t=10), None))
    assert len(rank(result_of(((15, 15), (15, 15))), None))
    assert len(rank(result_of(((15, 30), (35, 32))), "stopping_time"))


def test_summaries_that_pandas_has_joined_still_say_that_an_environment_reacts():
    plain = result_of(((99, 99), (99, 99)), drop=("stopped", "stopping_time")).rename({"a": "c", "b": "d"})
    frame = pd.concat([reacting().summary("regret"), plain.summary()])
    with pytest.raises(ValueError, match="reacts"):
        jb.table(frame, mark_best=True, better="lower")
    assert "**40.0**" in jb.table(frame.loc[["c", "d"]], mark_best=True, better="lower")


@each_ranking
def test_regret_needs_the_same_means(rank):
    for variable in ("regret", "optimal", "error"):
        with pytest.raises(ValueError, match=r"reacts.*'reward'"):
            rank(reacting().sel(t=20), variable)
    assert len(rank(reacting(), None)) and len(rank(reacting(), "own"))


def test_the_default_is_the_reward_only_where_the_environment_reacts():
    result = reacting()
    assert result.best().index.tolist() == ["a"] and result.compare()["difference"].item() == 80
    assert "mean reward" in result._repr_html_() and "reward" in result.plot().get_ylabel().lower()
    assert result_of(reacts=(1, 0)).sel(learner="b").final().name == "regret"


def test_a_summary_says_how_many_rounds_were_played():
    assert result_of().summary()["rounds"].tolist() == [22.5, 40]
    assert result_of().sel(t=20).summary()["rounds"].tolist() == [17.5, 20]
    assert result_of().played().sel(learner="a").values.tolist() == [[10, 15, 15], [10, 20, 30]]
    assert "rounds played" in result_of().table()


def test_an_old_file_without_stopping_times_is_not_ranked():
    old = result_of(drop=["stopping_time"])
    np.testing.assert_array_equal(old.summary()["rounds"], [np.nan, 40])
    with pytest.raises(ValueError, match="different numbers of rounds"):
        old.compare()


@pytest.mark.filterwarnings("ignore:.* had not stopped")
@pytest.mark.parametrize("name", ["compare", "best", "table"])
def test_the_fastest_learner_must_have_stopped(name):
    assert len(RANKINGS[name](result_of(), "stopping_time"))  # b is slower, whenever it stops
    with pytest.raises(ValueError, match="only a lower bound"):
        RANKINGS[name](result_of(((1, 99), (30, 35))), "stopping_time")


def test_an_average_per_round_leaves_out_rounds_after_a_stop():
    ax = result_of().plot(per_round=True)
    assert [line.get_ydata().tolist() for line in ax.lines] == [[2, 2, 2], [1, 1, 1]]
    assert "until it stops" in ax.get_legend().get_title().get_text()


def test_a_metric_needs_everything_unless_it_says_otherwise():
    class Unknown(jb.Metric):
        pass

    class Final(jb.Metric):
        needs_same = ()

    class Mistyped(jb.Metric):
        needs_same = ("round",)

    for make, remedy in ((result_of, "means"), (reacting, "rounds")):
        with pytest.raises(ValueError, match=rf"needs_same = \('{remedy}',\)"):
            make(config={"needs_same": provenance.of_metrics({"own": Unknown()})["needs_same"]}).compare("own")
        assert len(make(config=provenance.of_metrics({"own": Final()})).compare("own"))
    with pytest.raises(ValueError, match=r"Mistyped\.needs_same"):
        arguments.named_metrics(Mistyped())


def test_built_in_metrics_have_their_rules_without_a_config():
    assert {name: Rule.of(name, {}).needs_same for name in BY_NAME} == {n: x.needs_same for n, x in BY_NAME.items()}
