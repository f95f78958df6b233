"""The names that an agent's arms, contexts and features had in the user's data."""

import dataclasses
import datetime
import functools
import re
import reprlib
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxbandit.data import Log, Preprocessing, requirements
from jaxbandit.data.lookup import Lookup
from jaxbandit.protocols import Environment


def numbered_features(count: int) -> tuple[str, ...]:
    """The column names that `simulate_log` gives to features."""
    return tuple(f"feature_{index}" for index in range(count))


def _text(value: object) -> str:
    """A standard spelling of a value. The same value can be a category in one log, and a number or date in another."""
    if type(value) in (str, int):
        return str(value)
    if np.asarray(value).ndim == 0 and pd.isna(value):
        return ""
    if isinstance(value, datetime.date | np.datetime64):
        return str(pd.Timestamp(value)).removesuffix(" 00:00:00")
    if isinstance(value, bool | np.bool_) or (isinstance(value, float | np.floating) and value % 1 == 0):
        return str(int(value))
    return str(value)


@dataclasses.dataclass(frozen=True)
class Contexts:
    """What each discrete context stands for: its `values` in a log's `columns`, as text."""

    columns: tuple[str, ...]
    values: tuple[tuple[str, ...], ...]

    @classmethod
    def of(cls, log: Log) -> "Contexts":
        labels = requirements.discrete(log, "learner")[1]
        rows = labels.to_frame().itertuples(index=False, name=None)
        return cls(tuple(labels.names), tuple(tuple(map(_text, row)) for row in rows))

    @functools.cached_property
    def _index(self) -> tuple[list[Lookup], dict[tuple[int, ...], int]]:
        """A lookup of each column's values, and the number of each context by the places of its values in them."""
        lookups, places = [], []
        for column in zip(*self.values, strict=True):
            codes, texts = pd.factorize(np.array(column, object))
            # Such a column held numbers, so another table may write its 9 as 09.
            is_whole = all(re.fullmatch(r"|0|-?[1-9]\d{0,99}", text) for text in texts)
            lookups.append(Lookup([int(text) if is_whole and text else text for text in texts]))
            places.append(codes.tolist())
        return lookups, {row: number for number, row in enumerate(zip(*places, strict=True))}

    def _position(self, row: Sequence[object]) -> int:
        lookups, numbers = self._index
        if len(row) != len(lookups):
            return -1
        return numbers.get(tuple(known.places([_text(x)])[0] for known, x in zip(lookups, row, strict=True)), -1)

    def number(self, context: object) -> int:
        """The number of one context, from its value or its tuple of values."""
        if (position := self._position(context if isinstance(context, tuple | list) else [context])) < 0:
            known = [row if len(row) > 1 else row[0] for row in self.values]
            raise ValueError(
                f"context must be one of the values in the columns {list(self.columns)} of the agent's log, "
                f"{reprlib.repr(known)}, got {context!r}"
            )
        return position

    def named(self, numbers: np.ndarray) -> pd.DataFrame:
        """The values of the contexts with these numbers, with a row for each."""
        return pd.DataFrame(list(self.values), columns=list(self.columns)).iloc[numbers].reset_index(drop=True)

    def numbers(self, log: Log, owner: str) -> np.ndarray:
        """The number of each row's context."""
        if not all(column in log.context for column in self.columns):
            raise ValueError(
                f"{owner} reads its context from the columns {list(self.columns)}, but the log's context has "
                f"{list(log.context.columns)}. Pass those columns as context= to data.log."
            )
        codes, rows = requirements.combinations(log, list(self.columns))
        positions = np.array([self._position(row) for row in rows])[codes]
        if (new := positions < 0).any():
            first = dict(zip(self.columns, rows[codes[new.argmax()]], strict=True))
            raise ValueError(
                f"{owner} does not know the contexts of {new.sum():,} rows, such as {first}. Read all the rows as "
                "one log and split it, or use a learner that reads features."
            )
        return positions


class Labels(NamedTuple):
    """The names of the `arms`, the `preprocessing` that made the features, and the `contexts`, where there are any."""

    arms: tuple[Hashable, ...] | None = None
    preprocessing: Preprocessing | None = None
    contexts: Contexts | None = None

    @classmethod
    def of(cls, env: object) -> "Labels":
        if isinstance(names := getattr(env, "names", None), tuple | list):
            return cls(tuple(names), getattr(env, "preprocessing", None))
        wrapped = getattr(env, "env", None)
        return cls.of(wrapped) if isinstance(wrapped, Environment) else cls()
