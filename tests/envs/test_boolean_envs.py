import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxbandit as jb
from jaxbandit import envs, hypotheses, learners
from tests.support import assert_matches, history

RANDOM = learners.IgnoreContext(learners.EpsilonGreedy(1))


@pytest.mark.parametrize(
    ("options", "chances"),
    [
        ({"ones": [0.9, 0.2]}, [0.08, 0.72, 0.02, 0.18]),
        ({"ones": 0.25}, [9 / 16, 3 / 16, 3 / 16, 1 / 16]),
        ({"weights": [0, 3, 0, 1]}, [0, 0.75, 0, 0.25]),
        ({"inputs": [[1, 1], [0, 1], [0, 1]]}, [0, 0, 2 / 3, 1 / 3]),
        ({"inputs": [[1, 1], [0, 0], [1, 0]], "weights": [1, 4, 0]}, [0.8, 0, 0, 0.2]),
    ],
)
def test_inputs_follow_their_distribution_and_earn_the_exact_return(options, chances):
    env, chances = envs.Associative(2, **options), np.array(chances)
    rows, listed = env.distribution()
    np.testing.assert_allclose(np.bincount((rows @ [1, 2]).astype(int), listed, 4), chances)
    assert env.expected_return() == pytest.approx(0.8 + 0.1 * chances[3])

    fed = history(env, RANDOM, 10_000)[0].feedback
    np.testing.assert_array_equal(fed.obs.context, fed.obs.features @ [1, 2])
    counts = np.bincount(fed.obs.context, minlength=4)
    assert not counts[chances == 0].any()
    assert stats.chisquare(counts[chances > 0], 10_000 * chances[chances > 0]).pvalue > 1e-3
    assert_matches(fed.reward[fed.action == 1], env.expected_return(lambda x: 1))


def test_a_function_draws_wide_correlated_inputs():
    env = envs.Associative(70, inputs=lambda key: jnp.arange(70) < jax.random.randint(key, (), 0, 71))
    x = history(env, RANDOM, 2000)[0].feedback.obs.features
    assert (np.diff(x, axis=1) <= 0).all()
    assert set(x.sum(axis=1)) == set(range(71))


def test_returns_on_the_papers_environment_by_hand():
    env = envs.Associative(3)
    assert env.expected_return() == pytest.approx(0.825)
    assert env.expected_return(lambda x: [0.5, 0.5]) == pytest.approx(0.7)
    assert env.expected_return(lambda x: x[0]) == pytest.approx(0.5 * 0.8 + 0.25 * 0.6 + 0.25 * 0.9)
    assert env.expected_return([0, 0, 0, 0, 0, 1, 0, 1]) == pytest.approx(0.825)
    assert env.expected_return(np.tile([0, 1], (8, 1))) == pytest.approx(0.675)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: envs.Associative(2, ones=1.5), ValueError, "ones"),
        (lambda: envs.Associative(2, ones=[0.5] * 3), ValueError, "each of the 2 bits"),
        (lambda: envs.Associative(2, ones=0.5, weights=[1] * 4), ValueError, "cannot be given with"),
        (lambda: envs.Associative(2, weights=[1] * 3), ValueError, "each of the 4 inputs"),
        (lambda: envs.Associative(2, weights=[0] * 4), ValueError, "positive sum"),
        (lambda: envs.Associative(2, inputs=[[0, 0.5]]), ValueError, "only 0 and 1"),
        (lambda: envs.Associative(2, inputs=[[0, 1, 1]]), ValueError, "each of the 2 bits"),
        (lambda: envs.Associative(2, inputs=lambda key: jnp.ones(2)), TypeError, "2 Booleans"),
        (lambda: envs.Associative(2, lambda x: x[0] - 0.5).expected_return(), TypeError, "one Boolean"),
        (lambda: envs.Associative(2, lambda x: x[0] & ~x[1]).expected_return(), TypeError, "receives floats"),
        (lambda: envs.Associative(50).expected_return(), ValueError, r"2\^50 inputs cannot be listed"),
        (lambda: envs.Associative(2).expected_return(lambda x: 2), ValueError, r"policy\[0\] must be in \[0, 1\]"),
        (lambda: envs.Associative(2).expected_return([0.5] * 4), ValueError, "whole numbers"),
        (lambda: envs.Associative(2).expected_return(lambda x: [0.5, 0.4]), ValueError, "sum to 1"),
        (lambda: envs.Associative(2).expected_return([0, 1]), ValueError, "each of 4 inputs"),
        (lambda: envs.Associative(2, hypotheses.Conjunctions(1)).expected_return(), ValueError, "for_seed"),
        (lambda: envs.Associative(2, hypotheses.Conjunctions), TypeError, "pass an instance"),
        (lambda: envs.Associative(2, hypotheses.Conjunctions(3)), ValueError, "no member"),
        (lambda: envs.Associative(1000, hypotheses.Conjunctions(2)), ValueError, "targets can be drawn from at most"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    ("target", "truth"),
    [
        (lambda x: (x[0] == 1) & (x[1] == 0), [0, 1, 0, 0]),
        (lambda x: x[0] > 0, [0, 1, 0, 1]),
        (lambda x: ~x.astype(bool)[1], [1, 1, 0, 0]),
        (lambda x: x[0] + x[1] == 1, [0, 1, 1, 0]),
        (lambda x: x[0] - x[1] > 0, [0, 1, 0, 0]),
        (lambda x: x @ x > 1, [0, 0, 0, 1]),
    ],
)
def test_a_target_may_use_logic_or_arithmetic(target, truth):
    env = envs.Associative(2, target, [[0, 1]])
    for kind in (bool, float):
        assert jax.vmap(env.means)(env.distribution()[0].astype(kind))[:, 0].tolist() == truth


def test_each_seed_draws_its_targets():
    literals, payoffs = hypotheses.Conjunctions(1), [[0, 1]] * 3

    def tables(targets):
        """For each seed and arm, the target's truth table as a number."""

        def table(seed):
            run = jb.rollout(envs.Associative(2, targets, payoffs), learners.Uniform(), horizon=60, seed=seed)
            return 2 ** jnp.arange(4) @ jnp.zeros((4, 3)).at[run.context].set(run.means)

        return np.asarray(jax.jit(jax.vmap(table))(jnp.arange(400)))

    shared, own = tables(literals), tables([literals, "x1", literals])
    assert (shared == shared[:, :1]).all()
    assert set(shared[:, 0]) == {0b1010, 0b0101, 0b1100, 0b0011}
    assert (own[:, 1] == 0b1010).all()
    pairs = np.unique(own, axis=0, return_counts=True)[1]
    assert len(pairs) == 16
    assert stats.chisquare(pairs).pvalue > 1e-3

    for targets, expected in ((literals, shared), ([literals, "x1", literals], own)):
        for seed in range(4):
            fixed = envs.Associative(2, targets, payoffs).for_seed(seed)
            assert (
                2 ** np.arange(4) @ np.asarray(jax.vmap(fixed.means)(fixed.distribution()[0])) == expected[seed]
            ).all()
    run = jb.rollout(fixed, learners.Uniform(), horizon=20, seed=9)
    np.testing.assert_array_equal(run.means, jax.vmap(fixed.means)(run.features))
