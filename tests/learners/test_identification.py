"""Each run is replayed in float64: every action and the stop must be those of the paper's rule."""

import itertools
import math
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxbandit as jb
from jaxbandit import envs, learners
from jaxbandit.learners.identification._fixed_confidence import evidence_for_leader
from jaxbandit.theory.families import Bernoulli
from tests.support import history
from tests.theory import best_arm

COINS, NOISY = envs.Bernoulli([0.35, 0.8, 0.1, 0.45]), envs.Gaussian([-9.0, -7.0, -10.0, -8.5], 2.0)


class Replay:
    """A run's pulls, to be read one at a time."""

    def __init__(self, env, learner, horizon):
        outcomes, last = history(env, learner, horizon)
        played = outcomes.feedback.action >= 0
        self.left = list(zip(outcomes.feedback.action[played], outcomes.feedback.reward[played], strict=True))
        self.pulls, self.total = np.zeros((2, env.spec.arms))
        self.recommended = np.argmax(learner.recommend(last.learner, env.spec, horizon))

    @property
    def mean(self):
        return self.total / self.pulls

    def pull(self):
        arm, reward = self.left.pop(0)
        self.pulls[arm] += 1
        self.total[arm] += reward
        return arm

    def pull_each(self, arms, times=1):
        assert sorted(self.pull() for _ in range(len(arms) * times)) == sorted(list(arms) * times)

    def assert_ends_with(self, arm):
        assert not self.left and self.recommended == arm


def tops(scores, slack=1e-4):
    return set(np.flatnonzero(scores >= np.max(scores) - slack))


def beta_of(learner, run):
    t = run.pulls.sum()
    if learner.threshold == "heuristic":
        return np.log((np.log(t) + 1) / learner.delta)
    return best_arm.threshold(t, learner.delta, len(run.pulls), learner.std)


@pytest.mark.parametrize(
    ("env", "learner"),
    [
        (COINS, learners.TrackAndStop(0.1)),
        (NOISY, learners.TrackAndStop(0.1, "best-challenger", std=2)),
    ],
)
def test_track_and_stop(env, learner):
    run = Replay(env, learner, 2000)
    run.pull_each(range(4))
    while True:
        t, pulls, b = run.pulls.sum(), run.pulls, run.mean.argmax()
        z = np.where(np.arange(4) == b, np.inf, best_arm.statistic(run.mean, pulls, b, learner.std))
        if z.min() > beta_of(learner, run):
            break
        w, a = best_arm.solution(run.mean, learner.std)[0], z.argmin()
        if pulls.min() < np.sqrt(t) - 2:
            allowed = tops(-pulls)
        elif learner.rule == "d-tracking":
            allowed = tops(t * w - pulls)
        else:
            allowed = {b if pulls[b] / (pulls[b] + pulls[a]) < w[b] / (w[b] + w[a]) else a}
        assert run.pull() in allowed
    assert t > 100
    run.assert_ends_with(b)


@pytest.mark.parametrize(
    ("env", "learner"), [(COINS, learners.KLLUCB(0.1)), (NOISY, learners.KLLUCB(0.1, std=2, threshold="heuristic"))]
)
def test_kl_lucb(env, learner):
    run = Replay(env, learner, 2000)
    run.pull_each(range(4))
    while True:
        budget, leaders = beta_of(learner, run) / run.pulls, tops(run.mean, 0)
        upper = np.array([best_arm.bound(*pair, 1, learner.std) for pair in zip(run.mean, budget, strict=True)])
        others = {b: np.where(np.arange(4) == b, -np.inf, upper) for b in leaders}
        b = min(leaders)
        if best_arm.bound(run.mean[b], budget[b], -1, learner.std) > others[b].max():
            break
        assert {run.pull(), run.pull()} in [{b, a} for b in leaders for a in tops(others[b])]
    run.assert_ends_with(b)


@pytest.mark.parametrize(
    ("env", "learner"), [(COINS, learners.Racing(0.1, "kl")), (NOISY, learners.Racing(0.1, std=2))]
)
def test_racing(env, learner):
    run, left, std = Replay(env, learner, 4000), [0, 1, 2, 3], learner.std
    while len(left) > 1:
        run.pull_each(left)
        mean, beta, r = run.mean, beta_of(learner, run), run.pulls.max()
        b, w = max(left, key=mean.__getitem__), min(left, key=mean.__getitem__)
        if learner.rule == "kl":
            beaten = best_arm.bound(mean[b], beta / r, -1, std) > best_arm.bound(mean[w], beta / r, 1, std)
        else:
            beaten = r * best_arm.kl(mean[[b, w]], mean[[b, w]].mean(), std).sum() > beta
        if beaten:
            left.remove(w)
    run.assert_ends_with(left[0])


def stats_of(pulls, total):
    return learners.ArmStats(jnp.array(pulls), jb.Sum(jnp.array(total, float), jnp.zeros(len(pulls))))


def test_the_statistic_keeps_its_digits_after_ten_million_pulls():
    pulls, total = np.array([10**7, 9 * 10**6, 10**5]), np.array([3_000_000, 2_691_000, 29_000])
    found = evidence_for_leader(Bernoulli(), stats_of(pulls, total))
    np.testing.assert_allclose(found, best_arm.statistic(total / pulls, pulls, 0), rtol=1e-4)


@pytest.mark.parametrize("std", [None, 0.5])
def test_top_two_thompson_plays_by_the_posterior(std):
    pulls, total, draws = np.array([12, 9, 3]), np.array([8, 4, 1]), 20_000
    x, step = np.linspace(-2, 3, 50_001, retstep=True)
    posteriors = stats.norm(total / pulls, std / pulls**0.5) if std else stats.beta(1 + total, 1 + pulls - total)
    density, below = posteriors.pdf(x[:, None]), posteriors.cdf(x[:, None])
    best = np.array([(density[:, a] * np.delete(below, a, 1).prod(1)).sum() * step for a in range(3)])

    @jax.jit
    def play(learner):
        def act(key):
            noise = learner.draw(jb.Spec(3), 25, key)
            return learner.act(stats_of(pulls, total), jb.Observation(25), noise).action

        return jax.vmap(act)(jax.random.split(jax.random.key(0), draws))

    # Russo's formula, and then T3C: arm 0 challenges the others, and the arm with the smallest Z challenges it.
    odds, closest = best / (1 - best), 1 + best_arm.statistic(total / pulls, pulls, 0, std)[1:].argmin()
    russo = best * (0.3 + 0.7 * (odds.sum() - odds))
    t3c = 0.3 * best + 0.7 * (best[0] * np.eye(3)[closest] + best[1] * np.eye(3)[0] + best[2] * np.array([0.5, 0.5, 0]))
    for redraws, expected in [(1000, russo), (0, t3c)]:
        shares = np.bincount(play(learners.TopTwoThompson(0.1, 0.3, redraws, std=std))) / draws
        np.testing.assert_array_less(abs(shares - expected), 4 * np.sqrt(expected * (1 - expected) / draws))


CLOSE = envs.Gaussian([0.3, 0.1, 0.0, 0.2, 0.15, 0.25, 0.05])


def rejects_schedule(budget, arms):
    log_bar = Fraction(1, 2) + sum(Fraction(1, i) for i in range(2, arms + 1))
    return [math.ceil((budget - arms) / (log_bar * (arms + 1 - k))) for k in range(1, arms)]


@pytest.mark.parametrize("budget", [300, 15])  # the second has empty phases
def test_successive_rejects(budget):
    run, left = Replay(CLOSE, learners.SuccessiveRejects(budget), 300), list(range(7))
    for before, after in itertools.pairwise([0, *rejects_schedule(budget, 7)]):
        run.pull_each(left, after - before)
        left.remove(min(left, key=run.mean.__getitem__))
    assert run.pulls.sum() <= budget
    run.pull_each(left, len(run.left))
    run.assert_ends_with(left[0])


def test_the_phases_of_successive_rejects_are_exact_at_whole_numbers():
    budgets = 4 + 19 * np.arange(1, 200)  # with 4 arms, B = 19 / 12
    pulls = jax.vmap(lambda budget: learners.SuccessiveRejects(budget)._phases(4)[1])(budgets)
    assert np.cumsum(pulls, axis=1).tolist() == [rejects_schedule(int(budget), 4) for budget in budgets]


@pytest.mark.parametrize("pooled", [False, True])
def test_sequential_halving(pooled):
    run, left = Replay(CLOSE, learners.SequentialHalving(pooled=pooled), 300), list(range(7))
    for times, kept in [(14, 4), (25, 2), (50, 1)]:
        before = run.total * (not pooled)
        run.pull_each(left, times)
        left = sorted(left, key=(before - run.total).__getitem__)[:kept]
    run.pull_each(left, 2)
    run.assert_ends_with(left[0])


def test_halving_remembers_the_first_phase_until_the_last_has_ended():
    env = envs.Batched(envs.Bernoulli([1.0, 0.5, 0.0, 0.0]), 100)  # the second phase's rewards all come in round 200
    result = jb.simulate(env, learners.SequentialHalving(), horizon=200, seeds=16, record=[100, 199], metrics=["error"])
    assert not result.data["error"].any()


def test_ucb_e():
    run = Replay(CLOSE, learners.UCBE(3), 300)
    run.pull_each(range(7))
    while run.left:
        allowed = tops(run.mean + np.sqrt(3 / run.pulls))
        assert run.pull() in allowed
    run.assert_ends_with(run.mean.argmax())


def test_masks_and_late_feedback_only_delay_the_answer():
    env = envs.Delayed(envs.Sleeping(COINS, 0.5), 5)
    compared = [learners.TrackAndStop(0.1, "best-challenger"), learners.Racing(0.1), learners.SuccessiveRejects()]
    last = jb.simulate(env, compared, horizon=3000, seeds=16, record=1, metrics=["error", "stopped"]).data.isel(t=-1)
    assert last["stopped"].mean("seed").values.tolist() == [1, 1, 0]
    assert not last["error"].any()


@pytest.mark.parametrize(
    ("env", "build", "message"),
    [
        (COINS, lambda: learners.KLLUCB(1), r"delta must be in \[1e-37, 1\)"),
        (COINS, lambda: learners.KLLUCB(0.1, std=0), "std must be"),
        (COINS, lambda: learners.KLLUCB(0.1, threshold="proved"), "Did you mean 'proven'"),
        (COINS, lambda: learners.Racing(0.1, "hoeffding"), "rule must be one of"),
        (COINS, lambda: learners.TrackAndStop(0.1, "direct"), "rule must be one of"),
        (COINS, lambda: learners.TopTwoThompson(0.1, beta=1), "beta must be"),
        (COINS, lambda: learners.UCBE(0), "a must be"),
        (COINS, lambda: learners.SequentialHalving(), "horizon must be at least 8 for SequentialHalving on 4 arms"),
        (COINS, lambda: learners.SuccessiveRejects(4), "budget must be at least 5"),
        (NOISY, lambda: learners.TrackAndStop(0.1), r"TrackAndStop needs rewards in \[0, 1\]"),
        (envs.Bernoulli([0.5]), lambda: learners.Racing(0.1), "Racing needs at least 2 arms"),
    ],
)
def test_bad_settings_are_refused(env, build, message):
    with pytest.raises(ValueError, match=message):
        jb.simulate(env, build(), horizon=7)
