"""Each detector against a float64 version that looks at all the rewards."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import learners
from tests.learners import changing as ref
from tests.support import quick_jit

N = 600
RANDOM = np.random.default_rng(0)
JUMPS = np.repeat([0.3, 0.7, 0.1], N // 3)
STREAMS = np.float32(
    [
        RANDOM.random(N) < JUMPS,
        RANDOM.random(N) < 0.5,
        RANDOM.beta(4 * JUMPS, 4 - 4 * JUMPS),
        np.arange(N) < 400,
        np.arange(N) >= 7,
        np.zeros(N),
        np.ones(N),
    ]
)


@quick_jit
def watch(detector, streams):
    """For each stream and each reward, the alarm and GLR's statistic."""

    def step(state, pair):
        count, reward = pair
        state, alarm = detector.update(state, reward, count, count)
        return state, (alarm, detector.statistic(state, count) if isinstance(detector, learners.GLR) else 0)

    counts = jnp.arange(1, streams.shape[1] + 1, dtype=jnp.int32)
    return jax.vmap(lambda rewards: jax.lax.scan(step, detector.init(), (counts, rewards))[1])(streams)


def over_time(function, streams, *settings):
    return np.array([[function(rewards[:n], *settings) for n in range(1, N + 1)] for rewards in np.float64(streams)])


@pytest.mark.parametrize(("every", "stride", "std"), [(1, 1, None), (10, 5, None), (3, 2, 0.4)])
def test_the_hull_gives_the_largest_statistic_of_all_splits(every, stride, std):
    streams = STREAMS if std is None else STREAMS - np.float32(35)
    alarms, statistics = watch(learners.GLR(0.02, every, stride, std), streams)
    expected, n = over_time(ref.glr_statistic, streams, stride, std), np.arange(1, N + 1)
    np.testing.assert_allclose(statistics, expected, rtol=2e-4, atol=2e-4)
    np.testing.assert_array_equal(alarms, (expected > np.log(n**1.5 / 0.02)) & ((n - 1) % every == 0))
    assert np.any(alarms, axis=1).tolist() == [True, False, True, True, True, False, False]


def test_a_full_hull_only_lowers_the_statistic_a_little():
    ramps = np.float32(np.linspace(0, 1, N) ** np.arange(1, 8)[:, None])  # every split is a corner
    exact = [[ref.glr_statistic(ramp[:n], 1) for n in range(300, N + 1, 10)] for ramp in np.float64(ramps)]
    ratio = np.asarray(watch(learners.GLR(0.02, 1, 1), ramps)[1])[:, 299::10] / exact
    assert 0.95 < ratio.min() < 0.9999
    assert ratio.max() < 1.001


@pytest.mark.parametrize(
    ("detector", "reference", "settings"),
    [
        (learners.CUSUM, ref.cusum, (30, 0.13, 4.321)),
        (learners.TwoWindows, ref.two_windows, (40, 7.5)),
        (learners.TwoWindows, ref.two_windows, (62, 30.5)),
    ],
)
def test_alarms_agree_with_float64(detector, reference, settings):
    alarms = watch(detector(*settings), STREAMS)[0]
    np.testing.assert_array_equal(alarms, over_time(reference, STREAMS, *settings))
    assert alarms[3].any()


def test_the_default_thresholds_are_the_papers():
    spec = jb.Spec(3)
    assert learners.GLR().prepare(spec, 10_000) == learners.GLR(0.01)
    assert learners.CUSUM().prepare(spec, 10_000).threshold == pytest.approx(9.2103, abs=1e-4)
    assert learners.TwoWindows().prepare(spec, 10_000).threshold == pytest.approx(44.958, abs=1e-3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: learners.GLR(0), "delta must be"),
        (lambda: learners.GLR(every=0), "every must be a whole number"),
        (lambda: learners.GLR(stride=1.5), "stride must be a whole number"),
        (lambda: learners.GLR(std=0), "std must be"),
        (lambda: learners.GLR(splits=1), "splits must be a whole number from 2"),
        (lambda: learners.CUSUM(0), "warmup must be a whole number"),
        (lambda: learners.CUSUM(epsilon=-1), "epsilon must be"),
        (lambda: learners.TwoWindows(7), "window must be even"),
        (lambda: learners.TwoWindows(threshold=-1), "threshold must be"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
