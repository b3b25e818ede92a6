"""Guess which column holds a text with two entities, and how the table gives them."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from samebits.config.params import Tree
from samebits.config.schema import SPAN
from samebits.config.tables import span_column
from samebits.data.cells import as_dict, folded
from samebits.data.spans import DICT_KEYS, NAMES, TAG
from samebits.errors import UserError

SAMPLE_ROWS = 200
START = re.compile(r"(?i)(.+?)[_ .-]?(start|begin)([_ .-]?(idx|index|char|offset|pos))?")
SUBJECT = re.compile(r"(?i)sub|head|.*1|first|left|source")
OBJECT = re.compile(r"(?i)obj|tail|.*2|second|right|target")
NULL_LABELS = ("no_relation", "no relation", "no-relation", "norelation", "other", "na", "none")


def guess_spans(table: pd.DataFrame, expected: bool) -> tuple[str, dict[str, Any]] | None:
    """Return the column, and the section data.spans. Unless spans are `expected`, columns such as
    trip_start and trip_end count only beside words that the text holds."""
    table = table.iloc[:SAMPLE_ROWS]
    columns = {str(name): cells.tolist() for name, cells in table.items()}
    for name, cells in columns.items():
        has_tags = "</" in "".join(cells)
        if has_tags and _mostly(len({tag[2] for tag in TAG.finditer(x)}) == 2 for x in cells):
            return name, {key: _typed(table, {}, f"e{n}", key) for n, key in enumerate(NAMES, 1)}

    dicts = [
        name
        for name, cells in columns.items()
        if DICT_KEYS[0] in "".join(cells)
        and _mostly(as_dict(cell).keys() >= {*DICT_KEYS} for cell in cells)
    ]
    entities = {name: {"column": name} for name in dicts} or _offset_columns(table)
    used = {column for entity in entities.values() for column in entity.values()}
    if len(entities) != 2 or not (others := [name for name in table.columns if name not in used]):
        return None
    text = max(others, key=lambda name: table[name].str.len().mean())
    for words in (own.get("column") for own in entities.values() if not (dicts or expected)):
        if not words or not _mostly(map(str.__contains__, table[text], table[words], strict=True)):
            return None
    order = sorted(entities, key=lambda name: bool(OBJECT.match(name)) - bool(SUBJECT.match(name)))
    spans: dict[str, Any] = {key: entities[name] for key, name in zip(NAMES, order, strict=True)}
    if "start" in (subject := spans["subject"]) and "column" in subject:
        starts, ends = (table[subject[key]].astype(float) for key in ("start", "end"))
        spans["inclusive"] = _mostly(ends - starts + 1 == table[subject["column"]].str.len())
    return text, spans


def adopt_spans(tree: Tree, table: pd.DataFrame, spans: tuple[str, dict[str, Any]] | None) -> None:
    """Make the span column the only input, and each task with one label a relation."""
    tree["data"]["columns"] = {spans[0]: SPAN} if spans else {}
    tree["data"]["spans"] = spans[1] if spans else {}
    for task in tree["tasks"].values():
        if (
            task.get("kind", "classify") in ("classify", "relation")
            and task["target"] in table.columns
        ):
            task["kind"] = "relation"
            task["null_label"] = task.get("null_label") or _null_label(table[task["target"]])


def require_spans(tree: Tree) -> None:
    if not span_column(tree["data"]["columns"]):
        raise UserError(
            "No column has <e1> and <e2> tags, and no two hold entities as dicts or as offsets "
            "like subject_start and subject_end. Name the text, as data.columns.NAME=span, and "
            "the entities, as data.spans.subject.start=COLUMN and so on."
        )


def _null_label(cells: pd.Series) -> str | None:
    labels = {folded(label): label for label in sorted(cells.unique())}
    return next((labels[name] for name in NULL_LABELS if name in labels), None)


def _offset_columns(table: pd.DataFrame) -> dict[str, dict[str, str]]:
    """Each entity's, by the word that their names begin with."""
    found = {}
    for match in filter(None, map(START.fullmatch, table.columns)):
        stem, start = match[1], match[0]
        end = _named(table, rf"{re.escape(stem)}[_ .-]?(end|stop){re.escape(match[3] or '')}")
        if end and all(table[name].str.fullmatch(r"\s*\d+(\.0)?").all() for name in (start, end)):
            word = _named(table, rf"{re.escape(stem)}([_ .-]?(word|text|name|entity|mention))?")
            entity = {"start": start, "end": end} | ({"column": word} if word else {})
            found[stem] = _typed(table, entity, stem)
    return found


def _typed(table: pd.DataFrame, entity: dict[str, str], *stems: str) -> dict[str, str]:
    column = _named(table, rf"({'|'.join(map(re.escape, stems))})[_ .-]?type")
    return entity | ({"type": column} if column else {})


def _named(table: pd.DataFrame, pattern: str) -> str | None:
    return next((name for name in table.columns if re.fullmatch(pattern, name, re.I)), None)


def _mostly(flags: Iterable[bool]) -> bool:
    """The other rows are then refused by number."""
    return bool(2 * sum(every := list(flags)) > len(every))
