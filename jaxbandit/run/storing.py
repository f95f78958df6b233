"""Connecting one call to a store: identifying each case, and converting between run files and batches."""

import collections
import functools
import re
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np

from jaxbandit.backend import versions
from jaxbandit.run import provenance
from jaxbandit.run.batches import Batch, Group
from jaxbandit.run.grid import Case
from jaxbandit.run.records import FinalStates, Records
from jaxbandit.store.files import RunFile
from jaxbandit.store.folder import Identity, Store
from jaxbandit.support.digests import digest
from jaxbandit.typing import ArrayLike, PyTree


class Fingerprinter:
    """Identifies the cases of one call. It reads each array once."""

    def __init__(self) -> None:
        self._leaves: dict[int, tuple[object, str]] = {}  # holding the leaf keeps its id from being reused
        self._describe = functools.partial(provenance.describe, known={})

    def identity(self, case: Case, group: Group) -> Identity:
        """The digests of `case`. Only `layout` depends on the other cases in the sweep."""
        program, (learner, env) = group.traces.of(case.setup), case.given  # the group's buffers may be larger
        if opaque := sorted(program.traced.opaque):
            raise ValueError(
                f"store cannot keep runs that use {opaque[0]}, because it could not detect a change in that code. "
                "Write all the code in JAX and let it compile, or run without a store."
            )
        software = versions.software(program.context)
        name = "-".join(re.sub(r"[^A-Za-z0-9]", "", type(part).__name__)[:40] for part in case.given)
        config = {"env": env, "learners": {type(learner).__name__: learner}}
        return Identity(
            subfolder=f"{name}-{self._settings(case.given)[:16]}",
            fingerprint=digest(software, program.digest, *map(self._leaf, jax.tree.leaves(case.setup))),
            layout=group.program.digest,
            software=software,
            prepared=self._settings(case.setup),
            metrics=list(case.setup.metrics),
            dims={name: list(named.dims) for name, named in program.measurements.items() if named.dims},
            config=self._describe(config | provenance.of_metrics(case.setup.metrics)) | provenance.software(),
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
        widths: For each case, the widths of the batches that played its stored runs.
        notes: The reasons why some stored runs were not used.
    """

    def __init__(
        self, store: Store, cases: Sequence[Case], groups: Sequence[Group], seeds: np.ndarray, rounds: np.ndarray
    ) -> None:
        self._store, self._cases, self._seeds, self._rounds = store, cases, seeds, rounds
        identify = Fingerprinter().identity
        self._identities = {int(case): identify(cases[case], group) for group in groups for case in group.cases}
        self.done = np.zeros((len(cases), len(seeds)), np.int64)
        self.widths: list[set[int]] = [set() for _ in cases]
        self.notes: list[str] = []
        self._sources = np.empty(self.done.shape, object)  # the file that each run resumes from

    def load(self, records: Records, finals: FinalStates | None) -> None:
        """Copy the stored runs into `records`, and the states of those that are finished into `finals`."""
        names = collections.defaultdict(list)
        for index, case in enumerate(self._cases):
            identity, rounds = self._identities[index], self._rounds[self._rounds <= case.horizon]
            found, reasons = self._store.find(identity, self._seeds, rounds, finals is not None)
            for path, runs, t, values, width in found:
                if finals and t == case.horizon:
                    if (state := self._store.state(path, self._seeds[runs], identity.layout)) is None:
                        continue
                    finals.put(np.full(len(runs), index), runs, state)
                records.put(index, runs, slice(values["regret"].shape[1]), values)
                self.done[index, runs], self._sources[index, runs] = t, path
                self.widths[index].add(width)
            for reason in reasons:
                names[reason].append(case.name)
        for reason, (first, *others) in names.items():
            more = f" and {len(others)} more" if others else ""
            self.notes.append(f"recomputing {first}{more}: {reason}")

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

    def save(self, batch: Batch, t: int, records: Records, state: list[np.ndarray]) -> None:
        """Save `batch` after round `t`, with one file per case."""
        rounds, about = self._rounds[self._rounds <= t], {"horizon": batch.group.horizon, "width": batch.width}
        about["reacts"] = batch.group.reacts
        for case in np.unique(batch.cases).tolist():
            runs = np.flatnonzero(batch.cases == case)
            values = records.get(batch.group, case, batch.seeds[runs], len(rounds))
            run_file = RunFile(about, t, self._seeds[batch.seeds[runs]], rounds, values, [leaf[runs] for leaf in state])
            self._store.save(self._identities[case], run_file)
