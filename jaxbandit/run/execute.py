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

from jaxbandit.backend import chunks, devices, stopping
from jaxbandit.cluster import workers
from jaxbandit.cluster.remote import Remote, checked_executor
from jaxbandit.engine import memory
from jaxbandit.results import configs, ranking
from jaxbandit.run import arguments
from jaxbandit.run.batches import Batch, Group, groups_of, interleaved
from jaxbandit.run.diagnosis import explain, warn_of_unstopped
from jaxbandit.run.grid import Case
from jaxbandit.run.places import Places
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
        self._widths: dict[Hashable, int] = {}
        self._counts = dict.fromkeys(("reused", "resumed", "simulated", "rounds_simulated"), 0)
        self._notes: list[str] = []
        self._devices: dict[str, object] = {}

    @property
    def config(self) -> dict[str, object]:
        """How the store has been used so far, and which devices played the last stage, for `Result.config`."""
        return self._devices | ({"store": self._counts | {"notes": list(self._notes)}} if self._store else {})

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
        arguments.check_records(len(cases) * len(seeds), len(rounds))
        records = Records(groups, len(seeds), len(rounds))
        seed_array, stops = np.asarray(seeds, np.int64), np.asarray(rounds, np.int64)
        stored = Stored(self._store, cases, groups, seed_array, stops) if self._store else None
        if stored:
            stored.load(records, finals)
            self._report(stored, cases, any(group.program.state.stopped is not None for group in groups))
        self._play(cases, groups, seed_array, stops, records, finals, stored)
        if stored:
            stored.bundle(records, finals)
        self._devices = configs.of_devices(zip((case.name for case in cases), records.devices, strict=True))
        warn_of_unstopped(cases, records, rounds)
        records.values |= ranking.reactions(records.values["regret"], reacts)
        return records

    def _play(
        self,
        cases: Sequence[Case],
        groups: Sequence[Group],
        seeds: np.ndarray,
        stops: np.ndarray,
        records: Records,
        finals: FinalStates | None,
        stored: Stored | None,
    ) -> None:
        done = stored.done if stored else np.zeros((len(cases), len(seeds)), np.int64)
        groups = [group for group in groups if done[group.cases].min() < group.horizon]
        if not groups:
            return
        remote = None if self._executor is None else _remote(self._executor, groups, verify=stored is not None)
        places, place_of, queues = Places(remote, self._widths), {}, {}
        # Groups that share a program use the width that suits the longest horizon.
        for group in sorted(groups, key=lambda group: -group.horizon):
            own, used = done[group.cases], stored.widths(group) if stored else ()
            place_of[group], width = places.choose(group, own.size, int((own < group.horizon).sum()), used)
            queues[group] = group.batches(seeds, width, done)
        counts: collections.deque[tuple[int, int]] = collections.deque()  # rounds played, and rounds that a stop saved

        def work(batch: Batch, device: jax.Device | None, stop: threading.Event) -> None:
            program, horizon = batch.group.program, batch.group.horizon
            state = stored.state(batch) if stored else None
            t, due = 0 if state is None else batch.t, time.monotonic() + _CHECKPOINT_SECONDS
            job = program, batch.settings, stops[stops <= horizon]
            left = (horizon - t) * len(batch.cases)
            used = set() if device is None else {devices.name_of(device)}
            with program.context.applied():
                try:
                    for chunk in (
                        remote.play(*job, t, state, place_of[batch.group].wide, used, stop)
                        if remote
                        else stopping.play(*job, device, t, state)
                    ):
                        records.put(batch.cases, batch.seeds, chunk.points, chunk.values)
                        saved = functools.cache(chunk.state)
                        ends = batch.last_rounds(saved)
                        played = int((ends.clip(t, chunk.t) - t).sum())
                        before, left = left, int((ends - chunk.t).clip(0).sum())
                        counts.append((played, before - played - left))
                        t, ending, now = chunk.t, stop.is_set(), time.monotonic()
                        if finals and t == horizon:
                            finals.put(batch.cases, batch.seeds, saved())
                        if t == horizon:
                            records.played_on(batch.cases, used)
                        if stored and (ending or t == horizon or now >= due):
                            stored.save(batch, t, records, saved(), used)
                            due = now + max(_CHECKPOINT_SECONDS, _PLAY_PER_SAVE * (time.monotonic() - now))
                        if ending:
                            return
                except chunks.RunFailedError as failure:
                    run = min(failure.run, len(batch.cases) - 1)
                    raise explain(failure, cases[batch.cases[run]], int(seeds[batch.seeds[run]])) from None

        def tick() -> None:
            new = [counts.popleft() for _ in range(len(counts))]
            played, spared = (sum(pair[i] for pair in new) for i in (0, 1))
            self._counts["rounds_simulated"] += played
            bar.total -= spared
            bar.update(played)

        fitting = max(1, memory.budget() // max(group.program.peak_bytes for group in groups))
        total = sum(int((group.horizon - done[group.cases]).sum()) for group in groups)
        with remote.sharing() if remote else contextlib.nullcontext(), progress_bar(total, self._progress) as bar:
            for place in dict.fromkeys(place_of.values()):
                batches = interleaved([queues[group] for group in groups if place_of[group] == place])
                workers.run_all(batches, place.slots if remote else place.slots[:fitting], work, tick)

    def _report(self, stored: Stored, cases: Sequence[Case], can_stop: bool) -> None:
        """Count the runs that the store already has, and print that before the work starts."""
        horizons = np.array([[case.horizon] for case in cases])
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
