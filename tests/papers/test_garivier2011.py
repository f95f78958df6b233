"""The baselines that only this reproduction has, and the early cells of the paper's figures."""

import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats

import jaxbandit as jb
from jaxbandit.learners import ArmStats
from jaxbandit.papers import garivier2011
from jaxbandit.papers.garivier2011 import CPUCB, DMED, TEN_ARMS, CodedMOSS, Listed
from tests.support import assert_matches, final


def counts(pulls, wins):
    return ArmStats(np.int32(pulls), jb.Sum(np.float32(wins), np.zeros(len(wins), np.float32)))


def test_clopper_pearson_is_a_beta_quantile():
    pulls, wins = np.array([1, 1, 2, 9, 9, 300, 300, 2000, 19_000]), np.array([0, 1, 1, 0, 8, 3, 150, 100, 1900])
    index = jax.jit(CPUCB().index)
    for t, few in [(11.0, 5), (20_000.0, 9)]:
        wanted = np.where(wins < pulls, stats.beta.isf(0.5 / t**1.01, wins + 1, pulls - wins), 1)
        np.testing.assert_allclose(index(counts(pulls, wins), t)[:few], wanted[:few], rtol=2e-4)


def test_coded_moss_by_hand():
    found = jax.jit(CodedMOSS(horizon=800).index)(counts([4, 100], [1, 90]), 105.0)
    np.testing.assert_allclose(found, [0.25 + np.sqrt(np.log(100) / 4), 0.9 + np.sqrt(np.log(100) / 100)], rtol=1e-6)


def test_dmed_makes_a_list_when_the_last_is_empty():
    # Then pulls kl(mean, 1/2) is 0, 3.85 and 13.9; ln t is 4.6, and ln(t / 20) is 1.6.
    arms, update = counts([59, 20, 20], [29, 4, 0]), jax.jit(DMED.update)
    feedback = jb.Feedback(jb.Observation(jnp.int32(100)), 0, 1.0)
    cases = [(False, [1, 0, 1], [0, 0, 1]), (False, [1, 0, 0], [1, 1, 0]), (True, [1, 0, 0], [1, 0, 0])]
    for plus, due, wanted in cases:
        assert update(DMED(plus), Listed(arms, np.array(due, bool)), feedback).due.tolist() == wanted


def test_kl_ucb_plus_gives_the_published_regret(monkeypatch):
    monkeypatch.setattr(garivier2011, "MEANS", {TEN_ARMS: garivier2011.MEANS[TEN_ARMS]})
    monkeypatch.setattr(garivier2011, "CURVES", {TEN_ARMS: ["KL-UCB+"]})
    tested = jb.reproduce("garivier2011", horizon=1000, seeds=2000).claims.dropna()
    assert [claim.split(": ")[1] for claim in tested["claim"]] == ["36 (figure)"]
    assert tested["holds"].all()


class CutExponential(jb.Environment):
    """The arms of the paper's figure 3."""

    spec = jb.Spec(arms=5, rewards=(0.0, 10.0))

    def draw(self, t, key):
        return jax.random.exponential(key)

    def round(self, state, t, noise):
        scales = np.float32([5, 4, 3, 2, 1])
        return jb.Round(-scales * np.expm1(-10 / scales), jnp.minimum(scales * noise, 10))


def test_kl_ucb_for_exponential_rewards_gives_the_published_regret():
    result = jb.simulate(CutExponential(), jb.learners.FamilyKLUCB(family="exponential"), horizon=1106, seeds=512)
    assert_matches(final(result), 280.5, 0.5)  # the seventh mark of its curve
