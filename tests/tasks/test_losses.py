"""Expected values come from torch's own losses, and from Lin et al.'s formula for the focal one."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional

from samebits.config.schema import LossParams, TaskParams
from samebits.errors import UserError
from samebits.tasks import KINDS, restore_task, task_state
from tests.tiny import tickets

OUTPUTS = torch.tensor([[2.0, -1, 0.5], [0, 0, 9], [-3, 1, 1], [40, 0, 0]])


def fitted(kind, cells, **loss):
    params = TaskParams(kind, "y", loss=LossParams(**loss))
    task = restore_task(task_state(KINDS[kind].fit("y", params, cells := pd.Series(cells))))
    return task, torch.as_tensor(task.encode(cells))


@pytest.mark.parametrize("kind", ["classify", "relation"])
def test_one_label(kind):
    task, targets = fitted(kind, list("abca"), smoothing=0.2)
    expected = functional.cross_entropy(OUTPUTS, targets, label_smoothing=0.2, reduction="none")
    torch.testing.assert_close(task.loss(OUTPUTS, targets), expected)

    task, outputs = fitted(kind, list("abca"), focal=0.5)[0], OUTPUTS.clone().requires_grad_()
    right = OUTPUTS.softmax(dim=1)[range(4), targets]
    losses = task.loss(outputs, targets)
    torch.testing.assert_close(losses, -((1 - right) ** 0.5) * right.log())
    assert torch.autograd.grad(losses.sum(), outputs)[0].isfinite().all()

    task, _ = fitted(kind, list("abca"), balance=1)
    np.testing.assert_allclose(task.weights(targets.numpy()), [2 / 3, 4 / 3, 4 / 3, 2 / 3])


def test_several_labels():
    task, flags = fitted("multilabel", ["a|b", "a", "a|c", "c"], balance=1, smoothing=0.2)
    plain = functional.binary_cross_entropy_with_logits(
        OUTPUTS, 0.1 + 0.8 * flags, reduction="none"
    )
    expected = (plain * torch.tensor([1 / 3, 3, 1]).where(flags, 1)).sum(dim=1)
    torch.testing.assert_close(task.loss(OUTPUTS, flags), expected)


def test_a_number_takes_none_of_them():
    with pytest.raises(UserError, match="are for labels"):
        fitted("regress", ["1", "2"], focal=2)


def test_class_weights_give_the_whole_steps_weighted_mean_in_any_shards(project):
    table = tickets(40).assign(topic=["a"] * 34 + ["b"] * 6)
    still = ("lr=0", "train.head_lr=0", "model.dropout=0", "batch_size=40", "epochs=1")
    every = ("data.split={valid: 0, test: 0}", "report.train=true", "tasks.topic.loss.balance=1")
    for shards in (1, 8):
        project.run(*still, *every, f"shards={shards}", table=table, until="predict")
        chances = pd.read_parquet("out/predictions/train.parquet")
        by_class = chances["topic_prob_a"][:34], chances["topic_prob_b"][34:]
        expected = np.mean([-np.log(own).mean() for own in by_class])
        assert project.curve("train")["loss"][0] == pytest.approx(expected, rel=1e-4)
