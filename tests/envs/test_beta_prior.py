import jax
import pytest
from scipy import stats

from jaxbandit import envs


def test_the_means_follow_the_beta_distribution():
    sample = jax.jit(envs.Beta.sample)
    for a, b in (1, 8), (0.3, 0.5), (40, 3):
        means = sample(envs.Beta(2000, a, b), jax.random.key(0))
        assert stats.kstest(means, stats.beta(a, b).cdf).pvalue > 0.01


def test_bad_shapes_and_a_spread_too_small_for_float32_are_refused():
    with pytest.raises(ValueError, match=r"b must be in \(0, inf\), got 0"):
        envs.Beta(3, 1, 0)
    with pytest.raises(ValueError, match="float32 cannot resolve"):
        envs.Beta(3, 1e14, 1e14)
