"""A table that is read in parts gives the same run as one that is read whole."""

import json
from pathlib import Path

import pandas as pd
import pytest

from samebits import UserError
from samebits.config.schema import FileParams
from samebits.data import blocks, grids, parquet_files
from samebits.data.reading import read_blocks, read_table
from samebits.data.writing import write_table
from tests.tiny import tickets


def in_small_parts(monkeypatch):
    monkeypatch.setattr(blocks, "BYTES_AT_ONCE", 2000)
    monkeypatch.setattr(grids, "CELLS_AT_ONCE", 20)
    monkeypatch.setattr(parquet_files, "ROWS_AT_ONCE", 7)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet"])
def test_prepared_rows_do_not_depend_on_the_parts(project, monkeypatch, suffix):
    def prepared(*overrides):
        found = project.run("data.id=null", "model.name=null", *overrides, until="preprocess")
        return {name: sha for name, sha in found.items() if "prepared" in name}

    monkeypatch.setattr(blocks, "ROWS_AT_ONCE", 32)
    expected = prepared()
    in_small_parts(monkeypatch)
    write_table(tickets(), path := Path(f"rows.{suffix}"))
    assert len([*read_blocks(path, (), FileParams())]) > 3
    assert prepared(f"data.train={path}") == expected


def test_a_key_may_first_come_in_the_last_row(tmp_path, monkeypatch):
    in_small_parts(monkeypatch)
    records = [{"a": "x" * 500}] * 20 + [{"b": 1}]
    (path := tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert read_table(path).equals(
        pd.DataFrame({"a": ["x" * 500] * 20 + [""], "b": [""] * 20 + ["1"]})
    )


def test_a_late_mistake_is_named_by_its_row_and_leaves_no_half_file(project, monkeypatch, cli):
    project.run("epochs=0", until="train")
    in_small_parts(monkeypatch)
    Path("vectors.npy").write_bytes(b"earlier")
    Path("bad.csv").write_text(tickets().to_csv(index=False) + "too," * 7 + "many\n")
    assert "row 121" in cli("embed", "bad.csv", "--out", "vectors.npy", code=1)
    assert [path.read_bytes() for path in Path().glob("vectors*")] == [b"earlier"]
    table = tickets()
    table.loc[99, "id"] = ""
    with pytest.raises(UserError, match="no id in row 100"):
        project.run(table=table)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_predictions_are_written_block_by_block(project, monkeypatch, cli, suffix):
    project.run("data.id=null", "epochs=0", until="train")
    tickets(1500).to_csv("new.csv", index=False)
    cli("predict", "new.csv", "--out", whole := Path(f"whole{suffix}"))
    monkeypatch.setattr(blocks, "BYTES_AT_ONCE", 2000)
    cli("predict", "new.csv", "--out", parts := Path(f"parts{suffix}"))
    assert read_table(parts).equals(read_table(whole))
    assert read_table(parts)["id"].tolist() == [str(number + 1) for number in range(1500)]
