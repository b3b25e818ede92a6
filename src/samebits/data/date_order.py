"""Decide from a column's values which fields of its dates are the day, the month and the year."""

import numpy as np
import pandas as pd

from samebits.data.date_fields import DateFields, Layout
from samebits.errors import UserError

DAYS_IN_MONTH = np.array([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 0])
MONTH_BOUNDARY_DAYS = frozenset([1, 28, 29, 30, 31])
MAX_MISTYPED_SHARE = 0.1
MAX_YEAR_RANGE = 20  # The numbers of Jan-21 and its like may be days if they range any wider.
EARLIEST_MIDDLE_YEAR = 1940


def is_valid_date(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    is_leap_year = (year % 4 == 0) & ((year % 100 != 0) | (year % 400 == 0))
    day_count = DAYS_IN_MONTH.take(month, mode="clip") + ((month == 2) & is_leap_year)
    return (day >= 1) & (day <= day_count)


def is_numeric_layout(fields: DateFields) -> np.ndarray:
    return (fields.layout == Layout.NUMERIC) | (fields.layout == Layout.NUMERIC_SHORT_YEAR)


def has_movable_year(fields: DateFields) -> np.ndarray:
    return (fields.layout == Layout.NUMERIC_SHORT_YEAR) | (fields.layout == Layout.NAMED_SHORT_YEAR)


def fits_day_first(fields: DateFields) -> np.ndarray:
    return is_valid_date(fields.year, fields.month, fields.day)


def fits_month_first(fields: DateFields) -> np.ndarray:
    return is_numeric_layout(fields) & is_valid_date(fields.year, fields.day, fields.month)


def fits_year_first(fields: DateFields) -> np.ndarray:
    is_valid = is_valid_date(fields.day, fields.month, fields.year)
    return has_movable_year(fields) & fields.has_two_digit_day & is_valid


def infer_year_first(cells: pd.Series, fields: DateFields) -> bool | None:
    """Return whether a two-digit year comes first, or None if no cell has one in either position.

    28-02-19 fits both. By convention the year is last, unless the last numbers resemble days.
    """
    if not (is_candidate := has_movable_year(fields)).any():
        return None
    fits_last = (fits_day_first(fields) | fits_month_first(fields))[is_candidate]
    fits_first = fits_year_first(fields)[is_candidate]
    if (fits_last & ~fits_first).any():
        return False
    if (fits_first & ~fits_last).mean() > MAX_MISTYPED_SHARE:
        return True
    first_numbers, last_numbers = (np.unique(x[is_candidate]) for x in (fields.day, fields.year))
    is_named = (fields.layout[is_candidate] == Layout.NAMED_SHORT_YEAR).all()
    resemble_days = MONTH_BOUNDARY_DAYS.issuperset(last_numbers.tolist()) or (
        len(last_numbers) > len(first_numbers) and (last_numbers[-1] >= 28 or not is_named)
    )
    if resemble_days and fits_first.any():
        raise _build_error(
            cells[is_candidate],
            "do not settle whether the year comes first or last",
            '"%y-%b-%d" or "%d-%b-%y"' if is_named else '"%y/%m/%d" or "%d/%m/%y"',
        )
    return False


def infer_day_first(
    cells: pd.Series, fields: DateFields, year_first: bool | None, known: bool | None
) -> bool | None:
    """Return None if it makes no difference to any cell. `known` is from the training rows."""
    is_candidate = fields.layout == Layout.NUMERIC if year_first else is_numeric_layout(fields)
    if not is_candidate.any():
        return known
    fits_day, fits_month = fits_day_first(fields) & is_candidate, fits_month_first(fields)
    fits_month &= is_candidate
    only_day, only_month = fits_day & ~fits_month, fits_month & ~fits_day
    day_first = bool(only_day.any()) or known is True
    month_first = bool(only_month.any()) or known is False
    if day_first != month_first:
        return day_first
    is_affected = (fits_day | fits_month) & (fields.day != fields.month)
    if not is_affected.any():
        return None
    problem = "do not settle"
    if known is not None:
        problem, is_affected = (
            "disagree with the training rows on",
            only_month if known else only_day,
        )
    year = "%y" if fields.has_short_year[is_affected][0] else "%Y"
    raise _build_error(
        cells[is_affected],
        f"{problem} whether the day or the month comes first",
        f'"%d/%m/{year}" or "%m/%d/{year}"',
    )


def infer_short_year_months(cells: pd.Series, fields: DateFields) -> bool:
    """Return whether there are cells like Jan-21, whose numbers must then be shown to be years."""
    if not (is_candidate := fields.layout == Layout.MONTH_SHORT_YEAR).any():
        return False
    years, months = fields.year[is_candidate], fields.month[is_candidate]
    crosses_new_year = np.isin(years[months == 12] + 1, years[months == 1]).any()
    if resemble_month_days(fields) or (_fit_month_days(fields) and not crosses_new_year):
        raise _build_error(
            cells[is_candidate], "do not settle whether that is a year or a day", '"%b-%y"'
        )
    return True


def resemble_month_days(fields: DateFields) -> bool:
    """Return whether the cells like Jan-21 are evidently days of the year, such as birthdays."""
    numbers = fields.year[fields.layout == Layout.MONTH_SHORT_YEAR]
    return bool(numbers.size and np.ptp(numbers) > MAX_YEAR_RANGE and _fit_month_days(fields))


def _fit_month_days(fields: DateFields) -> bool:
    is_valid = is_valid_date(np.array(2000), fields.month, fields.year)
    return bool(is_valid[fields.layout == Layout.MONTH_SHORT_YEAR].all())


def infer_century_start(short_years: np.ndarray) -> int | None:
    """Return the first of the 100 years that two-digit years denote, or None if there are none.

    The window begins in the middle of the widest gap between the years, so that birth years from
    45 to 05 remain in order, which no fixed pivot ensures.
    """
    if not (years := np.unique(short_years)).size:
        return None
    gaps = np.diff(years, append=years[0] + 100)
    widest = int(gaps.argmax())
    middle_year = int(years[widest] + gaps[widest] // 2) + 51
    return EARLIEST_MIDDLE_YEAR + (middle_year - EARLIEST_MIDDLE_YEAR) % 100 - 50


def _build_error(cells: pd.Series, problem: str, example_formats: str) -> UserError:
    return UserError(
        f"The time column {cells.name!r} holds {cells.iloc[0]!r}, and its rows {problem}. Write "
        f"dates like 2024-01-31, or train with data.date_format, such as {example_formats}."
    )
