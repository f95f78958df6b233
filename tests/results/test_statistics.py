import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxbandit as jb
from jaxbandit import envs, learners
from jaxbandit.intervals import holm
from tests.results.made import SHAPES, made, with_finals


@pytest.fixture(scope="module")
def result():
    return made({"learner": ["z", "a", "m"], "c": [3, 1]}, lacking=1)


def finals(result, *point, variable="regret"):
    return result.data[variable].loc[point].values[:, -1]


def test_each_comparison_is_scipys_paired_test(result):
    found = result.compare(level=0.9)
    assert found.index.names == ["c", "learner", "versus"]
    assert list(found.index) == [(c, *pair) for c in (3, 1) for pair in ("za", "zm", "am")]
    for (c, first, second), row in found.iterrows():
        a, b = finals(result, first, c), finals(result, second, c)
        test = stats.ttest_rel(a, b)
        expected = [a.mean() - b.mean(), *test.confidence_interval(0.9), stats.sem(a - b), test.pvalue]
        np.testing.assert_allclose(row[["difference", "low", "high", "se", "p"]], expected)
    np.testing.assert_array_equal(found["p_holm"], holm(found["p"].to_numpy()))


def test_a_baseline_is_subtracted_along_any_dimension(result):
    assert list(result.compare(baseline="a").index) == [(3, "z", "a"), (3, "m", "a"), (1, "z", "a"), (1, "m", "a")]
    difference = result.compare("optimal", along="c", baseline=3).loc[("m", 1, 3), "difference"]
    pulls = [finals(result, "m", c, variable="optimal").mean() for c in (1, 3)]
    assert difference == pytest.approx(pulls[0] - pulls[1])
    assert list(result.sel(learner="z").compare().index) == [(3, 1)]


def test_holm_rejects_what_the_stepwise_procedure_does():
    rng = np.random.default_rng(1)
    for _ in range(200):
        p, alpha = (rng.random(rng.integers(1, 9)) ** 4).round(3), rng.uniform(0, 0.3)
        rejected = set()
        for step, i in enumerate(np.argsort(p)):
            if p[i] > alpha / (len(p) - step):
                break
            rejected.add(i)
        assert set(np.flatnonzero(holm(p) <= alpha)) == rejected
    assert holm(np.array([0.7, 0.9])).tolist() == [1, 1]


def test_differences_with_no_spread_have_a_p_value():
    found = with_finals({"learner": ["a", "b", "c"]}, [[1, 2, 4], [1, 2, 4], [2, 3, 5]]).compare()
    assert found[["difference", "low", "high", "p_holm"]].values.tolist() == [[0, 0, 0, 1], *[[-1, -1, -1, 0]] * 2]


class Coin(learners.DistributionLearner):
    """Plays the first of two arms with a fixed chance, so its expected regret is known."""

    chance: float

    def probabilities(self, state, obs):
        return jnp.stack([self.chance, 1 - self.chance])


def test_paired_intervals_cover_a_known_difference_95_times_in_100():
    studies, seeds, horizon = 2000, 20, 100
    coins = {"a": Coin(0.5), "b": Coin(0.4)}
    runs = jb.simulate(envs.Bernoulli([0.2, 0.7]), coins, horizon=horizon, seeds=studies * seeds, record=1)
    split = with_finals(
        {"learner": ["a", "b"], "study": range(studies)}, runs.data["regret"].values.reshape(2, studies, -1)
    )
    found, truth = split.compare(), horizon * (0.5 - 0.4) * (0.7 - 0.2)
    coverage = ((found["low"] <= truth) & (truth <= found["high"])).mean()
    print(f"coverage {coverage}")
    assert abs(coverage - 0.95) < 3 * np.sqrt(0.95 * 0.05 / studies)
    unpaired = np.hypot(*split.summary()["se"].to_numpy().reshape(2, -1))
    assert found["se"].mean() < 0.5 * unpaired.mean()  # in theory sqrt(0.09 / 0.49)


def test_quantiles_and_worst_seeds_show_the_run_that_a_mean_hides():
    result = with_finals({"learner": ["steady", "greedy"]}, [[10, 11, 12, 13, 14], [1, 2, 40, 4, 3]])
    assert result.best().index.tolist() == ["greedy"]
    assert result.quantiles(q=[0.5, 0.875, 1]).values.tolist() == [[12, 13.5, 14], [3, 22, 40]]
    assert result.quantiles(q=0).values.tolist() == [[10], [1]]
    worst = result.worst(count=2)
    assert list(worst.itertuples()) == [("steady", 4, 14), ("steady", 3, 13), ("greedy", 2, 40), ("greedy", 3, 4)]
    assert len(result.worst(count=99)) == 10


def test_the_worst_reward_is_the_least_and_seeds_go_by_name(result):
    rewards = finals(result, "m", 1, variable="reward")
    assert result.worst("reward", count=1).loc[("m", 1)].tolist() == [100 + rewards.argmin(), rewards.min()]


def test_best_chooses_along_the_given_keys():
    means = np.array([[[5, 4], [1, 6]], [[3, 2], [9, 2]]])
    result = with_finals({"learner": ["a", "b"], "c": [0.1, 0.2], "std": [1, 2]}, means[..., None] + [-1, 1])
    assert list(result.best()["mean"].items()) == [(("a", 0.2, 1), 1), (("b", 0.1, 2), 2)]
    assert list(result.best(over="c").index) == [("a", 0.2, 1), ("a", 0.1, 2), ("b", 0.1, 1), ("b", 0.1, 2)]
    assert list(result.best(over=["learner", "c", "std"], better="higher").index) == [("b", 0.2, 1)]


def test_learners_that_lack_a_diagnostic_are_left_out(result):
    having = [result.summary("width"), result.quantiles("width"), result.best("width", better="lower")]
    for frame in [*having, result.worst("width", better="lower")]:
        assert set(frame.index.get_level_values("learner")) == {"z", "m"}
        assert frame.notna().all(axis=None)
    assert list(result.compare("width").index) == [(3, "z", "m"), (1, "z", "m")]


def test_the_tidy_frame_has_every_record_once(result):
    frame = result.to_dataframe()
    assert list(frame.columns) == ["learner", "c", "seed", "t", "regret", "reward", "optimal", "width"]
    assert frame.values.tolist()[:5] == result.data.to_dataframe().reset_index().values.tolist()[:5]
    assert len(frame.drop_duplicates(["learner", "c", "seed", "t"])) == len(frame) == 3 * 2 * 6 * 3
    row = frame.query("learner == 'm' and c == 1 and seed == 102 and t == 20")
    assert row["reward"].item() == result.data["reward"].values[2, 1, 2, 1]
    assert set(made({}).to_dataframe()["learner"]) == {"Only"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_result_has_its_statistics_and_views(shape):
    result = SHAPES[shape]()
    samples = result.data["regret"].values[..., -1].reshape(-1, result.data.sizes["seed"])
    np.testing.assert_allclose(result.summary()["mean"], samples.mean(axis=1))
    np.testing.assert_allclose(result.quantiles()[0.5], np.median(samples, axis=1))
    np.testing.assert_array_equal(result.worst(count=1)["regret"], samples.max(axis=1))
    assert result.best()["mean"].min() == pytest.approx(samples.mean(axis=1).min())
    np.testing.assert_array_equal(result.to_dataframe()["regret"], result.data["regret"].values.ravel())
    assert len(result.table().splitlines()) == 2 + len(samples)
    assert result.table(format="latex").count("\\\\\n") == result._repr_html_().count("<tr>") == 1 + len(samples)
    assert "Result(" in repr(result)
    if "clé 1" in result.data.dims:
        labels = result.data["clé 1"].values.tolist()
        assert result.compare().index.get_level_values(0).tolist() == labels
        assert [result.sel({"clé 1": x}).summary()["mean"].iloc[0] for x in labels] == pytest.approx(
            samples.mean(axis=1)[: len(labels)]
        )


def test_sel_keeps_rounds_in_order_and_counts_no_seed_twice(result):
    part = result.sel(t=[40, 10], seed=[103, 101, 103], learner=slice("z", "a"))
    assert [part.data[dim].values.tolist() for dim in ("t", "seed", "learner")] == [[10, 40], [103, 101], ["z", "a"]]
    worst = result.sel(learner="z", c=1).worst()
    assert result.sel(seed=worst["seed"]).data["seed"].values.tolist() == worst["seed"].tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.compare("regrets"), "Did you mean 'regret'"),
        (lambda r: r.compare(baseline="q"), "baseline must be among ..z., .a., .m.., got .q."),
        (lambda r: r.compare(along="seed"), "along must be one of"),
        (lambda r: r.compare(level=95), "level must be in"),
        (lambda r: r.compare("width", baseline="a"), "baseline 'a' lacks"),
        (lambda r: r.sel(seed=100).compare(), "two or more seeds"),
        (lambda r: r.sel(learner=["z"]).compare(), "needs two learner labels"),
        (lambda r: made({"c": [1, 2], "d": [1, 2]}).compare(), "say what to compare"),
        (lambda r: r.quantiles(q=[50]), r"each of q must be in \[0, 1\]"),
        (lambda r: r.quantiles(q=[]), "one or more"),
        (lambda r: r.worst(count=0), "count must be"),
        (lambda r: r.worst("width"), "better='lower' or better='higher'"),
        (lambda r: r.best(over="d"), "each of over must be one of"),
        (lambda r: r.sel(learner="a").summary("width"), "has the diagnostic 'width'"),
        (lambda r: r.sel(c=2), r"c must be among \[3, 1\], got 2"),
        (lambda r: r.sel(t=slice(50, 60)), "selects none"),
        (lambda r: r.sel(lerner="a"), "Did you mean 'learner'"),
    ],
)
def test_a_bad_request_is_named(result, call, message):
    with pytest.raises(ValueError, match=message):
        call(result)
