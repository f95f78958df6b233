"""Trains a learner on the rows of a log, in a compiled loop."""

import dataclasses
from typing import NamedTuple

import jax
import numpy as np
from jax import Array, lax

from jaxbandit.agent import matching, off_policy, preparing
from jaxbandit.agent.host_loop import Chunk, HostLoop
from jaxbandit.agent.labels import Contexts, Labels
from jaxbandit.agent.record import Problem, Record
from jaxbandit.agent.steps import Steps
from jaxbandit.core import checks
from jaxbandit.data import Log, requirements, seen
from jaxbandit.engine import faults, identification, keys, loop, rounds
from jaxbandit.engine.ensemble import accepted_rewards
from jaxbandit.engine.runs import PerRun
from jaxbandit.engine.setup import as_arrays
from jaxbandit.protocols import Learner, Observation, Spec
from jaxbandit.support.warn import warn
from jaxbandit.typing import State

# One call of the loop takes this many rows, or fewer if their features would be more than this many numbers.
_CHUNK_ROWS, _CHUNK_VALUES = 2**15, 2**20


class _Rows(NamedTuple):
    action: Array
    reward: Array
    propensity: Array
    context: Array | None
    features: Array | None


_Carry = tuple[Array, State, Array]  # the number of rows used, the learner's state, and whether it has stopped


def _advance(
    learner: Learner, spec: Spec, seed: Array, t: Array, state: State, chunk: Chunk
) -> tuple[State, tuple[Array, Array], Array]:
    """Learn from a chunk of a log that follows round `t`. The output is the rows used, and whether it stopped."""

    def learn(carry: _Carry) -> _Carry:
        done, state, stopped = carry
        row, now = jax.tree.map(lambda column: loop.row_of(column, done), chunk.rows), t + chunk.start + done + 1
        obs = Observation(now, row.context, row.features)
        noise = rounds.learner_noise(learner, spec, seed, now, keys.for_row(now))
        state = rounds.learn(learner, state, off_policy.as_logged(learner, spec, state, obs, noise, *row[:3]))
        if identification.can_stop(learner):
            stopped = identification.should_stop(learner, spec, state, now)
        return done + 1, state, stopped

    done, state, stopped = lax.while_loop(
        lambda carry: (carry[0] < chunk.count) & ~carry[2], learn, (np.int32(0), state, np.False_)
    )
    return state, (done, stopped), faults.with_state_fault(np.int32(0), state)


def _new(log: Log, learner: Learner, horizon: int | None, seed: int) -> Record:
    """An agent for the whole log that `log` was split from, so that it knows the contexts of the other part too."""
    spec = matching.spec_of(log._whole, learner)
    (low, high), (least, greatest) = accepted_rewards(learner, spec), spec.rewards
    if spec.rewards != (0, 1) and low <= least and greatest <= high:
        spec = dataclasses.replace(spec, rewards=(low, high))  # a later reward may be larger than any logged
    if horizon is not None and checks.integer("horizon", horizon) < len(log):
        raise ValueError(
            f"horizon must be at least the log's {len(log):,} rows, got {horizon}; to train on fewer, use log.split"
        )
    contexts = Contexts.of(log._whole) if spec.contexts else None
    labels = Labels(log.arms, log.preprocessing if spec.features else None, contexts)
    untuned = horizon is None and preparing.needs_horizon(learner, spec)
    record = preparing.new_record(learner, spec, seed, len(log) if untuned else horizon, labels)
    copies = (spec.contexts or 1) if learner.reads == "nothing" else 1
    if copies > 1 and len(log) < matching.ROWS_PER_CELL * copies * spec.arms:
        name = type(learner).__name__
        warn(
            f"learner {name} runs a copy for each of the log's {copies:,} contexts, and {len(log):,} rows are too few "
            f"for them to learn about {spec.arms} arms. Use learners.IgnoreContext({name}()) to run a single copy, "
            "or use a learner that reads features, or fewer contexts."
        )
    return Steps.of(record).started(record)._replace(untuned=untuned)


def _going_on(log: Log, record: Record, horizon: int | None, seed: int | None) -> Record:
    if (horizon is not None and not record.untuned) or seed not in (None, record.seed):
        raise ValueError("learner is an Agent, which has its own horizon and seed. Do not pass horizon= or seed=.")
    record.check_running(", so it cannot learn any more")
    if count := seen.count(record.seen, log):
        warn(f"the agent has already learnt from {count:,} of these {len(log):,} rows, which now count twice")
    end = record.t + len(log) if horizon is None else checks.integer("horizon", horizon, record.t + len(log))
    record = preparing.extended(record._replace(labels=matching.labels(log, record, "the agent")), end - record.t)
    if horizon not in (None, record.horizon):
        raise ValueError(f"the state of {record.given!r} depends on its horizon. Train a new agent with horizon=.")
    return record._replace(untuned=record.untuned and horizon is None)


def _rows(log: Log, record: Record) -> _Rows:
    """The log's columns as the agent takes them, if they suit its spec."""
    log, spec = matching.with_arms(log, record, "the agent"), record.spec
    context, features = matching.side_information(log, record, "the agent")
    rewards, (low, high) = as_arrays((log.rewards, tuple(map(float, spec.rewards))))
    if (outside := (rewards < low) | (rewards > high)).any():
        row = outside.argmax()
        raise ValueError(
            f"row {row + 1} has the reward {log.rewards[row]:g}, but the agent takes rewards in [{low:g}, {high:g}]"
        )
    if spec.boolean and features is not None and (outside := ((features != 0) & (features != 1)).any(axis=1)).any():
        raise ValueError(f"row {outside.argmax() + 1} has a feature other than 0 or 1, but the spec has boolean=True")
    propensities = np.broadcast_to(np.nan, len(log)) if log.propensities is None else log.propensities
    return _Rows(log.actions, rewards, propensities, context, features)


def _check_learner(log: Log, record: Record, steps: Steps) -> None:
    """Refuse a learner that needs what the log lacks."""
    args, name = (*steps.fixed, record.state, steps.feedback_shapes().obs), type(record.given).__name__
    if log.propensities is None and off_policy.uses_propensities(*args):
        requirements.propensities(log, f"learner {name}")
    if off_policy.memo_may_mismatch(*args):
        warn(
            f"learner {name} keeps a memo, and will get the memo of its own choice instead of the logged action. If "
            "the memo depends on the action, return the result of sampling.argmax or sampling.categorical unchanged "
            "as the action, so that the logged action can replace it."
        )


def _fed(record: Record, steps: Steps, rows: _Rows, order: np.ndarray) -> Record:
    """`record` after it has learnt from the rows in `order`, until it stops."""

    def padded(positions: np.ndarray) -> _Rows:
        return as_arrays(jax.tree.map(lambda column: column[order[positions]], rows))

    length = max(1, min(_CHUNK_ROWS, _CHUNK_VALUES // (record.spec.features or 1)))
    # As a batch of one run, the loop gets the engine's rules for tables and for small matrices.
    state, t = jax.tree.map(lambda x: PerRun(x[None]), jax.device_get(record.state)), record.t
    chunks = HostLoop(_advance, length, record.name, {"learner": record.given}).run(
        (*steps.fixed, np.int32(t)), state, len(order), record.seed, lambda i: f"row {order[i] + 1} of the log", padded
    )
    for state, (done, stopped), _ in chunks:  # noqa: B007
        t += done.item()
        if stopped.item():
            break
    state = jax.device_put(jax.tree.map(lambda x: x[0], jax.device_get(state)))
    return record._replace(state=state, t=t, stopped=stopped.item())


def trained(log: Log, start: Learner | Record, horizon: int | None, seed: int | None) -> Record:
    """`jaxbandit.train`, for a log."""
    if isinstance(start, Record):
        start = _going_on(log, start, horizon, seed)
    else:
        start = _new(log, start, horizon, 0 if seed is None else seed)
    order, steps = log._order, Steps.of(start)
    with jax.enable_x64(start.x64):
        rows = _rows(log, start)
        _check_learner(log, start, steps)
        record = _fed(start, steps, rows, order)
    problem = log._origin.problem if isinstance(log._origin.problem, Problem) else record.problem
    return record._replace(seen=(*record.seen, seen.Seen.of(log, order[: record.t - start.t])), problem=problem)
