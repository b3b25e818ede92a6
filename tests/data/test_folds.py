"""Which rows each fold trains on, validates on and is scored on."""

import numpy as np
import pandas as pd
import pytest

from samebits.data.folds import folds_in_time
from samebits.errors import UserError
from samebits.tasks.fitting import gather
from tests.tiny import RELATIONS, pairs, tickets


@pytest.fixture
def divide(project):
    def rows(*overrides, table=None, folds=5):
        params = project.configure(*overrides, table=table)
        return gather(params.data, params.tasks, {}, folds).tables[0]

    return rows


def test_each_row_is_scored_once_by_a_model_that_it_did_not_train_or_choose(divide):
    rows, lone = divide(), divide(folds=1)
    roles, is_test = np.array(rows.roles), lone.splits == "test"
    assert ((roles == "test") == is_test).all()
    assert ((roles == "oof").sum(axis=0) == ~is_test).all()
    assert ((roles == "valid").sum(axis=1) >= 9).all()
    counts = pd.crosstab(rows.targets["topic"], rows.about["fold"]).drop(columns=0)
    assert np.ptp(counts.to_numpy(), axis=1).max() <= 1
    assert np.ptp(counts.sum()) <= 1


def test_folds_follow_the_split_seed_and_not_the_order_of_rows(divide):
    folds = divide().about["fold"]
    assert divide("seed=1", table=tickets()[::-1]).about["fold"][::-1].equals(folds)
    assert not divide("data.split_seed=1").about["fold"].equals(folds)


def test_groups_stay_whole_and_strata_even(divide):
    table = tickets(600).assign(user=np.random.default_rng(0).geometric(0.03, 600))
    rows = divide("data.split.group=user", "data.split.test=0", table=table)
    for roles in rows.roles:
        assert (pd.Series(roles).groupby(table["user"]).nunique() == 1).all()
    assert (
        np.abs(pd.crosstab(table["topic"], rows.about["fold"].to_numpy()) - 40).max(axis=None) <= 3
    )


@pytest.mark.parametrize("more", [[], ["data.split.group=text"], ["data.id=null"]])
def test_the_pairs_of_one_sentence_stay_together(divide, more):
    for roles in divide(*RELATIONS, *more, table=pairs()).roles:
        assert (roles[::2] == roles[1::2]).all()


@pytest.mark.parametrize("given", [(), ("data.valid=later.csv",)])
def test_timed_folds_chain_forward(divide, given):
    tickets(9).assign(id=range(500, 509)).to_csv("later.csv", index=False)
    rows, stages = divide("data.split.time=id", *given), ["train", "valid", "oof", "unused", "test"]
    by_time = np.argsort(tickets()["id"])
    for roles in rows.roles:
        order = [stages.index(role) for role in roles[by_time]]
        assert order == sorted(order)
        assert {0, 1, 2, 4} <= set(order)
        assert set(roles[120:]) <= {"unused"}
    folds = rows.about["fold"].iloc[by_time][:108]
    assert folds.is_monotonic_increasing
    assert folds.value_counts().max() - folds.value_counts().min() <= 1
    assert folds.iloc[0] == 0
    assert folds_in_time(np.array([1] * 50 + [2, 3]), 2).tolist() == [0] * 50 + [1, 2]


def test_too_few_groups_are_refused(divide):
    with pytest.raises(UserError, match="too few for 5 folds"):
        divide("data.split={group: urgent, test: 0}")


@pytest.mark.parametrize("folds", [1, 3])
@pytest.mark.parametrize("link", ["id", "origin", "group", "content"])
def test_a_variant_trains_only_where_its_original_does(divide, link, folds):
    table = tickets().assign(user=lambda rows: "u" + rows["id"], body=lambda rows: rows["id"])
    extra = table.assign(body="rare", subject=table["id"], made_from=table["id"])
    extra, settings = {
        "id": (extra, []),
        "origin": (extra.assign(id="1"), ["data.extra.origin=made_from"]),
        "group": (extra.drop(columns="id"), ["data.split.group=user"]),
        "content": (table.assign(id="new"), ["data.extra.variants=false"]),
    }[link]
    extra[::-1].to_csv("extra.csv", index=False)
    rows = divide("data.extra.files=[extra.csv]", *settings, table=table, folds=folds)
    plain = divide(*settings, table=table, folds=folds)
    for roles, without in zip(rows.roles, plain.roles, strict=True):
        assert (roles[:120] == without).all()
        assert (roles[:119:-1] == np.where(without == "train", "train", "unused")).all()


@pytest.mark.parametrize("ids", ["fresh", tickets()["id"].to_numpy()[::-1]])
def test_extra_rows_that_name_no_original_are_refused_unless_called_new(divide, ids):
    tickets().assign(id=ids, body="rare").to_csv("extra.csv", index=False)
    with pytest.raises(UserError, match="name no original row"):
        divide("data.extra.files=[extra.csv]")
    rows = divide("data.extra={files: [extra.csv], variants: false}")
    assert (rows.roles[0][120:] == "train").all()
