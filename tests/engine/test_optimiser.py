"""Expected values come from torch's own optimisers and schedulers, on the whole batch."""

import copy

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from samebits import UserError
from samebits.config.params import read_params
from samebits.config.schema import PlateauParams, TrainParams
from samebits.engine.history import History
from samebits.engine.machine import Machine
from samebits.engine.schedule import pace
from samebits.engine.trainer import Trainer
from samebits.stages.fine_tuning import FineTuning
from tests.tiny import weights

TORCHS = {
    "adamw": torch.optim.AdamW,
    "adam": torch.optim.Adam,
    "sgd": lambda groups: torch.optim.SGD(groups, momentum=0.9),
    "rmsprop": torch.optim.RMSprop,
}


def trainer_for(project, *overrides):
    project.run("model.dropout=0", *overrides, until="preprocess")
    job = FineTuning(read_params(), Machine()).job()
    return Trainer(job, Machine()), job


@pytest.mark.parametrize(
    ("optimiser", "shards"),
    [("adamw", 1), ("adamw", 3), ("adamw", 8), ("adamw", 20), *((name, 2) for name in TORCHS)],
)
def test_steps_equal_torchs_own(project, optimiser, shards):
    train = f"train={{optimiser: {optimiser}, clip: 0.5, clip_after: 1, weight_decay: 0.1}}"
    trainer, job = trainer_for(project, train, f"shards={shards}", "batch_size=11", "lr=3e-4")
    plain = copy.deepcopy(job.network)
    groups = [
        {
            "params": [parameter],
            "peak": job.params.train.head_lr if "heads" in name else job.params.lr,
            "weight_decay": 0.1 * (parameter.ndim > 1 and "embeddings" not in name),
        }
        for name, parameter in plain.named_parameters()
    ]
    theirs, start = TORCHS[optimiser](groups), copy.deepcopy(plain)

    for number in (1, 2, 3):
        step = trainer.compute()
        trainer.apply(step)
        rows, (task,) = job.train.take(step.rows), job.tasks
        targets = torch.as_tensor(task.encode(rows.cells["topic"]))
        loss = task.loss(plain.heads[0](plain.encoder(rows.examples)), targets).mean()
        theirs.zero_grad()
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(plain.parameters(), 0.5 if number > 1 else np.inf)
        assert norm > 0.5
        assert (step.losses.sum(), step.norm) == pytest.approx((loss.item(), norm.item()), rel=1e-3)
        for group in theirs.param_groups:
            group["lr"] = group["peak"] * trainer.history.steps[-1].lr / job.params.lr
        theirs.step()
    for name, ours in job.network.named_parameters():
        if "key.bias" not in name:  # Its gradient is pure rounding, which Adam scales up.
            expected, first = plain.get_parameter(name), start.get_parameter(name)
            assert (ours - expected).norm() <= 0.02 * (expected - first).norm(), name


@pytest.mark.parametrize("momentum", [0, 0.5])
def test_sgd_learns_with_and_without_momentum(project, momentum):
    project.run(f"train={{optimiser: sgd, momentum: {momentum}}}", "epochs=4", until="train")
    losses = project.curve("train")["loss"]
    assert losses[-6:].mean() < losses[:6].mean()


@pytest.mark.parametrize(
    ("switch", "word"),
    [("biases", "dense.bias"), ("embeddings", "_embeddings"), ("norms", "LayerNorm")],
)
def test_each_decay_switch_adds_its_own_tensors(project, switch, word):
    def decayed(*overrides):
        return {s.name for s in trainer_for(project, *overrides)[0].optimiser.slots if s.decay}

    before, after = decayed(), decayed(f"train.decay.{switch}=true")
    assert not any(word in name for name in before)
    added = after - before
    assert any(word in name for name in added)
    assert all(word.removeprefix("dense") in name for name in added)
    assert switch == "norms" or not any("LayerNorm" in name for name in added)


@pytest.mark.parametrize(("architecture", "layer"), [("bert", "layer.1."), ("mpnet", "layer.1.")])
def test_frozen_layers_stay_as_they_were(project, tiny_model, architecture, layer):
    model = tiny_model(architecture)
    before = load_file(model / "model.safetensors")

    def moved(layers):
        project.run(f"model.name={model}", f"train.frozen_layers={layers}", until="train")
        return {name for name, now in weights().items() if not now.equal(before.get(name, now))}

    assert {name for name in moved(1) if "relative" not in name and "key.bias" not in name} == {
        name for name in before if layer in name and "key.bias" not in name
    }
    assert not moved(2)
    with pytest.raises(UserError, match="the model has 2 layers"):
        moved(3)


def paces(steps, scores=(), **settings):
    history = History(["accuracy"], 1, [], [])
    history.scores = {step: {"accuracy": score} for step, score in enumerate(scores, start=1)}
    return [pace(step, steps, TrainParams(**settings), history) for step in range(1, steps + 1)]


def factors(*arguments, **settings):
    return [now.factor for now in paces(*arguments, **settings)]


def torchs(scheduler, steps, **settings):
    optimiser = torch.optim.SGD([torch.zeros(1)], lr=1.0, momentum=0.9)
    schedule = scheduler(optimiser, **settings)
    for _ in range(steps):
        yield dict(optimiser.param_groups[0])
        optimiser.step()
        schedule.step()


def test_the_linear_rate_warms_up_and_decays():
    assert factors(5, warmup=0.4) == [0.5, 1, 0.75, 0.5, 0.25]


def test_cosine_and_restart_schedules():
    restarts = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts
    for schedule, length in (("cosine", 12), ("restart", 4)):
        expected = [group["lr"] for group in torchs(restarts, 12, T_0=length)]
        assert factors(12, schedule=schedule, warmup=0) == pytest.approx(expected)


def test_the_one_cycle_schedule():
    # Torch's own ends with a step at no rate, which is left out here.
    settings = {"max_lr": 1.0, "total_steps": 21, "pct_start": 6 / 21, "final_div_factor": 1e9}
    expected = list(torchs(torch.optim.lr_scheduler.OneCycleLR, 20, **settings))
    ours = paces(20, schedule="one_cycle", warmup=0.3)
    assert [now.factor for now in ours] == pytest.approx([group["lr"] for group in expected])
    assert [now.momentum for now in ours] == pytest.approx([g["momentum"] for g in expected])


def test_the_plateau_schedule_cuts_the_rate_after_each_stall():
    scores = [0.5, 0.5, 0.4, 0.6, 0.6, 0.6, 0.6]
    found = factors(8, scores, schedule="plateau", warmup=0, plateau=PlateauParams(0.5, 2))
    assert found == [1, 1, 1, 0.5, 0.5, 0.5, 0.25, 0.25]


def test_the_plateau_schedule_needs_validation_rows(project):
    with pytest.raises(UserError, match="no labelled validation rows"):
        project.run("train.schedule=plateau", "data.split.valid=0")
