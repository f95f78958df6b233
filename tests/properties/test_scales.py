"""Every built-in learner at real scales against float64, and with its arms in another order."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners
from tests import builtin

pytestmark = [pytest.mark.modes, pytest.mark.filterwarnings("ignore:.* had not stopped by round")]

MEANS = np.array([0.3, 0.7, 0.1, 0.5])
SEEDS = 64


class Problem(jb.Environment):
    """Coins if `std` is 0, and otherwise Gaussian arms, with the side information that a learner reads.

    One compilation serves all scales. The rewards are the same in float32 and in float64, apart from rounding.
    """

    means: object
    std: float
    reads: str = jb.static()
    bounded: bool = jb.static()

    @property
    def spec(self):
        side = {"context": {"contexts": 2}, "features": {"features": 2, "boolean": True}}.get(self.reads, {})
        return jb.Spec(len(MEANS), rewards=(0.0, 1.0) if self.bounded else (-math.inf, math.inf), **side)

    def draw(self, t, key):
        bit, coin, normal = jax.random.bits(key, (3,), jnp.uint32)
        u = (normal >> 9).astype(float) * 2.0**-23 + 2.0**-24
        return (bit % 2).astype(jnp.int32), jb.sampling.uniform_from_bits(coin), jax.scipy.special.ndtri(u)

    def round(self, state, t, noise):
        bit, coin, normal = noise
        side = {"context": {"context": bit}, "features": {"features": jnp.array([1.0, bit])}}.get(self.reads, {})
        return jb.Round(self.means, jnp.where(self.std > 0, self.means + self.std * normal, coin < self.means), **side)


def variants():
    """Each built-in, and also its Gaussian form if it has one. The value makes the learner for a size of the noise."""
    found = {}
    for name in builtin.LEARNERS:
        learner = builtin.instance(name)
        if getattr(learner, "std", None) is None:
            found[name] = lambda std, learner=learner: learner
        if hasattr(learner, "std"):
            found[f"{name}(std)"] = lambda std, learner=learner: learner.replace(std=std)
    found["Restarting"] = lambda std: learners.Restarting(learners.KLUCB())
    for name, detector in {
        "GLR": lambda std: learners.GLR(std=std),
        "CUSUM": lambda std: learners.CUSUM(epsilon=0.3 * std, threshold=30 * std),
        "TwoWindows": lambda std: learners.TwoWindows(threshold=60 * std),
    }.items():
        found[f"Restarting({name})"] = lambda std, detector=detector: learners.Restarting(
            learners.FamilyKLUCB(std=std), detector(std)
        )
    return found


VARIANTS = variants()


def finals(make, means, std, horizon):
    learner = make(std or 0.5)
    reads = "features" if hasattr(learner, "policies") else learner.reads
    env = Problem(means, std, reads, bounded=learner.rewards[0] == 0)
    data = jb.simulate(env, learner, horizon=horizon, seeds=SEEDS, record=1).data.isel(t=-1)
    return {name: data[name].values for name in ("regret", "optimal", "reward", "restarts") if name in data}


def assert_alike(found, expected, what):
    """The means agree within four standard errors of the paired difference, plus 1%."""
    for name, values in found.items():
        difference, mean = values - expected[name], expected[name].mean()
        allowed = 4 * difference.std(ddof=1) / math.sqrt(SEEDS) + 0.01 * abs(mean)
        assert abs(difference.mean()) <= allowed, f"{what}: {name} is {values.mean():.6g}, and not {mean:.6g}"


@pytest.mark.parametrize("name", VARIANTS)
def test_a_learner_plays_as_in_float64_at_any_scale_and_in_any_order(name):
    make = VARIANTS[name]
    rounds = 2000 if name.startswith(("IDS", "TopTwo", "Neural")) else 10_000  # these take microseconds per round
    problems = {"clicks at 1e-4": (MEANS * 1e-3, 0.0, rounds), "clicks at 1e-2": (MEANS * 0.1, 0.0, 2000)}
    if make(1.0).rewards[0] < 0:
        problems["scaled by 1e6"] = MEANS * 1e6, 5e5, 1000
        problems["shifted by 1e6"] = MEANS * 40 + 1e6, 20.0, 2000  # about the smallest gaps that are accepted
        problems["shifted by -1e6"] = MEANS * 40 - 1e6, 0.5, rounds
    for what, problem in problems.items():
        with jax.enable_x64():
            expected = finals(make, *problem)
        assert_alike(finals(make, *problem), expected, what)
    assert_alike(finals(make, MEANS[::-1].copy(), 0.0, 500), finals(make, MEANS, 0.0, 500), "in reverse order")


@pytest.mark.parametrize("gap", [0.125, 1.0, 8.0])
def test_an_offset_changes_no_stopping_time_or_is_refused(gap):
    def time(offset):
        env, learner = envs.Gaussian([offset, offset + gap], std=8 * gap), learners.TrackAndStop(0.01, std=8 * gap)
        result = jb.simulate(env, learner, horizon=10**5, seeds=SEEDS, record=1, metrics=["stopping_time"])
        return result.final("stopping_time").mean().item()

    if gap < 8:
        with pytest.raises(ValueError, match="float64"):
            time(1e6)
    with jax.enable_x64(gap < 8):
        assert time(1e6) == pytest.approx(time(0.0), rel=0.03)


TESTERS = {name: make for name, make in VARIANTS.items() if "(std)" in name and hasattr(make(1.0), "delta")}
TESTERS["Racing(kl)"] = lambda std: learners.Racing(0.1, "kl", std=std)
TESTERS["Restarting(GLR)"] = VARIANTS["Restarting(GLR)"]


@pytest.mark.parametrize("name", TESTERS)
def test_rounding_is_not_taken_for_evidence(name):
    """The arms are equal and never change. Their standard errors end far below the spacing of floats, 0.0625."""
    learner = TESTERS[name](0.25)
    env = Problem(np.full(len(MEANS), 1e6 + 3), 0.25, "nothing", bounded=False)
    data = jb.simulate(env, learner, horizon=10_000, seeds=SEEDS, record=1).data
    assert data["restarts" if "restarts" in data else "stopped"].mean() <= 0.1


SHIFTABLE = [name for name, make in VARIANTS.items() if make(1.0).rewards[0] < 0 and make(1.0).reads != "features"]


@pytest.mark.parametrize("name", SHIFTABLE)
def test_a_learner_still_learns_if_every_reward_is_shifted(name):
    """float64 would not show a learner that stays on its first arm, because an untried one has a mean of 0."""
    plain, shifted = (finals(VARIANTS[name], MEANS * 4 + shift, 1.0, 1000)["regret"].mean() for shift in (0, 1000))
    assert shifted <= 1.5 * plain
