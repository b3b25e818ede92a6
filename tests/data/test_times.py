import json
import time
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from samebits.data.times import Clock, is_date_column, read_times
from samebits.errors import UserError

SECONDS = np.random.default_rng(0).integers(0, 4 * 365 * 86_400, 200)
TIMES = pd.Timestamp("2019-01-01") + pd.to_timedelta(SECONDS, unit="s")


def build_column(cells):
    return pd.Series(list(cells), dtype="str", name="when")


def fit_and_restore(cells, date_format=None):
    clock = Clock.of_dates(build_column(cells), date_format)
    return Clock(**json.loads(json.dumps(asdict(clock))))


def read_cell(clock, cell):
    return clock.read(build_column([cell]))[0]


@pytest.mark.parametrize(
    ("date_format", "unit", "offset_minutes"),
    [
        ("%Y-%m-%d %H:%M:%S EDT", "s", -240),
        ("%Y-%m-%d %H:%M:%S UTC", "s", 0),
        ("%Y-%m-%d %H:%M:%S +0100 CET", "s", 60),
        ("%Y-%m-%dT%H:%M:%S.000+05:30[Asia/Kolkata]", "s", 330),
        ("%d.%m.%Y %H:%M CEST", "m", 120),
        ("%m/%d/%Y %I:%M:%S %p", "s", 0),
        ("%-m/%-d/%y, %-I:%M\u202f%p", "m", 0),
        ("%m/%d/%y", "D", 0),
        ("%d/%m/%y %H:%M", "m", 0),
        ("%d.%m.%y", "D", 0),
        ("%-d.%-m.%y", "D", 0),
        ("%d-%b-%y", "D", 0),
        ("%d-%^b-%y %I.%M.%S.000000 %p", "s", 0),
        ("%a %b %d %H:%M:%S +0000 %Y", "s", 0),
        ("%a %b %e %H:%M:%S PDT %Y", "s", -420),
        ("%a, %d %b %Y %H:%M:%S -0700 (PDT)", "s", -420),
        ("%a %b %d %Y %H:%M:%S GMT+0100 (Central European Standard Time)", "s", 60),
        ("[%d/%b/%Y:%H:%M:%S -0330]", "s", -210),
        ("%A, %B %-dth, %Y at %-I%p", "h", 0),
        ("%H:%M, %-d %B %Y (UTC)", "m", 0),
        ("%d/%m/%Y %Hh%M", "m", 0),
        ("%d/%m/%Y %H%M", "m", 0),
        ("%Y-%m-%d-%H:%M", "m", 0),
        ("%Y-%m", "M", 0),
        ("%m/%Y", "M", 0),
        ("%b %Y", "M", 0),
        ("%b-%y", "M", 0),
        ("%d%^b%Y", "D", 0),
        ("%d%b%Y %H:%M:%S", "s", 0),
        ("%d%^b%y:%H:%M:%S", "s", 0),
    ],
)
def test_a_column_and_its_lone_cells_are_read_alike(date_format, unit, offset_minutes):
    cells = build_column(moment.strftime(date_format) for moment in TIMES.to_pydatetime())
    expected = TIMES.to_numpy().astype(f"M8[{unit}]") - np.timedelta64(offset_minutes, "m")
    clock = fit_and_restore(cells)
    assert is_date_column(cells, None)
    assert (clock.read(cells) == expected).all()
    assert [read_cell(clock, cell) for cell in cells[:10]] == list(expected[:10])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["01/02/19", "03/04/19"], "the day or the month"),
        (["13/02/19", "02/13/19"], "the day or the month"),
        (["21-04-29", "21-05-03", "22-01-17"], "the year comes first or last"),
        (["19-01-01", "20-02-01", "21-03-01"], "the year comes first or last"),
        (["19-Feb-28", "19-Mar-02"], "the year comes first or last"),
        (["Jan-21", "Feb-21"], "a year or a day"),
        (["2021-01-05 10:00 IST"], "India, Irish or Israel"),
        (["2021-01-05 10:00 CST"], "Central or China"),
        (["2021-01-05 10:00 XYZ"], "not a known abbreviation"),
        ([f"{day}/01/21" for day in range(13, 33)], "'32/01/21' in row 20"),
        (["2021-02-28 25:00"], "in row 1"),
    ],
)
def test_unsettled_dates_are_detected_and_refused_with_the_cause(cells, expected):
    assert is_date_column(build_column(cells), None)
    with pytest.raises(UserError, match=expected):
        read_times(build_column(cells), None, None)


@pytest.mark.parametrize(
    ("training_cells", "cell", "expected"),
    [
        (["04/29/21"], "01/02/03", "2003-01-02"),
        (["98-04-29", "99-12-03"], "01-02-03", "2001-02-03"),
        (["Jan-85", "Mar-02"], "Feb-03", "2003-02-01"),
        (["03/15/45", "03/15/72", "03/15/04"], "01/02/55", "1955-01-02"),
        (["03/15/25", "03/15/40"], "01/02/55", "2055-01-02"),
        (["2021-07-05 10:00 CDT"], "2021-01-05 10:00 CST", "2021-01-05T16:00"),
    ],
)
def test_the_saved_clock_settles_a_lone_cell(training_cells, cell, expected):
    assert read_cell(fit_and_restore(training_cells), cell) == np.datetime64(expected)


def test_a_cell_that_contradicts_the_training_rows_is_refused():
    with pytest.raises(UserError, match="'29/04/21', and its rows disagree"):
        fit_and_restore(["04/29/21"]).read(build_column(["01/02/21", "29/04/21"]))


def test_distant_years_are_read_beside_nanoseconds():
    cells = ["9999-12-31", "0001-01-01", "2021-01-02T10:00:00.123456789", "31DEC9999", "20210102"]
    expected = [
        "9999-12-31",
        "0001-01-01",
        "2021-01-02T10:00:00.123456",
        "9999-12-31",
        "2021-01-02",
    ]
    assert (read_times(build_column(cells), None, None) == np.array(expected, "M8[us]")).all()


def test_date_format_leaves_columns_of_other_forms_readable():
    assert read_cell(fit_and_restore(["28-Feb-19"], "%d/%m/%y"), "01-Mar-20") == np.datetime64(
        "2020-03-01"
    )
    clock = fit_and_restore(["01/02/21"], "%d/%m/%y")
    assert read_cell(clock, "2021-03-04") == np.datetime64("2021-03-04")
    with pytest.raises(UserError, match="04/29/21"):
        read_cell(clock, "04/29/21")
    assert is_date_column(build_column(["20210304"]), "%Y%m%d")


def test_a_literal_zone_in_date_format_gives_local_times():
    times = read_times(build_column(["2021-01-05 10:00 IST"]), None, "%Y-%m-%d %H:%M IST")
    assert times[0] == np.datetime64("2021-01-05T10:00")


def test_blank_and_empty_columns_are_read():
    assert np.isnat(Clock().read(build_column(["", "NA"]), blanks=True)).all()
    assert not len(fit_and_restore([]).read(build_column([])))


def test_the_machine_zone_is_ignored(monkeypatch):
    cells = build_column(["2021-01-05 10:00", "2021-01-05 10:00 EST"])
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST-10")
        time.tzset()
        times = read_times(cells, None, None)
    time.tzset()
    assert (times == np.array(["2021-01-05T10:00", "2021-01-05T15:00"], "M8[us]")).all()


@pytest.mark.parametrize(
    "cells",
    [
        ["1.2.10", "1.3.11", "2.1.12"],
        ["10-12", "1-5"],
        ["1/2", "3/1000"],
        ["2021", "20210102", "2021.1"],
        ["12-34-56", "40-47-84"],
        ["1234-05", "4410-11"],
        ["2009-10", "2010-11", "2011-12"],
        ["Jan 05", "Mar 30", "Dec 17"],
        ["may", "jun"],
        ["Marketing 2021", "Decor 2020"],
        ["We met on 5 May 2021", "5 May 2021 was a good day"],
        ["10:30", "11:45:00"],
    ],
)
def test_other_values_are_not_dates(cells):
    assert not any(is_date_column(build_column(x), None) for x in (cells, cells * 30))
