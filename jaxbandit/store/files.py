"""The files of a store: one marker file, and run files that each hold some seeds of one case up to some round."""

import json
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxbandit.support import archives
from jaxbandit.support.atomic import replacing
from jaxbandit.support.warn import warn

FORMAT_VERSION = 1
MARKER = "jaxbandit-store.json"
NAME = re.compile(r"[0-9a-f]{16}-[0-9a-f]{16}-t(\d+)\.npz")
_FORMAT = {"format": "jaxbandit store", "version": FORMAT_VERSION}

DamagedFileError = archives.DamagedError


class RunFile(NamedTuple):
    """The contents of one run file: some runs of one case, after round `t`.

    Attributes:
        about: JSON values that describe what was run.
        t: The last round that was played.
        seeds: The seed of each run.
        rounds: The recorded rounds, up to `t`.
        records: One array per variable. Its axes are the seeds, the rounds, and any that `about["dims"]` names.
        state: The leaves of the engine's carry, with the runs first.
    """

    about: dict[str, Any]
    t: int
    seeds: np.ndarray
    rounds: np.ndarray
    records: dict[str, np.ndarray]
    state: list[np.ndarray]


def selection(indices: np.ndarray) -> np.ndarray | slice:
    """`indices` as a slice if they are consecutive, so that indexing with them makes no copy."""
    consecutive = len(indices) and (indices[1:] - indices[:-1] == 1).all()
    return slice(indices[0], indices[-1] + 1) if consecutive else indices


def claim(folder: object) -> Path:
    """Return the path of the store in `folder`.

    A new or empty folder is marked as a store. A folder that holds unrelated files raises an error.
    """
    if not isinstance(folder, str | os.PathLike):
        raise TypeError(f"store must be the path of a folder, such as 'runs', got {folder!r}")
    path = Path(folder).expanduser().absolute()
    if not os.fspath(folder) or (path.exists() and not path.is_dir()):
        raise ValueError(f"store must be a folder, got {os.fspath(folder)!r}, which is not a folder")
    # List the folder before looking for the marker, because another process may be creating this store right now.
    others = [entry.name for entry in path.glob("[!.]*")]
    if not is_marked(path, others):
        with replacing(path / MARKER) as temporary:
            temporary.write_text(json.dumps(_FORMAT) + "\n")
    return path


def is_marked(folder: Path, entries: list[str]) -> bool:
    """Whether `folder` has a valid marker file. Raise if it has no marker, but has other `entries`."""
    marker = folder / MARKER
    if not marker.exists():
        if entries:
            raise ValueError(
                f"store {folder} is not a jaxbandit store: it has no {MARKER}, and holds {sorted(entries)[:3]}. "
                "A new store needs a new or empty folder."
            )
        return False
    try:
        header = json.loads(marker.read_bytes())
    except ValueError:
        warn(f"{marker} is damaged; the next call that saves runs in this store will write it again")
        return False
    _check_format(marker, header)
    return True


def _check_format(path: Path, header: object) -> None:
    if not isinstance(header, dict) or header.get("format") != _FORMAT["format"]:
        raise ValueError(f"{path} is not a file of a jaxbandit store; move it out of the store")
    if (version := header.get("version")) != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}; this jaxbandit reads {FORMAT_VERSION}. Upgrade jaxbandit to open it."
        )


def write(path: Path, run_file: RunFile) -> None:
    """Save a run file atomically: it appears complete, or not at all."""
    header = _FORMAT | {
        "about": run_file.about,
        "t": run_file.t,
        "records": list(run_file.records),
        "state": len(run_file.state),
    }
    arrays = {"seeds": run_file.seeds, "rounds": run_file.rounds}
    arrays |= {f"record{i}": values for i, values in enumerate(run_file.records.values())}
    arrays |= {f"state{i}": leaf for i, leaf in enumerate(run_file.state)}
    with replacing(path) as temporary, temporary.open("wb") as file:
        archives.write(file, header, arrays)


def read(path: Path) -> RunFile:
    """Read a run file. Nothing in it is unpickled."""
    header, arrays = archives.read(path.read_bytes(), lambda header: _check_format(path, header))
    records = {name: arrays[f"record{i}"] for i, name in enumerate(header["records"])}
    state = [arrays[f"state{i}"] for i in range(header["state"])]
    return RunFile(header["about"], header["t"], arrays["seeds"], arrays["rounds"], records, state)
