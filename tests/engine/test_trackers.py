import sys
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.forks import Command


def test_nothing_is_reported_unasked(project, monkeypatch):
    for library in ("wandb", "tensorboardX"):
        monkeypatch.setitem(sys.modules, library, None)  # so that importing it fails
    project.run(until="train")
    assert not Path("runs").exists()


def test_tensorboard_gets_one_whole_curve_across_a_kill(project):
    expected = project.run(until="train")
    project.run("train.report_to=[tensorboard]", until="pretrain")
    sabotage = ("die_at_call", "samebits.engine.trainer.Trainer.apply", 9)
    Command("stage", "train", sabotage=sabotage).wait()
    assert project.finish("train") == expected
    (folder,) = Path("runs").iterdir()
    events = EventAccumulator(str(folder)).Reload()
    for curve, column in (("train", "loss"), ("valid", "accuracy")):
        points, recorded = events.Scalars(f"{curve}/{column}"), project.curve(curve)
        assert [point.step for point in points] == recorded["step"].tolist()
        assert [point.value for point in points] == pytest.approx(recorded[column].tolist())


def test_weights_and_biases_gets_the_curves_and_no_rows(project):
    expected = project.run(until="train")
    project.run("train.report_to=[wandb]", until="pretrain")
    Command("stage", "train", WANDB_MODE="offline", WANDB_CONFIG_DIR=str(Path.cwd())).succeed()
    assert project.finish() == expected
    (log,) = Path("runs/wandb").rglob("offline-run-*/*.wandb")
    content = log.read_bytes()
    assert content.count(b"train/gradient_norm") >= 12
    assert b"valid/accuracy" in content
    assert b"invoice" not in content
