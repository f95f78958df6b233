"""Algorithm 2 of Strehl et al. (2006): prediction by cost-sensitive classification."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.arithmetic import nan_unless
from jaxbandit.core.ranges import bounded
from jaxbandit.prediction.classifiers import ERM, Classifier
from jaxbandit.prediction.diversity import most_diverse
from jaxbandit.prediction.solver import Predictor, SplitSolver
from jaxbandit.protocols import Spec
from jaxbandit.typing import Key, PyTree, Scalar


class CostSensitive(SplitSolver):
    r"""Predicts payoffs with any classifier, by training it at three costs and keeping the best result.

    The examples must be in random order. They are divided by position into three parts, each with at least one row:

    1. The first part gives the mean payoff $Z$. The three costs of a false positive are
        $e = Z - \epsilon/4$, $Z$ and $Z + \epsilon/4$, each clipped to $[\epsilon/8, 1 - \epsilon/8]$.
    2. For each cost, the classifier is trained on a random subset of the second part. A row with label 1 is kept
        with probability $(1 - e) / \max(e, 1 - e)$, and a row with label 0 with probability $e / \max(e, 1 - e)$.
        A payoff $y$ in $[0, 1]$ becomes the label 1 with probability $y$.
    3. The third part chooses one of the three hypotheses, by the rule of `MaxDiversity`.

    Args:
        classifier: `ERM`, `Network`, or your own `Classifier`.
        epsilon: The target accuracy $\epsilon$, in $(0, 1)$. It sets the spacing of the costs.
        min_count: The `min_count` of `MaxDiversity` in the third part, at least 1.
        mean_share: The share of the examples in the first part, above 0.
        choice_share: The share of the examples in the third part, above 0. The two shares must sum to less than 1.

    References:
        Strehl, Mesterharm, Littman and Hirsh (2006), Algorithm 2,
        "Experience-efficient learning in associative bandit problems", ICML.
    """

    min_examples = 3

    classifier: Classifier = ERM()
    epsilon: float = bounded(default=0.2, above=0, below=1)
    min_count: int = bounded(default=10, at_least=1)
    mean_share: float = bounded(default=0.1, above=0, below=1)
    choice_share: float = bounded(default=0.3, above=0, below=1)

    def __post_init__(self) -> None:
        checks.instance("classifier", self.classifier, Classifier, "prediction.ERM()")
        checks.number("mean_share + choice_share", self.mean_share + self.choice_share, 0, 1, open_high=True)

    @property
    def _family(self) -> Classifier:
        return self.classifier

    def check(self, spec: Spec) -> None:
        self.classifier.check(spec)

    def costs(self, mean: Scalar) -> Array:
        """The three costs of a false positive, given the `mean` payoff (the paper's equation 16)."""
        spread = jnp.array([-0.25, 0, 0.25], float) * self.epsilon
        return jnp.clip(mean + spread, self.epsilon / 8, 1 - self.epsilon / 8)

    def _fit(self, x: Array, y: Array, key: Key, count: Scalar) -> Predictor:
        coin_key, training_key, choice_key = jax.random.split(key, 3)
        row, count = jnp.arange(len(y), dtype=float), jnp.asarray(count, float)
        first = jnp.clip(jnp.round(self.mean_share * count), 1, count - 2)
        last = jnp.clip(jnp.round(self.choice_share * count), 1, count - first - 1)
        training = (row >= first) & (row < count - last)
        held_out = (row >= count - last) & (row < count)

        # Each row has its own key, so that its random draws do not depend on the number of rows.
        row_keys = jax.vmap(jax.random.fold_in, (None, 0))(coin_key, jnp.arange(len(y)))
        coins = jax.vmap(lambda key: jax.random.uniform(key, (4,), float))(row_keys).T
        labels = coins[0] < y

        def train(cost: Array, coin: Array, key: Key) -> PyTree:
            kept = coin < jnp.where(labels, 1 - cost, cost) / jnp.maximum(cost, 1 - cost)
            return self.classifier.fit(x, labels, key, training & kept)

        costs = self.costs(jnp.where(row < first, y, 0).sum() / first)
        candidates = jax.vmap(train)(costs, coins[1:], jax.random.split(training_key, 3))
        model = most_diverse(self.classifier, candidates, x, y, held_out, self.min_count, choice_key)
        # A classifier that diverged is false on every input, which would look like a constant payoff.
        diverged = jnp.stack([jnp.isnan(leaf).any() for leaf in jax.tree.leaves(candidates)]).any()
        return model._replace(payoffs=nan_unless(~diverged, model.payoffs))
