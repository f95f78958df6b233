"""`load`: a saved result, or all that a store holds."""

import collections
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from jaxbandit import results
from jaxbandit.results import Result
from jaxbandit.store import pieces
from jaxbandit.store.pieces import Piece
from jaxbandit.support.digests import digest


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file written by `Result.save`, or a store. It runs no code from either, and changes nothing.

    A file gives a `Result`. A store's folder gives a dict of them, whatever version wrote it: one for each
    learner, environment and grid point, under the name of its subfolder. Where a subfolder holds runs of
    several kinds (other code, horizons or recorded rounds), each kind's key has a longer name.
    """
    folder = Path(path).expanduser()
    if not folder.is_dir():
        return results.load(path)
    pieces.is_marked(folder, [entry.name for entry in folder.glob("[!.]*")])
    loaded = {}
    for family in sorted(filter(Path.is_dir, folder.iterdir())):
        kinds = _kinds(family)
        for kind, own in kinds.items():
            loaded[family.name if len(kinds) == 1 else f"{family.name}/{kind}"] = _result(family.name, own)
    return loaded


def _kinds(family: Path) -> dict[str, list[Piece]]:
    """A subfolder's pieces, without their states, grouped so that those of a group differ only in their seeds."""
    kinds = collections.defaultdict(list)
    for path in sorted(path for path in family.iterdir() if pieces.NAME.fullmatch(path.name)):
        try:
            piece = pieces.read(path)
        except FileNotFoundError:
            continue  # a checkpoint, which a running process has just replaced
        except pieces.DamagedPieceError as error:
            warnings.warn(f"{path} is damaged ({error}); its runs are left out", stacklevel=3)
            continue
        if len(piece.rounds):  # a checkpoint may come before the first recorded round
            kind = f"{piece.about['fingerprint'][:8]}-t{piece.rounds[-1]}-{digest(piece.rounds)[:8]}"
            kinds[kind].append(piece._replace(state=[]))
    return kinds


def _result(family: str, own: list[Piece]) -> Result:
    about, rounds = own[0].about, own[0].rounds
    seeds, rows = np.unique(np.concatenate([piece.seeds for piece in own]), return_index=True)
    records = {name: np.concatenate([piece.records[name] for piece in own])[rows] for name in own[0].records}
    # Release 0.1 kept no settings in a piece. Its folder's name still has the two classes.
    learner, env, *_ = *family.split("-"), None
    config = about.get("config", {"env": env, "learners": {learner: {}}})
    config = config | {"horizon": int(rounds[-1]), "fingerprint": about["fingerprint"]}
    return Result._from_arrays(records, {"seed": seeds.tolist(), "t": rounds.tolist()}, config, about.get("dims"))
