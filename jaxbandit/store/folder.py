"""Finding which runs a store already has, and keeping new ones.

There are no locks. A piece appears whole and never changes its meaning, so the worst that two processes can do
is the same work twice. The only pieces ever removed are checkpoints, once a later piece of the same runs is written.
"""

import collections
import contextlib
import threading
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxbandit.store import pieces
from jaxbandit.store.pieces import NAME, Piece
from jaxbandit.support.digests import digest

_ABANDONED_SECONDS = 3600


class Identity(NamedTuple):
    """What a store knows of a case.

    Attributes:
        family: Its classes and its settings as the user gave them. It names a folder.
        fingerprint: The digest of its code, its leaves and the software. Runs with equal fingerprints and seeds
            are the same.
        layout: The digest of the program that played it, which decides the shapes in its state.
        software: The digest of the versions. This and the next two only serve to say why runs are not reused.
        prepared: The digest of its settings once fitted to the horizon.
        metrics: The names of its metrics.
        dims: For each variable that is an array, the names of its dimensions.
        config: Its settings in full, for a reader without the code.
    """

    family: str
    fingerprint: str
    layout: str
    software: str
    prepared: str
    metrics: list[str]
    dims: dict[str, list[str]]
    config: dict[str, Any]


class Found(NamedTuple):
    """Stored runs that can be used.

    Attributes:
        path: Their piece.
        runs: Their places among the seeds asked for.
        t: The round that they have reached, at most the horizon.
        records: Each variable at the rounds asked for, up to `t`.
        width: The width of the batch that played them.
    """

    path: Path
    runs: np.ndarray
    t: int
    records: dict[str, np.ndarray]
    width: int


class _Checkpoint(NamedTuple):
    t: int
    seeds: np.ndarray
    rounds: np.ndarray


class Store:
    """A folder of pieces. A new or empty folder becomes one."""

    def __init__(self, folder: Any) -> None:
        self.folder = pieces.claim(folder)
        self._checkpoints: dict[str, dict[Path, _Checkpoint]] = collections.defaultdict(dict)
        self._lock = threading.Lock()

    def find(
        self, identity: Identity, seeds: np.ndarray, rounds: np.ndarray, with_state: bool
    ) -> tuple[list[Found], list[str]]:
        """Each run from the piece that has gone furthest, and the reasons for passing any runs over."""
        horizon, lacking = int(rounds[-1]), np.ones(len(seeds), bool)
        paths = _listed(self.folder / identity.family)
        own = [path for path in paths if path.name.startswith(identity.fingerprint[:16])]
        found: list[Found] = []
        passed_over = {}
        for path in own:
            if not lacking.any() and all(each.t == horizon for each in found):
                break
            piece = _opened(path)
            if piece is None or piece.about["fingerprint"] != identity.fingerprint:
                continue
            self._note(path, piece)
            _, runs, rows = np.intersect1d(seeds, piece.seeds, assume_unique=True, return_indices=True)
            runs, rows = runs[lacking[runs]], rows[lacking[runs]]
            wanted = rounds[rounds <= piece.t]
            if len(missed := np.setdiff1d(wanted, piece.rounds, assume_unique=True)):
                passed_over[f"round {missed[0]:,} was never recorded"] = runs
            elif with_state and piece.t > horizon:
                passed_over[f"its state after round {horizon:,} was not kept"] = runs
            elif (with_state or piece.t < horizon) and piece.about["layout"] != identity.layout:
                passed_over["its state was saved in buffers sized for another grid"] = runs
            elif len(runs):
                cells = np.ix_(rows, np.searchsorted(piece.rounds, wanted))
                records = {name: values[cells] for name, values in piece.records.items()}
                found.append(Found(path, runs, min(piece.t, horizon), records, piece.about["width"]))
                lacking[runs] = False
        if paths and not own and (latest := _opened(max(paths, key=_modified))):
            return [], [_difference(identity, horizon, latest.about)]
        return found, [reason for reason, runs in passed_over.items() if lacking[runs].any()]

    def state(self, path: Path, seeds: np.ndarray, layout: str) -> list[np.ndarray] | None:
        """The saved state of `seeds`, or None if the piece has gone or changed since it was found."""
        piece = _opened(path)
        if piece is None or piece.about["layout"] != layout:
            return None
        order = np.argsort(piece.seeds)
        rows = order[np.searchsorted(piece.seeds, seeds, sorter=order)]
        return [leaf[rows] for leaf in piece.state]

    def keep(self, identity: Identity, piece: Piece) -> None:
        """Save `piece`, whose `about` has the `horizon` and the `width`, and remove the checkpoints that it covers."""
        about = {name: value for name, value in identity._asdict().items() if name != "family"} | piece.about
        name = f"{identity.fingerprint[:16]}-{digest(piece.seeds, piece.rounds)[:16]}-t{piece.t}.npz"
        path, piece = self.folder / identity.family / name, piece._replace(about=about)
        pieces.write(path, piece)
        seeds = set(piece.seeds.tolist())
        with self._lock:
            checkpoints = self._checkpoints[identity.fingerprint]
            for other, old in list(checkpoints.items()):
                covered = old.t < piece.t and old.seeds[0] in seeds and seeds.issuperset(old.seeds.tolist())
                if covered and np.isin(old.rounds, piece.rounds).all():
                    other.unlink(missing_ok=True)
                    del checkpoints[other]
        self._note(path, piece)

    def _note(self, path: Path, piece: Piece) -> None:
        with self._lock:
            checkpoints = self._checkpoints[piece.about["fingerprint"]]
            if piece.t < piece.about["horizon"]:
                checkpoints[path] = _Checkpoint(piece.t, piece.seeds, piece.rounds)
            else:
                checkpoints.pop(path, None)


def _difference(identity: Identity, horizon: int, stored: dict[str, Any]) -> str:
    """Why a case with the same classes and settings as a stored one has another fingerprint."""
    if stored["software"] != identity.software:
        return "it was stored by another version of jaxbandit or JAX, another engine, or at another precision"
    if stored["metrics"] != identity.metrics:
        return f"it was stored with other metrics, {stored['metrics']}"
    if stored["prepared"] != identity.prepared and stored["horizon"] != horizon:
        return f"its settings depend on the horizon, which was {stored['horizon']:,}"
    return "its code, or a value that its code reads, has changed"


def _listed(folder: Path) -> list[Path]:
    """A family's pieces, the furthest first. Clears away what a killed writer left."""
    reached = {}
    for path in sorted(folder.glob("*")):
        if match := NAME.fullmatch(path.name):
            reached[path] = int(match[1])
        elif NAME.match(path.name, 1) and path.suffix == ".tmp" and _abandoned(path):
            warnings.warn(f"{path} was left half written; removing it", stacklevel=2)
            path.unlink(missing_ok=True)
    return sorted(reached, key=lambda path: -reached[path])


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return 0


def _abandoned(path: Path) -> bool:
    """A younger temporary file may belong to a process that is still writing."""
    return 0 < _modified(path) < time.time() - _ABANDONED_SECONDS


def _opened(path: Path) -> Piece | None:
    """The piece, unless another process has replaced it by a later one, or it is damaged."""
    try:
        return pieces.read(path)
    except FileNotFoundError:
        return None
    except pieces.DamagedPieceError as error:
        aside = path.with_suffix(".damaged")
        warnings.warn(f"{path} is damaged ({error}); renaming it {aside.name} and recomputing its runs", stacklevel=2)
        with contextlib.suppress(FileNotFoundError):
            path.replace(aside)
        return None
