"""Telling the user about runs that went wrong or did not finish."""

import functools
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.backend import programs
from jaxbandit.backend.chunks import RunFailedError
from jaxbandit.engine import faults, rounds
from jaxbandit.engine.setup import Setup, as_arrays
from jaxbandit.metrics import SimpleRegret, StoppingTime
from jaxbandit.run.grid import Case
from jaxbandit.run.records import Records
from jaxbandit.support.warn import warn

_NON_FINITE = -1
_NO_BEST_ARM = (
    ". Either the learner's recommendation is invalid, or the problem has no single best arm: every action that plays "
    "one arm in all its entries has a regret above 0."
)
_UNFINISHED = {
    "stopped": "the stopping time is only a lower bound, and the recommended arm has no guarantee",
    "ended": "and their totals cover only a part of the problem",
}


def _first_failure(variable: str, setup: Setup, first: Array, last: Array) -> tuple[Array, Array]:
    """Find the first round, up to `last`, with a fault or a non-finite `variable`. Return the round and a code.

    `variable` is checked only from round `first` on.
    """

    def step(loop: tuple[Array, Array, rounds.RunState]) -> tuple[Array, Array, rounds.RunState]:
        t = loop[0] + 1
        state, outcome = rounds.play(setup, loop[2], t, rounds.draw(setup, t))

        def is_finite() -> Array:
            found = rounds.measure(setup, state, t).get(variable)
            return jnp.array(True) if found is None else jnp.isfinite(found.values).all()

        code = faults.with_state_fault(outcome.fault, state.learner)
        finite = lax.cond(t >= first, is_finite, lambda: jnp.array(True))
        return t, jnp.where((code == 0) & ~finite, _NON_FINITE, code), state

    start = jnp.int32(0), jnp.int32(0), rounds.start(setup)
    return lax.while_loop(lambda loop: (loop[0] < last) & (loop[1] == 0), step, start)[:2]


def explain(failure: RunFailedError, case: Case, seed: int) -> ValueError:
    """Replay the run of `case` on `seed` that failed, and build an error that names the round and the cause."""
    args = as_arrays(case.setup._replace(seed=seed)), np.int32(failure.first), np.int32(failure.last)
    replay = programs.compiled(functools.partial(_first_failure, failure.variable), *args, owners=case.owners)
    t, code = map(int, replay(*args))
    if code > 0:
        return faults.explained(case.name, seed, f"round {t} (of rounds 1 to {failure.last} played)", code)
    hint = _NO_BEST_ARM if isinstance(case.setup.metrics.get(failure.variable), SimpleRegret) else ""
    return ValueError(
        f"learner {case.name}, seed {seed}, rounds {failure.first} to {failure.last}: "
        f"{failure.variable!r} became non-finite{f', first in round {t}' if code else ''}{hint}"
    )


def warn_of_unstopped(cases: Sequence[Case], records: Records, rounds: Sequence[int]) -> None:
    """Warn if a run reached the horizon, although its learner or its environment was meant to end it."""
    found: dict[str, list[str]] = {"stopped": [], "ended": []}
    for index, case in enumerate(cases):
        last = np.searchsorted(rounds, case.horizon, side="right") - 1
        stops = isinstance(case.setup.metrics.get("stopping_time"), StoppingTime)
        names = [name for name, expected in (("stopped", stops), ("ended", case.setup.env.can_stop)) if expected]
        over = [records.values[name][index, :, last] == 1 for name in names]
        for place, name in enumerate(names):
            if left := int((~np.any(over[: place + 1], axis=0)).sum()):
                runs = f"{left:,} of the {len(over[0]):,} runs of {case.name}"
                found[name].append(f"{runs} had not {name} by round {case.horizon:,}")
    for name, each in found.items():
        if each:
            more = f". In all, this happened for {len(each)} learners or grid points" if len(each) > 1 else ""
            warn(
                f"{each[0]}{more}. For those runs, {name!r} is 0, {_UNFINISHED[name]}. Use a longer horizon: it costs "
                "only the rounds that are played."
            )
