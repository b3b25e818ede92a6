"""Split date strings into integer fields, without deciding between ambiguous readings.

A cell's template is its text in lower case with every digit replaced by 0. A column has few
templates, so each is parsed once, and the digits of all cells are then read at known offsets.
"""

import functools
import re
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

MAX_DATE_LENGTH = 100
MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
WEEKDAY = r"\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?)\b\.?"
MERIDIEM = r"[ap]\.?m\b\.?"
TIME = re.compile(
    # Dots separate the time's fields only after a date, as in Oracle's 28-FEB-19 10.30.00.
    rf"(?:(?:^|[ ,;:_]|(?<=0)t|(?<=0000-00-00)-)(?=00?(?:[:h]0| *{MERIDIEM}))"
    r"|(?<=0) (?=00\.00\.00)|(?<=0000)(?P<unseparated> )(?=(?:00){1,3}$))"
    r"(?P<hour>00?)(?:(?(unseparated)|[:.h])(?P<minute>00?)"
    r"(?:(?(unseparated)|[:.])(?P<second>00?)(?:[.,:](?P<fraction>0+))?)?)?(?!0)"
    rf"(?: *(?P<meridiem>{MERIDIEM}))?"
    r"(?: *(?:utc|gmt)?(?P<sign>[+-])(?P<offset_hour>00?)(?::?(?P<offset_minute>00))?(?!0)"
    rf"(?: (?!{MONTH}\b)[a-z]+\b)?(?: ?[(\[][^)\]]*[)\]])?"
    rf"| *\(?(?!{MONTH}\b|{WEEKDAY}|on\b)(?P<zone>[a-z]+(?:/[a-z_]+)+|[a-z]{{1,5}})\b\)?)?"
)
FILLER = re.compile(rf"{WEEKDAY}|(?<=0)(?:st|nd|rd|th)\b|\b(?:of|at|on)\b|@|\((?:utc|gmt)\)")
DIGIT_FIELDS = {  # and how many digits of each are read
    "year": 4,
    "month": 2,
    "day": 2,
    "hour": 2,
    "minute": 2,
    "second": 2,
    "fraction": 6,
    "offset_hour": 2,
    "offset_minute": 2,
}
TEMPLATE_BYTES = bytes.maketrans(b"123456789", b"000000000").lower()  # a translation table


class Layout(IntEnum):
    """An ambiguous layout's fields are named as in day, month, year."""

    NOT_A_DATE = 0
    UNAMBIGUOUS = 1  # 2019-02-28, 28 Feb 2019, Feb 28 '19
    NUMERIC = 2  # 01/02/2019
    NUMERIC_SHORT_YEAR = 3  # 01/02/19
    NAMED_SHORT_YEAR = 4  # 28-Feb-19
    YEAR_MONTH = 5  # 2019-02, Feb 2019
    MONTH_SHORT_YEAR = 6  # Feb-19


_NAME, _GAP = f"(?P<name>{MONTH})", "[ ,./-]*"
_DAY, _MONTH, _MARK = "(?P<day>00?)", "(?P<month>00?)", "(?P<mark>[./-]) ?"
_YEAR, _SHORT_YEAR = "(?P<year>0000)", "(?P<year>00)"
DATE_PATTERNS = [
    (layout, re.compile(rf"[ ,\[-]*{pattern}[ ,;.\]-]*"))
    for layout, pattern in [
        (Layout.UNAMBIGUOUS, f"{_YEAR}{_MARK}{_MONTH}[./-] ?{_DAY}"),
        (Layout.NUMERIC, f"{_DAY}{_MARK}{_MONTH}[./-] ?{_YEAR}"),
        (Layout.NUMERIC_SHORT_YEAR, f"{_DAY}{_MARK}{_MONTH}(?P=mark){_SHORT_YEAR}"),
        (Layout.UNAMBIGUOUS, f"{_DAY}{_GAP}{_NAME}{_GAP}{_YEAR}"),
        (Layout.UNAMBIGUOUS, f"{_YEAR}{_GAP}{_NAME}{_GAP}{_DAY}"),
        (Layout.UNAMBIGUOUS, f"{_NAME}{_GAP}{_DAY}[ ,./-]+'?(?P<year>0000|00)"),
        (Layout.NAMED_SHORT_YEAR, f"{_DAY}{_GAP}{_NAME}{_GAP}'?{_SHORT_YEAR}"),
        (Layout.YEAR_MONTH, f"{_YEAR}[/-]{_MONTH}"),
        (Layout.YEAR_MONTH, f"{_MONTH}[/-]{_YEAR}"),
        (Layout.YEAR_MONTH, f"{_NAME}{_GAP}(?:'|(?=0000))(?P<year>0000|00)"),
        (Layout.YEAR_MONTH, f"{_YEAR}{_GAP}{_NAME}"),
        (Layout.MONTH_SHORT_YEAR, f"{_NAME}{_GAP}{_SHORT_YEAR}"),
    ]
]


class Template(NamedTuple):
    layout: Layout
    spans: tuple[tuple[int, int], ...] = ((0, 0),) * len(DIGIT_FIELDS)  # in bytes
    named_month: int = 0
    meridiem: str = ""  # "a" or "p"
    offset_sign: int = 0
    zone: str = ""  # in upper case; empty if the offset is given in digits
    is_dotted: bool = False  # and without a time, as a version number is


@dataclass(frozen=True)
class DateFields:
    """Each array has an element per cell."""

    layout: np.ndarray
    year: np.ndarray
    month: np.ndarray
    day: np.ndarray  # 1 if the layout has none
    has_short_year: np.ndarray
    is_padded: np.ndarray  # whether the day and the month have two digits each
    has_two_digit_day: np.ndarray
    is_dotted: np.ndarray
    microseconds: np.ndarray  # since midnight, less any offset given in digits
    is_valid_time: np.ndarray
    zone_indices: np.ndarray
    zones: list[str]


@functools.lru_cache(maxsize=4096)
def parse_template(template: bytes) -> Template:
    if len(template) > MAX_DATE_LENGTH or b"00" not in template:
        return Template(Layout.NOT_A_DATE)
    # Whatever is removed is replaced by as many spaces, so that the spans remain byte offsets.
    text = template.replace("\u202f".encode(), b"   ").replace("\xa0".encode(), b"  ")
    date_text = text.decode("latin-1")
    if time := TIME.search(date_text):
        date_text = date_text[: time.start()].ljust(time.end()) + date_text[time.end() :]
    date_text = FILLER.sub(lambda filler: " " * len(filler[0]), date_text)
    for layout, pattern in DATE_PATTERNS:
        if date := pattern.fullmatch(date_text):
            if time and "day" not in pattern.groupindex:
                break
            return _build_template(layout, [date, time] if time else [date])
    return Template(Layout.NOT_A_DATE)


def _build_template(layout: Layout, matches: list[re.Match[str]]) -> Template:
    groups = {name: match for match in matches for name, text in match.groupdict().items() if text}
    texts = {name: match[name] for name, match in groups.items()}
    return Template(
        layout,
        spans=tuple(groups[name].span(name) if name in groups else (0, 0) for name in DIGIT_FIELDS),
        named_month=MONTH_NAMES.index(texts["name"][:3]) + 1 if "name" in texts else 0,
        meridiem=texts.get("meridiem", "")[:1],
        offset_sign={"+": 1, "-": -1, "": 0}[texts.get("sign", "")],
        zone=texts.get("zone", "").upper(),
        is_dotted=texts.get("mark") == "." and "hour" not in texts,
    )


def has_date_layout(cell: str) -> bool:
    return parse_template(cell.encode().translate(TEMPLATE_BYTES)).layout != Layout.NOT_A_DATE


def split_dates(cells: pd.Series) -> DateFields:
    """`cells` are stripped strings."""
    strings = pa.chunked_array(pa.array(cells, pa.large_string())).combine_chunks()
    _, offset_buffer, data_buffer = strings.buffers()
    data = data_buffer.to_pybytes()
    buffers = [None, offset_buffer, pa.py_buffer(data.translate(TEMPLATE_BYTES))]
    encoded = pa.Array.from_buffers(
        pa.large_binary(), len(strings), buffers, offset=strings.offset
    ).dictionary_encode()
    indices = encoded.indices.to_numpy()
    templates = [parse_template(template) for template in encoded.dictionary.to_pylist()]
    cell_starts = np.frombuffer(offset_buffer, np.int64, len(strings), 8 * strings.offset)

    def gather(attribute: str, dtype: type | str) -> np.ndarray:
        return np.array([getattr(template, attribute) for template in templates], dtype)[indices]

    spans = np.array([template.spans for template in templates], np.int8)
    spans = spans.reshape(len(templates), len(DIGIT_FIELDS), 2)
    values, widths = {}, {}
    for field_index, (name, max_width) in enumerate(DIGIT_FIELDS.items()):
        starts, stops = spans[:, field_index].T
        widths[name] = np.minimum(stops - starts, max_width)[indices]
        values[name] = _read_digits(data, cell_starts + starts[indices], widths[name])

    meridiem, hour = gather("meridiem", "U1"), values["hour"]
    is_valid_time = (
        ((hour < 24) | ((hour == 24) & (values["minute"] + values["second"] == 0)))
        & ((meridiem != "a") | (hour <= 12))
        & (np.maximum(values["minute"], values["offset_minute"]) < 60)
        & (values["second"] <= 60)  # a leap second
        & (values["offset_hour"] < 24)
    )
    hour = np.where(meridiem == "", hour, hour % 12 + 12 * (meridiem == "p"))
    offset = gather("offset_sign", np.int8) * (60 * values["offset_hour"] + values["offset_minute"])
    seconds = 60 * (60 * hour + values["minute"] - offset) + values["second"]
    fraction = values["fraction"] * 10 ** (6 - widths["fraction"].astype(np.int64))
    zones = {zone: index for index, zone in enumerate(sorted({x.zone for x in templates}))}
    return DateFields(
        layout=gather("layout", np.int8),
        year=values["year"],
        month=values["month"] + gather("named_month", np.int8),
        day=np.where(widths["day"], values["day"], 1),
        has_short_year=widths["year"] == 2,
        is_padded=widths["day"] + widths["month"] == 4,
        has_two_digit_day=widths["day"] == 2,
        is_dotted=gather("is_dotted", bool),
        microseconds=seconds.astype(np.int64) * 1_000_000 + fraction,
        is_valid_time=is_valid_time,
        zone_indices=np.array([zones[template.zone] for template in templates], np.intp)[indices],
        zones=list(zones),
    )


def _read_digits(data: bytes, starts: np.ndarray, widths: np.ndarray) -> np.ndarray:
    characters, values = np.frombuffer(data, np.uint8), np.zeros(len(starts), np.int32)
    for position in range(widths.max(initial=0)):
        digits = characters.take(starts + position, mode="clip") - ord("0")
        values = np.where(position < widths, 10 * values + digits, values)
    return values
