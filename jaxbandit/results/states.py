"""The learners' final states, arranged by a result's labels."""

from collections.abc import Hashable, Sequence
from typing import Any, Protocol, TypeAlias

import xarray as xr

from jaxbandit.results import dimensions

LearnerState: TypeAlias = Any
"""A pytree, or nested dictionaries of pytrees."""


class States(Protocol):
    """The final state of every run of an experiment."""

    def at(self, point: dict[str, Hashable], seeds: list[int]) -> LearnerState:
        """The learner's state at the labels `point`, as a pytree with `seeds` along its first axis."""


def by_label(states: States, data: xr.Dataset) -> LearnerState:
    """See `Result.state`."""
    runs = dimensions.variable(data, "regret")
    seeds = runs["seed"].values.tolist()

    def nested(point: dict[str, Hashable], dims: Sequence[str]) -> LearnerState:
        if not dims:
            return states.at(point, seeds)
        return {label: nested(point | {dims[0]: label}, dims[1:]) for label in runs[dims[0]].values.tolist()}

    fixed = {str(name): x.item() for name, x in runs.coords.items() if not x.dims}
    return nested(fixed, [str(dim) for dim in runs.dims if dim not in ("seed", "t")])
