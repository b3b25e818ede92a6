"""Several tasks on one encoder."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import samebits
from samebits import UserError
from samebits.config.params import read_params
from samebits.data.files import read_json
from samebits.engine.history import History
from samebits.engine.machine import Machine
from samebits.engine.sampling import Mix, Sampler
from samebits.engine.trainer import Trainer
from samebits.models.text import TextEncoder
from samebits.stages.fine_tuning import FineTuning
from tests.forks import Command
from tests.tiny import checksums, tickets

HOURS = "tasks.hours={target: hours, kind: regress, weight: 0.25}"
OWN = "tasks.mood={target: topic, data: {train: notes.csv, columns: {note: text}}}"


def with_notes():
    """Its ids and its target's name are also the main table's, and mean something else."""
    notes = tickets(60, seed=1)
    notes = notes[["id"]].assign(note=notes["subject"], topic=notes["urgent"])
    notes.to_csv("notes.csv", index=False)
    return notes


def gappy():
    table = tickets().astype("str")
    table.loc[::2, "hours"] = table.loc[::3, "topic"] = ""
    return table


@pytest.mark.parametrize("shards", [1, 3, 16])
def test_the_loss_is_the_weighted_sum_of_each_tasks_mean(project, monkeypatch, shards):
    project.run(HOURS, "model.dropout=0", f"shards={shards}", table=gappy(), until="preprocess")
    job = FineTuning(read_params(), Machine()).job()
    assert (job.train.cells != "").any(axis=1).all()
    passes, forward = [], TextEncoder.forward
    monkeypatch.setattr(TextEncoder, "forward", lambda *a: passes.append(1) or forward(*a))
    trainer = Trainer(job, Machine())
    step = trainer.compute()
    assert len(passes) == shards

    rows, expected = job.train.take(step.rows), 0
    features = job.network.encoder(rows.examples)
    for task, head, weight in zip(job.tasks, job.network.heads, (1, 0.25), strict=True):
        known = (rows.cells[task.name] != "").to_numpy(copy=True)
        assert 0 < known.sum() < len(known)
        targets = torch.as_tensor(task.encode(rows.cells[task.name][known]))
        expected = expected + weight * task.loss(head(features)[known], targets).mean()
    assert step.losses.sum() == pytest.approx(expected.item(), rel=1e-5)
    gradient = torch.autograd.grad(expected, trainer.optimiser.parameters, materialize_grads=True)
    torch.testing.assert_close(list(step.gradient), list(gradient), atol=1e-4, rtol=1e-3)


def test_each_task_is_answered_by_its_own_best_weights(project, monkeypatch, cli):
    """The scores are scripted, so that the tasks peak at different steps."""
    real, script = Trainer.score, iter([(0.9, 5), (0.5, 3), (0.4, 1), (0.3, 2), (0.2, 4), (0, 0)])

    def scripted(trainer):
        return real(trainer) | dict(
            zip(["topic/accuracy", "hours/rmse"], next(script), strict=True)
        )

    monkeypatch.setattr(Trainer, "score", scripted)
    project.run(HOURS, "epochs=6", "train.patience=2")
    curve = project.curve("valid").set_index("step")
    assert curve.index.tolist() == [6, 12, 18, 24, 30]  # It stops once every task has stalled.
    assert sorted(p.name for p in Path("out/checkpoints").iterdir()) == [
        "step-000006",
        "step-000018",
    ]
    valid = read_json(Path("metrics.json"))["valid"]
    assert valid["topic"]["log_loss"] == pytest.approx(curve.loc[6, "topic/log_loss"], rel=1e-7)
    assert valid["hours"]["mae"] == pytest.approx(curve.loc[18, "hours/mae"], rel=1e-7)

    stored, model = pd.read_parquet("out/predictions/test.parquet"), samebits.load()
    rows = tickets().set_index("id").loc[stored["id"]].reset_index()
    pd.testing.assert_frame_equal(model.predict(rows), stored, check_exact=True)
    assert not np.array_equal(model.embed(rows), model.embed(rows, task="hours"))
    cli("predict", "train.csv", "--out", "at6.parquet", "--checkpoint", 6)
    at6, best = pd.read_parquet("at6.parquet"), model.predict(tickets())
    assert at6["topic_prob_access"].equals(best["topic_prob_access"])
    assert not at6["hours"].equals(best["hours"])


def test_no_score_is_set_against_another_tasks():
    history = History(["a/accuracy", "b/rmse", "unscored/mae"], 1, [], [])
    history.scores = {1: {"a/accuracy": 0.9, "b/rmse": 900}, 2: {"a/accuracy": 0.8, "b/rmse": 1}}
    assert history.best() == [[1], [2], [2]]


def test_a_task_with_files_and_columns_of_its_own(project, cli):
    notes = with_notes()
    project.run(
        OWN,
        "epochs=16",
        "train.patience=null",
        "tasks.mood.metrics=[accuracy]",
        "tasks.topic.score_test=false",
    )
    metrics = read_json(Path("metrics.json"))
    assert metrics["test"] == {"mood": {"accuracy": 1.0}}
    assert metrics["valid"]["topic"]["accuracy"] > 0.9
    stored, model = pd.read_parquet("out/predictions/mood/test.parquet"), samebits.load()
    assert "mood" not in pd.read_parquet("out/predictions/test.parquet")

    rows = notes.set_index("id").loc[stored["id"]].reset_index()
    pd.testing.assert_frame_equal(model.predict(rows), stored, check_exact=True)
    both = model.predict(rows.assign(subject="refund", body="invoice price"))
    assert set(both["topic"]) == {"billing"}
    pd.testing.assert_frame_equal(both[stored.columns], stored, check_exact=True)
    with pytest.raises(UserError, match="needs the column 'subject'"):
        model.predict(rows[["id"]])
    assert "equal the recorded ones bit for bit" in cli("debug", "--step", "9-12")


def test_the_same_bytes_on_more_threads_and_processes_and_across_a_kill(project, monkeypatch):
    with_notes()
    settings = (OWN, HOURS, "train.mix=uniform", "train.sampler=balanced", "train.fraction=0.9")
    expected = project.run(*settings, table=gappy())
    monkeypatch.setenv("SAMEBITS_THREADS", "5")
    project.run(*settings, table=gappy(), until="pretrain")
    sabotage = ("die_at_call", "samebits.engine.trainer.Trainer.apply", 7)
    assert Command("stage", "train", sabotage=sabotage, SAMEBITS_CHECKPOINT_SECONDS="0").wait() == [
        -9
    ]
    assert "Resuming" in Command("stage", "train", processes=2).succeed()
    assert project.finish("predict", "evaluate", "export") == expected == checksums()


@pytest.mark.parametrize(
    ("kind", "counts", "most_changes"),
    [("size", [9, 3], 6), ("uniform", [6, 6], 11), ("epoch", [9, 3], 1)],
)
def test_tables_take_turns(kind, counts, most_changes):
    members = [np.arange(36), 36 + np.arange(12)]
    samplers = [Sampler("random", rows, 4, 0, number) for number, rows in enumerate(members)]
    mix = Mix(kind, members, samplers, seed=0)
    rows = np.array([mix.rows(step) for step in range(1, 73)]).reshape(6, 12, 4)
    tables = rows[:, :, 0] >= 36
    assert ((rows >= 36) == tables[..., None]).all()
    assert all(np.bincount(epoch).tolist() == counts for epoch in tables)
    changes = np.diff(tables, axis=1).sum(axis=1).max()
    assert changes <= most_changes and (changes > 1) == (kind != "epoch")
    assert len({epoch.tobytes() for epoch in tables}) > 1
    assert all(len(set(np.bincount(rows.ravel())[own])) == 1 for own in members)


def test_compare_takes_the_tasks_that_both_sides_have(versioned, cli):
    with_notes()
    versioned.commit("two", OWN)
    versioned.commit("three", OWN, HOURS)
    printed = cli("compare", "two", "three")
    assert "two has no regress task" in printed and "mood" in printed and "topic" in printed


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("tasks.x={target: a, data: {test: a.csv}}", r"Set tasks\.x\.data\.train"),
        ("tasks.x={target: a, data: {train: a.csv, colums: {}}}", "Did you mean 'columns'"),
        ("tasks.x={target: a, data: {train: a.csv, missing: [x]}}", "holds for all files"),
        ("tasks.x={target: a, data: {train: a.csv, columns: {body: list}}}", "Give it one type"),
        ("tasks={../x: {target: a, data: {train: a.csv}}}", "names a folder"),
        ("tasks.x={target: topic, data: {train: notes.csv}}", r"tasks\.x\.data\.columns needs"),
        ("tasks.x={target: a, data: {train: '${oc.env:HOME}'}}", "a plain value"),
        ("tasks.topic.metrics=[rmse]", "no metric 'rmse' to report"),
        ("export.task=topics", "Did you mean 'topic'"),
    ],
)
def test_mistakes_are_named(project, override, message):
    with_notes()
    with pytest.raises(UserError, match=message):
        project.run(override, until="preprocess")
