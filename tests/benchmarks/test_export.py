"""Feature export beside sentence-transformers, and on a table that does not fit in memory."""

import numpy as np
import pytest

from samebits.data.reading import read_table
from samebits.samples import SAMPLES
from tests.benchmarks.embedders import MODEL
from tests.benchmarks.running import cost, measure, new_project
from tests.tiny import shell

TINY = "model.scratch={layers: 1, width: 32, heads: 1, vocabulary: 2000}"


@pytest.fixture
def race(benchmark, report, tmp_path):
    """Return the speeds of float32 and int8 over the peer's."""

    def run(name, texts):
        texts.to_frame("text").to_csv(tmp_path / "rows.csv", index=False)
        untrained = (f"model.name={MODEL}", "model.max_length=256", "pretrain.epochs=0")
        project = new_project(tmp_path / "p", "--recipe=pretrain", "--data=rows.csv", *untrained)
        shell(project, "dvc", "repro", "train")
        results = {"float32": benchmark.pedantic(measure, (project, "embedders.py", "float32"))}
        results |= {who: measure(project, "embedders.py", who) for who in ("peer", "int8")}
        ours, theirs, rough = (np.load(project / f"{who}.npy") for who in results)
        difference, cosine = np.abs(ours - theirs).max(), (ours * rough).sum(axis=1).mean()

        benchmark.extra_info.update(results)
        report(
            f"{name}, {len(texts):,} rows: difference {difference:.1e}, int8 cosine {cosine:.4f}"
        )
        speeds = {who: result["rows_per_second"] for who, result in results.items()}
        for who, speed in speeds.items():
            result, ratio = results[who], speed / speeds["peer"]
            whole = f"{result['seconds']:.1f} s and {result['mb']:.0f} MB in all"
            report(f"  {who:8}{speed:7.1f} rows/s  {ratio:.2f}x  {whole}")
        assert difference < 1e-5
        assert cosine >= 0.99
        return speeds["float32"] / speeds["peer"], speeds["int8"] / speeds["peer"]

    return run


def test_export_on_a_slice_of_the_sample(race):
    assert min(race("WordNet", read_table(SAMPLES / "wordnet/nouns.csv")["definition"][:640])) > 1


@pytest.mark.parametrize("name", ["banking77", "reuters"])
def test_export_speed(data, race, name):
    if name == "banking77":
        texts = read_table(data / "banking77/train.csv")["text"]
    else:
        texts = read_table(data / "reuters/news.jsonl.gz").query("body != ''")["body"][-2000:]
    exact, rough = race(name, texts)
    assert exact >= 1.4
    assert rough >= 2.2


def test_streaming(data, benchmark, report, tmp_path):
    """Reuters over and over, each row with an id of its own: 800 MB of text at most."""
    news = read_table(data / "reuters/news.jsonl.gz")[["title", "body", "place"]][:20_000]
    columns = "data.columns={title: text, body: text, place: category}"

    def stages(rows):
        for first in range(0, rows, len(news)):
            part = news.assign(id=range(first, first + len(news)), label=np.arange(len(news)) % 3)
            part.to_csv(
                tmp_path / "rows.csv", index=False, mode="a" if first else "w", header=not first
            )
        settings = (
            "--data=rows.csv",
            "--target=label",
            columns,
            TINY,
            "pretrain.epochs=0",
            "epochs=0",
        )
        project = new_project(
            tmp_path / str(rows), "--recipe=pretrain", *settings, "data.split.valid=0.01"
        )
        names = ("preprocess", "train", "export")
        costs = {name: cost(project, "samebits", "stage", name)[1] for name in names}
        assert len(np.load(project / "out/features/features.npy", "r")) == rows
        del costs["train"]
        for name, own in costs.items():
            report(f"{name} of {rows:,} rows: {own['seconds']:.1f} s, {own['mb']:.0f} MB")
        return costs

    small, large = stages(100_000), benchmark.pedantic(stages, (1_000_000,))
    for name, own in large.items():
        assert own["mb"] < 2000
        assert own["seconds"] < 11 * small[name]["seconds"]
