"""From a grid of settings to the cases that it describes."""

import itertools
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxbandit.core import checks
from jaxbandit.core.component import Component, settings
from jaxbandit.core.contexts import fit
from jaxbandit.core.protocols import Environment, Learner
from jaxbandit.core.records import Spec
from jaxbandit.engine import contract

Grid = Mapping[str, Iterable[Any]]
Path = tuple[str, ...]

_RESERVED = ("learner", "seed", "t", "regret", "reward", "optimal")


class Case(NamedTuple):
    """One learner on one environment, ready to run. `name` is for messages, and `given` has the two unprepared."""

    name: str
    learner: Learner
    env: Environment
    spec: Spec
    given: tuple[Learner, Environment]

    @classmethod
    def of(cls, name: str, learner: Learner, env: Environment, horizon: int) -> "Case":
        """Check that the two suit each other and the horizon."""
        given = learner, checks.instance("env", env, Environment, "envs.Bernoulli([0.1, 0.9])")
        env = env.prepare(horizon)
        spec = checks.instance(f"{type(env).__name__}.spec", env.spec, Spec, "Spec(arms=2)")
        checks.integer(f"{type(env).__name__}.spec.arms", spec.arms)
        with contract.user_errors():
            contract.check_revealed(env, spec)
            return cls(name, fit(learner, spec, horizon), env, spec, given)


class Axis(NamedTuple):
    """One grid key: the `values` to set, and the `labels` that stand for them in a result."""

    labels: list[Any]
    values: list[Any]


def axes_of(grid: Grid) -> dict[str, Axis]:
    """Numbers, text and Booleans label themselves, other values print as labels, and a dict gives its own."""
    axes = {}
    for key, given in checks.instance("grid", grid, Mapping, "{'epsilon': [0.01, 0.1]}").items():
        if checks.instance("a grid key", key, str, "'epsilon'") in _RESERVED:
            raise ValueError(f"the grid key {key!r} is a name in every result; write 'learner.{key}' or 'env.{key}'")
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise TypeError(f"grid[{key!r}] must be a list of values, got {reprlib.repr(given)}")
        values = list(given.values() if isinstance(given, Mapping) else given)
        labels = [_label(value) for value in (given if isinstance(given, Mapping) else values)]
        if not labels or len(set(labels)) < len(labels):
            raise ValueError(
                f"grid[{key!r}] must have one or more different values, got {reprlib.repr(labels)}. "
                "To label values that print alike, pass a dict from label to value."
            )
        axes[key] = Axis(labels, values)
    return axes


def _label(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, bool | int | float | str):
        return value
    return getattr(value, "__name__", None) or repr(value)


def _paths(component: Component, prefix: Path) -> Iterator[Path]:
    for name, value in settings(component).items():
        yield (*prefix, name)
        if isinstance(value, Component):
            yield from _paths(value, (*prefix, name))


def _keys(learner: Learner, env: Environment) -> dict[str, list[Path]]:
    """The fields that each grid key could mean. A key may skip the wrappers between its owner and its field."""
    keys: dict[str, list[Path]] = {"env": [("env",)]}
    for owner, component in (("learner", learner), ("env", env)):
        found: dict[str, list[Path]] = {}
        for path in _paths(component, (owner,)):
            for start in range(1, len(path)):
                found.setdefault(".".join(path[start:]), []).append(path)
        for key, paths in found.items():
            nearest = [path for path in paths if len(path) == min(map(len, paths))]
            keys[f"{owner}.{key}"] = nearest
            if key != "env":
                keys[key] = nearest if key.startswith(f"{owner}.") else keys.get(key, []) + nearest
    return keys


def _with(component: Any, changes: dict[Path, Any]) -> Any:
    """`component` with nested fields replaced. A level's fields change together, as they may be checked together."""
    component = changes.get((), component)
    names = dict.fromkeys(path[0] for path in changes if path)
    for name in names:
        checks.choice(f"a swept field of {type(component).__name__}", name, settings(component))
    inner = {name: {path[1:]: new for path, new in changes.items() if path[:1] == (name,)} for name in names}
    fields = {name: _with(getattr(component, name), inner[name]) for name in names}
    return Component.replace(component, **fields) if fields else component


class _Pair(Component):
    learner: Learner
    env: Environment


def at_point(learner: Learner, env: Environment, point: Mapping[str, Any]) -> tuple[Learner, Environment]:
    """The learner and environment with the point's values set. A key that neither has is passed over."""
    keys = _keys(learner, point.get("env", env))
    changes = {}
    for key in point.keys() & keys.keys():
        if len(keys[key]) > 1:
            raise ValueError(f"the grid key {key!r} is ambiguous; write one of {['.'.join(p) for p in keys[key]]}")
        if keys[key][0] in changes:
            raise ValueError(f"two grid keys set {'.'.join(keys[key][0])}; keep one of them")
        changes[keys[key][0]] = point[key]
    pair = _with(_Pair(learner, env), changes)
    return pair.learner, pair.env


def cases_of(learners: Mapping[str, Learner], env: Environment, axes: Mapping[str, Axis], horizon: int) -> list[Case]:
    """A case for each learner and grid point, the last axis varying fastest."""
    envs = axes["env"].values if "env" in axes else [env]
    for world in envs:
        checks.instance("env", world, Environment, "envs.Bernoulli([0.1, 0.9])")
        known = {key: None for learner in learners.values() for key in _keys(learner, world)}
        for key in axes.keys() - known.keys():
            checks.choice("a grid key", key, [name for name in known if "." in key or "." not in name])
    cases = []
    for (name, learner), index in itertools.product(
        learners.items(), np.ndindex(*(len(a.values) for a in axes.values()))
    ):
        chosen = list(zip(axes.items(), index, strict=True))
        where = "".join(f", {key}={axis.labels[i]!r}" for (key, axis), i in chosen)
        point = {key: axis.values[i] for (key, axis), i in chosen}
        cases.append(Case.of(f"{name!r}{where}", *at_point(learner, env, point), horizon))
    return cases
