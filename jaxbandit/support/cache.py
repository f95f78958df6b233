"""A folder of entries that can be made again: bounded, private to its user, and safe to share between processes.

Nothing here raises on a damaged, full or read-only folder. The entry is then missing, and its maker makes it again.
"""

import contextlib
import getpass
import hashlib
import os
from pathlib import Path

import platformdirs

from jaxbandit.support.atomic import replacing

FORMAT = b"jaxbandit cache 1\n"
LIMIT = 2**28
"""The most bytes kept. The entries used longest ago go first."""

_SUFFIX = ".program"


def folder() -> Path | None:
    """Where the entries are, or None if `JAXBANDIT_CACHE` is `off`. Each user has a subfolder."""
    chosen = os.environ.get("JAXBANDIT_CACHE", "").strip()
    if chosen.lower() == "off":
        return None
    root = Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("jaxbandit", appauthor=False)
    return root.absolute() / f"programs-{os.getuid() if hasattr(os, 'getuid') else getpass.getuser()}"


def _is_private(path: Path) -> bool:
    """An entry is machine code, so one that another user could have written is never read."""
    found = path.lstat()
    return not hasattr(os, "getuid") or (found.st_uid == os.getuid() and not found.st_mode & 0o077)


def _seal(key: str, content: bytes) -> bytes:
    return FORMAT + hashlib.sha256(key.encode() + content).digest()


def read(key: str) -> bytes | None:
    """The entry, if it is there and whole."""
    with contextlib.suppress(OSError):
        if (home := folder()) is None or not _is_private(home):
            return None
        path, length = home / f"{key}{_SUFFIX}", len(_seal(key, b""))
        stored = path.read_bytes()
        if stored[:length] == _seal(key, stored[length:]):
            with contextlib.suppress(OSError):
                path.touch()
            return stored[length:]
    return None


def write(key: str, content: bytes) -> None:
    """Keep an entry, if the folder allows it."""
    with contextlib.suppress(OSError):
        if (home := folder()) is None or len(content) > LIMIT / 4:
            return
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if _is_private(home):
            with replacing(home / f"{key}{_SUFFIX}") as temporary:
                temporary.write_bytes(_seal(key, content) + content)
            trim(LIMIT)


def entries() -> dict[Path, int]:
    """Each entry's size, the latest used first. What a killed writer left counts as one."""
    found, home = {}, folder()
    for path in home.glob(f"*{_SUFFIX}*") if home else ():
        with contextlib.suppress(FileNotFoundError):
            found[path] = path.stat()
    return {path: found[path].st_size for path in sorted(found, key=lambda path: -found[path].st_mtime)}


def trim(limit: int) -> None:
    """Remove entries until those left take at most `limit` bytes. A limit of 0 removes all."""
    total = 0
    for path, size in entries().items():
        total += size
        if total > limit or not limit:
            path.unlink(missing_ok=True)
