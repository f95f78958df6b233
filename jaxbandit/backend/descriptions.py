"""Describing the values in a trace, so that two descriptions are equal only if the values are.

`Description.add` lists the kinds of value that can be described in full. Any other value is opaque. A `repr` is not
enough, because it may shorten an array or leave out a field, and a function's name does not say what it does.
"""

import abc
import enum
import functools
import sys
import types
from collections.abc import Callable, Container, Mapping
from typing import Any, Generic

import jax
import numpy as np
from jax import sharding
from jax.tree_util import PyTreeDef

from jaxbandit.engine.keys import is_key

_PLAIN = {type(None), bool, int, float, complex, str, bytes, type(Ellipsis)}
# An option of JAX, or the place where an array is kept.
_CHOICES = enum.Enum, sharding.Sharding, sharding.Mesh, sharding.AbstractMesh, sharding.PartitionSpec, jax.Device
_WITHOUT_FIELDS = object, Generic, abc.ABC

# The parameters that cannot change a result, by the name of their operation or class. A trace already holds the
# operations of every gradient that it takes, and no cached program is differentiated. So it needs no rule for a
# derivative.
UNUSED: dict[str, set[str]] = {
    "custom_jvp_call": {"jvp_jaxpr_fun"},
    "custom_vjp_call": {"fwd_jaxpr_thunk", "bwd", "out_trees"},
    "remat2": {"policy"},
    "CustomRoot": {"f", "tangent_solve", "solve"},  # `solve_jaxpr` is the trace of `solve`
    "reduce": {"computation"},  # `jaxpr` is its trace
    "jit": {"name", "inline", "keep_unused", "donated_invars", "ctx_mesh"}
    | {"in_shardings", "out_shardings", "in_layouts", "out_layouts"},
}


class Description:
    """The words and arrays that describe some values. `of_jaxpr` gives the word for a jaxpr among them.

    Attributes:
        opaque: The names of the values that could not be described.
    """

    def __init__(self, of_jaxpr: Callable[[Any], str] | None = None) -> None:
        self.words: list[str] = []
        self.arrays: list[np.ndarray] = []
        self.opaque: list[str] = []
        self._of_jaxpr = of_jaxpr
        self._inside: list[int] = []  # an object may refer back to itself

    def add(self, value: Any) -> None:
        """Describe `value`, or else note that it is opaque."""
        kind = type(value)
        if kind in _PLAIN:
            self.words.append(repr(value))
        elif kind is tuple or kind is list or (isinstance(value, tuple) and _is_jaxs(kind)):
            self.words.append(f"{kind.__name__} of {len(value)}")
            for item in value:
                self.add(item)
        elif isinstance(value, np.dtype) or (isinstance(value, _CHOICES) and _is_jaxs(kind)):
            self.words.append(repr(value))
        elif isinstance(value, jax.core.Tracer | jax.Ref):  # its numbers are not known, or can change
            self.opaque.append(kind.__name__)
        elif self._of_jaxpr and hasattr(value, "eqns"):
            self.words.append(self._of_jaxpr(value))
        elif _is_array(value):
            array = np.asarray(jax.random.key_data(value) if is_key(value) else value)
            self.words.append(f"array of {array.dtype.type.__name__}")
            self.arrays.append(array)
        elif kind is dict:
            self.add_named(value)
        elif kind in (set, frozenset) and all(type(item) in _PLAIN for item in value):
            self.words.append(repr(sorted(map(repr, value))))
        elif kind is PyTreeDef:
            self.add((value.node_data(), value.children()))
        elif kind is jax.core.ShapedArray:
            self.words.append(value.str_short())
            self.add(value.dtype)  # the short name of a key's type does not identify its generator
        elif _has_fixed_meaning(value):
            self.words.append(f"{value.__module__}.{value.__qualname__}")
        elif id(value) not in self._inside and (fields := _fields(value)) is not None:
            self.words.append(f"{kind.__module__}.{kind.__qualname__}")
            self._inside.append(id(value))
            self.add_named(fields, UNUSED.get(kind.__name__, ()))
            self._inside.pop()
        else:
            self.opaque.append(getattr(value, "__name__", kind.__name__))

    def add_named(self, values: Mapping[Any, Any], unused: Container[str] = ()) -> None:
        """Describe the entries of `values` whose names are not in `unused`."""
        self.words.append("named")
        for name in sorted(values, key=str):
            if name in unused:
                continue
            self.add(name)
            if type(values[name]) is dict:
                self.add_named(values[name], unused)
            else:
                self.add(values[name])
        self.words.append("end")


def _is_jaxs(code: object) -> bool:
    return str(getattr(code, "__module__", None)).partition(".")[0] in ("jax", "jaxlib")


def _is_array(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return not value.dtype.hasobject
    return isinstance(value, jax.Array) or (isinstance(value, int | float | complex) and _is_jaxs(type(value)))


def _has_fixed_meaning(value: Any) -> bool:
    """Whether `value` is a class or a function that JAX or Python defines at the top of a module."""
    if not isinstance(value, type | types.FunctionType) or not (_is_jaxs(value) or value.__module__ == "builtins"):
        return False
    return value is type(None) or getattr(sys.modules.get(value.__module__), value.__qualname__, None) is value


def _fields(value: object) -> dict[str, object] | None:
    """All the attributes of `value`, if JAX defines its class in Python. A compiled class can hide some."""
    kind = type(value)
    bases = [base for base in kind.__mro__ if base not in _WITHOUT_FIELDS]
    classes = bases if type(kind) in (type, abc.ABCMeta) else [*bases, type(kind)]  # a compiled class has its own type
    if not bases or any(x.__module__.partition(".")[0] != "jax" for x in classes):
        return None
    slots = [name for base in bases for name, x in vars(base).items() if isinstance(x, types.MemberDescriptorType)]
    return {
        name: getattr(value, name, None)
        for name in (*slots, *getattr(value, "__dict__", ()))
        if not isinstance(getattr(kind, name, None), functools.cached_property)
    }
