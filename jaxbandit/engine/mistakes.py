"""Clear messages for common mistakes in traced code, with the user's own file and line."""

import contextlib
import dataclasses
import linecache
import re
import traceback
from collections.abc import Iterator
from types import CodeType

import jax

from jaxbandit.core.answers import is_library, users_method
from jaxbandit.protocols import Learner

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
_OPTIONAL = re.compile(rf"\b((?!self\.)(?:\w+\.)+({'|'.join(_ABSENT)}))\b(?!\()")


def _users_lines(error: Exception) -> list[tuple[CodeType, int]]:
    """The functions and line numbers of the user's code in the traceback, innermost first."""
    return [
        (frame.f_code, line)
        for frame, line in reversed(list(traceback.walk_tb(error.__traceback__)))
        # A dataclass generates `__setattr__` in the user's module, but it is not their code.
        if not is_library(frame.f_globals.get("__name__")) and frame.f_code.co_name != "__setattr__"
    ]


def _absent_field(error: Exception, lines: list[tuple[CodeType, int]]) -> str | None:
    """The explanation of an error about None, from the nearest line that reads a field which can be None."""
    if not re.search(r"\bNone(Type)?\b", str(error)):
        return None
    for code, last in lines:
        for line in range(last, code.co_firstlineno - 1, -1):
            if found := dict(_OPTIONAL.findall(linecache.getline(code.co_filename, line))):
                reasons = (f"{name} is None if {_ABSENT[field]}" for name, field in found.items())
                return f"{'. '.join(reasons)}, or test `is None` first. The error was: {{error}}"
    return None


@contextlib.contextmanager
def user_errors(acting: Learner | None = None) -> Iterator[None]:
    """Explain common mistakes in traced code, with the user's file and line and a fix. Other errors pass through.

    If a base class of the learner that is `acting` fails on the result of a user's method, the place is that method.
    """
    try:
        yield
    except Exception as error:
        lines = _users_lines(error)
        known = (
            text for kind, pattern, text in _MISTAKES if isinstance(error, kind) and re.search(pattern, str(error))
        )
        meaning = next(known, None) or _absent_field(error, lines)
        if meaning is None or traceback.extract_tb(error.__traceback__)[-1].filename == __file__:  # already explained
            raise
        if lines:
            code, line = lines[0]
            place = f"{code.co_filename}, line {line}, in {code.co_qualname.rpartition('<locals>.')[2]}"
            source = f"\n    {linecache.getline(code.co_filename, line).strip()}".rstrip()
        elif acting is not None and (found := users_method(acting, "act")):
            place, source = f"{found[1]}, in the result of {found[0]}", ""
        else:
            raise
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"{place}: {meaning.replace('{error}', str(error))}{source}") from error
