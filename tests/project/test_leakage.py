import numpy as np
import pandas as pd
import pytest

from samebits.data.cells import as_text
from samebits.project.guess_links import guess_related
from samebits.project.leakage import determines_target

ROW_COUNT = 400
RNG = np.random.default_rng(0)
LABELS = pd.Series(RNG.choice(["yes", "no"], ROW_COUNT))
RARE_LABELS = pd.Series(np.arange(ROW_COUNT) % 50 == 0)
PRICES = pd.Series(RNG.lognormal(5, 1, ROW_COUNT).round(2))
NOISE = pd.Series(RNG.normal(size=ROW_COUNT))
IS_DAMAGED = np.arange(ROW_COUNT) % 80 == 0
KEYS = pd.Series([f"c{number}" for number in range(ROW_COUNT)])


def to_cells(values):
    return as_text(pd.DataFrame({"values": values}))["values"]


def get_inputs(target, tables, id_column=None, time=None):
    target, tables = as_text(target), {name: as_text(table) for name, table in tables.items()}
    keys = target.drop(columns=["y", time], errors="ignore")
    section = guess_related(keys, id_column, tables, None, target[["y"]], "rows", target.get(time))
    return {name: list(table["columns"]) for name, table in section["tables"].items()}


@pytest.mark.parametrize(
    ("column", "target"),
    [
        (LABELS.map({"yes": 0, "no": 1}), LABELS),
        (LABELS.mask(IS_DAMAGED, "no"), LABELS),
        (LABELS.mask(IS_DAMAGED, "unknown"), LABELS),
        (LABELS.mask(NOISE > 0.5, "NA"), LABELS),
        (LABELS, LABELS.mask(NOISE > 0)),
        (PRICES.mask(LABELS == "no"), LABELS),
        (~RARE_LABELS, RARE_LABELS),
        ((32 - 1.8 * PRICES).round(1).mask(IS_DAMAGED, 0), PRICES),
        ((PRICES * 100)[:15], PRICES[:15]),
        (np.log(PRICES).mask(IS_DAMAGED), PRICES),
        (PRICES.map("${:,.2f}".format), PRICES),
        (((100 + 30 * NOISE) * 1.19).round(), 100 + 30 * NOISE),
        (PRICES.mask(LABELS == "no", 0), LABELS),
        (PRICES.mask(NOISE > 0.5), LABELS.mask(NOISE > 0.5, "maybe")),
    ],
)
def test_determines_target_accepts_copies(column, target):
    assert determines_target(to_cells(column), to_cells(target))


@pytest.mark.parametrize(
    ("column", "target"),
    [
        (LABELS.mask(NOISE > 1.3, "no"), LABELS),
        (KEYS, LABELS),
        (KEYS, PRICES),
        (
            KEYS.where(NOISE > 0, KEYS[0]),
            KEYS.where(NOISE > 0, KEYS[0]).sample(frac=1, random_state=0),
        ),
        (NOISE > 2.5, RARE_LABELS),
        (PRICES * (1 + NOISE / 50), PRICES),
        (PRICES.rank() // 20, PRICES),
        ((PRICES + 3 * NOISE).round(), PRICES),
        (PRICES.mask((LABELS == "no") & (NOISE > -1), 0), LABELS),
        (pd.Series([""] * ROW_COUNT), LABELS),
        (LABELS, pd.Series([""] * ROW_COUNT)),
        (LABELS[:0], LABELS[:0]),
    ],
)
def test_determines_target_rejects_ordinary_columns(column, target):
    assert not determines_target(to_cells(column), to_cells(target))


def test_determines_target_accepts_finer_labels_only_if_many_to_one():
    column = to_cells(LABELS + (NOISE > 0).astype(str))
    assert not determines_target(column, to_cells(LABELS))
    assert determines_target(column, to_cells(LABELS), many_to_one=True)


@pytest.mark.parametrize(("target", "copy"), [(LABELS, LABELS == "no"), (PRICES, PRICES / 1000)])
def test_guess_related_drops_copies_along_every_route(target, copy):
    rows = pd.DataFrame(
        {"id": range(ROW_COUNT), "customer_id": KEYS, "day": "2024-06-01", "y": target}
    )
    columns = {"state": copy, "noise": NOISE}
    tables = {
        "customers": pd.DataFrame({"customer_id": KEYS, "account_id": "a" + KEYS} | columns),
        "accounts": pd.DataFrame({"account_id": "a" + KEYS, "opened": "2020-01-01"} | columns),
        "notes": pd.concat([pd.DataFrame({"row_id": range(ROW_COUNT)} | columns)] * 3),
    }
    tables["accounts"].loc[0, "opened"] = "2020-01-02"
    assert get_inputs(rows, tables, "id", "day") == {
        "customers": ["noise"],
        "accounts": ["opened", "noise"],
        "notes": ["noise"],
    }


def test_guess_related_keeps_earlier_labels():
    customers = np.arange(ROW_COUNT) % 100
    rows = pd.DataFrame({"visit_id": "v" + KEYS, "customer_id": KEYS[customers].array})
    labels = LABELS[customers].reset_index(drop=True)
    labels[:5] = labels[:5].map({"yes": "no", "no": "yes"})  # Only five customers ever change.
    rows = rows.assign(day=pd.date_range("2023-01-01", periods=ROW_COUNT), y=labels)
    tables = {"customers": pd.DataFrame({"customer_id": KEYS}), "visits": rows}
    assert get_inputs(rows, tables, "visit_id", "day")["visits"] == ["day", "y"]


def test_guess_related_keeps_unique_columns_of_shared_rows():
    stores = pd.DataFrame({"store_id": KEYS[:50], "area": PRICES[:50]})
    indexes = np.arange(ROW_COUNT) % 50
    rows = pd.DataFrame({"store_id": KEYS[indexes].array, "y": NOISE[indexes].array})
    assert get_inputs(rows, {"stores": stores}) == {"stores": ["area"]}


def test_guess_related_keeps_a_lookup_attribute_unless_it_has_the_target_name():
    plans = pd.DataFrame({"plan_id": KEYS[:20], "is_free": LABELS[:20], "y": LABELS[:20]})
    rows = plans.loc[np.arange(ROW_COUNT) % 20, ["plan_id", "y"]]
    assert get_inputs(rows, {"plans": plans}) == {"plans": ["is_free"]}


def test_guess_related_drops_a_label_that_is_joined_onto_a_history():
    rows = pd.DataFrame({"customer_id": KEYS, "day": "2024-06-01", "y": LABELS})
    orders = pd.concat(
        pd.DataFrame({"customer_id": KEYS, "placed": f"2024-{month:02}-01", "lost": LABELS == "no"})
        for month in (1, 7, 8, 9, 10)
    )
    tables = {
        "customers": pd.DataFrame({"customer_id": KEYS}),
        "orders": orders.assign(age=np.tile(NOISE, 5)).reset_index(drop=True),
    }
    assert get_inputs(rows, tables, time="day")["orders"] == ["placed", "age"]


@pytest.mark.parametrize("sentinel", ["9999-12-31", ""])
def test_guess_related_drops_a_status_and_an_end_date_from_a_snapshot(sentinel):
    rows = pd.DataFrame({"customer_id": KEYS, "day": "2024-06-01", "y": LABELS})
    dates = pd.Series(pd.date_range("2023-10-01", periods=ROW_COUNT).astype(str))
    customers = pd.DataFrame(
        {
            "customer_id": KEYS,
            "joined": pd.date_range("2020-01-01", periods=ROW_COUNT),
            "ended": dates.mask(LABELS == "no", sentinel),
            "status": LABELS + (NOISE > 0).astype(str),
        }
    )
    assert get_inputs(rows, {"customers": customers}, time="day") == {"customers": ["joined"]}


@pytest.mark.parametrize("names", [("customers", "leavers"), ("leavers", "customers")])
def test_guess_related_unlinks_a_table_that_lists_one_class(names, caplog):
    rows = as_text(pd.DataFrame({"email": KEYS, "day": "2024-06-01", "y": LABELS}))
    joined = pd.date_range("2020-01-01", periods=ROW_COUNT)
    tables = {
        "customers": as_text(pd.DataFrame({"email": KEYS, "joined": joined})),
        "leavers": rows.loc[LABELS == "yes", ["email"]],
    }
    tables = {name: tables[name] for name in names}
    section = guess_related(rows[["email"]], None, tables, None, rows[["y"]], "rows", rows["day"])
    assert section["links"] == {"email": "customers"}
    assert not any(table["links"] for table in section["tables"].values())
    (message,) = caplog.messages
    assert "leavers is left unlinked" in message
    assert "data.related.tables.leavers.links.email=customers" in message
