import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from sentence_transformers import SentenceTransformer
from transformers import AutoModel, AutoTokenizer

import samebits
from samebits import UserError
from samebits.data import blocks
from samebits.data.files import read_json
from samebits.inference import onnx
from tests.tiny import PACKED, ROOT, tickets

FEATURES = "out/features/features.npy"


def export(project, *overrides):
    """Run `export` alone, as DVC would after a change to its parameters."""
    project.configure(*overrides)
    project.finish("check", "export")
    return np.load(FEATURES)


@pytest.mark.parametrize("architecture", ["bert", "modernbert", "mpnet"])
def test_poolings_and_layers_equal_those_of_transformers(project, tiny_model, architecture):
    folder = tiny_model(architecture)
    project.run(f"model.name={folder}", "tasks={}", until="train")
    table, model = tickets(9), samebits.load()
    fields = table["subject"].tolist(), table["body"].tolist()
    inputs = AutoTokenizer.from_pretrained(folder)(
        *fields, padding=True, return_token_type_ids=architecture == "bert", return_tensors="pt"
    )
    with torch.no_grad():
        hidden = AutoModel.from_pretrained(folder)(
            **inputs, output_hidden_states=True
        ).hidden_states
    states, real = torch.stack(hidden[1:], dim=1), inputs["attention_mask"][:, None, :, None]
    for pooling, raw in (("cls", states[:, :, 0]), ("mean", (states * real).sum(2) / real.sum(2))):
        for layers, theirs in (("raw", raw), ("mean", raw.mean(dim=1)), ("last", raw[:, -1])):
            ours = model.embed(table, pooling=pooling, layers=layers)
            torch.testing.assert_close(torch.as_tensor(ours), theirs, atol=1e-5, rtol=0)


def test_an_untrained_export_matches_sentence_transformers(project):
    project.run("epochs=0", "data.columns={body: text}", "export={pooling: mean, normalize: true}")
    peer = SentenceTransformer(str(project.model), device="cpu")
    theirs = peer.encode(tickets()["body"].tolist(), normalize_embeddings=True)
    assert np.abs(np.load(FEATURES) - theirs).max() < 1e-5


@pytest.mark.parametrize("architecture", [*PACKED, "mpnet"])
def test_a_row_has_the_same_bytes_alone_and_in_any_batch(project, tiny_model, architecture):
    table = tickets(60, longest=40)
    table.loc[::7, "body"] = ["", "my"] * 4 + [""]
    model = f"model.name={tiny_model(architecture, width=240, num_attention_heads=8)}"
    project.run(model, "epochs=0", "data.columns={body: text}", table=table, until="train")
    model = samebits.load()
    for options in ({}, {"pooling": "mean", "normalize": True}, {"layers": "raw"}, {"int8": True}):
        whole = model.embed(table, **options)
        for rows in ([0], [7], [1], [2], [5, 3], range(59, 20, -2)):
            assert np.array_equal(model.embed(table.iloc[rows], **options), whole[rows]), options
    assert model.predict(table[7:8]).equals(model.predict(table)[7:8])


def test_int8_is_close_and_exact(project, monkeypatch, tiny_model):
    model = f"model.name={tiny_model(width=240, num_attention_heads=8)}"
    project.run(model, "epochs=0", until="train")
    exact, runs = export(project, model, "export.normalize=true"), []
    for threads in ("1", "7"):
        monkeypatch.setenv("SAMEBITS_THREADS", threads)
        runs.append(export(project, model, "export={normalize: true, int8: true}"))
    assert np.array_equal(*runs) and not np.array_equal(runs[0], exact)
    assert (runs[0] * exact).sum(axis=1).mean() > 0.99


def test_rows_come_in_the_order_of_an_id_list(project, monkeypatch, cli):
    monkeypatch.setattr(blocks, "ROWS_AT_ONCE", 16)
    project.run("export.layers=raw")
    every, ids = np.load(FEATURES), tickets()["id"]
    cli("embed", "train.csv", "--out", "again.npy", "export.layers=raw")
    assert Path("again.npy").read_bytes() == Path(FEATURES).read_bytes()

    order = np.random.default_rng(0).permutation(120)[:50]
    for content in (
        "\n".join(ids[order]),
        tickets().iloc[order].to_csv(),
        ids[order].to_csv(index=False),
    ):
        Path("ids.txt").write_text(content)
        assert np.array_equal(export(project, "export={layers: raw, ids: ids.txt}"), every[order])
        assert pd.read_csv("out/features/ids.csv", dtype=str)["id"].tolist() == [*ids[order]]
    assert read_json(Path("out/features/manifest.json"))["splits"] == [
        *project.rows()["split"][order]
    ]
    Path("ids.txt").write_text(ids[3])
    assert np.array_equal(export(project, "export={layers: raw, ids: ids.txt}"), every[3:4])
    for content, message in (
        ("0001\n7\n8", "has: '7', '8'"),
        ("0001\n0001", "repeats the ids '0001'"),
    ):
        Path("ids.txt").write_text(content)
        with pytest.raises(UserError, match=message):
            export(project, "export.ids=ids.txt")


@pytest.mark.parametrize("frozen", [True, False])
def test_a_second_model_builds_on_exported_vectors(project, frozen):
    """Users click on items of one topic. The held-out ones click on items that no other has."""
    project.run("epochs=6", "model.pooling=mean")
    items, rng = tickets(), np.random.default_rng(0)
    vectors = np.load(shutil.copytree("out/features", "items") / Path("features.npy"))
    users = pd.DataFrame({"id": range(240), "split": ["train"] * 200 + ["test"] * 40})
    users["topic"] = rng.choice(items["topic"].unique(), 240)
    pools = {"train": items[:90], "test": items[90:]}
    users["clicks"] = [
        " ".join([*rng.choice(pools[split].query("topic == @topic")["id"], 4), "new"])
        for split, topic in zip(users["split"], users["topic"], strict=True)
    ]
    settings = (
        "model={name: null, pooling: mean, scratch: {layers: 1, width: 64, heads: 2}}",
        "data.columns={clicks: list}",
        "data.split.column=split",
        f"data.fields.clicks={{vectors: items, frozen: {str(frozen).lower()}}}",
    )
    project.run(*settings, "pretrain.epochs=1", table=users)
    assert project.metrics("test")["accuracy"] > 0.9
    table = load_file("out/model/fields.safetensors")["tables.0.values.weight"].numpy()
    assert len(table) == 120 + (not frozen)
    assert np.array_equal(table[:120], vectors) == frozen
    shutil.rmtree("items")
    assert np.array_equal(samebits.load().embed(users), np.load(FEATURES))


def test_onnx_gives_the_models_answers_and_a_wrong_one_is_refused(project, monkeypatch):
    settings = (
        "tasks.hours={target: hours, kind: regress}",
        "data.split.valid=0",
        "export.onnx=true",
    )
    project.run(*settings)
    path, table = Path("out/features/model.onnx"), tickets(5, seed=3, longest=60)
    assert str(ROOT).encode() not in path.read_bytes() and b"site-packages" not in path.read_bytes()
    fields = table["subject"].tolist(), table["body"].tolist()
    inputs = AutoTokenizer.from_pretrained("out/model")(
        *fields, padding=True, return_token_type_ids=True, return_tensors="np"
    )
    session, model = onnxruntime.InferenceSession(path), samebits.load()
    features, topic, hours = session.run(["features", "topic_output", "hours_output"], dict(inputs))
    assert features == pytest.approx(model.embed(table), abs=1e-5)
    assert topic == pytest.approx(model.predict(table).filter(like="prob").to_numpy(), abs=1e-5)
    assert hours[:, 0] == pytest.approx(model.predict(table)["hours"].to_numpy(), rel=1e-5)

    first = path.read_bytes()
    project.finish("export")
    assert path.read_bytes() == first
    monkeypatch.setattr(onnx, "_export", lambda graph, path: path.write_bytes(first))
    with pytest.raises(UserError, match="answers differ from its own"):
        project.run(*settings, "seed=1")
    assert not path.exists()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["export.onnx=true", "data.columns.urgent=category"], "one or two text columns"),
        (["data.fields.body.vectors=items"], "category or list"),
        (
            ["data.columns.tags=list", "data.fields.tags.frozen=true"],
            r"needs data\.fields\.tags\.vec",
        ),
        (["data.columns.tags=list", "data.fields.tags.vectors=items"], "None of the ids in items"),
        (["data.columns.tags=list", "data.fields.tags.vectors=raw"], "last or mean"),
        (["data.columns.tags=list", "data.fields.tags.vectors=pickled"], "no plain array"),
    ],
)
def test_mistakes_are_named(project, overrides, message):
    arrays = {"items": np.ones((1, 4)), "raw": np.ones((1, 2, 4)), "pickled": np.array([{}])}
    for name, array in arrays.items():
        Path(name).mkdir()
        Path(name, "ids.csv").write_text("id\nx\n")
        np.save(f"{name}/features.npy", array)
    with pytest.raises(UserError, match=message):
        project.run(*overrides, until="preprocess")
