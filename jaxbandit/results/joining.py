"""`concat`, which joins results."""

import reprlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from jaxbandit.core import checks
from jaxbandit.results import configs, dimensions, naming, ranking
from jaxbandit.results.result import Result
from jaxbandit.results.states import Part, Parts

_NAMED = ("learner", "env")


def concat(results: Iterable[Result] | Mapping[Any, Result], dim: str = "learner") -> Result:
    """Join results that have different learners, different environments or different seeds.

    In all else, the results must fit each other: they need the same seeds, grid and recorded rounds, and an
    environment or a metric with one name must have the same settings in all of them. But each environment may have its
    own horizon, recorded rounds and, along `"env"`, seeds. A learner need not have played every environment.

    Args:
        results: A list of results. Or a dictionary from a name to a result that has one learner or one environment,
            which then gets that name.
        dim: `"learner"`, `"env"` or `"seed"`.

    Returns:
        One result. It has final states if all of `results` have them. Its `config["parts"]` lists the entries in
            which their configs differ, such as the versions.

    Raises:
        ValueError: If the results do not fit each other. The message says where they differ.

    Examples:
        >>> import jaxbandit as jb
        >>> env, learner = jb.envs.Bernoulli([0.0, 1.0]), jb.learners.ExploreThenCommit
        >>> parts = {f"{n} pulls": jb.simulate(env, learner(n), horizon=100, seeds=2) for n in (1, 5)}
        >>> jb.concat(parts).summary()["mean"].to_dict()
        {'1 pulls': 1.0, '5 pulls': 5.0}
    """
    parts = _parts(results, checks.choice("dim", dim, [*_NAMED, "seed"]))
    named = [dimensions.named(part.data, part.config) for part in parts]
    datas = _expanded(named, dim)
    labels = _labels(datas, dim)
    rounds, horizons = _rounds(datas, dim)
    fixed = [dimensions.fixed(data) for data in datas]
    shared = {key: x for key, x in fixed[0].items() if all(key in own and own[key] == x for own in fixed)}
    config = configs.joined([part.config for part in parts], datas, shared, dim)
    aligned = [_aligned(data, labels | {"t": rounds}, shared, dim) for data in datas]
    data = _stacked(aligned, dim).assign_coords({dim: dimensions.coordinate(labels[dim])})
    if len(set(horizons.values())) > 1:
        horizons = {label: horizons.get(label, rounds[-1]) for label in labels["env"]}  # no learner may have played it
        config["horizon"] = {str(label): horizon for label, horizon in horizons.items()}
        data = dimensions.with_horizons(data.drop_vars("horizon", errors="ignore"), list(horizons.values()))
    if not any("learner" in part.data.coords for part in parts) and "learner" in shared:
        data = data.drop_vars("learner")
    kept = [
        Part(part.states, {dim: {x: x for x in own[dim].values.tolist()}}, dimensions.fixed(part.data))
        for part, own in zip(parts, datas, strict=True)
        if part.states is not None
    ]
    return Result(data, config, Parts(kept) if len(kept) == len(parts) else None)


def _parts(results: Iterable[Result] | Mapping[Any, Result], dim: str) -> list[Result]:
    """The results, with any names that a dictionary gives them."""
    checks.instance("results", results, Iterable, "[first, second]")
    given = list(results.values() if isinstance(results, Mapping) else results)
    parts = [checks.instance("each of results", x, Result, "jb.simulate(...)") for x in given]
    if not parts:
        raise ValueError("results must have one or more results, got none")
    if not isinstance(results, Mapping):
        return parts
    if dim == "seed":
        raise TypeError("results must be a list to join along 'seed', got a dictionary")
    return [_with_name(part, dim, naming.checked_name(dim, name)) for name, part in zip(results, parts, strict=True)]


def _with_name(result: Result, dim: str, name: Any) -> Result:
    data = dimensions.named(result.data, result.config)
    if dim not in data.coords:
        return Result(data.assign_coords({dim: name}), result.config, result.states)
    if data[dim].size > 1:
        raise ValueError(
            f"results[{name!r}] must have one {dim} to get that name, but it has {data[dim].values.tolist()}. "
            "Pass the results in a list."
        )
    return result.rename(**{dim: {data[dim].item(): name}})


def _expanded(datas: list[xr.Dataset], dim: str) -> list[xr.Dataset]:
    """Make `learner` and `env` dimensions of all the results, if the joined result needs them."""
    for key in reversed(_NAMED):
        names = {dimensions.fixed(data).get(key) for data in datas}
        if key == dim or len(names) > 1 or any(key in data.dims for data in datas):
            if any(key not in data.coords for data in datas):
                raise ValueError(
                    f"cannot join these results, because one has no name for its {key}. Give it one with "
                    f"jb.concat({{'name': result, ...}}, {key!r})."
                )
            datas = [data if key in data.dims else data.expand_dims(key) for data in datas]
    return [data.transpose(*(key for key in _NAMED if key in data.dims), ...) for data in datas]


def _labels(datas: Sequence[xr.Dataset], dim: str) -> dict[Hashable, list[Any]]:
    """The labels of each dimension of the joined result, except the rounds."""
    labels = {}
    for key in dict.fromkeys(key for data in datas for key in data.dims if key != "t"):
        own: list[list[Any]] = [data[key].values.tolist() if key in data.dims else [] for data in datas]
        labels[key] = list(dict.fromkeys(label for each in own for label in each))
        is_entry = any(dimensions.role(data, key) == "entry" for data in datas)
        if key == dim and len(labels[key]) < sum(map(len, own)):
            twice = [label for label in labels[key] if sum(label in each for each in own) > 1]
            remedy = "Run other seeds" if dim == "seed" else "Change the names with result.rename(...)"
            raise ValueError(f"cannot join along {dim!r}: several results have {reprlib.repr(twice)}. {remedy}.")
        may_differ = key == dim or (dim != "seed" and (key in _NAMED or is_entry)) or (dim, key) == ("env", "seed")
        if not may_differ and (other := next((x for x in own if set(x) != set(own[0])), None)) is not None:
            raise ValueError(
                f"cannot join along {dim!r}: the results must have the same labels for {key!r}, but one has "
                f"{reprlib.repr(own[0])} and another {reprlib.repr(other)}. Select what they share with sel."
            )
    return labels


def _rounds(datas: Sequence[xr.Dataset], dim: str) -> tuple[list[int], dict[Hashable, int]]:
    """The rounds of the joined result, and the last round of each environment if they can differ."""
    # A list of horizons, a grid key or a variable may already have the name of the coordinate that this would need.
    taken = ("horizon" in x.dims or ("horizon" in x and dimensions.role(x, "horizon") is None) for x in datas)
    can_differ = "env" in datas[0].dims and not any(taken)
    recorded: dict[Hashable, set[int]] = {}
    for data in datas:
        for env in data["env"].values.tolist() if can_differ else [None]:
            runs = data["regret"] if env is None else data["regret"].sel(env=env).dropna("t", how="all")
            if (own := set(runs["t"].values.tolist())) and (odd := recorded.setdefault(env, own) ^ own):
                raise ValueError(
                    f"cannot join along {dim!r}: only some of the results recorded round {min(odd):,}. Select the "
                    "rounds that they share with sel(t=...), or run them with the same horizon and record."
                )
    return sorted(set().union(*recorded.values())), {env: max(own) for env, own in recorded.items()}


def _aligned(data: xr.Dataset, labels: Mapping[Hashable, list[Any]], shared: Mapping[str, Any], dim: str) -> xr.Dataset:
    """`data` with all the `labels` of the dimensions other than `dim`. It is NaN at those that it did not have."""
    for key in dimensions.fixed(data).keys() - shared.keys():
        if dimensions.role(data, key) == "entry":
            raise ValueError(f"cannot join along {dim!r}: only some results have selected {key}={data[key].item()}")
    data = data.drop_vars([key for key in data.coords if key not in data.dims and key not in shared])
    return data.reindex({key: dimensions.coordinate(labels[key]) for key in data.dims if key != dim})


def _stacked(datas: Sequence[xr.Dataset], dim: str) -> xr.Dataset:
    """Join aligned results. A variable is NaN in those that do not have it."""
    variables = {}
    for name in dict.fromkeys(name for data in datas for name in data.data_vars):
        like = next(data[name].variable for data in datas if name in data)
        if dim == "seed" and any(name not in data for data in datas):
            raise ValueError(f"cannot join along 'seed': only some of the results recorded {name!r}")
        own = []
        for data in datas:
            if name in data and set(data[name].dims) != set(like.dims):
                raise ValueError(f"cannot join: {name!r} has the dimensions {like.dims} and {data[name].dims}")
            if name in data:
                own.append(data[name].variable.transpose(*like.dims).values)
            elif name == ranking.REACTS:
                own.append(np.where(data["regret"].transpose(*like.dims).isnull(), np.nan, 0))
            else:
                own.append(np.full(list((dict(like.sizes) | {dim: data.sizes[dim]}).values()), np.nan))
        variables[name] = like.dims, np.concatenate(own, like.dims.index(dim)), like.attrs
    return xr.Dataset(variables, {key: x.variable for data in datas for key, x in data.coords.items() if key != dim})
