"""Every way of saving a table gives the clean file's result, or an error that names the cause."""

import csv as csv_module
import gzip
import io
import re
import subprocess
import sys
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest

from jaxbandit import data

pytestmark = pytest.mark.filterwarnings("ignore:The logged actions contradict")  # these logs only test reading

ROWS = 40
_random = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "city": _random.choice(["Zürich", "New York", "Besançon"], ROWS),
        "net income": _random.uniform(-2000, 9000, ROWS).round(2),
        "click": _random.integers(0, 2, ROWS),
        "propensity": _random.choice([0.125, 0.25, 0.5], ROWS),
        "offer": _random.choice(["café", "tea, iced", "None"], ROWS),
    }
)


def csv(frame=FRAME, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n", **options})


def with_line(text, position, line):
    lines = text.split("\n")
    return "\n".join([*lines[:position], line, *lines[position:]])


def spelt(thousands, decimal):
    table = str.maketrans({",": thousands, ".": decimal})
    return FRAME.assign(**{"net income": [f"{x:,.2f}".translate(table) for x in FRAME["net income"]]})


def zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return stream.getvalue()


def workbook(sheets, **options):
    with pd.ExcelWriter(stream := io.BytesIO()) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, **options)
    return stream.getvalue()


def padded(align):
    rows = [
        line.split(";") for line in csv(FRAME.assign(offer=FRAME["offer"].str.replace(",", "_")), sep=";").split("\n")
    ]
    quoted = [[f'"{cell}"'.replace("_", ",") if "_" in cell else cell for cell in row] for row in rows[:-1]]
    return "".join(",".join(f"{cell:{align}12}" for cell in row) + "\n" for row in quoted)


JSON_LINES = FRAME.to_json(orient="records", lines=True, force_ascii=False)
FORMS = {
    "padded before the comma": padded("<"),
    "padded after the comma": padded(">"),
    "UTF-32": csv().encode("utf-32"),
    "JSON Lines": JSON_LINES,
    "JSON Lines from Windows": (JSON_LINES + "\n").replace("\n", "\r\n").encode("utf-16"),
    "JSON array": FRAME.to_json(orient="records"),
    "indented JSON array": FRAME.to_json(orient="records", indent=2),
    "JSON array with an object on each line": "[" + JSON_LINES.strip().replace("\n", ",\n") + "]",
    "gzipped JSON Lines": gzip.compress(JSON_LINES.encode()),
    "workbook": workbook({"offers": FRAME}),
    "workbook with margins": workbook({"offers": FRAME}, startrow=2, startcol=1),
    "workbook with notes": workbook({"notes": pd.DataFrame({"About": ["Spring offers"]}), "offers": FRAME}),
    "zip": zipped({"offers/": "", "offers/spring.txt": csv(), "__MACOSX/offers/._spring.txt": "\0"}),
    "zip with notes": zipped({"README.txt": "Spring offers", "spring.CSV": csv()}),
    "zipped workbook": zipped({"spring.xlsx": workbook({"offers": FRAME})}),
    "clean": csv(),
    "semicolons": csv(sep=";"),
    "decimal commas": csv(sep=";", decimal=","),
    "quoted decimal commas": csv(decimal=","),
    "tabs": csv(sep="\t"),
    "tabs and decimal commas": csv(sep="\t", decimal=","),
    "bars": csv(sep="|"),
    "spaces": csv(sep=" "),
    "spaces and decimal commas": csv(sep=" ", decimal=","),
    "space after separator": csv(sep=";").replace(";", "; "),
    "all quoted": csv(quoting=1),
    "byte-order mark": csv().encode("utf-8-sig"),
    "CRLF": csv(lineterminator="\r\n"),
    "CR": csv(lineterminator="\r"),
    "Windows-1252": csv().encode("cp1252"),
    "UTF-16": csv(sep="\t", lineterminator="\r\n").encode("utf-16"),
    "UTF-16 without a mark": csv().encode("utf-16-le"),
    "UTF-16 big-endian": csv().encode("utf-16-be"),
    "gzip": gzip.compress(csv().encode()),
    "Parquet": FRAME.to_parquet(),
    "blank rows": "\n" + with_line(with_line(csv(), 3, ""), 7, "   ") + "\n\n",
    "rows of separators": with_line(csv(), 5, ",,,,") + ",,,,\n",
    "title": "Offers, spring 2024\n\n" + csv(),
    "padded title": "Offers;;;;\n;;;;\n" + csv(sep=";", decimal=","),
    "title over spaces": "Spring offers\n" + csv(sep=" "),
    "export details": "Exported,2024-03-01\nRows,40\n\n" + csv(),
    "sep line": "sep=;\n" + csv(sep=";"),
    "names in capitals with spaces": csv(FRAME.rename(columns=lambda name: f" {name.upper()} ")),
    "names with underscores": csv(FRAME.rename(columns={"net income": "Net_Income"})),
    "unnamed index": csv(index=True),
    "index saved twice": csv(pd.read_csv(io.StringIO(csv(index=True)), keep_default_na=False)),
    "R's row names": csv(FRAME.set_axis(range(1, ROWS + 1)), index=True, index_label=False),
    "trailing separator": csv().replace("\n", ",\n"),
    "true and false": csv(FRAME.assign(click=FRAME["click"] == 1)),
    "yes and no": csv(
        FRAME.assign(click=[["no", "Yes"][x] if i % 2 else [" NO", "yes "][x] for i, x in enumerate(FRAME["click"])])
    ),
    "percentages": csv(FRAME.assign(propensity=[f"{100 * x:g}%" for x in FRAME["propensity"]])),
    "percentages with decimal commas": csv(
        FRAME.assign(propensity=[f"{100 * x:.1f} %".replace(".", ",") for x in FRAME["propensity"]]), sep=";"
    ),
    "thousands commas": csv(spelt(",", ".")),
    "thousands points": csv(spelt(".", ","), sep=";", decimal=","),
    "thousands spaces": csv(spelt("\N{NO-BREAK SPACE}", ","), sep=";", decimal=","),
    "typographic minus": csv().replace("-", "\N{MINUS SIGN}"),
    "negatives in brackets": re.sub(r"-([\d.]+)", r"(\1)", csv()),
    "trailing minus": re.sub(r"-([\d.]+)", r"\1-", csv()),
    "separate accents": csv().replace("é", "e\N{COMBINING ACUTE ACCENT}", 1),
}
HEADERLESS = {
    "no header": csv(header=False),
    "no header, spaces": csv(header=False, sep=" "),
    "no header, decimal commas": csv(header=False, sep=";", decimal=","),
    "no header, title": "Spring offers\n\n" + csv(header=False),
}


@pytest.fixture
def saved(tmp_path):
    def save(contents):
        path = tmp_path / "table.dat"
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return path

    return save


def assert_is_the_log(log):
    assert log.arms == ("None", "café", "tea, iced")
    assert [log.arms[action] for action in log.actions] == FRAME["offer"].tolist()
    np.testing.assert_array_equal(log.rewards, FRAME["click"])
    np.testing.assert_array_equal(log.propensities, FRAME["propensity"])
    cities = FRAME["city"].to_numpy(str)[:, None] == np.array(["Besançon", "New York", "Zürich"])
    income = FRAME["net income"].to_numpy()
    np.testing.assert_allclose(log.context.iloc[:, 1], income, rtol=1e-14)
    expected = np.column_stack([cities, (income - income.mean()) / income.std(), np.ones(ROWS)])
    np.testing.assert_allclose(log.features, expected, atol=1e-12)


@pytest.mark.parametrize("form", FORMS)
def test_a_log_is_the_same_in_every_form(saved, form):
    assert_is_the_log(data.log(saved(FORMS[form]), "offer", "click", "propensity", ["city", "net income"]))


@pytest.mark.parametrize("form", FORMS | HEADERLESS)
def test_columns_by_position_are_the_same_in_every_form(saved, form):
    path = saved((FORMS | HEADERLESS)[form])
    assert_is_the_log(data.log(path, -1, 2, 3, [0, 1]))
    found, clean = data.classification(path, label=-1), data.classification(FRAME, label="offer")
    assert found.names == clean.names
    np.testing.assert_array_equal(found.y, clean.y)
    np.testing.assert_allclose(found.x, clean.x, atol=1e-6)


def test_open_files_are_read():
    for stream in (io.StringIO(csv()), io.BytesIO(csv().encode())):
        assert_is_the_log(data.log(stream, "offer", "click", "propensity", ["city", "net income"]))


def test_aligned_columns_and_an_index_without_a_header(saved):
    text = "".join(f"{i:4d}  {i * i % 7:6.1f}\t{i % 2:3d} \n" for i in range(20))
    env = data.classification(saved(text), label=-1, standardize=False, constant=False)
    assert env.x.ravel().tolist() == [i * i % 7 for i in range(20)]
    assert "left out: column 0" in repr(env.preprocessing)


def test_a_header_of_pandas_numbers_is_not_data(saved):
    frame = pd.DataFrame(_random.integers(0, 9, (30, 8)))
    assert len(data.classification(saved(csv(frame)), label=-1).x) == 30


def test_a_header_over_words_is_told_from_a_row_of_words(saved):
    words = FRAME[["city", "offer"]]
    for header in (True, False):
        assert len(data.classification(saved(csv(words, header=header)), label=1).x) == ROWS


def test_an_unclear_header_is_asked_about(saved):
    path = saved("2023,score,kind\n" + "".join(f"{i},{i * i % 5},{'ab'[i % 2]}\n" for i in range(9)))
    with pytest.raises(ValueError, match=r"line 1 could be the column names or the first row.*header=True"):
        data.classification(path, label=-1)
    assert data.classification(path, label=-1, header=True).preprocessing.features == ("2023", "score", "constant")


@pytest.mark.parametrize("mark", ".,")
def test_a_mark_that_may_separate_thousands_is_asked_about(saved, mark):
    path = saved(f"action;reward\n0;1{mark}250\n1;12{mark}500\n0;7\n")
    with pytest.raises(ValueError, match=r"row 1 .*column 'reward'.* is ambiguous.*decimal="):
        data.log(path, propensity=0.5)
    assert data.log(path, propensity=0.5, decimal=mark).rewards.tolist() == [1.25, 12.5, 7]
    assert data.log(path, propensity=0.5, decimal=".,".replace(mark, "")).rewards.tolist() == [1250, 12500, 7]


@pytest.mark.parametrize(
    ("sep", "reward", "used", "unused"),  # the readings beside a column of 7, of 0.5 and of 0,5
    [
        (",", "1.250", [1.25, 1.25, None], [1.25, 1.25, (1.25, "warns")]),
        (",", "1,250", [None, 1250, (1.25, "warns")], [None, 1250, None]),
        ("\t", "1,250", [None, 1250, (1.25, "warns")], [None, 1250, None]),
        (";", "1.250", [None, (1.25, "warns"), 1250], [None, None, None]),
        (";", "1,250", [None, None, 1.25], [None, None, 1.25]),
        (";", "0,250", [0.25] * 3, [0.25] * 3),
        (";", "1.25", [1.25] * 3, [1.25] * 3),
        (",", "1,25", [1.25] * 3, [1.25] * 3),
    ],
)
def test_another_column_never_changes_a_number_that_can_be_read_alone(sep, reward, used, unused):
    def read(other, **options):
        text = csv(pd.DataFrame({"action": [0, 1], "reward": reward, "x": other, "y": other}), sep=sep)
        with warnings.catch_warnings(record=True, action="always") as seen:
            try:
                value = data.log(io.StringIO(text), propensity=0.5, **options).rewards[0]
            except ValueError as error:
                assert "is ambiguous" in str(error)
                return None
        assert all(f"read as {value:g}. Pass decimal=" in str(x.message) and x.filename == __file__ for x in seen)
        return (value, "warns") if seen else value

    assert [read(other, context="x") for other in ("7", "0.5", "0,5")] == used
    assert [read(other) for other in ("7", "0.5", "0,5")] == unused


@pytest.mark.parametrize("columns", [("banner", "clicked"), (1, 2)])
def test_padded_numbers_are_not_decimal_commas(saved, columns):
    text = "visitor,banner,clicked\n" + "".join(f"{i:<7},{10 ** (i % 3):<6},{i % 2}\n" for i in range(30))
    log = data.log(saved(text), *columns, 0.5)
    assert (log.arms, log.rewards.tolist()) == ((1, 10, 100), [0, 1] * 15)


def test_a_name_that_ends_in_a_number_is_not_a_decimal_comma(saved):
    rows = "size 10,1\nsize 12,0\n" * 3
    assert data.log(saved("action,reward\n" + rows), 0, 1, 0.5).arms == ("size 10", "size 12")
    with pytest.raises(ValueError, match=r"the comma or the space may be the separator.*sep="):
        data.log(saved(rows), 0, 1, 0.5)
    assert data.log(saved(rows), 0, 1, 0.5, sep=",").arms == ("size 10", "size 12")
    assert data.log(saved(rows), 0, 1, 0.5, sep=" ").rewards[:2].tolist() == [10.1, 12]


def test_a_class_with_its_columns_name_is_not_the_header(saved):
    env = data.classification(saved(",class\n1,class\n2,b\n3,b\n4,class\n"), "class")
    assert (env.names, env.y.tolist()) == (("b", "class"), [1, 0, 0, 1])


def test_json_in_cells_is_not_json_lines(saved):
    text = 'user\taction\treward\tpage\n{"id": 1}\ta\t1\t{"id": 3}\n{"id": 2}\tb\t0\t{"id": 4}\n'
    assert data.log(saved(text), propensity=0.5).rewards.tolist() == [1, 0]


def test_an_empty_column_keeps_the_positions_after_it(saved):
    assert data.log(saved("0,,5,7\n1,,6,8\n"), 0, 2, 0.5).rewards.tolist() == [5, 6]


def test_long_numbers_stay_different_arms(saved):
    log = data.log(saved(f"action,reward\n{10**18},1\n,\n{10**18 + 1},0\n"), propensity=0.5)
    assert log.arms == (10**18, 10**18 + 1)


def test_the_separator_and_the_encoding_can_be_named(saved):
    path = saved("x:action:reward\n1:чай:1\n2:суп:0\n".encode("cp1251"))
    options = {"sep": ":", "encoding": "cp1251"}
    assert data.log(path, propensity=0.5, **options).arms == ("суп", "чай")
    assert data.rewards(path, ["x", "reward"], **options).preprocessing.features[:2] == ("action=суп", "action=чай")
    env = data.classification(path, "reward", **options)
    np.testing.assert_array_equal(env.preprocessing.apply(path, **options), env.x)
    for bad, cause in [
        ({"sep": "::"}, "sep must be one ASCII character.*'::'"),
        ({"sep": ";"}, "';' does not split.*sep="),
        ({"encoding": "russian"}, "encoding must be.*'russian'"),
        ({"encoding": "utf-8"}, "line 2 is not utf-8.*encoding="),
    ]:
        with pytest.raises(ValueError, match=cause):
            data.log(path, **options | bad)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("name", ["ñ", "€5", "½ µm"])
def test_one_rare_character_at_the_end_is_decoded(saved, encoding, name):
    text = "action,reward\n" + "a,0\n" * 60_000 + f"{name},1\n"
    assert data.log(saved(text.encode(encoding)), propensity=0.5).arms == ("a", name)


def test_json_lines_may_nest_and_leave_out_keys(saved):
    text = '{"action": "a", "reward": true, "user": {"age": 30}}\n\n{"reward": 0.5, "action": "b"}\n'
    log = data.log(saved(text), propensity=0.5, context="user.age")
    assert (log.rewards.tolist(), log.features.tolist()) == ([1, 0.5], [[0, 0, 1], [0, 1, 1]])
    with pytest.raises(ValueError, match=r"row 3 \(line 4 of the file\), column 'reward': the value is missing"):
        data.log(saved(text + '{"action": "a"}'), propensity=0.5)


def test_the_numbers_of_a_workbook_need_no_decimal_mark(saved):
    path = saved(workbook({"log": pd.DataFrame({"action": [0, 1], "reward": [1.125, 2.375]})}))
    for decimal in (None, ".", ","):
        assert data.log(path, propensity=0.5, decimal=decimal).rewards.tolist() == [1.125, 2.375]


@pytest.mark.parametrize(
    ("form", "module", "extra"), [("workbook", "openpyxl", "excel"), ("Parquet", "pyarrow", "parquet")]
)
def test_a_reader_names_its_extra(saved, monkeypatch, form, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=f"'{extra}' extra"):
        data.log(saved(FORMS[form]))


@pytest.mark.parametrize("name", ["sum", "Total", "gesamt"])
def test_totals_are_told_by_their_values_and_not_by_a_name(saved, name):
    rows = "action,reward,other\nmax,1,2.5\nmin,0,1.5\nmax,1,3\n"
    readers = [
        lambda path: data.log(path, propensity=0.5).rewards,
        lambda path: data.classification(path, "action").y,
        lambda path: data.rewards(path, ["reward", "other"]).rewards,
    ]
    for read in readers:
        assert len(read(saved(f"{rows}{name},1,6\n"))) == 4
        with pytest.raises(ValueError, match="line 5 looks like a summary"):
            read(saved(f"{rows}{name},2,7\n"))
    assert data.log(saved(f"{rows}min,2,7\n"), propensity=0.5).rewards[-1] == 2
    with pytest.raises(ValueError, match="line 5 looks like a note"):
        readers[1](saved(f"{rows}Source: the shop,,\n"))


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        ("a,1,2\nb,0,5\nb,0,1\n" * 9 + "All,0.33,2.7\n", 29),
        ("a,1,2\nb,0,5\nb,0,1\n" * 9 + "All,0.333333333333333,72\n", 29),
        ("a,1,2\nb,0,5\nb,0,1\n" * 9 + "Sum,9,72\nMean,0.33,2.67\n", 29),
        ("a,1,1\n" + "a,0,0\nb,0,0\n" * 9 + "All,1,1\n", 21),
        ("a,1,2\n" * 6 + "All a,6,12\n" + "b,0,1\n" * 6 + "All b,0,6\nAll,6,18\n", 16),
    ],
    ids=["averages", "an average and a sum", "two rows", "one click", "subtotals"],
)
def test_other_summaries_are_refused(saved, rows, line):
    path = saved("action,reward,other\n" + rows)
    with pytest.raises(ValueError, match=f"line {line} looks like a summary"):
        data.log(path, propensity=0.5)
    with pytest.raises(ValueError, match=f"line {line} looks like a summary"):
        data.rewards(path, ["reward", "other"])


@pytest.mark.parametrize("rows", ["0,0,a\n1,1,a\n2,2,b\n3,3,c\n", "1,5,a\n2,1,a\n4,3,b\n7,2,c\n"])
def test_a_sum_by_chance_is_data(saved, rows):
    assert data.classification(saved("x,z,y\n" + rows), "y").y.tolist() == [0, 0, 1, 2]


LONG = "action,reward,propensity,note\n" + "1,0,0.5,x\n" * 6000


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("", "the file is empty"),
        ("action,reward,propensity\n", "no rows of data"),
        ("action,reward,propensity\n0,1,0,5\n1,0,0,5\n", "line 2 has 4 field.* where the table has 3"),
        (LONG + "1,0,0,5,x\n", "line 6002 has 5 field"),
        (LONG + "1,0.5,1\n", "line 6002 has 3 field"),
        (LONG.replace(",", " ") + "1 0.5 1\n", "line 6002 has 3 field"),
        (LONG + '1,0,0.5,"x\n', "quote is not closed"),
        (LONG + '1,0,0.5,"x,y"\n1,0.5,1\n', "line 6003 has 3 field"),
        (LONG + LONG, "line 6002 repeats the header"),
        (LONG + '1,0,"0,5",x\n', "row 6001 .*a different decimal mark"),
        (LONG + "1,0\0,0.5,x\n", "line 6002 holds a NUL"),
        (gzip.compress(LONG.encode())[:60], "damaged or cut short"),
        (b"PK\x03\x04rest", "damaged or cut short"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", "an unsupported format, such as .xls"),
        (zipped({"a.csv": LONG, "b.csv": LONG}), r"must hold one table, got \['a.csv', 'b.csv'\]"),
        (workbook({"May": FRAME, "June": FRAME}), r"\['May', 'June'\] could each be the table.*sheet="),
        (FRAME.to_json(orient="records")[:-9], "the JSON array is not valid"),
        (FRAME.to_json(orient="values"), "item 1 of the JSON array must be an object"),
        ("# offers\n" + JSON_LINES, "line 1 must be one whole JSON object"),
        (JSON_LINES[:-9], "line 40 must be one whole JSON object"),
        ("action,reward,reward,propensity\n0,1,0,0.5\n", r"matches the columns at positions \[1, 2\]"),
        ("action,rewards,propensity\n0,1,0.5\n", "Did you mean 'rewards'"),
        ("0,1,0.5\n1,0,0.5\n", "no header, give positions"),
        (
            "Title\n\naction,reward,propensity\n0,1,0.5\n\n1,0,1.2\n",
            r"row 2 \(line 6 of the file\), column 'propensity'",
        ),
    ],
    ids=lambda value: "" if len(value) > 50 else None,
)
def test_a_faulty_file_names_the_cause(saved, contents, cause):
    with pytest.raises(ValueError, match=cause):
        data.log(saved(contents))


def test_a_short_first_row_is_not_taken_for_a_title(saved):
    with pytest.raises(ValueError, match="line 1 has 3 field"):
        data.classification(saved("1.5,2,a\n" + "1.5,2,7,a\n2.5,3,1,b\n" * 3), label=-1)


def test_reading_and_evaluating_a_log_loads_no_jax(saved):
    script = (
        "import sys, jaxbandit as jb; jb.offline.evaluate(jb.data.log(sys.argv[1], -1, 2, 3, 0), [0.2, 0.3, 0.5]); "
        "sys.exit('jax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, saved(csv())]).returncode == 0


def test_a_file_that_pandas_reads_in_pieces_has_one_type_for_each_column(saved):
    rows = 2**17  # the length of a piece
    text = "action,reward,propensity,note\n" + "1,0,0.5,x\n" * rows
    assert data.log(saved(text + "0,0.5,0.5,x\n")).rewards.tolist() == [0] * rows + [0.5]
    assert data.log(saved(text + "0,yes,0.5,x\n")).rewards.tolist() == [0] * rows + [1]
    with pytest.raises(ValueError, match=f"line {rows + 2} has 5 field"):  # pandas 3.0 dropped the extra field
        data.log(saved(text + "1,0,0,5,x\n1,0,0.5,x\n"))


@pytest.mark.parametrize("blank", ["", ";\n"])
def test_a_doubtful_mark_is_found_far_down_the_file(saved, blank):
    text = "action;reward\n" + blank + "0;7\n" * 30_000 + "1;1.250\n"
    with pytest.raises(ValueError, match=r"row 30001 .*column 'reward'.* is ambiguous"):
        data.log(saved(text), propensity=0.5)
    assert data.log(saved(text), propensity=0.5, decimal=",").rewards[-1] == 1250
    for proof, value in [("0.5", 1.25), ("0,5", 1250)]:
        assert data.log(saved(f"{text}0;{proof}\n"), propensity=0.5).rewards[-2:].tolist() == [value, 0.5]


CODES = ",action,reward,zip,size\n0,1.1,0,01234,10\n,,,,\n1,1.10,1,1234,9\n2,1.1,0,1234,10\n"


def test_declared_categories_keep_their_spelling(saved):
    path = saved(CODES)
    for categories in (["action", "zip", "size"], [0, 2, 3]):
        log = data.log(path, propensity=0.5, context=["zip", "size"], categories=categories, constant=False)
        assert (log.arms, log.actions.tolist()) == (("1.1", "1.10"), [0, 1, 0])
        assert log.preprocessing.features == ("zip=01234", "zip=1234", "size=9", "size=10")
        assert log.features.tolist() == [[1, 0, 0, 1], [0, 1, 1, 0], [0, 1, 0, 1]]
    assert data.log(path, propensity=0.5, arms=["1.10", "1.1"]).actions.tolist() == [1, 0, 1]
    assert data.log(pd.read_csv(path, dtype=str), propensity=0.5, arms=["1.10", "1.1"]).actions.tolist() == [1, 0, 1]


def test_new_rows_are_matched_to_categories_by_their_spelling(saved):
    env = data.classification(saved(CODES), "reward", features="zip", categories="zip", constant=False)
    assert env.preprocessing.apply(saved("zip,other\n01234,1\n")).tolist() == [[1, 0]]
    assert env.preprocessing.apply(saved("zip,other\n1234,1\n")).tolist() == [[0, 1]]
    with pytest.warns(UserWarning, match="'001234'"):
        assert env.preprocessing.apply(saved("zip,other\n001234,1\n")).tolist() == [[0, 0]]


def test_control_characters_do_not_make_a_small_file_binary():
    log = data.log(io.BytesIO(b"action\x01reward\n\x1b[31mred\x011\nblue\x010\n"), propensity=0.5, sep="\x01")
    assert (log.arms, log.rewards.tolist()) == (("\x1b[31mred", "blue"), [1, 0])


def offers(names):
    return csv(pd.DataFrame({"action": names * 20, "reward": 1}))


@pytest.mark.parametrize(
    "names",
    [
        ["Århus", "Tromsø"],
        ["£5", "€5\N{EN DASH}€10"],
        ["Größe", "„groß“"],
        ["Promoção", "été"],
        ["„viel Spaß“", "Gruß…"],
        ["20°C", "5\xa0€ off"],
        ["Þór", "AÇÃO"],
    ],
)
def test_western_text_is_read_as_windows_1252(saved, names):
    log = data.log(saved(offers(names).encode("cp1252")), propensity=0.5)
    assert [log.arms[action] for action in log.actions[:2]] == [name.replace("\xa0", " ") for name in names]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *[("cp1251", "Да"), ("koi8-r", "Скидка"), ("cp1253", "Αθήνα"), ("cp1255", "שלום"), ("cp1256", "خصم")],
        *[("cp874", "อีเมล"), ("shift_jis", "東京"), ("shift_jis", "テスト"), ("gbk", "男"), ("big5", "折扣")],
        *[("cp949", "할인"), ("gbk", "A组")],
    ],
)
def test_another_script_is_refused_until_its_encoding_is_named(saved, encoding, name):
    path = saved(offers(["0", name]).encode(encoding))
    with pytest.raises(ValueError, match="encoding="):
        data.log(path, propensity=0.5)
    assert data.log(path, propensity=0.5, encoding=encoding).arms == ("0", name)


@pytest.mark.parametrize("name", ["Zürich", "Скидка", "東京"])
def test_one_bad_byte_does_not_change_the_encoding(saved, name):
    with pytest.raises(ValueError, match=r"not valid UTF-8.*encoding="):
        data.log(saved(offers(["a", name]).encode() + b"caf\xe9,1\n"), propensity=0.5)


def test_t_and_f_are_booleans_only_where_a_number_is_needed(saved):
    log = data.log(saved("action,reward,sex\nt,t,m\nf,f,f\nt,f,t\n"), propensity=0.5, context="sex")
    assert (log.arms, log.rewards.tolist()) == (("f", "t"), [1, 0, 0])
    assert log.preprocessing.features == ("sex=f", "sex=m", "sex=t", "constant")
    with pytest.raises(ValueError, match="'t' is not a number"):
        data.log(saved("action,reward\na,3\nb,t\n"), propensity=0.5)


def test_a_percentage_that_may_have_lost_its_sign_is_refused(saved):
    assert data.log(saved("action,reward\na,7%\nb,0\na,0.5\n"), propensity=0.5).rewards.tolist() == [0.07, 0, 0.5]
    with pytest.raises(ValueError, match="'12' has no % sign"):
        data.log(saved("action,reward\na,7%\nb,12\n"), propensity=0.5)


@pytest.mark.parametrize("columns", [("action", "reward"), (0, 1)])
def test_a_very_long_field_is_read_and_the_limit_of_csv_is_left_alone(saved, columns):
    limit, note = csv_module.field_size_limit(), "x;y, " * 40_000
    log = data.log(saved(f'action,reward,note\na,1,"{note}"\nb,0,y\na,1,z\n'), *columns, 0.5)
    assert (log.rewards.tolist(), csv_module.field_size_limit()) == ([1, 0, 1], limit)


PAID = pd.DataFrame(np.random.default_rng(1).gamma(2, 10, (40, 2)).round(2), columns=["call", "mail"])


@pytest.mark.parametrize("body", [PAID, (PAID > 15).astype(int)], ids=["amounts", "clicks"])
@pytest.mark.parametrize("statistics", [["sum", "mean", "min", "max"], ["median"], ["max"], ["count"], ["std"], None])
@pytest.mark.parametrize("label", ["row", None])
def test_named_summaries_are_refused(saved, body, statistics, label):
    footer = body.agg(statistics) if statistics else body.describe()
    with pytest.raises(ValueError, match="line 42 looks like a summary"):
        data.rewards(saved(csv(pd.concat([body, footer]).round(2), index=True, index_label=label)), ["call", "mail"])


@pytest.mark.parametrize("statistics", [["min", "max"], ["sum", "mean", "min", "max"], None])
def test_several_summaries_are_refused_without_their_names(saved, statistics):
    footer = PAID.agg(statistics) if statistics else PAID.describe()
    with pytest.raises(ValueError, match="line 42 looks like a summary"):
        data.rewards(saved(csv(pd.concat([PAID, footer]).round(2))), ["call", "mail"])


def test_a_named_summary_is_refused_although_its_action_is_an_arm(saved):
    rows = "".join(f"u{i},{i % 3},{i % 2}\n" for i in range(30))
    with pytest.raises(ValueError, match="line 32 looks like a summary"):
        data.log(saved(f"user,action,reward\n{rows}Min,0,0\nMax,2,1\n"), propensity=1 / 3)


CLICKS = "".join(f"u{i},ad {i % 3},{i % 2},{i * i % 7}\n" for i in range(30))


@pytest.mark.parametrize("name", ["Max", "Average", "Total Wine"])
def test_a_usual_last_row_is_data_whatever_its_user_is_called(saved, name):
    path = saved(f"user,action,reward,cost\n{CLICKS}{name},ad 1,1,4\n")
    assert len(data.log(path, propensity=1 / 3)) == 31


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (CLICKS + "-,Total: Ads,15,57\n-,Total: Account,19,80\n-,Total: Search,12,9\n", "line 32 looks like a summary"),
        ("-,Grand total,15,57\n" + CLICKS, "line 2 looks like the total"),
    ],
    ids=["several below", "above"],
)
def test_the_totals_of_an_ad_report_are_refused(saved, rows, cause):
    path = saved("user,action,reward,cost\n" + rows)
    with pytest.raises(ValueError, match=cause):
        data.log(path, propensity=1 / 3)
    with pytest.raises(ValueError, match=cause):
        data.rewards(path, ["reward", "cost"], features=[])
