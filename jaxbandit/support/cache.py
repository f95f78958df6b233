"""A cache in a folder. It has a size limit, is private to its user, and can be shared between processes.

A damaged, full or read-only folder never causes an error. The entry is then missing, and the caller computes it again.
"""

import contextlib
import getpass
import hashlib
import os
from pathlib import Path

import platformdirs

from jaxbandit.support.atomic import remove, replacing

FORMAT = b"jaxbandit cache 1\n"
LIMIT = 2**28
"""The largest size of the cache, in bytes. The least recently used entries are removed first."""

_SUFFIX = ".program"


def folder() -> Path | None:
    """Where the entries are, or None if `JAXBANDIT_CACHE` is `off`. Each user has a subfolder."""
    chosen = os.environ.get("JAXBANDIT_CACHE", "").strip()
    if chosen.lower() == "off":
        return None
    root = Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("jaxbandit", appauthor=False)
    return root.absolute() / f"programs-{os.getuid() if hasattr(os, 'getuid') else getpass.getuser()}"


def _is_private(path: Path) -> bool:
    """Whether only this user can write to `path`. Entries are machine code, so no other folder is trusted."""
    found = path.lstat()
    return not hasattr(os, "getuid") or (found.st_uid == os.getuid() and not found.st_mode & 0o077)


def _checksum(key: str, content: bytes) -> bytes:
    return FORMAT + hashlib.sha256(key.encode() + content).digest()


def read(key: str) -> bytes | None:
    """The entry, or None if it is missing or damaged."""
    with contextlib.suppress(OSError):
        if (home := folder()) is None or not _is_private(home):
            return None
        path, length = home / f"{key}{_SUFFIX}", len(_checksum(key, b""))
        stored = path.read_bytes()
        if stored[:length] == _checksum(key, stored[length:]):
            with contextlib.suppress(OSError):
                path.touch()
            return stored[length:]
    return None


def write(key: str, content: bytes) -> None:
    """Store an entry, if the folder can be written."""
    with contextlib.suppress(OSError):
        if (home := folder()) is None or len(content) > LIMIT / 4:
            return
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if _is_private(home):
            with replacing(home / f"{key}{_SUFFIX}") as temporary:
                temporary.write_bytes(_checksum(key, content) + content)
            trim(LIMIT)


def entries() -> dict[Path, int]:
    """The size of each entry, with the most recently used first. A killed writer's temporary file counts too."""
    found, home = {}, folder()
    for path in home.glob(f"*{_SUFFIX}*") if home else ():
        with contextlib.suppress(OSError):
            found[path] = path.stat()
    return {path: found[path].st_size for path in sorted(found, key=lambda path: -found[path].st_mtime)}


def trim(limit: int) -> None:
    """Remove entries until those left take at most `limit` bytes. A limit of 0 removes all.

    An entry that cannot be deleted stays until a later call.
    """
    total = 0
    for path, size in entries().items():
        total += size
        if total > limit or not limit:
            remove(path)
