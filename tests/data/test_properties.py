"""Seeded property tests: what holds for any table, however it is saved or grown."""

import csv
import io

import numpy as np
import pandas as pd
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from samebits.config.schema import DataParams, FileParams, SplitParams
from samebits.data.cells import as_text, spell
from samebits.data.numbers import plain_numbers
from samebits.data.reading import read_table
from samebits.data.splitting import (
    draw_lots,
    first_test_time,
    split_rows,
    with_latest_validating,
    with_validation,
)

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)

NAMES = ["id", "text", "label"]
awkward = st.sampled_from([*",;\t|\"\n \\'=", "NA", "None", "007", "é", "한", "\u2028", "x"])
cells = st.lists(awkward, max_size=5).map("".join)


@seeded
@given(
    rows=st.lists(st.tuples(cells, cells), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.sampled_from([[], [["Labels; by id, text"], []]]),
    case=st.sampled_from([str.lower, str.upper, "{} ".format]),
)
def test_any_table_is_read_as_it_was_written(
    tmp_path_factory, rows, separator, line_end, quoting, encoding, title, case
):
    rows = [[f"{number:03d}", *row] for number, row in enumerate(rows)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows([*title, [case(name) for name in NAMES], *rows, ["", "", ""]])
    path = tmp_path_factory.getbasetemp() / "property.csv"
    path.write_bytes(text.getvalue().encode(encoding))
    table = read_table(path, NAMES, FileParams(encoding=encoding.removesuffix("-sig")))
    assert (list(table), table.to_numpy().tolist()) == (NAMES, rows)


@seeded
@given(st.lists(st.integers(-(10**12), 10**12), min_size=1), st.sampled_from([",.", ".,", " ,"]))
def test_any_amount_is_read_as_it_was_meant(cents, marks):
    written = [f"{cent / 100:,.2f}".translate(str.maketrans(",.", marks)) for cent in cents]
    read = plain_numbers(pd.Series(written, dtype="str"), None)
    assert read.astype(float).tolist() == [cent / 100 for cent in cents]


@st.composite
def tables(draw):
    rng, rows = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(10, 150))
    sizes = {name: draw(st.integers(1, rows)) for name in ("text", "group", "time", "label")}
    table = pd.DataFrame({name: rng.integers(size, size=rows) for name, size in sizes.items()})
    return table.assign(id=range(rows)).astype("str")


def split(table, data):
    names, share = split_rows(table, drawn := draw_lots(table, data), data)
    if data.split.time:
        return with_latest_validating(names, table["time"].astype(int).to_numpy(), share)
    return with_validation(names, drawn, table["label"].to_numpy(), share)


@seeded
@given(tables(), st.sampled_from(["id", "text", "group", "time"]), st.floats(0.3, 0.9))
def test_a_split_parts_no_group_and_survives_appended_rows(table, key, share):
    by = SplitParams(**{key: key} if key in ("group", "time") else {}, test=0.3)
    data = DataParams(id="id" if key == "id" else None, columns={"text": "text"}, split=by)
    old = table[: int(share * len(table))]
    if key == "time":
        by.test_from = first_test_time(old["time"], data)
        assume(by.test_from)
    before, after = split(old, data), split(table, data)
    assert ((before == "test") == (after[: len(old)] == "test")).all()
    assert pd.Series(after).groupby(table[key]).nunique().max() == 1
    assert (split(table[::-1], data)[::-1] == after).all()
    if key == "time":
        order = pd.Series(after).map({"train": 0, "valid": 1, "test": 2})
        assert order[table["time"].astype(int).sort_values().index].is_monotonic_increasing


@seeded
@given(st.lists(st.floats() | st.integers(-(10**12), 10**12).map(float), min_size=1))
def test_a_typed_column_is_spelt_as_its_cells_are(values):
    assert as_text(pd.DataFrame({"x": values}))["x"].tolist() == [*map(spell, values)]
