import numpy as np
import pytest

from samebits.data.literals import normalize_literal, parse_literal, parse_unquoted_list
from samebits.data.scalars import is_missing_marker, normalize_scalar


@pytest.mark.parametrize(
    "cell",
    [
        '["it\'s", "b c"]',
        repr(["it's", "b c"]),
        repr(("it's", "b c")),
        str(np.array(["it's", "b c"])),
        repr(np.array(["it's", "b c"])),
        repr(np.array(["it's", "b c"], dtype=object)),
        repr(list(np.array(["it's", "b c"]))),
        "[\"it's\"\n 'b c']",
        'c("it\'s", "b c")',
    ],
)
def test_parse_literal_reads_strings_in_every_notation(cell):
    assert parse_literal(cell) == ["it's", "b c"]


@pytest.mark.parametrize(
    "cell", ["[1, 0]", "[1.0, 0.0]", "[1 0]", "[1. 0.]", "[np.int64(1), np.float32(0.0)]", "{1,0}"]
)
def test_parse_literal_reads_integers_in_every_notation(cell):
    assert parse_literal(cell) == ["1", "0"]


@pytest.mark.parametrize(
    "cell", ["[deleted]", "(1,234)", "[1] and [2]", "[", "[" * 5000 + "]" * 5000]
)
def test_parse_literal_rejects_other_text(cell):
    assert parse_literal(cell) is None


def test_normalize_literal_ignores_key_order_and_null_fields():
    from_python = "[{'b': array([1, 2]), 'a': True, 'c': None}]"
    assert normalize_literal(from_python) == normalize_literal('[{"a": true, "b": [1, 2]}]')


@pytest.mark.parametrize("cell", ["[a, b c]", '{a,"b c"}'])
def test_parse_unquoted_list_reads_spark_and_postgresql(cell):
    assert parse_unquoted_list(cell) == ["a", "b c"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        *[("3.0", "3"), ("-3.00", "-3"), ("1e+05", "100000"), ("TRUE", "True"), ("\\N", "")],
        *[(value, value) for value in ("007", "1.10", "1e3", "NA", "None", "2.5e+00")],
    ],
)
def test_normalize_scalar(value, expected):
    assert normalize_scalar(value) == expected


def test_is_missing_marker_knows_each_program():
    assert all(
        map(is_missing_marker, ["NA", "<NA>", "nan", "NULL", "\\N", "#N/A", ".", ".a", ".Z"])
    )
    assert not any(map(is_missing_marker, ["0", ".5", "no", "n"]))
