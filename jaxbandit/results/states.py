"""The learners' final states, arranged by a result's labels."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from jaxbandit.results import dimensions

LearnerState: TypeAlias = Any
"""A pytree, or nested dictionaries of pytrees."""


class States(Protocol):
    """The final state of every run of an experiment."""

    def at(self, point: dict[str, Hashable], seeds: list[int]) -> LearnerState:
        """The learner's state at the labels `point`, as a pytree with `seeds` along its first axis."""

    def stack(self, states: Sequence[LearnerState], order: Sequence[int]) -> LearnerState:
        """Join some `states` along their seeds, and take the seeds at the positions `order`."""


class Part(NamedTuple):
    """Some `states` within a result that was joined or renamed.

    Attributes:
        states: The states, which know only their own labels.
        labels: For some dimensions, the labels that this part has in the result, each with its own label for it.
        fixed: Its own labels that the result may not have.
    """

    states: States
    labels: Mapping[str, Mapping[Hashable, Hashable]]
    fixed: Mapping[str, Hashable]


class Parts(NamedTuple):
    """The states of a result that was joined or renamed."""

    parts: Sequence[Part]

    def at(self, point: dict[str, Hashable], seeds: list[int]) -> LearnerState:
        """See `States`."""
        found, order = [], []
        for states, labels, fixed in self.parts:
            own = [seed for seed in seeds if "seed" not in labels or seed in labels["seed"]]
            dims = labels.keys() & point.keys()
            if own and all(point[dim] in labels[dim] for dim in dims):
                found.append(states.at({**point, **{dim: labels[dim][point[dim]] for dim in dims}, **fixed}, own))
                order += own
        if len(found) == 1:
            return found[0]
        places = {seed: place for place, seed in enumerate(order)}
        return self.stack(found, [places[seed] for seed in seeds])

    def stack(self, states: Sequence[LearnerState], order: Sequence[int]) -> LearnerState:
        """See `States`."""
        return self.parts[0].states.stack(states, order)


def by_label(states: States, data: xr.Dataset) -> LearnerState:
    """See `Result.state`."""
    runs = dimensions.variable(data, "regret")
    played = runs.notnull().any("t").transpose(..., "seed")
    if not played.any():
        raise ValueError("this part of the result has no states: its learners did not play its environments")

    def nested(point: dict[str, Hashable], dims: Sequence[Hashable], played: NDArray[np.bool_]) -> LearnerState:
        if not dims:
            return states.at(point, runs["seed"].values[played].tolist())
        own = zip(runs[dims[0]].values.tolist(), played, strict=True)
        return {label: nested(point | {str(dims[0]): label}, dims[1:], x) for label, x in own if x.any()}

    return nested(dimensions.fixed(runs), played.dims[:-1], played.values)
