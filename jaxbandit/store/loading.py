"""`load`, which opens a saved result or a whole store."""

import collections
import os
from pathlib import Path

import numpy as np

from jaxbandit import results
from jaxbandit.results import Result, configs, ranking
from jaxbandit.store import files
from jaxbandit.store.files import RunFile
from jaxbandit.support.digests import digest
from jaxbandit.support.warn import warn


def load(path: str | os.PathLike[str]) -> Result | dict[str, Result]:
    """Opens a result that was saved with `Result.save`, or all the runs in a store.

    It reads files from any earlier version of jaxbandit. It does not run code from them, and does not change them.

    Args:
        path: A result file, or a folder that was passed as `store=`.

    Returns:
        For a file, its `Result`. For a store, a dict with one `Result` per learner, environment and grid point, under
        the name of its subfolder. If a subfolder holds runs with different code, horizons or recorded rounds, each kind
        has its group entry, with a longer name.
    """
    folder = Path(path).expanduser()
    if not folder.is_dir():
        return results.load(path)
    files.is_marked(folder, [entry.name for entry in folder.glob("[!.]*")])
    loaded = {}
    for subfolder in sorted(filter(Path.is_dir, folder.iterdir())):
        kinds = _kinds(subfolder)
        for kind, group in kinds.items():
            loaded[subfolder.name if len(kinds) == 1 else f"{subfolder.name}/{kind}"] = _result(subfolder.name, group)
    return loaded


def _kinds(subfolder: Path) -> dict[str, list[RunFile]]:
    """Group a subfolder's files so that those in a group differ only in their seeds. The states are dropped."""
    kinds = collections.defaultdict(list)
    for path in sorted(path for path in subfolder.iterdir() if files.NAME.fullmatch(path.name)):
        try:
            run_file = files.read(path)
        except FileNotFoundError:
            continue  # a running process has just replaced this checkpoint
        except files.DamagedFileError as error:
            warn(f"{path} is damaged ({error}); its runs are left out")
            continue
        if len(run_file.rounds):  # a checkpoint may come before the first recorded round
            kind = f"{run_file.about['fingerprint'][:8]}-t{run_file.rounds[-1]}-{digest(run_file.rounds)[:8]}"
            kinds[kind].append(run_file._replace(state=[]))
    return kinds


def _result(subfolder: str, group: list[RunFile]) -> Result:
    about, rounds = group[0].about, group[0].rounds
    seeds, rows = np.unique(np.concatenate([run_file.seeds for run_file in group]), return_index=True)
    records = {name: np.concatenate([run_file.records[name] for run_file in group])[rows] for name in group[0].records}
    records |= ranking.reactions(records["regret"], np.array(any(part.about.get("reacts") for part in group)))
    # Files from version 0.1 have no settings, but the subfolder's name gives the two classes.
    learner, env, *_ = *subfolder.split("-"), None
    config = about.get("config", {"env": env, "learners": {learner: {}}})
    config = config | {"horizon": int(rounds[-1]), "fingerprint": about["fingerprint"]}
    if "devices" in about:  # older files have these entries in their config
        config |= configs.of_devices((subfolder, part.about["devices"]) for part in group)
    return Result._from_arrays(records, {"seed": seeds.tolist(), "t": rounds.tolist()}, config, about.get("dims"))
