"""Running cases on seeds, and gathering their records."""

from __future__ import annotations

import collections
import contextlib
import functools
import os
import sys
import threading
import time
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING

import jax
import numpy as np

from jaxbandit.backend import chunks, stopping
from jaxbandit.backend.devices import Hardware
from jaxbandit.cluster import workers
from jaxbandit.cluster.remote import Remote, checked_executor
from jaxbandit.engine import memory
from jaxbandit.results import ranking
from jaxbandit.run import arguments
from jaxbandit.run.batches import Batch, Group, groups_of, interleaved
from jaxbandit.run.diagnosis import explain, warn_of_unstopped
from jaxbandit.run.grid import Case
from jaxbandit.run.progress import progress_bar
from jaxbandit.run.records import FinalStates, Records
from jaxbandit.run.storing import Stored
from jaxbandit.store.folder import Store
from jaxbandit.support.warn import warn

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from distributed import Client

Folder = str | os.PathLike[str]

_CHECKPOINT_SECONDS = 5.0
_PLAY_PER_SAVE = 50  # if saving is slow, checkpoints become rarer, so that they take at most 2% of the time


def planned(cases: Sequence[Case], keys: Iterable[str] = ()) -> list[Group]:
    """Group and trace the `cases`. Invalid code and runs that cannot fit raise here, before anything is played.

    `keys` are the names of the result's other dimensions, which a metric or a diagnostic must not use.
    """
    groups = groups_of(cases)
    for group in groups:
        case = cases[group.cases[0]]
        group.program.check_memory(case.owners)
        names = {x for name, named in group.program.measurements.items() for x in (name, *named.dims)}
        if clash := next((key for key in keys if key in names), None):
            raise ValueError(
                f"the dimension or grid key {clash!r} is also a diagnostic, a metric or a dimension of one. Rename "
                f"the diagnostic, metric or dimension, or write the grid key as 'learner.{clash}' or 'env.{clash}'."
            )
        needs_iid = [name for name in case.setup.learner.iid_only if name in group.program.measurements]
        if needs_iid and not group.is_iid:
            warn(
                f"{type(case.given[0]).__name__}'s {' and '.join(map(repr, needs_iid))} holds only if rounds are "
                f"independent and identically distributed (i.i.d.), but those of {type(case.given[1]).__name__} "
                "depend on the round or on a state that changes. It is still recorded, but it gives no guarantee "
                "here."
            )
    return groups


class Runner:
    """Plays and stores the runs of one call. A call with several stages, such as `tune`, uses one runner for all."""

    def __init__(self, progress: bool | None = None, store: Folder | None = None, executor: object = None) -> None:
        self._progress = progress
        self._executor = None if executor is None else checked_executor(executor)
        self._store = None if store is None else Store(store)
        self._widths: dict[Hashable, int] = {}  # so that a later stage with fewer runs reuses a compilation
        self._counts = dict.fromkeys(("reused", "resumed", "simulated", "rounds_simulated"), 0)
        self._notes: list[str] = []

    @property
    def config(self) -> dict[str, object]:
        """How the store has been used so far, for `Result.config`."""
        return {"store": self._counts | {"notes": list(self._notes)}} if self._store else {}

    def execute(
        self,
        cases: Sequence[Case],
        groups: Sequence[Group],
        seeds: Sequence[int],
        rounds: Sequence[int],
        finals: FinalStates | None = None,
    ) -> Records:
        """Play each case on each seed, and record the `rounds` within its horizon. `groups` come from `planned`."""
        reacts = np.zeros((len(cases), 1, 1), bool)
        for group in groups:
            reacts[group.cases] = group.reacts
        records = self._execute(cases, groups, seeds, rounds, finals)
        warn_of_unstopped(cases, records, rounds)
        records.values |= ranking.reactions(records.values["regret"], reacts)
        return records

    def _execute(
        self,
        cases: Sequence[Case],
        groups: Sequence[Group],
        seeds: Sequence[int],
        rounds: Sequence[int],
        finals: FinalStates | None,
    ) -> Records:
        arguments.check_records(len(cases) * len(seeds), len(rounds))
        records = Records(groups, len(seeds), len(rounds))
        seed_array, stops = np.asarray(seeds, np.int64), np.asarray(rounds, np.int64)
        horizons = np.array([[case.horizon] for case in cases])
        stored = Stored(self._store, cases, groups, seed_array, stops) if self._store else None
        if stored:
            stored.load(records, finals)
            self._report(stored, horizons, any(group.program.state.stopped is not None for group in groups))
        done = stored.done if stored else np.zeros((len(cases), len(seeds)), np.int64)
        groups = [group for group in groups if done[group.cases].min() < group.horizon]
        if not groups:
            return records
        remote = None if self._executor is None else _remote(self._executor, groups, verify=stored is not None)
        # Groups that share a program use the width that suits the longest horizon.
        widths = {g: self._width(g, done[g.cases], stored, remote) for g in sorted(groups, key=lambda g: -g.horizon)}
        batches = interleaved([group.batches(seed_array, widths[group], done) for group in groups])
        counts: collections.deque[tuple[int, int]] = collections.deque()  # rounds played, and rounds that a stop saved

        def work(batch: Batch, device: jax.Device | None, stop: threading.Event) -> None:
            program, horizon = batch.group.program, batch.group.horizon
            state = stored.state(batch) if stored else None
            t, due = 0 if state is None else batch.t, time.monotonic() + _CHECKPOINT_SECONDS
            job = program, batch.settings, stops[stops <= horizon]
            left = (horizon - t) * len(batch.cases)
            with program.context.applied():
                try:
                    for chunk in remote.play(*job, t, state, stop) if remote else stopping.play(*job, device, t, state):
                        records.put(batch.cases, batch.seeds, chunk.points, chunk.values)
                        saved = functools.cache(chunk.state)
                        ends = batch.last_rounds(saved)
                        played = int((ends.clip(t, chunk.t) - t).sum())
                        before, left = left, int((ends - chunk.t).clip(0).sum())
                        counts.append((played, before - played - left))
                        t, ending, now = chunk.t, stop.is_set(), time.monotonic()
                        if finals and t == horizon:
                            finals.put(batch.cases, batch.seeds, saved())
                        if stored and (ending or t == horizon or now >= due):
                            stored.save(batch, t, records, saved())
                            due = now + max(_CHECKPOINT_SECONDS, _PLAY_PER_SAVE * (time.monotonic() - now))
                        if ending:
                            return
                except chunks.RunFailedError as failure:
                    run = min(failure.run, len(batch.cases) - 1)
                    raise explain(failure, cases[batch.cases[run]], seeds[batch.seeds[run]]) from None

        def tick() -> None:
            new = [counts.popleft() for _ in range(len(counts))]
            played, spared = (sum(pair[i] for pair in new) for i in (0, 1))
            self._counts["rounds_simulated"] += played
            bar.total -= spared
            bar.update(played)

        fitting = max(1, memory.budget() // max(group.program.peak_bytes for group in groups))
        with (
            remote.sharing() if remote else contextlib.nullcontext(),
            progress_bar(int((horizons - done).sum()), self._progress) as bar,
        ):
            workers.run_all(batches, [None] * remote.slots if remote else workers.devices()[:fitting], work, tick)
        return records

    def _width(self, group: Group, done: np.ndarray, stored: Stored | None, remote: Remote | None) -> int:
        """Choose the width that the call would have without a store, unless it only adds a few runs to stored ones.

        The width can change the last bit of a sum, so a call that resumes its own work must keep the same width.
        """
        where = (remote.workers, remote.hardware) if remote else (len(workers.devices()), Hardware.current())
        whole = self._widths.setdefault(group.shape, group.width(done.size, *where))
        left = int((done < group.horizon).sum())
        if stored is None or left == done.size:
            return whole
        used = set().union(*(stored.widths[case] for case in group.cases))
        return whole if whole in used else min(whole, group.width(left, *where))

    def _report(self, stored: Stored, horizons: np.ndarray, can_stop: bool) -> None:
        """Count the runs that the store already has, and print that before the work starts."""
        assert self._store is not None
        reused, new = int((stored.done == horizons).sum()), int((stored.done == 0).sum())
        counts = {"reused": reused, "resumed": stored.done.size - reused - new, "simulated": new}
        for name, count in counts.items():
            self._counts[name] += count
        self._notes += stored.notes
        if new < stored.done.size or stored.notes:
            summary = "{reused:,} runs reused, {resumed:,} resumed, {simulated:,} to simulate".format(**counts)
            if not can_stop:  # otherwise, the number of rounds to play is not known
                summary += f" ({stored.done.mean() / horizons.mean():.0%} of the rounds were stored)"
            print(f"{self._store.folder}: {summary}", *stored.notes, sep="\n  ", file=sys.stderr)


def _remote(executor: Executor | Client, groups: Sequence[Group], verify: bool) -> Remote:
    shared = [x for group in groups for x, own in zip(group.columns, group.per_run, strict=True) if not own]
    return Remote(executor, {group.program: group.structure for group in groups}, shared, verify)
