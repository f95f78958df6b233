"""An .npz file of arrays, with a JSON header and a checksum. Nothing in it is pickled."""

import functools
import io
import json
import struct
import zipfile
import zlib
from collections.abc import Callable, Mapping
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from jaxbandit.support.digests import digest

Header: TypeAlias = Any
"""Whatever JSON value a file holds. The reader of each format checks it."""


class DamagedError(Exception):
    """A file is cut short, or does not match its checksum."""


def _checksum(arrays: Mapping[str, NDArray]) -> str:
    return digest(*(part for name in sorted(arrays.keys() - {"sha256"}) for part in (name, arrays[name])))


def _bytes(text: str) -> NDArray:
    return np.frombuffer(text.encode(), np.uint8)


def write(file: IO[bytes], header: Mapping[str, object], arrays: Mapping[str, NDArray]) -> None:
    """Write `header` and `arrays` to an open file."""
    members: dict[str, Any] = {"header": _bytes(json.dumps(header)), **arrays}
    np.savez(file, sha256=_bytes(_checksum(members)), **members)


def read(content: bytes, check_format: Callable[[Header], None]) -> tuple[Header, dict[str, NDArray]]:
    """The header and the arrays. `check_format` gets the header first, because a newer format may change the rest."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = {x.filename.removesuffix(".npy"): _member(content, x) for x in archive.infolist()}
        header = json.loads(_array(members["header"]).tobytes()) if "header" in members else None
    except MemoryError:
        raise
    except Exception as error:  # the reader fails in many ways on a broken file
        raise DamagedError(error) from error
    if members:  # a broken directory can make an archive look empty
        check_format(header)
    try:
        arrays = {name: _array(member) for name, member in members.items()}
    except ValueError as error:
        raise DamagedError(error) from error
    if header is None or "sha256" not in arrays or arrays["sha256"].tobytes() != _checksum(arrays).encode():
        raise DamagedError("its contents do not match its checksum")
    return header, arrays


def _member(content: bytes, entry: zipfile.ZipInfo) -> memoryview:
    """A member of an archive that is not compressed. `ZipFile.read` would copy it."""
    start = entry.header_offset + 30 + sum(struct.unpack_from("<HH", content, entry.header_offset + 26))
    member = memoryview(content)[start : start + entry.file_size]
    if zlib.crc32(member) != entry.CRC:  # our checksum does not cover the dtypes
        raise zipfile.BadZipFile(f"{entry.filename} does not match its CRC")
    return member


def _array(member: memoryview) -> NDArray:
    """The array in a .npy file, as a read-only view. NumPy's own reader would copy it, and parse each header anew."""
    start = 10 + int.from_bytes(member[8:10], "little")
    shape, is_fortran, dtype = _layout(bytes(member[:start]))
    return np.frombuffer(member, dtype, offset=start).reshape(shape, order="F" if is_fortran else "C")


@functools.lru_cache(1024)
def _layout(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype]:
    file = io.BytesIO(header)
    np.lib.format.read_magic(file)
    return np.lib.format.read_array_header_1_0(file)
