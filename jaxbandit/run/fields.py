"""Finding and setting the nested field that a grid key refers to."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from jaxbandit.core import checks, declarations
from jaxbandit.core.component import Component, settings
from jaxbandit.protocols import Environment, Learner

Path = tuple[str, ...]


def parts_of(value: object) -> dict[str, object]:
    """The parts that a key can reach in `value`: a component's fields, a dict's entries or a sequence's items.

    A sequence has parts only if it holds a component.
    """
    if isinstance(value, Component):
        return settings(value)
    if isinstance(value, dict):
        return {key: item for key, item in value.items() if isinstance(key, str)}
    if isinstance(value, tuple | list) and any(isinstance(item, Component) for item in value):
        return dict(zip(getattr(value, "_fields", map(str, range(len(value)))), value, strict=True))
    return {}


def has_fields(value: object) -> bool:
    """Whether setting a field to `value` can change which keys exist."""
    return isinstance(value, Component) or bool(parts_of(value))


def _paths(value: object, prefix: Path, changes: Mapping[Path, object], skippable: int) -> Iterator[tuple[Path, int]]:
    """Yield each path below `prefix`, and how many leading names a key may omit. It may omit only wrappers."""
    value = changes.get(prefix, value)
    skippable += isinstance(value, Component) and skippable == len(prefix) - 1
    for name, inner in parts_of(value).items():
        yield (*prefix, name), skippable
        yield from _paths(inner, (*prefix, name), changes, skippable)


def _keys(learner: Learner, env: Environment, changes: Mapping[Path, object]) -> dict[str, list[Path]]:
    """The fields that each grid key could refer to, after `changes` are made."""
    keys: dict[str, list[Path]] = {"env": [("env",)]}
    for owner, component in (("learner", learner), ("env", env)):
        found: dict[str, list[Path]] = {}
        for path, skippable in _paths(component, (owner,), changes, 0):
            for start in range(1, skippable + 1):
                found.setdefault(".".join(path[start:]), []).append(path)
        for key, paths in found.items():
            nearest = [path for path in paths if len(path) == min(map(len, paths))]
            keys[f"{owner}.{key}"] = nearest
            if key != "env":
                keys[key] = nearest if key.startswith(f"{owner}.") else keys.get(key, []) + nearest
    return keys


def keys_at(learner: Learner, env: Environment, point: Mapping[str, object]) -> dict[str, list[Path]]:
    """The fields that each key could refer to at a grid `point`, whose values may have fields of their own."""
    swaps: dict[Path, object] = {}
    nested = {key: value for key, value in point.items() if has_fields(value)}
    for _ in nested:  # each pass can uncover one more level
        keys = _keys(learner, env, swaps)
        swaps = {keys[key][0]: value for key, value in nested.items() if len(keys.get(key, ())) == 1}
    return _keys(learner, env, swaps)


def check_annotated(key: str, owners: Iterable[object]) -> None:
    """Raise if `key`, which names no field, names an attribute without an annotation in `owners` or their parts."""
    for owner in owners:
        if isinstance(owner, Component) and (message := declarations.unannotated(owner, key.rpartition(".")[2])):
            raise ValueError(message)
        check_annotated(key, parts_of(owner).values())


def replaced(value: Any, changes: dict[Path, object]) -> Any:
    """Return `value` with nested parts replaced. An object's fields change together, as its checks may relate them."""
    value = changes.get((), value)
    names = dict.fromkeys(path[0] for path in changes if path)
    if not names:
        return value
    parts, changed = parts_of(value), {}
    for name in names:
        checks.choice(f"a swept field of {type(value).__name__}", name, parts)
        changed[name] = replaced(parts[name], {path[1:]: new for path, new in changes.items() if path[:1] == (name,)})
    if isinstance(value, Component):
        return Component.replace(value, **changed)
    if isinstance(value, dict):
        return value | changed
    return getattr(type(value), "_make", type(value))((parts | changed).values())


def located(learner: Learner, env: Environment, key: str, name: str) -> Path:
    """The path of the field `key` in `learner`. `name` is the argument that gave the key, for error messages."""
    keys = _keys(learner, env, {})
    own = {known: mine for known, paths in keys.items() if (mine := [p[1:] for p in paths if p[0] == "learner"])}
    if checks.instance(name, key, str, "'temperature'") not in own:
        if key in keys:
            raise ValueError(f"{name} must be a setting of the learner, but {key!r} belongs to the environment")
        check_annotated(key, [learner])
        checks.choice(name, key, [known for known in own if "." in key or "." not in known])
    if len(own[key]) > 1:
        raise ValueError(f"the field {key!r} is ambiguous; write one of {['.'.join(path) for path in own[key]]}")
    return own[key][0]


def at_point(learner: Learner, env: Environment, point: Mapping[str, object]) -> tuple[Learner, Environment]:
    """The learner and the environment with the values of a grid `point`. A key that neither has is ignored."""
    keys, changes = keys_at(learner, env, point) if point else {}, {}
    for key in point.keys() & keys.keys():
        if len(keys[key]) > 1:
            raise ValueError(f"the grid key {key!r} is ambiguous; write one of {['.'.join(p) for p in keys[key]]}")
        if keys[key][0] in changes:
            raise ValueError(f"two grid keys set {'.'.join(keys[key][0])}; keep one of them")
        changes[keys[key][0]] = point[key]
    pair = replaced({"learner": learner, "env": env}, changes)
    return pair["learner"], pair["env"]
