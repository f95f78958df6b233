"""The compiled loop that advances a batch of runs together.

There are three nested loops. The outer loop draws the noise for a block of rounds at once. The middle loop pauses at
each recorded round. The inner loop plays the rounds.

Their bounds are values and not shapes, which is why they are `while_loop`s. One compilation therefore serves every
horizon and every choice of recorded rounds. Blocks always start at the same round numbers, so neither choice changes
how a sum is rounded.
"""

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.core.summation import Sum
from jaxbandit.engine import faults, rounds
from jaxbandit.engine.contract import TOTALS
from jaxbandit.engine.keys import is_key
from jaxbandit.engine.rounds import RunState
from jaxbandit.engine.runs import BatchValue, PerRun, count
from jaxbandit.engine.setup import Setup
from jaxbandit.typing import Noise, PyTree

T = TypeVar("T")

BLOCK = 64
"""The number of rounds that are summed before they join the total. It also limits the noise that is drawn at once."""


Stage = Callable[..., list[PerRun]]

# The carries of the outer and the middle loop: the round, the next row of the records, the state's leaves, the sums
# over the current block, (in the outer loop only) the totals, and the records.
_BlockCarry = tuple[Array, Array, list[PerRun], Array, Sum, PyTree]
_RecordCarry = tuple[Array, Array, list[PerRun], Array, PyTree]
_RoundCarry = tuple[list[PerRun], list[Array]]  # the state's leaves, and the sums over the current block


class Stages(NamedTuple):
    """The batched versions of `rounds.start`, `draw`, `step`, `rounds.measure` and `has_nan`.

    Each takes the leaves of its arguments, and returns the leaves of its result as `PerRun`.
    """

    start: Stage
    draw: Stage
    step: Stage
    measure: Stage
    has_nan: Stage


class Carry(NamedTuple):
    """Everything that a batch needs to continue from a round. Every leaf is `PerRun`."""

    state: list[PerRun]  # the leaves of a `RunState`
    block: PerRun  # TOTALS, summed over the block so far
    value: PerRun  # TOTALS over the finished blocks, as the two parts of a `Sum`
    error: PerRun


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class _KeyData:
    """A random key as plain integers, so that an engine can choose its layout in memory."""

    data: Array
    generator: Hashable = dataclasses.field(metadata={"static": True})


def with_key_data(noise: Noise) -> Noise:
    """Replace each key in `noise` with its integers, which is the form that `step` takes."""
    return jax.tree.map(lambda x: _KeyData(jax.random.key_data(x), jax.random.key_impl(x)) if is_key(x) else x, noise)


def _as_keys(noise: Noise) -> Noise:
    def restored(x: _KeyData | Array) -> Array:
        return jax.random.wrap_key_data(x.data, impl=x.generator) if isinstance(x, _KeyData) else x

    return jax.tree.map(restored, noise, is_leaf=lambda x: isinstance(x, _KeyData))


def draw(setup: Setup, t: Array) -> Noise:
    """The noise of round `t`, in the form that `step` takes."""
    return with_key_data(rounds.draw(setup, t))


def step(setup: Setup, state: RunState, t: Array, noise: Noise) -> tuple[RunState, tuple[Array, ...]]:
    """Play round `t`. Return the new state, and what the round adds to each of `TOTALS`."""
    after, outcome = rounds.play(setup, state, t, _as_keys(noise))
    optimal = outcome.regret == 0 if state.stopped is None else (outcome.regret == 0) & (state.stopped == 0)
    # After a fault, the total regret stays non-finite. The host sees that, and replays the run to find the cause.
    regret = jnp.where(outcome.fault == 0, outcome.regret, jnp.inf)
    return after, (regret, outcome.feedback.reward, optimal.astype(float))


def stopped_in(leaves: Sequence[T], like: RunState) -> T:
    """The leaf `RunState.stopped`, among `leaves` that begin with those of a state `like` this one."""
    structure = jax.tree.structure(like)
    return structure.unflatten(leaves[: structure.num_leaves]).stopped


def has_nan(setup: Setup, state: RunState) -> Array:
    """Whether the learner's state holds a NaN."""
    return faults.has_nan(state.learner)


def start(stages: Stages, settings: list[BatchValue]) -> Carry:
    """The batch before its first round. `settings` are the leaves of its `Setup`."""
    zeros = PerRun(jnp.zeros((len(TOTALS), count(settings))), -1)
    return Carry(stages.start(*settings), zeros, zeros, zeros)


def for_block(draw: Callable[[Array], Noise], base: Array, rounds: int = BLOCK) -> Noise:
    """Stack `draw(t)` for the given number of `rounds` after round `base`."""
    t = base + 1 + jnp.arange(rounds, dtype=jnp.int32)
    return lax.map(draw, t) if jax.config.jax_disable_jit else jax.vmap(draw)(t)  # a debugger should see no tracers


class RoundRange(NamedTuple):
    """The rounds to play in one call of `advance`.

    Attributes:
        start: The last round that has already been played.
        end: The last round to play.
        record_at: The rounds to record, in increasing order. The last entry must be after `end`.
        check: Whether to look for a NaN in the learner's state at the end.
    """

    start: Array
    end: Array
    record_at: Array
    check: Array


def advance(
    stages: Stages, draws: int, like: RunState, settings: list[BatchValue], carry: Carry, span: RoundRange
) -> tuple[Carry, tuple[Array, list[Array]], Array]:
    """Play the rounds of `span`.

    Noise is drawn for `draws` rounds at once, and `draws` must divide `BLOCK`. `like` has the state's structure.

    Returns:
        carry: The new carry.
        rows: One row per recorded round, with the runs last. A row has two terms of the totals, of shape (2, TOTALS,
            runs), which the host adds in float64. It also has the leaves of the measurements. If the last round is not
            a recorded one, the next row holds its totals.
        nan: For each run, whether a NaN was found in the learner's state.
    """
    (t, end, record_at, check), can_stop = span, like.stopped is not None

    def measure(state: list[PerRun], t: Array) -> list[Array]:
        return [found.to(-1).array for found in stages.measure(*settings, *state, t)]

    def play_block(loop: _BlockCarry) -> _BlockCarry:
        t, index, state, block, total, rows = loop
        base = t & -draws
        limit = jnp.minimum(base + draws, end)
        if can_stop:
            # Once every run has stopped, only recording is left. The current block must end first, to close its sum.
            all_stopped = (t & (BLOCK - 1) == 0) & (stopped_in(state, like).array > 0).all()
            limit = jnp.where(all_stopped, end, limit)
        noise = for_block(lambda t: stages.draw(*settings, t), base, draws)

        def play_round(done: Array, carry: _RoundCarry) -> _RoundCarry:
            own = jax.tree.map(lambda x: row_of(x, done - base), noise)
            after = stages.step(*settings, *carry[0], jnp.asarray(done + 1, jnp.int32), *own)
            gains = zip(carry[1], after[-len(TOTALS) :], strict=True)
            return after[: -len(TOTALS)], [part + gain.array for part, gain in gains]

        def play_to_record(loop: _RecordCarry) -> _RecordCarry:
            t, index, state, block, rows = loop
            wanted = row_of(record_at, index)
            pause = jnp.minimum(wanted, limit)
            state, parts = lax.fori_loop(
                jnp.where(all_stopped, pause, t) if can_stop else t, pause, play_round, (state, list(block))
            )
            block = jnp.stack(parts)
            found = lax.cond(pause == wanted, measure, lambda *_: blank, state, pause) if blank else []
            row = (jnp.stack([total.value, block - total.error]), found)
            rows = jax.tree.map(lambda old, new: with_row(old, index, new), rows, row)
            return pause, index + (pause == wanted).astype(jnp.int32), state, block, rows

        t, index, state, block, rows = lax.while_loop(
            lambda loop: loop[0] < limit, play_to_record, (t, index, state, block, rows)
        )
        closed = (jnp.zeros_like(block), total.add(block))
        block, total = jax.tree.map(lambda new, old: jnp.where(t & (BLOCK - 1) == 0, new, old), closed, (block, total))
        return t, index, state, block, total, rows

    block, value, error = (part.array for part in carry[1:])
    blank = jax.tree.map(jnp.zeros_like, measure(carry.state, t))
    rows = jax.tree.map(lambda row: jnp.zeros((len(record_at), *row.shape), row.dtype), (jnp.stack([block] * 2), blank))
    _, _, state, block, total, rows = lax.while_loop(
        lambda loop: loop[0] < end, play_block, (t, jnp.int32(0), carry.state, block, Sum(value, error), rows)
    )
    nan = lax.cond(check, lambda: stages.has_nan(*settings, *state)[0].array, lambda: jnp.zeros(count(settings), bool))
    return Carry(state, *(PerRun(part, -1) for part in (block, *total))), rows, nan


def row_of(rows: Array, index: Array) -> Array:
    """`rows[index]`, for an index known to be in range."""
    return lax.dynamic_index_in_dim(rows, index, keepdims=False, allow_negative_indices=False)


def with_row(rows: Array, index: Array, row: Array) -> Array:
    """`rows.at[index].set(row)`, for an index known to be in range."""
    return lax.dynamic_update_index_in_dim(rows, row, index, 0, allow_negative_indices=False)
