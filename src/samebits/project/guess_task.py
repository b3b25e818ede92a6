"""Infer the kind of a task on whole rows from its target column."""

import re
from collections.abc import Collection

import pandas as pd

from samebits.data.labels import normalize_class_labels, parse_label_collections, parse_label_list
from samebits.data.numbers import without_marks
from samebits.errors import UserError, listing
from samebits.project.guess_types import has_only_markers_among, rough_numbers
from samebits.tasks.multilabel import label_set

FEW_CLASSES = 20
ROWS_PER_CLASS = 10
MAX_DISTINCT_FRACTION = 0.9  # Above it, nearly every row would be a class of its own.


def guess_task(cells: pd.Series, stated_kind: str | None = None) -> dict[str, str]:
    task = {"kind": stated_kind or "classify", "target": str(cells.name)}
    if stated_kind not in (None, "multilabel"):
        return task
    present = cells[without_marks(cells) != ""]
    values = present.unique().tolist()
    if not values:
        return task
    collections = parse_label_collections(values)
    if not collections and any(map(parse_label_list, values)):  # Single labels may be bare.
        return task | {"kind": "multilabel"}
    separator = None if collections else _infer_separator(values, bool(stated_kind))
    if stated_kind or separator:
        return (
            task
            | {"kind": "multilabel"}
            | ({"separator": separator} if separator not in (None, "|") else {})
        )
    if collections:
        _reject_sequences(cells, collections.values())
        return task | {"kind": "multilabel"}
    if _is_quantity(present):
        return task | {"kind": "regress"}
    class_count = normalize_class_labels(present).nunique()
    is_nearly_unique = class_count > max(FEW_CLASSES, MAX_DISTINCT_FRACTION * len(present))
    if is_nearly_unique and not present.str.isdecimal().all():
        raise _build_kind_error(cells, f"has {class_count:,} values in {len(present):,} rows")
    return task


def _build_kind_error(cells: pd.Series, cause: str) -> UserError:
    examples = listing(cells[cells != ""].iloc[:2])
    return UserError(
        f"The target {cells.name!r} {cause} (such as {examples}), so it is neither labels nor a "
        f"number. Check --target, or state the kind, as in tasks.{cells.name}.kind=classify."
    )


def _reject_sequences(cells: pd.Series, collections: Collection[object]) -> None:
    """Lists of fractions are scores or vectors, and lists that repeat items are sequences."""
    lists = [[*map(str, items)] for items in collections if isinstance(items, list)]
    if any(re.fullmatch(r"-?\d*\.\d+(e-?\d+)?", item) for items in lists for item in items):
        is_numeric = all(re.fullmatch(r"[\d.e-]+", item) for items in lists for item in items)
        if is_numeric and len({*map(len, lists)}) == 1:
            raise _build_kind_error(cells, "holds vectors of fractions")
    is_flags = {item for items in lists for item in items} <= {"0", "1", "True", "False"}
    if is_flags and len({len(items) for items in lists if items}) == 1:
        return
    if 3 * sum(len(set(items)) < len(items) for items in lists) > len(lists):
        raise _build_kind_error(cells, "holds sequences that match no column's words")


def _infer_separator(values: list[str], is_expected: bool) -> str | None:
    if any("|" in value for value in values):
        return "|"
    numeric_count = sum(bool(re.fullmatch(r"[\W\d]+", value)) for value in values)
    if numeric_count > 0.8 * len(values) and not is_expected:
        return next((x for x in ";, " if _are_label_numbers(values, x)), None)
    for separator in ";,# ":
        label_sets = [label_set(value, separator) for value in values]
        compound_sets = [labels for labels in label_sets if len(labels) > 1]
        if not compound_sets:
            continue
        # These also occur inside single labels. They separate if the parts stand alone too, or if
        # few parts combine freely.
        parts, single_labels = set().union(*compound_sets), set(values)
        overlap_count = sum(not labels.isdisjoint(single_labels) for labels in compound_sets)
        stands_alone = 2 * overlap_count > len(compound_sets)
        is_varied = len({*map(len, label_sets)}) > 1
        combination_ratio = len({*map(frozenset, label_sets)}) / len(parts)
        if separator == " ":
            is_short = sum(map(len, label_sets)) < 6 * len(label_sets)
            if stands_alone and is_short and combination_ratio >= 2:
                return separator
        elif is_expected or stands_alone or (is_varied and combination_ratio >= 2):
            return separator
    return None


def _are_label_numbers(values: list[str], separator: str) -> bool:
    """Whether values like `3,12` are sets of class numbers, and not decimals or thousands."""
    rows = [[part.strip() for part in value.split(separator)] for value in values]
    if not all(re.fullmatch(r"0|[1-9]\d{0,3}", part) for row in rows for part in row):
        return False
    compound_rows = [[*map(int, row)] for row in rows if len(row) > 1]
    later_parts = {part for row in compound_rows for part in row[1:]}
    if separator == ";" or any(part < 100 for row in compound_rows if row[2:] for part in row[2:]):
        return bool(compound_rows)
    single_labels = {int(row[0]) for row in rows if len(row) == 1}
    is_sorted = all(row[0] < row[1] for row in compound_rows)
    stands_alone = 2 * len(later_parts & single_labels) > len(later_parts) > 2
    return stands_alone and (is_sorted or (separator == " " and min(later_parts) < 100))


def _are_section_numbers(values: set[str]) -> bool:
    """Whether `2.1` and `2.10` both occur among a few codes. As numbers they would merge."""
    is_short = len(values) <= 2 * FEW_CLASSES
    return is_short and any(re.fullmatch(r"\d+\.[1-9]", x) and f"{x}0" in values for x in values)


def reject_label_per_row(inputs: pd.DataFrame, labels: pd.Series) -> None:
    """Refuse texts that come once for each of their labels. Annotators would sometimes agree."""
    is_repeat = inputs.duplicated()
    is_agreement = inputs.assign(**{str(labels.name): labels}).duplicated()
    has_repeats = is_repeat.sum() > max(FEW_CLASSES, 0.1 * len(inputs))
    if has_repeats and is_agreement.sum() < 0.02 * is_repeat.sum():
        raise UserError(
            f"{is_repeat.sum():,} rows repeat a text with another {labels.name!r}, as if each row "
            "held one label of several. Join a text's labels in one row, as in a|b, or state "
            f"tasks.{labels.name}.kind=classify."
        )


def _is_quantity(cells: pd.Series) -> bool:
    """A few cells that are not numbers, or have another unit, are then refused by name."""
    numbers = rough_numbers(cells).dropna()
    distinct = numbers.nunique()
    is_numeric = len(numbers) >= 0.8 * len(cells) or has_only_markers_among(cells, numbers)
    if not is_numeric or distinct <= 2 or cells.str.match(r"0\d").any():
        return False
    if _are_section_numbers(set(cells.unique())):
        return False
    if (numbers % 1 != 0).any():
        return True
    numbered_classes = numbers.min() in (0, 1) and numbers.max() - numbers.min() + 1 == distinct
    crowded = len(numbers) >= ROWS_PER_CLASS * distinct
    return distinct > FEW_CLASSES and not (numbered_classes and crowded)
