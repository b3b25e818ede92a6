import numpy as np
import pandas as pd
import pytest

from samebits.data.cells import as_text
from samebits.project.guess_links import guess_related

NUMBERS = np.random.default_rng(0).integers(50, size=200)


def guess_links(column, table="users", key="Id", values=NUMBERS):
    tables = {table: as_text(pd.DataFrame({key: range(50), "size": NUMBERS[:50]}))}
    return guess_related(as_text(pd.DataFrame({column: values})), None, tables, None)["links"]


@pytest.mark.parametrize(
    ("column", "table", "key"),
    [
        ("OwnerUserId", "users", "Id"),
        ("LastEditorUserID", "Users", "Id"),
        ("author_user_id", "users", "user_id"),
        ("OWNERUSERID", "users", "id"),
        ("fk_customer", "customers", "id"),
        ("id_customer", "dim_customer", "id"),
        ("customer_fk", "customers", "id"),
        ("billing_address_id", "addresses", "id"),
        ("main_product_category_id", "product_categories", "id"),
        ("referring_customer_id", "crm_export", "customer_id"),
        ("contact_person_id", "people", "id"),
    ],
)
def test_guess_related_links_names_with_a_role(column, table, key):
    assert guess_links(column, table, key) == {column: table}


@pytest.mark.parametrize(
    "column",
    ["user_count", "num_users", "is_user", "user_group_id", "session_id", "age", "id_", "7"],
)
def test_guess_related_does_not_link_numbers_by_chance(column):
    assert guess_links(column) == {}


def test_guess_related_needs_most_keys_of_a_name_with_a_role():
    assert guess_links("external_user_id", values=NUMBERS + 45) == {}


def test_guess_related_links_parents_and_the_target_table():
    posts = as_text(pd.DataFrame({"Id": range(50)}))
    comments = pd.DataFrame(
        {"Id": range(1, 201), "PostId": NUMBERS, "ParentId": np.arange(200) // 2}
    )
    section = guess_related(posts, "Id", {"comments": as_text(comments)}, None, target_name="posts")
    assert section["tables"]["comments"]["links"] == {"ParentId": "comments", "PostId": "target"}


def test_guess_related_lowers_a_depth_that_has_too_many_routes():
    roles = as_text(pd.DataFrame({f"{role}_user_id": NUMBERS for role in "abcde"}))
    tables = {"users": as_text(pd.DataFrame({"id": range(50)})), "messages": roles}
    assert guess_related(roles, None, tables, None)["depth"] == 2


@pytest.mark.parametrize(("hour", "expected_lag"), [("", None), (" 09:30", 1)])
def test_guess_related_lags_dates_that_lack_the_hour_of_the_target_rows(hour, expected_lag):
    rows = as_text(pd.DataFrame({"user_id": NUMBERS, "asked": f"2024-03-01{hour}"}))
    users = pd.DataFrame({"id": range(50), "joined": pd.date_range("2024-02-01", periods=50)})
    section = guess_related(rows, None, {"users": as_text(users)}, None, target_times=rows["asked"])
    assert section["tables"]["users"].get("lag") == expected_lag


def test_a_saved_index_is_no_key_and_a_tables_own_key_is_no_link():
    numbers = [str(number) for number in range(40)]
    tables = {
        "results": pd.DataFrame({"Unnamed: 0": numbers[::-1], "resultId": numbers}),
        "team_results": pd.DataFrame({"teamResultsId": numbers}),
    }
    related = guess_related(pd.DataFrame({"resultId": numbers}), None, tables, None)
    assert related["tables"]["results"]["key"] == "resultId"
    assert related["tables"]["team_results"]["links"] == {}
