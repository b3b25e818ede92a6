import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import samebits
from samebits.data.files import read_json
from samebits.inference.predictor import Predictor
from tests.forks import Command
from tests.tiny import checksums, tickets

FOLDS = "folds=3"
SCRATCH = ("model.name=null", "model.scratch={layers: 1, width: 32, heads: 2, vocabulary: 330}")
THREE_KINDS = (
    "tasks.hours={kind: regress, target: hours}",
    "tasks.tags={kind: multilabel, target: tags}",
)


def predictions(split):
    return pd.read_parquet(f"out/predictions/{split}.parquet").set_index("id")


def test_out_of_fold_rows_the_vote_and_features(project, cli):
    table = tickets()
    table.loc[5, "topic"] = "lone"
    project.run(FOLDS, *THREE_KINDS, "export.fold=2", table=table)
    oof, test, table = predictions("oof"), predictions("test"), table.set_index("id", drop=False)
    assert oof.index.tolist() == table.index.drop(test.index).tolist()

    alone = [Predictor.load(".", fold=n).predict(table).drop(columns="id") for n in (1, 2, 3)]
    for number, own in enumerate(alone, start=1):
        rows = oof[oof["fold"] == number].drop(columns="fold")
        pd.testing.assert_frame_equal(own.loc[rows.index], rows)
    assert oof.loc[table.index[5], "topic_prob_lone"] == 0 < oof["topic_prob_lone"].max()

    voted = (model := samebits.load(".")).predict(table).drop(columns="id")
    pd.testing.assert_frame_equal(voted.loc[test.index], test)
    mean = sum(own.select_dtypes("number") for own in alone) / 3
    np.testing.assert_allclose(voted.select_dtypes("number"), mean)
    assert ("topic_prob_" + voted["topic"] == mean.filter(like="topic").idxmax(axis=1)).all()
    assert (voted["tags"].str.contains("urgent") == (mean["tags_prob_urgent"] > 0.5)).all()

    def loss(rows):
        labels = sorted(table["topic"].unique())
        return log_loss(table["topic"][rows.index], rows.filter(like="topic_prob"), labels=labels)

    folds, metrics = (
        [loss(rows) for _, rows in oof.groupby("fold")],
        read_json(Path("metrics.json")),
    )
    expected = [loss(oof), np.mean(folds), np.std(folds, ddof=1), loss(test)]
    assert list(metrics) == ["oof", "oof_mean", "oof_std", "test"]
    assert [own["topic"]["log_loss"] for own in metrics.values()] == pytest.approx(expected)

    features = np.load("out/features/features.npy")
    assert read_json(Path("out/features/manifest.json"))["fold"] == 2
    np.testing.assert_array_equal(features, model.embed(table, fold=2))
    assert not np.allclose(features, model.embed(table))

    assert "bit for bit" in cli("debug", "--step", "2", "--fold", "3")
    step = next(Path("out/checkpoints/fold-2").iterdir()).name
    assert "--fold" in cli("evaluate", "train.csv", "--checkpoint", step, code=1)
    assert json.loads(cli("evaluate", "train.csv", "--checkpoint", step, "--fold", "2"))["topic"]
    assert "no fold 4" in cli("evaluate", "train.csv", "--fold", "4", code=1)


def test_a_metric_that_one_fold_lacks_has_no_mean(project):
    table = tickets(60).assign(topic=["rare"] * 2 + ["common"] * 58)
    project.run(FOLDS, "data.split.test=0", "epochs=1", table=table, until="evaluate")
    assert project.metrics("oof")["auroc"] is not None
    assert project.metrics("oof_mean")["auroc"] is project.metrics("oof_std")["auroc"] is None
    assert "undefined" in Path("out/report.html").read_text(encoding="utf-8")


def test_nothing_of_a_fold_depends_on_the_rows_that_score_it(project):
    table = tickets(60).assign(shop="one")
    settings = (FOLDS, *SCRATCH, "pretrain.epochs=1", "epochs=1", "data.columns.shop=category")
    settings += (THREE_KINDS[0],)
    before = project.run(*settings, table=table, until="train")
    scored = project.rows()["fold"].isin([0, 2])
    table.loc[scored, ["body", "shop", "hours"]] = ["zebra zebra quartz quartz", "two", 1e9]
    table.loc[scored, "body"] += " " + table["id"]  # Repeated rows would be regrouped.
    after = project.run(*settings, table=table, until="train")
    own = [name for name in before if "fold-2" in name and "examples" not in name]
    assert {name.split("/")[1] for name in own} >= {"prepared", "pretrain", "model", "curves"}
    assert [name for name in own if before[name] != after[name]] == []
    for name in ("model/tokenizer.json", "model/vocabularies.json", "pretrain/encoder.safetensors"):
        assert before[f"out/{name}"] != after[f"out/{name}"]


def test_a_killed_run_keeps_its_finished_folds_and_any_team_gives_the_same_bytes(project):
    expected = project.run(FOLDS, until="predict")
    steps = len(project.curve("train"))
    fatal = ("die_at_call", "samebits.engine.trainer.Trainer.apply", 2 * steps + 3)
    assert Command("stage", "train", sabotage=fatal).wait() == [-signal.SIGKILL]
    output = Command("stage", "train", processes=2).succeed()
    assert output.count(f"from the checkpoint of step {steps} of {steps}") == 2
    shutil.rmtree("out/predictions")
    Command("stage", "predict", processes=2).succeed()
    assert checksums() == expected


def test_compare_takes_the_out_of_fold_rows(versioned, cli):
    versioned.commit("lone")
    versioned.commit("poor", "folds=2", "epochs=0")
    versioned.commit("good", "folds=2", "epochs=4")
    found = json.loads(cli("compare", "poor", "good", "--json"))
    assert (found["split"], found["held_out"]["both"]) == ("oof", len(predictions("oof")))
    assert found["tasks"]["topic"]["metrics"]["accuracy"]["verdict"] == "better"
    assert "Only the 12 that are held out in both" in cli("compare", "lone", "good")
    assert "no oof rows in lone" in cli("compare", "lone", "good", "--split", "oof", code=1)


def test_folds_with_extra_rows_given_validation_rows_and_a_second_table(project):
    table = tickets(60)
    table.loc[:4, "topic"] = ""
    table.assign(body="rare").to_csv("extra.csv", index=False)
    tickets(12, seed=1).to_csv("valid.csv", index=False)
    tickets(30, seed=2).to_csv("other.csv", index=False)
    second = "tasks.urgent={target: urgent, score_test: false, data: {train: other.csv}}"
    files = ("data.extra.files=[extra.csv]", "data.valid=valid.csv", second, "epochs=1")
    project.run("folds=2", *files, "report.test=true", table=table)
    rows = project.rows()
    assert predictions("oof").index.tolist() == rows["id"][rows["split"] == "train"].tolist()
    assert predictions("valid").index.tolist() == tickets(12, seed=1)["id"].tolist()
    assert len(np.load("out/features/features.npy")) == 72
    assert {split: list(own) for split, own in read_json(Path("metrics.json")).items()} == {
        **{split: ["topic", "urgent"] for split in ("oof", "oof_mean", "oof_std")},
        **{split: ["topic"] for split in ("valid", "test")},
    }
    assert samebits.load(".").predict(table[:0]).empty

    project.run(*files, "report.train=true", table=table, until="evaluate")
    assert len(predictions("train")) == (project.rows()["split"] == "train").sum()
