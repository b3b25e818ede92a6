from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel, AutoTokenizer

import samebits
from samebits import UserError
from samebits.data.files import read_json
from tests.forks import Command
from tests.tiny import tickets, weights

NEW = (
    "model={name: null, pooling: mean, scratch: {layers: 2, width: 32, heads: 2, vocabulary: 400}}"
)
MIXED = "data.columns={subject: text, body: text, urgent: category, tags: list}"
SIDE = "side: {time: {kind: regress, target: hours}}"
ALL = f"pretrain={{epochs: 1, lr: 3e-3, align: {{weight: 1}}, {SIDE}}}"
WEIGHTS = "out/pretrain/encoder.safetensors"


def test_every_pretext_is_learnt_without_any_task(project):
    longer = (
        "pretrain.epochs=35",
        "pretrain.align.weight=4",
        "pretrain.align.columns=[tags]",
        "pretrain.dropout=0",
    )
    project.run(NEW, MIXED, ALL, *longer, "tasks={}", table=tickets(600, longest=3))
    valid = read_json(Path("metrics.json"))["valid"]
    assert valid["pretrain_align"]["accuracy"] > 0.8
    assert valid["pretrain_time"]["r2"] > 0.8
    curve = pd.read_csv("out/pretrain/curves/valid.csv")
    for name in ("subject", "body", "urgent", "tags"):
        assert valid[f"pretrain_mask_{name}"]["loss"] < 0.9 * curve[f"mask_{name}/loss"][0]

    model = samebits.load()
    assert np.array_equal(
        model.embed(tickets(600, longest=3)), np.load("out/features/features.npy")
    )
    with pytest.raises(UserError, match="only gives vectors"):
        model.predict(tickets())


def test_validation_masks_are_fixed(project):
    project.run(ALL, "pretrain.lr=0", "pretrain.epochs=3", "pretrain.side={}", until="pretrain")
    curve = pd.read_csv("out/pretrain/curves/valid.csv")
    assert len(curve) == 3 and curve["mask_body/loss"].nunique() == 1
    assert pd.read_csv("out/pretrain/curves/train.csv")["loss"].is_unique


def test_fine_tuning_starts_from_it_and_never_reruns_it(project):
    before = project.run(NEW, ALL, "epochs=0", until="train")
    assert all(
        x.equal(weights()[name.removeprefix("model.")]) for name, x in load_file(WEIGHTS).items()
    )
    swept = (
        "lr=1e-5",
        "epochs=1",
        "seed=3",
        "batch_size=5",
        "train.clip=3",
        "tasks.topic.weight=2",
        "model.dropout=0.2",
    )
    after = project.run(NEW, ALL, *swept, until="pretrain")
    depends_on = [name for name in after if "pretrain" in name or "prepared" in name]
    assert all(before[name] == after[name] for name in depends_on)
    other = project.run(NEW, ALL, "pretrain.lr=1e-4", until="check")
    assert [name for name in other if other[name] != before[name]] == ["out/stamps/pretrain.json"]


def test_a_new_model_opens_in_transformers(project):
    project.run(NEW, "pretrain.epochs=1", "epochs=1")
    row = tickets().iloc[0]
    inputs = AutoTokenizer.from_pretrained("out/model")(row.subject, row.body, return_tensors="pt")
    theirs = AutoModel.from_pretrained("out/model")(**inputs).last_hidden_state[0].mean(dim=0)
    assert np.load("out/features/features.npy")[0] == pytest.approx(
        theirs.detach().numpy(), abs=1e-5
    )


def test_test_rows_are_read_only_when_asked_and_their_labels_never(project):
    def outcome(table, *overrides):
        table.iloc[::-1].drop(columns="id").to_csv("corpus.csv", index=False)  # held-out rows too
        found = project.run(
            NEW, ALL, "data.unlabelled=[corpus.csv]", *overrides, table=table, until="pretrain"
        )
        return found[WEIGHTS], found["out/prepared/tokenizer.json"]

    table = tickets()
    plain, asked = outcome(table), outcome(table, "pretrain.test_text=true")
    is_test = (project.rows()["split"] == "test").to_numpy()
    reworded = table.assign(body=table["body"].mask(is_test, "zebra zebra zebra"))
    assert outcome(reworded) == plain
    assert outcome(reworded, "pretrain.test_text=true") != asked != plain
    relabelled = table.assign(hours=table["hours"].mask(is_test, 1e9))
    assert outcome(relabelled, "pretrain.test_text=true") == asked


def test_a_corpus_does_not_bring_in_what_a_task_holds_out(project):
    def outcome(secret):
        held_out = pd.DataFrame({"id": list("abc"), "body": f"{secret} {secret}", "urgent": "no"})
        held_out.to_csv("test.csv", index=False)
        tickets(30, seed=1).to_csv("own.csv", index=False)
        own = "{train: own.csv, test: test.csv, columns: {body: text}}"
        corpus = pd.concat([tickets(), held_out.assign(subject="my")])
        settings = (
            f"tasks={{mood: {{target: urgent, data: {own}}}}}",
            "data.split={test: 0, valid: 0}",
        )
        return project.run(NEW, "pretrain.epochs=1", *settings, table=corpus, until="pretrain")[
            WEIGHTS
        ]

    assert outcome("zebra") == outcome("okapi")


def test_unlabelled_files_teach_the_tokenizer_and_the_encoder(project):
    pd.DataFrame({"body": ["zebra crossing"] * 64}).to_parquet("more.parquet")
    project.run(NEW, "pretrain.epochs=1", "data.unlabelled=[more.parquet]", until="pretrain")
    assert "zebra" in Path("out/prepared/tokenizer.json").read_text()
    assert len(pd.read_csv("out/pretrain/curves/train.csv")) == 5  # 94 + 64 rows


@pytest.mark.parametrize("pooling", ["mean", "cls", "own head"])
def test_the_same_bytes_on_any_number_of_threads(project, monkeypatch, tiny_model, pooling):
    large = tiny_model(width=240, num_attention_heads=8, head=pooling == "own head")
    settings = (f"model.name={large}", f"model.pooling={'mean' if pooling == 'mean' else 'cls'}")
    table, runs = tickets(44, longest=120), []
    table["tags"] = [
        "|".join(f"i{(7 * row + n) % 300}" for n in range(row % 9)) for row in range(44)
    ]
    for threads in (1, 2, 7):
        monkeypatch.setenv("SAMEBITS_THREADS", str(threads))
        runs.append(project.run(MIXED, ALL, *settings, "shards=1", "epochs=1", table=table))
    assert runs[0] == runs[1] == runs[2]


def test_a_kill_and_a_second_process_change_nothing_and_steps_replay(project, cli):
    settings = (NEW, MIXED, ALL, "pretrain.epochs=3", "shards=3")
    expected = project.run(*settings, until="pretrain")
    project.run(*settings, until="preprocess")
    sabotage = ("die_at_call", "samebits.engine.trainer.Trainer.apply", 6)
    Command("stage", "pretrain", sabotage=sabotage, SAMEBITS_CHECKPOINT_SECONDS="0").wait()
    assert "step 5 of 9" in Command("stage", "pretrain", processes=2).succeed()
    assert project.finish() == expected
    assert "bit for bit" in cli("debug", "--stage", "pretrain", "--step", "7")


def test_a_step_with_nothing_masked_is_no_error(project):
    project.run("pretrain={epochs: 1, batch_size: 2, mask: {rate: 0.01}}", until="pretrain")
    assert (pd.read_csv("out/pretrain/curves/train.csv")["loss"] == 0).any()
    assert all(torch.isfinite(x).all() for x in load_file(WEIGHTS).values())


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["pretrain.mask.columns=[bdy]"], "Did you mean 'body'"),
        (["pretrain.side.x.target=body"], "would read its answer"),
        (["pretrain.side.x.target=hour"], r"pretrain\.side\.x\.target needs the column"),
        (["pretrain.mask.weight=0"], "nothing to learn"),
        ([NEW, "model.scratch.heads=5"], "must divide"),
        ([NEW, "tasks={}", "pretrain.epochs=0"], "would stay random"),
        (["data.unlabelled=[params.yaml]"], "params.yaml"),
        (["pretrain.lr=1e30"], "--step failed --stage pretrain"),
    ],
)
def test_mistakes_are_named(project, overrides, message):
    with pytest.raises(UserError, match=message):
        project.run("pretrain.epochs=1", *overrides, until="pretrain")
