import numpy as np
import pandas as pd
import pytest

from samebits.data.cells import as_text
from samebits.data.tabular.neighbourhoods import Neighbourhoods
from samebits.errors import UserError
from samebits.tasks.audit import audit
from samebits.tasks.fitting import gather
from tests.tables import SHOP, shop, write


@pytest.fixture
def gathered(project):
    def run(*overrides, asked=None, **changed):
        own, tables = shop(60)
        write(tables | changed)
        params = project.configure(*SHOP, *overrides, table=own if asked is None else asked)
        return gather(params.data, params.tasks, {}, params.folds)

    return run


def neighbours(database, asked):
    """For each target row: by table, its neighbours' rows."""
    walk = Neighbourhoods(database)
    found = walk.around(as_text(asked))
    every = [{name: [] for name in database.tables} for _ in range(len(asked))]
    for row, place in zip(*np.nonzero(found["routes"]), strict=True):
        table = walk.routes[found["routes"][row, place]].link.table
        every[row][table].append(found["rows"][row, place])
    return every


def earlier_orders(row, orders):
    """The latest first."""
    return [*orders.index[(orders["customer"] == row.customer) & (orders["placed"] < row.day)]][
        ::-1
    ]


def test_neighbours_are_those_that_joins_find(gathered):
    asked, tables = shop(60)
    items, found = tables["items"], neighbours(gathered("data.related.nodes=400").database, asked)
    assert len(
        asked.merge(tables["orders"], left_on=["customer", "day"], right_on=["customer", "placed"])
    )
    for row, own in zip(asked.itertuples(), found, strict=True):
        assert own["customers"] == [int(row.customer[1:])]
        assert own["orders"] == earlier_orders(row, tables["orders"])
        assert sorted(own["items"]) == [*items.index[items["order"].isin(own["orders"])]]


@pytest.mark.parametrize("cap", [3, 5, 12])
def test_the_cap_keeps_the_latest(gathered, cap):
    asked, tables = shop(60)
    database = gathered(f"data.related.nodes={cap}", "data.related.depth=2").database
    for row, own in zip(asked.itertuples(), neighbours(database, asked), strict=True):
        assert own["orders"] == earlier_orders(row, tables["orders"])[: cap - 1]


def test_a_row_with_no_time_takes_that_of_its_link(gathered):
    asked, tables = shop(60)
    orders, items = tables["orders"], tables["items"]
    items["customer"] = orders["customer"].to_numpy()[items["order"]]
    items.loc[:49, "order"] = 9999  # to an order that is not in the table yet
    direct = "data.related.tables.items.links={order: orders, customer: customers}"
    wide = ("data.related.nodes=400", "data.related.depth=2")
    late = ("data.related.tables.items.lag=3", "data.related.until=2024-09-01")
    database = gathered(*wide, direct, *late, items=items).database
    known = orders["placed"].reindex(items["order"]).to_numpy() + pd.Timedelta(days=3)
    for row, own in zip(asked.itertuples(), neighbours(database, asked), strict=True):
        seen = (items["customer"] == row.customer) & (known < row.day)
        assert sorted(own["items"]) == [*items.index[seen & (known <= pd.Timestamp("2024-09-01"))]]


def test_links_may_lead_to_the_target_rows(gathered):
    notes = pd.DataFrame({"about": [3, 3, 5.0, None], "stars": [1, 2, 3, 4]})
    own = "data.related={tables: {notes: {file: notes.csv, links: {about: target}}}}"
    found = neighbours(gathered(own, notes=notes).database, shop(60)[0])
    assert {row: own["notes"] for row, own in enumerate(found) if own["notes"]} == {
        3: [1, 0],
        5: [2],
    }


def test_replacements_reach_related_tables(gathered):
    database = gathered("data.replace={town: {Ely: Ayr}}").database
    assert set(database.tables["customers"]["town"]) == {"Ayr"}


def test_dangling_and_duplicate_keys_are_reported(gathered, caplog):
    asked, tables = shop(60)
    customers = tables["customers"].replace({"name": {"c1": "c2"}})
    found = audit(own := gathered(customers=customers))["related"]
    lost = int((asked["customer"] == "c1").sum())
    assert found["target"]["dangling"] == {"customer": {"rows": lost, "keys": ["c1"]}}
    assert found["customers"]["duplicate_keys"] == {"rows": 2, "keys": ["c2"]}
    assert "Dangling keys" in caplog.text
    assert "Duplicate keys: 2 rows of customers" in caplog.text
    both = neighbours(own.database, asked.assign(customer=["c1", "c2"] * 30))[:2]
    assert [row["customers"] for row in both] == [[], [2, 1]]


OWN_ROWS = "data.related.tables.past={file: train.csv, links: {customer: customers}"


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("data.split.time=null", "need one too"),
        (OWN_ROWS + "}", "could meet its own label"),
        (OWN_ROWS + ", time: day, lag: -1}", "could meet its own label"),
        ("data.split.column=part", "whose future would so reach the model"),
        ("data.related.links={customer: customer}", "Did you mean 'customers'"),
        ("data.related.links={customer: items}", "Set data.related.tables.items.key"),
        ("data.related.links={}", "No link joins"),
        ("data.related.links={client: customers}", "data.related.links needs the column 'client'"),
        ("data.related.tables.orders.time=amount", "In orders.csv, whose times must be dates"),
        ("data.related.tables.orders.columns={customer: text}", "Change 'customer'"),
        ("data.related.nodes=2", "3 types of neighbour"),
    ],
)
def test_what_is_unsound_is_refused(gathered, setting, message):
    asked = shop(60)[0].assign(part=["train", "test"] * 30)
    with pytest.raises(UserError, match=message):
        gathered(setting, asked=asked)
