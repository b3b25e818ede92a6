"""`read_table` on files as other programs write them."""

import gzip
import json
import os

import openpyxl
import pandas as pd
import pytest

from samebits import UserError
from samebits.config.schema import FileParams
from samebits.data import limits
from samebits.data.reading import read_table

TABLE = pd.DataFrame({"town": ["Évry", 'New "Bern"', "Jönköping"], "size": ["1.5", "2", "30"]})


def read_text(tmp_path, name, content, requested_columns=()):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / name, requested_columns)


@pytest.mark.parametrize("orient", ["columns", "index", "records", "split", "table"])
@pytest.mark.parametrize("indent", [0, 2])
def test_read_table_accepts_each_json_orientation(tmp_path, orient, indent):
    content = TABLE.astype({"size": float}).to_json(orient=orient, indent=indent)
    assert read_text(tmp_path, "t.json", content, ["size"])[list(TABLE)].equals(TABLE)


@pytest.mark.parametrize("document", [{"rows": TABLE.to_dict("records")}, TABLE.to_dict("list")])
def test_read_table_accepts_wrapped_and_columnar_json(tmp_path, document):
    assert read_text(tmp_path, "t.json", json.dumps(document), ["size"]).equals(TABLE)


@pytest.mark.parametrize("separator", [" ", "\t"])
@pytest.mark.parametrize("has_row_names", [True, False])
def test_read_table_accepts_write_table_from_r(tmp_path, separator, has_row_names):
    lines = [separator.join(['"town"', '"size"'])]
    for number, (town, size) in enumerate(TABLE.to_numpy(), start=1):
        row_name = [f'"{number}"'] if has_row_names else []
        lines.append(separator.join([*row_name, json.dumps(town, ensure_ascii=False), size]))
    assert read_text(tmp_path, "t.txt", "\n".join(lines), ["size"]).equals(TABLE)


def test_read_table_accepts_a_partitioned_parquet_directory(tmp_path):
    TABLE.assign(code=["007", "008", "010"]).to_parquet(tmp_path / "t", partition_cols=["code"])
    (tmp_path / "t" / "_SUCCESS").touch()
    assert read_table(tmp_path / "t").equals(TABLE.assign(code=["007", "008", "010"]))
    (tmp_path / "empty").mkdir()
    with pytest.raises(UserError, match="directory with no Parquet files"):
        read_table(tmp_path / "empty")


def test_read_table_accepts_opendocument(tmp_path):
    TABLE.astype({"size": float}).to_excel(tmp_path / "t.ods", index=False)
    assert read_table(tmp_path / "t.ods", ["size"]).equals(TABLE)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "La commande est arrivée très tôt, à côté du café"),
        ("cp1251", "Заказ пришёл очень быстро, спасибо"),
        ("cp932", "注文した商品がすぐに届きました"),
        ("utf-16", "plain"),
        ("utf-8-sig", "déjà"),
    ],
)
def test_read_table_detects_the_encoding(tmp_path, encoding, text):
    content = ("text\tlabel\n" + f"{text}\ta\n" * 5).encode(encoding)
    assert read_text(tmp_path, "t.txt", content, ["label"])["text"].tolist() == [text] * 5


def test_read_table_applies_data_encoding_only_to_files_that_are_not_unicode(tmp_path):
    for encoding in ("utf-8", "cp1252"):
        TABLE.to_csv(tmp_path / "t.csv", index=False, encoding=encoding)
        assert read_table(tmp_path / "t.csv", [], FileParams(encoding="cp1252")).equals(TABLE)


@pytest.mark.parametrize(("name", "separator"), [("t.tsv", "\t"), ("t.txt", "\t"), ("t.csv", ",")])
def test_read_table_keeps_the_rows_between_unrelated_quotes(tmp_path, name, separator):
    texts = ['"opens here', "one", "two", "three", 'a 12"', "last"]
    content = f"y{separator}text\n" + "".join(f"a{separator}{text}\n" for text in texts)
    assert read_text(tmp_path, name, content, ["y"])["text"].tolist() == texts


def test_read_table_keeps_a_leading_quotation_in_tab_separated_text(tmp_path):
    table = read_text(tmp_path, "t.txt", 'y\ttext\n1\t"No," he said\n', ["y"])
    assert table["text"].tolist() == ['"No," he said']


def test_read_table_keeps_carriage_returns_inside_cells(tmp_path):
    assert read_text(tmp_path, "t.csv", 'a,b\r\n"x\r\ny",1\r\n')["a"].tolist() == ["x\r\ny"]


def test_read_table_pads_rows_that_omit_trailing_cells(tmp_path):
    table = read_text(tmp_path, "t.csv", "a,b,c\n1,2\n3,4,5\n6\n7,8,9\n")
    assert table.to_numpy().tolist() == [["1", "2", ""], [*"345"], ["6", "", ""], [*"789"]]


@pytest.mark.parametrize("label", ["Gesamt", "", "All regions"])
@pytest.mark.parametrize("decimal", [".", ","])
@pytest.mark.parametrize("position", ["begins with", "ends in"])
def test_read_table_rejects_totals_under_any_label(tmp_path, label, decimal, position):
    rows = pd.DataFrame({"region": [*"abcdefgh"], "units": range(3, 11), "sales": 10.25})
    totals = pd.DataFrame({"region": [label], "units": 52, "sales": 82.0})
    path = tmp_path / "t.csv"
    rows.to_csv(path, sep=";", decimal=decimal, index=False)
    assert len(read_table(path)) == 8
    parts = [rows, totals] if position == "ends in" else [totals, rows]
    pd.concat(parts).to_csv(path, sep=";", decimal=decimal, index=False)
    with pytest.raises(UserError, match=f"{position} a row of totals"):
        read_table(path)


def test_read_table_reports_unreadable_cells_only_in_requested_columns(tmp_path):
    TABLE.assign(photo=b"\xff\xd8").to_parquet(parquet_path := tmp_path / "t.parquet")
    workbook = openpyxl.Workbook()
    for row in (["size", "photo"], [1, "#REF!"]):
        workbook.active.append(row)
    workbook.save(workbook_path := tmp_path / "t.xlsx")
    lines = ['{"size": 1, "photo": "\\ud83d\\ude00"}', "", '{"size": 2, "photo": "\\ud83d"}']
    (json_path := tmp_path / "t.jsonl").write_text("\n".join(lines))
    for path, cause in ((parquet_path, "binary"), (workbook_path, "B2"), (json_path, "line 3")):
        assert read_table(path, ["size"])["size"][0].startswith("1")
        with pytest.raises(UserError, match=f"'photo'.*{cause}"):
            read_table(path, ["photo"])


def test_read_table_serializes_nested_values_once(tmp_path):
    nested = "[" * 60 + '"x"' + "]" * 60
    assert read_text(tmp_path, "t.jsonl", f'{{"a": {nested}}}\n')["a"][0] == nested


@pytest.mark.parametrize("depth", [limits.MAX_NESTING_DEPTH + 1, 5000, 500_000])
def test_read_table_rejects_deep_nesting(tmp_path, depth):
    content = '{"a": 1}\n{"a": ' + "[" * depth + "]" * depth + "}\n"
    with pytest.raises(UserError, match=f"nested over {limits.MAX_NESTING_DEPTH} deep"):
        read_text(tmp_path, "t.jsonl", content, ["a"])


@pytest.mark.parametrize(("name", "start"), [("t.csv.gz", b"a,b\n"), ("t.jsonl.gz", b'{"a": 1}\n')])
def test_read_table_rejects_a_long_line_without_reading_it(tmp_path, name, start):
    # The damaged end is an error of another kind, if it is reached.
    content = gzip.compress(start + b"1," * limits.MAX_LINE_LENGTH, 1) + os.urandom(20)
    with pytest.raises(UserError, match="characters in line 2, which is the limit"):
        read_text(tmp_path, name, content)


def test_read_table_rejects_subtotals(tmp_path):
    content = "region,rep,sales\nNorth,a,3\nNorth,b,4.5\nNorth Total,,7.5\nSouth,c,1\n"
    with pytest.raises(UserError, match=r"subtotals \('North Total'"):
        read_text(tmp_path, "t.csv", content)
    assert len(read_text(tmp_path, "t.csv", content.replace("7.5", "9"))) == 4
