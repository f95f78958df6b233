"""Giving new names to the learners or the environments of a result."""

from collections.abc import Hashable, Mapping
from typing import Any

import xarray as xr

from jaxbandit.core import checks
from jaxbandit.results import dimensions, selection
from jaxbandit.results.dimensions import Config


def checked_name(dim: str, name: object) -> Hashable:
    """Return `name`, if it can be a label of `dim`. An environment may also be named by a number."""
    if dim == "env" and isinstance(name, int | float):
        return name
    return checks.instance(f"a name for {dim}", name, str, "'first'")


def renamed(
    data: xr.Dataset, config: Config, dim: str, names: Mapping[Any, Hashable]
) -> tuple[xr.Dataset, Config, dict[Hashable, Hashable]]:
    """See `Result.rename`. The third value gives the old name for each new one."""
    checks.instance(dim, names, Mapping, "{'old name': 'new name'}")
    if dim not in data.coords:
        raise ValueError(f"cannot rename {list(names)}: this result has no names for {dim}")
    old = data[dim].values.ravel().tolist()
    new = list(old)
    for place, name in zip(selection.places(f"each key of {dim}", names, old), names.values(), strict=True):
        new[place] = checked_name(dim, name)
    if len(set(map(str, new))) < len(new) or len(set(new)) < len(new):
        raise ValueError(f"each {dim} must have its own name, but the names would be {new}")
    keys = dict(zip(map(str, old), map(str, new), strict=True))

    def rekeyed(entries: Any) -> Any:
        """Entries for labels that a selection has removed are dropped, because a new name could hide them."""
        return {keys[key]: x for key, x in entries.items() if key in keys} if isinstance(entries, dict) else entries

    by_name = ("learners", "tuned") if dim == "learner" else ("envs", "horizon", "tuned_by")
    config = config | {key: rekeyed(config[key]) for key in by_name if key in config}
    if dim == "env" and "envs" in config:
        learners = config.get("learners", {}).items()
        config["learners"] = {name: {"by_env": rekeyed(x["by_env"])} if "by_env" in x else x for name, x in learners}
        if "tuned" in config:
            config["tuned"] = {name: rekeyed(own) for name, own in config["tuned"].items()}
    labels = dimensions.coordinate(new).reshape(data[dim].shape)
    return data.assign_coords({dim: (data[dim].dims, labels)}), config, dict(zip(new, old, strict=True))
