import logging
import warnings
from pathlib import Path

import pandas as pd
import pytest

import samebits
from samebits.inference.shift import DataShiftWarning
from tests.tables import SHOP, shop, write


def read_model_text():
    """All that the saved model holds as text, with its Parquet files decoded."""
    files = [path for path in Path("out/model").rglob("*") if path.is_file()]
    return "".join(
        pd.read_parquet(path).to_csv() if path.suffix == ".parquet" else path.read_text("latin-1")
        for path in files
    )


def test_saved_model_holds_no_keys_rare_values_or_unreachable_rows(project, caplog):
    rows, tables = shop(120)
    customers, orders = tables["customers"], tables["orders"]
    for table, column in ((rows, "customer"), (customers, "name"), (orders, "customer")):
        table[column] += "@example.com"
    customers["phone"] = [f"555-01{number:02d}" for number in range(len(customers))]
    customers.loc[0, "town"] = "Hamlet"
    orders["card"] = "CARD-" + orders["customer"].str.removesuffix("@example.com")
    orders.loc[:99, "placed"] = None
    tables["notes"] = pd.DataFrame({"remark": ["unlinked secret"] * 9})
    write(tables)
    caplog.set_level(logging.INFO, "samebits")
    settings = (
        "data.related.tables.customers.columns={town: category, phone: category}",
        "data.related.tables.orders.columns.card=category",
        "data.related.tables.notes={file: notes.csv, columns: {remark: category}}",
    )
    project.run(*SHOP, *settings, "epochs=1", table=rows, until="train")

    text = read_model_text()
    assert "Ayr" in text
    for secret in ("example.com", "555-01", "CARD-", "Hamlet", "secret", str(Path.cwd())):
        assert secret not in text
    item_count = (tables["items"]["order"] >= 100).sum()
    assert f"(20 of customers, 500 of orders, {item_count} of items, 0 of notes)" in caplog.text

    model = samebits.load()
    expected = model.predict(rows)
    for name, table in tables.items():
        model.use_table(name, pd.concat([table, table.assign(x=1)[["x", "x"]]], axis=1))
        pd.testing.assert_frame_equal(model.predict(rows), expected)
    with pytest.raises(samebits.UserError, match="more than one column named 'amount'"):
        model.use_table("orders", pd.concat([orders, orders[["amount"]]], axis=1))
    with pytest.raises(samebits.UserError, match=r"'amount'.*training rows"):
        model.use_table("orders", orders.assign(amount="5 kg"))
    with pytest.warns(UserWarning, match="The table orders differs .* 'amount'"):
        model.use_table("orders", orders.assign(amount=orders["amount"] * 100))


def test_table_whose_rows_are_all_hidden_is_saved_empty(project):
    rows, tables = shop(60)
    write(tables)
    project.run(*SHOP, "data.related.until=2020-01-01", "epochs=0", table=rows, until="train")
    assert pd.read_parquet("out/model/related/orders.parquet").empty
    assert samebits.load().predict(rows).notna().all(axis=None)


def test_dangling_keys_raise_a_shift_warning(project):
    rows, tables = shop(120)
    write(tables)
    project.run(*SHOP, "epochs=0", table=rows, until="train")
    model = samebits.load()
    upper_rows = rows.assign(customer=rows["customer"].str.upper())
    with pytest.warns(DataShiftWarning, match="'customer', 120 of 120 keys match no row of cust"):
        model.predict(upper_rows)

    orders, customers = tables["orders"], tables["customers"]
    model.use_table("orders", orders.assign(customer=orders["customer"].str.upper()))
    with pytest.warns(DataShiftWarning, match="'orders.customer', 600 of 600 keys match no row"):
        model.predict(rows[:1])

    model.use_table("customers", customers.assign(name=customers["name"].str.upper()))
    with warnings.catch_warnings(action="error", category=DataShiftWarning):
        model.predict(upper_rows)
