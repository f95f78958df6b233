"""Algorithm 1 of Strehl et al. (2006)."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit import sampling
from jaxbandit.core import checks
from jaxbandit.core.arithmetic import nan_unless
from jaxbandit.core.ranges import bounded
from jaxbandit.hypotheses import Conjunctions, HypothesisClass
from jaxbandit.hypotheses.answers import Evaluator
from jaxbandit.hypotheses.base import check_listable, check_problem
from jaxbandit.prediction.solver import Predictor, SplitSolver
from jaxbandit.prediction.tally import pick, tally
from jaxbandit.protocols import Spec
from jaxbandit.typing import Key, PyTree, Scalar


def most_diverse(
    family: Evaluator, members: PyTree, x: Array, y: Array, used: Array, min_count: Scalar, key: Key
) -> Predictor:
    """Steps 2 and 3 of Algorithm 1, on the rows marked `used`."""
    weights = jnp.stack([used.astype(float), jnp.where(used, y, 0)])
    counts, sums = tally(family, members, x, weights)
    payoffs = sums / jnp.maximum(counts, 1)
    eligible = counts.min(axis=0) >= jnp.asarray(min_count, float)
    diversity = jnp.where(eligible, jnp.abs(payoffs[1] - payoffs[0]), -1)
    best = sampling.argmax(diversity, jax.random.uniform(key, dtype=float))
    overall = weights.sum(axis=1)
    chosen = jnp.where(eligible[best], payoffs[:, best], overall[1] / overall[0])
    return Predictor(pick(members, best), nan_unless(~jnp.isnan(counts).any(), chosen))


class MaxDiversity(SplitSolver):
    r"""Chooses the hypothesis that best separates high payoffs from low payoffs.

    It keeps the hypothesis $h$ with the largest

    $$\left| \hat p_1(h) - \hat p_0(h) \right|,$$

    where $\hat p_1(h)$ is the mean payoff of the examples on which $h$ is true, and $\hat p_0(h)$ is that of the
    others. It then predicts these two means. Ties are broken at random.

    Args:
        hypotheses: The class to choose from.
        min_count: A hypothesis is considered only if it is true on at least this many examples, and false on at least
            this many. If no hypothesis qualifies, both predictions are the overall mean. At least 1.

    Examples:
        >>> from jaxbandit import hypotheses, prediction
        >>> solver = prediction.MaxDiversity(hypotheses.Conjunctions(2), min_count=1)
        >>> solver.rule(solver.fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 1, 0]), ["new", "paid"])
        '1.000 if new AND NOT paid, else 0.000'

    References:
        Strehl, Mesterharm, Littman and Hirsh (2006), Algorithm 1 and equation 8,
        "Experience-efficient learning in associative bandit problems", ICML.
    """

    hypotheses: HypothesisClass = Conjunctions(2)
    min_count: int = bounded(default=10, at_least=1)

    def __post_init__(self) -> None:
        checks.instance("hypotheses", self.hypotheses, HypothesisClass, "hypotheses.Conjunctions(2)")

    @property
    def _family(self) -> HypothesisClass:
        return self.hypotheses

    def check(self, spec: Spec) -> None:
        check_problem(self.hypotheses, spec)

    def _fit(self, x: Array, y: Array, key: Key, count: Scalar) -> Predictor:
        check_listable(self.hypotheses, x.shape[1])
        members = jax.tree.map(jnp.asarray, self.hypotheses.members(x.shape[1]))
        used = jnp.arange(len(y), dtype=float) < jnp.asarray(count, float)
        return most_diverse(self.hypotheses, members, x, y, used, self.min_count, key)
