"""`optimize`. A training compiles slowly, so a test asks several things of one. The manual checks a temperature."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners, regressors, schedules
from jaxbandit.engine import keys
from jaxbandit.optimization import descent, differences, gradient
from jaxbandit.optimization.parameters import Parameters

PRIOR = envs.Bernoulli(envs.Uniform(2))
TABLE = envs.Tabular(envs.Uniform((2, 4)))
LINEAR = envs.Linear(arms=3, features=2)


class Weighted(learners.DistributionLearner):
    """The gradient must pass through a derived field, and through the importance weights in the state."""

    bias: object
    temperature: float
    rate: float = jb.derived()

    def __post_init__(self):
        self.set_fields(rate=1 / jb.checks.positive("temperature", self.temperature))

    def init(self, spec, key):
        return jnp.zeros(spec.arms)

    def probabilities(self, sums, obs):
        return jax.nn.softmax(self.bias + self.rate * sums)

    def update(self, sums, feedback):
        return sums.at[feedback.action].add((feedback.reward - 0.5) / (feedback.probability + 0.2))


def exact_regret(point, rounds, sums=(0, 0), wins=(0, 0), pulls=(0, 0)):
    """`Weighted` on `PRIOR` at (both biases, ln temperature), over every history. The better arm's mean is 2/3."""
    if not rounds:
        return 0.0
    weights = np.exp(point[:2] + np.exp(-point[2]) * np.array(sums))
    total = 0.0
    for p, arm, mean in zip(weights / weights.sum(), np.eye(2), np.add(wins, 1) / np.add(pulls, 2), strict=True):
        for reward, chance in ((1, mean), (0, 1 - mean)):
            after = sums + arm * (reward - 0.5) / (p + 0.2), wins + arm * reward, pulls + arm
            total += p * chance * (2 / 3 - reward + exact_regret(point, rounds - 1, *after))
    return total


def test_the_gradient_is_that_of_an_enumerated_problem():
    point = np.array([1.0, -0.5, np.log(1.5)])
    exact = [(exact_regret(point + h, 4) - exact_regret(point - h, 4)) / 2e-5 for h in 1e-5 * np.eye(3)]
    start = Weighted(point[:2], 1.5)
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        found = jb.optimize(
            PRIOR, start, ["bias", "temperature"], horizon=4, steps=1, problems=2**17, optimizer=optax.sgd(1.0)
        )
    moved = np.append(found.learner.bias, np.log(found.learner.temperature))
    np.testing.assert_allclose(point - moved, exact, atol=2e-3)
    assert np.abs(exact).min() > 0.015
    assert found.learner.rate == 1 / found.learner.temperature
    regret, se, temperature = found.curve.loc[0]
    assert abs(regret - exact_regret(point, 4)) < 4 * se < 0.01
    assert temperature == pytest.approx(1.5)


def test_a_step_size_whose_gradient_explodes_comes_within_5_percent_of_the_best_of_a_fine_grid():
    learner, field, grid = learners.TsallisINF(), "scale", np.geomspace(0.5, 100, 31)
    found = jb.optimize(PRIOR, learner, [field], horizon=40)
    assert found.differences_from is not None
    values = [*grid, getattr(found.learner, field)]
    *others, trained = jb.sweep(PRIOR, learner, {field: values}, horizon=40, seeds=4096, record=1).final().mean("seed")
    assert trained < 1.05 * min(others) < 0.8 * max(others)
    assert 0 < np.argmin(others) < len(grid) - 1

    assert list(found.curve) == ["regret", "se", field]
    ax = found.plot()
    regret = found.curve["regret"].to_numpy()
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), np.c_[np.arange(300), regret])
    np.testing.assert_allclose(ax.lines[0].get_ydata()[[0, -1]], [regret[0], regret[-60:].mean()])
    assert ax.get_ylabel() == "Regret after 40 rounds"
    assert found.plot(field).lines[0].get_ydata()[-1] == pytest.approx(values[-1], rel=1e-3)


class Mixture(learners.DistributionLearner):
    """Checks its settings in plain Python, and against each other. It ignores the rewards."""

    first: float = 0.2
    second: float = 0.2

    def __post_init__(self):
        if self.first <= 0 or self.second <= 0 or self.first + self.second > 0.9:
            raise ValueError("out of range")

    def probabilities(self, state, obs):
        return jnp.array([self.first, self.second, 1 - self.first - self.second])


def test_ctrl_c_returns_what_was_learnt_within_range_and_reports_it(monkeypatch, capsys):
    run = descent.Descent.run

    def interrupted(self, steps):
        for index, row in enumerate(run(self, steps)):
            if index == 39:
                raise KeyboardInterrupt
            yield row

    monkeypatch.setattr(descent.Descent, "run", interrupted)
    env = envs.Bernoulli([1, 1, 0])
    with pytest.warns(UserWarning, match="were not taken"), pytest.warns(UserWarning, match="after 40 of 300 steps"):
        found = jb.optimize(env, Mixture(), ["first", "second"], horizon=5, report_seeds=500, progress=True)
    assert "39/300" in capsys.readouterr().err
    assert (len(found.curve), found.differences_from) == (40, None)
    share = found.learner.first + found.learner.second
    assert 0.85 < share <= 0.9
    np.testing.assert_allclose(found.curve["regret"], 5 * (1 - found.curve["first"] - found.curve["second"]), 1e-5)
    np.testing.assert_allclose(found.summary()["mean"][["initial", "trained"]], [3, 5 * (1 - share)], atol=0.15)
    assert found.result.data.sizes["seed"] == 500


def test_a_difference_looks_only_where_the_learner_allows():
    parameters = Parameters(Mixture(0.8, 0.05), envs.Bernoulli([1, 1, 0]), ["first", "second"], 5)
    assert np.sign(differences.offsets(parameters, parameters.start)).tolist() == [[-1, -1], [1, 1]]
    parameters = Parameters(Mixture(0.4, 0.4), envs.Bernoulli([1, 1, 0]), ["first", "second"], 5)
    offsets = differences.offsets(parameters, [x + 0.8 for x in parameters.start])  # 0.449 each, of 0.9 in all
    assert np.sign(offsets).tolist() == [[-1, -1], [0, 0]]

    def play(x):
        return gradient.Estimate(jnp.full(2, 3 * x[0] - x[1]), jnp.zeros(2, int), jnp.zeros(2))

    slopes, here = differences.slopes(play, [jnp.float32(1), jnp.float32(2)], offsets)
    np.testing.assert_allclose([*slopes, *here.regret], [3, -1, 1, 1], rtol=1e-5)


def test_training_seeds_are_new_in_each_step_and_no_whole_number_has_their_keys():
    seeds = np.array([gradient.training_seeds(seed, step, 8) for seed in (0, 1) for step in (0, 1)]).reshape(-1, 2)
    assert len(np.unique(seeds[:, 0])) == len(seeds)
    words = functools.partial(jax.vmap, lambda seed: jax.random.key_data(keys.round_key(seed, keys.LEARNER, 10**9)))
    assert words()(seeds)[:, 1].min() > words()(np.arange(160))[:, 1].max()


SHARES = [[[0.5, 0.5, 0, 0], [0, 0, 0, 1]]]


@pytest.mark.parametrize(
    ("env", "learner", "field", "start", "ends"),
    [
        (PRIOR, learners.Softmax(0.5), "temperature", 0.5, (0, np.inf)),
        (TABLE, learners.EXP3(), "gamma", np.sqrt(4 * np.log(4) / (np.e - 1) / 50), (0, 1)),
        (PRIOR, learners.EpsilonGreedy(0), "epsilon", 0.01, (0, 1)),
        (PRIOR, learners.IgnoreContext(learners.EpsilonGreedy(schedules.InverseTime())), "epsilon", 5, (0, np.inf)),
        (TABLE, learners.PACBayes(epsilon=0.1), "epsilon", 0.1, (0, 0.25)),
        (TABLE, learners.PACBayes(), "c", 1.1, (1, np.inf)),
        (LINEAR, learners.SquareCB(regressor=regressors.Network()), "regressor.learning_rate", 0.3, (0, np.inf)),
        (PRIOR, learners.GaussianThompson(1, -3, 1), "prior_mean", -3, (-np.inf, np.inf)),
    ],
)
def test_a_field_starts_at_its_value_or_default_and_spans_the_range_that_the_learner_takes(
    env, learner, field, start, ends
):
    parameters = Parameters(learner, env, [field], 100)
    assert parameters.values(parameters.start) == [pytest.approx(start, rel=1e-4)]
    assert [parameters.values([jnp.float32(x)])[0] for x in (-200, 200)] == pytest.approx(ends, abs=1e-6)


def test_rows_of_probabilities_stay_distributions():
    parameters = Parameters(learners.EXP4P(SHARES), TABLE, ["policies"], 100)
    np.testing.assert_allclose(parameters.values(parameters.start)[0], SHARES, atol=0.01)
    assert parameters.allows(jax.device_get(parameters.values([jnp.arange(8.0).reshape(1, 2, 4)])))


class Odd(learners.DistributionLearner):
    net: object = None
    width: float = jb.static(default=2.0)
    slope: float = 1.0
    steep: float = jb.derived()

    def __post_init__(self):
        self.set_fields(steep=max(self.slope, 0.5) * 2)

    def probabilities(self, state, obs):
        return jax.nn.softmax(self.steep * state.mean)


def test_only_the_real_arrays_of_a_network_are_trained():
    net = [(np.ones((2, 3)), jnp.zeros(2), jnp.tanh, 0.1, np.arange(2))]
    parameters = Parameters(Odd(net), PRIOR, ["net"], 10)
    ((weights, bias, *rest),) = parameters.learner([np.asarray(x) + 1 for x in parameters.start]).net
    assert (weights.tolist(), bias.tolist()) == ([[2] * 3] * 2, [1, 1])
    assert all(new is old for new, old in zip(rest, net[0][2:], strict=True))


@pytest.mark.parametrize(
    ("learner", "fields", "options", "message"),
    [
        (learners.UCB1(), "c", {}, "UCB1 give no gradient for 'c'.*jb.tune"),
        (learners.GaussianThompson(), "std", {}, "reports no probabilities.*jb.tune"),
        (learners.UCB1(), "c", {"env": envs.MultiplePlays([0.1, 0.5, 0.9], 2)}, "whole slate.*jb.tune"),
        (learners.ExploreThenCommit(), "pulls", {}, "'pulls' must hold real numbers.*jb.tune"),
        (Odd(), "width", {}, "'width' is static.*jb.tune"),
        (Odd(), "net", {}, "'net' is None"),
        (Odd(), "slope", {}, r"test_optimize.py, line \d+, in Odd.__post_init__: a Python `if`"),
        (learners.GradientBandit(optimizer=optax.sgd(1)), "learning_rate", {}, "would have no effect"),
        (learners.Softmax(), "temprature", {}, "Did you mean 'temperature'"),
        (learners.Softmax(), "means", {}, "belongs to the environment"),
        (learners.Softmax(), ["temperature", "learner.temperature"], {}, "each setting once"),
        (learners.Softmax(), [], {}, "one or more names"),
        (learners.Softmax(), {"temperature": [1, 2]}, {}, "one or more names"),
        (learners.Softmax(), "temperature", {"steps": 0}, "steps must be"),
        (learners.Softmax(), "temperature", {"optimizer": "adam"}, "optimizer must be"),
        (learners.Softmax(), "temperature", {"horizon": 10**9}, "Use fewer problems"),
    ],
)
def test_what_cannot_be_trained_is_refused(learner, fields, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        jb.optimize(**{"env": PRIOR, "horizon": 5} | options, learner=learner, fields=fields)
