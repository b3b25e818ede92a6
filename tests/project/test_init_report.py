import logging
from pathlib import Path

import pytest

from samebits.cli import parser
from samebits.config.params import validate
from samebits.project.init import _report


def get_report(caplog, **data):
    data = {"train": "orders.csv", "columns": {"amount": "number"}} | data
    params = validate({"data": data, "model": {"name": None}, "tasks": {"y": {"target": "y"}}})
    with caplog.at_level(logging.INFO, "samebits"):
        _report(params, ["amount", "y"], Path())
    return caplog.text


def test_target_option_can_be_repeated():
    assert parser().parse_args(["init", "--target", "a", "--target", "b"]).targets == ["a", "b"]


@pytest.mark.parametrize(("encoding", "is_reported"), [("cp1252", True), ("UTF8", False)])
def test_report_names_encoding_other_than_utf8(caplog, encoding, is_reported):
    assert (f"encoding: {encoding}" in get_report(caplog, encoding=encoding)) == is_reported


def test_report_names_related_tables_that_no_link_reaches(caplog):
    tables = {name: {"file": f"{name}.csv", "key": "id"} for name in ("users", "shops", "towns")}
    tables["users"]["links"] = {"town": "towns"}
    report = get_report(caplog, related={"links": {"user": "users"}, "tables": tables})
    assert "unlinked: shops: not used" in report
