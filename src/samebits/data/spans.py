"""Find a text's two entities: by inline tags, by offset columns, or by dicts as KLUE has them.

However they were given, a span column's cell then holds the text and its entities as JSON.
"""

import json
import re
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from samebits.config.schema import EntityParams, SpanParams
from samebits.data.cells import as_dict, folded, require
from samebits.data.files import md5
from samebits.errors import Malformed, UserError, listing

TAG = re.compile(r"<(/?)[eE]([12])>")
DICT_KEYS = ("start_idx", "end_idx")  # The end is the last character.
NAMES = ("subject", "object")
MOST_IN_AN_ERROR = 5

Row = dict[str, str]


class Span(NamedTuple):
    start: int
    end: int  # just after its last character
    type: str  # blank if unknown


class Marked(NamedTuple):
    text: str
    spans: list[Span]  # the subject and the object; none in a text that is only pre-trained on

    @classmethod
    def of(cls, cell: str) -> Marked:
        text, spans = json.loads(cell) if cell else ("", [])
        return cls(text, [Span(*span) for span in spans])

    def edges(self) -> list[tuple[int, int, bool]]:
        """Each marker's place, entity and whether it opens, in an order that nests where it can."""
        ranked = []
        for entity, (start, end, _) in enumerate(self.spans):
            ranked += [(start, True, -end, entity, entity), (end, False, -start, -entity, entity)]
        return [(place, entity, opens) for place, opens, _, _, entity in sorted(ranked)]


def sentence_key(cell: str) -> str:
    """The same for every pair of entities in one text."""
    return md5("".join(folded(Marked.of(cell).text).split()).encode(errors="replace"))


def as_tags(cell: str) -> str:
    """For people to read."""
    text = (marked := Marked.of(cell)).text
    for place, entity, opens in reversed(marked.edges()):
        text = f"{text[:place]}<{'/' * (not opens)}e{entity + 1}>{text[place:]}"
    return text


@dataclass(frozen=True)
class SpanReader:
    column: str
    settings: SpanParams

    @property
    def entities(self) -> tuple[EntityParams, EntityParams]:
        return self.settings.subject, self.settings.object

    @property
    def entity_columns(self) -> list[str]:
        return [name for entity in self.entities for name in entity.columns]

    def read(self, table: pd.DataFrame, source: object, optional: bool) -> pd.Series:
        """With `optional`, a table need not have entities at all."""
        if optional and not set(self.entity_columns) <= set(table.columns):
            return SpanReader(self.column, SpanParams()).read(table, source, optional)
        require(table, dict.fromkeys(self.entity_columns, "data.spans"), source)
        columns = {name: table[name].tolist() for name in (self.column, *self.entity_columns)}
        cells, faults = [], []
        for place, *values in zip(table.index, *columns.values(), strict=True):
            try:
                marked = self._marked(dict(zip(columns, values, strict=True)), optional)
                cells.append(json.dumps(marked, ensure_ascii=False))
            except Malformed as fault:
                faults.append(f"\n  row {place + 1}: {fault}")
        if faults:
            more = len(faults) - MOST_IN_AN_ERROR
            raise UserError(
                f"The entities in {self.column!r} of {source} cannot be read. Mend these rows, or "
                f"data.spans:{''.join(faults[:MOST_IN_AN_ERROR])}"
                + f"\n  and at least {more:,} more"
                * (more > 0)
            )
        return pd.Series(cells, table.index, dtype="str")

    def _marked(self, row: Row, optional: bool) -> Marked:
        text, subject = row[self.column], self.settings.subject
        if subject.column or subject.start:
            pairs = zip(NAMES, self.entities, strict=True)
            spans = [self._span(text, row, *pair) for pair in pairs]
        elif optional and not TAG.search(text):
            return Marked(text, [])
        else:
            text, spans = _untagged(text)
        for number, entity in enumerate(self.entities):
            if not text[spans[number].start : spans[number].end].strip():
                raise Malformed(f"the {NAMES[number]} is blank")
            if entity.type:
                spans[number] = spans[number]._replace(type=row[entity.type].strip())
        return Marked(text, spans)

    def _span(self, text: str, row: Row, name: str, entity: EntityParams) -> Span:
        word, kind, inclusive = row.get(entity.column or ""), "", self.settings.inclusive
        if entity.start and entity.end:
            places = [row[entity.start], row[entity.end]]
        else:
            given = as_dict((word or "").strip())
            if not given.keys() >= set(DICT_KEYS):
                raise Malformed(f"the {name} is {listing([word])}, not a dict with {DICT_KEYS}")
            places = [str(given[key]) for key in DICT_KEYS]
            word, kind, inclusive = given.get("word"), str(given.get("type") or "").strip(), True
        if not all(re.fullmatch(r"\s*\d{1,9}(\.0*)?\s*", place) for place in places):
            raise Malformed(f"the {name}'s offsets {listing(places)} are not whole numbers from 0")
        start, last = (int(float(place)) for place in places)
        end, where = last + inclusive, f"the {name}, from {start} to {last},"
        if not start < end <= len(text):
            raise Malformed(f"{where} is no part of a text of {len(text):,} characters")
        if word is not None and text[start:end].strip() != str(word).strip():
            raise Malformed(f"{where} is {listing([text[start:end]])}, not {listing([word])}")
        return Span(start, end, kind)


def _untagged(tagged: str) -> tuple[str, list[Span]]:
    tags = [
        (int(tag[2]), bool(tag[1]), len(TAG.sub("", tagged[: tag.start()])))
        for tag, _ in zip(TAG.finditer(tagged), range(5), strict=False)
    ]
    spans = []
    for entity in (1, 2):
        own = [(closes, place) for number, closes, place in tags if number == entity]
        if [closes for closes, _ in own] != [False, True]:
            raise Malformed(f"the text needs one <e{entity}>, and after it one </e{entity}>")
        spans.append(Span(own[0][1], own[1][1], ""))
    return TAG.sub("", tagged), spans
