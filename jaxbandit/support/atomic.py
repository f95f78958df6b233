"""Writing and removing files that other programs may be using.

A crash leaves either the old file or the new one, and never a part of it. Windows refuses to rename, replace or delete
a file while any program has it open, such as a virus scanner or a second process. It raises `PermissionError`.
"""

import contextlib
import os
import secrets
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

_PAUSES = (0.01, 0.03, 0.1, 0.3, 1.0)  # seconds


class InUseError(PermissionError):
    """A file was written in full, but the system refused to give it its name."""


def patiently(action: Callable[[], T]) -> T:
    """Call `action`. While the system refuses it, wait and call it again, for over a second in all."""
    for pause in _PAUSES:
        try:
            return action()
        except PermissionError:
            time.sleep(pause)
    return action()


def remove(path: Path) -> bool:
    """Delete a file that is not needed, if the system allows it. Return whether the file is gone."""
    try:
        path.unlink(missing_ok=True)
    except OSError:
        return False
    return True


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary path, which is renamed to `path` if the block succeeds. Missing folders are created."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{target.name}.{secrets.token_hex(6)}.tmp")  # Windows allows only short paths
    try:
        yield temporary
        try:
            patiently(lambda: temporary.replace(target))
        except PermissionError as error:
            raise InUseError(f"cannot write {target}, which may be open in another program ({error})") from error
    finally:
        remove(temporary)
