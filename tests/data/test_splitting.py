import numpy as np
import pandas as pd
import pytest

from samebits import UserError
from samebits.tasks.fitting import gather
from tests.tiny import tickets


@pytest.fixture
def split(project):
    def splits(table, *overrides):
        params = project.configure(*overrides, table=table)
        (rows,) = gather(params.data, params.tasks, {}).tables
        return pd.Series(rows.splits, index=rows.targets.index)

    return splits


def test_validation_rows_are_stratified_and_spare_a_lone_class(split):
    table = tickets(1000).assign(topic=["a"] * 700 + ["b"] * 250 + ["c"] * 49 + ["lone"])
    names = split(table, "data.split.test=0").to_numpy()
    counts = table["topic"][names == "valid"].value_counts().to_dict()
    assert counts == {"a": 70, "b": 25, "c": 5}


def test_only_the_split_seed_moves_rows(split):
    table = tickets(1000).drop_duplicates(["subject", "body"])  # A repeat follows the first.
    first = split(table)
    assert first.value_counts(normalize=True).round(1).to_dict() == {
        "train": 0.8,
        "valid": 0.1,
        "test": 0.1,
    }
    assert first.equals(split(table, "seed=1"))
    assert first.equals(split(table[::-1])[first.index])
    assert not first.equals(split(table, "data.split_seed=1"))


@pytest.mark.parametrize("key", ["data.id=id", "data.id=null", "data.split.group=subject"])
def test_appending_rows_leaves_the_test_set_alone(split, key):
    table = tickets(600)
    before, after = split(table[:400], key) == "test", split(table, key) == "test"
    assert before.any()
    assert before.equals(after[:400])


def test_groups_and_repeated_rows_stay_together(split):
    table = tickets(600).assign(customer=np.arange(600) % 70)
    by_group = split(table, "data.split.group=customer")
    assert by_group.nunique() == 3
    assert by_group.groupby(table["customer"].to_numpy()).nunique().max() == 1
    twice = split(pd.concat([table, table]), "data.id=null").to_numpy()
    assert (twice[:600] == twice[600:]).all()


@pytest.mark.parametrize("as_dates", [False, True])
def test_the_latest_rows_are_held_out(split, as_dates):
    days = np.random.default_rng(0).permutation(300) // 3
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D") if as_dates else days
    names = split(tickets(300).assign(when=times), "data.split.time=when").to_numpy()
    spans = pd.Series(days).groupby(names).agg(["min", "max"])
    assert spans.loc[["train", "valid", "test"]].to_numpy().tolist() == [
        [0, 79],
        [80, 89],
        [90, 99],
    ]


def test_a_column_names_the_splits(split):
    table = tickets(100).assign(part=["Train"] * 80 + ["dev"] * 5 + ["test"] * 15)
    assert (
        split(table, "data.split.column=part").tolist()
        == ["train"] * 80 + ["valid"] * 5 + ["test"] * 15
    )


def test_files_name_the_splits_and_a_test_file_needs_no_labels(split):
    tickets(10).to_csv("valid.csv")
    tickets(5).drop(columns="topic").to_csv("test.csv")
    names = split(tickets(20), "data.id=null", "data.valid=valid.csv", "data.test=test.csv")
    assert names.tolist() == ["train"] * 20 + ["valid"] * 10 + ["test"] * 5
    assert names.index[[0, 20, 34]].tolist() == ["1", "valid-1", "test-5"]


@pytest.mark.parametrize(
    ("change", "overrides", "message"),
    [
        ({}, ["data.columns.boddy=text"], "data.columns needs the column 'boddy'.*mean 'body'"),
        ({}, ["tasks.topic.target=topik"], "tasks.topic.target needs.*mean 'topic'"),
        ({}, ["data.train=absent.csv"], "no file absent.csv"),
        ({"id": "7"}, [], "duplicate ids: '7'"),
        ({"id": ""}, [], "no id in row 1"),
        ({"topic": "billing"}, [], r"only one class \('billing'\)"),
        ({"topic": ""}, [], "no class"),
        ({}, ["data.replace={topik: {a: b}}"], "data.replace needs the column 'topik'"),
        ({}, ["tasks.topic.kind=regress"], "not a finite number"),
        ({"topic": "inf"}, ["tasks.topic.kind=regress"], "'inf'.*not a finite number"),
        ({}, ["tasks.topic.kind=clasify"], "Did you mean 'classify'"),
        ({}, ["tasks.topic.monitor=rmse"], "no metric 'rmse'"),
        ({"part": "holdout"}, ["data.split.column=part"], "holds 'holdout'"),
        ({"part": "test"}, ["data.split.column=part"], "no training rows"),
        (
            {"when": "01/02/2024"},
            ["data.split.time=when"],
            "'01/02/2024', and its rows do not settle",
        ),
        ({"who": ""}, ["data.split.group=who"], "blank in row 1"),
    ],
)
def test_mistakes_are_named(split, change, overrides, message):
    with pytest.raises(UserError, match=message):
        split(tickets().assign(**change), *overrides)
