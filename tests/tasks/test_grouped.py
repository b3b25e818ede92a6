from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import samebits
from samebits.config.schema import TaskParams
from samebits.data.files import read_json
from samebits.errors import UserError
from samebits.tasks.grouped import GroupedRegress
from tests import tiny

ROWS = pd.DataFrame({"y": [100, 140, 180, 1, 2], "g": [*"aaabb"], "p": 1}).astype(str)


def fitted(rows, **settings):
    params = TaskParams("regress", "y", group="g", **settings)
    return GroupedRegress.fit_beside("y", params, rows["y"], rows)


def test_the_least_loss_is_the_metric():
    task = fitted(ROWS)
    targets = task.targets(ROWS["y"], ROWS)
    outputs = torch.tensor([[0.1, -0.2, 0.05, 0.0, 0.0]]).repeat(5, 1)
    scores = task.scorer(ROWS["y"], task.answer(outputs.numpy(), None, ROWS))(np.ones(5, int))
    in_own_scale = np.array([scores["log_mae_a"], scores["log_mae_b"]]) - np.log(task.scales[:2])

    def loss(log_errors):
        outputs[:, 3:] = torch.tensor(log_errors)
        return np.average(task.loss(outputs, torch.tensor(targets)), weights=task.weights(targets))

    assert loss(in_own_scale) == pytest.approx(in_own_scale.mean(), abs=1e-6)
    assert loss(in_own_scale) < min(loss(in_own_scale + 0.1), loss(in_own_scale - 0.1))


def test_parts_must_add_up():
    rows = ROWS.assign(q=["99", "", "170", "0", "1"])
    with pytest.raises(UserError, match="do not add up to 'y' in the rows with ids '2'"):
        fitted(rows, parts=["p", "q"]).targets(rows["y"], rows)
    assert fitted(ROWS.assign(p=""), parts=["p"]).parts == []


def test_any_regression_has_it_and_names_absent_groups(project, caplog):
    table = tiny.tickets().assign(split=["train"] * 80 + ["valid"] * 20 + ["test"] * 20)
    table.loc[(table["split"] == "valid") & (table["topic"] == "access"), "topic"] = "new"
    task = "tasks={hours: {kind: regress, target: hours, group: topic}}"
    project.run(task, "data.split.column=split", table=table)
    scores = project.metrics("valid")
    assert scores["log_mae_access"] is None
    present = [scores[f"log_mae_{name}"] for name in ("billing", "new", "shipping")]
    assert scores["group_log_mae"] == pytest.approx(np.mean(present))
    assert "The valid rows have no 'topic' 'access'" in caplog.text
    absent = read_json(Path("out/prepared/audit.json"))["tasks"]["hours"]["absent_groups"]
    assert absent == {"train": ["new"], "valid": ["access"], "test": ["new"]}
    model = samebits.load()
    assert model.evaluate(table[80:100])["hours"] == scores
    with pytest.raises(UserError, match="needs the column 'topic'"):
        model.predict(table.drop(columns="topic"))
