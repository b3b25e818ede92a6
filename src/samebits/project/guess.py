"""Guess a table's settings: its id, its inputs and its task."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from samebits.config.schema import CELL_TYPES, NUMBER, QUANTITIES
from samebits.data.cells import as_list
from samebits.data.literals import parse_unquoted_list
from samebits.data.splitting import SPLIT_WORDS
from samebits.data.tabular.coder import CONSTANT, ID_NAME, USELESS
from samebits.errors import UserError, listing
from samebits.project.guess_types import (
    CODE,
    SAVED_INDEX_NAME,
    UNREADABLE,
    guess_types,
    has_words,
    is_unreadable_column,
    rough_numbers,
    sample_of_rows,
)
from samebits.project.leakage import restates_target

ANSWER = "giving the answer away"
DIGITS_OF_AN_ID = 7


def guess_data(
    table: pd.DataFrame,
    test: pd.DataFrame | None,
    targets: Sequence[str],
    taken: Sequence[str] = (),
) -> tuple[dict[str, Any], list[str]]:
    """Return the `data` section without its files and columns, and the columns that are left to be
    inputs. Those in `taken` get no part in either."""
    others = table.drop(columns=[*targets, *taken])
    split = next((name for name in others if _names_splits(others[name])), None)
    if test is not None:
        others = others[others.columns.intersection(test.columns)]
    id_column = _guess_id(others if test is None else pd.concat([others, test[others.columns]]))
    left = others.columns.difference([id_column, split], sort=False)
    return {"id": id_column, "split": {"column": split}}, list(left)


def guess_texts(
    table: pd.DataFrame, candidates: list[str], targets: Sequence[str]
) -> dict[str, str]:
    """The inputs of a model for text."""
    sample = sample_of_rows(table)
    candidates = [name for name in candidates if not is_unreadable_column(sample[name])]
    lists = [name for name in candidates if _holds_lists(sample[name])]
    worded = [name for name in candidates if name not in lists and has_words(sample[name])]
    if not targets:
        types = {name: "text" if _is_free_text(sample[name]) else "category" for name in worded}
        return types | dict.fromkeys(lists, "list")
    # A short category may be the answer by another name, so it must be asked for.
    honest = [
        name
        for name in worded
        if not any(restates_target(sample[name], sample[x]) for x in targets)
    ]
    texts = [name for name in honest if _is_free_text(sample[name])] or ([] if lists else worded)
    return dict.fromkeys(texts, "text") or dict.fromkeys(lists, "list")


def guess_cells(
    table: pd.DataFrame, candidates: list[str], targets: Sequence[str], date_format: str | None
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the inputs of a model for tables, and why each other column is of no use."""
    types, sample = guess_types(table[candidates], date_format), sample_of_rows(table)
    # Beside text, a column that settles the target is another label. Without, it may be the cause.
    has_text = "text" in types.values()
    for name in candidates:
        many_to_one = has_text and types[name] != "text"
        if types[name] == UNREADABLE:
            continue
        if any(restates_target(sample[name], sample[x], many_to_one) for x in targets):
            types[name] = ANSWER
        elif types[name] not in (*QUANTITIES, CONSTANT) and _holds_lists(sample[name]):
            types[name] = "list"
    useless = {name: why for name, why in types.items() if why in (*USELESS, UNREADABLE, ANSWER)}
    return {name: kind for name, kind in types.items() if name not in useless}, useless


def suits_tables(types: dict[str, str]) -> bool:
    """Text beside categories alone is left to a model for text: those are often other labels."""
    kinds = {*types.values()}
    return bool(kinds & {*QUANTITIES}) or (len(types) > 1 and kinds <= {*CELL_TYPES})


def require_inputs(data: dict[str, Any], table: pd.DataFrame) -> None:
    if not (data["columns"] or data.get("related")):
        raise UserError(
            f"No column suits the recipe; there are {listing(table.columns)}. If one does, name it "
            "with its type, as in data.columns.NAME=text."
        )


def _filled(cells: pd.Series) -> pd.Series:
    return cells[cells.str.strip() != ""]


def _names_splits(cells: pd.Series) -> bool:
    if cells.iloc[0].strip().lower() not in SPLIT_WORDS:
        return False
    splits = {SPLIT_WORDS.get(value.strip().lower()) for value in cells.unique()}
    return "train" in splits and None not in splits


def _guess_id(table: pd.DataFrame) -> str | None:
    for name in table.columns:
        if name.lower() == "id":  # even with repeats, which the user should hear of
            return name
    candidates = [name for name in table.columns if re.fullmatch(ID_NAME, name)]
    if table.shape[1] > 1 and _holds_codes(table.iloc[:, 0]):
        # A saved index changes when the rows are filtered, so it is the last resort.
        is_index = re.fullmatch(SAVED_INDEX_NAME, first := table.columns[0])
        candidates = [*candidates, first] if is_index else [first, *candidates]
    return next((x for x in candidates if table[x].is_unique and (table[x] != "").all()), None)


def _holds_codes(cells: pd.Series) -> bool:
    """A measurement or a date is an input, even where no two rows share one."""
    if not cells.str.fullmatch(CODE).all():
        return False
    kind = guess_types(cells.to_frame())[str(cells.name)]
    if kind == UNREADABLE:
        return False
    if kind == NUMBER and cells.str.isdecimal().all():
        return (
            cells.str.len().min() >= DIGITS_OF_AN_ID or rough_numbers(cells).is_monotonic_increasing
        )
    return kind not in QUANTITIES


def _holds_lists(cells: pd.Series) -> bool:
    """Of ids: items without a space, in brackets or between bars."""
    if not cells.str.contains(r"[|\[({]").any():
        return False
    rows = [as_list(x) or parse_unquoted_list(x) or x.split("|") for x in _filled(cells)]
    spaced = any(" " in str(item).strip() for row in rows for item in row)
    return not spaced and 10 * sum(len(row) > 1 for row in rows) > len(rows)


def _is_free_text(cells: pd.Series) -> bool:
    cells = _filled(cells)
    return 2 * cells.nunique() > len(cells) or cells.str.count(r"\S+").mean() >= 3
