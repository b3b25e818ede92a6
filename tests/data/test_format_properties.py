"""Seeded property test: a table gives the same prepared data from every format."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.tiny import WORDS

COLUMNS = "{amount: number, zone: category, flag: category, note: text, clicks: list, meta: text}"
TASKS = "{grade: {target: grade}, tags: {kind: multilabel, target: tags}, score: {kind: regress, target: score}}"  # noqa: E501
NESTED_COLUMNS = ["clicks", "tags", "meta"]


def generate_table(seed):
    rng = np.random.default_rng(seed)
    items = ["a", "it's", 'say "x"', "b c", "é", "007", "back\\slash"]

    def generate_record(index):
        record = {
            "amount": round(rng.normal() * 10 ** rng.integers(5), int(rng.integers(4))),
            "zone": int(rng.integers(3)),
            "flag": bool(rng.integers(2)),
            "note": " ".join(rng.choice([*WORDS, "a,b", '"', "x\ny"], 4)),
            "clicks": rng.choice(items, rng.integers(30)).tolist(),
            "meta": {"size": int(rng.integers(9)), "path": [[rng.choice(WORDS).item()], []]},
            "grade": int(rng.integers(3)),
            "tags": rng.choice(items, rng.integers(3), replace=False).tolist(),
            "score": int(rng.integers(100)) / 4,
        }
        return {"id": f"r{index}"} | {
            k: None if rng.random() < 0.1 else v for k, v in record.items()
        }

    return [generate_record(index) for index in range(60)]


def write_formats(records):
    """Yield the name of each file. pandas turns integer columns with nulls into floats."""
    table = pd.DataFrame(records)
    Path("t.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    table.to_json("t.json")
    table.to_parquet("t.parquet")
    table.to_csv("python.csv", index=False)
    table.to_excel("t.xlsx", index=False)
    pd.read_parquet("t.parquet").to_csv("numpy.tsv", sep="\t")
    with_json = table.assign(
        **{name: table[name].map(json.dumps, na_action="ignore") for name in NESTED_COLUMNS},
        flag=table["flag"].map({True: "TRUE", False: "FALSE"}),
    )
    with_json.to_csv("sql.csv", index=False, na_rep="\\N", encoding="utf-16", lineterminator="\r\n")
    return ["t.jsonl", "t.json", "t.parquet", "python.csv", "t.xlsx", "numpy.tsv", "sql.csv"]


@pytest.mark.parametrize("seed", range(3))
def test_every_format_gives_the_same_prepared_data(project, seed):
    checksums = {}
    for name in write_formats(generate_table(seed)):
        settings = (f"data.train={name}", f"data.columns={COLUMNS}", f"tasks={TASKS}")
        outputs = project.run(*settings, "model.name=null", "data.rare=0", until="preprocess")
        checksums[name] = {path: value for path, value in outputs.items() if "prepared" in path}
    assert all(checksums["t.jsonl"] == other for other in checksums.values()), {
        name: [path for path in other if other[path] != checksums["t.jsonl"][path]]
        for name, other in checksums.items()
    }
