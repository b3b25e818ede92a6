from pathlib import Path

import pytest

from samebits.inference.protected_files import refuse_overwrite

PARAMS = """\
misspelt_key: 1
data: {train: data/train.csv, related: {tables: {users: {file: data/users.csv}}}}
model: {name: encoder}
export: {ids: ids.txt}
"""
FILES = [
    *("new.csv", "new.txt", "orders.csv", "parts/0.parquet", "predictions.csv"),
    *("copy/manifest.json", "copy/vectors-0.npy", "p/encoder/vocab.txt", "p/ids.txt"),
    *("p/data/train.csv", "p/data/users.csv", "p/out/model/manifest.json"),
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in map(Path, FILES):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("original")
    Path("p/params.yaml").write_text(PARAMS)
    Path("link.csv").symlink_to("p/data/train.csv")


@pytest.mark.parametrize(
    "command",
    [
        "predict new.csv --out new.csv",
        "predict new.csv --out orders.csv data.related.tables.orders.file=orders.csv",
        "predict parts --out parts/0.parquet",
        "predict new.csv --model p --out link.csv",
        "predict new.csv --model copy --out p/data/users.csv",
        "predict new.txt --model p --out p/ids.txt",
        "predict new.txt --model p --out p/encoder/vocab.txt",
        "predict new.txt --model p --out fixed.txt --edits p/out/model/manifest.json",
        "embed new.csv --model copy --out copy/vectors-0.npy",
    ],
)
def test_output_may_not_overwrite_input_or_model(cli, command):
    assert "would overwrite" in cli(*command.split(), code=1)
    assert {Path(name).read_text() for name in FILES} == {"original"}


def test_earlier_predictions_may_be_overwritten():
    assert refuse_overwrite("--out", Path("predictions.csv"), [Path("new.csv")], Path("p")) is None
