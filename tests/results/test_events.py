"""Variables that are 0 or 1."""

import numpy as np
import pytest
from scipy import stats

import jaxbandit as jb

pytestmark = pytest.mark.filterwarnings("error")


def events(labels, values, name="error"):
    values = np.asarray(values)
    variables = {"regret": np.zeros(values.shape), name: values}
    return jb.Result._from_arrays(variables, {**labels, "seed": range(values.shape[-1]), "t": [1]}, {})


def pair(wins, losses, count):
    first, second = np.arange(count) < wins, np.arange(count)[::-1] < losses
    return events({"learner": ["a", "b"]}, [first, second])


@pytest.mark.parametrize("dtype", [bool, np.int32, np.float32])
@pytest.mark.parametrize("count", [1, 12])
def test_the_interval_is_scipys_exact_one(count, dtype):
    result = events({"ones": range(count + 1)}, np.tri(count + 1, count, -1).astype(dtype))
    expected = [stats.binomtest(ones, count).proportion_ci(0.9) for ones in range(count + 1)]
    np.testing.assert_allclose(result.summary("error", 0.9)[["low", "high"]], expected, atol=1e-10)
    assert result.best("error", better="higher").index.tolist() == [count]


def test_no_error_in_100_seeds_still_leaves_doubt():
    result = events({}, np.zeros(100))
    assert result.summary("error")["high"].item() == pytest.approx(1 - 0.025 ** (1 / 100))
    assert "95% binomial interval" in result.table("error")
    assert "[0.000, 0.036]" in result.table("error")


def test_totals_and_other_numbers_keep_the_t_interval():
    for name in ("regret", "reward", "optimal"):
        assert events({}, np.zeros(9), name).summary(name)["high"].item() == 0
    count = np.array([[2, 0], [1, 0]])  # only its last round is all 0 or 1
    result = jb.Result._from_arrays({"regret": count, "x": count}, {"seed": [0, 1], "t": [1, 2]}, {})
    assert result.summary("x")["high"].item() == 0


def test_a_learner_that_lacks_the_event_does_not_hide_it():
    summary = events({"learner": ["a", "b"]}, [[np.nan, np.nan], [0, 0]]).summary("error")
    assert summary["high"].to_dict() == {"b": pytest.approx(1 - 0.025**0.5)}


@pytest.mark.parametrize(
    ("wins", "losses", "count", "expected"),
    [
        (0, 0, 98, [0, -0.027718, 0.027718]),  # 1.96 sqrt(0.02 / 100)
        (14, 4, 98, [10 / 98, 0.014567, 0.185433]),  # 0.1 +- 1.96 sqrt((0.2 - 0.01) / 100)
        (8, 0, 8, [1, 0.428123, 1]),  # 0.8 +- 1.96 sqrt((1 - 0.64) / 10), which cannot pass 1
    ],
)
def test_a_comparison_has_the_bonett_price_interval(wins, losses, count, expected):
    found = pair(wins, losses, count).compare("error")
    np.testing.assert_allclose(found[["difference", "low", "high"]].values[0], expected, atol=1e-6)


def test_a_comparison_has_mcnemars_exact_p():
    for wins, losses in np.ndindex(5, 5):
        expected = stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1
        assert pair(wins, losses, 10).compare("error")["p"].item() == pytest.approx(expected)


@pytest.mark.parametrize(("first", "second"), [(0.03, 0.01), (0.3, 0.1), (0.5, 0.5)])
def test_binomial_intervals_cover_at_least_as_often_as_they_say(first, second):
    studies, rng = 2000, np.random.default_rng(0)
    own, shared = rng.random((2, studies, 30)), rng.random((studies, 30))
    noise = np.where(rng.random((studies, 30)) < 0.5, shared, own)  # half of the seeds pair the learners closely
    result = events({"learner": ["a", "b"], "study": range(studies)}, noise < np.reshape([first, second], (2, 1, 1)))
    for found, truth in [(result.summary("error").loc["a"], first), (result.compare("error"), first - second)]:
        coverage = ((found["low"] <= truth) & (truth <= found["high"])).mean()
        print(f"coverage {coverage}")
        assert coverage > 0.95 - 3 * np.sqrt(0.95 * 0.05 / studies)
