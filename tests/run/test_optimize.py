"""`optimize`. A training compiles slowly, so a test asks several things of one. The manual checks a temperature."""

import functools
import itertools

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
    temperature: float = jb.bounded(above=0)
    rate: float = jb.derived()

    def __post_init__(self):
        self.set_fields(rate=1 / self.temperature)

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
    skipped = r"were not taken.*jb\.bounded\("
    with pytest.warns(UserWarning, match=skipped), pytest.warns(UserWarning, match="after 40 of 300 steps"):
        found = jb.optimize(env, Mixture(), ["first", "second"], horizon=5, report_seeds=500, progress=True)
    assert "39/300" in capsys.readouterr().err
    assert (len(found.curve), found.differences_from) == (40, None)
    share = found.learner.first + found.learner.second
    assert 0.85 < share <= 0.9
    np.testing.assert_allclose(found.curve["regret"], 5 * (1 - found.curve["first"] - found.curve["second"]), 1e-5)
    np.testing.assert_allclose(found.summary()["mean"][["initial", "trained"]], [3, 5 * (1 - share)], atol=0.15)
    assert found.result.data.sizes["seed"] == 500


def test_a_difference_looks_only_where_the_learner_allows():
    parameters = Parameters(Mixture(0.5, 0.2), envs.Bernoulli([1, 1, 0]), ["first", "second"], 5)
    assert np.sign(differences.offsets(parameters, parameters.start)).tolist() == [[-1, -1], [1, 1]]
    parameters = Parameters(Mixture(0.4, 0.4), envs.Bernoulli([1, 1, 0]), ["first", "second"], 5)
    offsets = differences.offsets(parameters, [x + 0.11 for x in parameters.start])  # 0.447 each, of 0.9 in all
    assert np.sign(offsets).tolist() == [[-1, -1], [0, 0]]

    def play(x):
        return gradient.Estimate(jnp.full(2, 3 * x[0] - x[1]), jnp.zeros(2, int), jnp.zeros(2))

    slopes, here = differences.slopes(play, [jnp.float32(1), jnp.float32(2)], offsets)
    np.testing.assert_allclose([*slopes, *here.loss], [3, -1, 1, 1], rtol=1e-5)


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
        (TABLE, learners.PACBayes(epsilon=0.1), "epsilon", 0.1, (0, 1)),
        (PRIOR, learners.EXP3S(alpha=0.1), "alpha", 0.1, (1e-30, 1)),
        (TABLE, learners.PACBayes(), "c", 1.1, (1, np.inf)),
        (LINEAR, learners.SquareCB(regressor=regressors.Network()), "regressor.learning_rate", 0.3, (0, np.inf)),
        (PRIOR, learners.GaussianThompson(1, -3, 1), "prior_mean", -3, (-np.inf, np.inf)),
    ],
)
def test_a_field_starts_at_its_value_or_default_and_spans_the_range_that_it_declares(env, learner, field, start, ends):
    parameters = Parameters(learner, env, [field], 100)
    assert parameters.values(parameters.start) == [pytest.approx(start, rel=1e-4)]
    assert [parameters.values([jnp.float32(x)])[0] for x in (-200, 200)] == pytest.approx(ends, abs=1e-6)


@pytest.mark.parametrize(
    ("learner", "field"), [(learners.IDS(), "alpha"), (learners.BayesUCB(), "beta"), (learners.EXP3P(), "delta")]
)
def test_the_ends_of_a_coordinate_are_allowed_after_rounding(learner, field):
    parameters = Parameters(learner, PRIOR, [field], 100)
    assert all(parameters.allows(jax.device_get(parameters.values([jnp.float32(x)]))) for x in (-60, 60))


def test_a_step_past_a_limit_that_depends_on_the_problem_is_shortened_and_other_fields_still_move():
    parameters = Parameters(learners.PACBayes(epsilon=0.2), TABLE, ["epsilon", "gamma.scale"], 100)
    target = [x + 1 for x in parameters.start]
    position, all_moved = parameters.towards(parameters.start, target)
    assert all_moved
    assert parameters.values(position) == pytest.approx([1 / (1 + 4 * np.exp(-0.25)), np.e])  # epsilon is below 1 / 4
    position, all_moved = parameters.towards(position, [x + 100 for x in position[:1]] + [position[1] + 1])
    assert not all_moved
    assert parameters.values(position) == pytest.approx([1 / (1 + 4 * np.exp(-0.25)), np.e**2])


class Coin(learners.DistributionLearner):
    """Plays arm 0 with a fixed probability. Only `__post_init__` knows its range, and it starts on a limit."""

    share: float = 1.0

    def __post_init__(self):
        if not 0.5 <= self.share <= 1:
            raise ValueError("out of range")

    def probabilities(self, state, obs):
        return jnp.array([self.share, 1 - self.share])


def test_a_range_that_is_not_declared_is_kept_and_its_end_is_reached():
    found = jb.optimize(envs.Bernoulli([0, 1]), Coin(), "share", horizon=3, steps=30, problems=2)
    assert found.curve["share"].between(0.5, 1).all()
    assert 0.5 <= found.learner.share < 0.502


class LongestRun(jb.Metric):
    """The most rounds in a row that played arm 0. It is NaN after the first round, as a ratio might be."""

    better = "higher"

    def init(self, spec, key):
        return 0, 0

    def update(self, state, step):
        now = jnp.where(step.action == 0, state[0] + 1, 0)
        return now, jnp.maximum(now, state[1])

    def value(self, state, run):
        return jnp.where(run.t == 1, jnp.nan, state[1])


class FreeCoin(Coin):
    share: float = jb.bounded(default=0.7, above=0, below=1)


@pytest.mark.parametrize(
    ("options", "of_arms", "sign"),
    [
        ({"variable": "run", "metrics": {"run": LongestRun()}}, lambda arms: max(map(len, arms.split("1"))), 1),
        ({"variable": "switches"}, lambda arms: arms.count("01") + arms.count("10"), -1),
        ({"variable": "reward", "better": "lower"}, lambda arms: 0.2 * arms.count("0") + 0.9 * arms.count("1"), -1),
    ],
)
def test_the_gradient_of_a_variable_is_that_of_an_enumerated_problem(options, of_arms, sign):
    def exact(logit):
        p = 1 / (1 + np.exp(-logit))
        histories = map("".join, itertools.product("01", repeat=4))
        return sum(p ** arms.count("0") * (1 - p) ** arms.count("1") * of_arms(arms) for arms in histories)

    env, start = envs.Bernoulli([0.2, 0.9]), np.log(0.7 / 0.3)
    one_step = {"steps": 1, "problems": 2**16, "optimizer": optax.sgd(1.0), "report_seeds": 2000}
    found = jb.optimize(env, FreeCoin(), "share", horizon=4, **one_step, **options)
    end = np.log(found.learner.share / (1 - found.learner.share))
    assert end - start == pytest.approx(sign * (exact(start + 1e-5) - exact(start - 1e-5)) / 2e-5, rel=0.02)
    assert found.curve[options["variable"]][0] == pytest.approx(exact(start), abs=4 * found.curve["se"][0])
    if options["variable"] == "switches":
        summary = found.summary()
        np.testing.assert_array_less(abs(summary["mean"] - [exact(start), exact(end)]), 4 * summary["se"])


class Confident(jb.Metric):
    better = "higher"

    def init(self, spec, key):
        return False

    def update(self, state, step):
        return step.probabilities.max() > 0.9


class Recommends(learners.EXP3, jb.Identifier):
    """Its sums depend on `gamma` through the importance weights."""

    def recommend(self, state, spec, t):
        return state.value


class Fixed(Coin):
    def __post_init__(self):
        assert self.share == 1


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
        (learners.UCB1(), "c", {"env": envs.MultiplePlays([0.1, 0.5, 0.9], 2)}, "Slate.*one arm per round.*jb.tune"),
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
        (Fixed(), "share", {}, r"rejects a small change to 'share'.*jb\.bounded\("),
        (learners.Softmax(), "temperature", {"variable": "swiches"}, "variable must be one of"),
        (learners.Softmax(), "temperature", {"variable": "pulls"}, r"one number per run.*shape \(2,\)"),
        (learners.Softmax(), "temperature", {"variable": "reward", "better": "more"}, "better must be one of"),
        (learners.Softmax(), "temperature", {"variable": "Confident", "metrics": [Confident()]}, "directly.*jb.tune"),
        (learners.Softmax(), "temperature", {"variable": "se", "metrics": {"se": "switches"}}, "not be named 'se'"),
        (Recommends(), "gamma", {"variable": "error"}, "'error', which depends on the trained fields directly"),
        (learners.Softmax(), "temperature", {"steps": 0}, "steps must be"),
        (learners.Softmax(), "temperature", {"optimizer": "adam"}, "optimizer must be"),
        (learners.Softmax(), "temperature", {"horizon": 10**9}, "Use fewer problems"),
    ],
)
def test_what_cannot_be_trained_is_refused(learner, fields, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        jb.optimize(**{"env": PRIOR, "horizon": 5} | options, learner=learner, fields=fields)
