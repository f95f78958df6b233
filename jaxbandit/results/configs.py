"""Merging configs: those of joined results, in which a name must have the same settings, and those of devices."""

import reprlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import xarray as xr

from jaxbandit.results import dimensions
from jaxbandit.results.dimensions import Config

_BY_METRIC = ("metrics", "better", "needs_same")
_MERGED = ("env", "envs", "learners", "grid", "env_keys", *_BY_METRIC)


def of_devices(cases: Iterable[tuple[str, Collection[Sequence[str]]]]) -> Config:
    """The entries of a config for the devices. Each case has a name, and the platform and kind of its devices."""
    names: dict[str, dict[str, None]] = {}
    kinds = set()
    for name, devices in cases:
        for platform, kind in devices:
            names.setdefault(platform, {})[name] = None
            kinds.add(kind)
    config: Config = {"backend": "+".join(sorted(names)), "devices": sorted(kinds)}
    return config | {"by_backend": {key: list(names[key]) for key in sorted(names)}} if len(names) > 1 else config


def joined(configs: Sequence[Config], datas: Sequence[xr.Dataset], shared: Mapping[str, Any], dim: str) -> Config:
    """Merge the `configs` of `datas`, which are joined along `dim`. `shared` has the labels that all have selected."""
    merged: Config = {key: {} for key in ("envs", "learners", "grid", *_BY_METRIC)}
    horizons: Config = {}

    def put(entries: Config, key: str, value: object, what: str) -> None:
        if found := _difference(entries.setdefault(key, value), value, what):
            raise ValueError(f"cannot join along {dim!r}: {found}")

    for config, data in zip(configs, datas, strict=True):
        # A label that only this part has selected becomes one of the settings of its learners or its environments.
        selected = {key: x for key, x in dimensions.fixed(data).items() if key not in shared}
        of_env = {key: x for key, x in selected.items() if dimensions.changes_env(key, config)}
        of_learner = {key: x for key, x in selected.items() if key in config.get("grid", ()) and key not in of_env}
        for env in _names(data, "env"):
            settings = _with(_env_settings(config, env), of_env)
            put(merged["envs"], env, settings, f"the environment {env!r}" if env else "the environment")
            for name in _names(data, "learner"):
                own = config.get("learners", {}).get(name, {})
                if env in own.get("by_env", [env]):
                    settings = _with(own["by_env"][env] if "by_env" in own else own, of_learner)
                    put(merged["learners"].setdefault(name, {}), env, settings, f"the learner {name!r}")
            if dim == "seed":  # a learner's settings may depend on the horizon
                horizon = selected.get("horizon", shared.get("horizon", config.get("horizon")))
                put(horizons, env, horizon.get(env) if isinstance(horizon, dict) else horizon, "the horizon")
        for key, values in config.get("grid", {}).items():
            if key != "env" and (key in data.dims or key in shared):
                labels = data[key].values.ravel().tolist()
                is_plain = all(label in values for label in labels)  # otherwise, equal labels may hide other values
                put(merged["grid"], key, sorted(labels, key=str) if is_plain else values, f"the grid of {key!r}")
        for key in _BY_METRIC:
            for name, value in config.get(key, {}).items():
                put(merged[key], name, value, f"the metric {name!r}")

    for name, own in merged["learners"].items():
        first = next(iter(own.values()))
        everywhere = len(own) == len(merged["envs"]) and all(x == first for x in own.values())
        merged["learners"][name] = first if everywhere else {"by_env": own}
    merged["learners"].pop("", None)
    if "" in merged["envs"]:
        merged["env"] = merged.pop("envs")[""]
    merged["grid"] = {key: configs[0].get("grid", {}).get(key, values) for key, values in merged["grid"].items()}
    merged["env_keys"] = [key for key in merged["grid"] if any(dimensions.changes_env(key, x) for x in configs)]
    rest = [{key: x for key, x in config.items() if key not in _MERGED} for config in configs]
    same = {key: x for key, x in rest[0].items() if all(key in own and own[key] == x for own in rest)}
    parts = [{key: x for key, x in own.items() if key not in same} for own in rest]
    if any(parts):
        merged["parts"] = parts
    return same | {key: x for key, x in merged.items() if x or any(key in config for config in configs)}


def _names(data: xr.Dataset, dim: str) -> list[str]:
    """The labels of `dim` as a config has them. A learner or an environment without a label has an empty one."""
    return list(map(str, data[dim].values.ravel().tolist())) if dim in data.coords else [""]


def _env_settings(config: Config, name: str) -> object:
    if "env" in config.get("grid", ()):  # a config does not say which of these has the label
        return {"one of": config["grid"]["env"]}
    envs = config.get("envs", config.get("env"))
    return envs.get(name) if "envs" in config and isinstance(envs, dict) else envs  # a reproduction may list them


def _with(settings: Any, selected: Mapping[str, Any]) -> object:
    if not selected:
        return settings
    own = settings if isinstance(settings, dict) else {"class": settings}
    return own | {"selected": own.get("selected", {}) | selected}


def _difference(first: object, second: object, where: str) -> str | None:
    """The first setting in which two descriptions differ, in words."""
    if isinstance(first, dict) and isinstance(second, dict):
        for key in first | second:
            one, other = first.get(key), second.get(key)
            if key == "class":
                one, other = _class(one), _class(other)
            if found := _difference(one, other, where if key == "settings" else f"{key!r} of {where}"):
                return found
        return None
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        pairs = enumerate(zip(first, second, strict=True))
        return next(filter(None, (_difference(*pair, f"entry {i} of {where}") for i, pair in pairs)), None)
    if first == second:
        return None
    return f"{where} is {reprlib.repr(first)} in one result, and {reprlib.repr(second)} in another"


def _class(name: object) -> object:
    """Older files name a built-in class by the file that it was in."""
    return name.rpartition(".")[2] if isinstance(name, str) and name.startswith("jaxbandit.") else name
