"""Real processes, really killed. `benchmarks/test_kills.py` does it 50 times, under DVC."""

import os
import random
import signal
import time
from pathlib import Path

import pytest

from samebits.data.files import folder_checksums
from samebits.engine.curves import CsvFiles
from tests.forks import Command
from tests.tiny import checksums

TRAIN = ("stage", "train")
OFTEN = {"SAMEBITS_CHECKPOINT_SECONDS": "0"}
CHECKPOINTS = "samebits.engine.checkpoints"


@pytest.mark.parametrize(
    ("function", "calls"),
    [
        (f"{CHECKPOINTS}.compute_file_checksum", [9, 10, 12]),  # files of the third checkpoint
        (f"{CHECKPOINTS}.write_json", [3]),
        ("pathlib.Path.rename", [3, 4]),  # its naming, and the removal of the first
        ("samebits.engine.keeper._link", [2]),
        ("samebits.inference.saved.save_file", [1]),
    ],
)
def test_a_kill_after_each_write(project, function, calls):
    expected = project.run(until="train")
    for count in calls:
        doomed = Command(*TRAIN, sabotage=("die_at_call", function, count), **OFTEN)
        assert doomed.wait() == [-signal.SIGKILL]
        output = Command(*TRAIN).succeed()
        assert "Resuming" in output
        assert "damaged" not in output
        assert checksums() == expected


@pytest.mark.parametrize("seed", range(3))
def test_kills_at_random_moments(project, seed):
    expected = project.run("epochs=12", "train={patience: null, keep_best: 2}", until="train")
    draws, curve = random.Random(seed), Path("out/curves/train.csv")
    for number in draws.sample([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT], 4):
        curve.unlink(missing_ok=True)
        command = Command(*TRAIN, **OFTEN)
        (process,) = command.processes
        while process.is_alive() and not curve.exists():
            time.sleep(0.002)
        time.sleep(draws.uniform(0, 0.15))
        if process.is_alive():
            os.kill(process.pid, number)
        command.wait()
        assert "Traceback" not in command.output
    Command(*TRAIN).succeed()
    assert checksums() == expected


def test_identical_curves_can_be_written_at_once(tmp_path):
    def draw(curves, *steps):
        for step in steps:
            curves.add(step, {"train": {"loss": 1 / step}})

    alone, early = CsvFiles(tmp_path / "alone", []), CsvFiles(tmp_path / "both", [])
    draw(alone, 1, 2, 3)
    draw(early, 1)
    late = CsvFiles(tmp_path / "both", [])
    draw(early, 2)
    draw(late, 1, 2, 3)
    draw(early, 3)
    for curves in (alone, early, late):
        curves.close()
    assert folder_checksums(tmp_path / "both") == folder_checksums(tmp_path / "alone")


def test_identical_runs_in_one_folder_do_not_harm_each_other(project):
    expected = project.run("epochs=5", until="train")
    for command in [Command(*TRAIN, **OFTEN) for _ in range(2)]:
        command.succeed()
    assert checksums() == expected
