"""Checks the side information that a user passes to an `Agent` against its spec, and packs it."""

import functools
import itertools
import reprlib
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from jaxbandit.agent.packing import Packing, packing_of, padded
from jaxbandit.agent.preparing import inputs
from jaxbandit.agent.record import Record
from jaxbandit.core import checks
from jaxbandit.protocols import Observation
from jaxbandit.typing import ArrayLike

_FIELDS = {"context": "contexts", "features": "features", "available": "masked"}  # what declares each in a spec


class Observer:
    """Makes the observations of one agent.

    Each check first tries a quick test that ordinary values pass. The full one then decides, and explains.

    Attributes:
        packing: The packing of an observation.
    """

    def __init__(self, record: Record) -> None:
        self._spec, self._labels, spec = record.spec, record.labels, record.spec
        self._needed, self._real = {*inputs(record.given), "available"}, np.float64 if record.x64 else np.float32
        self._sizes = ({"arms": spec.arms} if spec.per_arm else {}) | {"features": spec.features or 0}
        self._accepted = {x for x in itertools.product((False, True), repeat=3) if not self._refusal(*x)}
        self._numbers: dict[object, int] = {}  # of the contexts that were given by their labels

    @functools.cached_property
    def _blank(self) -> Observation:
        """The user can leave out what the learner does not read. Zeros replace it, so that nothing compiles again."""
        return Observation(
            np.int32(0),
            np.int32(0) if self._spec.contexts else None,
            np.zeros(tuple(self._sizes.values()), self._real) if self._spec.features else None,
            np.ones(self._spec.arms, bool) if self._spec.masked else None,
        )

    @functools.cached_property
    def packing(self) -> Packing:
        return packing_of(self._blank)

    def one(
        self, t: int, constant: np.ndarray | None, context: object, features: object, available: object
    ) -> tuple[int, bytes]:
        """The context of round `t`, or 0 without one, and its packed observation. Features must equal `constant`."""
        self._check_given(context, features, available)
        spec, number = self._spec, 0 if context is None else self._context("context", context)
        data = struct.pack("ii", t, number) if spec.contexts else struct.pack("i", t)
        if spec.features:
            data += self._features(self._blank.features if features is None else features, {}, constant).tobytes()
        if spec.masked:
            data += padded(self._available(available, {}).tobytes())
        return number, data

    def many(
        self, t: int, constant: np.ndarray | None, count: int | None, context: Any, features: Any, available: Any
    ) -> Observation:
        """The observations of the rounds from `t` on, with one round for each row."""
        self._check_given(context, features, available)
        count, blank = _rows(count, context=context, features=features, available=available), self._blank
        if t + count > checks.INT32_MAX:
            raise ValueError(f"an agent plays fewer than {checks.INT32_MAX:,} rounds, so it cannot add {count:,} rows")
        rows, rounds = {"rows": count}, np.arange(t, t + count)
        if not count:
            return Observation(rounds)
        return Observation(
            rounds,
            blank.context if context is None else self._contexts(context),
            blank.features if features is None else self._features(features, rows, constant),
            None if available is None else self._available(available, rows),
        )

    def _check_given(self, context: object, features: object, available: object) -> None:
        if (given := (context is not None, features is not None, available is not None)) not in self._accepted:
            raise ValueError(self._refusal(*given))

    def _refusal(self, *given: bool) -> str:
        for (name, field), is_given in zip(_FIELDS.items(), given, strict=True):
            declared = getattr(self._spec, field)
            if is_given and not declared:
                return f"{name} was given, but the spec has {field}={declared}; declare it in the Spec"
            if not is_given and declared and name in self._needed:
                return f"{name} is needed, since the spec has {field}={declared}"
        return ""

    def _context(self, name: str, context: Any) -> int:
        if (labels := self._labels.contexts) is not None:
            if not all(type(x) in (str, int) for x in (context if type(context) is tuple else [context])):
                context = labels.number(context)  # values of other types can be equal and still differ as labels
            elif context in self._numbers:
                context = self._numbers[context]
            else:
                context = self._numbers.setdefault(context, labels.number(context))
        count = self._spec.contexts or 0
        if (type(context) is int or isinstance(context, np.integer)) and 0 <= context < count:
            return int(context)
        return checks.integer(name, context, 0, count - 1)

    def _contexts(self, contexts: Any) -> np.ndarray:
        if isinstance(contexts, pd.DataFrame):
            contexts = self._columns(contexts)
        elif hasattr(contexts, "dtype") and not isinstance(contexts.dtype, pd.api.extensions.ExtensionDtype):
            contexts = np.asarray(contexts)
            is_plain = self._labels.contexts is None and contexts.dtype.kind in "iu" and contexts.ndim == 1
            if is_plain and contexts.min() >= 0 and contexts.max() < self._spec.contexts:
                return contexts
            contexts = contexts.tolist() if contexts.dtype.kind in "iuUO" else contexts
        return np.array([self._context(f"context[{row}]", x) for row, x in enumerate(contexts)])

    def _columns(self, table: pd.DataFrame) -> list[tuple[object, ...]]:
        if (labels := self._labels.contexts) is None or not set(labels.columns) <= set(table.columns):
            wanted = "a sequence of numbers" if labels is None else f"a table with the columns {list(labels.columns)}"
            raise ValueError(f"context must be {wanted}, got a table with the columns {list(table.columns)}")
        return list(table[list(labels.columns)].itertuples(index=False, name=None))

    def _features(self, value: object, rows: dict[str, int], constant: np.ndarray | None) -> np.ndarray:
        sizes, features = rows | self._sizes, _quickly(value, "fiub")
        if (
            features is None
            or features.shape != tuple(sizes.values())
            or (features.dtype.kind != "b" and self._spec.boolean)
            or not float(np.maximum.reduce(abs(features), None)) <= checks.FLOAT32_MAX
        ):
            call = "agent.preprocessing.apply(rows)" + ("" if rows else "[0]")
            hint = "" if self._labels.preprocessing is None else f". Compute them with {call}."
            features = _shaped("features", value, sizes, self._spec.boolean, hint)
        features = features.astype(self._real, copy=False)
        if constant is None and rows and self._spec.constant and "features" in self._needed:
            constant = features[0]
        if constant is not None and (where := changed_feature(constant, features)):
            raise ValueError(f"features must not change, since the spec has constant=True, but {where}")
        return features

    def _available(self, value: object, rows: dict[str, int]) -> np.ndarray:
        available = _quickly(value, "b")
        if available is None or available.shape != (*rows.values(), self._spec.arms):
            available = _shaped("available", value, rows | {"arms": self._spec.arms}, True).astype(bool)
        if not rows and not np.count_nonzero(available):
            raise ValueError(f"available must offer at least one arm, got {available.tolist()}")
        if rows and not (offers := available.any(axis=1)).all():
            raise ValueError(f"available must offer at least one arm in each row, but row {offers.argmin()} has none")
        return available


def _rows(rows: int | None, **given: Any) -> int:
    """The number of rows of the arguments of `act_many`."""
    lengths = {} if rows is None else {"rows": checks.integer("rows", rows, 0)}
    for name, value in given.items():
        if value is None:
            continue
        if not isinstance(value, list | tuple | range) and getattr(value, "ndim", 0) == 0:
            raise TypeError(f"{name} must be a sequence with one entry per row, got {reprlib.repr(value)}")
        lengths[name] = len(value)
    if not lengths:
        raise ValueError(
            "act_many needs context=, features= or available= with one entry per row, or a number of rows="
        )
    if len(set(lengths.values())) > 1:
        raise ValueError(f"{' and '.join(lengths)} must give the same number of rows, got {list(lengths.values())}")
    return max(lengths.values())


def _quickly(value: object, kinds: str) -> np.ndarray | None:
    """`value` as an array, if it has one of these `kinds` of dtype."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        return None
    return array if array.dtype.kind in kinds else None


def remembering(record: Record, features: Callable[[], ArrayLike | None]) -> Record:
    """`record` with the first `features` that its learner reads, if they must stay constant."""
    wanted = record.spec.constant and record.features is None and "features" in inputs(record.given)
    if wanted and (first := features()) is not None:
        return record._replace(features=np.array(first, float))
    return record


def changed_feature(old: np.ndarray, new: ArrayLike) -> str:
    """Describe the first feature that has changed by more than a rounding error. The text is empty if none has."""
    if (old == np.asarray(new)).all():
        return ""
    old, new = np.broadcast_arrays(old, new)
    if not len(changed := np.argwhere(abs(new - old) > 1e-6 * abs(old))):
        return ""
    return f"features{changed[0].tolist()} was {old[*changed[0]]:g} and is {new[*changed[0]]:g}"


def _shaped(name: str, value: object, sizes: dict[str, int], boolean: bool, hint: str = "") -> np.ndarray:
    values = checks.array(name, value, tuple(sizes))
    if values.shape != tuple(sizes.values()):
        raise ValueError(f"{name} must have shape {tuple(sizes.values())}, got shape {values.shape}{hint}")
    if boolean and not ((values == 0) | (values == 1)).all():
        raise ValueError(f"{name} must hold only 0 and 1, or False and True, got {reprlib.repr(values.tolist())}")
    return values
