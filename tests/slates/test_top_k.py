"""The sampler of slates and the random numbers behind them, against NumPy and exact distributions."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxbandit import sampling
from jaxbandit.sampling.bits import uniforms_from_bits
from jaxbandit.sampling.several import at_positions, in_slate, inclusion


@pytest.mark.parametrize(("arms", "k"), [(1, 1), (6, 3), (70, 40)])
def test_it_takes_the_top_available_scores_in_order(arms, k):
    random = np.random.default_rng(arms)
    scores = random.choice([-np.inf, -2.5, -1e-30, -0.0, 0.0, 1.0, 3e38, np.inf], (200, arms)).astype(np.float32)
    masks = random.random((200, arms)) < random.random((200, 1))

    def parts(scores, u, mask):
        slate = sampling.top_k(scores, k, u, mask)
        return slate, at_positions(scores, slate), in_slate(slate, arms), inclusion(scores, slate, mask)

    found = jax.device_get(jax.jit(jax.vmap(parts))(scores, random.random(200), masks))
    for own, mask, slate, values, shown, chances in zip(scores, masks, *found, strict=True):
        count = min(k, mask.sum())
        top = np.sort(own[mask])[::-1][:count]
        assert len(set(slate[:count])) == count and mask[slate[:count]].all() and (slate[count:] == -1).all()
        assert own[slate[:count]].tolist() == top.tolist() and values.tolist() == [*top, *[0] * (k - count)]
        assert set(np.flatnonzero(shown)) == set(slate[:count])
        shares = [mask[a] and (top == x).sum() / (own[mask] == x).sum() for a, x in enumerate(own)]
        np.testing.assert_allclose(chances, shares, rtol=1e-6)


def test_every_order_of_tied_arms_is_equally_likely():
    u = np.random.default_rng(0).random(120_000)
    slates = np.asarray(jax.vmap(lambda u: sampling.top_k(jnp.array([0.0, -0.0, 2, 0, -1, 0, 0]), 4, u))(u))
    orders, counts = np.unique(slates, axis=0, return_counts=True)
    assert orders.tolist() == [[2, *rest] for rest in itertools.permutations([0, 1, 3, 5, 6], 3)]
    assert stats.chisquare(counts).pvalue > 1e-3


def test_a_nan_gives_no_arm_unless_it_is_masked():
    scores = jnp.array([1.0, np.nan, 2.0])
    assert sampling.top_k(scores, 2, 0.3, jnp.array([True, True, True])).tolist() == [-1, -1]
    assert sampling.top_k(scores, 2, 0.3, jnp.array([True, False, True])).tolist() == [2, 0]


def test_the_uniforms_of_one_round_are_independent():
    words = np.random.default_rng(1).integers(2**32, size=(200_000, 2), dtype=np.uint32)
    u = np.asarray(jax.jit(jax.vmap(lambda words: uniforms_from_bits(words, 12)))(words), float)
    assert np.abs(np.corrcoef(u.T) - np.eye(12)).max() < 4.5 / np.sqrt(len(u))
    assert stats.chisquare(np.bincount((u < 0.5) @ 2 ** np.arange(12))).pvalue > 1e-3
    assert stats.chisquare(np.bincount((u[:, :3] * 16).astype(int) @ [1, 16, 256])).pvalue > 1e-3
