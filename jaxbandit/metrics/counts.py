"""Counts of what was played."""

import jax.numpy as jnp
from jax import Array

from jaxbandit.core.protocols import Metric
from jaxbandit.core.records import Named, Snapshot, Spec, Step


class Pulls(Metric):
    """`"pulls"`: how often each arm has been played, along the dimension `arm`."""

    def init(self, spec: Spec, key: Array) -> Array:
        return jnp.zeros(spec.arms, jnp.int32)

    def update(self, state: Array, step: Step) -> Array:
        return state.at[step.action].add(1)

    def value(self, state: Array, run: Snapshot) -> Named:
        return Named(state, "arm")


class Switches(Metric):
    """`"switches"`: the number of rounds whose action differs from that of the round before."""

    better = "lower"

    def init(self, spec: Spec, key: Array) -> tuple[Array, Array]:
        return jnp.int32(0), jnp.int32(0)

    def update(self, state: tuple[Array, Array], step: Step) -> tuple[Array, Array]:
        count, last = state
        return count + ((step.obs.t > 1) & (step.action != last)).astype(jnp.int32), step.action

    def value(self, state: tuple[Array, Array], run: Snapshot) -> Array:
        return state[0]
