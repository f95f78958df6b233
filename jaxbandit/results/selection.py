"""Choosing a part of a result by its labels."""

from collections.abc import Container, Hashable, Iterable, Mapping, Sequence

import numpy as np
import xarray as xr

from jaxbandit.core import checks
from jaxbandit.results import dimensions
from jaxbandit.support.labels import texts


def places(name: str, wanted: Iterable[object], labels: Sequence[Hashable]) -> list[int]:
    """The position of each of `wanted` among `labels`. `name` is the argument that gave them.

    A label is also found as a table prints it, and the label of a tuple is found by the tuple.
    """
    exact: dict[object, int] = {label: i for i, label in enumerate(labels)}
    found, printed = [], None
    for value in wanted:
        label = _as_label(value, exact)
        if isinstance(label, Hashable) and label in exact:
            found.append(exact[label])
            continue
        printed = printed or {text: i for i, text in enumerate(texts(labels)) if text != str(labels[i])}
        if str(value) not in printed:
            raise ValueError(f"{name} must be among {_listed(labels)}, got {value!r}")
        found.append(printed[str(value)])
    return found


def _listed(labels: Sequence[Hashable]) -> str:
    shown = texts(map(repr, labels))
    return f"[{', '.join(shown if len(shown) <= 20 else [*shown[:20], '...'])}]"


def _as_label(value: object, labels: Container[object]) -> object:
    return repr(value) if isinstance(value, tuple) and repr(value) in labels else value


def select(data: xr.Dataset, labels: Mapping[str, object]) -> xr.Dataset:
    """See `Result.sel`."""
    for dim, at in labels.items():
        known = data[checks.choice("a dimension", dim, map(str, data.dims))].values.tolist()
        data = data.sel({dim: at}) if isinstance(at, slice) else data.isel({dim: _places(dim, at, known)})
        if data.sizes.get(dim) == 0:
            raise ValueError(f"{dim}={at!r} selects none of {_listed(known)}")
        data = dimensions.played(data)
    return data


def _places(dim: str, at: object, known: list[Hashable]) -> int | list[int]:
    """The positions of the labels `at`. xarray would cast them to the coordinate's type, so that 2 would find True."""
    labels = set(known)
    at = _as_label(at, labels)
    found = list(dict.fromkeys(places(dim, _flat(at, labels), known)))
    if dim == "t":
        return sorted(found)
    return found if dim == "seed" or isinstance(at, list | tuple) or np.array(at, dtype=object).ndim else found[0]


def _flat(at: object, known: Container[Hashable]) -> list[Hashable]:
    at = _as_label(at, known)
    if not isinstance(at, list | tuple):
        return np.array(at, dtype=object).ravel().tolist()
    inner = [label for part in at for label in _flat(part, known)]
    if isinstance(at, tuple) and inner and not any(label in known for label in inner):
        return [repr(at)]  # it was meant as one label, so the error should show all of it
    return inner
