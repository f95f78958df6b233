"""Lets an agent go on in the problem that it has been playing, from the round at which it left."""

import json
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.agent import states
from jaxbandit.agent.settings import Writer
from jaxbandit.core import checks
from jaxbandit.core.protocols import Environment
from jaxbandit.core.records import Feedback, Round
from jaxbandit.engine import contract, dependence, keys
from jaxbandit.engine.setup import as_arrays
from jaxbandit.envs.rows import Deck
from jaxbandit.envs.wrappers import Wrapper, built_in
from jaxbandit.support.digests import digest
from jaxbandit.typing import Diagnostics, Key, Noise, State


class Problem(NamedTuple):
    """Where a run left an environment.

    Attributes:
        env: The environment's `identity`.
        seed: The seed that drew its first state.
        played: The number of its rounds that were played.
        state: The arrays of its state after those rounds, by name.
    """

    env: str
    seed: int
    played: int
    state: dict[str, np.ndarray]


@built_in
class Continued(Wrapper):
    """One problem of `env`, which every seed plays from the same round on.

    Attributes:
        drawn_by: The seed that draws the problem.
        played: The number of rounds that are already over.
        start: The arrays of the state after those rounds, by name. It is None if there were no rounds.
        stream: If this is given, every seed has other random numbers than in `env`.
    """

    drawn_by: int
    played: int = 0
    start: dict[str, Array] | None = None
    stream: int | None = None

    def prepare(self, horizon: int) -> Environment:
        try:
            return super().prepare(self.played + horizon)
        except ValueError as error:
            if not self.played:
                raise
            raise ValueError(f"the agent has already played {self.played:,} rounds of env, and {error}") from None

    def init(self, key: Key) -> State:
        first = keys.with_any_sampler(self.env.init, keys.round_key(self.drawn_by, keys.ENVIRONMENT, 0))
        return first if self.start is None else states.from_arrays(contract.as_state(first), self.start)

    def _own(self, key: Key) -> Key:
        return key if self.stream is None else jax.random.fold_in(key, self.stream)

    def draw(self, t: Array, key: Key) -> Noise:
        return super().draw(t + self.played, self._own(key))

    def round(self, state: State, t: Array, noise: Noise) -> Round:
        return super().round(state, t + self.played, noise)

    def update(self, state: State, t: Array, action: Array, noise: Noise) -> State:
        return super().update(state, t + self.played, action, noise)

    def revealed(self, t: Array) -> Array:
        return jnp.maximum(super().revealed(t + self.played) - self.played, 0)

    def feedback_delay(self, feedback: Feedback, key: Key) -> Array | int:
        obs = feedback.obs._replace(t=feedback.obs.t + self.played)
        return super().feedback_delay(feedback._replace(obs=obs), self._own(key))

    def diagnostics(self, state: State, t: Array) -> Diagnostics:
        return super().diagnostics(state, t + self.played)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.env!r}, played={self.played})"


def identity(env: Environment) -> str:
    """A checksum of the classes and the settings of `env`, which is the same in every process."""
    writer = Writer()
    return digest(json.dumps(writer.write(env)), *writer.arrays.values())


def continued(env: Environment, problem: Problem | None, own_seed: int, seed: int | None = None) -> Continued:
    """`env` where `problem` left it.

    Any other environment starts at its first round. It is drawn by `seed`, or else by the seed of the last problem, or
    else by `own_seed`.
    """
    checks.instance("env", env, Environment, "envs.Bernoulli([0.1, 0.9])")
    if isinstance(env, Continued):
        seed, env = env.drawn_by, env.env
    if problem is not None and problem.env == identity(env):
        return Continued(env, problem.seed, problem.played, problem.state)
    return Continued(env, (own_seed if problem is None else problem.seed) if seed is None else seed)


def left(env: Environment, seed: int, rounds: int, state: State) -> Problem:
    """The problem after a run of `rounds` rounds on `seed`, which left `env` in `state`."""
    start = env if isinstance(env, Continued) else Continued(env, seed)
    return Problem(identity(start.env), start.drawn_by, start.played + rounds, states.to_arrays(state))


def is_drawn(env: Environment) -> bool:
    """Whether each seed of `env` has a problem of its own. Another order of a table's rows is not another problem."""

    def first(env: Environment, key: Key) -> State:
        state = keys.with_any_sampler(env.init, key)
        return [part for part in jax.tree.leaves(state, lambda x: isinstance(x, Deck)) if not isinstance(part, Deck)]

    if not dependence.can_trace(env):
        return False
    with jax.disable_jit(False):
        return any(dependence.depends(first, (as_arrays(env), keys.round_key(0, keys.ENVIRONMENT, 0)), (False, True)))
