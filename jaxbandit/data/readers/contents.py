"""What the reader of each format returns."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd


class Parsed(NamedTuple):
    """How the text of a file was parsed into numbers."""

    mark: str  # the decimal mark that pandas was given
    usual: str  # the decimal mark that is usual with the file's separator
    shown: list[set[str]]  # the decimal marks that the first rows of each column need
    padded: Callable[[int], bool]  # whether a column of whole numbers has one with a leading zero or plus sign


class Contents(NamedTuple):
    """The table in a file.

    Attributes:
        frame: The values.
        line: Returns the line of the file that a row is on.
        named: Whether the columns have names.
        titles: The number of title lines above the table.
        parsed: How its text was parsed, if it is delimited text.
        written: Reads the column at a position again, with numbers as they are spelt, if the format spells them.
    """

    frame: pd.DataFrame
    line: Callable[[int], int] | None = None
    named: bool = True
    titles: int = 0
    parsed: Parsed | None = None
    written: Callable[[int], pd.Series] | None = None
