"""Estimates probabilities that have no closed form, by making many decisions."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.core import checks
from jaxbandit.engine import faults, rounds
from jaxbandit.engine.adapting import Wrapper
from jaxbandit.protocols import Decision, Interaction, Learner, Observation, Spec
from jaxbandit.typing import Key, Noise, State

_STREAM = checks.INT32_MAX  # far from the small numbers that a learner folds into the same key
_AT_ONCE = 64


def checked_draws(draws: int | None) -> int | None:
    """A number of decisions, or None for no estimate."""
    return None if draws is None else checks.integer("draws", draws, high=10**9)


def _played(spec: Spec, action: Array) -> Array:
    return spec.interaction.played(jnp.asarray(action, jnp.int32), spec.arms).astype(jnp.int32)


def count(
    learner: Learner, spec: Spec, state: State, obs: Observation, key: Key, draws: Array, at_once: int = _AT_ONCE
) -> tuple[Array, Array]:
    """Count how often each arm is played in `draws` decisions, and return any fault. Each uses a new random key."""
    stream, at_once = jax.random.fold_in(key, _STREAM), 1 if jax.config.jax_disable_jit else at_once

    def decide(number: Array) -> tuple[Array, Array]:
        seed = jax.random.key_data(jax.random.fold_in(stream, number))
        move, fault = rounds.decide(learner, spec, state, obs, rounds.learner_noise(learner, spec, seed, obs.t))
        return jnp.where(number < draws, _played(spec, move.action), 0), jnp.where(number < draws, fault, 0)

    def add_block(loop: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        done, counts, before = loop
        if at_once == 1:
            new, fault = decide(done)
        else:
            each, codes = jax.vmap(decide)(done + np.arange(at_once, dtype=np.int32))
            new, fault = each.sum(axis=0, dtype=jnp.int32), codes.max()
        return done + at_once, counts + new, faults.earliest(before, fault)

    zero = jnp.int32(0)
    return lax.while_loop(lambda loop: loop[0] < draws, add_block, (zero, jnp.zeros(spec.arms, jnp.int32), zero))[1:]


class MonteCarlo(Wrapper):
    """Plays like a prepared `learner`. If that reports no probabilities, this reports the shares of `draws` decisions.

    The decision that is played is one of them. They are exchangeable, so given the shares, the action has exactly
    those probabilities. An importance weight then needs no correction for the error of the estimate.
    """

    interaction = Interaction

    draws: int

    def draw(self, spec: Spec, t: Array, key: Key) -> Noise:
        return super().draw(spec, t, key), dataclasses.replace(spec, known=None), key

    def act(self, state: State, obs: Observation, noise: Noise) -> Decision:
        own, spec, key = noise
        decision = super().act(state, obs, own)
        if not isinstance(decision, Decision) or decision.probabilities is not None:
            return decision
        others, fault = count(self.learner, spec, state, obs, key, self.draws - 1)
        shares = (others + _played(spec, decision.action)).astype(float) / jnp.asarray(self.draws, float)
        return decision._replace(probabilities=jnp.where(fault == 0, shares, -1))  # the engine reports -1
