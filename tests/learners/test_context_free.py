"""Every context-free learner against a float64 version, round by round, and over millions of rounds."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners, schedules
from jaxbandit.core.summation import Sum
from jaxbandit.engine import contract, keys
from jaxbandit.protocols import Feedback, Observation, Spec
from tests.learners import reference as ref
from tests.support import TEN_ARMS, assert_matches, compilations, final, history

pytestmark = pytest.mark.filterwarnings("ignore:(divide by zero|invalid value):RuntimeWarning")

T = 400
IX_RATE = np.sqrt(2 * np.log(4) / (4 * T))
PLAIN, HARSH = ref.World(), ref.World(harsh=True)

# Defaults run in a plain environment. Other settings run in one with contexts, masks and delayed feedback.
DISTRIBUTIONS = [
    (PLAIN, learners.EpsilonGreedy(), lambda past: ref.epsilon_greedy(past, 0.1)),
    (HARSH, learners.EpsilonGreedy(schedules.InverseTime(3)), lambda p: ref.epsilon_greedy(p, min(1, 12 / p.t))),
    (HARSH, learners.EpsilonGreedy(lambda t, arms: t**-0.5), lambda past: ref.epsilon_greedy(past, past.t**-0.5)),
    (HARSH, learners.Uniform(), ref.uniform),
    (PLAIN, learners.Softmax(), lambda past: past.boltzmann(0.1)),
    (HARSH, learners.Softmax(0.3), lambda past: past.boltzmann(0.3)),
    (PLAIN, learners.EXP3(), lambda past: ref.exp3(past, np.sqrt(4 * np.log(4) / ((np.e - 1) * T)))),
    (HARSH, learners.EXP3(0.3), lambda past: ref.exp3(past, 0.3)),
    (PLAIN, learners.EXP3IX(), lambda past: ref.exp3_ix(past, IX_RATE, IX_RATE / 2)),
    (HARSH, learners.EXP3IX(0.2, 0.05), lambda past: ref.exp3_ix(past, 0.2, 0.05)),
    (PLAIN, learners.TsallisINF(), lambda past: ref.tsallis_inf(past, 2)),
    (HARSH, learners.TsallisINF(4), lambda past: ref.tsallis_inf(past, 4)),
    (PLAIN, learners.GradientBandit(), lambda past: ref.gradient_bandit(past, 0.1)),
    (HARSH, learners.GradientBandit(0.3, baseline=False), lambda past: ref.gradient_bandit(past, 0.3, False)),
    (
        HARSH,
        learners.GradientBandit(optimizer=optax.sgd(0.05, momentum=0.8)),
        lambda past: ref.gradient_bandit(past, 0.05, momentum=0.8),
    ),
]
SCORES = [
    (PLAIN, learners.ExploreThenCommit(), lambda past: ref.explore_then_commit(past, 10)),
    (HARSH, learners.ExploreThenCommit(3), lambda past: ref.explore_then_commit(past, 3)),
    (PLAIN, learners.UCB1(), lambda past: ref.ucb1(past, 2)),
    (HARSH, learners.UCB1(0.5), lambda past: ref.ucb1(past, 0.5)),
    (PLAIN, learners.UCBV(), lambda past: ref.ucb_v(past, 1.2, 1)),
    (HARSH, learners.UCBV(2, 0.1), lambda past: ref.ucb_v(past, 2, 0.1)),
    (PLAIN, learners.MOSS(), lambda past: ref.moss(past, 1, T)),
    (HARSH, learners.MOSS(4, horizon=150), lambda past: ref.moss(past, 4, 150)),
    (PLAIN, learners.IMED(), ref.imed),
    (HARSH, learners.IMED(), ref.imed),
    (PLAIN, learners.SlidingWindowUCB(), lambda past: ref.sliding_window(past, 196, 0.6)),
    (HARSH, learners.SlidingWindowUCB(15, 2), lambda past: ref.sliding_window(past, 15, 2)),
    (PLAIN, learners.DiscountedUCB(), lambda past: ref.discounted(past, 1 - 1 / 160, 0.6)),
    (HARSH, learners.DiscountedUCB(0.9, 2), lambda past: ref.discounted(past, 0.9, 2)),
]


def names(cases):
    return [f"{learner}-{'harsh' if world.harsh else 'plain'}" for world, learner, _ in cases]


def replay(world, learner):
    feedback = history(world, learner, T)[0].feedback
    return feedback, list(ref.pasts(feedback, world.spec.backlog))


def assert_plays_a_top_score(action, scores, available):
    assert available[action]
    assert scores[action] >= scores[available].max() - 2e-5


@pytest.mark.parametrize(("world", "learner", "expected"), DISTRIBUTIONS, ids=names(DISTRIBUTIONS))
def test_probabilities_agree_with_float64(world, learner, expected):
    feedback, pasts = replay(world, learner)
    # With no absolute tolerance, a masked arm's probability must be exactly 0.
    np.testing.assert_allclose(feedback.probabilities, [expected(past) for past in pasts], rtol=5e-5, atol=0)


@pytest.mark.parametrize(("world", "learner", "expected"), SCORES, ids=names(SCORES))
def test_choices_agree_with_float64(world, learner, expected):
    feedback, pasts = replay(world, learner)
    for action, probabilities, past in zip(feedback.action, feedback.probabilities, pasts, strict=True):
        scores = expected(past)
        assert probabilities[action] > 0
        assert (probabilities[past.available & np.isposinf(scores)] > 0).all()
        for arm in np.flatnonzero(probabilities):
            assert_plays_a_top_score(arm, scores, past.available)


@pytest.mark.parametrize(
    ("world", "settings"), [(PLAIN, {"std": 1.0}), (HARSH, {"std": 0.5, "prior_mean": 0.8, "prior_std": 0.2})]
)
def test_gaussian_thompson_agrees_with_float64_on_the_same_normals(world, settings):
    learner = learners.GaussianThompson(**settings)
    feedback, pasts = replay(world, learner)
    noise = jax.vmap(lambda t: learner.draw(world.spec, t, keys.round_key(0, keys.LEARNER, t)))(feedback.obs.t)
    normals = np.asarray(noise[0], float)
    assert_matches(normals, 0)
    assert_matches(normals**2, 1)
    for action, normal, past in zip(feedback.action, normals, pasts, strict=True):
        mean, std = ref.gaussian_posterior(past, **settings)
        assert_plays_a_top_score(action, np.where(np.isinf(std), np.inf, mean + std * normal), past.available)


def test_exp3_matches_the_reference_regret():
    env = envs.Bernoulli(TEN_ARMS)
    assert learners.EXP3().prepare(env.spec, 10_000).gamma == pytest.approx(0.0366, abs=5e-5)
    assert_matches(final(jb.simulate(env, learners.EXP3(0.0366), horizon=10_000, seeds=512)), 782, 4)


def test_exp3_from_weights_two_one_one():
    learner = learners.EXP3(0.3)
    state = learner.init(Spec(arms=3), None)
    # exp(0.3 / (3 p)) = 2
    played_at = jnp.array([0.1 / np.log(2), 0.5, 0.5 - 0.1 / np.log(2)])
    state = learner.update(state, Feedback(Observation(1), 0, 1.0, played_at))
    np.testing.assert_allclose(learner.probabilities(state, Observation(2)), [0.45, 0.275, 0.275], rtol=1e-6)


@pytest.mark.parametrize(
    ("learner", "low", "high"),
    [
        (learners.EXP3(0.1), 0.05 - 1e-7, 0.05 + 1e-7),
        (learners.EXP3IX(), 1e-8, 1e-5),  # about 1 / (2 t)
        (learners.TsallisINF(), 1e-8, 1e-5),  # about 1 / t
    ],
    ids=str,
)
def test_a_million_rounds_of_one_and_zero_stay_finite(learner, low, high):
    outcomes, position = history(envs.Bernoulli([1, 0]), learner, 1_000_000)
    good, bad = outcomes.feedback.probabilities[-1]
    assert np.isfinite(jax.tree.leaves(position.learner)).all()
    assert low <= bad <= high
    assert good + bad == pytest.approx(1, abs=2e-7)


@pytest.mark.parametrize("arms", [1, 2, 30, 1000])
def test_tsallis_solves_for_its_distribution_at_any_spread(arms):
    spreads = np.geomspace(1e-2, 1e7, 40)[:, None]
    losses = np.float32(spreads * np.random.default_rng(arms).random((40, arms)) ** 0.1)
    losses[::2, 0] = 0
    solve = jax.vmap(lambda row: learners.TsallisINF().probabilities(Sum(-row, 0 * row), Observation(100)))
    np.testing.assert_allclose(jax.jit(solve)(losses), [ref.tsallis(row, 0.2) for row in np.float64(losses)], rtol=2e-5)


@pytest.mark.parametrize("learner", [learners.EXP3(), learners.EXP3IX(), learners.TsallisINF()], ids=str)
def test_being_absent_neither_helps_nor_hurts_an_arm(learner):
    """Arm 0, the best, and arm 3, the worst, are available in one round out of ten."""

    class Rare(envs.Bernoulli):
        spec = Spec(arms=4, rewards=(0.0, 1.0), masked=True)

        def round(self, state, t, noise):
            return super().round(state, t, noise)._replace(available=jnp.array([0, 1, 1, 0], bool) | (t % 10 == 0))

    last = history(Rare([0.9, 0.5, 0.5, 0.1]), learner, 30_000)[0].feedback.probabilities[-1]
    assert last[0] > 0.8 and last[3] < 0.02


LONG = 2_000_000


def feed(learner, actions, rewards, played_at=(0.5, 0.5)):
    """The state of a learner on two arms after this feedback."""
    learner = learner.prepare(Spec(arms=2), len(actions))

    def step(state, pair):
        return learner.update(state, Feedback(Observation(1), *pair, jnp.array(played_at))), None

    return jax.lax.scan(step, learner.init(Spec(arms=2), None), (actions, rewards))[0]


@pytest.fixture(scope="module")
def stream():
    rng = np.random.default_rng(0)
    return rng.integers(2, size=LONG, dtype=np.int32), rng.random(LONG, np.float32)


def test_variances_survive_a_large_mean_and_millions_of_pulls(stream):
    actions, rewards = stream[0], stream[1] + 1000
    state = feed(learners.UCBV(), actions, rewards)
    each = [np.float64(rewards[actions == arm]) for arm in (0, 1)]
    np.testing.assert_allclose(state.mean, list(map(np.mean, each)), rtol=3e-7)
    np.testing.assert_allclose(state.variance, list(map(np.var, each)), rtol=1e-5)


@pytest.mark.parametrize("learner", [learners.EXP3(0.01), learners.EXP3IX(0.005, 0.0)], ids=str)
def test_weights_of_close_arms_stay_accurate(learner, stream):
    actions, rewards = stream
    gains = np.bincount(actions, np.float64(rewards) - isinstance(learner, learners.EXP3IX)) / 0.5
    share, mixed = 1 / (1 + np.exp(0.005 * (gains[1] - gains[0]))), learner.gamma
    got = learner.probabilities(feed(learner, actions, rewards), Observation(LONG))
    np.testing.assert_allclose(got[0], (1 - mixed) * share + mixed / 2, rtol=5e-6)


def test_a_window_forgets_even_the_rounding_of_old_rewards(stream):
    actions, rewards = stream[0][:-1], stream[1][:-1].copy()
    rewards[::100_000] = 1e7
    recent = feed(learners.SlidingWindowUCB(50), actions, rewards).recent
    np.testing.assert_array_equal(recent.pulls, np.bincount(actions[-50:]))
    np.testing.assert_allclose(recent.total.value, np.bincount(actions[-50:], rewards[-50:]), rtol=1e-6)


def test_a_discount_near_one_is_not_rounded(stream):
    actions, rewards = stream
    state, weights = feed(learners.DiscountedUCB(0.999999), *stream), 0.999999 ** np.arange(LONG)[::-1]
    pulls = np.bincount(actions, weights)
    np.testing.assert_allclose(state.pulls.value, pulls, rtol=1e-6)
    np.testing.assert_allclose(state.mean.value, np.bincount(actions, weights * rewards) / pulls, rtol=1e-6)


def test_tiny_gradient_steps_add_up(stream):
    rewards = stream[1]
    state = feed(learners.GradientBandit(10, baseline=False), np.zeros(LONG, np.int32), rewards, (1 - 1e-7, 1e-7))
    np.testing.assert_allclose(state.preferences.value, np.array([1e-6, -1e-6]) * rewards.sum(dtype=float), rtol=1e-6)


def test_imed_tells_close_arms_apart_after_millions_of_pulls():
    pulls, totals = np.array([3_000_000, 1_000_000, 5, 4]), np.array([1_800_000, 598_500, 0, 1])
    state = learners.ArmStats(jnp.int32(pulls), Sum(jnp.float32(totals), jnp.zeros(4)))

    class Known(ref.Past):
        pulls, mean = np.float64(state.pulls), np.float64(state.total.value) / np.float64(state.pulls)

    expected = ref.imed(Known(0, np.ones(4, bool), *[None] * 4))
    np.testing.assert_allclose(learners.IMED().scores(state, Observation(1)), expected, atol=0.005)


@pytest.mark.parametrize(
    ("learner", "key", "values"),
    [
        (learners.GradientBandit(), "learning_rate", [0.05, 0.4]),
        (learners.SlidingWindowUCB(), "window", [7, 100]),
        (learners.DiscountedUCB(), "discount", [0.8, 0.99]),
        (learners.TsallisINF(), "scale", [1, 4]),
        (learners.EpsilonGreedy(schedules.InverseTime()), "epsilon.scale", [1, 20]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_sweep_compiles_once_and_gives_each_point_its_own_run(learner, key, values):
    contract.check_revealed(PLAIN, PLAIN.spec)  # it compiles two small operations, once in a process
    with compilations() as seen:
        result = jb.sweep(PLAIN, learner, {key: values}, horizon=T, seeds=[0], record=1)
    assert len(seen) <= 2
    first, second = final(result).values.ravel()
    point = {"epsilon": schedules.InverseTime(values[0])} if "." in key else {key: values[0]}
    assert first == pytest.approx(history(PLAIN, learner.replace(**point), T)[0].regret.sum(dtype=float), rel=1e-5)
    assert first != second


@pytest.mark.parametrize(
    "optimizer",
    [optax.adamw, optax.chain(optax.sgd(1), optax.scale_by_backtracking_linesearch(5))],
    ids=["adamw", "line search"],
)
def test_gradient_bandit_takes_optimisers_that_read_parameters_or_losses(optimizer):
    outcomes, _ = history(envs.Bernoulli([0, 1]), learners.GradientBandit(optimizer=optimizer), 200)
    assert outcomes.feedback.probabilities[-1, 1] > 0.95


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: learners.EXP3(0), ValueError, r"gamma must be in \(0, 1\], got 0"),
        (lambda: learners.EXP3IX(eta=-1), ValueError, "eta must be"),
        (lambda: learners.EXP3IX(gamma=-1), ValueError, "gamma must be"),
        (lambda: learners.TsallisINF(0), ValueError, "scale must be"),
        (lambda: learners.Softmax(0), ValueError, "temperature must be"),
        (lambda: learners.UCBV(zeta=-1), ValueError, "zeta must be"),
        (lambda: learners.MOSS(horizon=0.5), ValueError, "horizon must be a whole number"),
        (lambda: learners.SlidingWindowUCB(0), ValueError, "window must be a whole number"),
        (lambda: learners.DiscountedUCB(1.5), ValueError, "discount must be"),
        (lambda: learners.GaussianThompson(0), ValueError, "std must be"),
        (lambda: learners.GaussianThompson(prior_mean=3), ValueError, "give prior_std too"),
        (lambda: learners.GradientBandit(0.1, optimizer=optax.adam(1)), ValueError, "leave learning_rate out"),
        (lambda: learners.GradientBandit(optimizer="adam"), TypeError, "optimizer must be .* got 'adam'"),
        (lambda: learners.EpsilonGreedy("0.1"), TypeError, "epsilon must be a number"),
        (lambda: learners.EpsilonGreedy(schedules.InverseTime), TypeError, r"such as schedules.InverseTime\(\)"),
        (lambda: learners.EpsilonGreedy(lambda t, arms: arms / t), ValueError, r"in \[0, 1\], got 4 at t=1"),
        (lambda: learners.EpsilonGreedy(lambda t, arms: jnp.zeros(arms)), ValueError, "one number per round"),
    ],
)
def test_bad_settings_are_refused(make, error, message):
    with pytest.raises(error, match=message):
        make().prepare(PLAIN.spec, T)
