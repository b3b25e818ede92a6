"""samebits beside Hugging Face Trainer. Each run has a process of its own, and they take turns."""

import time
from functools import partial
from timeit import repeat

import pytest
import torch

from samebits.data.files import read_json
from samebits.data.reading import read_table
from samebits.models.wide import linear
from samebits.samples import SAMPLES
from tests.benchmarks.running import GROUPED, TUNED, measure, new_project, trainer
from tests.tiny import shell

BASE = "google-bert/bert-base-uncased"
# Chosen on validation rows, which then train too, as they do for Trainer.
QUICK = ("train.frozen_layers=2", "lr=4e-4", "data.split.valid=0")


def repro(project, *stages):
    started = time.perf_counter()
    shell(project, "dvc", "repro", *stages)
    seconds = time.perf_counter() - started
    (scores,) = read_json(project / "metrics.json")["test"].values()
    return {"seconds": seconds, "accuracy": scores["accuracy"]}


def peak_gflops(size=2048):
    """Of large float32 products on all cores, by the fastest library."""
    x = torch.randn(size, size)
    with torch.no_grad():
        calls = (partial(product, x, x) for product in (linear, torch.mm))
        return 2 * size**3 / min(min(repeat(call, number=1, repeat=8)) for call in calls) / 1e9


@pytest.fixture
def race(benchmark, report, tmp_path):
    """Train one epoch each way. Return samebits' speed and memory over each Trainer's."""

    def run(name, table, target, *more, everyone=True, **arguments):
        table.to_csv(tmp_path / "rows.csv", index=False)
        settings = ("--data=rows.csv", f"--target={target}", "epochs=1", *more)
        settings += ("data.split={valid: 0, test: 0}",)
        same = new_project(tmp_path / "cls", *settings)
        ours, also = benchmark.pedantic(measure, (same, "ours.py", "train")), {}
        peers = {"Trainer, group_by_length": trainer(same, 1, GROUPED | arguments)}
        if everyone:  # Trainer's model reads the first token, as ours does. The mean is more work.
            mean = new_project(tmp_path / "mean", *settings, "model.pooling=mean")
            also["samebits, mean pooling"] = measure(mean, "ours.py", "train")
            peers["Trainer, defaults"] = trainer(same, 1, {})

        report(f"{name}, one epoch of {len(table):,} rows")
        for who, result in ({"samebits": ours} | also | peers).items():
            benchmark.extra_info[who] = result
            speed = result["rows_per_second"]
            ratios = (
                f"{speed / peer['rows_per_second']:.2f}x {peer_name}"
                for peer_name, peer in peers.items()
            )
            note = "" if who in peers else "; ".join(ratios)
            report(f"  {who:26}{speed:7.1f} rows/s {result['mb']:6.0f} MB   {note}")
        report(f"  products: {ours['gflops']:.0f} GFLOP/s of a peak of {peak_gflops():.0f}")
        return [{key: ours[key] / peer[key] for key in peer} for peer in peers.values()]

    return run


def test_throughput_on_a_slice_of_the_sample(race):
    """Too short for the targets: group_by_length needs whole epochs to show its best."""
    ratios = race("WordNet", read_table(SAMPLES / "wordnet/nouns.csv")[:640], "category")
    assert min(ratio["rows_per_second"] for ratio in ratios) > 1


@pytest.mark.parametrize(("name", "target"), [("banking77", "category"), ("semeval2010", "label")])
@pytest.mark.parametrize("who", ["tuned", "everyone"])
def test_throughput(data, race, name, target, who):
    table = read_table(data / name / "train.csv")
    table["text"] = table["text"].str.replace(r"</?e[12]>", "", regex=True)  # plain sentences
    grouped, *default = race(name, table, target, everyone=who == "everyone")
    assert all(ratio["rows_per_second"] >= 3 for ratio in default)
    assert grouped["rows_per_second"] >= 1.6
    assert grouped["mb"] < 1


@pytest.mark.parametrize(
    ("settings", "rows"),
    [(("model.max_length=512",), 320), ((f"model.name={BASE}", "model.max_length=256"), 96)],
    ids=["minilm", "base"],
)
def test_long_texts(data, race, settings, rows):
    """All are of nearly one length, so there is hardly any padding to save."""
    news = read_table(data / "reuters/news.jsonl.gz").query("topic != ''")
    long = news[news["body"].str.count(" ").between(220, 450)][["body", "topic"]][:rows]
    (grouped,) = race(
        f"Reuters, {' '.join(settings)}", long, "topic", *settings, "batch_size=8", everyone=False
    )
    assert grouped["rows_per_second"] >= 1


def test_a_base_model(data, race):
    table = read_table(data / "banking77/train.csv")[::6]
    (grouped,) = race(f"banking77, {BASE}", table, "category", f"model.name={BASE}", everyone=False)
    assert grouped["rows_per_second"] >= 1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_gpu(data, race):
    table, settings = read_table(data / "banking77/train.csv"), (f"model.name={BASE}", "shards=1")
    (grouped,) = race("banking77 on a GPU", table, "category", *settings, everyone=False, bf16=True)
    assert grouped["rows_per_second"] >= 2


def test_time_to_a_score(data, benchmark, report, tmp_path):
    """From the files to the test accuracy, start-up and all."""
    files = ("--data", data / "banking77/train.csv", "--test", data / "banking77/test.csv")
    plain = new_project(tmp_path / "plain", *files, "--target=category")
    quick = new_project(tmp_path / "quick", *files, "--target=category", *QUICK)
    ours, peer = benchmark.pedantic(repro, (quick, "evaluate")), trainer(plain, 4, TUNED)
    results = {"samebits, defaults": repro(plain, "evaluate"), "samebits, quick": ours}
    report("banking77, time to a test score")
    for who, result in (results | {"Trainer, tuned, 4 epochs": peer}).items():
        benchmark.extra_info[who] = result
        seconds, accuracy = result["seconds"], result["accuracy"]
        report(f"  {who:26}{seconds:7.1f} s {seconds / peer['seconds']:5.0%}   {accuracy=:.4f}")
    assert ours["accuracy"] >= peer["accuracy"]
    assert ours["seconds"] <= peer["seconds"] / 3


@pytest.mark.usefixtures("data")  # It needs none, but is too long for the short run.
def test_the_default_run(benchmark, report, tmp_path):
    result = benchmark.pedantic(repro, (new_project(tmp_path / "project"),))
    report(
        f"WordNet, `dvc repro`: {result['seconds']:.0f} s, test accuracy {result['accuracy']:.4f}"
    )
    assert result["accuracy"] >= 0.78
