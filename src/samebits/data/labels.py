"""Bring the cells of a label column into one form, whichever program wrote them."""

import re
from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from samebits.data.literals import Literal, parse_literal, parse_unquoted_list, serialize_literal
from samebits.data.scalars import BOOLEANS, is_missing_marker, normalize_scalar
from samebits.errors import UserError

_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")
_FLAGS = {"0": False, "1": True, "False": False, "True": True}
_BOOLEAN_CODES = dict.fromkeys(["True", "1", "t", "T"], "True")
_BOOLEAN_CODES |= dict.fromkeys(["False", "0", "f", "F"], "False")
_SPREADSHEET_ERROR = re.compile(r"#(REF!|DIV/0!|VALUE!|NAME\?|NUM!|SPILL!|WERT!|BEZUG!)")
_TAG_LIST = re.compile(r"(<[^<>]+>)+")  # as Stack Exchange writes them
_UNBRACKETED_FLAGS = re.compile(r"[01](\.0*)?([\s,;|]+[01](\.0*)?)+")


def normalize_class_labels(cells: pd.Series, known_labels: Collection[str] = ()) -> pd.Series:
    """Give each class one spelling, which is that of `known_labels` for those among them.

    `NA` is missing among numbers and booleans, and `true` is `True` among booleans. Among text,
    both are labels like any other.
    """
    values = cells.unique().tolist()
    for value in filter(_SPREADSHEET_ERROR.fullmatch, values):
        raise UserError(
            f"The column {cells.name!r} holds the spreadsheet error {value!r}. Correct those "
            "cells, or list it in data.missing."
        )
    keys = {value: _normalize_label(value) for value in (*known_labels, *values)}
    present = {key.strip() for key in keys.values() if not is_missing_marker(key)}
    is_boolean = present <= {*BOOLEANS.values()}
    if len(present) > 2 and present <= _BOOLEAN_CODES.keys() and present & {*BOOLEANS.values()}:
        keys = {value: _BOOLEAN_CODES.get(key.strip(), key) for value, key in keys.items()}
        is_boolean = True
    is_coded = len(present) > 1 and (is_boolean or all(map(_NUMBER.fullmatch, present)))
    spellings = {keys[label]: label for label in known_labels}

    def get_label(value: str) -> str:
        if keys[value] in spellings:
            return spellings[keys[value]]
        if is_coded and is_missing_marker(value):
            return ""
        return value if value.strip() in BOOLEANS and not is_boolean else keys[value]

    known = set(known_labels)
    return _map_values(cells, {x: x if x in known else get_label(x) for x in values})


def _normalize_label(value: str) -> str:
    """`1,0` is how pandas writes 1.0 with a decimal comma."""
    return normalize_scalar(re.sub(r"^(-?\d+),0$", r"\1", value))


def match_label_separator(cells: pd.Series, separator: str, known_labels: set[str]) -> pd.Series:
    """Rewrite the cells that join known labels by another separator than the training file's."""

    def convert_cell(value: str) -> str:
        for candidate in (separator, *"|;,# "):
            labels = [label.strip() for label in value.split(candidate)]
            if known_labels.issuperset(labels):
                return value if candidate == separator else serialize_literal([*labels])
        return value

    return _map_values(cells, {value: convert_cell(value) for value in cells.unique()})


def normalize_label_sets(cells: pd.Series, label_names: Sequence[str] = ()) -> pd.Series:
    """Write lists, multi-hot vectors and mappings of flags as JSON lists of label names. Cells of
    separated labels, such as `a|b`, keep that form."""
    values = cells.unique().tolist()
    parsed = parse_label_collections(values)
    if parsed is None:
        is_coded = all(re.fullmatch(r"[\d\W]+", x) or is_missing_marker(x) for x in values)
        mapping = {
            x: "" if is_coded and is_missing_marker(x) else _normalize_cell(x) for x in values
        }
        return _map_values(cells, mapping)
    is_multi_hot = _are_multi_hot(parsed.values())
    mapping = dict.fromkeys(values, "")
    for value, collection in parsed.items():
        try:
            labels = _extract_labels(collection, is_multi_hot, label_names)
        except ValueError as error:
            raise UserError(
                f"The column {cells.name!r} holds {value[:80]!r}, which is no set of labels: "
                f'{error}. Write label sets like ["a", "b"], a|b or [1, 0, 1].'
            ) from None
        mapping[value] = serialize_literal([*labels])
    return _map_values(cells, mapping)


def parse_label_collections(values: Iterable[str]) -> dict[str, Literal] | None:
    """Parse each value that is not missing, or return None unless all are lists or mappings."""
    present = [value for value in values if not is_missing_marker(value)]
    if all(_UNBRACKETED_FLAGS.fullmatch(value.strip()) for value in present):
        vectors: dict[str, Literal] = {x: re.findall(r"(?<![.\d])[01]", x) for x in present}
        if _are_multi_hot(vectors.values()) and all(len(x) > 2 for x in vectors.values()):
            return vectors
    parsed: dict[str, Literal] = {}
    has_tag_lists = any("><" in value for value in present)
    for value in present:
        collection = parse_label_list(value) or parse_literal(value)
        collection = parse_unquoted_list(value) if collection is None else collection
        if collection is None and has_tag_lists and _TAG_LIST.fullmatch(value):
            collection = [*value[1:-1].split("><")]
        if collection is None:
            return None
        parsed[value] = collection
    return parsed


def parse_label_list(value: str) -> list[Literal] | None:
    """Parse a list of labels, which may be named objects, or be Label Studio's `choices`."""
    items: Literal | None = parse_literal(value)
    if isinstance(items, dict):
        items = items.get("choices")
    if not isinstance(items, list):
        return None
    return [item.get("name", item) if isinstance(item, dict) else item for item in items]


def _normalize_cell(value: str) -> str:
    if (labels := parse_label_list(value)) is not None:
        return serialize_literal(labels)
    return value if value.strip() in BOOLEANS else normalize_scalar(value)


def _are_multi_hot(collections: Collection[Literal]) -> bool:
    """Vectors of flags, all of one width. `[0, 1]` alone is the labels 0 and 1."""
    vectors = [collection for collection in collections if collection]
    widths = {len(vector) for vector in vectors}
    return (
        len(widths) == 1
        and all(isinstance(vector, list) and all(map(_is_flag, vector)) for vector in vectors)
        and any(vector != ["0", "1"] for vector in vectors)
        and widths != {1}
    )


def _is_flag(item: Literal) -> bool:
    return isinstance(item, str) and item in _FLAGS


def _extract_labels(
    collection: Literal, is_multi_hot: bool, label_names: Sequence[str]
) -> list[str]:
    if isinstance(collection, dict):
        flags = {label: flag for label, flag in collection.items() if flag != ""}
        if not all(map(_is_flag, flags.values())):
            raise ValueError("a mapping must give each label 0, 1, true or false")
        return sorted(label for label, flag in flags.items() if _FLAGS[str(flag)])
    labels = [item for item in collection if isinstance(item, str)]
    if len(labels) < len(collection):
        raise ValueError("its items are lists or mappings")
    if "..." in labels:
        raise ValueError("NumPy abbreviated it when it was printed")
    if is_multi_hot:
        if label_names and labels and len(labels) != len(label_names):
            raise ValueError(f"label_names has {len(label_names)} names for {len(labels)} flags")
        labels = [str(index) for index, flag in enumerate(labels) if _FLAGS[flag]]
    return [get_label_name(label, label_names) for label in labels if label]


def get_label_name(label: str, label_names: Sequence[str]) -> str:
    """Return the name of a numbered label. Raise ValueError if `label_names` is too short."""
    if not (label_names and label.isdecimal()) or label in label_names:
        return label
    if int(label) >= len(label_names):
        raise ValueError(f"label_names has {len(label_names)} names, and none for {label}")
    return label_names[int(label)]


def _map_values(cells: pd.Series, mapping: dict[str, str]) -> pd.Series:
    if all(old == new for old, new in mapping.items()):
        return cells
    return cells.map(mapping).astype("str")
