"""Turn files that have a row per token, or per entity, into a row per sentence."""

import csv
import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from samebits.data.blocks import in_blocks
from samebits.data.cells import folded, keys_of
from samebits.errors import Malformed, listing

type Row = Sequence[str]

CONLL_SUFFIXES = (".conll", ".conllu", ".conll03", ".iob", ".iob2", ".bio")
TOKEN_COLUMN, TAG_COLUMN = "tokens", "tags"  # of a file that has no header
SAMPLE_ROW_COUNT = 2_000
PREFIXED_TAG = re.compile(r"([BIESLU])[-_](.+)")
TAG_COLUMN_NAME = re.compile(r"(?i)(.*[_ .-])?(ner|ne|bio|iob2?|tags?|labels?|entit(y|ies))")
START_NAME = re.compile(r"(?i)(char_?)?(start|begin)[_ ]?(offset|char|idx|index|pos)?")
END_NAME = re.compile(r"(?i)(char_?)?(end|stop)[_ ]?(offset|char|idx|index|pos)?")
_CONLLU_COLUMNS = (
    *("index", TOKEN_COLUMN, "lemma", "upos", "xpos"),
    *("feats", "head", "deprel", "deps", "misc"),
)
_PART_OF_SPEECH = re.compile(r"[A-Z$.,:()'`\"#-]+")
_PARTIAL_TOKEN_INDEX = re.compile(r"\d+[-.]\d+")  # CoNLL-U's multiword tokens and empty nodes

# CoNLL files have no quoting. A token-per-row table from a spreadsheet does.
LINE_SPLITTERS: tuple[Callable[[Iterable[str]], Iterator[Row]], ...] = (
    lambda lines: (line.rstrip().split("\t") for line in lines),
    lambda lines: (re.findall(r"[^ \t\r\n]+", line) for line in lines),
    lambda lines: csv.reader(lines),
    lambda lines: csv.reader(lines, delimiter=";"),
)


@dataclass(frozen=True)
class TokenLayout:
    column_names: Row
    has_header: bool


def is_tag_column(values: Collection[str]) -> bool:
    """Whether these are tags of single tokens: BIO or BIOES, or bare with mostly `O`."""
    counts = Counter(value.strip() for value in values)
    prefixed_count = sum(count for tag, count in counts.items() if PREFIXED_TAG.fullmatch(tag))
    has_beginnings = any(tag.startswith(("B-", "B_", "I-", "I_")) for tag in counts)
    if has_beginnings and counts["O"] and counts["O"] + prefixed_count >= 0.95 * len(values):
        return True
    return 2 * counts["O"] > len(values)


def find_token_layout(
    rows: Iterable[Row], requested_columns: Collection[str], given_names: Row, is_conll: bool
) -> TokenLayout | None:
    """Recognize token rows with blank rows between sentences. `is_conll` says that the file's
    suffix promises them."""
    sample = list(itertools.islice(rows, SAMPLE_ROW_COUNT))
    widths = Counter(len(row) for row in sample if not _is_blank(row))
    if not widths or not (is_conll or any(map(_is_blank, sample))):
        return None
    width = widths.most_common(1)[0][0]
    sentences = list(_split_sentences(sample, width))
    tokens = [row for sentence in sentences for _, row in sentence if len(row) == width]
    if len(tokens) < max(0.95 * sum(map(len, sentences)), 1) or width < 2:
        return None
    has_header = _is_header(tokens, requested_columns)
    columns = list(zip(*tokens[has_header:], strict=True))
    tag_indices = [index for index, values in enumerate(columns) if is_tag_column(values)]
    has_sentences = len(sentences) > 1 and len(tokens) >= 2 * len(sentences)
    has_words = any(_count_words(values) > len(tokens) / 50 for values in columns)
    has_tags = tag_indices or (width == 2 and not has_header and _is_part_of_speech(columns[-1]))
    if not (columns and (is_conll or (has_sentences and has_words and has_tags))):
        return None
    if has_header:
        return TokenLayout([name.strip() for name in tokens[0]], has_header=True)
    names = given_names if len(given_names) == width else _name_columns(columns, tag_indices)
    return TokenLayout(names, has_header=False)


def read_sentence_blocks(rows: Iterable[Row], layout: TokenLayout) -> Iterator[pd.DataFrame]:
    """Yield a row per sentence, in which each cell lists its column's values."""
    for block in in_blocks(_read_sentences(rows, layout), lambda cells: sum(map(len, cells))):
        table = pd.DataFrame(block, columns=list(layout.column_names), dtype="str")
        table.attrs["is_conll"] = not layout.has_header
        yield table


def group_by_sentence(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Merge the rows that `column` puts in one sentence. A blank cell continues the previous one.

    If the table has offsets into `column`, each row is an entity, and the other cells become spans.
    """
    keys = table[column].mask(table[column].str.strip() == "").ffill().fillna("")
    offset_columns = find_offset_columns(table.assign(**{column: keys}), column)
    # Sentence numbers may restart in each document, so only adjacent tokens belong together.
    sentence_keys = keys if offset_columns else (keys != keys.shift()).cumsum()
    indices_by_key: dict[object, list[int]] = {}
    for index, key in enumerate(sentence_keys.tolist()):
        indices_by_key.setdefault(key, []).append(index)
    sentences = list(indices_by_key.values())
    if len(sentences) == len(table) and not offset_columns:
        return table
    merged = {column: keys.iloc[[rows[0] for rows in sentences]].tolist()}
    offsets = [table[name].tolist() for name in offset_columns]
    for name in table.columns.drop([column, *offset_columns]):
        values = table[name].tolist()
        if _describes_sentences(values, sentences, bool(offsets)):
            merged[name] = [values[rows[0]] for rows in sentences]
            continue
        if offsets:
            spans = list(zip(*offsets, values, strict=True))
            lists = [[spans[i] for i in rows if spans[i][0].strip()] for rows in sentences]
        else:
            lists = [[values[i] for i in rows] for rows in sentences]
        merged[name] = [json.dumps(items, ensure_ascii=False) for items in lists]
    grouped = pd.DataFrame(merged, dtype="str")
    grouped.attrs = table.attrs
    return grouped


def get_offset_names(names: Collection[str]) -> list[str]:
    """Return the names of a start and an end offset, if both are among `names`."""
    matches = [next(filter(x.fullmatch, names), "") for x in (START_NAME, END_NAME)]
    return matches if all(matches) else []


def find_offset_columns(table: pd.DataFrame, text_column: str) -> list[str]:
    """Return the start and end columns, if their values are positions in `text_column`."""
    names = get_offset_names(table.columns)
    if not names or text_column in names:
        return []
    filled = table[table[names[0]].str.strip() != ""]
    starts, ends = (pd.to_numeric(keys_of(filled[name]), errors="coerce") for name in names)
    fits = (starts >= 0) & (starts < ends) & (ends <= filled[text_column].str.len())
    return names if len(filled) and fits.mean() > 0.9 and not (ends % 1).any() else []


def _describes_sentences(values: list[str], sentences: list[list[int]], are_entities: bool) -> bool:
    """Whether a column such as a split or a document id has one value per sentence. An entity's
    label may have that by chance."""
    if "O" in values or (are_entities and "train" not in values):
        return False
    return all(values[index] == values[rows[0]] for rows in sentences for index in rows)


def _is_blank(row: Row) -> bool:
    return not any(map(str.strip, row))


def _split_sentences(rows: Iterable[Row], width: int) -> Iterator[list[tuple[int, Row]]]:
    """Yield each sentence's token rows with their line numbers, without markers and comments."""
    sentence: list[tuple[int, Row]] = []
    for line_number, row in enumerate(itertools.chain(rows, [[]]), start=1):
        if _is_blank(row) or row[0].startswith("-DOCSTART-"):
            if sentence:
                yield sentence
            sentence = []
            continue
        is_comment = row[0].startswith("#") and not sentence and (len(row) != width or "=" in row)
        is_partial = width == len(_CONLLU_COLUMNS) and _PARTIAL_TOKEN_INDEX.fullmatch(row[0])
        if not (is_comment or is_partial):
            sentence.append((line_number, row))


def _read_sentences(rows: Iterable[Row], layout: TokenLayout) -> Iterator[list[str]]:
    width = len(layout.column_names)
    for index, sentence in enumerate(_split_sentences(rows, width)):
        for line_number, row in sentence:
            if len(row) != width:
                raise Malformed(
                    f"has a token per line in {width} columns, but line {line_number} has "
                    f"{len(row)} ({listing(row, most=4)}). Correct that line."
                )
        tokens = [row for _, row in sentence[layout.has_header and index == 0 :]]
        if tokens:
            yield [json.dumps(values, ensure_ascii=False) for values in zip(*tokens, strict=True)]


def _is_header(tokens: list[Row], requested_columns: Collection[str]) -> bool:
    """A header names its tag column, with a word that no token row has in that column."""
    requested_names = set(map(folded, requested_columns))
    if any(cell == "O" or PREFIXED_TAG.fullmatch(cell) for cell in tokens[0]):
        return False
    return any(
        (folded(name) in requested_names or TAG_COLUMN_NAME.fullmatch(name.strip()))
        and all(row[index] != name for row in tokens[1:])
        for index, name in enumerate(tokens[0])
    )


def _count_words(values: Row) -> int:
    """Count the distinct words, or return 0 if the values are phrases or numbers."""
    words = [value for value in values if " " not in value.strip() and not value.isdecimal()]
    return len(set(words)) if len(words) > 0.7 * len(values) else 0


def _is_part_of_speech(values: Row) -> bool:
    return all(map(_PART_OF_SPEECH.fullmatch, values)) and 3 < len(set(values)) < len(values) / 4


def _name_columns(columns: list[tuple[str, ...]], tag_indices: list[int]) -> Row:
    if len(columns) == len(_CONLLU_COLUMNS) and all(map(str.isdecimal, columns[0])):
        return _CONLLU_COLUMNS
    # Entities follow chunks in CoNLL-2003. In GermEval, nested entities follow the outer ones.
    tag_index = tag_indices[-1] if tag_indices else len(columns) - 1
    for index in reversed(tag_indices[:-1]):
        if {*columns[tag_index]} <= {*columns[index]} and "B-NP" not in columns[index]:
            tag_index = index
    others = [index for index in range(len(columns)) if index != tag_index]
    token_index = next((index for index in others if _count_words(columns[index])), others[0])
    names = [f"column_{index + 1}" for index in range(len(columns))]
    names[token_index], names[tag_index] = TOKEN_COLUMN, TAG_COLUMN
    return names
