"""Environments whose rewards are 0 or 1."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit import sampling
from jaxbandit.core import checks
from jaxbandit.core.component import derived
from jaxbandit.envs import priors
from jaxbandit.envs.priors import Prior
from jaxbandit.protocols import Environment, Round, Spec
from jaxbandit.sampling.bits import cumulative_edges, weighted_index_from_bits
from jaxbandit.typing import ArrayLike, Key


class Bernoulli(Environment):
    """Arms with fixed means that pay 0 or 1.

    Args:
        means: Each arm's probability of paying 1. To draw them for each seed, pass a prior such as `envs.Uniform(10)`.

    Examples:
        >>> import jaxbandit as jb
        >>> run = jb.rollout(jb.envs.Bernoulli([0.2, 0.8]), jb.learners.Uniform(), horizon=4000)
        >>> [round(float(run.reward[run.action == arm].mean()), 1) for arm in (0, 1)]
        [0.2, 0.8]

    References:
        Lattimore and Szepesvári (2020),
        [Bandit Algorithms](https://doi.org/10.1017/9781108571401), chapter 4.
    """

    means: ArrayLike | Prior

    def __post_init__(self) -> None:
        self.set_fields(means=priors.checked("means", self.means, ("arms",), 0, 1))
        priors.check_gaps("means", self.means)

    @property
    def spec(self) -> Spec:
        return Spec(arms=priors.shape_of(self.means)[0], rewards=(0.0, 1.0))

    def init(self, key: Key) -> Array | None:
        return priors.drawn(self.means, key)

    def draw(self, t: Array, key: Key) -> Array:
        return sampling.uniform_from_bits(jax.random.bits(key, dtype=jnp.uint32))

    def round(self, state: Array | None, t: Array, noise: Array) -> Round:
        means = priors.current(self.means, state)
        return Round(means, noise < means)


class Tabular(Environment):
    r"""A contextual bandit with a table of Bernoulli means, one for each context and arm.

    Each round $t$ draws a context $S_t$ independently, and the learner sees it as `obs.context`. Then

    $$\mathbb{P}(S_t = s) = \frac{w_s}{\sum_j w_j}, \qquad X_{t,a} \sim \operatorname{Bernoulli}(\mu_{S_t,a}),$$

    where $X_{t,a}$ is the reward of arm $a$. Regret is measured against the best arm of each context.

    Args:
        means: The probabilities $\mu_{s,a}$, of shape `(contexts, arms)`. To draw them for each seed, pass a prior
            such as `envs.Uniform((5, 3))`.
        weights: The relative frequency $w_s$ of each context, at least 0. By default, all are equal. This cannot be
            a prior.

    Examples:
        >>> import jaxbandit as jb
        >>> env = jb.envs.Tabular([[1, 0], [0, 1]], weights=[9, 1])
        >>> run = jb.rollout(env, jb.learners.Uniform(), horizon=2000)
        >>> round(float((run.context == 0).mean()), 1)
        0.9
        >>> bool((run.reward == (run.action == run.context)).all())  # arm s pays in context s
        True

    References:
        Lattimore and Szepesvári (2020),
        [Bandit Algorithms](https://doi.org/10.1017/9781108571401), chapter 18.
    """

    means: ArrayLike | Prior
    weights: ArrayLike | None = None
    edges: Array | None = derived()
    best: Array | None = derived()

    def __post_init__(self) -> None:
        self.set_fields(means=priors.checked("means", self.means, ("contexts", "arms"), 0, 1), edges=None)
        priors.check_gaps("means", self.means)
        is_fixed = not isinstance(self.means, Prior) and not checks.is_traced(self.means)
        self.set_fields(best=np.asarray(self.means).max(axis=1) if is_fixed else None)
        if self.weights is not None:
            weights = checks.array("weights", self.weights, ("contexts",), 0)
            total = None if checks.is_traced(weights) else weights.sum()
            contexts = priors.shape_of(self.means)[0]
            if len(weights) != contexts or total == 0:
                raise ValueError(
                    f"weights must be {contexts} numbers, one per context and not all 0, "
                    f"got {len(weights)}{'' if total is None else f' that sum to {total:g}'}"
                )
            self.set_fields(weights=weights, edges=cumulative_edges(weights))

    @property
    def spec(self) -> Spec:
        contexts, arms = priors.shape_of(self.means)
        return Spec(arms=arms, contexts=contexts, rewards=(0.0, 1.0))

    def prepare(self, horizon: int) -> Environment:
        # A gradient with respect to the whole environment must reach `means` through the best mean too.
        return self.replace() if checks.is_traced(self.means) else self

    def init(self, key: Key) -> Array | None:
        return priors.drawn(self.means, key)

    def draw(self, t: Array, key: Key) -> tuple[Array, Array]:
        bits = jax.random.bits(key, (2,), jnp.uint32)
        if self.edges is None:
            context = sampling.index_from_bits(bits[0], priors.shape_of(self.means)[0])
        else:
            context = weighted_index_from_bits(bits[0], self.edges)
        return context, sampling.uniform_from_bits(bits[1])

    def round(self, state: Array | None, t: Array, noise: tuple[Array, Array]) -> Round:
        context, u = noise
        table = priors.current(self.means, state)
        best = None if self.best is None or state is not None else jnp.asarray(self.best, float)[context]
        return Round.by_arm(
            table.shape[1],
            lambda arm: table[context, arm],
            lambda arm: u < table[context, arm],
            best=best,
            context=context,
        )
