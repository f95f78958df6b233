"""Algorithm 2 of Strehl et al. (2006): prediction by cost-sensitive classification."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.arithmetic import nan_unless
from jaxbandit.core.records import Spec
from jaxbandit.prediction.classifiers import ERM, Classifier
from jaxbandit.prediction.diversity import most_diverse
from jaxbandit.prediction.solver import Predictor, SplitSolver


class CostSensitive(SplitSolver):
    """Trains `classifier` at three costs of a false positive, and lets Algorithm 1 choose among the results.

    Strehl et al. (2006), Algorithm 2. The examples, taken to be in random order, are cut into three parts:

    1. The first gives Z, the mean payoff, and with it the `costs` e.
    2. For each cost, a row of the second is kept with probability (1 - e) / max(e, 1 - e) if it paid,
       and e / max(e, 1 - e) if not. The classifier learns from the kept rows.
    3. On the third, the hypothesis with the most different payoffs on its two sides wins.

    A payoff between 0 and 1 becomes the classifier's label by a coin of that bias.

    Attributes:
        classifier: `ERM`, `Network`, or your own `Classifier`.
        epsilon: The accuracy aimed at, which spaces the costs.
        min_count: The fewest examples that the winner must have on each side, in the third part.
        mean_share: The share of the examples in the first part.
        choice_share: The share in the third. Each part has at least one row.
    """

    min_examples = 3

    classifier: Classifier = ERM()
    epsilon: float = 0.2
    min_count: int = 10
    mean_share: float = 0.1
    choice_share: float = 0.3

    def __post_init__(self) -> None:
        checks.instance("classifier", self.classifier, Classifier, "prediction.ERM()")
        self.set_fields(min_count=checks.integer("min_count", self.min_count))
        for name in ("epsilon", "mean_share", "choice_share"):
            checks.number(name, getattr(self, name), 0, 1, open_low=True, open_high=True)
        checks.number("mean_share + choice_share", self.mean_share + self.choice_share, 0, 1, open_high=True)

    @property
    def _family(self) -> Classifier:
        return self.classifier

    def check(self, spec: Spec) -> None:
        self.classifier.check(spec)

    def costs(self, mean: Any) -> Array:
        """Equation 16: Z - epsilon/4, Z and Z + epsilon/4, each kept epsilon/8 away from 0 and 1."""
        spread = jnp.array([-0.25, 0, 0.25], float) * self.epsilon
        return jnp.clip(mean + spread, self.epsilon / 8, 1 - self.epsilon / 8)

    def _fit(self, x: Array, y: Array, key: Array, count: Any) -> Predictor:
        coin_key, training_key, choice_key = jax.random.split(key, 3)
        row, count = jnp.arange(len(y), dtype=float), jnp.asarray(count, float)
        first = jnp.clip(jnp.round(self.mean_share * count), 1, count - 2)
        last = jnp.clip(jnp.round(self.choice_share * count), 1, count - first - 1)
        training = (row >= first) & (row < count - last)
        fresh = (row >= count - last) & (row < count)

        # A key for each row, so that its coins do not depend on how many rows follow.
        row_keys = jax.vmap(jax.random.fold_in, (None, 0))(coin_key, jnp.arange(len(y)))
        coins = jax.vmap(lambda key: jax.random.uniform(key, (4,), float))(row_keys).T
        labels = coins[0] < y

        def train(cost: Array, coin: Array, key: Array) -> Any:
            kept = coin < jnp.where(labels, 1 - cost, cost) / jnp.maximum(cost, 1 - cost)
            return self.classifier.fit(x, labels, key, training & kept)

        costs = self.costs(jnp.where(row < first, y, 0).sum() / first)
        candidates = jax.vmap(train)(costs, coins[1:], jax.random.split(training_key, 3))
        model = most_diverse(self.classifier, candidates, x, y, fresh, self.min_count, choice_key)
        # A classifier that diverged says no to everything, which would pass for a constant payoff.
        diverged = jnp.stack([jnp.isnan(leaf).any() for leaf in jax.tree.leaves(candidates)]).any()
        return model._replace(payoffs=nan_unless(~diverged, model.payoffs))
