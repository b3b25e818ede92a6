"""Run one side of a benchmark in a process of its own."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from samebits.config.params import read_params
from samebits.data.files import read_json
from tests.tiny import shell

HERE = Path(__file__).parent
GROUPED = {"train_sampling_strategy": "group_by_length"}
TUNED = GROUPED | {"learning_rate": 2e-4, "warmup_steps": 0.1}
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def cost(folder, *command):
    """Return what the command prints, and its wall-clock seconds and peak memory."""
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, output
    return output, {
        "seconds": time.perf_counter() - started,
        "mb": usage.ru_maxrss * RSS_UNIT / 1e6,
    }


def measure(folder, script, *arguments):
    """Return what the script reports, with its cost."""
    output, costs = cost(folder, sys.executable, HERE / script, *arguments)
    return json.loads(output.splitlines()[-1]) | costs


def new_project(folder, *arguments):
    shell(folder.parent, "samebits", "init", folder, *arguments)
    shell(folder, "samebits", "stage", "check")  # Nobody is timed while downloading.
    return folder


def reproduce(project, *arguments):
    """Return the seconds of a DVC command, and each split's scores for the only task."""
    _, costs = cost(project, "dvc", *arguments)
    metrics = read_json(project / "metrics.json")
    return costs["seconds"], {split: next(iter(own.values())) for split, own in metrics.items()}


def trainer(project, epochs, arguments):
    """Trainer on the project's model, files and batch size. With no task, it masks."""
    params = read_params(project / "params.yaml")
    job = {
        "model": params.model.name,
        "revision": params.model.revision,
        "max_length": params.model.max_length,
        "batch_size": params.batch_size,
        "train": params.data.train,
        "test": params.data.test,
        "columns": list(params.data.columns),
        "target": next((task.target for task in params.tasks.values()), None),
        "epochs": epochs,
        "arguments": arguments,
    }
    return measure(project, "peer.py", json.dumps(job))
