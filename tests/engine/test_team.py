"""Several processes give the bytes of one."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

from samebits.data.reading import read_table
from samebits.engine.sums import Blocks, block_sizes
from tests.forks import Command
from tests.tiny import checksums, shell, tickets

OFTEN = {"SAMEBITS_CHECKPOINT_SECONDS": "0"}


def test_a_process_can_tell_which_blocks_another_holds():
    for first in range(18):
        blocks = Blocks(first)
        for last in range(first, 18):
            blocks.push([torch.ones(1)])
            blocks.carry()
            assert blocks.sizes == block_sizes(range(first, last + 1))
            assert [int(total) for (total,) in blocks.sums] == blocks.sizes


@pytest.mark.parametrize(
    ("shards", "processes"), [(2, 2), (2, 3), (1, 2), (3, 2), (7, 2), (7, 3), (12, 3)]
)
def test_training_and_predicting(project, shards, processes):
    # An epoch's last step has fewer rows than shards, and the splits have several batches.
    settings = (f"shards={shards}", "epochs=1", "batch_size=19", "data.split.test=0.3")
    expected = project.run(*settings, table=tickets(longest=100))
    shutil.rmtree("out/predictions"), shutil.rmtree("out/features")
    for stage in ("train", "predict", "export"):
        Command("stage", stage, processes=processes).succeed()
    assert checksums() == expected


def test_a_model_that_draws_from_torchs_own_generator(project, tiny_model):
    expected = project.run(f"model.name={tiny_model('flaubert', layerdrop=0.2)}", until="train")
    Command("stage", "train", processes=2).succeed()
    assert checksums() == expected


@pytest.mark.parametrize(("before", "victim", "after"), [(2, 1, 1), (2, 0, 3), (1, 0, 2)])
def test_a_run_is_killed_on_some_processes_and_resumed_on_others(project, before, victim, after):
    expected = project.run("shards=3", until="train")
    sabotage = ("die_at_call", "samebits.engine.trainer.Trainer.apply", 9, victim)
    doomed = Command("stage", "train", processes=before, sabotage=sabotage, **OFTEN)
    assert sorted(doomed.wait()) == [-signal.SIGKILL] + [1] * (before - 1)
    assert doomed.output.count("Another process of this run has ended") == before - 1
    assert "Traceback" not in doomed.output
    assert "checkpoint of step 8 " in Command("stage", "train", processes=after).succeed()
    assert checksums() == expected


def test_machines_need_no_shared_disk_but_must_agree(project, tmp_path_factory):
    expected = project.run(until="train")
    other = shutil.copytree(".", tmp_path_factory.mktemp("other") / "copy")
    sabotage = ("die_at_call", "samebits.engine.trainer.Trainer.apply", 9)
    Command("stage", "train", sabotage=sabotage, **OFTEN).wait()
    both = {"processes": 2, "folders": [Path.cwd(), other]}
    assert "Resuming" in Command("stage", "train", **both).succeed()
    assert checksums() == expected

    settings = other / "params.yaml"
    settings.write_text(settings.read_text().replace("seed: 0", "seed: 1", 1))
    command = Command("stage", "train", **both)
    assert command.wait() == [1, 1]
    assert "Process 1 differs from the first in its parameters" in command.output


@pytest.mark.parametrize("processes", [1, 2, 3])
def test_few_rows_are_each_scored_once(project, processes):
    project.run("epochs=8", table=tickets(300), until="train")
    table = tickets(7, seed=1)
    table.loc[0, "topic"] = next(t for t in table["topic"] if t != table["topic"][0])
    for rows, accuracy in ((7, 6 / 7), (1, 0)):
        table[:rows].to_json("new.jsonl", orient="records", lines=True)
        Command("predict", "new.jsonl", "--out", "p.jsonl", processes=processes).succeed()
        found = read_table(Path("p.jsonl"))
        assert found["id"].tolist() == table["id"][:rows].tolist()
        assert np.mean(found["topic"] == table["topic"][:rows]) == accuracy


def test_the_environment_variable_starts_processes_and_reports_a_dead_one(project):
    expected = project.run("epochs=30", "train.patience=null", until="train")
    shutil.rmtree("out/checkpoints"), shutil.rmtree("out/curves")
    variables = os.environ | OFTEN | {"SAMEBITS_PROCESSES": "2", "SAMEBITS_DEVICE": "cpu"}
    command = ["samebits", "stage", "train"]
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as run:
        while run.poll() is None and not list(Path(".work").glob("*/*/step-*")):
            time.sleep(0.01)
        workers = [
            p for p in psutil.Process(run.pid).children() if "spawn_main" in str(p.cmdline())
        ]
        workers[1].kill()
        output = run.communicate(timeout=60)[1]
    assert run.returncode == 1
    assert output.splitlines()[-1].startswith(
        "samebits: Process 1 (of 0 to 1) was killed by SIGKILL"
    )
    assert not any(worker.is_running() for worker in workers)

    launcher = ["torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    launcher += ["--nproc-per-node=2", "-m"]
    local = os.environ | {"SAMEBITS_DEVICE": "cpu", "GLOO_SOCKET_IFNAME": "lo"}
    shell(".", sys.executable, "-m", *launcher, *command, env=local)
    assert checksums() == expected


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus_give_the_bytes_of_one(project):
    expected = project.run(until="train")
    shell(".", "samebits", "stage", "train", env=os.environ | {"SAMEBITS_PROCESSES": "2"})
    assert checksums() == expected
