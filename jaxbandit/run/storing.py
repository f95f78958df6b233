"""Connecting one call to a store: identifying each case, and converting between run files and batches."""

import collections
import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np

from jaxbandit.backend import versions
from jaxbandit.engine import memory
from jaxbandit.run import provenance
from jaxbandit.run.batches import Batch, Group
from jaxbandit.run.grid import Case
from jaxbandit.run.records import FinalStates, Records
from jaxbandit.store import bundles, files
from jaxbandit.store.files import RunFile
from jaxbandit.store.folder import Identity, Store
from jaxbandit.support.digests import digest
from jaxbandit.typing import ArrayLike, PyTree


class Fingerprinter:
    """Identifies the cases of one call. It reads each array once."""

    def __init__(self) -> None:
        self._leaves: dict[int, tuple[object, str]] = {}  # holding the leaf keeps its id from being reused

    def identity(self, case: Case, group: Group) -> Identity:
        """The digests of `case`. Only `layout` depends on the other cases in the sweep."""
        program = group.traces.of(case.setup)  # the group's buffers may be larger
        if opaque := sorted(program.traced.opaque):
            raise ValueError(
                f"store cannot keep runs that use {opaque[0]}, because it could not detect a change in that code. "
                "Write all the code in JAX and let it compile, or run without a store."
            )
        software = versions.software(program.context)
        name = "-".join(re.sub(r"[^A-Za-z0-9]", "", type(part).__name__)[:40] for part in case.given)
        return Identity(
            subfolder=f"{name}-{self._settings(case.given)[:16]}",
            fingerprint=digest(software, program.digest, *map(self._leaf, jax.tree.leaves(case.setup))),
            layout=group.program.digest,
            software=software,
            prepared=self._settings(case.setup),
            metrics=list(case.setup.metrics),
            dims={name: list(named.dims) for name, named in program.measurements.items() if named.dims},
        )

    def _settings(self, tree: PyTree) -> str:
        leaves, structure = jax.tree.flatten(tree)
        return digest(re.sub(r" at 0x[0-9a-fA-F]+", "", repr(structure)), *map(self._leaf, leaves))

    def _leaf(self, leaf: ArrayLike) -> str:
        if id(leaf) not in self._leaves:
            array = np.asarray(leaf)
            self._leaves[id(leaf)] = leaf, digest(str(array.dtype), array)
        return self._leaves[id(leaf)][1]


class Stored:
    """The part of one call's work that a store already has.

    Attributes:
        done: For each case and seed, the round that the run has reached.
        notes: The reasons why some stored runs were not used.
    """

    def __init__(
        self, store: Store, cases: Sequence[Case], groups: Sequence[Group], seeds: np.ndarray, rounds: np.ndarray
    ) -> None:
        self._store, self._cases, self._seeds, self._rounds = store, cases, seeds, rounds
        self._groups, self._fingerprinter = groups, Fingerprinter()
        self._identities: dict[int, Identity] = {}  # of the cases that no bundle has
        self.done = np.zeros((len(cases), len(seeds)), np.int64)
        self.notes: list[str] = []
        self._widths: list[set[int]] = [set() for _ in cases]
        self._devices: list[set[tuple[str, str]]] = [set() for _ in cases]  # those that played the stored runs
        self._subfolders: dict[int, str] = {}
        self._sources = np.empty(self.done.shape, object)  # the file that each run resumes from
        self._described: dict[int, tuple[object, str]] = {}

    def widths(self, group: Group) -> set[int]:
        """The widths of the batches that played a group's stored runs."""
        return set().union(*(self._widths[case] for case in group.cases))

    def load(self, records: Records, finals: FinalStates | None) -> None:
        """Copy the stored runs into `records`, and the states of those that are finished into `finals`."""
        for group in self._groups:
            if self._is_bundled(group, records, finals):
                self._load_bundle(group, records, finals)
            for case in group.cases.tolist():
                if case not in self._subfolders:
                    self._identities[case] = self._fingerprinter.identity(self._cases[case], group)
                    self._subfolders[case] = self._identities[case].subfolder
        names = collections.defaultdict(list)
        for case in sorted(self._identities):
            for reason in self._load_case(case, records, finals):
                names[reason].append(self._cases[case].name)
        records.devices = [set(own) for own in self._devices]
        for reason, (first, *others) in names.items():
            more = f" and {len(others)} more" if others else ""
            self.notes.append(f"recomputing {first}{more}: {reason}")

    def _load_case(self, case: int, records: Records, finals: FinalStates | None) -> list[str]:
        """Load a case from its run files. Return the reasons why some were not used."""
        identity, horizon = self._identities[case], self._cases[case].horizon
        rounds = self._rounds[self._rounds <= horizon]
        found, reasons = self._store.find(identity, self._seeds, rounds, finals is not None)
        for path, runs, t, values, about in found:
            if finals and t == horizon:
                if (state := self._store.state(path, self._seeds[runs], identity.layout)) is None:
                    continue
                finals.put(np.full(len(runs), case), runs, state)
            own = files.selection(runs)
            records.put(case, own, slice(values["regret"].shape[1]), values)
            self.done[case, own], self._sources[case, own] = t, path
            self._widths[case].add(about["width"])
            self._devices[case].update(map(tuple, about["devices"]))
        return reasons

    def _is_bundled(self, group: Group, records: Records, finals: FinalStates | None) -> bool:
        """Whether the call's cases are many, and a group's are small."""
        size = sum(values[0].nbytes for values in records.values.values())
        if finals:
            size += len(self._seeds) * memory.size_of(group.program.state.learner)
        cases = len(group.cases)
        return len(self._cases) >= bundles.FEWEST_CASES and bundles.is_worthwhile(cases, cases * size)

    def _bundle_of(self, group: Group, with_state: bool) -> tuple[bundles.Bundle, list[str], np.ndarray]:
        """A group's bundle, the digest of each case's own settings, and the recorded rounds."""
        program, rounds = group.program, self._rounds[self._rounds <= group.horizon]
        shared = [column for column, own in zip(group.columns, group.per_run, strict=True) if not own]
        classes = sorted({type(part).__name__ for case in group.cases for part in self._cases[case].given})
        code = versions.software(program.context), program.digest, repr([classes, group.per_run, with_state])
        key = digest(*code, self._seeds, rounds, *shared)
        own = [np.ascontiguousarray(x).reshape(len(x), -1) for x in itertools.compress(group.columns, group.per_run)]
        rows = np.hstack([column.view(np.uint8) for column in own])
        return bundles.Bundle(self._store.folder, key), [digest(row.tobytes()) for row in rows], rounds

    def _load_bundle(self, group: Group, records: Records, finals: FinalStates | None) -> None:
        bundle, settings, rounds = self._bundle_of(group, finals is not None)
        entries, values, state = bundle.find(settings)
        cases = group.cases[list(entries)]
        records.put(files.selection(cases), slice(None), slice(len(rounds)), values)
        if finals:
            finals.put_cases(cases, state)
        self.done[cases] = group.horizon
        for case, entry in zip(cases.tolist(), entries.values(), strict=True):
            self._subfolders[case] = entry.subfolder
            self._widths[case].update(entry.widths)
            self._devices[case].update((platform, kind) for platform, kind in entry.devices)

    def bundle(self, records: Records, finals: FinalStates | None) -> None:
        """When all runs are finished, bundle the groups of which some case was not read from a bundle."""
        for group in self._groups:
            if self._is_bundled(group, records, finals) and any(case in self._identities for case in group.cases):
                bundle, settings, rounds = self._bundle_of(group, finals is not None)
                entries = [
                    bundles.Entry(own, self._subfolders[i], sorted(self._widths[i]), sorted(records.devices[i]))
                    for i, own in zip(group.cases, settings, strict=True)
                ]
                values = records.get(group, files.selection(group.cases), slice(None), len(rounds))
                bundle.replace(entries, self._seeds, rounds, values, finals.of_cases(group.cases) if finals else [])

    def state(self, batch: Batch) -> list[np.ndarray] | None:
        """The state that `batch` resumes from. None if the batch is new, or if one of its files was removed."""
        if batch.t == 0:
            return None
        sources = self._sources[batch.cases, batch.seeds]
        state: list[np.ndarray] = []
        path: Path
        for path in dict.fromkeys(sources):
            runs = sources == path
            part = self._store.state(path, self._seeds[batch.seeds[runs]], batch.group.program.digest)
            if part is None:
                return None
            state = state or [np.empty((len(sources), *leaf.shape[1:]), leaf.dtype) for leaf in part]
            for gathered, leaf in zip(state, part, strict=True):
                gathered[runs] = leaf
        return state

    def save(self, batch: Batch, t: int, records: Records, state: list[np.ndarray], used: set[tuple[str, str]]) -> None:
        """Save `batch` after round `t`, with one file per case. `used` names the devices that played it."""
        rounds, software = self._rounds[self._rounds <= t], provenance.software()
        for case in np.unique(batch.cases).tolist():
            runs = np.flatnonzero(batch.cases == case)
            (learner, env), metrics = self._cases[case].given, self._cases[case].setup.metrics
            config = {"env": env, "learners": {type(learner).__name__: learner}} | provenance.of_metrics(metrics)
            about = {
                "horizon": batch.group.horizon,
                "width": batch.width,
                "reacts": batch.group.reacts,
                "devices": sorted(used | self._devices[case] if batch.t else used),
                "config": provenance.describe(config, self._described) | software,
            }
            values = records.get(batch.group, case, batch.seeds[runs], len(rounds))
            run_file = RunFile(about, t, self._seeds[batch.seeds[runs]], rounds, values, [leaf[runs] for leaf in state])
            self._store.save(self._identities[case], run_file)
            self._widths[case].add(batch.width)
