"""Read tags as users have them: spans with offsets, or a label for each word."""

import re
from collections.abc import Sequence

from samebits.data.labels import get_label_name
from samebits.data.literals import Literal, parse_literal, parse_unquoted_list, serialize_literal
from samebits.data.token_rows import END_NAME, PREFIXED_TAG, START_NAME
from samebits.data.words.marks import Mark
from samebits.errors import Malformed, listing

OUTSIDE = ("O", "")
LABEL_KEYS = (
    *("label", "labels", "type", "entity_type", "entity_group", "entity", "tag", "category"),
    *("class", "name"),
)
# Where spaCy, Label Studio and other exports nest a text's spans.
WRAPPER_KEYS = ("entities", "ents", "spans", "annotations", "result", "value", "labels", "label")
TOKEN_KEYS = ("text", "token", "word", "form")

type Fields = dict[str, Literal]


def as_sentence(cell: str) -> str:
    """A list of words gets spaces between them. A mapping gives its text."""
    value = parse_literal(cell)
    if isinstance(value, dict):
        text = value.get("text", next(iter(value.values())) if len(value) == 1 else None)
        return text if isinstance(text, str) else cell
    if value is None:
        return cell
    return " ".join("_".join(_get_token_text(token).split()) or "_" for token in value)


def _get_token_text(token: Literal) -> str:
    if isinstance(token, dict):
        token = next((token[key] for key in TOKEN_KEYS if key in token), token)
    return serialize_literal(token)


def read_tags(cell: str, text: str, label_names: Sequence[str] = ()) -> list[Mark]:
    try:
        if (spans := parse_spans(cell)) is not None:
            return sorted({_locate_span(span, text, label_names) for span in spans})
        return _by_word([get_label_name(tag, label_names) for tag in parse_word_tags(cell)], text)
    except ValueError as error:
        raise Malformed(str(error)) from None


def parse_spans(cell: str) -> list[Fields] | None:
    """Return the fields of each span, or None if `cell` does not hold spans."""
    value = parse_literal(cell)
    return None if value is None else _collect_spans(value)


def parse_word_tags(cell: str) -> list[str]:
    items = parse_literal(cell)
    items = parse_unquoted_list(cell) if items is None else items
    if items is None and not cell.lstrip().startswith(("[", "{")):
        tags = re.split(r"[\s,|]+", cell.strip())
        is_bio = all(tag == "O" or PREFIXED_TAG.fullmatch(tag) for tag in tags)
        return tags if is_bio else cell.split()  # A comma is a part-of-speech tag too.
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise Malformed("the tags are not a valid list of labels, or of spans with offsets")
    return [*map(str, items)]


def _collect_spans(value: Literal) -> list[Fields] | None:
    if isinstance(value, str):
        return None
    if isinstance(value, dict):
        return _collect_from_mapping({key.casefold(): item for key, item in value.items()})
    spans: list[Fields] = []
    for item in value:
        item_spans = _collect_from_tuple(item) if isinstance(item, list) else _collect_spans(item)
        if item_spans is None:
            return None
        spans += item_spans
    return spans


def _collect_from_tuple(items: list[Literal]) -> list[Fields] | None:
    """`[0, 7, "PER"]`, or `["PER", 0, 7]`. Any further item is ignored."""
    is_offset = [isinstance(item, str) and item.isdecimal() for item in items]
    if is_offset[:2] == [True, True]:
        return [{"start": items[0], "end": items[1], "label": items[2] if items[2:] else ""}]
    if is_offset == [False, True, True]:
        return [{"start": items[1], "end": items[2], "label": items[0]}]
    return None


def _collect_from_mapping(fields: Fields) -> list[Fields] | None:
    start_key = next(filter(START_NAME.fullmatch, fields), "offset")
    if start_key not in fields:
        if "from_id" in fields or "choices" in fields or not fields:  # Label Studio's other results
            return []
        wrapped = next((fields[key] for key in WRAPPER_KEYS if key in fields), None)
        return None if wrapped is None else _collect_spans(wrapped)
    span = {
        "start": fields[start_key],
        "end": fields.get(next(filter(END_NAME.fullmatch, fields), ""), ""),
    }
    span["label"] = next((fields[key] for key in LABEL_KEYS if fields.get(key)), "")
    span |= {key: fields[key] for key in ("text", "length") if fields.get(key)}
    if isinstance(span["start"], list):  # Hugging Face Datasets stores a list per field.
        columns = {key: column for key, column in span.items() if isinstance(column, list)}
        return [
            dict(zip(columns, row, strict=False)) for row in zip(*columns.values(), strict=False)
        ]
    return [span]


def _locate_span(span: Fields, text: str, label_names: Sequence[str]) -> Mark:
    first, last, length = (
        serialize_literal(span.get(key, "")) for key in ("start", "end", "length")
    )
    if not last and first.isdecimal() and length.isdecimal():
        last = str(int(first) + int(length))
    label = span.get("label", "")
    label = serialize_literal(label[0] if isinstance(label, list) and label else label).strip()
    if not (first.isdecimal() and last.isdecimal() and label):
        raise Malformed(f"the span {listing([span])} needs a start, an end and a label")
    start, end = int(first), int(last)
    if end > len(text) or not (words := text[start:end].strip()):
        raise Malformed(
            f"{start} to {end} is no part of a text of {len(text):,} characters. Offsets must "
            "count characters, not tokens or bytes"
        )
    if serialize_literal(span.get("text", words)).strip() != words:
        raise Malformed(f"{start} to {end} is {words[:80]!r}, not {listing([span['text']])}")
    start = text.index(words, start)
    return Mark(start, start + len(words), get_label_name(label, label_names), words)


def splits_word(mark: Mark, text: str) -> bool:
    """Whether the span begins or ends between two Latin letters. Other scripts attach particles."""
    pairs = (text[max(offset - 1, 0) : offset + 1] for offset in (mark.start, mark.end))
    return any(len(pair) == 2 and pair.isascii() and pair.isalpha() for pair in pairs)


def _by_word(labels: list[str], text: str) -> list[Mark]:
    """B- opens a span, and so does I- after another label. A bare label joins its like."""
    words, spans = [*re.finditer(r"\S+", text)], list[Mark]()
    if len(labels) != len(words):
        raise Malformed(f"there are {len(labels):,} tags for {len(words):,} words")
    if all(label.isdecimal() for label in labels):
        raise Malformed(
            "the tags are numbers. Give their names in order, as in "
            "'tasks.NAME.label_names=[O, B-PER, I-PER]'"
        )
    open_label = None
    for word, tag in zip(words, labels, strict=True):
        prefix, label = match.groups() if (match := PREFIXED_TAG.fullmatch(tag)) else ("I", tag)
        if tag in ("B", "I"):  # Data sets with one type of entity leave its name out.
            prefix, label = tag, "entity"
        if tag not in OUTSIDE:
            start = spans.pop().start if prefix in "IEL" and label == open_label else word.start()
            spans.append(Mark(start, word.end(), label, text[start : word.end()]))
        open_label = label if prefix in "BI" else None
    return spans
