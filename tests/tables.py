"""Tables of numbers, and related ones, that the tests make for themselves."""

from pathlib import Path

import numpy as np
import pandas as pd

SMALL = ("model={name: null, table: {width: 32, members: 4, bins: 8}}", "lr=1e-2")
TRANSFORMER = "model={name: null, encoder: transformer, table: {width: 32, bins: 8}}"
HOUSES = (
    *SMALL,
    "data.columns={area: number, heating: category, sold: date, lat: latitude, lon: longitude}",
    "tasks={price: {kind: regress, target: price}, dear: {target: dear}}",
)
SHOP = (
    *SMALL,
    "model.table.node_width=16",
    "data.columns={}",
    "data.split={time: day, valid: 0.15, test: 0.2}",
    "data.related={links: {customer: customers}, nodes: 24}",
    "data.related.tables.customers={file: customers.csv, key: name, columns: {town: category}}",
    "data.related.tables.orders={file: orders.csv, key: order, time: placed, "
    "links: {customer: customers}, columns: {amount: number}}",
    "data.related.tables.items={file: items.csv, links: {order: orders}, columns: {size: number}}",
    "tasks={spends: {target: spends, monitor: log_loss}}",
)
START = pd.Timestamp("2024-01-01")


def houses(rows=300, seed=0):
    """The price takes every column, and whether the area is known."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "id": [f"h{number}" for number in range(rows)],
            "area": rng.lognormal(4.5, 0.4, rows).round(1),
            "heating": rng.choice(["gas", "NA", "oil"], rows),
            "sold": START + pd.to_timedelta(rng.integers(700, size=rows), "D"),
            "lat": rng.uniform(-20, -15, rows).round(3),
            "lon": (rng.uniform(175, 185, rows) + 180).round(3) % 360 - 180,
        }
    )
    table.loc[rng.random(rows) < 0.15, "area"] = np.nan
    price = table["area"].fillna(200) + 60 * (table["heating"] == "NA")
    price += 60 * (table["sold"].dt.day_of_week > 4) + 10 * (table["lon"] % 360 - 180)
    return table.assign(price=price.round(), dear=np.where(price > 140, "yes", "no"))


def shop(rows=300, seed=0):
    """Whether a customer `spends` is told by the latest of their earlier orders alone."""
    rng, names = np.random.default_rng(seed), [f"c{number}" for number in range(20)]

    def days(count, first):
        return START + pd.to_timedelta(np.sort(rng.integers(first, 400, count)), "D")

    customers = pd.DataFrame({"name": names, "town": rng.choice(["Ayr", "Ely"], len(names))})
    orders = pd.DataFrame({"order": range(600), "customer": rng.choice(names, 600)})
    orders = orders.assign(placed=days(600, 0), amount=rng.choice([5, 10, 80, 90], 600))
    items = pd.DataFrame({"order": rng.integers(600, size=500), "size": rng.integers(9, size=500)})
    asked = pd.DataFrame(
        {"id": range(rows), "customer": rng.choice(names, rows), "day": days(rows, 50)}
    )
    latest = pd.merge_asof(
        asked, orders, left_on="day", right_on="placed", by="customer", allow_exact_matches=False
    )
    asked["spends"] = np.where(latest["amount"] > 50, "yes", "no")
    return asked, {"customers": customers, "orders": orders, "items": items}


def write(tables, folder=Path()):
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
