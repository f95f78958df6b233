"""DataFrames as Markdown and LaTeX tables. By default, users' names are escaped so that they show as typed."""

import math
import re
import unicodedata
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxbandit.core import checks
from jaxbandit.results import marks

_MOST_DIGITS = 7  # all that float32 holds
_MISSING = "n/a"

_MARKDOWN = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {c: f"\\{c}" for c in "\\`*_[]|~$"})

_GREEK = "alpha beta gamma delta zeta eta theta iota kappa mu nu xi pi rho sigma tau upsilon chi psi omega"
_CAPITAL_GREEK = "Gamma Delta Theta Xi Pi Sigma Upsilon Phi Psi Omega"
_SYMBOLS = (
    {unicodedata.lookup(f"greek small letter {name}"): name for name in _GREEK.split()}
    | {unicodedata.lookup(f"greek capital letter {name}"): name for name in _CAPITAL_GREEK.split()}
    | {"ε": "varepsilon", "ϵ": "epsilon", "λ": "lambda", "Λ": "Lambda", "φ": "varphi", "ϕ": "phi"}
    | {"≤": "leq", "≥": "geq", "∞": "infty", "√": "surd"}
)
_LATEX_SYMBOLS = {c: rf"\ensuremath{{\{name}}}" for c, name in _SYMBOLS.items()}  # pdfLaTeX stops at these characters
_LATEX = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    # At the start of a row these would be read as an option of the line break before them.
    | {c: f"{{{c}}}" for c in "[*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"}
    | _LATEX_SYMBOLS
)


class _Number(str):
    """A number or an interval that was formatted here. It needs no escaping."""


class Cells(NamedTuple):
    """A table as plain text. Its first `names` columns name the rows."""

    header: list[str]
    rows: list[list[str]]
    names: int


def _cell(value: object, digits: int, margin: float = math.nan) -> str:
    """A float gets `digits` significant digits, or the decimals that show two digits of its interval's `margin`."""
    if pd.isna(value) is True:
        return _MISSING
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return _Number(value)
    if not isinstance(value, float | np.floating) or math.isinf(value):
        return str(value)
    size = math.floor(math.log10(abs(float(value)))) if value else 0
    if 1e-8 < margin < math.inf and size < 15:
        decimals = min(1 - math.floor(math.log10(margin)), _MOST_DIGITS - 1 - size)
    elif -4 <= size < 15:
        decimals = digits - 1 - size if value else 0
    else:
        return _Number(f"{value:.{digits - 1}e}")
    return _Number(f"{value:.{max(decimals, 0)}f}")


def _intervals(frame: pd.DataFrame, keys: list[tuple[Hashable, ...]]) -> Iterator[tuple[int, int, list[int]]]:
    """For each interval, the positions of `low`, of `high`, and of the other columns that are rounded with them.

    With several levels of columns, `low` and `high` are neighbours among the columns that share the other labels.
    """
    for level in range(frame.columns.nlevels):
        groups: dict[tuple[Hashable, ...], list[int]] = {}
        for place, key in enumerate(keys):
            groups.setdefault(key[:level] + key[level + 1 :], []).append(place)
        for places in groups.values():
            names = [keys[place][level] for place in places]
            i = next((i for i in range(len(names)) if names[i : i + 2] == ["low", "high"]), None)
            if i is not None and all(map(pd.api.types.is_float_dtype, frame.dtypes.iloc[places[i : i + 2]])):
                others = [place for j, place in enumerate(places) if j == i - 1 or names[j] == "se"]
                yield places[i], places[i + 1], others


def _title(key: tuple[Hashable, ...], frame: pd.DataFrame) -> str:
    """The heading of a column. Its labels are joined, as in `mean, epsilon=0.1`. Only text needs no name."""
    titles = frame.attrs.get("titles", {})
    if len(key) == 1:
        return titles.get(key[0], str(key[0]))
    parts = [
        titles.get(label, label) if isinstance(label, str) else str(label) if name is None else f"{name}={label}"
        for name, label in zip(frame.columns.names, key, strict=True)
    ]
    return ", ".join(filter(None, parts))


def cells(frame: pd.DataFrame, digits: int = 3) -> Cells:
    """`frame` as text. Labels are not shortened. Neighbouring columns `low` and `high` become one interval."""
    unnamed = isinstance(frame.index, pd.RangeIndex) and frame.index.name is None
    levels = [] if unnamed else [frame.index.get_level_values(i) for i in range(frame.index.nlevels)]
    keys = [key if isinstance(frame.columns, pd.MultiIndex) else (key,) for key in frame.columns]
    intervals = list(_intervals(frame, keys))
    shown = [place for place in range(len(keys)) if all(place != high for _, high, _ in intervals)]
    rows = []
    for i, values in enumerate(frame.itertuples(index=False, name=None)):
        row = [_cell(value, digits) for value in values]
        for low, high, others in intervals:
            margin = (values[high] - values[low]) / 2
            for j in (low, high, *others):
                row[j] = _cell(values[j], digits, margin)
            row[low] = _Number(f"[{row[low]}, {row[high]}]") if math.isfinite(margin) else _MISSING
        rows.append([*(str(level[i]) for level in levels), *(row[place] for place in shown)])
    for low, high, _ in intervals:
        pairs = zip(keys[low], keys[high], strict=True)
        keys[low] = tuple("interval" if pair == ("low", "high") else pair[0] for pair in pairs)
    header = ["" if level.name is None else str(level.name) for level in levels]
    return Cells(header + [_title(keys[place], frame) for place in shown], rows, len(levels))


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f\x85\u2028\u2029]", " ", text)


def _is_markup(text: str) -> bool:
    return "$" in text or "\\" in text


def _markdown(text: str, escape: bool) -> str:
    if isinstance(text, _Number):
        return text
    if not escape and _is_markup(text):
        return _one_line(checks.latex(text)).replace("|", r"\|")  # it would end the cell, even inside mathematics
    return _one_line(text).translate(_MARKDOWN)


def _latex(text: str, escape: bool) -> str:
    if isinstance(text, _Number):
        return "$" + re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", text) + "$"
    if not escape and _is_markup(text):
        # These would hide the rest of the row, end the cell, or stop LaTeX.
        kept = re.sub(r"(\\.)|[%&#]", lambda found: found[1] or f"\\{found[0]}", _one_line(checks.latex(text)))
        return "{}" * kept.startswith(("[", "*")) + kept.translate(str.maketrans(_LATEX_SYMBOLS))
    return re.sub(r"([-',])(?=\1)", r"\1{}", _one_line(text).translate(_LATEX))  # no ligatures


def _marked(text: str, mark: str | None, format: str) -> str:
    """A number that has been written in `format`, with its mark."""
    if mark is None:
        return text
    if format == "markdown":
        return f"**{text}**" if mark == "best" else f"*{text}*"
    return rf"$\{'mathbf' if mark == 'best' else 'underline'}{{{text.strip('$')}}}$"


def table(
    frame: pd.DataFrame,
    format: str = "markdown",
    *,
    digits: int = 3,
    escape: bool = True,
    mark_best: bool = False,
    better: str | None = None,
    along: str | Iterable[str] | None = None,
) -> str:
    r"""Write a DataFrame as a Markdown table, or as a LaTeX `tabular` for the booktabs package.

    Neighbouring columns `low` and `high` become one interval. The interval and its estimate are rounded to two
    digits of the interval's half-width. With several levels of columns, a heading joins the labels of all levels.

    `mark_best` makes the best mean bold. It also marks the means that are not significantly different from the
    best: they are underlined in LaTeX, and italic in Markdown. A note or a LaTeX comment states the test.

    - A frame from `Result.summary`, `Result.best` or `Tuning.summary` carries the value of each seed. It gets the
      test of `Result.compare`, paired by seed, with Holm's correction for all pairs of the rows that compete.
      The significance level is 1 minus the `level` of the summary.
    - In any other frame, a row is marked if its interval overlaps the interval of the best row.

    Args:
        frame: Any DataFrame, such as `result.summary()`.
        format: `"markdown"` or `"latex"`.
        digits: The significant digits of floats that have no interval.
        escape: Whether names and other text are shown as typed. With False, text that contains `$` or a backslash
            is kept as LaTeX. Other text, such as `95% interval`, is still escaped.
        mark_best: Whether to mark the best mean, and those that cannot be told from it.
        better: Whether `"lower"` or `"higher"` values are good. `mark_best` needs it if the variable does not say.
        along: The levels of the index in which competing rows differ. Each label of the other levels gets its own
            best row. By default, learners compete, or grid points if there is one learner.

    Returns:
        The text of the table.

    Examples:
        >>> import pandas as pd
        >>> import jaxbandit as jb
        >>> columns = {"mean": [12.3456, 13.1, 20.0], "low": [11.9, 12.6, 19.5], "high": [12.8, 13.6, 20.5]}
        >>> frame = pd.DataFrame(columns, ["a_1", "$b_1$", "c"])
        >>> print(jb.table(frame, escape=False, mark_best=True, better="lower"))
        |       |      mean |       interval |
        | :---- | --------: | -------------: |
        | a\_1  | **12.35** | [11.90, 12.80] |
        | $b_1$ |   *13.10* | [12.60, 13.60] |
        | c     |     20.00 | [19.50, 20.50] |
        <BLANKLINE>
        Bold: the lowest mean. Italic: its interval overlaps that of the best.
    """
    checks.instance("frame", frame, pd.DataFrame, "result.summary()")
    write = {"markdown": _markdown, "latex": _latex}[checks.choice("format", format, ["markdown", "latex"])]
    escape = checks.flag("escape", escape)
    header, rows, names = cells(frame, checks.integer("digits", digits, 1, 17))
    if not checks.flag("mark_best", mark_best) and (better is not None or along is not None):
        raise ValueError("better and along are used only with mark_best=True")
    found = marks.of(frame, better, along) if mark_best else None
    columns = list(zip(header, *rows, strict=True))
    numeric = [all(isinstance(x, _Number) or x == _MISSING for x in column[1:]) for column in columns]
    padded = []
    for i, (column, right) in enumerate(zip(columns, numeric, strict=True)):
        texts = [write(x, escape) for x in column]
        if found and i == names + found.column:
            texts[1:] = [_marked(text, mark, format) for text, mark in zip(texts[1:], found.rows, strict=True)]
        width = max(3, *map(len, texts))
        if format == "markdown":
            texts.insert(1, ":".rjust(width, "-") if right else ":".ljust(width, "-"))
        padded.append([x.rjust(width) if right else x.ljust(width) for x in texts])
    if format == "markdown":
        lines = [f"| {' | '.join(line)} |" for line in zip(*padded, strict=True)]
        return "\n".join([*lines, "", found.note("Italic")] if found else lines)
    lines = [" & ".join(line) + r" \\" for line in zip(*padded, strict=True)]
    begin = rf"\begin{{tabular}}{{{''.join('lr'[right] for right in numeric)}}} % needs \usepackage{{booktabs}}"
    # The comment is not last, where it would hide whatever the user writes after the table.
    end = [r"\bottomrule", *([f"% {found.note('Underlined')}"] if found else []), r"\end{tabular}"]
    return "\n".join([begin, r"\toprule", *lines[:1], r"\midrule", *lines[1:], *end])


def plain(table: Cells) -> str:
    """A table as aligned text, for a terminal."""
    lines = [list(map(_one_line, line)) for line in [table.header, *table.rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = [[x.ljust(widths[i]) if i < table.names else x.rjust(widths[i]) for i, x in enumerate(y)] for y in lines]
    return "\n".join("  ".join(line).rstrip() for line in padded)
