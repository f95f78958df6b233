"""How a result shows its summary in a terminal and in a notebook."""

import pandas as pd

from jaxbandit.results import cells
from jaxbandit.support import html

_ROWS = 12


def is_by_env(summary: pd.DataFrame) -> bool:
    """Whether `summary` is best shown with a column for each environment."""
    return "env" in summary.index.names and summary.index.nlevels > 1


def _sheet(summary: pd.DataFrame) -> cells.Sheet:
    frame = summary.drop(columns="se")
    return cells.spread(cells.sheet(frame), frame, "env") if is_by_env(frame) else cells.sheet(frame)


def as_text(heading: str, summary: pd.DataFrame) -> str:
    """The first rows of `summary`, as plain text."""
    if not is_by_env(summary):
        return f"{heading} with 95% intervals:\n{cells.printed(summary, _ROWS)}"
    sheet = _sheet(summary)
    more = f"\nand {len(sheet.rows) - _ROWS:,} more" if len(sheet.rows) > _ROWS else ""
    return f"{heading}. {sheet.note}\n{cells.plain(sheet._replace(rows=sheet.rows[:_ROWS]).cells())}{more}"


def as_html(heading: str, summary: pd.DataFrame) -> str:
    """The first rows of `summary`, as HTML."""
    sheet = _sheet(summary)
    header, rows, names = sheet.cells()
    return html.table(header, rows, title=f"{heading}. {sheet.note}".rstrip(), names=names, limit=_ROWS)
