"""How long the small things take."""

import statistics

import pytest

from samebits.data.reading import read_table
from samebits.samples import SAMPLES
from tests.benchmarks.embedders import MODEL
from tests.benchmarks.running import cost, measure, new_project
from tests.tiny import shell, tickets


def median_seconds(project, *command):
    return statistics.median(cost(project, *command)[1]["seconds"] for _ in range(5))


@pytest.mark.usefixtures("data")
def test_start_up(benchmark, report, tmp_path, tiny_model):
    tickets(200)[["id", "body", "topic"]].to_csv(tmp_path / "rows.csv", index=False)
    settings = ("--data=rows.csv", "--target=topic", f"model.name={tiny_model()}")
    project = new_project(tmp_path / "project", *settings)
    seconds = {
        "dvc repro, 200 rows": benchmark.pedantic(cost, (project, "dvc", "repro"))[1]["seconds"],
        "dvc repro, nothing to do": median_seconds(project, "dvc", "repro"),
        "dvc status": median_seconds(project, "dvc", "status"),
        "dvc exp run -S lr": cost(project, "dvc", "exp", "run", "-S", "lr=1e-3")[1]["seconds"],
        "predict": median_seconds(project, "samebits", "predict", "../rows.csv", "--out=p.csv"),
        "--help": median_seconds(project, "samebits", "--help"),
    }
    report("; ".join(f"{name}: {own:.2f} s" for name, own in seconds.items()))
    assert seconds["dvc repro, 200 rows"] < 20
    assert max(seconds["dvc repro, nothing to do"], seconds["--help"]) < 1.5


@pytest.mark.usefixtures("data")
def test_one_row(benchmark, report, tmp_path):
    table = read_table(SAMPLES / "wordnet/nouns.csv")[:400].rename(columns={"definition": "text"})
    table[["text", "category"]].to_csv(tmp_path / "rows.csv", index=False)
    settings = ("--data=rows.csv", "--target=category", f"model.name={MODEL}", "epochs=0")
    shell(project := new_project(tmp_path / "project", *settings), "dvc", "repro", "train")

    def milliseconds(who):
        return 1000 / measure(project, "embedders.py", who, "alone")["rows_per_second"]

    def turns():
        return [[*map(milliseconds, ("predict", "float32", "peer"))] for _ in range(3)]

    ours, embed, peer = map(statistics.median, zip(*benchmark.pedantic(turns), strict=True))
    report(f"one row: predict {ours:.1f} ms, embed {embed:.1f}, sentence-transformers {peer:.1f}")
    assert ours <= peer
