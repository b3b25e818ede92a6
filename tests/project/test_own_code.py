import json
import sys
from pathlib import Path

import pytest

import samebits
from samebits import UserError
from samebits.config.extensions import use_code
from samebits.data.files import read_json
from tests.forks import Command
from tests.tiny import checksums, shell, stages_run, tickets

CODE = """
from dataclasses import dataclass

import own_words
import samebits
from samebits.tasks import Regress

open("imported", "w").close()


@samebits.cleaning
def drop_signatures(table):
    return table.assign(body=table["body"].str.partition(own_words.SIGNATURE)[0])


@samebits.cleaning(training_only=True)
def drop_spam(table):
    return table[table["topic"] != "spam"]


@samebits.column_type
def html(cells):
    return cells.str.replace("<[^>]*>", "", regex=True)


@samebits.metric(lower_is_better=True)
def mistakes(truth, predictions):
    return 1 * (truth != predictions["topic"]).sum()


@samebits.task
@dataclass(frozen=True)
class Robust(Regress):
    kind = "robust"

    def build_head(self, width, generator):
        from torch import nn

        return nn.Sequential(nn.Dropout(0.2), nn.Linear(width, 1))

    def loss(self, outputs, targets):
        return (outputs[:, 0] - targets).abs()
"""
OWN = ("code=own.py", "data.columns.subject=html")


@pytest.fixture(autouse=True)
def module(project, monkeypatch):
    Path("own.py").write_text(CODE)
    Path("own_words.py").write_text('SIGNATURE = " -- "')
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield
    use_code(None)
    sys.modules.pop("own_words", None)


def untidy(table):
    return table.assign(body=table["body"] + " -- rare", subject="<b>" + table["subject"] + "</b>")


def test_steps_and_types_apply_in_training_and_ever_after(project, cli):
    clean = project.run()
    expected = samebits.load().predict(tickets())
    table = untidy(tickets())
    table.loc[len(table)] = table.loc[0].to_dict() | {"id": "spam", "topic": "spam"}
    found = project.run(*OWN, table=table)
    for name in ("model/model.safetensors", "predictions/test.csv", "features/features.npy"):
        assert found[f"out/{name}"] == clean[f"out/{name}"]
    scores = project.metrics("test")
    assert scores["mistakes"] == round((1 - scores["accuracy"]) * 14)

    use_code(None)
    Path("imported").unlink()
    with pytest.raises(
        UserError, match=r"needs the cleaning step 'drop_signatures' from 'own\.py'"
    ):
        samebits.load()
    assert "--code FILE" in cli("predict", "train.csv", "--out", "p.csv", code=1)
    assert not Path("imported").exists()
    new = untidy(tickets()).drop(columns="topic")
    assert samebits.load(code="own.py").predict(new).equals(expected)

    Path("own.py").write_text(CODE.replace("[0])", "[2])"))
    output = cli("predict", "train.csv", "--out", "p.csv", "--code", "own.py")
    assert "another version of the cleaning step" in output


def test_a_task_and_a_monitored_metric_keep_the_promise(project, monkeypatch, tiny_model):
    model = f"model.name={tiny_model(width=240, num_attention_heads=8)}"
    settings = (*OWN, model, "tasks.topic={kind: robust, target: hours}")
    expected = project.run(*settings)
    assert "rmse" in project.metrics("test")
    monkeypatch.setenv("SAMEBITS_THREADS", "5")
    assert project.run(*settings) == expected
    sabotage = ("die_at_call", "samebits.engine.trainer.Trainer.apply", 9)
    Command("stage", "train", processes=2, sabotage=sabotage).wait()
    assert "Resuming" in Command("stage", "train").succeed()
    assert checksums() == expected

    project.run(*OWN, "tasks.topic.monitor=mistakes", "epochs=4")
    assert project.metrics("valid")["mistakes"] == project.curve("valid")["score"].min()


def test_an_edit_reruns_what_depends_on_it(versioned, cli, warm):
    versioned.commit("first", *OWN, table=untidy(tickets()))

    def rerun():
        return stages_run(shell(".", "dvc", "repro"))

    before = versioned.metrics("valid")["mistakes"]
    Path("own.py").write_text(CODE.replace("return 1 *", "return 2 *"))
    assert rerun() == ["check", "preprocess", "evaluate"]
    assert versioned.metrics("valid")["mistakes"] == 2 * before
    metrics = json.loads(cli("compare", "first", "--json"))["tasks"]["topic"]["metrics"]
    assert metrics["mistakes"]["verdict"] == "the same"

    Path("own_words.py").write_text('SIGNATURE = " the "')
    assert "train" in rerun()
    assert "own_words" in read_json(Path("out/stamps/preprocess.json"))["own code"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("@samebits.cleaning\ndef few(table): return table[:5]", "training_only=True"),
        ("@samebits.cleaning\ndef nothing(table): pass", "must return a table"),
        ("@samebits.column_type\ndef text(cells): return cells", "name of a built-in one"),
        ("@samebits.metric\ndef accuracy(truth, predictions): return 1", "name of a built-in one"),
    ],
)
def test_mistakes_are_named(project, source, message):
    Path("own.py").write_text(f"import samebits\n{source}")
    with pytest.raises(UserError, match=message):
        project.run("code=own.py")
    with pytest.raises(UserError, match="no Python file"):
        project.run("code=absent.py")


def test_no_library_that_the_code_imports_speaks_after_the_stage(project):
    Path("heavy.py").write_text("from transformers import BertModel\n")
    project.run("code=heavy.py", until="preprocess")
    assert "valid: accuracy" in shell(".", "samebits", "stage", "train").splitlines()[-1]
