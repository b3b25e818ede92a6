import json
import os
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import f1_score, log_loss
from transformers import AutoModel, AutoTokenizer

import samebits
from samebits import UserError
from samebits.cli import main
from samebits.data.files import read_json, write_json
from samebits.data.reading import read_table
from samebits.engine import passes
from samebits.inference.saved import write_manifest
from tests.data.test_reading import Marker
from tests.tiny import Project, tickets

LABELS = {"billing": "NA", "access": "007", "shipping": "None"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        table = tickets(200).replace({"topic": LABELS})
        table.loc[::7, "topic"] = ""
        Project(tiny_model()).run("epochs=6", "data.split.test=0.5", table=table)
    return folder


@pytest.fixture
def model(trained, project):
    """A copy of the saved model alone, free to be damaged."""
    return Path(shutil.copytree(trained / "out/model", "model"))


def test_ids_and_labels_come_back_unchanged_and_in_order(trained, model):
    table = read_table(trained / "train.csv").set_axis(range(400, 0, -2))
    predictions = samebits.load(model).predict(table)
    assert list(predictions) == [
        "id",
        "topic",
        "topic_prob_007",
        "topic_prob_NA",
        "topic_prob_None",
    ]
    assert predictions["id"].equals(table["id"])
    assert set(predictions["topic"]) == set(LABELS.values())


def test_metrics_equal_scikit_learns_on_the_exported_predictions(trained):
    predictions = pd.read_parquet(trained / "out/predictions/test.parquet")
    truth = read_table(trained / "train.csv").set_index("id")["topic"][predictions["id"]].to_numpy()
    known = truth != ""
    scores = read_json(trained / "metrics.json")["test"]["topic"]
    expected = f1_score(truth[known], predictions["topic"][known], average="macro")
    assert scores["macro_f1"] == pytest.approx(expected)
    assert scores["log_loss"] == pytest.approx(log_loss(truth[known], predictions.iloc[known, 2:]))


@pytest.mark.parametrize("cost", [1, 100, 10_000])
def test_metrics_do_not_depend_on_the_batches(trained, monkeypatch, cost):
    predictor, table = samebits.load(trained), read_table(trained / "train.csv")[:101]
    usual = predictor.evaluate(table)["topic"]
    monkeypatch.setitem(passes.BATCH_SIZE, "cpu", 1)
    monkeypatch.setattr(passes, "FEWEST_ELEMENTS", cost)
    assert predictor.evaluate(table)["topic"] == usual


def test_features_match_single_rows_and_plain_transformers(trained):
    table, features = (
        read_table(trained / "train.csv"),
        np.load(trained / "out/features/features.npy"),
    )
    assert read_table(trained / "out/features/ids.csv")["id"].equals(table["id"])
    assert (features.shape, features.dtype) == ((200, 32), np.float32)
    predictor = samebits.load(trained)
    assert (predictor.embed(table) == features).all()
    alone = np.concatenate([predictor.embed(table[row : row + 1]) for row in range(200)])
    np.testing.assert_allclose(alone, features, atol=1e-5)

    tokenizer = AutoTokenizer.from_pretrained(trained / "out/model")
    inputs = tokenizer(
        *table.loc[0, ["subject", "body"]], return_tensors="pt", return_token_type_ids=True
    )
    with torch.no_grad():
        states = AutoModel.from_pretrained(trained / "out/model")(**inputs).last_hidden_state
    np.testing.assert_allclose(states[0, 0], features[0], atol=1e-5)


def test_blank_cells_and_empty_frames(trained):
    predictor = samebits.load(trained)
    frame = pd.DataFrame({"subject": [None, 3], "body": [np.nan, "refund"]})
    assert np.isfinite(predictor.embed(frame)).all()
    assert predictor.predict(frame)["id"].tolist() == ["1", "2"]
    assert predictor.predict(frame[:0]).shape == (0, 5)
    assert predictor.embed(frame[:0]).shape == (0, 32)
    with pytest.raises(UserError, match="needs the column 'body'"):
        predictor.predict(frame[["subject"]])


def test_the_commands_give_the_pipelines_bytes(trained, model, capsys):
    table, ids = (
        read_table(trained / "train.csv"),
        pd.read_parquet(trained / "out/predictions/test.parquet")["id"],
    )
    table[table["id"].isin(ids)].to_parquet("new.parquet")
    assert main(["predict", "new.parquet", "--out", "new/p.csv", "--model", "model"]) == 0
    assert Path("new/p.csv").read_bytes() == (trained / "out/predictions/test.csv").read_bytes()
    assert main(["embed", str(trained / "train.csv"), "--out", "f.npy", "--model", "model"]) == 0
    assert Path("f.npy").read_bytes() == (trained / "out/features/features.npy").read_bytes()
    assert main(["evaluate", "new.parquet", "--model", "model"]) == 0
    assert json.loads(capsys.readouterr().out) == read_json(trained / "metrics.json")["test"]


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ("new.csv", "would overwrite the input"),
        ("p.doc", "must end in"),
        ("p.csv", "no trained model"),
    ],
)
def test_command_mistakes_are_named(project, capsys, out, message):
    tickets().to_csv("new.csv")
    assert main(["predict", "new.csv", "--out", out]) == 1
    assert message in capsys.readouterr().err


def test_a_newer_format_and_a_damaged_file_are_named(model):
    os.truncate(model / "model.safetensors", 1000)
    with pytest.raises(UserError, match=r"model\.safetensors does not match its checksum"):
        samebits.load(model)
    write_json(model / "manifest.json", {"format": 99})
    with pytest.raises(UserError, match="Upgrade samebits"):
        samebits.load(model)


@pytest.mark.parametrize("name", ["pytorch_model.bin", "model.safetensors", "heads.safetensors"])
def test_a_pickle_is_never_loaded(model, name):
    (model / name.replace("pytorch_model.bin", "model.safetensors")).unlink()
    (model / name).write_bytes(pickle.dumps(Marker()))
    write_manifest(model, read_json(model / "manifest.json"))
    with pytest.raises(UserError):
        samebits.load(model)
    assert not Path("marker").exists()


@pytest.mark.parametrize(
    ("file", "path", "value"),
    [
        ("config.json", ["model_type"], "planted"),
        ("config.json", ["auto_map"], {"AutoModel": "planted.Model"}),
        ("config.json", ["quantization_config"], {"quant_method": "planted"}),
        ("config.json", ["transformers_weights"], "planted.bin"),
        ("manifest.json", ["members", 0, "encoder", "kind"], "planted.Model"),
        ("manifest.json", ["members", 0, "tasks", 0, "kind"], "planted.Model"),
        ("manifest.json", ["members", 0, "columns"], {"planted.Model": {}}),
        ("config.json", ["architectures"], ["planted.Model"]),
        ("config.json", ["attn_implementation"], "planted"),
        ("tokenizer_config.json", ["tokenizer_class"], "planted.Model"),
    ],
)
def test_a_saved_model_never_causes_an_import(model, monkeypatch, file, path, value):
    (model / "planted.py").write_text("open('marker', 'w').close()\nclass Model: ...\n")
    monkeypatch.syspath_prepend(model)
    node = document = read_json(model / file)
    for step in path[:-1]:
        node = node[step]
    node[path[-1]] = value
    write_json(model / file, document)
    write_manifest(model, read_json(model / "manifest.json"))
    if path[-1] in ("architectures", "attn_implementation", "tokenizer_class"):  # never read
        samebits.load(model).predict(tickets(3))
    else:
        with pytest.raises(UserError):
            samebits.load(model)
    assert "planted" not in sys.modules
    assert not Path("marker").exists()
