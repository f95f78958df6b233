"""Reads a sheet of an .xlsx workbook. Its cells keep their types."""

import io

import numpy as np
import pandas as pd

from jaxbandit.core import checks
from jaxbandit.data.readers import cells, headers
from jaxbandit.data.readers.contents import Contents
from jaxbandit.data.readers.options import Options
from jaxbandit.support.extras import require

_SAMPLE_ROWS = 200


def read(raw: bytes, keys: set[str], options: Options) -> Contents:
    """The table on the sheet that `options` names, or else on the one with most of the `keys` in a row."""
    require("openpyxl", "excel")
    with pd.ExcelFile(io.BytesIO(raw), engine="openpyxl") as book:
        grid = _cells(book, _chosen(book, keys, options.sheet)).to_numpy(object)
    sheet = pd.DataFrame(np.frompyfunc(_typed, 1, 1)(grid), dtype=object).dropna(how="all")
    if sheet.shape[1] < 2 or sheet.empty:
        raise ValueError("the sheet has no table with two or more columns. Choose another with sheet=.")
    top = sheet[:_SAMPLE_ROWS]
    sample = [(index + 1, ["" if pd.isna(x) else str(x) for x in row]) for index, *row in top.itertuples()]
    names, body = headers.names_and_body(sample, ",", keys, options.header)
    frame = sheet[len(sample) - len(body) :]
    lines = (frame.index + 1).tolist()
    headers.check_repeats(frame, names, lines.__getitem__)
    frame = frame.set_axis(names or frame.columns, axis=1).reset_index(drop=True)
    return Contents(frame, lines.__getitem__, bool(names), len(sample) - len(body) - bool(names))


def _cells(book: pd.ExcelFile, sheet: str, rows: int | None = None) -> pd.DataFrame:
    """A sheet's cells, with NaN for an error."""
    return pd.read_excel(book, sheet, header=None, nrows=rows, dtype=object, na_filter=False)


def _typed(cell: object) -> object:
    if isinstance(cell, str):
        return cell if cell.strip() else None
    # A workbook stores every number as a float, though pandas returns a whole one as an integer.
    return float(cell) if isinstance(cell, int) and abs(cell) >= cells.EXACT_IN_SHEETS else cell


def _chosen(book: pd.ExcelFile, keys: set[str], sheet: str | int | None) -> str:
    names = book.sheet_names
    if isinstance(sheet, str):
        return checks.choice("sheet", sheet, names)
    if sheet is not None or len(names) == 1:
        return names[checks.integer(f"sheet, as a position among {names},", sheet or 0, -len(names), len(names) - 1)]
    tops = {name: _cells(book, name, _SAMPLE_ROWS) for name in names}
    fit = {
        name: (max((cells.count(keys, row) for row in top.to_numpy()), default=0), min(top.shape) > 1)
        for name, top in tops.items()
    }
    best = [name for name in names if fit[name] == max(fit.values())]
    if len(best) > 1 and fit[best[0]][1]:
        raise ValueError(f"the sheets {best} could each be the table. Choose one with sheet=.")
    return best[0]
