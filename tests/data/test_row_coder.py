import numpy as np
import pandas as pd
import pytest

from samebits.config.schema import DataParams
from samebits.data.cells import as_text
from samebits.data.fields import Tally
from samebits.data.tabular.coder import RowCoder
from samebits.data.vocabulary import FIRST, UNKNOWN

DISTRIBUTIONS = {
    "uniform": lambda rng, count: rng.uniform(0, 100, count),
    "offset": lambda rng, count: rng.uniform(500, 9000, count),
    "normal": lambda rng, count: rng.normal(0, 3, count),
    "lognormal": lambda rng, count: rng.lognormal(4, 1, count),
    "sparse": lambda rng, count: rng.exponential(50, count) * (rng.random(count) < 0.3),
}


def fit_coder(values, kind="number"):
    return RowCoder.fit({"x": kind}, as_text(pd.DataFrame({"x": values})), DataParams())


def describe_shift(coder, values):
    coder.encode(as_text(pd.DataFrame({"x": values})), tally := Tally())
    return coder.describe_shifts(tally).get("x")


@pytest.mark.parametrize(
    ("categories", "value", "expected"),
    [
        (["1", "3"], "3.0", "3"),
        (["1.0", "3.0"], "3", "3.0"),
        (["1", "1.0"], "1.0", "1.0"),
        (["false", "true"], "TRUE", "true"),
        (["007", "8"], "7", "007"),
        (["2134", "8"], "02134", "2134"),
        (["02134", "8"], "2134.0", "02134"),
        (["007", "07"], "7", None),
        (["", "False", "True"], "1.0", "True"),
        (["False", "True"], "f", "False"),
        (["0", "1"], "TRUE", "1"),
        (["f", "t"], "0", "f"),
        (["f", "m"], "False", None),
        (["0", "1", "2"], "True", None),
        (["1", "yes"], "True", None),
        (["", "?", "gas"], "NULL", ""),
        (["NA", "gas"], "", "NA"),
        (["", "NA"], "NA", "NA"),
        (["gas", "oil"], "NA", None),
    ],
)
def test_encode_matches_other_spellings_of_stored_categories(categories, value, expected):
    encoded = RowCoder([], {"x": categories}, {}).encode(pd.DataFrame({"x": [value]}), Tally())
    slot = UNKNOWN if expected is None else FIRST + categories.index(expected)
    assert encoded["categories"].item() == slot


def test_fit_merges_the_spellings_of_a_category():
    assert fit_coder(["1", "1.0", "2", " 2.0"] * 3, "category").categories == {"x": ["1", "2"]}


@pytest.mark.parametrize("draw", DISTRIBUTIONS.values(), ids=DISTRIBUTIONS)
def test_describe_shifts_reports_other_units_and_no_ordinary_rows(draw):
    rng = np.random.default_rng(0)
    coder = fit_coder(draw(rng, 500))
    for count in (1, 2, 5, 12, 30, 300) * 10:
        assert describe_shift(coder, draw(rng, count)) is None
    for factor in (1e-3, 0.01, 12, 1000):
        assert describe_shift(coder, draw(rng, 100) * factor), factor


def test_describe_shifts_reports_a_single_extreme_value():
    coder = fit_coder(np.linspace(500, 9000, 300))
    for value in (5, 60_000):
        assert describe_shift(coder, [value]).startswith("1 of 1 values are far outside")


def test_describe_shifts_accepts_later_dates_and_years():
    coder = fit_coder(pd.date_range("2024-01-01", "2024-06-30"), "date")
    assert describe_shift(coder, pd.date_range("2026-01-01", periods=50)) is None
    assert describe_shift(coder, pd.date_range("1970-01-01", periods=50)) == (
        "50 of 50 values are far outside the training range, 2024-01-01 to 2024-06-30"
    )
    assert describe_shift(fit_coder([2022, 2023, 2024] * 50), [2025] * 50) is None


def test_fit_drops_categories_that_are_one_to_one_with_a_key():
    indexes = np.arange(1200)
    keys = indexes % 40
    cards = np.where(indexes % 97 == 0, "cash", np.char.add("card", keys.astype(str)))
    columns = {"key": keys, "card": cards, "region": keys % 20, "branch": indexes % 200}
    types = dict.fromkeys(columns, "category")
    coder = RowCoder.fit(types, as_text(pd.DataFrame(columns)), DataParams(), ["key"])
    assert coder.dropped == {"card": "id-like"}
