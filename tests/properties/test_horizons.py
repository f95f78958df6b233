"""The defaults that depend on the horizon: nearby horizons give about the same regret, and a copy gets its share."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit import envs, learners
from tests.properties.defaults import LEARNERS, needs

HORIZONS = range(3600, 4401, 200)
SEEDS = 64


class Rise(jb.Environment):
    """The worse arm becomes the best. The time differs between seeds, since a window explores in regular bursts."""

    horizon: int

    spec = jb.Spec(2, rewards=(0.0, 1.0))

    def init(self, key):
        return jax.random.uniform(key, minval=0.35, maxval=0.65) * self.horizon

    def draw(self, t, key):
        return jax.random.uniform(key)

    def round(self, change, t, u):
        means = jnp.array([0.7, jnp.where(t > change, 0.95, 0.1)])
        return jb.Round(means, u < means)


def problem(learner, horizon):
    if needs(learner) == "context":
        return envs.Tabular([[0.7, 0.1], [0.1, 0.7]])
    if needs(learner) == "features":
        return envs.RewardRows(np.eye(2), np.eye(2), replace_rows=True)
    return Rise(horizon)


def reads_the_horizon(learner):
    """Any other learner plays the same rounds at every horizon."""
    spec = problem(learner, HORIZONS[0]).spec
    return learner.prepare(spec, HORIZONS[0]) != learner.prepare(spec, HORIZONS[-1])


TUNED = {name: learner for name, learner in LEARNERS.items() if reads_the_horizon(learner)}
DETECTORS = [kind for kind in vars(learners).values() if kind in learners.Detector.__subclasses__()]
RESTARTS = {
    f"{kind.__name__}-{schedule}-{per_arm=}": learners.Restarting(
        learners.KLUCB(), kind(), per_arm=per_arm, schedule=schedule
    )
    for kind in DETECTORS
    for schedule, per_arm in [("growing", False), ("constant", True), ("random", False)]
}
SLOW = ["NeuralLinear", *(name for name in RESTARTS if "growing" not in name)]
CASES = [
    pytest.param(learner, id=name, marks=[pytest.mark.modes] if name in SLOW else [])
    for name, learner in (TUNED | RESTARTS).items()
    if name != "Restarting"  # it is among the `RESTARTS`
]


def test_the_scans_find_what_they_should():
    assert {"EXP3", "EXP3S", "MOSS", "SuccessiveRejects", "SlidingWindow", "DiscountedUCB"} <= TUNED.keys()
    assert {learners.GLR, learners.CUSUM, learners.TwoWindows} <= set(DETECTORS)


@pytest.mark.parametrize("learner", CASES)
def test_nearby_horizons_give_about_the_same_regret(learner):
    def regret(horizon):
        result = jb.simulate(problem(learner, horizon), learner, horizon=horizon, seeds=SEEDS, record=1)
        return result.final("regret").values.ravel() / horizon

    regrets = sorted(map(regret, HORIZONS), key=np.mean)
    least, most = regrets[0], regrets[-1]
    error = np.std(most - least, ddof=1) / np.sqrt(SEEDS)
    # A regret that does not grow at all changes by 22% per round between these horizons.
    assert most.mean() - 3 * error <= 1.25 * least.mean(), [one.mean() for one in regrets]


@pytest.mark.parametrize("name", [name for name, learner in TUNED.items() if learner.reads == "nothing"])
def test_each_of_equally_likely_contexts_is_tuned_like_a_run_of_its_own(name):
    alone, spec = TUNED[name].prepare(jb.Spec(2, rewards=(0, 1)), 500), jb.Spec(2, contexts=30, rewards=(0, 1))
    copy = learners.PerContext(TUNED[name]).prepare(spec, 30 * 500).learner
    assert jax.tree.leaves(copy) == jax.tree.leaves(alone)


@pytest.mark.parametrize(
    "name", ["EXP3S", "MOSS", "KnowledgeGradient", "SlidingWindow", "SlidingWindowUCB", "DiscountedUCB"]
)
def test_a_context_with_most_of_the_rounds_is_not_tuned_for_few(name):
    """With the settings for an equal share, the regret would be up to three times as large."""
    env, horizon = envs.Tabular([[0.7, 0.6, 0.4, 0.3]] * 200, weights=[4000] + [1] * 199), 10_000
    rivals = {"default": TUNED[name], "whole": TUNED[name].prepare(jb.Spec(4, rewards=(0, 1)), horizon)}
    default, whole = jb.simulate(env, rivals, horizon=horizon, seeds=SEEDS, record=1).final("regret").mean("seed")
    assert default < 1.15 * whole
