"""The compiled loop of a replay. A batch of runs moves in step, either row by row or round by round.

Both keep the same rows. Round by round, every run waits for the one that rejects most rows, so a batch of 40 makes
about four times the decisions that it needs. Row by row, no decision is wasted, but every row costs an update.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.agent.host_loop import Chunk
from jaxbandit.backend import compiler, jaxprs, programs
from jaxbandit.backend.engines import Context
from jaxbandit.engine import faults, keys, loop, memory, rounds
from jaxbandit.engine.adapting import PerContext
from jaxbandit.engine.mistakes import user_errors
from jaxbandit.protocols import Feedback, Learner, Observation, Spec
from jaxbandit.typing import State

_BYTES_PER_ARM = 64  # dropping the update of a larger state costs more than the wasted decisions


class Rows(NamedTuple):
    """The columns of a log."""

    action: Array
    reward: Array
    context: Array | None
    features: Array | None


class Run(NamedTuple):
    """A run is offered the first `length` rows of its `order`, until it has kept `horizon` of them."""

    seed: Array
    order: Array
    length: Array
    horizon: Array


class Carry(NamedTuple):
    """The learner's state, the next place in the order, and the number of rows kept."""

    state: State
    place: Array
    played: Array


class _Offer(NamedTuple):
    place: Array
    move: Feedback  # with the row's reward, which is the move's own only if it `matches` the row's action
    matches: Array
    fault: Array


_Progress = tuple[Carry, Array, Array]  # the carry, the row kept or -1, and the code of any fault
Step = Callable[[Learner, Spec, Rows, Run, Carry, Array], _Progress]


def _offer(learner: Learner, spec: Spec, rows: Rows, run: Run, state: State, t: Array, place: Array) -> _Offer:
    row = jax.tree.map(lambda column: loop.row_of(column, loop.row_of(run.order, place)), rows)
    noise = rounds.learner_noise(learner, spec, run.seed, t, keys.for_row(place + 1))
    move, fault = rounds.decide(learner, spec, state, Observation(t, row.context, row.features), noise)
    return _Offer(place, move._replace(reward=row.reward), move.action == row.action, fault)


@jax.named_scope(rounds.ROUND)  # so that the engine sees the choice, and writes only the row that changes
def _learn_if(kept: Array, learner: Learner, state: State, move: Feedback) -> State:
    return jax.tree.map(functools.partial(jnp.where, kept), rounds.learn(learner, state, move), state)


def _moved(run: Run, carry: Carry, state: State, place: Array, kept: Array) -> tuple[Carry, Array]:
    """The carry after the row at `place`, and that row if it was `kept`, or else -1."""
    after = Carry(state, jnp.minimum(place + 1, run.length), carry.played + kept.astype(jnp.int32))
    return after, jnp.where(kept, loop.row_of(run.order, place), -1)


def by_row(learner: Learner, spec: Spec, rows: Rows, run: Run, carry: Carry, place: Array) -> _Progress:
    """Offer the row at `place`."""
    _, move, matches, fault = _offer(learner, spec, rows, run, carry.state, carry.played + 1, place)
    going = (place < run.length) & (carry.played < run.horizon)
    kept = going & matches
    state = _learn_if(kept, learner, carry.state, move)
    return *_moved(run, carry, state, place, kept), jnp.where(going, fault, 0)


def by_round(learner: Learner, spec: Spec, rows: Rows, run: Run, carry: Carry, played: Array) -> _Progress:
    """Offer rows until one is kept. A run with no rows left keeps learning, but is not recorded."""
    offer = functools.partial(_offer, learner, spec, rows, run, carry.state, played + 1)
    place, move, _, fault = lax.while_loop(
        lambda last: (last.place < run.length) & ~last.matches & (last.fault == 0),
        lambda last: offer(last.place + 1),
        offer(carry.place),
    )
    kept = place < run.length
    return *_moved(run, carry, rounds.learn(learner, carry.state, move), place, kept), jnp.where(kept, fault, 0)


def quicker(learner: Learner, spec: Spec, rows: Rows, state: State) -> Step:
    """`by_row` if the update is plain arithmetic on a small state. Only the tuned engine moves its runs in step."""
    context, copies = Context.current(), (spec.contexts or 1) if type(learner) is PerContext else 1
    if context.engine.name != "tuned" or memory.size_of(state) > _BYTES_PER_ARM * spec.arms * copies:
        return by_round
    zero = np.int32(0)
    run = Run(zero, np.zeros(1, np.int32), zero, zero)
    move = programs.shapes(_offer, learner, spec, rows, run, state, zero, zero).move
    with context.applied(), user_errors():
        update = context.engine.trace(rounds.learn, learner, state, move).code
    is_plain = compiler.may_inline(update) and jaxprs.summary(update).primitives.isdisjoint({"cond", "scan", "while"})
    return by_row if is_plain else by_round


def advance(
    step: Step, size: int, learner: Learner, spec: Spec, rows: Rows, run: Run, carry: Carry, chunk: Chunk
) -> _Progress:
    """Take the steps of `chunk`, at most `size`. The output is the row that each step kept, or -1."""

    def take(done: Array, progress: _Progress) -> _Progress:
        carry, found, before = progress
        carry, row, fault = step(learner, spec, rows, run, carry, chunk.start + done)
        return carry, loop.with_row(found, done, row), faults.earliest(before, fault)

    start = carry, jnp.full(size, -1, jnp.int32), jnp.int32(0)
    carry, found, fault = lax.fori_loop(np.int32(0), chunk.count, take, start)
    is_real = step is by_row or found[chunk.count - 1] >= 0  # whether the state has learnt only from kept rows
    return carry, found, jnp.where(is_real, faults.with_state_fault(fault, carry.state), fault)
