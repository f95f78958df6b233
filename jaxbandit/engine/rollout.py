"""One whole run as a pure JAX function, and its result."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.core.component import Room, is_room
from jaxbandit.engine import faults, rounds
from jaxbandit.engine.outcomes import Played
from jaxbandit.engine.rounds import RunState
from jaxbandit.engine.setup import Setup, Tree, as_array
from jaxbandit.typing import ArrayLike, PyTree, State


class Rollout(NamedTuple):
    """The result of `rollout`: everything that happened in one run.

    Every field except `state` has one row per round. No field is cumulative.

    Attributes:
        action: The arm that was played, or the array of arms.
        reward: The reward that was paid.
        regret: The regret. For one arm, it is the mean of the best available arm minus that of the arm played.
        means: The expected reward of each arm.
        probabilities: The distribution that the action was drawn from, or None if it has no closed form.
        state: The learner's state after the last round. It does not include feedback that is still delayed.
        context: The discrete context, or None.
        features: The features, or None.
        available: The mask of available arms, or None.
        fault: 0 until something goes wrong. From that round on, it is an error code, and `reward` and `regret` are NaN.
        stopped: Whether the learner or the environment has ended the run, or None if neither can. In later rounds,
            `action` is -1, and `reward`, `regret` and `probabilities` are 0.
        rewards: The rewards of the interaction's `observations`, such as those of a slate's positions, or None. They
            are 0 where they were not seen.
        seen: Whether each of those was seen, or None.
        info: Whatever else the action revealed, as in `Feedback.info`.
    """

    action: Array
    reward: Array
    regret: Array
    means: Array
    probabilities: Array | None
    state: State
    context: Array | None
    features: Array | None
    available: Array | None
    fault: Array
    stopped: Array | None = None
    rewards: Array | None = None
    seen: Array | None = None
    info: PyTree = None

    def check(self) -> None:
        """Raises a `ValueError` that names the round and the cause, if this run went wrong.

        After `jax.vmap`, it checks every run of the batch. Call it outside `jax.jit`.
        """
        codes = np.asarray(self.fault)
        if codes.any():
            *run, t = np.argwhere(codes)[0].tolist()
            cause = faults.EXPLANATIONS[faults.Fault(codes[*run, t])]
            raise ValueError(f"{f'run {run} of the batch, ' if run else ''}round {t + 1}: {cause}")


def ready(settings: Tree, horizon: int) -> Tree:
    """Prepare `settings` for `scan`: turn numbers into arrays, and give every `Room` a size."""

    def convert(leaf: Room | ArrayLike) -> Room | Array:
        if isinstance(leaf, Room):
            return leaf if leaf.size else Room(horizon + 1)
        return jnp.asarray(as_array(leaf)) if jax.config.jax_disable_jit else as_array(leaf)

    return jax.tree.map(convert, settings, is_leaf=is_room)


def _row(outcome: Played) -> Rollout:
    (_, context, features, available), action, reward, probabilities, _ = outcome.feedback[:5]
    means, fault = outcome.round.means, outcome.fault
    row = Rollout(action, reward, outcome.regret, means, probabilities, None, context, features, available, fault)
    return row._replace(rewards=outcome.rewards, seen=outcome.seen, info=outcome.feedback.info)


def scan(setup: Setup, horizon: int, learner_seed: Array | None = None) -> Rollout:
    """Play the run of a setup that has been through `ready`.

    A `learner_seed` changes the learner's random numbers, but not the environment's.
    """

    def step(carry: tuple[RunState, Array], t: Array) -> tuple[tuple[RunState, Array], Rollout]:
        noise = rounds.draw(setup, t)
        if learner_seed is not None:
            noise = noise[0], rounds.learner_noise(setup.learner, setup.spec, learner_seed, t)
        state, outcome = rounds.play(setup, carry[0], t, noise)
        fault = faults.earliest(carry[1], outcome.fault)
        row = _row(outcome._replace(fault=fault))
        return (state, fault), row if state.stopped is None else row._replace(stopped=state.stopped > 0)

    (state, fault), run = lax.scan(
        step, (rounds.start(setup), jnp.int32(0)), jnp.arange(1, horizon + 1, dtype=jnp.int32)
    )
    # The state is checked only at the end. Reading all of it in every round would cost more than the round.
    codes = run.fault.at[-1].set(faults.with_state_fault(fault, state.learner))
    # 0 / 0 gives NaN in the rounds after a fault. A NaN constant would trigger `jax_debug_nans` in a correct run.
    valid = (codes == 0).astype(float)
    one_or_nan = valid / valid
    one_or_nan = jnp.where(codes == 0, 1, one_or_nan)  # a division need not be exact on an accelerator
    return run._replace(
        reward=run.reward * one_or_nan, regret=run.regret * one_or_nan, state=state.learner, fault=codes
    )
