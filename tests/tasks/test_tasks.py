import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional

from samebits.config.schema import TaskParams
from samebits.tasks import KINDS, restore_task, task_state
from samebits.tasks.scoring import score


def fit(kind, cells):
    return KINDS[kind].fit("y", TaskParams(kind, "y"), pd.Series(cells, name="y"))


def test_the_stored_label_order_is_used_throughout():
    task = restore_task(task_state(fit("classify", ["b", "a", "10", "2"])))
    predictions = task.decode(np.eye(4, dtype=np.float32)[[3, 0, 1]] * 9)
    assert list(predictions) == ["y", "y_prob_10", "y_prob_2", "y_prob_a", "y_prob_b"]
    assert predictions["y"].tolist() == ["b", "10", "2"]
    scores = score(task, pd.Series(["b", "10", "2"]), predictions)
    assert (scores["accuracy"], scores["macro_f1"], scores["auroc"]) == (1, 1, 1)


def test_unseen_labels_count_as_wrong_and_blank_ones_not_at_all():
    task = fit("classify", ["a", "b"])
    predictions = task.decode(np.array([[1.0, 0.0]] * 3))
    scores = score(task, pd.Series(["a", "new", ""]), predictions)
    assert scores["accuracy"] == 0.5
    assert np.isfinite(scores["log_loss"])
    assert score(task, pd.Series([""] * 3), predictions) == {}


def test_label_sets_in_every_spelling():
    task = fit("multilabel", ["a|b", "['c']", '["x|y"]', "[]"])
    cells = pd.Series(["b | a", "['c']", '["x|y"]', "[]"])
    predictions = task.decode(np.where(task.encode(cells), 5.0, -5.0))
    assert predictions["y"].tolist() == ["a|b", "c", '["x|y"]', "[]"]
    assert score(task, cells, predictions)["accuracy"] == 1
    cells = pd.Series(["a|new", "c", "[]", "[]"])
    assert score(task, cells, predictions)["micro_f1"] == pytest.approx(4 / 7)
    assert task.confusion(cells, predictions) == [
        ("a", "a"),
        ("new", "b"),
        ("c", "c"),
        ("[]", "x|y"),
    ]


def test_regression_answers_in_the_users_units():
    task, cells = fit("regress", ["1000", "3000"]), pd.Series(["1500", "2e3"])
    assert task.decode(task.encode(cells)[:, None])["y"].tolist() == [1500, 2000]


def test_losses_equal_torchs():
    outputs = torch.linspace(-30, 30, 12).view(4, 3)
    classes, flags = torch.tensor([0, 2, 1, 0]), outputs.sin() > 0
    torch.testing.assert_close(
        fit("classify", list("abc")).loss(outputs, classes),
        functional.cross_entropy(outputs, classes, reduction="none"),
    )
    torch.testing.assert_close(
        fit("multilabel", list("abc")).loss(outputs, flags),
        functional.binary_cross_entropy_with_logits(outputs, flags.float(), reduction="none").sum(
            1
        ),
    )
