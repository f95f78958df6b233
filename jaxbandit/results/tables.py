"""DataFrames as Markdown and LaTeX tables. By default, users' names are escaped so that they show as typed."""

import re
import unicodedata
from collections.abc import Iterable

import pandas as pd

from jaxbandit.core import checks
from jaxbandit.results import marks
from jaxbandit.results.cells import MISSING, Cell, Sheet, one_line, sheet, spread
from jaxbandit.results.cells import cells as cells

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


def _is_markup(text: str) -> bool:
    return "$" in text or "\\" in text


def _markdown(cell: Cell, escape: bool) -> str:
    text = cell.text
    if cell.is_number:
        stars = {None: "", "tied": "*", "best": "**"}[cell.mark]
        return f"{stars}{text}{stars} {cell.interval}".rstrip()
    if not escape and _is_markup(text):
        return one_line(checks.latex(text)).replace("|", r"\|")  # it would end the cell, even inside mathematics
    return one_line(text).translate(_MARKDOWN)


def _latex(cell: Cell, escape: bool) -> str:
    text = cell.text
    if cell.is_number:
        if cell.mark is not None:
            text = rf"\{'mathbf' if cell.mark == 'best' else 'underline'}{{{text}}}"
        text = f"{text} {cell.interval}".rstrip().replace("±", r"\pm").replace(" [", r"\;[")
        return "$" + re.sub(r"(?<=\d)e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", text) + "$"
    if not escape and _is_markup(text):
        # These would hide the rest of the row, end the cell, or stop LaTeX.
        kept = re.sub(r"(\\.)|[%&#]", lambda found: found[1] or f"\\{found[0]}", one_line(checks.latex(text)))
        return re.sub(r"^(?=[\[*])", "{}", kept).translate(str.maketrans(_LATEX_SYMBOLS))
    return re.sub(r"([-',])(?=\1)", r"\1{}", one_line(text).translate(_LATEX))  # no ligatures


def table(
    frame: pd.DataFrame,
    format: str = "markdown",
    *,
    digits: int = 3,
    escape: bool = True,
    mark_best: bool = False,
    better: str | None = None,
    along: str | Iterable[str] | None = None,
    result: marks.Summarised | None = None,
    columns: str | None = None,
) -> str:
    r"""Write a DataFrame as a Markdown table, or as a LaTeX `tabular` for the booktabs package.

    Neighbouring columns `low` and `high` become one interval. The interval and its estimate are rounded to two
    digits of the interval's half-width. With several levels of columns, a heading joins the labels of all levels.

    `mark_best` makes the best mean bold. It also marks the means that are not significantly different from the
    best: they are underlined in LaTeX, and italic in Markdown. A note or a LaTeX comment states the test.

    - With `result`, the test is that of `Result.compare`, paired by seed, with Holm's correction for all pairs of
      the rows that compete. The significance level is 1 minus the `level` of the summary.
    - Without it, a row is marked if its interval overlaps the interval of the best row.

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
        result: The `Result` whose `summary` or `best` made `frame`, for the paired test of `mark_best`. The rows may
            have been selected or sorted.
        columns: A level of the index, such as `"env"`, whose labels become columns. An estimate and its interval then
            share a cell, as in `66.2 ± 2.8`, or as in `0.10 [0.05, 0.18]` if the intervals are not symmetric.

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
    format, escape = checks.choice("format", format, ["markdown", "latex"]), checks.flag("escape", escape)
    digits = checks.integer("digits", digits, 1, 17)
    if not checks.flag("mark_best", mark_best) and any(x is not None for x in (better, along, result)):
        raise ValueError("better, along and result are used only with mark_best=True")
    content, note = sheet(frame, digits), ""
    if mark_best:
        found = marks.of(frame, better, along, result)
        place, note = content.names + found.column, found.note("Italic" if format == "markdown" else "Underlined")
        for row, mark in zip(content.rows, found.rows, strict=True):
            row[place] = row[place]._replace(mark=mark)
    if columns is not None:
        content = spread(content, frame, columns, digits)
    return _written(content, format, escape, note)


def _written(content: Sheet, format: str, escape: bool, marks_note: str) -> str:
    write = _markdown if format == "markdown" else _latex
    columns = list(zip(map(Cell, content.header), *content.rows, strict=True))
    numeric = [all(x.is_number or x == MISSING for x in column[1:]) for column in columns]
    padded = []
    for column, right in zip(columns, numeric, strict=True):
        texts = [write(x, escape) for x in column]
        width = max(3, *map(len, texts))
        if format == "markdown":
            texts.insert(1, ":".rjust(width, "-") if right else ":".ljust(width, "-"))
        padded.append([x.rjust(width) if right else x.ljust(width) for x in texts])
    note = _markdown(Cell(content.note), escape) if format == "markdown" else one_line(content.note)
    note = f"{note} {marks_note}".strip()
    if format == "markdown":
        lines = [f"| {' | '.join(line)} |" for line in zip(*padded, strict=True)]
        return "\n".join([*lines, "", note] if note else lines)
    lines = [" & ".join(line) + r" \\" for line in zip(*padded, strict=True)]
    begin = rf"\begin{{tabular}}{{{''.join('lr'[right] for right in numeric)}}} % needs \usepackage{{booktabs}}"
    # The comment is not last, where it would hide whatever the user writes after the table.
    end = [r"\bottomrule", *([f"% {note}"] if note else []), r"\end{tabular}"]
    return "\n".join([begin, r"\toprule", *lines[:1], r"\midrule", *lines[1:], *end])
