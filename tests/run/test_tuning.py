"""How a `Tuning` prints, and tuning by a number that runs which stop may not share."""

import pytest

import jaxbandit as jb
from tests.results.made import made, with_finals


def test_a_tuning_prints_as_a_short_table():
    # The intervals are 4.303 standard errors of 0.5774 to each side.
    result = with_finals({"learner": ["<a>", "b"]}, [[1, 2, 3], [11, 12, 13]])
    tuning = jb.Tuning({"<a>": {"c": 1 / 3, "k": 2}, "b": {}}, {}, {}, result)
    assert repr(tuning).splitlines() == [
        "Tuning by regret at round 1, measured on 3 new seeds:",
        "learner  best settings    mean regret  95% interval",
        "<a>      c=0.333333, k=2          2.0   [-0.5, 4.5]",
        "b        (not tuned)             12.0   [9.5, 14.5]",
    ]
    assert "&lt;a&gt;</td>" in tuning._repr_html_()
    assert repr(jb.Tuning({"c": 2}, None, None, made({}))).splitlines()[2].split()[:2] == ["Only", "c=2"]


class StopsAt(jb.learners.UCB1, jb.Identifier):
    last: float = 1.0

    def should_stop(self, state, spec, t):
        return t >= self.last


@pytest.mark.filterwarnings("ignore:.*Their 'stopped' is 0", "ignore:.*edge of its grid", "ignore:.*runs of")
def test_no_winner_is_named_by_a_stopping_time_that_no_run_reached():
    def tune(values, **options):
        env = jb.envs.Bernoulli([0.2, 0.8])
        return jb.tune(env, StopsAt(), {"last": values}, horizon=20, seeds=2, variable="stopping_time", **options)

    with pytest.raises(ValueError, match="2 of the 2 runs with the lowest mean had not stopped"):
        tune([50, 30])
    assert repr(tune([50, 7])).splitlines()[2].split()[:3] == ["StopsAt", "last=7", "7.00"]
    assert tune([50, 7], better="higher").best == {"last": 50}  # its lower bound is already the highest


@pytest.mark.filterwarnings("ignore:.*edge of its grid", "ignore:.*runs of")
def test_regret_tunes_a_stopping_learner_only_over_equal_rounds():
    env = jb.envs.Bernoulli([0.2, 0.8])
    with pytest.raises(ValueError, match=r"different numbers of rounds.*'stopping_time'"):
        jb.tune(env, StopsAt(), {"last": [3, 7]}, horizon=20, seeds=2)
    assert jb.tune(env, StopsAt(), {"last": [50, 30]}, horizon=20, seeds=2).summary()["rounds"].item() == 20


def test_only_rounds_before_a_stop_are_counted(tmp_path, capsys):
    def sweep(horizon):
        env, options = jb.envs.Bernoulli([0.2, 0.8]), {"seeds": 2, "record": [5], "store": tmp_path, "progress": True}
        return jb.sweep(env, StopsAt(), {"last": [3, 70]}, horizon=horizon, **options)

    with pytest.warns(UserWarning, match="had not stopped"):
        assert sweep(5).config["store"]["rounds_simulated"] == 2 * (3 + 5)
    longer = sweep(10**8)
    assert longer.config["store"]["rounds_simulated"] == 2 * 65
    assert longer.summary()["rounds"].tolist() == [3, 70]
    printed = capsys.readouterr().err
    assert "130/130" in printed and "of the rounds were stored" not in printed
