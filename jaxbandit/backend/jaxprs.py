"""Reading a jaxpr: evaluating it by other rules, and finding its digest, its operations and its largest array."""

from __future__ import annotations

import functools
import math
import re
import sys
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.backend.descriptions import UNUSED, Description
from jaxbandit.support.digests import digest

if TYPE_CHECKING:
    from jax.core import ShapedArray
    from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal, Primitive, Var

_DEBUGGING = frozenset(["debug_callback", "debug_print"])  # these call Python too, but they return nothing
_CALLS_OUT = re.compile("callback|ffi")
CALLS = {
    "jit": "jaxpr",
    "remat2": "jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
}
"""The operations that only call a jaxpr, and the parameter that holds it."""


def evaluate(
    closed: ClosedJaxpr | Jaxpr, values: Sequence[Any], apply: Callable[[JaxprEqn, list[Any]], Sequence[Any]]
) -> list[Any]:
    """The results of a jaxpr on `values`, where `apply` gives those of each operation."""
    jaxpr = getattr(closed, "jaxpr", closed)
    constants = map(jnp.asarray, getattr(closed, "consts", ()))
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *values], strict=True))

    def read(var: Var | Literal) -> Any:
        return lax.convert_element_type(var.val, var.aval.dtype) if hasattr(var, "val") else known[var]

    for eqn in jaxpr.eqns:
        known.update(zip(eqn.outvars, apply(eqn, [read(var) for var in eqn.invars]), strict=True))
    return [read(var) for var in jaxpr.outvars]


def bind(eqn: JaxprEqn, *arrays: Array) -> list[Array]:
    """Apply the operation of `eqn` to `arrays`."""
    with eqn.ctx.manager:
        result = eqn.primitive.bind(*arrays, **eqn.primitive.get_bind_params(eqn.params))
    return list(result) if eqn.primitive.multiple_results else [result]


class Summary(NamedTuple):
    """A summary of a jaxpr, including the jaxprs nested in it.

    Attributes:
        digest: A hash of every operation and constant.
        primitives: The names of the operations.
        largest: The number of entries and the abstract value of the largest array.
        opaque: The names of the things that can change the result, and that the digest does not cover.
    """

    digest: str
    primitives: frozenset[str]
    largest: tuple[int, ShapedArray | None]
    opaque: frozenset[str]

    @property
    def debugging(self) -> frozenset[str]:
        """The operations that only show values to the user."""
        return self.primitives & _DEBUGGING


def unreadable(cause: str) -> Summary:
    """The summary of code that has no jaxpr to read."""
    return Summary("", frozenset(), (0, None), frozenset([cause]))


_summaries: weakref.WeakKeyDictionary[ClosedJaxpr | Jaxpr, Summary] = weakref.WeakKeyDictionary()


def summary(closed: ClosedJaxpr | Jaxpr) -> Summary:
    """Summarise a jaxpr. The result is cached, because the same nested jaxprs appear in every trace."""
    if (known := _summaries.get(closed)) is None:
        known = _summaries[closed] = _summarise(closed)
    return known


def _summarise(closed: ClosedJaxpr | Jaxpr) -> Summary:
    jaxpr = getattr(closed, "jaxpr", closed)
    numbers = {var: str(number) for number, var in enumerate([*jaxpr.constvars, *jaxpr.invars])}
    nested: list[Summary] = []
    largest = 0, None

    def of_jaxpr(inner: ClosedJaxpr | Jaxpr) -> str:
        nested.append(summary(inner))
        return nested[-1].digest

    def add_shared(value: object) -> None:
        word, unseen = _described(value)
        found.words.append(word)
        found.opaque += unseen

    def add_variable(var: Var | Literal) -> None:
        if hasattr(var, "val"):
            add_shared(var.aval)
            found.add(var.val)
        else:
            found.words.append(numbers[var])

    found = Description(of_jaxpr)
    for var in numbers:
        add_shared(var.aval)
    found.add(list(getattr(closed, "consts", ())))
    for eqn in jaxpr.eqns:
        name, before = eqn.primitive.name, len(found.opaque)
        found.words.append(name)
        if name not in _DEBUGGING:
            found.add_named(eqn.params, UNUSED.get(name, ()))
            add_shared(eqn.ctx)
            if len(found.opaque) > before or eqn.primitive not in _known_primitives():
                found.opaque[before:] = [name]  # the user knows the operation, and not its parameters
        for var in eqn.invars:
            add_variable(var)
        found.words.append("=")
        for var in eqn.outvars:
            numbers[var] = str(len(numbers))
            if (size := math.prod(getattr(var.aval, "shape", ()))) > largest[0]:
                largest = size, var.aval
    for var in jaxpr.outvars:
        add_variable(var)
    return Summary(
        digest("\0".join(found.words), *found.arrays),
        frozenset(eqn.primitive.name for eqn in jaxpr.eqns).union(*(inner.primitives for inner in nested)),
        max([largest, *(inner.largest for inner in nested)], key=lambda pair: pair[0]),
        frozenset(found.opaque).union(*(inner.opaque for inner in nested)),
    )


@functools.lru_cache(1024)
def _described(value: object) -> tuple[str, list[str]]:
    """The digest and the opaque parts of a value that many operations share, such as the type of an array."""
    found = Description()
    found.add(value)
    return digest("\0".join(found.words), *found.arrays), found.opaque


@functools.cache
def _known_primitives() -> frozenset[Primitive]:
    """The operations whose meaning is fixed by the version of JAX. The rules of any other one are unknown code.

    JAX exports only about two thirds of them, and each version adds some. With a table, a store would refuse ordinary
    code after an upgrade of JAX.
    """
    modules = [module for name, module in sys.modules.copy().items() if name.startswith("jax._src.")]
    found = (x for module in modules for x in list(vars(module).values()) if issubclass(type(x), type(lax.add_p)))
    return frozenset(primitive for primitive in found if not _CALLS_OUT.search(primitive.name))
