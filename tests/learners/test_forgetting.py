"""The sliding window, the discount and EXP3.S against float64 versions."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import learners
from tests.learners import changing
from tests.learners import reference as ref
from tests.support import history, quick_jit

T, HARSH = 300, ref.World(harsh=True)


class MyIndex(learners.IndexLearner):
    def init(self, spec, key):
        return learners.ArmMoments.empty(spec.arms)

    def index(self, arms, t):
        return arms.mean + jnp.sqrt((0.1 + arms.variance) * jnp.log(t) / arms.pulls)


def weights_of(learner, rewards):
    ages = np.arange(len(rewards))[::-1]
    return learner.discount**ages if isinstance(learner, learners.Discounted) else 1.0 * (ages < learner.window)


@pytest.mark.filterwarnings("ignore:(divide by zero|invalid value):RuntimeWarning")
@pytest.mark.parametrize(
    "learner", [learners.SlidingWindow(MyIndex(), 15), learners.Discounted(MyIndex(), 0.9)], ids=str
)
def test_a_users_index_with_contexts_masks_and_late_feedback(learner):
    feedback = history(HARSH, learner, T)[0].feedback
    for action, past in zip(feedback.action, ref.pasts(feedback, HARSH.spec.backlog), strict=True):
        weights = weights_of(learner, past.rewards)
        n, total, squares = (np.bincount(past.actions, weights * past.rewards**k, ref.ARMS) for k in range(3))
        t = n.sum() if isinstance(learner, learners.Discounted) else min(past.t, learner.window)
        index = np.where(n > 0, total / n + np.sqrt((0.1 + squares / n - (total / n) ** 2) * np.log(t) / n), np.inf)
        assert past.available[action]
        assert index[action] >= index[past.available].max() - 2e-5


@pytest.mark.parametrize(
    "kind", [(learners.SlidingWindow, 40), (learners.Discounted, 0.97)], ids=["window", "discount"]
)
def test_thompson_forgets_its_wins_and_losses(kind):
    learner, random = kind[0](learners.BetaThompson(), kind[1]), np.random.default_rng(0)
    actions, (rewards, coins) = random.integers(3, size=T, dtype=np.int32), random.random((2, T), np.float32)

    def step(state, one):
        return learner.update(state, jb.Feedback(jb.Observation(1), one[0], one[1], None, one[2])), None

    @quick_jit
    def statistics(*feedback):
        return learner.statistics(jax.lax.scan(step, learner.init(jb.Spec(3), None), feedback)[0])

    expected = [np.bincount(actions, weights_of(learner, rewards) * won) for won in (coins < rewards, coins >= rewards)]
    np.testing.assert_allclose(statistics(actions, rewards, coins), expected, rtol=1e-5)


def test_exp3s_with_contexts_masks_and_late_feedback():
    feedback = history(HARSH, learners.EXP3S(0.3, 0.01), T)[0].feedback
    expected = [changing.exp3s(past, 0.3, 0.01) for past in ref.pasts(feedback, HARSH.spec.backlog)]
    np.testing.assert_allclose(feedback.probabilities, expected, rtol=5e-5, atol=0)


def test_defaults_follow_their_formulas():
    spec = jb.Spec(3)
    assert learners.SlidingWindow(MyIndex()).prepare(spec, 10_000).window == 1051
    assert learners.Discounted(MyIndex()).prepare(jb.Spec(4), 10_000).discount == 0.99875
    exp3s = learners.EXP3S().prepare(spec, 10_000)
    assert (exp3s.gamma, exp3s.alpha) == pytest.approx((0.06383, 1e-4), rel=1e-4)


@pytest.mark.parametrize("kind", [learners.SlidingWindow, learners.Discounted])
def test_the_learner_sees_its_earlier_rewards_when_it_counts_a_new_one(kind):
    learner = kind(learners.ExploreThenCommit(pulls=2), 10 if kind is learners.SlidingWindow else 1.0)
    state, update = learner.init(jb.Spec(2), None), quick_jit(learner.update)
    for t, reward in enumerate([1.0, 0.5, 7.0], 1):
        state = update(state, jb.Feedback(jb.Observation(t), 1, reward))
    arms = learner.statistics(state)
    assert (arms.pulls.tolist(), arms.mean.tolist()) == ([0, 2], [0, 0.75])


@pytest.mark.parametrize("learner", [learners.SlidingWindowUCB(), learners.DiscountedUCB()], ids=str)
def test_the_defaults_are_near_the_best_settings(learner):
    """With c=2, or with a memory that ignores the number of arms, the regret is about twice as large."""
    env = jb.envs.Switching(jb.envs.Uniform(10), rate=3e-4)
    ready = learner.prepare(env.spec, 5000)
    factors = np.array([1, 0.5, 2])
    if isinstance(ready, learners.SlidingWindowUCB):
        memory = {"window": (ready.window * factors).astype(int).tolist()}
    else:
        memory = {"discount": (1 - (1 - ready.discount) / factors).tolist()}
    result = jb.sweep(env, learner, {"c": sorted({ready.c, 0.6, 2}), **memory}, horizon=5000, seeds=32, record=1)
    regret = result.final("regret").mean("seed")
    assert regret.sel(c=ready.c, **{name: values[0] for name, values in memory.items()}) < 1.3 * regret.min()


class WarmStart(learners.UCB1):
    def init(self, spec, key):
        return super().init(spec, key).add(0, 1.0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: learners.SlidingWindow(learners.EXP3()), "cannot wrap EXP3: its state is of type Sum"),
        (lambda: learners.Discounted(learners.KLLUCB(0.1)), "its stopping rule needs every reward"),
        (lambda: learners.Discounted(WarmStart()), "do not start empty"),
        (lambda: learners.SlidingWindow(MyIndex(), 0), "window must be a whole number"),
        (lambda: learners.Discounted(MyIndex(), 1.5), "discount must be"),
        (lambda: learners.EXP3S(0), "gamma must be"),
        (lambda: learners.EXP3S(alpha=2), "alpha must be"),
        (lambda: learners.EXP3S(segments=0), "segments must be"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ValueError, match=message):
        make().prepare(ref.World().spec, T)
