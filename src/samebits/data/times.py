"""Read times as people write them. Where two readings fit, ask; never guess."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from samebits.data import date_order, time_zones
from samebits.data.date_fields import DateFields, Layout, has_date_layout, split_dates
from samebits.data.numbers import floats, number_pattern, plain_numbers, without_marks
from samebits.errors import UserError

DAY = 86_400  # seconds
NOT_A_TIME = np.datetime64("NaT", "us")
PROBE_CELL_COUNT = 20
MIN_DATE_SHARE = 0.9  # The other cells of a date column are then refused by name.
MIN_DISTINCT_DAYS = 20  # which tell dates like 5.3.21 from version numbers
YEAR_MONTH_YEARS = (1700, 2200)  # Beyond these, 1234-05 is a code and 3/1000 a fraction.

# A spreadsheet's day numbers for 1995 to 2050. Those of SAS and Stata for these years are lower.
# pandas' JSON has milliseconds since 1970.
SERIAL_DATE = r"(3[5-9]|4[0-9]|5[0-4])[0-9]{3}([.,][0-9]+)?|[12]?[0-9]{12}"
UNIX_EPOCH_SERIAL = 25_569
DATE_NAME = re.compile(r"(?i)(.*[_ .-])?(date|datum|fecha|day|datetime|timestamp|at)|date[_ .-].*")


@dataclass(frozen=True)
class Clock:
    """How a column writes its times. It is saved with a model, so that a lone 03/04/2025 is read
    as the training rows were."""

    is_numeric: bool = False
    decimal: str | None = None
    format: str | None = None
    day_first: bool | None = None  # None if no cell has said
    year_first: bool | None = None  # of 19-02-28 and 28-Feb-19; None if there are no such cells
    century_start: int | None = None  # the earliest year that two digits denote
    has_short_year_months: bool = False  # Jan-21 is January 2021
    is_north_american: bool = False  # CST is Central Standard Time

    @classmethod
    def fit(cls, cells: pd.Series, decimal: str | None, date_format: str | None) -> Self:
        text = without_marks(cells.drop_duplicates())
        numbers = f"{number_pattern('.')}|{number_pattern(',')}"
        if not date_format and text[text != ""].str.fullmatch(numbers).all():
            return cls(is_numeric=True, decimal=decimal)
        return cls.of_dates(text, date_format)

    @classmethod
    def of_dates(cls, cells: pd.Series, date_format: str | None) -> Self:
        """`date_format` is set for all columns, so one that it does not match is inferred."""
        text = cells.drop_duplicates().str.strip()
        if date_format and not np.isnat(_parse_with_format(text, date_format)).all():
            return cls(format=date_format)
        clock = cls()._infer_conventions(text, split_dates(text))
        return clock if clock != cls() else cls(format=date_format)

    def read(self, cells: pd.Series, blanks: bool = False) -> np.ndarray:
        """Return values that sort as the times do: numbers, or dates in UTC. With `blanks`, a
        cell may be empty, and gives NaN or NaT."""
        codes, distinct = pd.factorize(cells)
        text = without_marks(pd.Series(distinct, name=cells.name))
        text.attrs = cells.attrs
        if self.is_numeric:
            times = pd.to_numeric(plain_numbers(text, self.decimal), errors="coerce")
        else:
            times = pd.Series(self._parse_dates(text))
        if (unread := np.flatnonzero(times.isna() & ((text != "") | (not blanks)))).size:
            code = int(next((own for own in unread if not text[own].isdecimal()), unread[0]))
            # An input's cells come in blocks that do not count the file's rows.
            where = "" if blanks else f" in row {cells.index[codes == code][0] + 1}"
            raise UserError(
                f"The time column {cells.name!r} holds {distinct[code]!r}{where}. Write every time "
                "as a number, or as a date such as 2024-01-31, or spell out their form in "
                'data.date_format, such as "%d/%m/%y %H:%M".'
            )
        return times.to_numpy()[codes]

    def moments(self, cells: pd.Series, blanks: bool = False) -> np.ndarray:
        """As floats; for dates, in seconds."""
        times = self.read(cells, blanks)
        if self.is_numeric:
            return times.astype(np.float64)
        return (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")

    def _infer_conventions(self, text: pd.Series, fields: DateFields) -> Self:
        """Return a copy in which `text` settles the fields that are still unset."""
        year_first = self.year_first
        if year_first is None:
            year_first = date_order.infer_year_first(text, fields)
        clock = replace(
            self,
            year_first=year_first,
            day_first=date_order.infer_day_first(text, fields, year_first, self.day_first),
            has_short_year_months=self.has_short_year_months
            or date_order.infer_short_year_months(text, fields),
            is_north_american=self.is_north_american
            or not time_zones.NORTH_AMERICAN_ZONES.isdisjoint(fields.zones),
        )
        if clock.century_start is None:
            short_years = clock._order_fields(fields)[0][fields.has_short_year]
            clock = replace(clock, century_start=date_order.infer_century_start(short_years))
        return clock

    def _order_fields(self, fields: DateFields) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each cell's year as it is written, month and day."""
        year_first = date_order.has_movable_year(fields) & bool(self.year_first)
        month_first = date_order.is_numeric_layout(fields) & ~year_first & (not self.day_first)
        year = np.where(year_first, fields.day, fields.year)
        month = np.where(month_first, fields.day, fields.month)
        day = np.where(year_first, fields.year, np.where(month_first, fields.month, fields.day))
        return year, month, day

    def _parse_dates(self, text: pd.Series) -> np.ndarray:
        """Return UTC times in microseconds, and NaT for the cells that are no dates."""
        if not self.format and (is_serial := _match_serial_dates(text)).any():
            numbers = floats(text[is_serial].str.replace(",", "."))
            seconds = np.where(numbers < 1e6, (numbers - UNIX_EPOCH_SERIAL) * DAY, numbers / 1000)
            dates = self._parse_dates(text.mask(is_serial, ""))
            dates[is_serial] = seconds.round().astype("M8[s]")
            return dates
        if not self.format:
            fields = split_dates(text)
            dates = self._infer_conventions(text, fields)._combine_fields(text, fields)
            # ISO 8601 also has forms without separators, such as 20240131T0930.
            if (is_other := (fields.layout == Layout.NOT_A_DATE) & (text != "").to_numpy()).any():
                dates[is_other] = _parse_with_format(text[is_other], "ISO8601")
            return dates
        dates = _parse_with_format(text, self.format)
        # A typed table's dates come as ISO, whatever the files' form.
        if (is_other := np.isnat(dates) & (text != "").to_numpy()).any():
            fields = split_dates(text[is_other])
            is_unambiguous = np.isin(fields.layout, [Layout.UNAMBIGUOUS, Layout.YEAR_MONTH])
            is_other[is_other] = is_unambiguous & ~fields.has_short_year
            dates[is_other] = replace(self, format=None)._parse_dates(text[is_other])
        return dates

    def _combine_fields(self, text: pd.Series, fields: DateFields) -> np.ndarray:
        year, month, day = self._order_fields(fields)
        if start := self.century_start:
            year = np.where(fields.has_short_year, start + (year - start) % 100, year)
        is_valid = date_order.is_valid_date(year, month, day) & fields.is_valid_time
        months = (12 * (year - 1970) + month - 1).astype("M8[M]")
        minutes = 24 * 60 * (day - 1) - self._get_zone_offsets(text, fields)
        dates = months.astype("M8[us]") + minutes.astype("m8[m]")
        return np.where(is_valid, dates + fields.microseconds.astype("m8[us]"), NOT_A_TIME)

    def _get_zone_offsets(self, text: pd.Series, fields: DateFields) -> np.ndarray:
        """Return the offset in minutes of each cell's zone abbreviation."""
        offsets = time_zones.OFFSET_MINUTES
        if self.is_north_american:
            offsets = offsets | time_zones.NORTH_AMERICAN_OFFSET_MINUTES
        for index, zone in enumerate(fields.zones):
            if zone not in offsets:
                meanings = time_zones.AMBIGUOUS_ZONES.get(zone)
                problem = f"may be {meanings}" if meanings else "is not a known abbreviation"
                raise UserError(
                    f"The time column {text.name!r} holds "
                    f"{text[fields.zone_indices == index].iloc[0]!r}, whose time zone {problem}. "
                    "Write its offset, such as +05:30. To read the times as local ones, put the "
                    'zone in data.date_format as literal text, such as "%Y-%m-%d %H:%M:%S IST".'
                )
        return np.array([offsets[zone] for zone in fields.zones], np.int32)[fields.zone_indices]


def read_times(cells: pd.Series, decimal: str | None, date_format: str | None) -> np.ndarray:
    return Clock.fit(cells, decimal, date_format).read(cells)


def is_serial_date_column(cells: pd.Series) -> bool:
    """Whether a column that is named like a date holds serial numbers of dates."""
    if not DATE_NAME.fullmatch(re.sub("(?<=[a-z])(?=Date$)", "_", str(cells.name))):
        return False
    values = without_marks(cells)
    return bool((values != "").any() and _match_serial_dates(values[values != ""]).all())


def _match_serial_dates(text: pd.Series) -> np.ndarray:
    return text.str.fullmatch(SERIAL_DATE).to_numpy(bool)


def is_date_column(cells: pd.Series, date_format: str | None) -> bool:
    """Return whether `cells`, which are stripped and not blank, are dates, ambiguous or not."""
    if cells.empty:
        return False
    probe = cells.iloc[:: -(-len(cells) // PROBE_CELL_COUNT)]
    is_date = np.zeros(len(cells), bool)
    if date_format and not np.isnat(_parse_with_format(probe, date_format)).all():
        is_date |= ~np.isnat(_parse_with_format(cells, date_format))
    if any(map(has_date_layout, probe.tolist())):
        is_date |= _is_plausible_date(split_dates(cells))
    return bool(is_date.mean() >= MIN_DATE_SHARE)


def _is_plausible_date(fields: DateFields) -> np.ndarray:
    is_date = (
        date_order.fits_day_first(fields)
        | date_order.fits_month_first(fields)
        | date_order.fits_year_first(fields)
    )
    is_dotted = fields.is_dotted & fields.has_short_year
    if len(np.unique(fields.day[is_dotted])) < MIN_DISTINCT_DAYS:
        is_date &= ~is_dotted | fields.is_padded
    if date_order.resemble_month_days(fields):
        is_date &= fields.layout != Layout.MONTH_SHORT_YEAR
    is_month = (fields.layout == Layout.YEAR_MONTH) & ~fields.has_short_year
    is_season = fields.month == (fields.year + 1) % 100  # 2010-11, 2011-12
    if is_season[is_month].all():
        return is_date & ~is_month
    return is_date & (~is_month | (fields.year == fields.year.clip(*YEAR_MONTH_YEARS)))


def _parse_with_format(text: pd.Series, date_format: str) -> np.ndarray:
    text = text.mask(text.isin(["now", "today"]), "?")  # which pandas would look up
    try:
        dates = pd.to_datetime(text, errors="coerce", utc=True, format=date_format)
    except ValueError as error:
        raise UserError(f"The times in {text.name!r} cannot be read: {error}") from None
    return dates.dt.tz_localize(None).to_numpy("M8[us]", copy=True)
