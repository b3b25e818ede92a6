import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

import samebits
from samebits.config.params import read_params
from samebits.data.files import read_json
from tests.forks import Command
from tests.tables import HOUSES, TRANSFORMER, houses
from tests.tiny import checksums, tickets

LEARNT = ("table.safetensors", "heads.safetensors", "columns.json")


def scores(split="test"):
    return read_json(Path("metrics.json"))[split]


@pytest.mark.parametrize(
    "settings",
    [
        (),
        (TRANSFORMER, "data.scaling=robust"),
        ("model.table.numbers=periodic", "data.scaling=power"),
    ],
)
def test_it_learns_and_a_row_is_predicted_alike_alone(project, settings):
    table = houses(900)
    project.run(*HOUSES, *settings, "epochs=6", "batch_size=32", table=table)
    assert scores()["price"]["r2"] > 0.7
    assert scores()["dear"]["auroc"] > 0.9

    model, saved = samebits.load("."), pd.read_parquet("out/predictions/test.parquet")
    every, vectors = model.predict(table), model.embed(table)
    pd.testing.assert_frame_equal(every.set_index("id").loc[saved["id"]].reset_index(), saved)
    assert (vectors == np.load("out/features/features.npy")).all()
    for rows in (slice(1), slice(4, 7), slice(20, 31), slice(0)):
        pd.testing.assert_frame_equal(
            model.predict(table[rows]), every[rows], check_exact=True, check_dtype=False
        )
        assert (model.embed(table[rows]) == vectors[rows]).all()
    assert model.embed(table, layers="raw").shape == (900, 2, 32)


def test_useless_columns_are_dropped_and_odd_cells_are_handled(project, caplog):
    table = houses().assign(same=1, none="", OwnerId=range(300), deed=[f"d{n}" for n in range(300)])
    table.loc[:1, "heating"] = "peat"
    more = {"same": "number", "none": "number", "OwnerId": "number", "deed": "category"}
    columns = [f"data.columns.{name}={kind}" for name, kind in more.items()]
    project.run(*HOUSES, *columns, "epochs=1", table=table)
    audit = read_json(Path("out/prepared/audit.json"))
    assert audit["dropped"] == {
        "same": "constant",
        "none": "constant",
        "OwnerId": "id-like",
        "deed": "id-like",
    }
    assert audit["unknown"] == {"heating": 2}
    assert "Dropped as constant for the training rows: 'same', 'none'" in caplog.text

    model, rows = samebits.load("."), table.iloc[[5] * 4]
    found = model.predict(rows.assign(heating=["gas", "peat", "never seen", ""]))["price"].tolist()
    assert found[0] != found[1] == found[2] != found[3]
    assert (model.predict(rows.assign(heating="NA"))["price"] == found[3]).all()
    assert (model.predict(rows.assign(heating=" GAS"))["price"] == found[0]).all()
    found = model.predict(rows.assign(area=["NA", "", "1e30", "1e9"], sold="", lat=None))[
        "price"
    ].tolist()
    assert found[0] == found[1] != found[2] == found[3]
    for column, cell, message in [
        ("area", "inf", "'area' of the table holds 'inf' in row 1"),
        ("area", "12 m2", "its training rows have no unit"),
        ("lat", "91", "beyond 90 degrees"),
        ("sold", "today", "'sold' holds 'today'"),
    ]:
        with pytest.raises(samebits.UserError, match=message):
            model.predict(rows.assign(**{column: cell}))


def test_test_rows_shape_nothing(project):
    first = project.run(*HOUSES, "epochs=1", table=(table := houses()), until="train")
    changed = table.assign(
        area=1e9, heating="coal", sold=pd.Timestamp("1999-01-01"), lat=0, price=0
    )
    is_test = (project.rows()["split"] == "test").to_numpy()
    table = pd.concat([table[~is_test], changed[is_test]]).sort_index()
    second = project.run(*HOUSES, "epochs=1", table=table, until="train")
    assert all(first[f"out/model/{name}"] == second[f"out/model/{name}"] for name in LEARNT)


def test_a_european_file_and_parquet_give_the_same_model(project, cli):
    table = houses()
    expected = project.run(*HOUSES, "epochs=1", table=table, until="predict")
    table.to_parquet("t.parquet")
    table.to_csv("t.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y", na_rep="NA")
    for name in ("t.parquet", "t.csv"):
        found = project.run(*HOUSES, "epochs=1", f"data.train={name}", until="predict")
        for output in ("model/table.safetensors", "predictions/test.csv"):
            assert found[f"out/{output}"] == expected[f"out/{output}"]

    # Alone, this date could be read both ways.
    row = table[(table["sold"].dt.day == 3) & (table["sold"].dt.month > 3)][:1]
    row.to_csv("one.csv", index=False, date_format="%d.%m.%Y")
    cli("predict", "one.csv", "--out", "p.parquet")
    assert (
        pd.read_parquet("p.parquet")["price"][0] == samebits.load(".").predict(row)["price"].iloc[0]
    )
    with pytest.raises(samebits.UserError, match="disagree with the training rows"):
        samebits.load(".").predict(row.assign(sold="04.23.2024"))


def test_text_and_numbers_meet_in_one_model(project, cli):
    table = tickets(400)
    table["size"] = np.random.default_rng(0).random(400).round(2)
    table["y"] = table["topic"] + np.where(table["size"] > 0.5, " large", " small")
    table[["id", "body", "size", "y"]].to_csv("t.csv", index=False)
    small = (f"model.name={project.model}", "lr=3e-3", "model.table.width=32", "pretrain.epochs=1")
    assert "body (text), size (number)" in cli("init", "--data", "t.csv", "--target", "y", *small)
    project.finish("check", "preprocess", "pretrain", "train", "predict", "evaluate", "export")
    assert scores()["y"]["accuracy"] > 0.85
    assert {"pretrain_mask_body", "pretrain_cell_size"} <= set(scores("valid"))
    model = samebits.load(".")
    assert (model.embed(table[:3]) == np.load("out/features/features.npy")[:3]).all()


@pytest.mark.parametrize("encoder", [TRANSFORMER, "model.encoder=mlp"], ids=["transformer", "mlp"])
def test_masking_columns_learns_how_they_go_together(project, encoder):
    table = houses(600)
    table["twin"] = table["heating"].str.upper()
    settings = (
        "pretrain={epochs: 12, lr: 1e-2, mask: {rate: 0.3, columns: [twin, area]}}",
        "epochs=1",
    )
    project.run(*HOUSES, "data.columns.twin=category", encoder, *settings, table=table)
    found = scores("valid")
    assert found["pretrain_cell_twin"]["accuracy"] > 0.9
    assert found["pretrain_cell_area"]["accuracy"] < 0.5  # Nothing else tells it, and it is hidden.
    assert "pretrain_cell_heating" not in found


def test_a_killed_run_with_folds_resumes_and_can_be_replayed(project, cli):
    settings = (*HOUSES, "folds=2", "epochs=null", "batch_size=null", "train.fraction=0.3")
    expected = project.run(*settings, table=houses(), until="train")
    assert len(project.curve("valid")) > 2
    fatal = (
        "die_at_call",
        "samebits.engine.trainer.Trainer.apply",
        len(project.curve("train")) + 9,
    )
    assert Command("stage", "train", sabotage=fatal).wait() == [-signal.SIGKILL]
    assert "Resuming" in Command("stage", "train", processes=2).succeed()
    assert checksums() == expected
    assert "bit for bit" in cli("debug", "--step", "2-3", "--fold", "2")


def test_init_picks_the_recipe_and_the_types(project, cli):
    rng, table = np.random.default_rng(0), houses().drop(columns=["id", "dear"])
    table = table.assign(
        row=range(300),
        country="NZ",
        zip=rng.choice(["01234", "98765"], 300),
        rooms=rng.choice(["1", "2", "3+"], 300, p=[0.5, 0.45, 0.05]),
        school=rng.choice(["Some college, no degree", "High school"], 300),
        email=[f"p{n}@example.com" for n in range(300)],
    )
    table.to_csv("t.csv", index=False)
    printed = cli("init", "--data", "t.csv", "--target", "price")
    assert "Dropped as id-like: 'row', 'email'" in printed
    assert "Dropped as constant: 'country'" in printed
    params = read_params()
    assert (params.model.name, params.model.encoder, params.epochs) == (None, "mlp", None)
    assert params.data.columns == {
        **dict.fromkeys(["heating", "zip", "rooms", "school"], "category"),
        **{"area": "number", "sold": "date", "lat": "latitude", "lon": "longitude"},
    }
    assert "needs text" in cli("use", "text", code=1)
    assert "needs more tables" in cli("use", "relational", code=1)
    cli("use", "tabular", "model.encoder=transformer")
    assert read_params().data == params.data


@pytest.mark.parametrize("cell", ["#DIV/0!", "<12.5", "$40"])
def test_a_stray_cell_does_not_turn_a_number_into_a_category(project, cli, cell):
    table = houses(60).astype({"area": object})
    table.loc[3, "area"] = cell
    table.to_csv("t.csv", index=False)
    assert f"holds {cell!r} in row 4" in cli("init", "--data", "t.csv", "--target", "price", code=1)


def test_lists_frozen_layers_and_int8(project):
    table = houses().assign(rooms=["hall|bath", "hall", "den|bath"] * 100)
    listed = ("data.columns.rooms=list", "model.scratch={layers: 1, width: 16, heads: 2}")
    project.run(*HOUSES, *listed, "epochs=1", table=table)
    model = samebits.load(".")
    assert (model.embed(table) != model.embed(table.assign(rooms="den"))).any()

    project.run(*HOUSES, TRANSFORMER, "epochs=0", table=table, until="train")
    first = load_file("out/model/table.safetensors")
    project.run(*HOUSES, TRANSFORMER, "train.frozen_layers=1", table=table)
    last = load_file("out/model/table.safetensors")
    moved = {name for name in first if (first[name] != last[name]).any()}
    assert {name.partition("layers.")[2][:1] for name in moved} == {"1"}
    model = samebits.load(".")
    np.testing.assert_allclose(model.embed(table, int8=True), model.embed(table), atol=0.2)


def test_a_guessed_task_can_be_corrected(project, cli):
    houses().assign(stars=[1, 2, 3, 4] * 75).to_csv("t.csv", index=False)
    for folder, more in (("labels", ()), ("numbers", ("tasks.stars.kind=regress",))):
        cli("init", folder, "--data", "t.csv", "--target", "stars", *more)
        monitor = read_params(Path(folder, "params.yaml")).tasks["stars"].monitor
        assert monitor == (None if more else "log_loss")
