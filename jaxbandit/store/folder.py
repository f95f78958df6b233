"""Finding the runs that a store already has, and saving new ones.

There are no locks between processes. A file appears complete and its meaning never changes, so at worst two processes
do the same work twice. Only checkpoints are ever removed, after a later file of the same runs has been written.
A file that another program holds open never ends a call: at worst, its runs are computed again.
"""

import collections
import contextlib
import os
import re
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxbandit.store import files
from jaxbandit.store.files import NAME, RunFile
from jaxbandit.support.atomic import InUseError, patiently, remove
from jaxbandit.support.digests import digest
from jaxbandit.support.warn import warn

_ABANDONED_SECONDS = 3600
_TEMPORARY = re.compile(r"\.[0-9a-f]{16}[-\w]+\.npz\..+\.tmp")


class Identity(NamedTuple):
    """How a store identifies a case. Every field except `subfolder` is saved under its name, so do not rename them.

    Attributes:
        subfolder: The name of the case's folder. It is made from the classes and the settings that the user gave.
        fingerprint: The digest of the code, the settings and the software. Two runs with the same fingerprint and seed
            are the same run.
        layout: The digest of the program that played the case. It decides the shapes in the state.
        software: The digest of the versions. This field and the next two only explain why runs are not reused.
        prepared: The digest of the settings after they were prepared for the horizon.
        metrics: The names of the metrics.
        dims: The names of the dimensions of each variable that is an array.
    """

    subfolder: str
    fingerprint: str
    layout: str
    software: str
    prepared: str
    metrics: list[str]
    dims: dict[str, list[str]]


class Found(NamedTuple):
    """Stored runs that a call can reuse.

    Attributes:
        path: The file that holds them.
        runs: Their positions among the requested seeds.
        t: The round that they have reached, at most the horizon.
        records: Each variable at the requested rounds, up to `t`.
        about: The file's description of them.
    """

    path: Path
    runs: np.ndarray
    t: int
    records: dict[str, np.ndarray]
    about: dict[str, Any]


class _Checkpoint(NamedTuple):
    t: int
    seeds: np.ndarray
    rounds: np.ndarray


class Store:
    """A folder of run files. A new or empty folder becomes a store."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = patiently(lambda: files.claim(folder))
        self._checkpoints: dict[str, dict[Path, _Checkpoint]] = collections.defaultdict(dict)
        self._lock = threading.Lock()

    def find(
        self, identity: Identity, seeds: np.ndarray, rounds: np.ndarray, with_state: bool
    ) -> tuple[list[Found], list[str]]:
        """For each seed, find the file with the latest round. Also return why any stored runs are unusable."""
        horizon, missing = int(rounds[-1]), np.ones(len(seeds), bool)
        paths = _run_files(self.folder / identity.subfolder)
        own = [path for path in paths if path.name.startswith(identity.fingerprint[:16])]
        found: list[Found] = []
        skipped = {}
        for path in own:
            if not missing.any() and all(each.t == horizon for each in found):
                break
            run_file = opened(path)
            if run_file is None or run_file.about["fingerprint"] != identity.fingerprint:
                continue
            self._track(path, run_file)
            _, runs, rows = np.intersect1d(seeds, run_file.seeds, assume_unique=True, return_indices=True)
            runs, rows = runs[missing[runs]], rows[missing[runs]]
            wanted = rounds[rounds <= run_file.t]
            points = np.searchsorted(run_file.rounds, wanted)
            if len(missed := wanted[np.append(run_file.rounds, 0)[points] != wanted]):
                skipped[f"round {missed[0]:,} was never recorded"] = runs
            elif with_state and run_file.t > horizon:
                skipped[f"its state after round {horizon:,} was not kept"] = runs
            elif (with_state or run_file.t < horizon) and run_file.about["layout"] != identity.layout:
                skipped["its state was saved with buffer sizes for another grid"] = runs
            elif len(runs):
                some_rows, some_points = files.selection(rows), files.selection(points)
                records = {name: values[some_rows][:, some_points] for name, values in run_file.records.items()}
                found.append(Found(path, runs, min(run_file.t, horizon), records, run_file.about))
                missing[runs] = False
        if paths and not own and (latest := opened(max(paths, key=_modified))):
            return [], [_difference(identity, horizon, latest.about)]
        return found, [reason for reason, runs in skipped.items() if missing[runs].any()]

    def state(self, path: Path, seeds: np.ndarray, layout: str) -> list[np.ndarray] | None:
        """The saved state of `seeds`, or None if the file was removed or changed after it was found."""
        run_file = opened(path)
        if run_file is None or run_file.about["layout"] != layout:
            return None
        order = np.argsort(run_file.seeds)
        rows = order[np.searchsorted(run_file.seeds, seeds, sorter=order)]
        return [leaf[rows] for leaf in run_file.state]

    def save(self, identity: Identity, run_file: RunFile) -> None:
        """Save a run file, and remove the checkpoints that it replaces. Its `about` must have `horizon` and `width`."""
        about = {name: value for name, value in identity._asdict().items() if name != "subfolder"} | run_file.about
        name = f"{identity.fingerprint[:16]}-{digest(run_file.seeds, run_file.rounds)[:16]}-t{run_file.t}.npz"
        path, run_file = self.folder / identity.subfolder / name, run_file._replace(about=about)
        try:
            files.write(path, run_file)
        except InUseError as error:
            warn(f"{error}; the call goes on, but a later one may have to compute these rounds again")
            return
        seeds = set(run_file.seeds.tolist())
        with self._lock:
            checkpoints = self._checkpoints[identity.fingerprint]
            for other, old in list(checkpoints.items()):
                covered = old.t < run_file.t and old.seeds[0] in seeds and seeds.issuperset(old.seeds.tolist())
                if covered and np.isin(old.rounds, run_file.rounds).all() and remove(other):
                    del checkpoints[other]  # otherwise the next save tries again
        self._track(path, run_file)

    def _track(self, path: Path, run_file: RunFile) -> None:
        with self._lock:
            checkpoints = self._checkpoints[run_file.about["fingerprint"]]
            if run_file.t < run_file.about["horizon"]:
                checkpoints[path] = _Checkpoint(run_file.t, run_file.seeds, run_file.rounds)
            else:
                checkpoints.pop(path, None)


def _difference(identity: Identity, horizon: int, stored: dict[str, Any]) -> str:
    """Explain why a case has a different fingerprint from a stored case with the same classes and settings."""
    if stored["software"] != identity.software:
        return "it was stored by another version of jaxbandit or JAX, another engine, or at another precision"
    if stored["metrics"] != identity.metrics:
        return f"it was stored with other metrics, {stored['metrics']}"
    if stored["prepared"] != identity.prepared and stored["horizon"] != horizon:
        return f"its settings depend on the horizon, which was {stored['horizon']:,}"
    return "its code, or a value that its code reads, has changed"


def _run_files(folder: Path) -> list[Path]:
    """The run files in a subfolder, latest round first."""
    try:
        paths = sorted(folder.iterdir())
    except (FileNotFoundError, PermissionError):
        return []
    remove_abandoned(paths)
    reached = {path: int(match[1]) for path in paths if (match := NAME.fullmatch(path.name))}
    return sorted(reached, key=lambda path: -reached[path])


def remove_abandoned(paths: Iterable[Path]) -> None:
    """Remove the temporary files among `paths` that a killed process left."""
    for path in paths:
        if _TEMPORARY.fullmatch(path.name) and _abandoned(path) and remove(path):
            warn(f"{path} was left half written, and has been removed")


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except (FileNotFoundError, PermissionError):
        return 0


def _abandoned(path: Path) -> bool:
    """Whether a temporary file is old. A recent one may belong to a process that is still writing."""
    return 0 < _modified(path) < time.time() - _ABANDONED_SECONDS


def opened(path: Path) -> RunFile | None:
    """Read a run file. Return None if it is damaged or locked, or if another process has replaced it."""
    try:
        return patiently(lambda: files.read(path))
    except FileNotFoundError:
        return None
    except PermissionError as error:
        warn(f"{path} cannot be read ({error}); recomputing its runs")
        return None
    except files.DamagedFileError as error:
        aside = path.with_suffix(".damaged")
        warn(f"{path} is damaged ({error}); renaming it {aside.name} and recomputing the runs that only it had")
        with contextlib.suppress(FileNotFoundError, PermissionError):
            path.replace(aside)
        return None
