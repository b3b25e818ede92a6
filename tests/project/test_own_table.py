"""What `init` infers from a table, and the labels, inputs and splits that follow."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import samebits
from samebits import UserError
from samebits.data.times import Clock
from samebits.tasks.multilabel import label_set
from tests.datasets import get_inputs, get_targets, load_dataset
from tests.tables import SMALL

ROW_COUNT = 120
LABELS = ["bug", "docs", "perf", "ui"]
FLAGS = np.random.default_rng(0).integers(2, size=(ROW_COUNT, len(LABELS)))
FLAGS[~FLAGS.any(axis=1), 0] = 1
LABEL_LISTS = [np.array(LABELS)[row == 1].tolist() for row in FLAGS]


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_table(path="t.csv", row_count=ROW_COUNT, **columns):
    rng = np.random.default_rng(1)
    defaults = {"x": rng.normal(size=row_count).round(4), "y": rng.choice(["a", "b"], row_count)}
    table = pd.DataFrame(defaults | columns)
    table.to_csv(path, index=False)
    return table


def repeat_values(*values):
    return np.resize(np.array(values, dtype=object), ROW_COUNT)


@pytest.mark.parametrize(
    "cells",
    [
        [json.dumps(row.tolist()) for row in FLAGS],
        [str(row.astype(float)) for row in FLAGS],
        [str((row == 1).tolist()) for row in FLAGS],
        [" ".join(map(str, row)) for row in FLAGS],
        [str(np.flatnonzero(row).tolist()) for row in FLAGS],
        [str(dict(zip(LABELS, row.tolist(), strict=True))) for row in FLAGS],
        [str(np.array(labels)) for labels in LABEL_LISTS],
        [f"[{', '.join(labels)}]" for labels in LABEL_LISTS],
        *(
            [separator.join(labels) for labels in LABEL_LISTS]
            for separator in ("|", ", ", " ", "#")
        ),
        [f"<{'><'.join(labels)}>" for labels in LABEL_LISTS],
        [json.dumps({"choices": labels}) if labels[1:] else labels[0] for labels in LABEL_LISTS],
        [json.dumps([{"id": 1, "name": name} for name in labels]) for labels in LABEL_LISTS],
    ],
)
def test_multi_label_layouts_give_the_same_label_sets(cells):
    write_table(y=cells)
    params, gathered = load_dataset("t.csv", "y", f"tasks.y.label_names={LABELS}")
    task = params.tasks["y"]
    label_sets = [label_set(cell, task.separator) for cell in get_targets(gathered, "y")]
    assert (task.kind, label_sets) == ("multilabel", [*map(set, LABEL_LISTS)])


def test_multi_hot_positions_are_labels_and_class_numbers_are_not_decimals():
    write_table(y=[str(row.tolist()) for row in FLAGS])
    assert load_dataset("t.csv", "y")[1].tasks[0].labels == [*"0123"]
    write_table(y=[",".join(map(str, np.flatnonzero(row))) for row in FLAGS])
    assert load_dataset("t.csv", "y")[1].tasks[0].labels == [*"0123"]


def test_each_target_is_a_task_and_never_an_input():
    write_table(**dict(zip(LABELS, FLAGS.T, strict=True)))
    params, _ = load_dataset("t.csv", "bug docs perf", "tasks.other={target: ui}")
    assert list(params.tasks) == ["bug", "docs", "perf", "other"]
    assert list(params.data.columns) == ["x", "y"]


@pytest.mark.parametrize(
    "cells",
    [
        [f"free text number {index}" for index in range(ROW_COUNT)],
        repeat_values("[0.1, 0.9]", "[0.7, 0.3]"),
        repeat_values('{"answer": "yes"}', '{"answer": "no"}'),
    ],
)
def test_a_target_of_no_known_kind_is_refused(cells):
    write_table(y=cells)
    with pytest.raises(UserError, match=r"neither labels nor a number|no set of labels"):
        load_dataset("t.csv", "y")


@pytest.mark.parametrize("marker", ["NA", "nan", "NULL", "\\N", "#N/A", ".", ".b"])
def test_missing_markers_among_numbers_are_unlabeled(marker):
    write_table(y=repeat_values(0.5, 7.25, marker, 3), z=repeat_values(marker, 0, 1))
    _, gathered = load_dataset("t.csv", "y z")
    assert [task.kind for task in gathered.tasks] == ["regress", "classify"]
    assert get_targets(gathered, "y")[:4] == ["0.5", "7.25", "", "3"]
    assert gathered.tasks[1].labels == ["0", "1"]


@pytest.mark.parametrize(
    ("training", "test", "expected"),
    [
        (["1.0", "0.0", "1"], ["1", "0"], ["0", "1"]),
        (["true", "false"], ["TRUE", "False"], ["False", "True"]),
        (["t", "f"], ["True", "False"], ["f", "t"]),
        (["1", "True", "0", "false"], ["1", "0"], ["False", "True"]),
        (["2.1", "2.10", "2.2"], ["2.10", "2.1"], ["2.1", "2.10", "2.2"]),
        (["007", "7"], ["7.0", "007"], ["007", "7"]),
        (["EU", "NA", "\\N"], ["NA", "EU"], ["EU", "NA"]),
        (["true", "false", "half-true"], ["True", "false"], ["false", "half-true", "true"]),
    ],
)
def test_a_label_has_one_spelling_in_all_files(training, test, expected):
    write_table(y=repeat_values(*training))
    write_table("test.csv", y=repeat_values(*test), x=np.arange(ROW_COUNT) / 7)
    _, gathered = load_dataset("t.csv", "y", test="test.csv")
    assert gathered.tasks[0].labels == expected
    assert set(get_targets(gathered, "y")) - {""} == set(expected)


@pytest.mark.parametrize(
    "template", ["${:,.2f}", "{:.2f} €", "{:.2f}%", "{:.2f} kg", "{:.2f} m²", "USD {:,.2f}"]
)
def test_numbers_that_share_a_unit_are_numbers(template):
    amounts = np.random.default_rng(2).uniform(-50, 5000, (2, ROW_COUNT)).round(2)
    write_table(x=[*map(template.format, amounts[0])], y=[*map(template.format, amounts[1])])
    params, gathered = load_dataset("t.csv", "y")
    assert (params.data.columns, params.tasks["y"].kind) == ({"x": "number"}, "regress")
    assert get_inputs(gathered)["x"].astype(float).tolist() == amounts[0].tolist()
    assert [*map(float, get_targets(gathered, "y"))] == amounts[1].tolist()


def test_accounting_formats():
    write_table(x=repeat_values("$1,250", "($30.50)", "$(4)", "-$7", "$ -"))
    assert get_inputs(load_dataset("t.csv", "y")[1])["x"][:5].tolist() == [
        *("1250", "-30.5", "-4", "-7", "0")
    ]


def test_different_units_are_refused():
    weights = [f"{index}.5 kg" for index in range(ROW_COUNT)]
    write_table(x=[*weights[:80], *(weight.replace("kg", "lb") for weight in weights[80:])])
    with pytest.raises(UserError, match=r"'80\.5 lb' in row 81, but its other rows are in 'kg'"):
        load_dataset("t.csv", "y")
    write_table(x=weights)
    write_table("test.csv", x=[weight.replace("kg", "lb") for weight in weights])
    with pytest.raises(UserError, match="its training rows are in 'kg'"):
        load_dataset("t.csv", "y", test="test.csv")


def test_text_cells_of_a_workbook_follow_its_decimal_comma():
    rows = [["price", "count", "y"]]
    rows += [[f"{index},75", f"{index + 1}.250", "ab"[index % 2]] for index in range(30)]
    rows[1][:2] = [1.125, 496]
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save("t.xlsx")
    inputs = get_inputs(load_dataset("t.xlsx", "y")[1])
    assert inputs[:2].to_numpy().tolist() == [["1.125", "496"], ["1.75", "2250"]]


def test_typed_numbers_ignore_the_decimal_mark_of_text_files():
    write_table(x=repeat_values(1.125, 2.5)).to_parquet("t.parquet")
    gathered = load_dataset("t.parquet", "y", "data.decimal=,")[1]
    assert get_inputs(gathered)["x"][:2].tolist() == ["1.125", "2.5"]


def test_an_unused_binary_column_and_a_legacy_encoding():
    table = write_table(town=repeat_values("Besançon", "Orléans", "Sète"))
    table.assign(photo=[bytes([255, index]) for index in range(ROW_COUNT)]).to_parquet("t.parquet")
    table.to_csv("t.csv", index=False, encoding="cp1252")
    from_parquet, (params, from_csv) = load_dataset("t.parquet", "y")[1], load_dataset("t.csv", "y")
    assert params.data.encoding == "cp1252"
    assert get_inputs(from_parquet).equals(get_inputs(from_csv))


@pytest.mark.parametrize(
    ("name", "span"), [("Unnamed: 0.1", 10**6), ("X", 10**6), ("index", 10**6), ("position", 300)]
)
def test_row_indices_are_not_inputs(name, span):
    indices = np.random.default_rng(3).choice(span, ROW_COUNT, replace=False)
    write_table(**{name: indices}, salary=np.random.default_rng(4).choice(10**5, ROW_COUNT))
    assert list(load_dataset("t.csv", "y")[0].data.columns) == ["x", "salary"]


@pytest.mark.parametrize("folds", [1, 3])
def test_repeated_rows_stay_in_one_split_and_fold(folds):
    table = pd.concat([write_table()] * 3, ignore_index=True)
    table.assign(id=table.index).to_csv("t.csv", index=False)
    (rows,) = load_dataset("t.csv", "y", f"folds={folds}")[1].tables
    for roles in rows.roles:
        assert {"train", "valid", "test"} <= set(roles)
        assert pd.Series(roles).groupby(table["x"]).nunique().max() == 1


@pytest.mark.parametrize("has_id", [False, True])
def test_rows_that_coincide_by_chance_are_split_individually(has_id):
    rng = np.random.default_rng(5)
    columns = {"x": rng.choice([*"pq"], 600), "z": rng.choice([*"rs"], 600)}
    table = write_table(row_count=600, **columns, **({"id": range(600)} if has_id else {}))
    (rows,) = load_dataset("t.csv", "y")[1].tables
    assert (pd.Series(rows.splits).groupby([table["x"], table["z"]]).nunique() == 3).all()


def test_a_model_reads_other_spellings_of_its_categories_and_labels(project):
    table = write_table(zone=repeat_values(1, 2, 3), flag=repeat_values(True, False), y=FLAGS[:, 0])
    columns = "data.columns={x: number, zone: category, flag: category}"
    project.run(
        *SMALL, columns, "data.id=null", "tasks={y: {target: y}}", table=table, until="train"
    )
    other = table.astype({"zone": float, "y": float}).astype(str)
    other["flag"] = other["flag"].str.upper()
    model = samebits.load(Path())
    assert model.predict(other).equals(model.predict(table))
    assert model.evaluate(other) == model.evaluate(table)


def test_serial_dates_and_a_rule_under_the_header():
    write_table(order_date=np.arange(ROW_COUNT) + 45292.5, mileage=np.arange(ROW_COUNT) + 45292.5)
    header, *lines = Path("t.csv").read_text().splitlines()
    Path("t.csv").write_text("\n".join([header, "--,-,,-", *lines]))
    params, gathered = load_dataset("t.csv", "y")
    assert params.data.columns == {"x": "number", "order_date": "date", "mileage": "number"}
    cells = get_inputs(gathered)["order_date"]
    assert Clock.of_dates(cells, None).read(cells)[0] == np.datetime64("2024-01-01T12:00")


def test_epoch_milliseconds_are_dates():
    dates = pd.date_range("2024-01-01", periods=ROW_COUNT)
    write_table(created_at=dates.as_unit("ms").astype("int64")).to_json("t.json")
    params, gathered = load_dataset("t.json", "y")
    cells = get_inputs(gathered)["created_at"]
    assert params.data.columns["created_at"] == "date"
    assert (Clock.of_dates(cells, None).read(cells) == dates.to_numpy()).all()


@pytest.mark.parametrize("column", ["x", "y"])
def test_an_unknown_marker_among_numbers_is_refused(column):
    values = np.where(np.arange(ROW_COUNT) % 3, np.arange(ROW_COUNT) / 8, "k.A.")
    write_table(**{column: values}, z=np.arange(ROW_COUNT) % 7 / 2)
    with pytest.raises(UserError, match=r"holds 'k\.A\.'.*data\.missing"):
        load_dataset("t.csv", "y")


def test_an_index_with_repeats_is_no_input():
    write_table(index=np.arange(ROW_COUNT) % 40)
    assert list(load_dataset("t.csv", "y")[0].data.columns) == ["x"]


def test_a_row_per_label_is_refused_unless_the_kind_is_stated():
    rows = [
        (f"issue number {i}", label) for i, labels in enumerate(LABEL_LISTS) for label in labels
    ]
    pd.DataFrame(rows, columns=["text", "y"]).to_csv("t.csv", index=False)
    with pytest.raises(UserError, match="repeat a text with another 'y'"):
        load_dataset("t.csv", "y")
    assert load_dataset("t.csv", "y", "tasks.y.kind=classify")[1].tasks[0].labels == LABELS


def test_a_test_file_may_separate_its_labels_differently():
    write_table(y=[*map(", ".join, LABEL_LISTS)])
    write_table("test.csv", y=[*map("|".join, LABEL_LISTS)], x=np.arange(ROW_COUNT) / 7)
    _, gathered = load_dataset("t.csv", "y", test="test.csv")
    assert gathered.tasks[0].labels_in(gathered.tables[0].targets["y"]) == set(LABELS)


def test_texts_that_differ_in_case_and_spacing_stay_in_one_split():
    texts = [f"report number {index}" for index in range(ROW_COUNT)]
    variants = [f" {text.upper().replace(' ', '  ')}" for text in texts]
    write_table(row_count=2 * ROW_COUNT, x=texts + variants)
    splits = load_dataset("t.csv", "y")[1].tables[0].splits
    assert (splits[:ROW_COUNT] == splits[ROW_COUNT:]).all()
