"""What an environment's rounds depend on."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core.answers import is_library
from jaxbandit.core.dependence import depends
from jaxbandit.core.structure import code_in
from jaxbandit.engine import contract, keys, outcomes, rounds
from jaxbandit.engine.retracing import uncached
from jaxbandit.engine.setup import Setup, as_arrays
from jaxbandit.protocols import Environment, Round
from jaxbandit.typing import Key, PyTree, State

T = TypeVar("T")


def can_trace(env: Environment) -> bool:
    """Whether these tests may run on `env`. Under `jax_disable_jit`, a user's code must see real values."""
    if not jax.config.jax_disable_jit:
        return True
    return all(is_library(getattr(part, "__module__", None)) for part in code_in(jax.tree.structure(env)))


def is_iid(setup: Setup) -> bool:
    """Whether a round depends only on its key and on the part of the state that never changes."""

    def probe(setup: Setup, t: Array, key: Key) -> bool:
        state = contract.as_state(setup.env.init(key))
        return not any(jax.tree.leaves(_round_depends(setup, state, t, key, _changing(setup, state, t, key), True)))

    return _traced(probe, setup)


def reacts(setup: Setup) -> bool:
    """Whether the means, the available arms or the regret of a round depend on the learner's earlier actions.

    If its code cannot be traced, any change of its state counts as a reaction.
    """

    def changes(setup: Setup, t: Array, key: Key) -> bool:
        return any(jax.tree.leaves(_changing(setup, contract.as_state(setup.env.init(key)), t, key)))

    def probe(setup: Setup, t: Array, key: Key) -> bool:
        env = setup.env
        state = contract.as_state(env.init(key))
        args = state, t, _any_action(setup), env.draw(t, key)
        before, reached = None, jax.tree.map(lambda _: False, state)
        while reached != before:  # an action may take several rounds to pass from one part of the state to another
            before, after = reached, depends(env.update, args, (reached, False, True, False))
            reached = jax.tree.map(bool.__or__, before, after)
        if not any(jax.tree.leaves(reached)):
            return False
        this_round, regret = _round_depends(setup, state, t, key, reached, False)
        return any(jax.tree.leaves((this_round.means, this_round.available, regret)))

    if not can_trace(setup.env):
        key = keys.round_key(0, keys.ENVIRONMENT, 1)
        return keys.with_any_sampler(changes, contract.as_state(setup), jnp.int32(1), key)
    return _traced(probe, setup)


def pays_rewards(env: Environment) -> bool:
    """Whether what an action pays or reveals depends on the `rewards` of the round."""

    def probe(setup: Setup, t: Array, key: Key) -> bool:
        env, rules = setup.env, setup.spec.interaction
        found = rounds.round_of(setup, contract.as_state(env.init(key)), t, env.draw(t, key))

        def paid(rewards: Array) -> PyTree:
            return outcomes.outcome_of(rules, found._replace(rewards=rewards), _any_action(setup), key)

        return any(jax.tree.leaves(depends(paid, (found.rewards,), (True,))))

    return _traced(probe, as_arrays(Setup(None, env, env.spec, 0, {})))  # type: ignore[arg-type]


def _any_action(setup: Setup) -> Array:
    shape = setup.spec.interaction.shape
    return jnp.arange(np.prod(shape, dtype=int), dtype=jnp.int32).reshape(shape)


def _changing(setup: Setup, state: State, t: Array, key: Key) -> PyTree:
    """For each leaf of the environment's `state`, whether `update` replaces it."""
    after = setup.env.update(state, t, _any_action(setup), setup.env.draw(t, key))
    return jax.tree.map(lambda old, new: new is not old, state, after)


def _round_depends(setup: Setup, state: State, t: Array, key: Key, on_state: PyTree, on_t: bool) -> tuple[Round, bool]:
    def one_round(state: State, t: Array) -> tuple[Round, Array]:
        found = rounds.round_of(setup, state, t, setup.env.draw(t, key))
        return found, outcomes.outcome_of(setup.spec.interaction, found, _any_action(setup), key).regret

    return depends(one_round, (state, t), (on_state, on_t))


def _traced(probe: Callable[[Setup, Array, Key], T], setup: Setup) -> T:
    """Call `probe` with placeholders for the settings, the round and the key. No cached trace hides an edit."""
    found: list[T] = []

    def call(*args: PyTree) -> None:
        found.append(keys.with_any_sampler(probe, *args))

    with jax.disable_jit(False):
        key = jax.eval_shape(keys.round_key, 0, keys.ENVIRONMENT, 1)
        jax.eval_shape(lambda *args: uncached(call, *args), setup, np.int32(1), key)
    return found[0]
