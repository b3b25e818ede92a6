import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import samebits
from samebits.config.params import read_params
from samebits.data.files import read_json
from tests.tables import SHOP, shop, write

PAST = (
    "data.related.tables.past={file: train.csv, time: day, links: {customer: customers}, "
    "columns: {spends: category}}"
)
LEARNT = ("table.safetensors", "heads.safetensors", "columns.json")


def predictions(split):
    return pd.read_parquet(f"out/predictions/{split}.parquet").astype({"id": int}).set_index("id")


def after(day, asked, tables):
    """Change and add to everything from `day` on."""
    orders, items, is_later = tables["orders"], tables["items"], asked["day"] > day
    late = orders["placed"] >= day
    new = pd.DataFrame({"order": [900], "customer": "new", "placed": day, "amount": 1e9})
    changed = {
        "orders": pd.concat([new, orders.assign(amount=orders["amount"].mask(late, -7))]),
        "items": items[~items["order"].isin(orders["order"][late])],
        "customers": pd.concat(
            [tables["customers"], pd.DataFrame({"name": ["new"] * 9, "town": "Rye"})]
        ),
    }
    later = asked.assign(customer="new", spends=asked["spends"].map({"yes": "no", "no": "yes"}))
    return asked.mask(is_later, later, axis=0), changed


def test_it_learns_from_neighbours_and_is_complete_in_itself(project, cli):
    asked, tables = shop(900)
    write(tables)
    project.run(*SHOP, "epochs=6", "lr=3e-3", "train.head_lr=3e-3", table=asked)
    assert project.metrics("test")["auroc"] > 0.9
    assert "bit for bit" in cli("debug", "--step", "3")

    test, orders = predictions("test"), tables["orders"]
    for name in tables:
        Path(f"{name}.csv").unlink()
    model = samebits.load(shutil.move("out/model", "copy"))
    rows = asked.loc[test.index].drop(columns="spends")
    pd.testing.assert_frame_equal(model.predict(rows).set_index("id"), test)
    for place in (0, 1, 7):  # alone, or among others
        assert model.predict(rows.iloc[[place]]).iloc[0, -1] == test.iloc[place, -1]
    with pytest.warns(UserWarning, match="keys match no row of customers"):
        assert np.isfinite(model.embed(rows.assign(customer="stranger"))).all()

    before = model.embed(rows)
    model.use_table("orders", orders := orders.assign(amount=95 - orders["amount"]))
    assert ((turned := model.predict(rows))["spends"] != test["spends"].to_numpy()).mean() > 0.7
    assert (model.embed(rows) != before).any()
    write({"rows": rows, "newer": orders})
    newer = "data.related.tables.orders.file=newer.csv"
    cli("predict", "rows.csv", "--model", "copy", "--out", "p.parquet", newer)
    assert (pd.read_parquet("p.parquet").iloc[:, -1] == turned.iloc[:, -1].to_numpy()).all()
    with pytest.raises(samebits.UserError, match="needs the column 'day'"):
        model.predict(rows.drop(columns="day"))


def test_no_future_reaches_a_prediction(project):
    asked, tables = shop()
    write(tables)
    first = project.run(*SHOP, PAST, "epochs=1", table=asked, until="predict")
    expected = predictions("test")
    day = asked["day"][expected.index[20]]
    later, changed = after(day, asked, tables)
    later.loc[later["day"] == day, "spends"] = "yes"  # Nor does a row meet its own label.
    write(changed)
    second = project.run(*SHOP, PAST, "epochs=1", table=later, until="predict")

    assert all(first[f"out/model/{name}"] == second[f"out/model/{name}"] for name in LEARNT)
    same = (predictions("test") == expected).all(axis=1)
    assert (same == (asked["day"][expected.index] <= day)).all()


def test_timed_folds_chain_forward(project):
    asked, tables = shop()
    write(tables)
    project.run(*SHOP, PAST, "epochs=1", "folds=2", table=asked)
    expected = predictions("oof").query("fold == 1")
    day = asked["day"][expected.index].max()
    later, changed = after(day, asked, tables)
    write(changed)
    project.run(*SHOP, PAST, "epochs=1", "folds=2", table=later, until="predict")
    pd.testing.assert_frame_equal(predictions("oof").query("fold == 1"), expected)


def test_init_finds_keys_links_and_times(project, cli):
    asked, tables = shop()
    tables["orders"]["returned"] = tables["orders"]["placed"][::5] + pd.Timedelta(days=30)
    tables["items"].insert(0, "weight", np.random.default_rng(0).random(500))  # unique, and no key
    write(tables | {"asked": asked})
    related = [word for name in tables for word in ("--related", f"{name}.csv")]
    cli("init", "new", "--data", "asked.csv", "--target", "spends", "--time", "day", *related)
    data = read_params(Path("new/params.yaml")).data
    assert list(data.related.tables["orders"].columns) == ["placed", "amount"]
    assert (data.columns, data.related.links) == ({}, {"customer": "customers"})
    assert {
        name: (own.file, own.key, own.time, own.links) for name, own in data.related.tables.items()
    } == {
        "customers": ("data/customers.csv", "name", None, {}),
        "orders": ("data/orders.csv", "order", "placed", {"customer": "customers"}),
        "items": ("data/items.csv", None, None, {"order": "orders"}),
    }


@pytest.mark.parametrize("recipe", ["tabular", "relational"])
def test_the_recipes_learn_their_samples(project, cli, recipe):
    cli("init", "--recipe", recipe, "epochs=1", "batch_size=128", "model.table.width=32")
    project.finish("check", "preprocess", "train", "predict", "evaluate")
    assert project.metrics("valid")["auroc"] > 0.65
    assert ("related" in read_json(Path("out/prepared/audit.json"))) == (recipe == "relational")


def test_init_asks_for_a_time_that_it_cannot_find(project, cli):
    asked, tables = shop()
    asked["day"], orders = asked["day"].dt.day_of_year, tables["orders"]
    write(
        tables | {"asked": asked, "orders": orders.assign(placed=orders["placed"].dt.day_of_year)}
    )
    related = [f"--related={name}.csv" for name in tables]
    command = ("init", "new", "--data=asked.csv", "--target=spends", "--time=day", *related)
    assert "Add data.related.tables.orders.time=COLUMN" in cli(*command, code=1)
    assert "time placed" in cli(*command, "data.related.tables.orders.time=placed")
