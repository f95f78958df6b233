"""The saved form of a result: netCDF 3, with a JSON header for what netCDF 3 cannot hold exactly."""

import hashlib
import json
import os
import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from jaxbandit.results import dimensions
from jaxbandit.results.dimensions import coordinate
from jaxbandit.support.atomic import replacing

FORMAT_VERSION = 1
_LARGEST_VARIABLE = 2**31 - 4  # bytes; SciPy writes a variable's size as a signed 32-bit number


def _digest(data: xr.Dataset, header: str) -> str:
    digest = hashlib.sha256(header.encode())
    for name in sorted(map(str, data.data_vars)):
        digest.update(np.ascontiguousarray(data[name].values, dtype="<f8").data)
    return digest.hexdigest()


def write(data: xr.Dataset, config: dimensions.Config, path: str | os.PathLike[str]) -> None:
    """Save `data` and `config`."""
    largest = max(data.data_vars.values(), key=lambda x: x.size)
    if (size := 8 * largest.size) > _LARGEST_VARIABLE:
        raise ValueError(
            f"a file holds at most 2.1 GB of each variable, and {largest.name!r} has {size / 1e9:.1f} GB. "
            "Save it in parts, as with result.sel(seed=slice(0, 99)).save(path)."
        )
    dims = {**data["regret"].sizes, **data.sizes}
    data = data.transpose(*dims)  # in the order of the header's names, which `_restore` checks
    names = {str(name): _netcdf_name(str(name), i) for i, name in enumerate({**dims, **data.variables})}
    header = json.dumps(
        {
            "config": config,
            "names": names,
            "coords": {name: {"dims": x.dims, **_exact_labels(name, x.values)} for name, x in data.coords.items()},
            "dtypes": {name: str(x.dtype) for name, x in data.data_vars.items()},
            "attrs": {name: own for name, x in data.variables.items() if (own := _attributes(x))},
        }
    )
    # The header has the exact labels. These copies are for other netCDF readers.
    labels = {n: (x.dims, _netcdf_labels(x.values)) for n, x in data.coords.items()}
    plain = data.astype(float).assign_coords(labels).rename(names)
    plain.attrs = {"jaxbandit_format": FORMAT_VERSION, "jaxbandit_header": header, "sha256": _digest(plain, header)}
    with replacing(path) as temporary:
        plain.to_netcdf(temporary, engine="scipy")


def _attributes(values: xr.Variable) -> dict[str, str]:
    return {key: values.attrs[key] for key in dimensions.ATTRIBUTES if key in values.attrs}


def _netcdf_name(name: str, position: int) -> str:
    """A name that netCDF accepts. xarray reserves names such as `string5` for the lengths of strings."""
    return name if re.fullmatch(r"(?!string\d+$)[A-Za-z][\w.]*", name, re.ASCII) else f"_{position}"


def _netcdf_labels(labels: NDArray[np.generic]) -> NDArray[np.generic]:
    if labels.dtype.kind in "biuf":
        return labels.astype(float)
    return np.array([str(label) for label in labels.ravel()], str).reshape(labels.shape)


def _exact_labels(name: Hashable, labels: NDArray[np.generic]) -> dict[str, object]:
    """The labels of a coordinate as JSON values. Dates and durations become whole numbers, with their `dtype`."""
    shape = {"shape": labels.shape} if labels.ndim > 1 else {}
    if labels.dtype.kind in "mM":
        return {"values": labels.astype(np.int64).tolist(), "dtype": str(labels.dtype)}
    values = [x.item() if isinstance(x, np.generic) else x for x in labels.ravel().tolist()]
    if odd := [x for x in values if not isinstance(x, str | int | float | None)]:
        raise TypeError(
            f"a file holds labels that are text, numbers, Booleans, or NumPy's dates and durations, but {name!r} has "
            f"{odd[0]!r}. Convert them to text first."
        )
    return {"values": values if labels.ndim else values[0], **shape}


def _restored_labels(saved: dict[str, Any]) -> NDArray[np.generic]:
    if "dtype" in saved:
        return np.array(saved["values"], np.int64).astype(saved["dtype"])
    if not saved["dims"]:
        return coordinate([saved["values"]]).reshape(())
    return coordinate(saved["values"]).reshape(saved.get("shape", -1))


def read(path: str | os.PathLike[str]) -> tuple[xr.Dataset, dimensions.Config]:
    """The data and the configuration in a saved file."""
    with Path(path).open("rb") as file:
        if (start := file.read(3)) != b"CDF":
            cause = "it is not a netCDF 3 file, as Result.save writes" if start else "it is empty"
            raise ValueError(f"{path} is not a jaxbandit result: {cause}")
        file.seek(0)
        try:
            plain = xr.load_dataset(file, engine="scipy", decode_cf=False)
        except Exception as error:  # the reader fails in many ways on a broken file
            raise ValueError(f"{path} is damaged or cut short: {error}") from error
    version = plain.attrs.get("jaxbandit_format")
    if version is None:
        raise ValueError(f"{path} is a netCDF file, but not a jaxbandit result")
    if not np.array_equal(version, FORMAT_VERSION):
        raise ValueError(f"{path} has format version {version}; this jaxbandit reads {FORMAT_VERSION}. Upgrade it.")
    try:
        return _restore(plain)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise ValueError(f"{path} is damaged or was edited: its contents do not match its checksum") from error


def _restore(plain: xr.Dataset) -> tuple[xr.Dataset, dimensions.Config]:
    """Rebuild the data. It uses only what the checksum covers: the labels in the header, and the numbers."""
    text = plain.attrs["jaxbandit_header"]
    header = json.loads(text)
    stored = header["names"]
    if plain.attrs["sha256"] != _digest(plain[[stored[name] for name in header["dtypes"]]], text):
        raise ValueError("the checksums differ")
    names = {short: name for name, short in stored.items()}
    variables = {
        name: ([names[dim] for dim in x.dims], x.values.astype(dtype))
        for name, dtype in header["dtypes"].items()
        for x in [plain[stored[name]]]
    }
    coords = {name: (saved["dims"], _restored_labels(saved)) for name, saved in header["coords"].items()}
    if any(dims != [name for name in stored if name in dims] for dims, _ in variables.values()):
        raise ValueError("the dimensions are not in their saved order")
    data = xr.Dataset(variables, coords)
    for name, attrs in header.get("attrs", {}).items():
        data[name].attrs.update(attrs)
        if own := [dim for dim in dimensions.entries(data[name]) if dim in data.dims]:
            data[name] = data[name].variable.transpose(..., *own)  # the file has one order for all variables
    return data, header["config"]
