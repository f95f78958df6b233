"""What an environment's rounds depend on.

These tests follow the flow of data, and compute no values. So any use of a value counts as a dependence, even if it has
no effect.
"""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_batching import custom_vmap

from jaxbandit.core.protocols import Environment
from jaxbandit.core.records import Round
from jaxbandit.engine import contract, keys
from jaxbandit.engine.mistakes import code_in, is_library
from jaxbandit.engine.retracing import uncached
from jaxbandit.engine.setup import Setup
from jaxbandit.typing import Key, PyTree, State

T = TypeVar("T")


def depends(function: Callable[..., PyTree], args: tuple[PyTree, ...], marked: tuple[PyTree, ...]) -> PyTree:
    """For each leaf of `function(*args)`, whether it depends on a marked argument.

    `marked` has a Boolean for each leaf of `args`, or one for a whole subtree.
    """
    leaves, structure = jax.tree.flatten(args)
    flags = jax.tree.leaves(jax.tree.map(lambda flag, part: [flag] * len(jax.tree.leaves(part)), marked, args))
    found = []

    # `vmap` maps exactly the values that depend on a mapped argument, and tells a custom rule which they are.
    @custom_vmap
    def inspected(result: PyTree, index: Array) -> Array:
        return index

    @inspected.def_vmap
    def _(size: int, mapped: list[PyTree], result: PyTree, index: Array) -> tuple[Array, bool]:
        found.append(mapped[0])
        return index, True

    def one(leaves: list[Array], index: Array) -> Array:
        return inspected(contract.as_state(function(*structure.unflatten(leaves))), index)

    def both(leaves: list[Array]) -> Array:
        stacked = [jnp.stack([leaf, leaf]) if flag else leaf for leaf, flag in zip(leaves, flags, strict=True)]
        return jax.vmap(one, ([0 if flag else None for flag in flags], 0))(stacked, jnp.zeros(2))

    jax.eval_shape(both, leaves)
    return found[0]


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
    """Whether the means or the available arms of a round depend on the learner's earlier actions.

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
        this_round = _round_depends(setup, state, t, key, reached, False)
        return any(jax.tree.leaves((this_round.means, this_round.available)))

    if not can_trace(setup.env):
        key = keys.round_key(0, keys.ENVIRONMENT, 1)
        return keys.with_any_sampler(changes, contract.as_state(setup), jnp.int32(1), key)
    return _traced(probe, setup)


def _any_action(setup: Setup) -> Array:
    shape = contract.action_shape(setup.spec)
    return jnp.arange(np.prod(shape, dtype=int), dtype=jnp.int32).reshape(shape)


def _changing(setup: Setup, state: State, t: Array, key: Key) -> PyTree:
    """For each leaf of the environment's `state`, whether `update` replaces it."""
    after = setup.env.update(state, t, _any_action(setup), setup.env.draw(t, key))
    return jax.tree.map(lambda old, new: new is not old, state, after)


def _round_depends(setup: Setup, state: State, t: Array, key: Key, on_state: PyTree, on_t: bool) -> Round:
    def one_round(state: State, t: Array) -> Round:
        return contract.checked_round(setup.env, setup.spec, setup.env.round(state, t, setup.env.draw(t, key)))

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
