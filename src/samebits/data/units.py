"""Separate numbers from the currency signs and units that they are written with."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# RE2 compiles a pattern at each call, and Unicode classes such as \p{L} take it milliseconds.
_CURRENCY_SIGNS = r"$\x{a2}-\x{a5}\x{e3f}\x{20a0}-\x{20cf}"
_LETTERS = r"A-Za-z\x{b5}\x{c0}-\x{6ff}\x{2100}-\x{214f}\x{3040}-\x{d7ff}"
_CURRENCY_CODES = r"USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?|kr\.?|zł|Kč"
CURRENCY = rf"(?:[A-Z]{{0,3}}[{_CURRENCY_SIGNS}]|{_CURRENCY_CODES})"
_SPACE = r"[\s\x{a0}\x{202f}]*"
_UNIT_CHARACTERS = f"{_LETTERS}{_CURRENCY_SIGNS}%‰°"
_UNIT = rf"[{_UNIT_CHARACTERS}][{_UNIT_CHARACTERS}²³/]*(?:[23.]| [a-z]{{1,3}})?"
_QUANTITY = (
    rf"^(?P<sign>[+-]?){_SPACE}(?P<prefix>{CURRENCY}?){_SPACE}"
    rf"(?P<number>[+-]?[.,]?\d(?:[\d.,'’ \x{{a0}}\x{{202f}}]*\d)?\.?(?:[eE][+-]?\d+)?)"  # noqa: RUF001
    rf"{_SPACE}(?P<suffix>(?:{_UNIT})?)$"
)
# Accountants write a negative amount as `($5)`, `$(5)` or `5-`, and zero as `$ -`.
_REWRITES = (
    (r"\x{2212}", "-"),
    (rf"^({CURRENCY}?){_SPACE}\((.*\d.*)\)$", r"-\1\2"),
    (r"^(\d[\d.,]*)-$", r"-\1"),
    (rf"^({CURRENCY}){_SPACE}-$", r"\1 0"),
    (rf"^-{_SPACE}({CURRENCY})$", r"0 \1"),
)


def split_units(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return each cell's number and unit. A cell that is no quantity is returned stripped, and its
    unit is missing. A bare number has the unit "". `years` is the unit `year`."""
    stripped = text = pc.utf8_trim_whitespace(pa.array(cells, pa.large_string()))
    text = pc.utf8_normalize(text, "NFKC")  # full-width digits and signs
    for pattern, replacement in _REWRITES:
        text = pc.replace_substring_regex(text, pattern, replacement)
    parts = pc.extract_regex(text, _QUANTITY)
    sign, prefix, number, suffix = (pc.struct_field(parts, index) for index in range(4))
    separator = pa.scalar("", pa.large_string())
    numbers = pc.coalesce(pc.binary_join_element_wise(sign, number, separator), stripped)
    singular_suffix = pc.replace_substring_regex(suffix, r"([A-Za-z]{2})s\.?$", r"\1")
    units = pc.binary_join_element_wise(prefix, singular_suffix, separator)
    return (
        pd.Series(pd.array(numbers, dtype="str"), cells.index, name=cells.name),
        pd.Series(pd.array(units, dtype="str"), cells.index, name=cells.name),
    )


def is_currency(unit: str) -> bool:
    return pc.match_substring_regex(pa.scalar(unit), f"^{CURRENCY}$").as_py()
