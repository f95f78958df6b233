"""The part of a component that is not traced, and how two such parts are compared."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import jax
import numpy as np
from jax.tree_util import PyTreeDef

from jaxbandit.core import checks
from jaxbandit.typing import PyTree


class Mixed(NamedTuple):
    """A field that holds both arrays and other things, such as a network's weights and its activation."""

    tree: PyTreeDef
    is_array: tuple[bool, ...]

    def split(self, value: PyTree) -> tuple[list[jax.Array], tuple[object, ...]]:
        """The arrays of `value`, and the rest."""
        parts = list(zip(self.tree.flatten_up_to(value), self.is_array, strict=True))
        return [x for x, is_array in parts if is_array], tuple(x for x, is_array in parts if not is_array)

    def join(self, arrays: Iterable[jax.Array], rest: Iterable[object]) -> PyTree:
        """The inverse of `split`."""
        sources = iter(rest), iter(arrays)
        return self.tree.unflatten(next(sources[is_array]) for is_array in self.is_array)


class Layout(NamedTuple):
    """How the constructor classified a component's attributes.

    Attributes:
        traced: The names of the attributes that hold leaves.
        mixed: The traced attributes that also hold other things.
        built: The names of all the attributes that the constructor set.
    """

    traced: tuple[str, ...]
    mixed: tuple[tuple[str, Mixed], ...]
    built: frozenset[str]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Structure:
    """A component without its leaves. Unlike Python's `==`, its comparison distinguishes 1, 1.0 and True."""

    layout: Layout
    fixed: tuple[tuple[str, PyTree], ...]

    @functools.cached_property
    def _key(self) -> tuple[object, ...]:
        return self.layout.traced, self.layout.mixed, _exact(self.fixed)

    def parts(self) -> Iterator[object]:
        """Every type and every plain value in it, however deeply nested."""
        waiting = [self._key[-1]]
        while waiting:
            part = waiting.pop()
            if type(part) is tuple or type(part) is frozenset:
                waiting += part
            else:
                yield part

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Structure) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return repr((self.layout.traced, self.fixed))


def code_in(structure: PyTreeDef) -> Iterator[object]:
    """Every class and function that a pytree of this structure holds."""
    kind, fixed = structure.node_data() or (tuple, None)
    yield from filter(callable, [kind, *(fixed.parts() if isinstance(fixed, Structure) else [fixed])])
    if dataclasses.is_dataclass(fixed) and not isinstance(fixed, Structure | type):  # a `Spec` holds an interaction
        yield from code_in(jax.tree.structure([getattr(fixed, x.name, None) for x in dataclasses.fields(fixed)]))
    for child in structure.children():
        yield from code_in(child)


def _exact(value: object) -> tuple[object, ...]:
    """A key for comparison, which is equal for two values only if no code can distinguish them."""
    if isinstance(value, tuple | list):
        return type(value), tuple(map(_exact, value))
    if isinstance(value, dict):
        return type(value), tuple(map(_exact, value.items()))
    if isinstance(value, set | frozenset):
        return type(value), frozenset(map(_exact, value))
    if isinstance(value, float | complex):
        return type(value), repr(value)
    if isinstance(value, np.ndarray | jax.Array) and not checks.is_traced(value) and _is_plain(value.dtype):
        return value.dtype, value.shape, np.asarray(value).tobytes()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return type(value), tuple(_exact(getattr(value, field.name, None)) for field in dataclasses.fields(value))
    try:
        hash(value)
    except TypeError:
        return type(value), id(value)
    return type(value), value


def _is_plain(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and not dtype.hasobject
