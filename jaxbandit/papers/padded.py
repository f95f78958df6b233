"""The problem of Strehl et al. (2006) with zeros appended to its inputs, so that all lengths share one compilation.

A padded run plays exactly the same rounds as the run without padding.
"""

import jax.numpy as jnp
from jax import Array

from jaxbandit import envs, hypotheses, learners
from jaxbandit.core.protocols import Learner
from jaxbandit.core.records import Round
from jaxbandit.typing import State


class PaddedInputs(envs.Associative):
    """`Associative(used)` with a target given as text, and each input padded with zeros to `bits` bits."""

    used: int = 2

    def round(self, state: State, t: Array, noise: tuple[Array, Array]) -> Round:
        words, u = noise
        return super().round(state, t, (words % (jnp.uint32(1) << jnp.asarray(self.used, jnp.uint32)), u))

    def means(self, x: Array) -> Array:
        return super().means(x.at[-1].set(x[self.used - 1]))  # the target may read the last bit, as xn


class PaddedConjunctions(hypotheses.Conjunctions):
    """A conjunction that reads the padding is never true, and so never has examples on both sides."""

    used: int = 2

    def holds(self, member: Array, x: Array) -> Array:
        padding = jnp.arange(len(member), dtype=jnp.int32) >= self.used
        return super().holds(member, x) & ~(padding & (member != 0)).any()


def padded(learner: Learner, env: envs.Associative, bits: int) -> tuple[Learner, envs.Associative]:
    """`learner` and `env`, both padded to `bits`."""
    if isinstance(learner, learners.ABPNaive):
        learner = learner.replace(hypotheses=PaddedConjunctions(literals=2, used=env.bits))
    return learner, PaddedInputs(bits, env.targets, env.payoffs, used=env.bits)
