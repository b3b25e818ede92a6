from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from samebits.config.schema import Params, TaskParams
from samebits.data.files import read_json
from samebits.engine.objective import Split
from samebits.engine.snapshots import choose
from samebits.tasks import Regress
from tests import tiny

SETTINGS = (
    "tasks={hours: {kind: regress, target: noisy}, topic: {target: topic, monitor: log_loss}}",
    "epochs=3",
    "train={schedule: one_cycle, snapshots: {cycles: 3, epochs: 2, height: 1.0}}",
)


def table(test_shift=0):
    rows = tiny.tickets().assign(split=["train"] * 64 + ["valid"] * 36 + ["test"] * 20)
    noise = np.random.default_rng(0).normal(0, 60, len(rows))
    return rows.assign(noisy=rows["hours"] + noise + test_shift * (rows["split"] == "test"))


def members():
    return read_json(Path("out/model/manifest.json"))["members"]


def test_restarts_follow_the_cycle_and_validation_rows_choose(project):
    first = project.run(*SETTINGS, "data.split.column=split", table=table())
    rates = project.curve("train")["lr"].to_numpy() / 3e-3
    assert len(rates) == 4 * (3 + 3 * 2)
    restart = (1 + np.cos(np.pi * np.arange(8) / 8)) / 2
    np.testing.assert_allclose(rates[12:], np.tile(restart, 3), rtol=1e-6)
    kept = {int(path.name[5:]) for path in Path("out/checkpoints").iterdir()}
    assert kept >= {12, 20, 28, 36}

    scores = read_json(Path("metrics.json"))["valid"]["hours"]
    assert scores["rmse"] <= project.curve("valid")["hours/rmse"].min() + 1e-6

    second = project.run(*SETTINGS, "data.split.column=split", table=table(500), until="train")
    assert all(second[name] == first[name] for name in first if name.startswith("out/model"))


def test_with_no_validation_rows_all_vote_in_every_fold(project, cli):
    project.run(*SETTINGS, "data.split.valid=0", "folds=2", table=table())
    voters = [(member["fold"], member["step"]) for member in members()]
    assert [fold for fold, _ in voters] == [1] * 4 + [2] * 4
    table()[(project.rows()["split"] == "test").to_numpy()].to_csv("test.csv", index=False)
    alone = []
    for fold, step in voters:
        cli("predict", "test.csv", "--out", "p.parquet", "--fold", fold, "--checkpoint", step)
        alone.append(pd.read_parquet("p.parquet")["hours"])
    assert np.ptp(alone, axis=0).min() > 0
    voted = pd.read_parquet("out/predictions/test.parquet")["hours"]
    assert voted.tolist() == pytest.approx(np.mean(alone, axis=0))


def test_a_snapshot_that_harms_the_vote_is_dropped():
    task, cells = Regress("y", "y", 0.0, 1.0), pd.DataFrame({"y": ["0", "0"]})
    valid = Split(None, cells, np.zeros(2), cells[[]])
    job = SimpleNamespace(valid=valid, params=Params(tasks={"y": TaskParams("regress", "y")}))
    guesses = {1: [1.0, -2.0], 2: [-1.0, 1.5], 3: [9.0, 9.0], 4: [1.0, 1.0]}
    predicted = {step: pd.DataFrame({"y": own}) for step, own in guesses.items()}
    assert choose(job, task, predicted, [1, 2, 3], best=[4]) == [2, 1]
    assert choose(job, task, predicted, [1, 3], best=[4]) == [4]
