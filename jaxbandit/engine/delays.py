"""Delayed feedback. It waits in a ring buffer until `Environment.revealed` reaches the round in which it is due.

Usually, feedback is due in its own round. If the spec says `out_of_order`, each round's feedback has its own delay. The
rounds that are due at the same time then form a linked list, so that the cost of a round does not grow with the delays.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.engine import contract, keys
from jaxbandit.engine.setup import Setup
from jaxbandit.protocols import Feedback, Learner, Spec
from jaxbandit.typing import PyTree, State

Learn = Callable[[Learner, State, Feedback], State]
_WhileLoop = Callable[[Callable[[PyTree], Array], Callable[[PyTree], PyTree], PyTree], PyTree]

# Folded into a round's key to get the key of its delay. No `split` and no wrapper uses this value.
_DELAYS = np.uint32(2**31 - 2)


class Queue(NamedTuple):
    """Feedback that can arrive out of order, with a linked list of rounds for each round in which some is due.

    Nothing is ever erased. An entry that is out of date is recognised by its round number.

    Attributes:
        ring: A ring buffer with the feedback of each round.
        ends: For each due round, the oldest and the newest round in its list.
        following: For each round, the next round in the same list.
    """

    ring: Feedback
    ends: Array
    following: Array

    def _ends(self, due: Array) -> tuple[Array, Array]:
        """The ends of the list for `due`, and whether that list has any entry."""
        ends = self.ends[due % len(self.ends)]
        return ends, ends[0] > jnp.maximum(due - len(self.ends), 0)

    def appended(self, t: Array, due: Array) -> "Queue":
        """The queue with round `t` added to the end of the list for `due`."""
        (oldest, newest), used = self._ends(due)
        ends = self.ends.at[due % len(self.ends)].set(jnp.stack([jnp.where(used, oldest, t), t]))
        return Queue(self.ring, ends, self.following.at[jnp.where(used, newest, t) % len(ends)].set(t))

    def oldest(self, due: Array) -> Array:
        """The first round of the list for `due`, or 0 if that list is empty."""
        ends, used = self._ends(due)
        return jnp.where(used, ends[0], 0)

    def after(self, due: Array, t: Array) -> tuple[Array, Array]:
        """The `due` and `t` of the next entry: the following one in the same list, or the first of the next list."""
        following = self.following[t % len(self.following)]
        more = (t > 0) & (following > t)
        return jnp.where(more, due, due + 1), jnp.where(more, following, self.oldest(due + 1))


Pending = Feedback | Queue


def empty(spec: Spec, example: Feedback) -> Pending:
    """An empty buffer, large enough for all feedback that can be outstanding and for that of the current round."""
    size = spec.backlog + 1
    ring = jax.tree.map(lambda x: jnp.zeros((size, *x.shape), x.dtype), example)
    return Queue(ring, jnp.zeros((size, 2), jnp.int32), jnp.zeros(size, jnp.int32)) if spec.out_of_order else ring


def _written(ring: Feedback, t: Array, feedback: Feedback) -> Feedback:
    return jax.tree.map(lambda queue, new: queue.at[(t - 1) % len(queue)].set(new), ring, feedback)


def stored(setup: Setup, pending: Pending, t: Array, feedback: Feedback) -> tuple[Pending, Array | None]:
    """Add the feedback of round `t` to `pending`.

    Returns:
        The new buffer, and whether this round's delay is valid and fits in it. The second value is `None` if feedback
        arrives in order.
    """
    if not isinstance(pending, Queue):
        return _written(pending, t, feedback), None
    env, backlog = setup.env, setup.spec.backlog
    key = jax.random.fold_in(keys.round_key(setup.seed, keys.ENVIRONMENT, t), _DELAYS)
    delay = keys.with_any_sampler(env.feedback_delay, feedback, key)
    due = t + contract.checked_answer(env, "feedback_delay", delay, (), "integer")
    fits = (t <= due) & (due <= env.revealed(t + backlog)) & (due <= env.revealed(t - 1) + backlog + 1)
    return pending._replace(ring=_written(pending.ring, t, feedback)).appended(t, due), fits


def _learn_from(learn: Learn, learner: Learner, state: State, ring: Feedback, index: Array) -> State:
    return learn(learner, state, jax.tree.map(lambda queue: queue[index % len(queue)], ring))


def _deliver_with(
    loop: _WhileLoop, learn: Learn, learner: Learner, state: State, pending: Pending, *ends: Array
) -> State:
    """The body of `deliver`. `loop` takes the same arguments as `lax.while_loop`."""
    first, last = (jnp.asarray(end).astype(jnp.int32) for end in ends)

    def in_order(index: Array, state: State) -> tuple[Array, State]:
        return index + 1, _learn_from(learn, learner, state, pending, index)  # type: ignore[arg-type]

    if not isinstance(pending, Queue):
        return loop(lambda at: at[0] < last, lambda at: in_order(*at), (first, state))[1]

    def by_lists(due: Array, t: Array, state: State) -> tuple[Array, Array, State]:
        state = lax.cond(t > 0, lambda: _learn_from(learn, learner, state, pending.ring, t - 1), lambda: state)
        return *pending.after(due, t), state

    return loop(lambda at: at[0] <= last, lambda at: by_lists(*at), (first + 1, pending.oldest(first + 1), state))[2]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def deliver(learn: Learn, learner: Learner, state: State, pending: Pending, first: Array, last: Array) -> State:
    """The learner's state after it has received all feedback that is due in the rounds from `first + 1` to `last`."""
    return _deliver_with(lax.while_loop, learn, learner, state, pending, first, last)


@deliver.defjvp
def _deliver_jvp(learn: Learn, primals: tuple[PyTree, ...], tangents: tuple[PyTree, ...]) -> tuple[State, State]:
    """The derivative of `deliver`.

    `jax.grad` needs a loop of fixed length, so this loop always takes the largest possible number of steps. Runs that
    need no gradient do not pay that cost.
    """
    pending = primals[2]
    max_steps = 2 * len(pending.following) if isinstance(pending, Queue) else len(pending.action)

    def loop(test: Callable[[PyTree], Array], step: Callable[[PyTree], PyTree], start: PyTree) -> PyTree:
        return lax.fori_loop(0, max_steps, lambda _, at: lax.cond(test(at), step, lambda at: at, at), start)

    return jax.jvp(functools.partial(_deliver_with, loop, learn), primals, tangents)
