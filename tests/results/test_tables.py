import ast
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from jaxbandit.results import table, tables
from tests.results.made import made, measured, with_finals

NAMES = [
    "a|b",
    "*x* _y_ `z`",
    "<b>x</b> &amp;",
    "[0.2, 0.7]",
    "[a](b)",
    r"\input{x} 5% #1",
    "$1 ~~$2~~ ^",
    "a--b",
    "ε≤λ",
]


def shown(markup):
    """The text of each cell of an HTML table, which must hold no further tags."""
    rows = list(ElementTree.fromstring(markup).iter("tr"))
    assert not any(len(cell) for row in rows for cell in row)
    return [[cell.text for cell in row] for row in rows]


def test_a_markdown_renderer_shows_names_as_typed():
    text = made({"learner": NAMES, "<key>|": ["two\nlines"]}).table()
    header, *rows = shown(MarkdownIt().enable(["table", "strikethrough"]).render(text))
    assert header == ["learner", "<key>|", "mean regret", "95% interval"]
    assert [row[:2] for row in rows] == [[name, "two lines"] for name in NAMES]


def test_the_notebook_view_is_short_and_shows_names_as_typed():
    view = made({"learner": NAMES, "<i>": [1]}, diagnostic="<script>")._repr_html_()
    assert [row[0] for row in shown(view)] == ["learner", *NAMES]
    assert {node.tag for node in ElementTree.fromstring(view).iter()} == {"div", "p", "table", "thead", "tbody"} | {
        "tr",
        "th",
        "td",
    }
    long = made({"c": range(100)})._repr_html_()
    assert len(shown(long)) == 13
    assert "and 88 more" in long


def test_a_latex_table_by_hand():
    # The means are 2 and -20, and the intervals 2.920 standard errors of 0.5774 and 5.774 to each side.
    text = with_finals({"learner": ["[a]_1", "ε 5%"]}, [[1, 2, 3], [-10, -20, -30]]).table(format="latex", level=0.9)
    assert [" ".join(line.split()) for line in text.splitlines()] == [
        r"\begin{tabular}{lrr} % needs \usepackage{booktabs}",
        r"\toprule",
        r"learner & mean regret & 90\% interval \\",
        r"\midrule",
        r"{[}a]\_1 & $2.0$ & $[0.3, 3.7]$ \\",
        r"\ensuremath{\varepsilon} 5\% & $-20$ & $[-37, -3]$ \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles(tmp_path):
    body = table(made({"learner": [*NAMES, '{"!`']}).compare(baseline="a|b").assign(p=1e-12), "latex")
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "table.tex").write_text(f"{start}\n{body}\n\\end{{document}}", encoding="utf-8")
    done = subprocess.run(["pdflatex", "-halt-on-error", "table"], cwd=tmp_path, input=b"", capture_output=True)
    assert done.returncode == 0, done.stdout


def test_any_frame_is_rounded_without_losing_what_matters():
    frame = pd.DataFrame(
        {
            "value": [8999.234, 123456.7, 0.5],
            "low": [8999.1, 123456.7, np.nan],
            "high": [8999.4, 123456.7, np.nan],
            "p": [1.234e-12, 0.04999, 0.0],
            "seed": [2**31 - 1, 0, 7],
            "holds": [True, None, False],
        }
    )
    assert shown(MarkdownIt().enable("table").render(table(frame))) == [
        ["value", "interval", "p", "seed", "holds"],
        ["8999.23", "[8999.10, 8999.40]", "1.23e-12", "2147483647", "True"],
        ["123457", "[123457, 123457]", "0.0500", "0", "n/a"],
        ["0.500", "n/a", "0", "7", "False"],
    ]
    assert r"$1.234\times 10^{-12}$" in table(frame, "latex", digits=4)
    assert len(table(frame.iloc[:0]).splitlines()) == 2


def test_a_table_has_a_column_for_each_environment():
    # The intervals are 4.303 standard errors of 0.5774 to each side.
    finals = np.array([[np.nan, 10], [20, 30], [5, 40]])[..., None] + [-1, 0, 1]
    result = with_finals({"learner": ["a", "b", "c"], "env": ["z_1", "<y>"]}, finals)
    cells = [["learner", "z_1", "<y>"], ["a", "n/a", "10.0 ± 2.5"], ["b", "20.0 ± 2.5", "30.0 ± 2.5"]]
    assert shown(MarkdownIt().enable("table").render(result.table().split("\n\n")[0]))[:3] == cells
    assert shown(result._repr_html_())[:3] == cells
    assert repr(result).splitlines()[2].split() == ["a", "n/a", "10.0", "±", "2.5"]
    lines = [" ".join(line.split()) for line in result.table(format="latex", mark_best=True).splitlines()]
    assert lines[2] == r"learner & z\_1 & \textless{}y\textgreater{} \\"
    assert lines[4:7] == [
        r"a & n/a & $\mathbf{10.0} \pm 2.5$ \\",
        r"b & $20.0 \pm 2.5$ & $30.0 \pm 2.5$ \\",
        r"c & $\mathbf{5.0} \pm 2.5$ & $40.0 \pm 2.5$ \\",
    ]
    assert lines[8].startswith("% For each env: mean regret with its 95% interval. Bold")
    assert len(result.table(columns=None).splitlines()) == 2 + 5
    with pytest.raises(ValueError, match="two or more rows"):  # environments do not compete
        result.sel(learner="b").table(mark_best=True)
    with pytest.raises(ValueError, match="several rows for"):
        table(pd.concat([result.summary()] * 2), columns="env")


def test_a_column_that_differs_between_the_rows_stays_in_a_table_by_environment():
    frame = made({"learner": ["a", "b"], "env": ["x", "y"]}).summary().drop(columns="se").assign(rounds=[5, 6, 5, 7])
    rows = shown(MarkdownIt().enable("table").render(table(frame, columns="env").split("\n\n")[0]))
    assert [row[3:] for row in rows] == [["rounds, x", "rounds, y"], ["5", "6"], ["5", "7"]]


def test_an_interval_that_is_not_symmetric_is_written_in_full():
    result = measured({"learner": ["a"], "env": ["x"]}, seeds=100)
    result.data["error"][...] = 0
    assert "0.000 [0.000, 0.036]" in result.table("error")  # 1 - 0.025 ** (1 / 100)


@pytest.mark.parametrize(
    ("labels", "texts"),
    [
        ([0.1 + 0.2, float(np.float32(0.1)), 1 / 3, 2.0], ["0.3", "0.1", "0.333333", "2.0"]),
        ([float(np.float32(1e-5)), 1e8 / 3, 0.123456789], ["1e-05", "33333333.3", "0.123456789"]),
        ([1 / 3, 1 / 3 + 1e-8], ["0.33333333", "0.33333334"]),
        ([0.3, 0.1 + 0.2], ["0.3", "0.30000000000000004"]),
        ([repr((0.1 + 0.2, 1)), "auto"], ["(0.3, 1)", "auto"]),
    ],
)
def test_labels_are_short_and_different_and_can_be_selected_as_printed(labels, texts):
    result = made({"c": labels})
    assert [row[0] for row in shown(result._repr_html_())[1:]] == texts
    assert all(line.startswith(f"{text} ") for line, text in zip(repr(result).splitlines()[3:], texts, strict=True))
    assert [result.sel(c=ast.literal_eval(text)).data["c"].item() for text in texts if text != "auto"] == [
        label for label in labels if label != "auto"
    ]


def test_a_bad_request_is_named():
    with pytest.raises(ValueError, match="format must be one of"):
        made({}).table(format="tex")
    with pytest.raises(TypeError, match=r"such as result\.summary"):
        table(made({}))


def test_several_levels_of_columns_get_joined_headings_and_intervals():
    labels = [["a", "b"], ["easy"], [0.5]]
    index = pd.MultiIndex.from_product(labels, names=["learner", "env", "c"])
    frame = pd.DataFrame({"mean": [12.345, 2.0], "low": [11.0, 1.9], "high": [13.69, 2.1]}, index)
    wide = frame.unstack(["env", "c"])
    header, rows, names = tables.cells(wide)
    assert (header, names) == (["learner", "mean, easy, c=0.5", "interval, easy, c=0.5"], 1)
    assert rows == [["a", "12.3", "[11.0, 13.7]"], ["b", "2.00", "[1.90, 2.10]"]]
    assert tables.cells(wide.reset_index()).header == header
    assert tables.cells(wide.T).rows[0] == ["mean", "easy", "0.5", "12.3", "2.00"]
    assert tables.cells(frame.droplevel([1, 2]).stack().to_frame().T).header[:2] == ["a, mean", "a, interval"]
    for format in ("markdown", "latex"):
        assert "mean, easy, c=0.5" in table(wide, format)
