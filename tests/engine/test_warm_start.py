import json
import logging
import pickle
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

import samebits
from samebits import UserError
from samebits.config.params import read_params
from samebits.config.render import render
from samebits.config.schema import StartParams
from samebits.data.fields import Fields
from samebits.data.files import read_json, write_json
from tests import tables
from tests.tiny import ROOT, pairs, save_model, tickets, weights

RELEASED = ROOT / "tests/released"


@pytest.fixture
def earlier(project):
    """Copy a run's model and checkpoint out of out/, and return its weights."""
    project.run(until="train")
    shutil.copytree("out/model", "model")
    shutil.copytree(next(Path("out/checkpoints").iterdir()), "checkpoint")
    return weights()


def optimiser_state():
    return load_file(next(Path("out/checkpoints").glob("*/optimiser.safetensors")))


@pytest.mark.parametrize("path", ["model", "checkpoint"])
def test_training_starts_from_the_earlier_weights_even_on_other_words(project, earlier, path):
    table = tickets().assign(body="rare unseen")
    project.run(f"train.start.path={path}", "epochs=0", table=table, until="train")
    torch.testing.assert_close(weights(), earlier, atol=0, rtol=0)
    assert not any(tensor.any() for tensor in optimiser_state().values())


def test_the_optimisers_state_can_come_too(project, earlier):
    saved = load_file("checkpoint/optimiser.safetensors")
    project.run("train.start={path: checkpoint, optimiser: true}", "epochs=0", until="train")
    table = "encoder.model.embeddings.word_embeddings"
    used = load_file("checkpoint/weights.safetensors")[f"{table}.used"]
    for name, tensor in optimiser_state().items():
        narrowed = tensor[used] if name.startswith(table) and tensor.ndim else tensor
        assert narrowed.equal(saved[name])
        assert tensor.count_nonzero() == saved[name].count_nonzero()


@pytest.mark.parametrize("start", ["path: model", "path: checkpoint, optimiser: true"])
def test_a_head_for_other_labels_is_refused_or_skipped(project, earlier, caplog, start):
    renamed = tickets().replace({"topic": {"access": "zebra"}})  # The head keeps its shape.
    with pytest.raises(UserError, match=r"heads\.0\.weight: it was trained for other labels"):
        project.run(f"train.start={{{start}}}", table=renamed)
    with caplog.at_level(logging.INFO, logger="samebits"):
        project.run(f"train.start={{{start}, strict: false}}", "epochs=0", table=renamed)
    assert "Skipped:\n  heads.0.weight: it was trained for other labels" in caplog.text
    assert [name for name, now in weights().items() if not now.equal(earlier[name])] == ["0.weight"]


def test_a_deeper_model_takes_the_layers_that_there_are(project, earlier, tiny_model, caplog):
    deeper = f"model.name={tiny_model(num_hidden_layers=3)}"
    with pytest.raises(UserError, match=r"layer\.2.* the earlier model lacks it"):
        project.run(deeper, "train.start.path=model")
    project.run(deeper, "train.start={path: model, strict: false}", "epochs=0", until="train")
    assert all(weights()[name].equal(tensor) for name, tensor in earlier.items())


@pytest.mark.parametrize(
    ("train", "message"),
    [
        ("{start: {path: out/model}}", "Copy it into data/"),
        ("{start: {path: absent}}", "no such folder"),
        ("{start: {optimiser: true}}", "needs a checkpoint"),
        ("{start: {path: model, optimiser: true}}", "has no checkpoint.json"),
        ("{start: {path: checkpoint, optimiser: true}, optimiser: sgd}", "no state for sgd"),
        ("{start: {path: model, strict: no}}", "true or false"),
    ],
)
def test_mistakes_are_named(project, earlier, train, message):
    with pytest.raises(UserError, match=message):
        project.run(f"train={train}")


def test_editing_the_earlier_model_changes_the_stamp(project, earlier):
    before = project.run("train.start.path=model", until="check")
    shutil.copyfile("checkpoint/weights.safetensors", "model/heads.safetensors")
    name = "out/stamps/train.json"
    assert project.finish("check")[name] != before[name]


class Marker:
    def __reduce__(self):
        return Path.touch, (Path("marker"),)


@pytest.mark.parametrize("name", ["weights.safetensors", "optimiser.safetensors"])
@pytest.mark.parametrize("with_checksums", [True, False])
def test_a_pickle_is_refused(project, earlier, name, with_checksums):
    Path("checkpoint", name).write_bytes(pickle.dumps(Marker()))
    if not with_checksums:
        write_json(Path("checkpoint/checkpoint.json"), {"format": 1, "step": 12, "valid": {}})
    with pytest.raises(UserError, match=f"{name} is damaged"):
        project.run("train.start={path: checkpoint, optimiser: true}")
    assert not Path("marker").exists()


def test_a_module_named_in_a_checkpoint_is_never_imported(project, earlier, monkeypatch):
    Path("planted.py").write_text("open('marker', 'w')")
    monkeypatch.syspath_prepend(Path.cwd())
    (task,) = read_json(Path("checkpoint/checkpoint.json"))["tasks"]
    index = {"format": 1, "tasks": [task | {"kind": "planted.Task"}]}
    write_json(Path("checkpoint/checkpoint.json"), index)
    with pytest.raises(UserError, match="no kind of task"):
        project.run("train.start.path=checkpoint")
    assert not Path("marker").exists()


def test_a_released_model_for_tables_still_opens(project):
    stored = shutil.copytree(RELEASED / "format-5", Path("stored"))
    asked, related = tables.shop()
    rows = asked.join(tables.houses().drop(columns="id"))
    expected = pd.read_csv(stored / "predictions.csv")
    found = samebits.load(stored / "model").predict(rows.loc[expected["id"]].reset_index(drop=True))
    pd.testing.assert_frame_equal(found, expected, atol=1e-5)

    tables.write(related | {"train": rows})
    shutil.copyfile(stored / "params.yaml", "params.yaml")
    params = read_params()
    params.epochs, params.train.start = 0, StartParams("stored/checkpoint", optimiser=True)
    Path("params.yaml").write_text(render(params), encoding="utf-8")
    project.finish("preprocess", "train")
    ours, theirs = (load_file(x / "model/table.safetensors") for x in (Path("out"), stored))
    torch.testing.assert_close(ours, theirs, atol=0, rtol=0)


@pytest.mark.parametrize("kind", ["couplings", "spelling"])
def test_released_models_for_molecules_and_words_still_open(kind):
    stored = RELEASED / "format-6" / kind
    assert read_params(stored / "params.yaml").tasks
    rows, expected = (pd.read_csv(stored / f"{name}.csv") for name in ("rows", "predictions"))
    found = samebits.load(stored / "model").predict(rows)
    marks = expected.filter(regex="id|_edits|errors").columns  # Confidences may round otherwise.
    pd.testing.assert_frame_equal(*(x.drop(columns=marks) for x in (found, expected)), atol=1e-4)


@pytest.mark.parametrize("release", [f"format-{number}" for number in range(1, 5)])
def test_what_a_release_stored_still_opens(project, tmp_path, release):
    stored = shutil.copytree(RELEASED / release, tmp_path / "stored")
    params = asdict(read_params(stored / "params.yaml"))
    assert params["train"]["optimiser"] == "adamw"
    expected = pd.read_csv(stored / "predictions.csv", dtype={"id": str})
    table = pairs() if "span" in params["data"]["columns"].values() else tickets()
    rows = table.set_index("id").loc[expected["id"]].reset_index()
    pd.testing.assert_frame_equal(
        samebits.load(stored / "model").predict(rows), expected, atol=1e-5
    )

    base = save_model(
        tmp_path / "base", "bert", width=8, num_hidden_layers=1, max_position_embeddings=32
    )
    start = "train.start={path: stored/checkpoint, optimiser: true}"
    same = [f"{key}={json.dumps(params[key])}" for key in ("tasks", "folds")]
    same += [f"data.{key}={json.dumps(params['data'][key])}" for key in ("columns", "spans")]
    project.run(f"model.name={base}", *same, start, "epochs=0", table=table, until="train")
    torch.testing.assert_close(weights(), weights(stored / "model"), atol=0, rtol=0)
    step = read_json(stored / "checkpoint/checkpoint.json")["step"]
    assert optimiser_state()["heads.0.weight.step"] == step > 0


def test_three_text_columns_start_from_a_run_that_had_no_marks_for_them(project, monkeypatch):
    three = "data.columns.urgent=text"
    with monkeypatch.context() as patch:
        patch.setattr(Fields, "is_plain", True)
        project.run(three, "data.split.valid=0")
    expected = np.load("out/features/features.npy")
    assert np.array_equal(samebits.load().embed(tickets()), expected)
    shutil.copytree(max(Path("out/checkpoints").iterdir()), "checkpoint")
    project.run(three, "epochs=0", "train.start={path: checkpoint, optimiser: true}")
    assert Path("out/model/fields.safetensors").is_file()
    assert np.array_equal(np.load("out/features/features.npy"), expected)


def test_a_released_model_with_key_digests_and_its_checkpoint_still_open(project):
    stored = shutil.copytree(RELEASED / "format-7", Path("stored"))
    rows, expected = (pd.read_csv(stored / f"{name}.csv") for name in ("rows", "predictions"))
    predictions = samebits.load(stored / "model").predict(rows)
    pd.testing.assert_frame_equal(predictions, expected, atol=1e-5)

    asked, related = tables.shop()
    tables.write(related | {"train": asked.join(tables.houses().drop(columns="id"))})
    params = read_params(stored / "params.yaml")
    params.epochs, params.train.start = 0, StartParams("stored/checkpoint", optimiser=True)
    Path("params.yaml").write_text(render(params), encoding="utf-8")
    project.finish("preprocess", "train")
    actual, released = (load_file(x / "model/table.safetensors") for x in (Path("out"), stored))
    torch.testing.assert_close(actual, released, atol=0, rtol=0)
