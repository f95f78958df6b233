"""Bundles: a copy, in one file, of the finished records, and any kept states, of many small cases.

Opening a run file takes longer than playing a few short runs, so a large grid is read from its bundle. A bundle holds
nothing that the run files do not, so one that is missing, damaged or cannot be written costs only time.
"""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxbandit.store import files
from jaxbandit.store.files import RunFile
from jaxbandit.store.folder import opened, remove_abandoned

Records = dict[str, np.ndarray]

_FOLDER = "bundles"
FEWEST_CASES = 8  # a call with fewer spends only a few milliseconds on its run files
_CASE_BYTES = 2**19  # reading this much takes as long as opening two run files


class Entry(NamedTuple):
    """One case of a bundle. The fields are saved in this order.

    Attributes:
        settings: The digest of the settings that tell it from the bundle's other cases.
        subfolder: The folder of its run files.
        widths: The widths of the batches that played it.
        devices: The platform and the kind of each device that played it.
    """

    settings: str
    subfolder: str
    widths: Sequence[int]
    devices: Sequence[Sequence[str]]


def is_worthwhile(cases: int, size: int) -> bool:
    """Whether reading a file of `size` bytes is quicker than reading the run files of so many `cases`."""
    return cases > 1 and size <= cases * _CASE_BYTES


def _narrowed(values: np.ndarray) -> np.ndarray:
    """`values` in half the bytes, if that loses nothing. That is so for counts, and for sums of 0s and 1s."""
    with np.errstate(over="ignore"):
        narrow = values.astype(np.int32 if values.dtype.kind == "i" else np.float32)
    return narrow if np.array_equal(narrow, values) else values


class Bundle:
    """The bundle of a `store` for the cases that have one program, seeds and rounds. `key` is a digest of those."""

    def __init__(self, store: Path, key: str) -> None:
        self._store, self._key, self._path = store, key, store / _FOLDER / f"{key[:32]}.npz"

    def find(self, settings: Sequence[str]) -> tuple[dict[int, Entry], Records, list[np.ndarray]]:
        """The entries that it has for these `settings`, by position, and their records and states.

        A case whose folder the user has deleted is left out.
        """
        try:
            content = opened(self._path) if is_worthwhile(len(settings), self._path.stat().st_size) else None
        except OSError:
            content = None
        if content is None or content.about["key"] != self._key:
            return {}, {}, []
        entries = [Entry(*fields) for fields in content.about["cases"]]
        kept = {x.settings: row for row, x in enumerate(entries) if os.path.isdir(f"{self._store}/{x.subfolder}")}
        rows = {place: kept[own] for place, own in enumerate(settings) if own in kept}
        cells = files.selection(np.array(list(rows.values()), int))
        records, state = {name: x[cells] for name, x in content.records.items()}, [x[cells] for x in content.state]
        return {place: entries[row] for place, row in rows.items()}, records, state

    def replace(
        self, entries: Sequence[Entry], seeds: np.ndarray, rounds: np.ndarray, records: Records, state: list[np.ndarray]
    ) -> None:
        """Make it hold these cases. The first axes of `records` and `state` are the cases and the seeds."""
        records = {name: _narrowed(values) for name, values in records.items()}
        content = RunFile({"key": self._key, "cases": entries}, int(rounds[-1]), seeds, rounds, records, state)
        with contextlib.suppress(OSError):  # a store that is only read may be closed to writing
            files.write(self._path, content)
            remove_abandoned(self._path.parent.iterdir())
