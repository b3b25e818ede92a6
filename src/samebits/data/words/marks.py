"""A mark is a labelled stretch of a text. One that has a replacement is an edit.

A cell holds its text's marks as a JSON list.
"""

import json
from collections.abc import Iterable
from typing import NamedTuple

KINDS = NON_WORD, REAL_WORD, SPLIT, JOINED, REPEATED, OTHER = (
    "non_word",
    "real_word",
    "split",
    "joined",
    "repeated",
    "other",
)


class Mark(NamedTuple):
    start: int
    end: int  # just after its last character
    label: str
    text: str
    replacement: str | None = None
    confidence: float | None = None
    alternatives: list[dict[str, str | float]] | None = None
    drawn: bool | None = None  # an error that noise made, and no person


def as_cell(marks: Iterable[Mark]) -> str:
    known = [{key: x for key, x in mark._asdict().items() if x is not None} for mark in marks]
    return json.dumps(known, ensure_ascii=False) if known else "[]"


def marks_in(cell: str) -> list[Mark]:
    return [] if cell == "[]" else [Mark(**mark) for mark in json.loads(cell)]


def edited(text: str, edits: list[Mark]) -> str:
    """The edits are in order, and do not overlap."""
    parts, done = [], 0
    for edit in edits:
        parts += [text[done : edit.start], edit.replacement or ""]
        done = edit.end
    return "".join([*parts, text[done:]])


def undoing(edits: list[Mark]) -> list[Mark]:
    """The edits that lead back from the edited text."""
    found, shift = [], 0
    for edit in edits:
        start, new = edit.start + shift, edit.replacement or ""
        found.append(
            edit._replace(start=start, end=start + len(new), text=new, replacement=edit.text)
        )
        shift += len(new) - len(edit.text)
    return found


def described(marks: Iterable[Mark]) -> str:
    """For people to read."""
    return "; ".join(
        f"{mark.text} ({mark.label})"
        if mark.replacement is None
        else f"{mark.text} \u2192 {mark.replacement}"
        for mark in marks
    )
