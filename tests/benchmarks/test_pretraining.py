"""Masked training beside Trainer, and what pre-training is worth."""

import json

import numpy as np

from samebits.data.draws import lots
from samebits.data.reading import read_table
from tests.benchmarks.embedders import MODEL
from tests.benchmarks.running import GROUPED, cost, measure, new_project, trainer
from tests.tiny import shell

LABELLED = 500
SEEDS = 3
REUTERS = (
    "model.max_length=64",
    "pretrain={epochs: 34, batch_size: 64, lr: 2.5e-3, dropout: 0}",
    "epochs=15",
    "batch_size=16",
    "train.patience=null",
)
PLAIN_LR = 1e-3  # the best without pre-training, on the validation rows


def test_masking_speed(data, benchmark, report, tmp_path):
    read_table(data / "banking77/train.csv")[["text"]].to_csv(tmp_path / "rows.csv", index=False)
    settings = (
        f"model.name={MODEL}",
        "pretrain.dropout=null",
        "pretrain.epochs=1",
        "pretrain.lr=5e-5",
    )
    everything = ("--recipe=pretrain", "--data=rows.csv", "data.split={valid: 0, test: 0}")
    project = new_project(tmp_path / "project", *everything, *settings)
    ours = benchmark.pedantic(measure, (project, "ours.py", "pretrain"))
    peers = {"Trainer, group_by_length": trainer(project, 1, GROUPED)}
    peers["Trainer, defaults"] = trainer(project, 1, {})
    benchmark.extra_info.update(samebits=ours, **peers)

    report("banking77, one epoch of masking")
    ratios = {}
    for who, result in ({"samebits": ours} | peers).items():
        speed = result["rows_per_second"]
        ratios[who] = ours["rows_per_second"] / speed
        report(f"  {who:26}{speed:7.1f} rows/s {result['mb']:6.0f} MB   {ratios[who]:.2f}x")
    assert ratios["Trainer, group_by_length"] >= 1.7
    assert ratios["Trainer, defaults"] >= 4.5


def few_labels(news):
    """The collection's own test rows. Of the others, 500 keep their topic for training, 500 for
    validation, and the rest are plain text."""
    split = np.where(news["split"] == "TEST", "test", "train").astype(object)
    known = np.flatnonzero((split == "train") & (news["topic"] != ""))
    known = known[np.argsort(lots(0, "labelled", news["id"].iloc[known]))]
    split[known[LABELLED : 2 * LABELLED]] = "valid"
    topic = news["topic"].mask(np.isin(np.arange(len(news)), known[2 * LABELLED :]), "")
    return news[["id", "title", "body"]].assign(split=split, topic=topic)


def test_pretraining_pays(data, benchmark, report, tmp_path):
    few_labels(read_table(data / "reuters/news.jsonl.gz")).to_parquet(tmp_path / "news.parquet")
    own = ("--recipe=pretrain", "--data=news.parquet", "--target=topic")
    project = new_project(tmp_path / "project", *own, *REUTERS)
    shell(project, "dvc", "repro", "preprocess")
    _, costs = benchmark.pedantic(cost, (project, "dvc", "repro", "pretrain"))

    sides = {"with": [], "without": ["-S", "pretrain.epochs=0", "-S", f"lr={PLAIN_LR}"]}
    for side, settings in sides.items():
        for seed in range(SEEDS):
            name = ("--name", f"{side}-{seed}", "-S", f"seed={seed}")
            shell(project, "dvc", "exp", "run", "evaluate", *name, *settings)
    runs = [",".join(f"{side}-{seed}" for seed in range(SEEDS)) for side in ("without", "with")]
    printed, _ = cost(project, "samebits", "compare", *runs, "--split=test", "--json")
    accuracy = json.loads(printed)["tasks"]["topic"]["metrics"]["accuracy"]
    report(f"reuters, {LABELLED} labels, {costs['seconds']:.0f} s of pre-training: {accuracy}")
    assert costs["seconds"] <= 15 * 60
    assert accuracy["difference"] >= 0.05
