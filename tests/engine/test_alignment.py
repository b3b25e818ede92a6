"""A warm start that trains for zero epochs must predict what the earlier model predicts."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

import samebits
from samebits import UserError
from samebits.config.schema import TaskParams
from samebits.data.files import read_json
from samebits.engine.head_alignment import align_heads
from samebits.engine.tensor_mapping import NO_MATCH, TensorMapping, match_values
from samebits.tasks.classify import Classify
from tests import molecules, tables, tiny, words

FROM_MODEL = "train.start={path: model}"
FROM_CHECKPOINT = "train.start={path: checkpoint, optimiser: true}"
PRICES = (
    *tables.SMALL,
    "model.table.bins=32",
    "data.columns={rooms: number, age: number, city: category, heating: category}",
    "tasks={price: {kind: regress, target: price}, rent: {kind: regress, target: rent}}",
)
REORDERED = (
    "data.columns={heating: category, age: number, city: category, rooms: number}",
    "tasks={rent: {kind: regress, target: rent}, price: {kind: regress, target: price}}",
)


def make_prices(row_count=200):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "id": [f"h{index}" for index in range(row_count)],
            "rooms": rng.integers(1, 7, row_count),
            "age": rng.choice([5, 10, 20, 40, np.nan], row_count),
            "city": rng.choice(["ayr", "bath", "cork", "derby"], row_count),
            "heating": rng.choice(["gas", "oil"], row_count),
        }
    )
    premium = table["city"].map({"ayr": 0, "bath": 90, "cork": 30, "derby": 60})
    price = premium + 20 * table["rooms"] - table["age"].fillna(60)
    return table.assign(price=price, rent=500 - price + 40 * (table["heating"] == "gas"))


def train_earlier_model(project, *overrides, table):
    project.run(*overrides, "data.split.valid=0", table=table, until="train")
    shutil.copytree("out/model", "model")
    shutil.copytree(max(Path("out/checkpoints").iterdir()), "checkpoint")


def assert_same_predictions(rows, tolerance=1e-3):
    expected, actual = (samebits.load(path).predict(rows) for path in ("model", "out/model"))
    numeric = expected.select_dtypes("float").columns
    assert len(numeric)
    np.testing.assert_allclose(actual[numeric], expected[numeric], atol=tolerance)


@pytest.mark.parametrize("encoder", ["mlp", "transformer"])
def test_table_survives_new_values_shifted_scales_and_reordering(project, encoder, monkeypatch):
    settings, table = (*PRICES, f"model.encoder={encoder}", "model.table.members=8"), make_prices()
    train_earlier_model(project, *settings, "epochs=5", table=table)
    shifted = table[table["rooms"] > 2].replace({"city": {"ayr": "york"}})
    shifted = pd.concat([shifted, table[-40:].assign(id=[*map(str, range(40))], city="aberdeen")])
    for start in (FROM_MODEL, FROM_CHECKPOINT):
        arguments = (*settings, *REORDERED, start, "epochs=0")
        checksums = project.run(*arguments, table=shifted, until="train")
        assert_same_predictions(shifted, tolerance=0.02)
    monkeypatch.setenv("SAMEBITS_THREADS", "3")
    assert project.run(*arguments, table=shifted, until="train") == checksums

    old_states = load_file("checkpoint/optimiser.safetensors")
    new_states = load_file(next(Path("out/checkpoints").glob("*/optimiser.safetensors")))
    name = next(key for key, x in old_states.items() if ".categories." in key and x.ndim)
    old_state, new_state = old_states[name], new_states[name]
    # Each column has two reserved rows. "bath" was after "ayr"; now after `heating` and "aberdeen".
    assert old_state[3].any()
    assert new_state[7].equal(old_state[3])


def test_periodic_embeddings_follow_a_shifted_scale(project):
    settings = (*PRICES, "model.table.numbers=periodic", "data.scaling=robust")
    table = make_prices().assign(rooms=lambda frame: frame["rooms"] // 2)
    train_earlier_model(project, *settings, "epochs=5", table=table)
    # With two values left in a column, a line maps the new scale to the old one exactly.
    shifted = table[(table["rooms"] > 1) & ~(table["age"] < 20)]
    project.run(*settings, FROM_MODEL, "epochs=0", table=shifted, until="train")
    assert_same_predictions(shifted, tolerance=0.02)


def test_different_column_of_the_same_shape_is_refused(project):
    train_earlier_model(project, *PRICES, "epochs=0", table=make_prices())
    columns = "data.columns={rooms: number, floor: number, city: category, heating: category}"
    table = make_prices().rename(columns={"age": "floor"})
    with pytest.raises(UserError, match=r"only one of the models has the inputs 'age.*'floor"):
        project.run(*PRICES, columns, FROM_MODEL, table=table)
    lenient = "train.start={path: checkpoint, optimiser: true, strict: false}"
    project.run(*PRICES, columns, lenient, "epochs=1", table=table, until="train")


def test_related_tables_are_matched_by_name_and_value(project):
    table, related = tables.shop(100)
    tables.write(related)
    project.run(*tables.SHOP, "epochs=2", table=table, until="train")
    shutil.copytree("out/model", "model")
    related["customers"] = related["customers"].replace({"town": {"Ayr": "York"}})
    tables.write(related)
    reordered = [*tables.SHOP[:-4], *reversed(tables.SHOP[-4:-1]), tables.SHOP[-1]]
    project.run(*reordered, FROM_MODEL, "epochs=0", table=table, until="train")
    earlier = samebits.load("model")
    earlier.use_table("customers", "customers.csv")
    pd.testing.assert_frame_equal(samebits.load().predict(table), earlier.predict(table), atol=1e-4)


def test_molecule_categories_and_grouped_targets_are_matched(project):
    _, table = molecules.written(10)
    table = table.assign(solvent=np.resize(["acetone", "benzene", "water"], len(table)))
    settings = (*molecules.COUPLINGS, "data.columns.solvent=category")
    train_earlier_model(project, *settings, "epochs=1", table=table)
    subset = table[table["solvent"] != "acetone"]
    project.run(
        *settings, FROM_CHECKPOINT, "data.split.valid=0", "epochs=0", table=subset, until="train"
    )
    assert_same_predictions(subset, tolerance=0.01)


def test_text_vocabularies_are_matched_by_value(project):
    table = tiny.tickets(60).assign(
        team=np.resize(["a", "b", "c"], 60), items=np.resize(["w|x", "x|y", "y|z"], 60)
    )
    settings = ("data.columns={body: text, team: category, items: list}",)
    train_earlier_model(project, *settings, table=table)
    subset = table[table["team"] != "a"]
    for start in (FROM_MODEL, FROM_CHECKPOINT):
        project.run(*settings, start, "epochs=0", table=subset, until="train")
        assert_same_predictions(subset, tolerance=1e-6)


def test_retrained_tokenizer_is_matched_by_token(project):
    train_earlier_model(project, words.NEW_BERT, "epochs=1", table=tiny.tickets(40))
    table = tiny.tickets(40, seed=1).assign(body="zebra crossing again")
    project.run(words.NEW_BERT, FROM_CHECKPOINT, "epochs=0", table=table, until="train")
    token_ids, vectors = [], []
    for directory in ("model", "out/model"):
        token_ids.append(read_json(Path(directory, "tokenizer.json"))["model"]["vocab"]["Ġagain"])
        vectors.append(tiny.weights(directory)["embeddings.word_embeddings.weight"][token_ids[-1]])
    assert token_ids[0] != token_ids[1]
    assert vectors[0].equal(vectors[1])


def test_match_values_accepts_older_spellings():
    old_values, new_values = ["007", "1.0", "TRUE", "2", "2.0"], ["1", "2", "7", "True"]
    assert match_values(old_values, new_values) == [1, 3, NO_MATCH, 2]


def test_head_rows_follow_respelled_labels():
    old, new = (
        Classify.fit("y", TaskParams(target="y"), pd.Series(labels))
        for labels in (["Unsure", "true"], ["Unsure", "True"])
    )
    weights = {"heads.0.weight": torch.tensor([[1.0], [2.0]])}
    mapping = TensorMapping(weights, {}, weights)
    assert align_heads(mapping, [old], [new]) == [new]
    assert mapping.weights["heads.0.weight"].tolist() == [[2.0], [1.0]]
