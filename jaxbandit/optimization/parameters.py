"""The trained fields of a learner, as a list of unconstrained arrays for an optimiser."""

import dataclasses
import functools
import numbers
import reprlib
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.core.component import Component
from jaxbandit.core.ranges import Range
from jaxbandit.engine.adapting import adapt
from jaxbandit.engine.mistakes import user_errors
from jaxbandit.engine.setup import prepared
from jaxbandit.optimization.coordinates import Coordinate, coordinate
from jaxbandit.protocols import Environment, Learner, Metric
from jaxbandit.run import fields
from jaxbandit.run.fields import Path
from jaxbandit.typing import PyTree

Values = Sequence[np.ndarray | Array]
"""One array per `Parameter`. The arrays are NumPy arrays, or are traced."""

DECLARE = "If a field has a fixed range, declare it, as in `rate: float = jb.bounded(default=0.1, above=0, at_most=1)`."

_SHARES = (1, 1 / 2, 1 / 4, 1 / 8, 1 / 16)  # of a step that the learner rejects, which are tried in turn


class Parameter(NamedTuple):
    """One trained number or array.

    Attributes:
        field: The name that the user gave in `fields`.
        name: The full name of the setting, which may be nested in that field.
        path: The path of the setting in the learner.
        leaf: The index of this array among the setting's leaves.
        is_number: Whether the whole setting is one number.
        declared: The range that the setting's field declares, if any.
    """

    field: str
    name: str
    path: Path
    leaf: int
    is_number: bool
    declared: Range | None


class Parameters:
    """All the real numbers in some fields of a learner.

    `start` holds their initial unconstrained coordinates, and `values` converts coordinates to settings.
    """

    def __init__(
        self,
        learner: Learner,
        env: Environment,
        names: Sequence[str],
        horizon: int,
        metrics: Mapping[str, Metric] | None = None,
    ) -> None:
        self.given, self.horizon, self.setup = learner, horizon, prepared(learner, env, horizon, metrics=metrics)
        self._adapt = functools.partial(adapt, spec=self.setup.env.spec, horizon=horizon)
        self._settings: dict[Path, PyTree] = {}
        self.each: list[Parameter] = []
        for name in names:
            self._add(name, fields.located(learner, env, name, "each of fields"))
        given = [np.array(jax.tree.leaves(self._settings[one.path])[one.leaf], float) for one in self.each]
        self._adapt(self.learner(given))  # raises, with the reason, if the learner rejects a default that was filled in
        self._coordinates = [self._coordinate(given, index) for index in range(len(given))]
        self.start, nearby = self._first_steps(given)
        self.adapted = self._differentiable(given, nearby)

    def _add(self, field: str, path: Path) -> None:
        owner = _at(self.given, path[:-1])
        value = _at(self.given, path)
        if _metadata(owner, path[-1]).get("static"):
            raise ValueError(f"the field {field!r} is static, so it has no gradient; choose it with jb.tune")
        if value is None:
            value = _at(self.setup.learner, path)
        if value is None:
            value = getattr(owner, f"default_{path[-1]}", None)
        if value is None:
            raise ValueError(f"the field {field!r} is None; give the learner a number to start from")
        before = len(self.each)
        for inner, setting in _settings(value):
            if path + inner in self._settings:
                raise ValueError(
                    f"fields must name each setting once, but {field!r} repeats a setting that is already named"
                )
            self._settings[path + inner] = setting
            name, is_number = ".".join((field, *inner)), getattr(setting, "ndim", None) == 0 or type(setting) is float
            declared = _metadata(_at(value, inner[:-1]) if inner else owner, (path + inner)[-1]).get("range")
            self.each += [Parameter(field, name, path + inner, leaf, is_number, declared) for leaf in _reals(setting)]
        if len(self.each) == before:
            raise ValueError(
                f"the field {field!r} must hold real numbers to have a gradient, got {reprlib.repr(value)}. Write 1.0 "
                "instead of 1, or use jb.tune to choose a whole number or an option."
            )

    def _coordinate(self, given: Values, index: int) -> Coordinate:
        value, declared = np.asarray(given[index]), self.each[index].declared
        return coordinate(value, declared, lambda x: self.allows([*given[:index], x, *given[index + 1 :]]))

    def _first_steps(self, given: Values) -> tuple[list[Array], Values]:
        """The initial coordinates, and values that the learner accepts which all differ a little from `given`."""
        noise, start, nearby = np.random.default_rng(0), [], list(given)
        for index, own in enumerate(self._coordinates):
            step, before, after = noise.uniform(0.01, 0.02, own.start.shape), nearby[:index], nearby[index + 1 :]
            sides = [jnp.asarray(own.start + sign * step, float) for sign in (1, -1)]
            if not (sides := [x for x in sides if self.allows([*before, np.asarray(own.value(x)), *after])]):
                raise ValueError(
                    f"{type(self.given).__name__} rejects a small change to {self.each[index].name!r} in both "
                    f"directions. {DECLARE} Otherwise, choose its value with jb.tune."
                )
            # Rounding could carry a value over a limit that it lies on, so such a value starts inside.
            start.append(jnp.asarray(own.start, float) if len(sides) == 2 else sides[0])
            nearby[index] = np.asarray(own.value(sides[0]))
        return start, nearby

    def towards(self, position: list[Array], target: list[Array]) -> tuple[list[Array], bool]:
        """Move each coordinate as far towards `target` as the learner accepts, and say whether all of them moved.

        This is for limits that no field declares, such as those that depend on the problem or on another field.
        """
        all_moved = True
        for index, end in enumerate(target):
            for share in _SHARES:
                trial = [*position[:index], position[index] + share * (end - position[index]), *position[index + 1 :]]
                if self.allows(jax.device_get(self.values(trial))):
                    position = trial
                    break
            else:
                all_moved = False
        return position, all_moved

    def values(self, coordinates: Sequence[Array]) -> list[Array]:
        """The settings at `coordinates`."""
        return [own.value(x) for own, x in zip(self._coordinates, coordinates, strict=True)]

    def learner(self, values: Values) -> Learner:
        """Build the learner with `values`, through its usual checks."""
        flat = {one.path: jax.tree.flatten(self._settings[one.path]) for one in self.each}
        for one, value in zip(self.each, values, strict=True):
            flat[one.path][0][one.leaf] = value.item() if isinstance(value, np.ndarray) and not value.ndim else value
        return fields.replaced(self.given, {path: tree.unflatten(leaves) for path, (leaves, tree) in flat.items()})

    def allows(self, values: Values) -> bool:
        """Whether the learner accepts `values` on this environment."""
        try:
            with warnings.catch_warnings(action="ignore"):
                self._adapt(self.learner(values))
        except Exception:  # a user's check may raise anything
            return False
        return True

    def _differentiable(self, given: Values, moved: Values) -> Callable[[Values], Learner]:
        """Return a function from traced values to the prepared learner.

        The function goes through `__post_init__` and `prepare`, so that the gradient passes through derived fields.
        That fails if they test a value with `if`. Then, provided that they derive nothing from the values, the function
        puts the values directly into the prepared learner.
        """

        def build(values: Values) -> Learner:
            with jax.ensure_compile_time_eval():
                return self._adapt(self.learner(values))

        with user_errors():
            try:
                jax.eval_shape(build, self.start)
            except TypeError:
                if (swap := self._swapping(given, moved)) is None:
                    raise
                return swap
        return build

    def _swapping(self, given: Values, moved: Values) -> Callable[[Values], Learner] | None:
        """Return a function that puts values directly into the leaves of the prepared learner.

        Return None if the change from `given` to `moved` changes any leaf that is not just a copy of one of them.
        """
        (old, tree), (new, new_tree) = (jax.tree.flatten(self._adapt(self.learner(x))) for x in (given, moved))
        if tree != new_tree:
            return None
        sources = {}
        for place, leaf in enumerate(new):
            if not np.array_equal(leaf, old[place]):
                if not (same := [index for index, value in enumerate(moved) if np.array_equal(leaf, value)]):
                    return None
                sources[place] = same[0]
        return lambda values: tree.unflatten(values[sources[i]] if i in sources else x for i, x in enumerate(old))


def _at(value: object, path: Path) -> object:
    """The value at `path`, or None. It looks inside any wrappers that were added when the learner was prepared."""
    if not path:
        return value
    parts = fields.parts_of(value)
    if path[0] in parts:
        return _at(parts[path[0]], path[1:])
    return _at(parts["learner"], path) if "learner" in parts else None


def _metadata(owner: object, name: str) -> Mapping[str, Any]:
    """What the field `name` of `owner` declares. It is empty unless `owner` is a component."""
    declared = dataclasses.fields(owner) if isinstance(owner, Component) else ()
    return next((field.metadata for field in declared if field.name == name), {})


def _settings(value: object, path: Path = ()) -> Iterator[tuple[Path, PyTree]]:
    """Yield `value`, or if it has fields of its own, each of those that is not static."""
    if not fields.has_fields(value):
        yield path, value
    for name, inner in fields.parts_of(value).items():
        if not _metadata(value, name).get("static"):
            yield from _settings(inner, (*path, name))


def _reals(setting: PyTree) -> list[int]:
    """The indices of the leaves that can be trained.

    As in a `Component`, a Python number counts as static if the same setting also holds text or a function.
    """
    leaves = jax.tree.leaves(setting)
    numeric = all(isinstance(leaf, numbers.Real | np.ndarray | Array) for leaf in leaves)

    def is_real(leaf: object) -> bool:
        if isinstance(leaf, np.ndarray | np.generic | Array):
            return bool(leaf.size and jnp.issubdtype(leaf.dtype, jnp.floating))
        return numeric and isinstance(leaf, float)

    return [index for index, leaf in enumerate(leaves) if is_real(leaf)]
