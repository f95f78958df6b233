"""Fields that declare the range of their values. The constructor checks that range, and `optimize` stays inside it."""

import dataclasses
import functools
import inspect
import math
import re
from collections.abc import Callable
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from jaxbandit.core import checks

_NONE = {"None", "NoneType", "Optional"}


class Range(NamedTuple):
    """The values that a field allows. `types` holds the names in its annotation, such as `float` and `None`."""

    low: float
    high: float
    open_low: bool
    open_high: bool
    types: frozenset[str] = frozenset()


def bounded(
    *,
    default: object = dataclasses.MISSING,
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
    static: bool = False,
    kw_only: bool = False,
) -> Any:
    """Declare a numeric field with its range, as in `rate: float = bounded(default=0.1, above=0, at_most=1)`.

    The generated constructor refuses a value that is outside the range or is not finite, before it calls
    `__post_init__`. `optimize` keeps the field inside the range. A subclass that changes the field's default keeps its
    range.

    The annotation says what the field holds: `float` is one number, and `int` is one whole number. With any other
    type, the field may also hold an array, and the range applies to each entry. Add `| None` to allow `None`, or
    `| Callable` to allow a function.

    Args:
        default: The default value. Without one, the argument is required.
        at_least: The smallest value allowed.
        above: A lower limit that is itself not allowed, in place of `at_least`.
        at_most: The largest value allowed.
        below: An upper limit that is itself not allowed, in place of `at_most`.
        static: Whether the field sets a shape or selects a code path, as for `static`.
        kw_only: Whether the argument must be passed by keyword.

    Examples:
        >>> import jaxbandit as jb
        >>> class Settings(jb.Component):
        ...     rate: float = jb.bounded(default=0.1, above=0, at_most=1)
        >>> Settings(rate=2)
        Traceback (most recent call last):
        ValueError: rate must be in (0, 1], got 2
    """
    low, high = _limit(-math.inf, at_least=at_least, above=above), _limit(math.inf, at_most=at_most, below=below)
    if low >= high:
        raise ValueError(f"the lower limit must be below the upper limit, got {low:g} and {high:g}")
    metadata = {"range": Range(low, high, above is not None, below is not None), "static": static}
    return dataclasses.field(default=default, kw_only=kw_only, metadata=metadata)


def _limit(unlimited: float, **options: float | None) -> float:
    given = [checks.number(name, value) for name, value in options.items() if value is not None]
    if len(given) > 1:
        raise TypeError(f"give {' or '.join(options)}, not both")
    return given[0] if given else unlimited


def read_annotations(cls: type) -> None:
    """Record the types of the fields that `cls` declares with `bounded`. A subclass's annotations do not count."""
    for name, annotation in inspect.get_annotations(cls).items():
        if isinstance(field := vars(cls).get(name), dataclasses.Field) and "range" in field.metadata:
            # Text is compared, because an annotation may be text that cannot be evaluated.
            text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
            types = frozenset(re.findall(r"\w+\b(?!\.)", re.sub(r"(?<=Callable)\[.*\]", "", text))) - {"Union"}
            field.metadata = MappingProxyType(field.metadata | {"range": field.metadata["range"]._replace(types=types)})


def checking(init: Callable[..., None], fields: tuple[dataclasses.Field[Any], ...]) -> Callable[..., None]:
    """A dataclass's constructor `init`, which first checks the arguments of the `fields` that have a range."""
    ranged = [field for field in fields if "range" in field.metadata]
    positional = init.__code__.co_varnames[1 : init.__code__.co_argcount]

    @functools.wraps(init)
    def checked_init(self: object, /, *args: Any, **kwargs: Any) -> None:
        values = list(args)
        for field in ranged:
            if field.name in positional[: len(args)]:
                index = positional.index(field.name)
                values[index] = _checked(field, args[index])
            elif (value := kwargs.get(field.name, field.default)) is not dataclasses.MISSING:
                kwargs[field.name] = _checked(field, value)
        init(self, *values, **kwargs)

    return checked_init if ranged else init


def _checked(field: dataclasses.Field[Any], value: Any) -> object:
    name, (low, high, open_low, open_high, types) = field.name, field.metadata["range"]
    if (value is None and (types & _NONE or field.default is None)) or (callable(value) and "Callable" in types):
        return value
    kinds = types - _NONE - {"Callable"}
    if kinds == {"int"}:
        low, high = max(low, -checks.INT32_MAX), min(high, checks.INT32_MAX)
        least = math.floor(low) + 1 if open_low else math.ceil(low)
        most = math.ceil(high) - 1 if open_high else math.floor(high)
        return (checks.size if field.metadata["static"] else checks.integer)(name, value, least, most)
    number = functools.partial(checks.number, low=low, high=high, open_low=open_low, open_high=open_high)
    if kinds <= {"float", "int"} or not checks.ndim(value):
        return number(name, value)
    values = checks.array(name, value, ("entries",) * checks.ndim(value))
    if not checks.is_traced(values):
        for extreme in (values.min(), values.max()):
            number(f"{name}{np.argwhere(values == extreme)[0].tolist()}", extreme)
    return values
