"""Algorithm 1 of Strehl et al. (2006)."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit import sampling
from jaxbandit.core import checks
from jaxbandit.core.arithmetic import nan_unless
from jaxbandit.core.records import Spec
from jaxbandit.hypotheses import Conjunctions, HypothesisClass
from jaxbandit.hypotheses.base import check_listable, check_problem
from jaxbandit.prediction.solver import Predictor, SplitSolver
from jaxbandit.prediction.tally import pick, tally


def most_diverse(family: Any, members: Any, x: Array, y: Array, used: Array, min_count: Any, key: Array) -> Predictor:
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
    """Keeps the hypothesis h with the largest |mean(y | h true) - mean(y | h false)|.

    Strehl et al. (2006), Algorithm 1 and equation 8. Only hypotheses with at least `min_count` examples on each
    side compete, and ties are random. If none does, both payoffs are the overall mean.

    >>> solver = MaxDiversity(Conjunctions(2), min_count=1)
    >>> solver.rule(solver.fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 1, 0]), ["new", "paid"])
    '1.000 if new AND NOT paid, else 0.000'
    """

    hypotheses: HypothesisClass = Conjunctions(2)
    min_count: int = 10

    def __post_init__(self) -> None:
        checks.instance("hypotheses", self.hypotheses, HypothesisClass, "hypotheses.Conjunctions(2)")
        self.set_fields(min_count=checks.integer("min_count", self.min_count))

    @property
    def _family(self) -> HypothesisClass:
        return self.hypotheses

    def check(self, spec: Spec) -> None:
        check_problem(self.hypotheses, spec)

    def _fit(self, x: Array, y: Array, key: Array, count: Any) -> Predictor:
        check_listable(self.hypotheses, x.shape[1])
        members = jax.tree.map(jnp.asarray, self.hypotheses.members(x.shape[1]))
        used = jnp.arange(len(y), dtype=float) < jnp.asarray(count, float)
        return most_diverse(self.hypotheses, members, x, y, used, self.min_count, key)
