import pickle
from pathlib import Path

import pandas as pd
import pytest

from samebits import UserError
from samebits.config.schema import FileParams
from samebits.data import limits
from samebits.data.cells import as_text
from samebits.data.reading import read_table
from samebits.data.writing import write_table

TABLE = pd.DataFrame(
    {
        "id": ["007", "1e3", "12345678901234567890", "4", "5", "6"],
        "text": ['said "no", twice', "two\nlines", "한국어", " spaced ", "a;b\tc", "null"],
        "label": ["NA", "None", "null", "nan", "N/A", ""],
    }
)


def save(table, path):
    if ".parquet" in path.name:
        table.to_parquet(path)
    elif ".xlsx" in path.name:
        table.to_excel(path, index=False)
    elif ".jsonl" in path.name:
        table.to_json(path, orient="records", lines=True)
    else:
        table.to_csv(path, index=False, sep="\t" if ".tsv" in path.name else ",")
    return path


@pytest.mark.parametrize(
    "suffix",
    ["csv", "tsv", "jsonl", "parquet", "xlsx", "csv.gz", "tsv.bz2", "jsonl.xz", "csv.zip", "CSV"],
)
def test_every_format_gives_the_same_text(tmp_path, suffix):
    pd.testing.assert_frame_equal(read_table(save(TABLE, tmp_path / f"t.{suffix}")), TABLE)


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "xlsx"])
def test_typed_cells_are_spelt_as_in_a_csv(tmp_path, suffix):
    typed = pd.DataFrame({"n": pd.array([1, None]), "x": [0.25, None], "flag": [True, False]})
    table = read_table(save(typed, tmp_path / f"t.{suffix}"))
    assert table.to_numpy().tolist() == [["1", "0.25", "True"], ["", "", "False"]]


def test_frames_are_spelt_like_files():
    frame = pd.DataFrame(
        {"n": [1.0, None], "tags": [["a", 2], []], "c": pd.Categorical(["x", None])}
    )
    assert as_text(frame).to_numpy().tolist() == [["1", '["a", "2"]', "x"], ["", "[]", ""]]


@pytest.mark.parametrize(
    "style", [{"sep": ";"}, {"encoding": "utf-8-sig"}, {"lineterminator": "\r\n"}, {"index": True}]
)
def test_files_from_spreadsheets(tmp_path, style):
    TABLE.to_csv(tmp_path / "t.csv", **{"index": False} | style)
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.csv"), TABLE)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "above",
    [
        [["Tickets by label, March"]],
        [["Exported:", "today", "by", "me"], [], ["label"]],
        [[None], [None, "Tickets"]],
    ],
)
def test_titles_blank_rows_and_untidy_headers(tmp_path, suffix, above):
    header, rows = [" ID", "Text ", "LABEL"], TABLE.to_numpy().tolist()
    lines = [*above, header, *rows[:2], [], header, *rows[2:], []]
    sheet = pd.DataFrame([line + [None] * (4 - len(line)) for line in lines])
    path = tmp_path / f"t.{suffix}"
    (sheet.to_csv if suffix == "csv" else sheet.to_excel)(path, index=False, header=False)
    pd.testing.assert_frame_equal(read_table(path, list(TABLE)), TABLE)


@pytest.mark.parametrize(
    ("content", "cells"),
    [
        ("text;y\na, b, c;1,5\ne, f, g;2,5\n", ["a, b, c", "e, f, g"]),
        ("sep=;\nprice, net;text\n1;a\n", ["a"]),
        ('text\n"a, b"\nc|d\ne;f\n', ["a, b", "c|d", "e;f"]),
        ('y, text\n1, "a, b"\n2, c\n', ["a, b", "c"]),
        ('y, z, text\n1,"a", b\n', ["b"]),
        ("text\na\ntext\n", ["a", "text"]),
        ("From,me\n\ntext,y\na,1\n", ["a"]),
        ("text,y\na,1,\nb,2,\n", ["a", "b"]),
        ("text,y\ra,1\rb,2\r", ["a", "b"]),
    ],
)
def test_the_separator_is_the_one_that_sets_the_wanted_column_apart(tmp_path, content, cells):
    (tmp_path / "t.txt").write_bytes(content.encode())
    assert read_table(tmp_path / "t.txt", ["text"])["text"].tolist() == cells


@pytest.mark.parametrize("encoding", ["utf-16", "cp949", "gb18030"])
def test_other_encodings(tmp_path, encoding):
    TABLE.to_csv(tmp_path / "t.csv", index=False, encoding=encoding)
    assert read_table(tmp_path / "t.csv", [], FileParams(encoding=encoding)).equals(TABLE)


@pytest.mark.parametrize("top", ["", "|1x3 junk\n", "b, a\n"])
def test_files_without_a_header(tmp_path, top):
    (tmp_path / "t.data").write_text(f"{top}1, a\n2, y\n\n")
    table = read_table(tmp_path / "t.data", ["a"], FileParams(header=["b", "a"]))
    assert table.to_dict("list") == {"b": ["1", "2"], "a": ["a", "y"]}


def test_the_sheet_with_the_wanted_columns_is_read(tmp_path):
    def workbook(**sheets):
        with pd.ExcelWriter(tmp_path / "t.xlsx") as writer:
            for name, table in sheets.items():
                table.to_excel(writer, sheet_name=name, index=False)
        return tmp_path / "t.xlsx"

    assert read_table(workbook(Notes=pd.DataFrame({"a": [1]}), Rows=TABLE), ["id"]).equals(TABLE)
    months = workbook(Jan=TABLE[:2], Feb=TABLE)
    with pytest.raises(UserError, match=r"'Jan', 'Feb'\. Name one in data\.sheet"):
        read_table(months, ["id"])
    assert read_table(months, ["id"], FileParams(sheet="Feb")).equals(TABLE)


def test_a_cell_that_spells_the_wanted_name_is_no_header(tmp_path):
    (tmp_path / "t.csv").write_text("body,topic\na,access\nb,billing\nc,access\n")
    assert list(read_table(tmp_path / "t.csv", ["billing"])) == ["body", "topic"]


def test_a_cell_may_be_as_long_as_the_limit(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1," + "x" * limits.MOST_CHARACTERS)
    assert len(read_table(tmp_path / "t.csv", ["b"])["b"][0]) == limits.MOST_CHARACTERS


def test_quotes_in_a_plain_tsv_are_text(tmp_path):
    (tmp_path / "t.tsv").write_text('text\tlabel\n"Why\ta\nnot" he said\tb\n\n  \n')
    assert read_table(tmp_path / "t.tsv")["text"].tolist() == ['"Why', 'not" he said']


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "is empty"),
        ("t.csv", b"a,b\n", "is empty"),
        ("t.parquet", b"", "is empty"),
        ("t.csv", b"a,b\n1,2\n3,4,5\n", "but 3 in row 2"),
        ("t.csv", b'a,b\n"open,2\n3,4\n', "stray quote"),
        ("t.csv", b"a,b,c\n1,broken\nline,2\n3,4,5\n", "but 2 in row 1"),
        ("t.csv", b"a,b,c\nx,y,3\nTotal,,3\n", "ends in a row of totals"),
        ("t.csv", b"a,b\nx,y\nExported today\n", "notes from under the table"),
        pytest.param("t.csv", b"a\n" + b"x" * 10_000_001, "over 10,000,000", id="cell"),
        pytest.param("t.jsonl", b'{"a": "%s"}' % (b"x" * 10_000_001), "limit", id="json cell"),
        pytest.param("t.csv", b"a," * 20_001, "the limit is 20,000", id="columns"),
        ("t.csv", b"a,a\n1,2\n", "several columns named 'a'"),
        ("t.jsonl", b'{"a": 1}\n[1]\n', "line 2"),
        ("t.csv.gz", b"a,b\n1,2\n", "damaged or misnamed"),
        ("t.xlsx", b"a,b\n1,2\n", "damaged or misnamed"),
        ("t.doc", b"a,b\n1,2\n", "not a table"),
    ],
)
def test_bad_files_are_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read_table(tmp_path / name)


class Marker:
    def __reduce__(self):
        return Path.touch, (Path("marker"),)


@pytest.mark.parametrize("name", ["t.pkl", "t.csv", "t.parquet", "t.xlsx"])
def test_a_pickle_is_not_a_table(project, name):
    Path(name).write_bytes(pickle.dumps(Marker()))
    with pytest.raises(UserError):
        read_table(Path(name))
    assert not Path("marker").exists()


def test_formulas_stay_text_in_a_csv_and_exact_elsewhere(tmp_path):
    table = pd.DataFrame({"=name": ["=1+1", "@x", "-1", "+a", "007"]})
    for suffix in ("csv", "parquet", "jsonl"):
        write_table(table, tmp_path / f"t.{suffix}")
    assert (tmp_path / "t.csv").read_text().split() == [
        "'=name",
        "'=1+1",
        "'@x",
        "-1",
        "'+a",
        "007",
    ]
    assert read_table(tmp_path / "t.parquet").equals(table)
    assert read_table(tmp_path / "t.jsonl").equals(table)
