"""The record of how a result was made, as plain JSON values."""

import hashlib
import importlib
import math
import platform
from collections.abc import Mapping
from typing import Any

import jax
import jaxlib
import numpy as np

from jaxbandit.backend.engines import Context
from jaxbandit.core.component import Component, settings
from jaxbandit.protocols import Metric
from jaxbandit.version import __version__

_LARGEST_LISTED = 4096


def describe(value: object, known: dict[int, tuple[object, str]] | None = None) -> Any:
    """Convert a setting to JSON values. A large array becomes its shape and SHA-256, and a function its name.

    `known` caches the digests of large arrays between calls, so that each array is read once.
    """
    known = {} if known is None else known
    if isinstance(value, Component):
        return {"class": _class_name(type(value)), "settings": describe(settings(value), known)}
    if isinstance(value, Mapping):
        return {str(key): describe(item, known) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        array = np.asarray(value)
        if array.size <= _LARGEST_LISTED:
            is_plain = array.dtype.kind in "biuf" and np.isfinite(array).all()
            return array.tolist() if is_plain else describe(array.tolist(), known)
        if id(value) not in known:  # holding the value keeps its id from being reused
            known[id(value)] = value, hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()
        return {"shape": list(array.shape), "dtype": str(array.dtype), "sha256": known[id(value)][1]}
    if isinstance(value, list | tuple | range):
        return [describe(item, known) for item in value]
    if value is None or isinstance(value, bool | int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return getattr(value, "__qualname__", None) or repr(value)


def _class_name(kind: type) -> str:
    """The name that users import `kind` by. For a built-in class, it does not depend on the file that defines it."""
    package, *inner = kind.__module__.split(".")
    # The wrappers for learners are defined in the engine, and the records in the core.
    for home in (".".join([package, *inner[:1]]), "jaxbandit.learners", "jaxbandit") if package == "jaxbandit" else ():
        if getattr(importlib.import_module(home), kind.__name__, None) is kind:
            return f"{home}.{kind.__name__}"
    return f"{kind.__module__}.{kind.__qualname__}"


def of_metrics(metrics: Mapping[str, Metric]) -> dict[str, object]:
    """The entries of a config for the metrics, if there are any, and for how to rank runs by them."""
    better = {name: metric.better for name, metric in metrics.items() if metric.better}
    needs = {name: metric.needs_same for name, metric in metrics.items()}
    return {"metrics": metrics, "better": better, "needs_same": needs} if metrics else {}


def software() -> dict[str, object]:
    """The versions and the engine that the numbers came from."""
    import xarray

    packages = {package.__name__: package.__version__ for package in (jax, jaxlib, np, xarray)}
    return {
        "versions": {"jaxbandit": __version__, "python": platform.python_version(), **packages},
        "engine": Context.current().engine.name,
        "precision": jax.dtypes.canonicalize_dtype(float).name,
    }
