"""Changes the settings of a trained agent's learner, if what it has learnt keeps its meaning."""

from collections.abc import Iterator
from typing import TypeVar

import jax
import numpy as np

from jaxbandit.agent import preparing, states
from jaxbandit.agent.record import Record
from jaxbandit.agent.steps import Steps
from jaxbandit.core.component import Component, settings
from jaxbandit.engine import identification, rounds, shares
from jaxbandit.engine.adapting import Wrapper
from jaxbandit.engine.one_arm import OneArm
from jaxbandit.engine.setup import checked_learner
from jaxbandit.protocols import Learner

C = TypeVar("C", bound=Component)


def _classes(learner: Learner) -> Iterator[type]:
    yield type(learner)
    if isinstance(learner, Wrapper | OneArm):
        yield from _classes(learner.learner)


def _as_given(new: C, running: Component, given: Component) -> C:
    """`new` without the wrappers and the defaults that it took from `running`, which is `given` as it runs.

    Those defaults must stay open, so that they can still follow the horizon.
    """
    if type(running) is not type(given) and isinstance(running, Wrapper | OneArm):
        return _as_given(vars(new)["learner"] if type(new) is type(running) else new, running.learner, given)
    if not type(new) is type(running) is type(given):
        return new
    restored = {}
    for name, value in settings(new).items():
        now, own = getattr(running, name), getattr(given, name)
        if all(isinstance(part, Component) for part in (value, now, own)):
            restored[name] = _as_given(value, now, own)
        elif own is None and np.array_equal(value, now):
            restored[name] = None
    return new.replace(**restored)


def _obstacle(record: Record, changed: Record) -> str | None:
    """Why the state of `record` would have another meaning in `changed`, or None."""
    if identification.can_stop(record.learner):
        return "its rule for stopping must hold from the first round on"
    if whole := shares.changed_whole_numbers(record.learner, changed.learner):
        return f"a whole number such as {whole[0].rpartition('.')[2]} is part of what it has learnt"
    old, new = Steps.of(record), Steps.of(changed)
    before, after = (states.to_arrays(each.call(rounds.first_state)) for each in (old, new))
    same_start = before.keys() == after.keys() and all(np.array_equal(before[name], after[name]) for name in before)
    if not same_start or (record.waiting and old.feedback_shapes() != new.feedback_shapes()):
        return "the new learner starts from another state"
    return None


def with_learner(record: Record, learner: Learner) -> Record:
    """`record` with the settings of `learner`."""
    with jax.enable_x64(record.x64):
        given = _as_given(checked_learner(learner), record.learner, record.given)
        ready = preparing.adapted(given, record.spec, record.horizon)
    if list(_classes(ready)) != list(_classes(record.learner)):
        raise TypeError(f"learner must be {record.given!r} with other settings, got {learner!r}. Train a new agent.")
    untuned = record.untuned and preparing.needs_horizon(given, record.spec)
    changed = record._replace(given=given, learner=ready, untuned=untuned, backlog=record.spec.backlog)
    if cause := _obstacle(record, changed):
        raise ValueError(f"{record.given!r} cannot become {given!r}, because {cause}. Train a new agent.")
    return preparing.with_backlog(changed, len(changed.waiting))
