"""Clear messages for common mistakes in traced code, with the user's own file and line."""

import contextlib
import dataclasses
import itertools
import linecache
import re
import traceback
from collections.abc import Iterator
from types import FrameType

import jax
from jax.tree_util import PyTreeDef

from jaxbandit.core.answers import is_library, users_method
from jaxbandit.core.component import Component
from jaxbandit.core.structure import Structure
from jaxbandit.protocols import Spec

_TRACED = "Inside a method, the state, the round and every numeric field are arrays whose values are not known yet."
_STATIC = "If a field decides it, declare the field with jaxbandit.static(default=...)."
_SIZE = f"a shape or a count comes from a traced value. {_TRACED} Take sizes from the spec or from an array's shape. "
# Each row has an error's class, a pattern in its text, and the explanation. The first row that matches is used.
_MISTAKES: list[tuple[type[Exception], str, str]] = [
    (
        jax.errors.TracerBoolConversionError,
        "",
        f"a Python `if`, `while`, `and`, `or`, `min` or `max` tests a traced value. {_TRACED} "
        f"Write jnp.where(condition, a, b), `&`, `|`, jnp.minimum or jnp.maximum. {_STATIC}",
    ),
    (jax.errors.TracerIntegerConversionError, "", f"{_SIZE}To look up in a list, make it a jnp.array. {_STATIC}"),
    (
        jax.errors.TracerArrayConversionError,
        "",
        f"NumPy was given a traced value. {_TRACED} Use jax.numpy (jnp.log for np.log), and jnp.asarray(table)[i].",
    ),
    (
        jax.errors.ConcretizationTypeError,
        r"`(float|int|complex)` function|item\(\)|tolist\(\)",
        f"`math`, float(), int() or .item() was given a traced value. {_TRACED} "
        "Use jax.numpy (jnp.log for math.log) and .astype(...).",
    ),
    (jax.errors.ConcretizationTypeError, "", _SIZE + _STATIC),
    (
        jax.errors.NonConcreteBooleanIndexError,
        "",
        "a Boolean index gives a result with no fixed shape. Write jnp.where(mask, x, 0).",
    ),
    (TypeError, "Shapes must be 1D sequences of concrete", _SIZE + _STATIC),
    (IndexError, "[Ss]lice (indices|entries) must", f"{_SIZE}Mask with jnp.arange(len(x)) < n in place of x[:n]."),
    (
        TypeError,
        "JAX arrays are immutable",
        "an array is changed in place. Write x = x.at[i].set(value) or .add(value).",
    ),
    (dataclasses.FrozenInstanceError, "", "a method assigns to `self`. Keep what changes in the state, and return it."),
    (Exception, "[Ii]ncompatible shapes", "arrays have shapes that do not fit together: {error}"),
    (Exception, "must return one number for each arm", "{error}"),
]
# Why a field of a record can be None.
_ABSENT = {
    "probabilities": "the learner reports no probabilities. Use a learner that does, such as EpsilonGreedy",
    "context": "the environment has no discrete contexts. Use one that has, such as envs.Tabular",
    "features": "the environment has no features. Use one that has, such as envs.Linear",
    "known": "nothing was announced. Give the spec `known=`, or read in `init` what Environment.announce returns",
    "info": "none was given. A round has the `info` of its environment, and feedback has that of the Outcome or of "
    "Agent.update. Give one, and name the learner's `interaction` so that it is not adapted",
}


def code_in(structure: PyTreeDef) -> Iterator[object]:
    """Every class and function that a pytree of this structure holds."""
    kind, fixed = structure.node_data() or (tuple, None)
    yield from filter(callable, [kind, *(fixed.parts() if isinstance(fixed, Structure) else [fixed])])
    if isinstance(fixed, Spec):
        yield from code_in(jax.tree.structure(fixed.interaction))
    for child in structure.children():
        yield from code_in(child)


def _users_line(frames: list[tuple[FrameType, int]]) -> tuple[str, str] | None:
    """The location and text of the innermost line of the user's code.

    If a base class failed while it used the result of a user's method, the location is that method.
    """
    for frame, line in reversed(frames):
        code = frame.f_code
        if code.co_name == "__setattr__":
            continue  # a dataclass generates this method in the user's module, but it is not their code
        if not is_library(frame.f_globals.get("__name__")):
            text = linecache.getline(code.co_filename, line, frame.f_globals).strip()
            name = code.co_qualname.rpartition("<locals>.")[2]
            return f"{code.co_filename}, line {line}, in {name}", f"\n    {text}" if text else ""
        owner = frame.f_locals.get("self")
        if isinstance(owner, Component) and (found := users_method(owner, code.co_name)):
            return f"{found[1]}, in the result of {found[0]}", ""
    return None


def _absent_field(error: Exception, frames: list[tuple[FrameType, int]]) -> str | None:
    """The explanation of an error about None, if the user's code reads a field of a record that is None."""
    if not re.search(r"\bNone(Type)?\b", str(error)):
        return None
    for frame in (frame for frame, _ in reversed(frames) if not is_library(frame.f_globals.get("__name__"))):
        records = {
            name: x for name, x in frame.f_locals.items() if type(x).__module__.startswith("jaxbandit.protocols")
        }
        records |= {f"{name}.obs": value.obs for name, value in records.items() if hasattr(value, "obs")}
        for (name, record), (field, reason) in itertools.product(records.items(), _ABSENT.items()):
            if field in frame.f_code.co_names and getattr(record, field, ()) is None:
                return f"{name}.{field} is None, because {reason}, or test `is None` first. The error was: {{error}}"
    return None


@contextlib.contextmanager
def user_errors() -> Iterator[None]:
    """Explain common mistakes in traced code, with the user's file and line and a fix. Other errors pass through."""
    try:
        yield
    except Exception as error:
        frames = list(traceback.walk_tb(error.__traceback__))
        known = (
            text for kind, pattern, text in _MISTAKES if isinstance(error, kind) and re.search(pattern, str(error))
        )
        meaning = next(known, None) or _absent_field(error, frames)
        restated = frames[-1][0].f_globals is globals()
        if meaning is None or restated or not (place := _users_line(frames)):
            raise
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"{place[0]}: {meaning.replace('{error}', str(error))}{place[1]}") from error
