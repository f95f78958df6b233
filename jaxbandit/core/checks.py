"""Argument checks. Each returns the value in a standard form, or raises an error that says what is allowed.

A traced value is not known yet, so only its shape is checked.
"""

import difflib
import math
import numbers
import re
import reprlib
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

INT32_MAX = 2**31 - 1
FLOAT32_MAX = float(np.finfo(np.float32).max)


def is_traced(*values: object) -> bool:
    """Whether any of `values` is being traced by `jit`, `vmap` or `grad`, or is a list or tuple that holds one.

    A traced value is not known yet. So guard a check of your own with it, as in `if not is_traced(x) and x % 2:`.
    """
    jax = sys.modules.get("jax")  # this module must not import JAX
    if jax is None:
        return False
    leaves = (leaf for x in values for leaf in (jax.tree.leaves(x) if isinstance(x, list | tuple) else [x]))
    return any(issubclass(kind, jax.core.Tracer) for kind in set(map(type, leaves)))


def ndim(value: Any) -> int:
    """The number of axes of an array or of nested lists, which may be ragged or hold traced values."""
    if isinstance(value, list | tuple):
        return 1 + (ndim(value[0]) if value else 0)
    return np.ndim(value)


def _traced_scalar(name: str, value: object, wanted: str) -> Any:
    if ndim(value):
        raise TypeError(f"{name} must be {wanted}, got {reprlib.repr(value)}")
    return value


def _plain(value: Any) -> object:
    """Unwrap a NumPy or JAX scalar."""
    return value.item() if getattr(value, "shape", None) == () else value


def _range(low: float, high: float, open_low: bool = False, open_high: bool = False) -> str:
    if math.isinf(low) and math.isinf(high):
        return "finite"
    left = "(" if open_low or math.isinf(low) else "["
    right = ")" if open_high or math.isinf(high) else "]"
    return f"in {left}{low:g}, {high:g}{right}"


def number(
    name: str,
    value: object,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    open_low: bool = False,
    open_high: bool = False,
) -> float:
    """Check that a value is a finite real number within a range, and return it as a float.

    Args:
        name: The name of the argument, for the error message.
        value: The value to check. It must fit in float32.
        low: The smallest value allowed.
        high: The largest value allowed.
        open_low: Whether to exclude `low` itself.
        open_high: Whether to exclude `high` itself.

    Examples:
        >>> import jaxbandit as jb
        >>> jb.checks.number("discount", 1, 0, 1, open_high=True)
        Traceback (most recent call last):
        ValueError: discount must be in [0, 1), got 1
    """
    if is_traced(value):
        return _traced_scalar(name, value, "a number")
    value = _plain(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, got {reprlib.repr(value)}")
    real = float(value)
    on_open_end = (open_low and real == low) or (open_high and real == high)
    if not low <= real <= high or on_open_end or math.isinf(real):
        raise ValueError(f"{name} must be {_range(low, high, open_low, open_high)}, got {value!r}")
    if abs(real) > FLOAT32_MAX:
        raise ValueError(f"{name} must fit in float32 (at most {FLOAT32_MAX:.1e} in size), got {value!r}")
    return real


def positive(name: str, value: object) -> float:
    """Check that `value` is a finite number above 0, and return it as a float."""
    return number(name, value, 0, open_low=True)


def probability(name: str, value: object) -> float:
    """Check that `value` is a number in $[0, 1]$, and return it as a float."""
    return number(name, value, 0, 1)


def integer(name: str, value: object, low: int = 1, high: int = INT32_MAX) -> int:
    """Check that `value` is a whole number from `low` to `high`, and return it as an int. `1e6` is accepted."""
    if is_traced(value):
        return _traced_scalar(name, value, "a whole number")
    value = _plain(value)
    wanted = f"{name} must be a whole number from {low} to {high:,}"
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{wanted}, got {reprlib.repr(value)}")
    real = float(value)
    if not low <= real <= high or not real.is_integer():
        raise ValueError(f"{wanted}, got {value!r}")
    return int(real)


def size(name: str, value: object, low: int = 1, high: int = INT32_MAX) -> int:
    """Like `integer`, for a number that sets a shape and so cannot be traced."""
    if is_traced(value):
        raise TypeError(
            f"{name} sets a shape, so it must be a Python number, not traced; under jax.jit, make it static"
        )
    return integer(name, value, low, high)


def flag(name: str, value: object) -> bool:
    """Check that `value` is `True` or `False`, and return it."""
    if is_traced(value):
        return _traced_scalar(name, value, "True or False")
    value = _plain(value)
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be True or False, got {reprlib.repr(value)}")
    return value


def shape(name: str, found: tuple[int, ...], axes: Sequence[tuple[str, int | None]]) -> None:
    """Check a shape against `axes`, which are pairs of a name and a length. `None` allows any length above 0."""
    fits = len(found) == len(axes) and all(n in (None, size) for (_, n), size in zip(axes, found, strict=True))
    if not fits or 0 in found:
        wanted = ", ".join(axis if size is None else f"{axis}={size}" for axis, size in axes)
        empty = " with no empty axis" if 0 in found else ""
        raise ValueError(f"{name} must have shape ({wanted}){empty}, got shape {found}")


def array(
    name: str, value: object, axes: tuple[str, ...], low: float = -math.inf, high: float = math.inf
) -> np.ndarray:
    """Check that a value is a non-empty array of finite numbers within a range.

    Args:
        name: The name of the argument, for the error message.
        value: An array, or nested lists of numbers.
        axes: One name for each axis that the array must have, such as `("contexts", "arms")`.
        low: The smallest entry allowed.
        high: The largest entry allowed.

    Returns:
        A read-only float64 copy. If `value` is traced or holds traced values, a traced array of floats.
    """
    traced = is_traced(value)
    try:
        values = sys.modules["jax"].numpy.asarray(value, float) if traced else np.array(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be numbers of shape ({', '.join(axes)}), got {reprlib.repr(value)}") from None
    shape(name, values.shape, [(axis, None) for axis in axes])
    if traced:
        return values
    bad = ~((values >= max(low, -FLOAT32_MAX)) & (values <= min(high, FLOAT32_MAX)))
    if bad.any():
        where = np.argwhere(bad)[0]
        raise ValueError(f"{name}{where.tolist()} must be {_range(low, high)}, got {values[tuple(where)]}")
    values.setflags(write=False)
    return values


def instance(name: str, value: object, kind: type, example: str) -> Any:
    """Check that `value` is an instance of `kind`, and return it. The error suggests the text `example`."""
    if isinstance(value, type) and issubclass(value, kind):
        raise TypeError(f"{name} is the class {value.__name__}; pass an instance, {value.__name__}(...)")
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be of type {kind.__name__}, such as {example}, got {reprlib.repr(value)}")
    return value


def choice(name: str, value: object, options: Iterable[str]) -> str:
    """Check that `value` is one of `options`, and return it. The error suggests the closest option."""
    options = list(options)
    if isinstance(value, str) and value in options:
        return value
    lowered = {option.lower(): option for option in options}
    near = difflib.get_close_matches(str(value).lower(), lowered, n=1, cutoff=0.5)
    hint = f" Did you mean {lowered[near[0]]!r}?" if near else ""
    raise ValueError(f"{name} must be one of {options}, got {value!r}.{hint}")


def latex(text: str) -> str:
    r"""`text`, unless it is LaTeX in which Python has turned a command such as `\alpha` into a control character."""
    if re.search(r"\$[^$]*[\a\b\f\r\t\v][^$]*\$", text):
        raise ValueError(f'the name {text!r} has a control character. Write LaTeX as a raw string, as in r"$\\alpha$".')
    return text


def function(name: str, value: object, example: str) -> Any:
    """Check that `value` can be called and is not a class, and return it. The error suggests the text `example`."""
    if isinstance(value, type) or not callable(value):
        raise TypeError(f"{name} must be a function or a schedule, such as {example}, got {reprlib.repr(value)}")
    return value


def optimizer(name: str, value: object, learning_rate: object) -> Any:
    """Check that `value` is an optax optimiser, a function from a learning rate to one, or `None`, and return it.

    An optimiser already has its rate, so `learning_rate` must then be `None`.
    """
    has_rate = hasattr(value, "update")
    if has_rate and learning_rate is not None:
        raise ValueError(
            f"learning_rate={learning_rate} would have no effect, as the {name} already has its rate. "
            f"Pass the function, such as {name}=optax.adam, or leave learning_rate out."
        )
    if not (value is None or has_rate or (callable(value) and hasattr(value(0.1), "update"))):
        raise TypeError(
            f"{name} must be an optax optimiser or a function from a rate to one, such as optax.adam, "
            f"got {reprlib.repr(value)}"
        )
    return value


def per_arm(
    name: str, value: object, low: float = -math.inf, *, open_low: bool = False, arms: int | None = None
) -> Any:
    """Check that a value is one finite number, or has one for each arm, and return it as a float or an array.

    Args:
        name: The name of the argument, for the error message.
        value: The value to check.
        low: The smallest value allowed.
        open_low: Whether to exclude `low` itself.
        arms: The number of arms, such as `spec.arms` in `prepare`. `None` allows any number of them.
    """
    if not ndim(value):
        return number(name, value, low, open_low=open_low)
    values = array(name, value, ("arms",))
    if arms is not None:
        one_or_each(name, values, arms)
    if not is_traced(values):
        number(f"{name}[{values.argmin()}]", values.min(), low, open_low=open_low)
    return values


def one_or_each(name: str, value: ArrayLike, arms: int) -> None:
    """Check that a `per_arm` setting is one number, or has one value per arm."""
    if (found := np.shape(value)) not in ((), (arms,)):
        raise ValueError(f"{name} must be one number, or one for each of the {arms} arms, got {found[0]}")
