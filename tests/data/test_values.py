import numpy as np
import pandas as pd
import pytest

from samebits import UserError
from samebits.data.numbers import NumberReader, plain_numbers
from samebits.data.times import read_times


def column(cells, separator=","):
    series = pd.Series(cells, name="x", dtype="str")
    series.attrs["separator"] = separator
    return series


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-0.25", ""],
        ["1234,5", "-0,25", ""],
        ["1.234,5", "\u22120,25", ""],
        ["1,234.5", " -0.25 ", ""],
        ["1\u00a0234,5", "-0,25", ""],
        ["1'234.5", "-0.25", ""],
    ],
)
def test_spellings_of_numbers(cells):
    assert plain_numbers(column(cells), None).tolist() == ["1234.5", "-0.25", ""]


def test_a_mark_that_could_be_either_is_not_guessed():
    for cells, separator in ((["1,234", "7"], ","), (["1.234", "7"], ";")):
        with pytest.raises(UserError, match=r"1.234.*data\.decimal"):
            plain_numbers(column(cells, separator), None)
    read = [plain_numbers(column(["1,234", "7"]), mark)[0] for mark in ".,"]
    assert read == ["1234", "1.234"]
    assert plain_numbers(column(["1.234", "1e-3"]), None).tolist() == ["1.234", "1e-3"]
    with pytest.raises(UserError, match="holds '2,5'"):
        plain_numbers(column(["1.5", "2,5"]), None)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%Y %H:%M",
        "%d %b %Y %H:%M",
        "%B %d, %Y %H:%M",
        "%Y/%m/%d %H:%M",
        "%d-%b-%Y %H:%M",
        "%Y-%m-%dT%H:%M:%SZ",
    ],
)
def test_spellings_of_dates(form):
    times = pd.to_datetime(["2024-02-01 09:30", "2023-12-31 17:00", "2024-01-02 00:00"])
    assert (read_times(column(times.strftime(form)), None, None) == times.to_numpy()).all()


@pytest.mark.parametrize(
    "cells", [["01/02/2024", "03/04/2024"], ["13/02/2024", "02/13/2024"], ["01/02/24"], ["09:30"]]
)
def test_dates_that_could_be_two_are_not_guessed(cells):
    with pytest.raises(UserError, match=r"data\.date_format"):
        read_times(column(cells), None, None)


def test_a_format_settles_it():
    assert read_times(column(["01/02/24"]), None, "%d/%m/%y")[0] == np.datetime64("2024-02-01")


def test_a_file_keeps_its_decimal_mark_from_block_to_block():
    reader = NumberReader("a.csv")
    blocks = [["7"], ["1,5", " n/a"], ["1.234"]]
    assert [reader.read(column(own)).tolist() for own in blocks] == [["7"], ["1.5", ""], ["1234"]]
    (reader := NumberReader("a.csv")).read(column(["1.234"]))
    with pytest.raises(UserError, match="its decimal mark is"):
        reader.read(column(["1,5"]))
