"""What the dimensions of a result mean.

A case is one learner on one environment, at one grid point and horizon. Two kinds of coordinate have the attribute
`role`, which survives a selection. It is `"entry"` for a dimension of an array variable, such as the `arm` of `pulls`.
It is `"horizon"` for several horizons, which are either a dimension, or one for each label of `env`.
"""

import json
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import xarray as xr
from numpy.typing import NDArray

Config: TypeAlias = dict[str, Any]
"""The settings and versions that made a result, as JSON values."""

ATTRIBUTES = ("role", "entries")


def coordinate(labels: Sequence[Hashable]) -> NDArray[np.generic]:
    """Labels as an array, with their values unchanged. Numbers do not become text, nor Booleans numbers."""
    if isinstance(labels, range):
        return np.arange(labels.start, labels.stop, labels.step)
    labels = [label.item() if isinstance(label, np.generic) else label for label in labels]
    kinds = {int if type(label) is float else type(label) for label in labels}
    if kinds in ({int}, {bool}):
        plain = np.array(labels)
        if plain.dtype.kind in "bif" and plain.tolist() == labels:  # a float cannot hold every whole number
            return plain
    return np.array(labels, dtype=object)


def dataset(
    variables: Mapping[str, NDArray[np.number]],
    labels: Mapping[str, Sequence[Hashable]],
    dims: Mapping[str, Sequence[str]],
    config: Config,
) -> xr.Dataset:
    """See `Result._from_arrays`."""
    if clashes := [name for name in variables if name in labels]:
        raise ValueError(_clash(clashes[0], "a diagnostic or metric"))
    shape = [len(values) for values in labels.values()]
    lengths: dict[str, int] = {}
    arrays = {}
    for name, values in variables.items():
        own = list(dims.get(name, ()))
        for dim, length in zip(own, values.shape[values.ndim - len(own) :], strict=True):
            if dim in labels:
                raise ValueError(_clash(dim, f"a dimension of {name!r}"))
            if dim in variables or own.count(dim) > 1:
                raise ValueError(f"the dimensions {own} of {name!r} must differ from each other and from any variable")
            if lengths.setdefault(dim, length) != length:
                raise ValueError(f"{dim!r} has length {length} in {name!r}, but {lengths[dim]} in another variable")
        attrs = {"entries": json.dumps(own)} if own else {}  # text, which any netCDF writer takes
        arrays[name] = ([*labels, *own], values.reshape(*shape, *(lengths[dim] for dim in own)), attrs)
    coords: dict[str, object] = {dim: coordinate(values) for dim, values in labels.items()}
    coords |= {dim: (dim, np.arange(length), {"role": "entry"}) for dim, length in lengths.items()}
    data = xr.Dataset(arrays, coords)
    if "horizon" in labels and "horizon" not in config.get("grid", ()) and _ends_at_its_horizons(data):
        data["horizon"].attrs["role"] = "horizon"
    if isinstance(horizons := config.get("horizon"), dict) and "env" in labels:
        return with_horizons(data, [horizons[str(label)] for label in labels["env"]])
    return data


def with_horizons(data: xr.Dataset, horizons: Sequence[int]) -> xr.Dataset:
    """`data` with one of `horizons` for each environment."""
    return played(data.assign_coords(horizon=("env", np.array(horizons), {"role": "horizon"})))


def played(data: xr.Dataset) -> xr.Dataset:
    """`data` without the rounds that no horizon reaches, and the horizons that reach no round."""
    if role(data, "horizon") != "horizon":
        return data
    horizons, rounds = data["horizon"].values, data["t"].values
    reaching = dict.fromkeys(data["horizon"].dims, horizons >= rounds[0])
    return data.isel(reaching).isel(t=slice(np.searchsorted(rounds, horizons.max(), side="right")))


def changes_env(dim: Hashable, config: Config) -> bool:
    """Whether the labels of `dim` stand for different environments. Older files have no `env_keys`."""
    return str(dim).partition(".")[0] == "env" or dim in config.get("env_keys", ())


def named(data: xr.Dataset, config: Config) -> xr.Dataset:
    """`data`, with the learner's name as a label even if there is only one learner."""
    names = list(config.get("learners", ()))
    return data if "learner" in data.coords or len(names) != 1 else data.assign_coords(learner=names[0])


def _clash(key: str, other: str) -> str:
    if key in ("learner", "seed", "t"):
        return f"{key!r} is a dimension of every result, so it cannot be {other}; choose another name"
    return f"the grid key {key!r} is also {other}; write 'learner.{key}' or 'env.{key}'"


def _ends_at_its_horizons(data: xr.Dataset) -> bool:
    """Whether `horizon` is a list of horizons. It could also be a grid key, whose runs all reach the last round."""
    last, horizons = data["t"].values[-1], data["horizon"]
    if horizons.dtype.kind != "i" or horizons.max() != last:
        return False
    missing = data["regret"].isel(t=-1).isnull()
    return bool((missing.all([dim for dim in missing.dims if dim != "horizon"]) == (horizons < last)).all())


def role(values: xr.DataArray | xr.Dataset, name: Hashable) -> str | None:
    """`"horizon"`, `"entry"`, or None for any other coordinate."""
    return values[name].attrs.get("role") if name in values.coords else None


def fixed(values: xr.DataArray | xr.Dataset) -> dict[str, Any]:
    """The labels that a selection has fixed."""
    return {str(name): x.item() for name, x in values.coords.items() if not x.dims}


def entries(values: xr.DataArray) -> list[str]:
    """The dimensions of an array variable's entries, including those that a selection has fixed."""
    return json.loads(values.attrs.get("entries", "[]"))


def variable(data: xr.Dataset, name: str) -> xr.DataArray:
    """`data[name]`, without the labels that xarray carries over from another variable's entries."""
    values = data[name]
    foreign = [key for key in values.coords if role(values, key) == "entry" and key not in entries(values)]
    return values.drop_vars(foreign)


def title(values: xr.DataArray) -> str:
    """The name of a variable, with the entry if one is selected, such as `pulls[arm=0]`."""
    chosen = ", ".join(f"{dim}={values[dim].item()}" for dim in entries(values) if dim not in values.dims)
    return f"{values.name}[{chosen}]" if chosen else str(values.name)


def final(values: xr.DataArray) -> xr.DataArray:
    """See `Result.final`."""
    if role(values, "horizon") != "horizon" or not values["horizon"].dims:
        return values.isel(t=-1)
    (dim,) = values["horizon"].dims
    horizons, rounds = values["horizon"].values, values["t"].values
    if len(horizons) > 1 and np.isin(horizons, rounds).all():
        return values.isel(t=xr.DataArray(np.searchsorted(rounds, horizons), dims=[dim]))
    # A selection has removed the end of some runs. The others are taken at one round, so that they can be compared.
    return values.isel({"t": -1, dim: horizons >= rounds[-1]})


def when(values: xr.DataArray) -> str:
    """The round of the final `values`, in words."""
    return "at each horizon" if values["t"].ndim else f"at round {int(values['t']):,}"
