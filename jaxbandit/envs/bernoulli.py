"""Worlds that pay 0 or 1."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxbandit import sampling
from jaxbandit.core import checks
from jaxbandit.core.component import derived
from jaxbandit.core.protocols import Environment
from jaxbandit.core.records import Round, Spec
from jaxbandit.envs import priors
from jaxbandit.sampling.bits import edges_of, weighted_index_from_bits


class Bernoulli(Environment):
    """Arm `a` pays 1 with probability `means[a]`, and otherwise 0. `means=Uniform(arms)` draws them for each seed."""

    means: Any

    def __post_init__(self) -> None:
        self.set_fields(means=priors.checked("means", self.means, ("arms",), 0, 1))
        priors.check_gaps("means", self.means)

    @property
    def spec(self) -> Spec:
        return Spec(arms=self.means.shape[0], rewards=(0.0, 1.0))

    def init(self, key: Array) -> Any:
        return priors.drawn(self.means, key)

    def draw(self, t: Array, key: Array) -> Array:
        return sampling.uniform_from_bits(jax.random.bits(key, dtype=jnp.uint32))

    def round(self, state: Any, t: Array, noise: Array) -> Round:
        means = priors.current(self.means, state)
        return Round(means, noise < means)


class Tabular(Environment):
    """Each round draws a context `s`. Arm `a` then pays 1 with probability `means[s, a]`.

    Attributes:
        means: Shape (contexts, arms), or `Uniform((contexts, arms))` to draw them for each seed.
        weights: The contexts' relative frequencies. By default they are equal.
    """

    means: Any
    weights: Any = None
    edges: Any = derived()

    def __post_init__(self) -> None:
        self.set_fields(means=priors.checked("means", self.means, ("contexts", "arms"), 0, 1), edges=None)
        priors.check_gaps("means", self.means)
        if self.weights is not None:
            weights = checks.array("weights", self.weights, ("contexts",), 0)
            total = None if checks.is_traced(weights) else weights.sum()
            if len(weights) != self.means.shape[0] or total == 0:
                raise ValueError(
                    f"weights must be {self.means.shape[0]} numbers, one a context and not all 0, "
                    f"got {len(weights)}{'' if total is None else f' that sum to {total:g}'}"
                )
            self.set_fields(weights=weights, edges=edges_of(weights))

    @property
    def spec(self) -> Spec:
        return Spec(arms=self.means.shape[1], contexts=self.means.shape[0], rewards=(0.0, 1.0))

    def init(self, key: Array) -> Any:
        return priors.drawn(self.means, key)

    def draw(self, t: Array, key: Array) -> tuple[Array, Array]:
        bits = jax.random.bits(key, (2,), jnp.uint32)
        if self.edges is None:
            context = sampling.index_from_bits(bits[0], self.means.shape[0])
        else:
            context = weighted_index_from_bits(bits[0], self.edges)
        return context, sampling.uniform_from_bits(bits[1])

    def round(self, state: Any, t: Array, noise: tuple[Array, Array]) -> Round:
        context, u = noise
        means = priors.current(self.means, state)[context]
        return Round(means, u < means, context=context)
