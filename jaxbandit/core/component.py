"""The base class of learners, environments and schedules: a frozen dataclass that is also a pytree."""

import collections
import dataclasses
import functools
import inspect
import numbers
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform

import jax
import numpy as np

from jaxbandit.core import checks, declarations, ranges
from jaxbandit.core.structure import Layout, Mixed, Structure
from jaxbandit.support import html
from jaxbandit.typing import ArrayLike, PyTree


def static(*, default: object = dataclasses.MISSING, kw_only: bool = False) -> Any:
    """Declare a numeric field that sets a shape or selects a code path, as in `size: int = static(default=8)`.

    Methods see such a field as a Python value, not a traced one. Each of its values is compiled separately.

    Args:
        default: The default value. Without one, the argument is required.
        kw_only: Whether the argument must be passed by keyword.
    """
    return dataclasses.field(default=default, kw_only=kw_only, metadata={"static": True})


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Room:
    """The allocated size of a buffer, such as a sliding window, of which a numeric field selects the part in use.

    Keep it in a `derived` field, and create the buffer with `room.size` entries. A sweep gives all its points the
    largest `Room` among them, so that they share one compilation. Results must therefore not depend on `size`.

    Attributes:
        size: The number of entries to allocate.
    """

    size: int

    @classmethod
    def at_least(cls, needed: int) -> "Room":
        """Round `needed` up to a power of two, so that nearby values reuse a compilation.

        If `needed` is traced, the size is 0. `rollout` then replaces it with the horizon plus one.
        """
        if checks.is_traced(needed):
            return cls(0)
        return cls(1 << (checks.integer("needed", needed) - 1).bit_length())


def is_room(node: object) -> bool:
    """Whether `node` is a `Room`. It can serve as `is_leaf=` in the functions of `jax.tree`."""
    return isinstance(node, Room)


def derived() -> Any:
    """Declare a field that is not an argument. `__post_init__` computes it and stores it with `set_fields`."""
    return dataclasses.field(init=False, repr=False)


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray | jax.Array) and _is_numeric(value)


def _holds_nan(value: ArrayLike) -> bool:
    if checks.is_traced(value) or not jax.dtypes.issubdtype(getattr(value, "dtype", float), np.floating):
        return False
    return bool(np.isnan(value).any())


def _is_numeric(value: object) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biuf"
    return isinstance(value, numbers.Real | jax.Array)


def _canonical(field: dataclasses.Field[object], value: PyTree) -> PyTree:
    """Give equal settings one type, so that `c=2` and `c=2.0` are the same learner."""
    if field.metadata.get("static"):
        return tuple(value) if isinstance(value, list) else value
    if type(value) in (list, tuple) and value and _all_plain_numbers(value):
        return np.array(value)
    if isinstance(value, numbers.Integral) and field.type in (float, "float"):
        return float(value)
    return tuple(value) if isinstance(value, list) else value


def _all_plain_numbers(value: PyTree) -> bool:
    if type(value) in (list, tuple):
        return all(map(_all_plain_numbers, value))
    return isinstance(value, numbers.Real)


def _show(value: object) -> str:
    if isinstance(value, np.ndarray | jax.Array) and not checks.is_traced(value):
        return repr(np.asarray(value).tolist()) if value.size <= 12 else f"<array {value.shape}>"
    if callable(value) and hasattr(value, "__name__"):
        return str(value.__name__)
    text = repr(value)
    return text if isinstance(value, Component) or len(text) <= 80 else f"<{type(value).__name__}>"


def _redeclare_defaults(cls: type) -> None:
    """Make a value that a subclass assigns to an inherited field the field's new default.

    A plain dataclass would ignore a value with no annotation. With one, it would forget that the field is static.
    """
    annotations = dict(inspect.get_annotations(cls))
    declared = [getattr(base, "__dataclass_fields__", {}) for base in cls.__mro__[1:]]
    for name, inherited in collections.ChainMap(*declared).items():  # a field may come from any of several bases
        is_field = "ClassVar" not in str(inherited.type) and inherited.init
        if is_field and name in vars(cls) and not isinstance(value := vars(cls)[name], dataclasses.Field | property):
            annotations.setdefault(name, inherited.type)
            default = tuple(value) if isinstance(value, list) else value
            setattr(
                cls, name, dataclasses.field(default=default, kw_only=inherited.kw_only, metadata=inherited.metadata)
            )
    cls.__annotations__ = annotations


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field, static, ranges.bounded))
class Component:
    """The base of learners, environments and metrics. A subclass is a frozen dataclass and a JAX pytree.

    No decorator is needed. Each annotated field becomes an argument of the constructor, and is one of two kinds:

    - Numbers, arrays and nested components are the leaves of the pytree. Methods see them as traced values, and a
        sweep over their values needs only one compilation.
    - Anything else, such as text, functions and optimisers, is part of the structure. So is a field declared with
        `static`. Each value is compiled separately.

    If a field mixes arrays with other things, only the arrays are leaves. Declare the range of a number with `bounded`,
    and put any other checks in `__post_init__`. Both run when you construct an instance, but not when JAX rebuilds one
    from its leaves.

    Examples:
        >>> import jax
        >>> import jaxbandit as jb
        >>> class Settings(jb.Component):
        ...     rate: float = 0.5
        ...     size: int = jb.static(default=8)
        >>> Settings().replace(rate=2)
        Settings(rate=2.0, size=8)
        >>> jax.tree.leaves(Settings())
        [0.5]
    """

    if TYPE_CHECKING:
        __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init_subclass__(cls) -> None:
        ranges.read_annotations(cls)
        _redeclare_defaults(cls)
        docstring, own_init = cls.__doc__, "__init__" in vars(cls)
        dataclasses.dataclass(frozen=True, repr=False, eq=False)(cls)
        cls.__doc__ = docstring  # dataclass would generate one from the signature
        cls.__init__.__qualname__ = cls.__name__
        assign_and_validate = cls.__init__ if own_init else ranges.checking(cls.__init__, dataclasses.fields(cls))

        def __init__(self: Component, *args: Any, **kwargs: Any) -> None:
            try:
                assign_and_validate(self, *args, **kwargs)
            except (TypeError, dataclasses.FrozenInstanceError) as error:
                if message := declarations.failed_construction(self, error, kwargs, own_init):
                    error.args = (message,)
                raise
            self._sort_fields()

        __init__.__wrapped__ = assign_and_validate  # type: ignore[attr-defined]
        __init__.__qualname__ = cls.__name__
        cls.__init__ = __init__  # type: ignore[assignment, method-assign]
        jax.tree_util.register_pytree_with_keys(cls, cls._flatten, cls._unflatten)

    def __post_init__(self) -> None:
        """Override this to check how the arguments fit together, and to compute `derived` fields."""
        getattr(super(), "__post_init__", lambda: None)()  # that of a plain mixin, which comes after this class

    def set_fields(self, **values: object) -> None:
        """Store checked or `derived` values in the frozen instance. Call it only from `__post_init__`."""
        vars(self).update(values)

    def _sort_fields(self) -> None:
        """Decide once which attributes hold leaves, as JAX later swaps their values for arbitrary objects."""
        fields, traced, mixed = {field.name: field for field in dataclasses.fields(self)}, [], []
        for name, field in fields.items():
            vars(self)[name] = _canonical(field, getattr(self, name))
        attributes = self._attributes()
        for name in {**fields, **attributes}:
            value = attributes[name]
            if name in fields and fields[name].metadata.get("static"):
                continue
            leaves, tree = jax.tree.flatten(value)
            # An integer that is not a declared field may be a size, so it must not be traced.
            if all(map(_is_numeric, leaves)) and (name in fields or not any(isinstance(x, int) for x in leaves)):
                traced.append(name)
                if name in fields and any(map(_holds_nan, leaves)):
                    raise ValueError(f"{name} must not hold NaN, got {_show(value)}")
            elif any(map(_is_array, leaves)):
                traced.append(name)
                mixed.append((name, Mixed(tree, tuple(map(_is_array, leaves)))))
        vars(self)["_layout"] = Layout(tuple(traced), tuple(mixed), frozenset(attributes))

    def _attributes(self) -> dict[str, PyTree]:
        """The instance's attributes, except its layout and its cached properties."""
        return {
            name: value
            for name, value in vars(self).items()
            if name != "_layout" and not isinstance(getattr(type(self), name, None), functools.cached_property)
        }

    def _flatten(self) -> tuple[list[tuple[jax.tree_util.GetAttrKey, PyTree]], Structure]:
        layout, fixed = vars(self)["_layout"], self._attributes()
        children = {name: fixed.pop(name) for name in layout.traced}
        for name, mixed in layout.mixed:
            children[name], fixed[name] = mixed.split(children[name])
        ordered = tuple((name, fixed[name]) for name in {**self.__dataclass_fields__, **fixed} if name in fixed)
        return [(jax.tree_util.GetAttrKey(name), child) for name, child in children.items()], Structure(layout, ordered)

    @classmethod
    def _unflatten(cls, structure: Structure, leaves: Iterable[PyTree]) -> Self:
        layout, fixed = structure.layout, dict(structure.fixed)
        children = dict(zip(layout.traced, leaves, strict=True))
        for name, mixed in layout.mixed:
            children[name] = mixed.join(children[name], fixed[name])
        self = object.__new__(cls)
        vars(self).update(fixed | children, _layout=layout)
        return self

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some fields changed. Its arguments are checked as in the constructor."""
        copy, built = dataclasses.replace(self, **changes), vars(self)["_layout"].built
        vars(copy).update({name: value for name, value in self._attributes().items() if name not in built})
        return copy

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={_show(value)}" for name, value in settings(self).items())
        return f"{type(self).__name__}({shown})"

    def _repr_html_(self) -> str:
        summary = (type(self).__doc__ or "").partition("\n")[0]
        rows = [(name, _show(value)) for name, value in settings(self).items()]
        return html.table([], rows, title=f"{type(self).__name__}. {summary.replace('`', '')}")

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        (mine, structure), (theirs, other_structure) = jax.tree.flatten(self), jax.tree.flatten(other)
        return structure == other_structure and all(map(np.array_equal, mine, theirs))

    def __hash__(self) -> int:
        return hash(jax.tree.structure(self))


def settings(component: Component) -> dict[str, Any]:
    """The constructor's arguments, by name."""
    return {f.name: getattr(component, f.name) for f in dataclasses.fields(component) if f.init}
