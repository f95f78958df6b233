"""Prepares an agent's learner for its problem."""

import dataclasses

import jax
import numpy as np

from jaxbandit.agent.labels import Labels
from jaxbandit.agent.record import Record
from jaxbandit.core import checks
from jaxbandit.engine import rounds, shares
from jaxbandit.engine.adapting import IgnoreContext, adapt
from jaxbandit.engine.mistakes import user_errors
from jaxbandit.engine.needs import INPUTS
from jaxbandit.engine.nesting import announces, check_wrappers
from jaxbandit.engine.setup import MAX_HORIZON, as_arrays, checked_horizon
from jaxbandit.protocols import Environment, Learner, Spec

# If no horizon is given, the prepared learner must be the same for both of these horizons.
_TRIAL_HORIZONS = (10**6, 2 * 10**6)


def inputs(learner: Learner) -> set[str]:
    """Which of `"context"` and `"features"` can affect `learner`, if the problem has them."""
    reads = checks.choice(f"{type(learner).__name__}.reads", learner.reads, INPUTS)
    return set() if type(learner) is IgnoreContext else INPUTS[reads]


def _for_any_horizon(learner: Learner, spec: Spec) -> Learner | None:
    with user_errors():
        one, other = (adapt(learner, spec, horizon) for horizon in _TRIAL_HORIZONS)
    return one if one == other else None


def needs_horizon(learner: Learner, spec: Spec) -> bool:
    """Whether a setting of `learner` depends on the horizon."""
    return _for_any_horizon(learner, spec) is None


def adapted(learner: Learner, spec: Spec, horizon: int | None) -> Learner:
    """`learner` in the form in which it runs."""
    if horizon is not None:
        with user_errors():
            return adapt(learner, spec, horizon)
    if (ready := _for_any_horizon(learner, spec)) is None:
        raise ValueError(f"{learner!r} has a setting that depends on the horizon; pass horizon=, or set it")
    return ready


def knowing(env: Environment, spec: Spec, seed: int) -> Spec:
    """`spec` with what `env` announces to a run on `seed`."""
    if not announces(env):
        return spec
    check_wrappers(env)
    with user_errors():
        ready = jax.device_put(as_arrays(env))
        return rounds.announced(ready, spec, rounds.first_env_state(ready, checks.integer("seed", seed, 0)))


def new_record(learner: Learner, spec: Spec, seed: int, horizon: int | None, labels: Labels) -> Record:
    """The record of an agent before its first round. The caller adds the state."""
    seed, horizon = checks.integer("seed", seed, 0), None if horizon is None else checked_horizon(horizon)
    pulls = np.zeros(checks.integer("spec.arms", spec.arms), np.int64)
    x64 = bool(jax.config.jax_enable_x64)
    return Record(learner, adapted(learner, spec, horizon), spec, seed, horizon, x64, labels, pulls, spec.backlog)


def with_backlog(record: Record, waiting: int) -> Record:
    """`record`, if its learner accepts that so many rounds are `waiting`. The spec may have declared fewer."""
    if waiting <= record.backlog:
        return record
    backlog = 2 * waiting
    adapted(record.given, dataclasses.replace(record.spec, backlog=backlog), record.horizon)
    return record._replace(backlog=backlog)


def tuned_for(learner: Learner, spec: Spec, horizon: int | None, end: int) -> tuple[Learner, int | None]:
    """`learner` as it runs until round `end`, and its horizon. That grows to `end`, unless the state depends on it."""
    ready = adapt(learner, spec, horizon or end)
    if horizon is not None and horizon < end and shares.only_rates_differ(ready, longer := adapt(learner, spec, end)):
        return longer, end
    return ready, horizon


def extended(record: Record, more: int) -> Record:
    """`record`, tuned for some `more` rounds."""
    end = checks.integer("the agent's rounds plus the new ones", record.t + more, high=MAX_HORIZON)
    with user_errors():
        learner, horizon = tuned_for(record.given, record.spec, record.horizon, end)
    return record._replace(learner=learner, horizon=horizon)
