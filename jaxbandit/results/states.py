"""The learners' final states, arranged by a result's labels."""

from collections.abc import Sequence
from typing import Any, Protocol

import xarray as xr

from jaxbandit.results import layout


class States(Protocol):
    """The final state of every run of an experiment."""

    def at(self, point: dict[str, Any], seeds: list[int]) -> Any:
        """The learner's state in the case with the labels `point`: a pytree with `seeds` along its first axis."""


def by_label(states: States, data: xr.Dataset) -> Any:
    """See `Result.state`."""
    runs = layout.variable(data, "regret")
    seeds = runs["seed"].values.tolist()

    def nested(point: dict[str, Any], dims: Sequence[str]) -> Any:
        if not dims:
            return states.at(point, seeds)
        return {label: nested(point | {dims[0]: label}, dims[1:]) for label in runs[dims[0]].values.tolist()}

    fixed = {str(name): x.item() for name, x in runs.coords.items() if not x.dims}
    return nested(fixed, [str(dim) for dim in runs.dims if dim not in ("seed", "t")])
