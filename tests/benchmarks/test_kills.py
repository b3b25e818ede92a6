"""Kill DVC's runs at random moments, in every way, and compare what they come to in the end."""

import os
import random
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest

from tests.tiny import checksums, shell, tickets

KILLS = 50
SIGNALS = [signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT]
SETTINGS = ["epochs=8", "shards=3", "train.patience=null", "train.keep_best=2"]


def kill_one(project, draws, longest):
    """Return how the run was killed, or None if it finished first; and what it printed."""
    # On the default clock, and with a checkpoint at every step so that kills land in writes.
    variables = {
        "SAMEBITS_PROCESSES": draws.choice("112"),
        "SAMEBITS_CHECKPOINT_SECONDS": draws.choice(["", "0"]),
    }
    command = draws.choice([["repro"], ["exp", "run"], ["exp", "run", "--temp"]])
    number, send = draws.choice(SIGNALS), draws.choice([os.killpg, os.killpg, os.kill])
    run = subprocess.Popen(
        ["dvc", *command],
        cwd=project,
        env=os.environ | variables,
        start_new_session=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    try:
        output = run.communicate(timeout=draws.uniform(0, longest))[0]
    except subprocess.TimeoutExpired:
        # DVC ignores a SIGINT that its stage does not get too, as it would from a terminal.
        (os.killpg if number == signal.SIGINT else send)(run.pid, number)
        return number.name, run.communicate(timeout=120)[0]
    assert run.returncode == 0, output
    return None, output


@pytest.mark.usefixtures("data")  # It needs none, but is too long for the short run.
def test_fifty_kills(benchmark, report, tmp_path, tiny_model):
    tickets(1000, longest=60).to_csv(tmp_path / "rows.csv", index=False)
    model = f"model.name={tiny_model(width=96)}"
    start = tmp_path / "start"
    own_data = ("--data", "rows.csv", "--target", "topic")
    shell(tmp_path, "samebits", "init", start, *own_data, model, *SETTINGS)
    unbroken = shutil.copytree(start, tmp_path / "unbroken")
    started = time.perf_counter()
    shell(unbroken, "dvc", "repro")
    longest, expected = 0.6 * (time.perf_counter() - started), checksums(unbroken)

    def run_all():
        draws, tally = random.Random(0), Counter()
        while tally["kills"] < KILLS:
            project = shutil.copytree(start, tmp_path / f"run-{tally['runs']}")
            for _ in range(min(10, KILLS - tally["kills"])):
                how, output = kill_one(project, draws, longest)
                tally["resumes"] += "Resuming" in output
                if how is None:
                    break
                tally.update(["kills", how])
                tally["in train"] += "stage train" in output and "stage predict" not in output
            tally["resumes"] += "Resuming" in shell(project, "dvc", "repro")
            tally["runs"] += 1
            tally["mismatches"] += checksums(project) != expected
        return tally

    tally = benchmark.pedantic(run_all)
    report("kills: " + ", ".join(f"{count} {name}" for name, count in sorted(tally.items())))
    assert tally["mismatches"] == 0
    assert tally["resumes"] > 0
