"""Finds names among known ones. Arms, classes, categories and contexts are all matched by this one rule."""

from collections.abc import Hashable, Sequence
from numbers import Real

import numpy as np
import pandas as pd

from jaxbandit.data.readers import cells
from jaxbandit.data.readers.columns import Levels, Text
from jaxbandit.data.readers.names import any_number, distinct_values, spelt_number
from jaxbandit.data.readers.table import Table


class Lookup:
    """An index of the `known` names, for many searches.

    A name matches what is written in the same way, or else the plain number that it is: 1.0 matches 1. With
    `by_value`, any spelling of a number matches a known name that has the type of a number: 9.90 matches 9.9.
    """

    def __init__(self, known: Sequence[Hashable], by_value: bool = True) -> None:
        self._by_text = {cells.tidy(str(name)): place for place, name in enumerate(known)}
        self._by_number: dict[Hashable, int] = {
            spelt_number(name) if isinstance(name, str) else name: place for place, name in enumerate(known)
        }
        self._by_number.pop(None, None)
        self._typed: dict[Hashable, int] = {x: i for i, x in enumerate(known) if by_value and isinstance(x, Real)}

    def places(self, names: Sequence[Hashable]) -> list[int]:
        """The position of each of the `names` among the known ones, or -1. No two names get the same position."""
        texts = [cells.tidy(str(name)) for name in names]
        found, taken = [-1] * len(texts), {-1}
        for search in (self._same_text, self._same_number):
            for index, text in enumerate(texts):
                if found[index] < 0 and (place := search(text)) not in taken:
                    found[index] = place
                    taken.add(place)
        return found

    def _same_text(self, text: str) -> int:
        return self._by_text.get(text, -1)

    def _same_number(self, text: str) -> int:
        return self._by_number.get(spelt_number(text), self._typed.get(any_number(text), -1))


def places(names: Sequence[Hashable], known: Sequence[Hashable]) -> list[int]:
    """`Lookup.places`, for one search."""
    return Lookup(known).places(names)


def among(table: Table, column: int, known: Sequence[Hashable], as_arms: bool = False) -> Levels:
    """A column as positions among the `known` names. New names follow them. `as_arms` also matches by value."""
    found = distinct_values(table, column)
    if isinstance(found, Text):
        if as_arms and not {*found.written} <= {*known} and cells.BOOLEANS.keys() >= {*found.plain, *known}:
            found.written = found.plain
        codes, spellings = pd.factorize(np.array([name or None for name in found.written], object), sort=True)
        found = Levels(codes[found.codes], tuple(spellings))
    positions = np.array([*Lookup(known, by_value=as_arms).places(found.names), -1])
    new = np.flatnonzero(positions[:-1] < 0)
    positions[new] = len(known) + np.arange(len(new))
    return Levels(positions[found.codes], (*known, *(found.names[index] for index in new)))
