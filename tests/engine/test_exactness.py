"""The promise: the same bytes on any number of threads."""

import pandas as pd
import pytest
import torch

import samebits
from tests import molecules, tables, tiny
from tests.forks import Command

# Wide and long enough that torch and MKL really do spread each kernel over threads.
LARGE = {"width": 240, "num_attention_heads": 8}
KINDS = {
    "classify": "tasks.topic={target: topic}",
    "multilabel": "tasks.topic={target: tags, kind: multilabel}",
    "regress": "tasks.topic={target: hours, kind: regress}",
    "grouped": "tasks.topic={target: hours, kind: regress, group: urgent}",
}


def sweep(project, monkeypatch, *overrides, table=None, counts=(1, 2, 7)):
    table = tiny.tickets(44, longest=120) if table is None else table
    runs = []
    for threads in counts:
        monkeypatch.setenv("SAMEBITS_THREADS", str(threads))
        runs.append(project.run("epochs=1", "batch_size=24", *overrides, table=table))
    assert "out/features/features.npy" in runs[0]
    for run in runs[1:]:
        assert run == runs[0]


@pytest.mark.parametrize("architecture", [*tiny.PACKED, "mpnet"])
def test_every_encoder(project, monkeypatch, tiny_model, architecture):
    model = f"model.name={tiny_model(architecture, **LARGE)}"
    sweep(project, monkeypatch, model, "shards=1")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_every_task(project, monkeypatch, tiny_model, kind, pooling):
    model = f"model.name={tiny_model(**LARGE)}"
    sweep(project, monkeypatch, model, KINDS[kind], f"model.pooling={pooling}", counts=(1, 5))


def test_relations(project, monkeypatch, tiny_model):
    settings = (f"model.name={tiny_model(**LARGE)}", "shards=1", "data.spans.markers=typed")
    table = tiny.pairs(44, longest=120)
    sweep(project, monkeypatch, *tiny.RELATIONS, *settings, table=table, counts=(1, 2, 7))


@pytest.mark.parametrize("encoder", ["mlp", "transformer"])
def test_tables(project, monkeypatch, encoder):
    large = (f"model.encoder={encoder}", "model.table={width: 128}", "batch_size=300", "shards=3")
    settings = (*tables.HOUSES, *large, "pretrain={epochs: 1, batch_size: 300}")
    sweep(project, monkeypatch, *settings, table=tables.houses(500), counts=(1, 7))


def test_related_tables(project, monkeypatch):
    asked, related = tables.shop(500)
    tables.write(related)
    settings = (*tables.SHOP, "model.table={}", "batch_size=200", "shards=1")
    sweep(project, monkeypatch, *settings, table=asked, counts=(1, 5))


def test_molecules(project, monkeypatch):
    settings = (*molecules.COUPLINGS, "model.molecule={}", "batch_size=12", "shards=3")
    table = molecules.written()[1]
    sweep(project, monkeypatch, *settings, "train.snapshots.cycles=1", table=table, counts=(1, 7))


@pytest.mark.parametrize("kind", ["classify", "multilabel"])
def test_wide_heads_and_large_batches(project, monkeypatch, tiny_model, kind):
    table = tiny.tickets(700).assign(topic=[f"c{row % 331}" for row in range(700)])
    settings = (
        f"tasks.topic.kind={kind}",
        "tasks.topic.loss={balance: 0.5, focal: 1.5, smoothing: 0.1}",
        "batch_size=301",
        "shards=1",
        f"model.name={tiny_model(**LARGE)}",
    )
    sweep(project, monkeypatch, *settings, table=table, counts=(1, 3, 7))


@pytest.mark.parametrize(
    ("architecture", "config"),
    [
        ("bert", {}),
        ("bert", {"hidden_act": "silu"}),
        ("mpnet", {}),
        ("flaubert", {"layerdrop": 0.2}),
    ],
)
def test_more_shards_than_workers(project, monkeypatch, tiny_model, architecture, config):
    model = f"model.name={tiny_model(architecture, **config)}"
    sweep(project, monkeypatch, model, "shards=7", counts=(1, 3, 16))


@pytest.mark.parametrize(
    ("architecture", "train"),
    [
        ("bert", "{optimiser: sgd, schedule: one_cycle, clip: 0.1, sampler: balanced}"),
        ("bert", "{optimiser: rmsprop, clip: 0.1, decay: {embeddings: true, norms: true}}"),
        ("bert", "{optimiser: adam, frozen_layers: 1}"),
        ("bert", "{optimiser: muon, clip: 0.1}"),
        ("modernbert", "{frozen_layers: 1}"),  # Its first trained module is a LayerNorm.
    ],
)
def test_training_controls(project, monkeypatch, tiny_model, architecture, train):
    model = f"model.name={tiny_model(architecture, **LARGE)}"
    sweep(project, monkeypatch, model, "shards=1", f"train={train}", counts=(1, 5))


def test_another_seed_gives_other_bytes_on_the_same_rows(project):
    first, second = project.run("seed=0"), project.run("seed=1")
    for name in ("model/model.safetensors", "features/features.npy", "curves/train.csv"):
        assert first[f"out/{name}"] != second[f"out/{name}"]
    assert first["out/prepared/rows.parquet"] == second["out/prepared/rows.parquet"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("architecture", [*tiny.PACKED, "mpnet"])
def test_a_gpu_repeats_itself(project, monkeypatch, tiny_model, architecture):
    monkeypatch.setenv("SAMEBITS_DEVICE", "cuda")
    model = f"model.name={tiny_model(architecture, **LARGE)}"
    sweep(project, monkeypatch, model, table=tiny.tickets(60, longest=190), counts=(1, 2))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_resumes_to_the_same_bytes(project, monkeypatch, tiny_model):
    monkeypatch.setenv("SAMEBITS_DEVICE", "cuda")
    model, table = f"model.name={tiny_model(**LARGE)}", tiny.tickets(60, longest=190)
    expected = project.run(model, table=table, until="train")
    die = ("die_at_call", "samebits.engine.trainer:Trainer.apply", 5)
    assert Command("stage", "train", sabotage=die).wait() == [-9]
    assert "Resuming" in Command("stage", "train").succeed()
    assert tiny.checksums() == expected


@pytest.mark.parametrize("architecture", ["bert", "distilbert", "modernbert"])
def test_one_row_is_predicted_alike_on_any_threads(project, monkeypatch, tiny_model, architecture):
    table = tiny.tickets(12, longest=150)
    project.run(f"model.name={tiny_model(architecture, **LARGE)}", table=table, until="train")
    expected = samebits.load().predict(table)
    for threads in (1, 2, 7):
        monkeypatch.setenv("SAMEBITS_THREADS", str(threads))
        model = samebits.load()
        assert pd.concat(model.predict(table[n : n + 1]) for n in range(12)).equals(expected)
