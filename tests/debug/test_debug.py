import re
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from samebits import UserError
from samebits.debug.spread import Spread
from samebits.engine.trainer import Trainer
from tests.tiny import VOCABULARY, checksums, shell, tickets

CONFIRMED = "equal the recorded ones bit for bit"


def edited_model(project, edit, source=None):
    folder = shutil.copytree(source or project.model, "model")
    tensors = load_file(Path(folder, "model.safetensors"))
    edit(tensors)
    save_file(tensors, Path(folder, "model.safetensors"), {"format": "pt"})
    return "model.name=model"


@pytest.mark.parametrize("architecture", ["bert", "modernbert", "mpnet"])
def test_a_replay_equals_the_run_and_changes_nothing(project, cli, tiny_model, architecture):
    controls = "train={keep_every: 4, schedule: plateau, evals_per_epoch: 6, patience: null}"
    expected = project.run(f"model.name={tiny_model(architecture)}", controls, until="train")
    output = cli("debug", "--step", "6-11")
    assert re.search("Restored the checkpoint of step [45],", output)
    assert CONFIRMED in output
    assert "Every value is finite.\n\nRows" in output
    assert checksums() == expected


def test_histograms_and_summary_cover_every_module(project, cli):
    project.run("train.frozen_layers=1", until="train")
    assert "starting from step 0: 2 steps to replay" in cli("debug", "--step", "3-4")
    events = EventAccumulator("debug/steps-3-4", {"histograms": 0}).Reload()
    tags, summary = events.Tags()["histograms"], Path("debug/steps-3-4/summary.txt").read_text()
    layer = "encoder.model.encoder.layer.1"
    for tag in (
        f"activations/{layer}.attention.self",
        "activations/heads.0",
        f"gradients/{layer}.output.dense.weight",
        "parameters/encoder.model.embeddings.LayerNorm.bias",
    ):
        assert [event.step for event in events.Histograms(tag)] == [3, 4]
    assert all(f"{tag.partition('/')[2]} " in summary for tag in tags)
    histogram = events.Histograms("activations/heads.0")[0].histogram_value
    assert sum(histogram.bucket) == histogram.num == 16 * 3
    squares = (events.Histograms(t)[0].histogram_value.sum_squares for t in tags if "grad" in t)
    assert sum(squares) ** 0.5 == pytest.approx(project.curve("train")["gradient_norm"][2])
    assert "frozen" in summary and "Update/weight" in summary


def test_steps_can_be_named(project, cli):
    project.run("tasks.topic.monitor=log_loss", until="train")
    assert "Replayed steps 7-12" in cli("debug", "--epoch", "2")
    assert "Replayed step 12" in cli("debug", "--step", "best")
    for option in (("--step", "13"), ("--step", "0"), ("--step", "5-4"), ("--epoch", "3")):
        assert "took steps 1 to 12" in cli("debug", *option, code=1)
    assert "a range like 10-20" in cli("debug", "--step", "last", code=1)
    assert "No run with these parameters" in cli("debug", "--step", "failed", code=1)


def test_a_replay_that_differs_says_so(project, cli):
    project.run(until="train")
    project.configure("lr=1e-3")
    assert "differs from the record from step 1 on" in cli("debug", "--step", "2", code=1)


def test_after_a_clone_and_a_pull(versioned, cli, tmp_path_factory, monkeypatch):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    shell(".", "dvc", "remote", "add", "--default", "store", elsewhere / "store")
    versioned.commit("trained", "train.keep_every=5")
    shell(".", "dvc", "push")
    shell(".", "git", "clone", ".", elsewhere / "clone")
    monkeypatch.chdir(elsewhere / "clone")
    shell(".", "dvc", "pull")
    output = cli("debug", "--step", "6")
    assert "checkpoint of step 5" in output and CONFIRMED in output
    assert shell(".", "git", "status", "--porcelain") == ""
    versioned.configure("train.keep_every=5", "seed=1")
    assert "has changed since training (seed)" in cli("debug", "--step", "6", code=1)


def test_an_unfinished_run_can_be_replayed(project, cli, monkeypatch):
    compute = Trainer.compute
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Trainer, "compute", lambda t: compute(t) if t.history.step < 8 else 1 / 0)
        project.run()
    assert CONFIRMED in cli("debug", "--step", "6")


@pytest.mark.parametrize("evals", [1, 6])  # It fails in a step, or in the scoring after one.
def test_an_exploding_learning_rate(project, cli, evals):
    with pytest.raises(UserError, match="debug --step failed") as caught:
        project.run("lr=1e12", f"train.evals_per_epoch={evals}")
    step = re.search(r"at step (\d+)", str(caught.value))[1]
    output = cli("debug", "--step", "failed")
    assert re.search(rf"non-finite value is encoder\.model\.\S+, .*step {step}\.", output)
    assert CONFIRMED in output
    assert "Updates are too large" in cli("debug", "--step", "1")


def test_a_row_with_a_poisoned_label(project, cli):
    table, settings = tickets(300), ("epochs=8", "data.split={valid: 0, test: 0}")
    table.loc[7, "topic"] = next(t for t in table["topic"] if t != table["topic"][7])
    project.run(*settings, "train.keep_every=57", table=table, until="train")
    worst = cli("debug", "--epoch", "4").partition("highest loss")[2].splitlines()[4]
    assert worst.split()[0] == table["id"][7]


def test_a_row_that_reads_a_poisoned_weight(project, cli):
    def poison(tensors):
        tensors["embeddings.word_embeddings.weight"][VOCABULARY["rare"], 0] = torch.inf

    table = tickets()
    table.loc[50, "body"] = "rare"
    with pytest.raises(UserError, match=f"ids '{table['id'][50]}'\\."):
        project.run(edited_model(project, poison), "data.split={valid: 0, test: 0}", table=table)
    output = cli("debug", "--step", "failed")
    assert "non-finite value is encoder.model.embeddings.word_embeddings," in output
    assert re.search(rf"-\n{table['id'][50]} +\d+ +nan", output)


@pytest.mark.parametrize(("activation", "word"), [("gelu", "dead"), ("tanh", "saturated")])
def test_a_dead_layer(project, cli, tiny_model, activation, word):
    def silence(tensors):
        tensors["encoder.layer.0.intermediate.dense.bias"] -= 100

    project.run(edited_model(project, silence, tiny_model(hidden_act=activation)), until="train")
    output, layer = cli("debug", "--step", "2"), "encoder.model.encoder.layer.0.intermediate"
    assert f"Most units are {word} in '{layer}.intermediate_act_fn'" in output
    assert f"No gradient reaches '{layer}.dense.weight'" in output
    assert "layer.1" not in output


def test_spreads_add_up():
    values = torch.randn(200, 5, generator=torch.Generator().manual_seed(0))
    values[:, 2], values[0, 0] = 0, torch.nan
    whole, parts = Spread.of(values), Spread.of(values[:30]) + Spread.of(values[30:])
    finite = values[values.isfinite()].double()
    for spread in (whole, parts):
        assert (spread.not_finite, spread.histogram.sum(), spread.dead) == (1, 999, 0.2)
        assert (spread.low, spread.high) == (finite.min(), finite.max())
        assert spread.std == pytest.approx(finite.std(correction=0).item())
