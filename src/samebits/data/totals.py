"""Find a row of totals, which a model would otherwise learn from as if it were an example."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from samebits.data.cells import folded
from samebits.data.numbers import parse_numbers_leniently
from samebits.errors import Malformed, listing

TOTAL_LABEL = re.compile(r"((grand|sub) ?)?(totals?|sum|average|mean|median|count):?")
SUBTOTAL_LABEL = r"(?i)^(.{0,60} )?(sub-?)?(total|summe|ergebnis):?$|^(sub-? ?)?total "
MAX_LABEL_COLUMN_COUNT = 4  # that are searched for subtotals
MAX_COLUMN_COUNT = 16  # that are summed
MAX_SEARCHED_COLUMN_COUNT = 200
FOOTER_ROW_COUNT = 3  # Averages or notes may follow the totals.
RELATIVE_TOLERANCE = 1e-4  # Displayed values are rounded.
# A value that equals the sum of so few others may do so by chance, unless two columns agree.
MIN_TERM_COUNT, MIN_SOLE_COLUMN_TERM_COUNT = 5, 20


def reject_totals(blocks: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Yield `blocks`, then raise if the first row or one of the last holds the others' sums."""
    first_row, last_rows, column_indices = pd.DataFrame(), pd.DataFrame(), list[int]()
    sums, term_counts = np.zeros(()), np.zeros(())
    for block in blocks:
        if first_row.empty:
            first_row, column_indices = block.iloc[:1], _find_numeric_columns(block)
        values = _parse_columns(block, column_indices)
        _reject_subtotals(block, column_indices, values)
        sums, term_counts = sums + values.sum(axis=0), term_counts + (values != 0).sum(axis=0)
        last_rows = block.iloc[-FOOTER_ROW_COUNT:]
        yield block
    if last_rows.shape[1] < 2:
        return
    footer_values = _parse_columns(last_rows, column_indices)
    for index in range(len(last_rows)):
        row, other_sums = last_rows.iloc[index].tolist(), sums - footer_values[index:].sum(axis=0)
        if _has_total_label(row) or _matches_sums(footer_values[index], other_sums, term_counts):
            raise Malformed(f"ends in a row of totals ({_format_row(row)}). Remove it.")
    first_values = _parse_columns(first_row, column_indices)[0]
    if _matches_sums(first_values, sums - first_values, term_counts):
        row = first_row.iloc[0].tolist()
        raise Malformed(f"begins with a row of totals ({_format_row(row)}). Remove it.")


def _reject_subtotals(block: pd.DataFrame, column_indices: list[int], values: np.ndarray) -> None:
    """Check whether the first row labeled as a total holds the sums of the rows above it."""
    other_indices = [i for i in range(-block.shape[1], 0) if i not in column_indices]
    for column_index in other_indices[:MAX_LABEL_COLUMN_COUNT] if column_indices else []:
        labels = pa.array(block.iloc[:, column_index].array)
        row_index = pc.index(pc.match_substring_regex(labels, SUBTOTAL_LABEL), True).as_py()
        if 1 < row_index < len(block) - 1:
            terms = values[:row_index]
            is_sum = np.isclose(values[row_index], terms.sum(axis=0), RELATIVE_TOLERANCE, atol=0)
            row = block.iloc[row_index].tolist()
            is_plausible = "" in row or row_index >= MIN_TERM_COUNT
            if is_plausible and (is_sum & ((terms != 0).sum(axis=0) > 1)).any():
                raise Malformed(f"has rows of subtotals ({_format_row(row)}). Remove them.")


def _find_numeric_columns(block: pd.DataFrame) -> list[int]:
    """Return negative indices of the last ones, as amounts follow their descriptions."""
    block = block.iloc[:, -MAX_SEARCHED_COLUMN_COUNT:]
    rows = block.iloc[:: len(block) // 5 + 1].to_numpy()
    is_numeric = [
        any(re.fullmatch(r"\W{0,3}\d[\d.,\s']*(e[+-]?\d+)?\D{0,4}", cell) for cell in cells)
        for cells in rows.T
    ]
    return (np.flatnonzero(is_numeric)[-MAX_COLUMN_COUNT:] - block.shape[1]).tolist()


def _parse_columns(block: pd.DataFrame, column_indices: list[int]) -> np.ndarray:
    """Return (rows, columns, 2) values: with a decimal point, and with a decimal comma."""
    values = np.zeros((len(block), len(column_indices), 2))
    for position, column_index in enumerate(column_indices):
        values[:, position] = parse_numbers_leniently(block.iloc[:, column_index])
    return np.nan_to_num(values, posinf=0.0, neginf=0.0).clip(-1e150, 1e150)


def _matches_sums(values: np.ndarray, sums: np.ndarray, term_counts: np.ndarray) -> bool:
    is_sum = (values != 0) & np.isclose(values, sums, rtol=RELATIVE_TOLERANCE, atol=0)
    matching_term_counts = np.where(is_sum, term_counts - 1, 0).max(axis=1)
    column_count = (matching_term_counts >= MIN_TERM_COUNT).sum()
    return column_count >= 2 or bool((matching_term_counts >= MIN_SOLE_COLUMN_TERM_COUNT).any())


def _has_total_label(row: list[str]) -> bool:
    label, *others = [*filter(None, map(folded, row))] or [""]
    has_only_numbers = not any(map(str.isalpha, "".join(others)))
    return bool(TOTAL_LABEL.fullmatch(label)) and bool(others) and has_only_numbers and "" in row


def _format_row(row: list[str]) -> str:
    return listing(filter(None, row), most=3)
