"""The probabilities of a trained agent in each row of a log."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.agent import matching, monte_carlo
from jaxbandit.agent.agent import Agent
from jaxbandit.agent.host_loop import Chunk, HostLoop
from jaxbandit.agent.record import Record
from jaxbandit.data import Log, seen
from jaxbandit.engine import keys, memory, rounds
from jaxbandit.engine.runs import PerRun
from jaxbandit.engine.setup import as_array, as_arrays
from jaxbandit.offline.pooling import Pools
from jaxbandit.protocols import Feedback, Learner, Observation, Spec
from jaxbandit.support.warn import warn
from jaxbandit.typing import PyTree, State

_ROWS_AT_ONCE = 1024


def probabilities(
    log: Log, target: object, seed: int, draws: int | None, owner: str
) -> tuple[Log, np.ndarray, np.ndarray | None] | None:
    """Return the log with the agent's arms, and the result of `_decisions`. None if `target` is no `Agent`."""
    if isinstance(target, Learner):
        raise TypeError(
            f"{owner} must be a fixed policy, but {target!r} is an untrained learner. Pass the Agent that "
            "jaxbandit.train returns, or use offline.replay to let it learn from the log."
        )
    if not isinstance(target, Agent):
        return None
    matched = matching.with_arms(log, record := target.record, owner)
    with jax.enable_x64(record.x64):
        table, noise = _decisions(matched, record, seed, draws, owner)
    if count := seen.count(record.seen, log):
        warn(
            f"{owner} was trained on {count:,} of these {len(log):,} rows, so it has fitted their noise and its "
            "estimates are likely too high. Train on one part of log.split(), and evaluate on the other."
        )
    return matched, table, noise


def _decide(
    learner: Learner, spec: Spec, state: State, t: Array, seed: Array, carry: None, chunk: Chunk
) -> tuple[None, Array, Array]:
    """The probabilities in one row. The rows of the chunk are the runs of a batch."""
    position, row, draws, *shown = chunk.rows
    obs = Observation(t, *shown)

    def once() -> tuple[Feedback, Array]:
        return rounds.decide(
            learner, spec, state, obs, rounds.learner_noise(learner, spec, seed, t, keys.for_row(t + row))
        )

    if draws is not None and jax.eval_shape(once)[0].probabilities is None:
        key = keys.round_key(seed, keys.LEARNER, keys.for_row(t + row))
        counts, fault = monte_carlo.count(learner, spec, state, obs, key, draws, at_once=1)
        shares = counts.astype(float) / draws.astype(float)
    else:
        move, fault = once()
        shares = jax.nn.one_hot(move.action, spec.arms) if move.probabilities is None else move.probabilities
    return None, shares, jnp.where(position < chunk.start + chunk.count, fault, 0)


def _decisions(
    log: Log, record: Record, seed: int, draws: int | None, owner: str
) -> tuple[np.ndarray, np.ndarray | None]:
    """The agent's current probabilities in each row, and the terms of any error that rows share.

    Without a closed form, the probabilities are the shares of one action, or of at least `draws` actions.
    """
    spec = record.spec
    job = f"a table of {len(log):,} rows and {spec.arms:,} arms"
    memory.check(8 * len(log) * spec.arms, job, f"Evaluate {owner} on a log with fewer rows.")
    shown, order = matching.side_information(log, record, owner), np.arange(len(log))
    pools = each = None
    if draws is not None:
        pools = Pools.of(log, *shown)
        each = pools.draws(draws)
        order = np.argsort(each, kind="stable")  # a batch waits for the row with most draws

    def rows(positions: np.ndarray) -> PyTree:
        columns = positions, order[positions], *jax.tree.map(lambda column: column[order[positions]], (each, *shown))
        return jax.tree.map(lambda column: PerRun(as_array(column)), columns)

    fixed = jax.device_put((as_arrays(record.learner), spec, record.state, np.int32(record.t + 1), np.int32(seed)))
    loop = HostLoop(_decide, _ROWS_AT_ONCE, f"{record.name} of {owner}", {owner: record.given})
    table, done = np.zeros((len(log), spec.arms)), 0
    for _, shares, count in loop.run(fixed, None, len(log), seed, lambda i: f"row {order[i] + 1} of the log", rows):
        table[order[done : done + count]] = np.asarray(shares)[:count]
        done += count
    return table, None if pools is None else pools.share(table)
