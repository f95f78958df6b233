"""Opening an agent file of format 1.

A file holds `None` for a default that depends on the problem. Some of those defaults were computed differently for
format 1, and the saved state fits only the values of that time. So they are written into the learner as settings.
"""

import dataclasses
from typing import TypeVar

import numpy as np

from jaxbandit import learners
from jaxbandit.core.component import Component, settings
from jaxbandit.engine.adapting import adapt
from jaxbandit.learners.changing import _separate_arms as separate_arms
from jaxbandit.learners.changing import discounted, sliding_window
from jaxbandit.protocols import Interaction, Learner, Spec
from jaxbandit.sampling.arms import NO_ARM
from jaxbandit.support.warn import warn

C = TypeVar("C", bound=Component)

_ANY_HORIZON = 10**6  # for an agent without one, whose settings do not depend on it


def as_saved(learner: Learner, spec: Spec, horizon: int | None) -> Learner:
    """`learner` with the settings that it had when the file was written."""
    if spec.contexts is not None and learner.reads == "nothing":
        return _copy_as_saved(learner, spec, horizon)
    if isinstance(learner, learners.PerContext):
        return learner.replace(learner=_copy_as_saved(learner.learner, spec, horizon))
    if isinstance(learner, learners.Wrapper):
        learner = learner.replace(learner=as_saved(learner.learner, learner.inner_spec(spec), horizon))
    rounds = horizon or _ANY_HORIZON
    # A window and a discount did not depend on the number of arms.
    if isinstance(learner, learners.SlidingWindow | learners.SlidingWindowUCB) and learner.window is None:
        return learner.replace(window=sliding_window.default_window(1, rounds))
    if isinstance(learner, learners.Discounted | learners.DiscountedUCB) and learner.discount is None:
        return learner.replace(discount=discounted.default_discount(1, rounds))
    if isinstance(learner, learners.Restarting) and learner.per_arm:
        return _restartable(learner, dataclasses.replace(spec, interaction=Interaction()), rounds)
    return learner


def _copy_as_saved(learner: Learner, spec: Spec, horizon: int | None) -> Learner:
    """Each context's copy was tuned to the whole horizon."""
    alone = learners.IgnoreContext(learner).inner_spec(spec)
    alone = alone if learner.interaction else dataclasses.replace(alone, interaction=Interaction())
    learner = as_saved(learner, alone, horizon)
    return learner if horizon is None else _filled(learner, learner.prepare(alone, horizon))


def _filled(given: C, ready: Component) -> C:
    """`given`, with the value from `ready` for each setting that is `None`."""
    if type(given) is not type(ready):
        return given
    changes = {
        name: getattr(ready, name) if value is None else _filled(value, getattr(ready, name))
        for name, value in settings(given).items()
        if value is None or isinstance(value, Component)
    }
    return given.replace(**changes)


def _restartable(learner: learners.Restarting, spec: Spec, horizon: int) -> Learner:
    """`per_arm=True` was accepted for learners that cannot restart one arm. Both kinds of restart have one state."""
    if separate_arms.obstacle(adapt(learner.learner, spec, horizon), spec) is None:
        return learner
    warn(f"{type(learner.learner).__name__} cannot restart one arm alone, so this agent carries on with per_arm=False")
    return learner.replace(per_arm=False, arm_clocks=False)


def with_counters(arrays: dict[str, np.ndarray], learner: Learner) -> dict[str, np.ndarray]:
    """The saved `arrays` of `learner`'s state, with those of a sliding window in today's form.

    Its ring used only `window + 1` slots, and its other counters followed from `seen`.
    """
    windowed = learners.SlidingWindow | learners.SlidingWindowUCB
    while not isinstance(learner, windowed) and hasattr(learner, "learner"):
        learner = learner.learner
    if not isinstance(learner, windowed) or (window := learner.window) is None:
        return arrays
    path = next(name for name in arrays if name.endswith(".lap.pulls")).removesuffix("lap.pulls")
    seen, old = arrays[f"{path}seen"], arrays[f"{path}ring"]
    ring = np.full_like(old, NO_ARM)
    for copy in np.ndindex(seen.shape):
        kept = np.arange(max(int(seen[copy]) - window - 1, 0), int(seen[copy]))
        ring[copy][kept % old.shape[-2]] = old[copy][kept % (window + 1)]
    new = {"ring": ring, "dropped": np.maximum(seen - window, 0), "lap_start": seen - seen % window}
    return arrays | {path + name: np.asarray(array) for name, array in new.items()}
