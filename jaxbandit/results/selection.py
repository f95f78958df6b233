"""Choosing a part of a result by its labels."""

import reprlib
from collections.abc import Container, Hashable, Mapping

import numpy as np
import xarray as xr

from jaxbandit.core import checks
from jaxbandit.results import dimensions


def as_label(value: object, labels: Container[Hashable]) -> object:
    """The label for `value`. A tuple in a grid is labelled by its `repr`, and users may give either form."""
    return repr(value) if isinstance(value, tuple) and repr(value) in labels else value


def select(data: xr.Dataset, labels: Mapping[str, object]) -> xr.Dataset:
    """See `Result.sel`."""
    for dim, at in labels.items():
        known = data[checks.choice("a dimension", dim, map(str, data.dims))].values.tolist()
        data = data.sel({dim: at}) if isinstance(at, slice) else data.isel({dim: _places(dim, at, known)})
        if data.sizes.get(dim) == 0:
            raise ValueError(f"{dim}={at!r} selects none of {reprlib.repr(known)}")
        if dim in ("t", "horizon") and dimensions.role(data, "horizon") == "horizon":
            data = _played(data)
    return data


def _places(dim: str, at: object, known: list[Hashable]) -> int | list[int]:
    """The positions of the labels `at`. xarray would cast them to the coordinate's type, so that 2 would find True."""
    places = {label: i for i, label in enumerate(known)}
    at = as_label(at, places)
    wanted = _flat(at, places)
    if unknown := [label for label in wanted if label not in places]:
        raise ValueError(f"{dim} must be among {reprlib.repr(known)}, got {unknown[0]!r}")
    found = list(dict.fromkeys(places[label] for label in wanted))
    if dim == "t":
        return sorted(found)
    return found if dim == "seed" or isinstance(at, list | tuple) or np.array(at, dtype=object).ndim else found[0]


def _flat(at: object, known: Container[Hashable]) -> list[Hashable]:
    at = as_label(at, known)
    if not isinstance(at, list | tuple):
        return np.array(at, dtype=object).ravel().tolist()
    inner = [label for part in at for label in _flat(part, known)]
    if isinstance(at, tuple) and inner and not any(label in known for label in inner):
        return [repr(at)]  # it was meant as one label, so the error should show all of it
    return inner


def _played(data: xr.Dataset) -> xr.Dataset:
    """`data` without the rounds that no horizon reaches, and the horizons that reach no round."""
    horizons, rounds = data["horizon"].values, data["t"].values
    reaching = {"horizon": horizons >= rounds[0]} if horizons.ndim else {}
    return data.isel(reaching).isel(t=slice(np.searchsorted(rounds, horizons.max(), side="right")))
