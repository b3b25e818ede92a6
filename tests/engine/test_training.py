import logging
import os
import pty
import sys
import termios
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from samebits import UserError
from samebits.engine.machine import Machine
from samebits.engine.objective import Objective
from samebits.engine.progress import Progress
from samebits.engine.trainer import Trainer
from samebits.models.text import TextEncoder
from tests.tiny import tickets, weights


@pytest.mark.parametrize(
    ("task", "metric"),
    [
        ("{target: topic}", "accuracy"),
        ("{target: urgent}", "auroc"),
        ("{target: tags, kind: multilabel}", "micro_f1"),
        ("{target: hours, kind: regress}", "r2"),
    ],
)
def test_every_kind_of_task_learns(project, task, metric):
    project.run(f"tasks.topic={task}", "epochs=6", table=tickets(300))
    assert project.metrics("test")[metric] > 0.9


def test_a_short_last_step_is_not_scaled_down(project):
    table = tickets(10).assign(
        subject="help", body="my parcel", topic=["a", "b"] * 5, hours=[0, 1] * 5
    )
    no_split = "data.split={valid: 0, test: 0}"
    task = "tasks.topic={target: hours, kind: regress}"
    project.run(no_split, task, "lr=0", "train.head_lr=0", "batch_size=4", "epochs=1", table=table)
    assert project.curve("train")["loss"].tolist() == pytest.approx([1, 1, 1])


@pytest.mark.parametrize(
    "setting",
    ["optimiser=adamw", "optimiser=sgd", "optimiser=rmsprop", "decay.embeddings=true"],
)
def test_training_only_the_used_embeddings_equals_training_all(project, monkeypatch, setting):
    project.run("train.clip=null", f"train.{setting}", until="train")
    narrow = weights()
    monkeypatch.setattr(TextEncoder, "training_on", lambda self, examples: nullcontext())
    project.run("train.clip=null", f"train.{setting}", until="train")
    torch.testing.assert_close(narrow, weights(), atol=1e-5, rtol=0)


def test_the_best_checkpoint_is_kept_and_training_stops_early(project, monkeypatch):
    script = iter([0.5, 0.9, 0.4, 0.3])
    with monkeypatch.context() as patch:
        score = Trainer.score
        patch.setattr(Trainer, "score", lambda *a: score(*a) | {"accuracy": next(script)})
        project.run("epochs=9", "train.patience=2", "train.evals_per_epoch=2", until="train")
    curve = project.curve("valid")
    assert curve["score"].tolist() == [0.5, 0.9, 0.4, 0.3]
    assert project.curve("train")["step"].max() == curve["step"].max()
    (kept,) = Path("out/checkpoints").iterdir()
    assert kept.name == f"step-{curve['step'][1]:06d}"
    assert "heads.0.weight.mean" in load_file(kept / "optimiser.safetensors")

    checkpoint, table = load_file(kept / "weights.safetensors"), "embeddings.word_embeddings"
    for name, tensor in weights().items():
        if table in name:
            tensor = tensor[checkpoint[f"encoder.model.{table}.used"]]
        assert tensor.equal(
            checkpoint.get(f"encoder.model.{name}", checkpoint.get(f"heads.{name}"))
        )
    project.finish("predict", "evaluate")
    assert project.metrics("valid")["log_loss"] == pytest.approx(curve["log_loss"][1], rel=1e-7)


def test_a_lower_is_better_metric_picks_the_lowest(project):
    project.run("tasks.topic.monitor=log_loss", "epochs=3")
    assert project.metrics("valid")["log_loss"] == pytest.approx(
        project.curve("valid")["score"].min()
    )


def test_a_non_finite_loss_names_the_step_and_rows(project, monkeypatch):
    losses, calls = Objective.losses, []

    def poisoned(self, batch):
        first = batch.examples.take(np.array([0])).elements["tokens"].tolist()
        every = np.split(self.split.examples.elements["tokens"], self.split.examples.starts[1:])
        calls.append(self.split.cells.index[[row.tolist() for row in every].index(first)])
        sound = [len(calls) != 3] + [True] * (len(batch.examples) - 1)
        return losses(self, batch) / torch.tensor(sound)

    monkeypatch.setattr(Objective, "losses", poisoned)
    with pytest.raises(UserError, match="step 3: the loss is not finite") as caught:
        project.run("shards=1", "train.evals_per_epoch=99")
    assert f"ids {calls[2]!r}. Look" in str(caught.value)
    assert project.curve("train")["step"].tolist() == [1, 2]
    (kept,) = Path("out/checkpoints").glob("*/weights.safetensors")
    assert all(tensor.isfinite().all() for tensor in load_file(kept).values())
    assert not Path("out/model").exists()


def test_test_rows_do_not_reach_the_model(project):
    table = tickets()
    before = project.run(table=table)
    held_out = (project.rows()["split"] == "test").to_numpy()
    table.loc[held_out, ["body", "topic"]] = ["rare unseen", "a new class"]
    after = project.run(table=table)
    changed = {name.split("/")[1] for name in before if "/" in name and before[name] != after[name]}
    assert changed == {"stamps", "prepared", "predictions", "features", "report.html"}
    assert before["out/prepared/fitted.json"] == after["out/prepared/fitted.json"]


def test_rows_without_a_label_get_a_vector_and_no_say(project):
    table, no_split = tickets(), "data.split={valid: 0, test: 0}"
    before = project.run(no_split, table=table)
    blank = table.assign(id="x" + table["id"], topic="")
    after = project.run(no_split, table=pd.concat([blank, table]))
    assert before["out/model/model.safetensors"] == after["out/model/model.safetensors"]
    assert len(np.load("out/features/features.npy")) == 240


def test_no_epochs_leave_the_pretrained_weights(project):
    project.run("epochs=0")
    saved = load_file("out/model/model.safetensors")
    torch.testing.assert_close(
        saved, load_file(project.model / "model.safetensors"), atol=0, rtol=0
    )


@pytest.mark.parametrize(
    ("name", "value"), [("THREADS", "0"), ("THREADS", "two"), ("DEVICE", "tpu")]
)
def test_a_bad_environment_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"SAMEBITS_{name}", value)
    with pytest.raises(UserError, match=f"SAMEBITS_{name} is '{value}'"):
        Machine()


def test_progress_is_plain_lines_without_a_terminal(caplog, capsys):
    with caplog.at_level(logging.INFO, logger="samebits"):
        Progress(steps=1).advance(1, rows=32, loss=0.5)
    assert "step 1/1, loss 0.5000" in caplog.text
    assert "\r" not in capsys.readouterr().err


def test_progress_is_a_bar_on_a_terminal(monkeypatch):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    with os.fdopen(terminal, "w") as stream:
        monkeypatch.setattr(sys, "stderr", stream)
        progress = Progress(steps=2)
        progress.advance(1, rows=32, loss=0.5)
        progress.close()
        shown = ""
        while "\n" not in shown:
            shown += os.read(screen, 10_000).decode(errors="replace")
    os.close(screen)
    for part in ("50%|", "loss 0.5000", "rows/s", "left"):
        assert part in shown
