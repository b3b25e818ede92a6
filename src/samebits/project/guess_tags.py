"""Recognize entity data, and infer which column its tags refer to."""

import re
from contextlib import suppress

import pandas as pd

from samebits.data.numbers import without_marks
from samebits.data.token_rows import (
    TAG_COLUMN,
    TAG_COLUMN_NAME,
    find_offset_columns,
    get_offset_names,
    is_tag_column,
)
from samebits.data.words.tags import (
    as_sentence,
    parse_spans,
    parse_word_tags,
    read_tags,
    splits_word,
)
from samebits.errors import Malformed, UserError

SAMPLE_ROW_COUNT = 200
SAMPLE_TOKEN_COUNT = 5_000
SENTENCE_NAME = re.compile(r"(?i).*sent(ence)?([^a-z].*|id|idx|no|num|number)?")
TOKEN_NAME = re.compile(r"(?i)words?|tokens?|form")


def resolve_conll_target(table: pd.DataFrame, target: str) -> str:
    """A CoNLL file has no header, so the user's name for its tags is as good as any."""
    has_unnamed_tags = table.attrs.get("is_conll") and TAG_COLUMN in table and target not in table
    if has_unnamed_tags and (table.shape[1] == 2 or TAG_COLUMN_NAME.fullmatch(target)):
        return TAG_COLUMN
    return target


def infer_sentence_column(table: pd.DataFrame, target: str) -> str | None:
    """Return the column that groups the rows, if each is one token or one entity."""
    sample = table.iloc[:SAMPLE_TOKEN_COUNT]
    if sample[target].str.contains(r"[\[{]").any():
        return None
    inputs = sample.drop(columns=target)
    token_columns = [*filter(TOKEN_NAME.fullmatch, inputs.columns)]
    named_columns = [*filter(SENTENCE_NAME.fullmatch, inputs.columns)]
    has_tags = is_tag_column(sample[target].tolist())
    is_bio = has_tags and sample[target].str.match("[BI][-_]").any()
    if not (is_bio or (token_columns and (has_tags or named_columns))):
        return _infer_entity_text_column(inputs)
    run_counts = {}
    for name, cells in inputs.items():
        keys = cells.mask(cells == "").ffill()
        run_count = int((keys != keys.shift()).sum())
        is_identifier = name in named_columns or (has_tags and 4 * keys.nunique() > run_count)
        if is_identifier and 1 < run_count <= len(keys) / 2:
            run_counts[str(name)] = run_count
    if is_bio and not run_counts:
        raise UserError(
            f"The target {target!r} tags one token per row, but no column says which sentence a "
            "row is in. Name one in data.sentence_column, or put a blank line after each sentence."
        )
    return max(run_counts, key=lambda name: (name in named_columns, run_counts[name]), default=None)


def _infer_entity_text_column(inputs: pd.DataFrame) -> str | None:
    """Return the text that a start and an end column point into, at the edges of words."""
    if not get_offset_names(inputs.columns):
        return None
    for name in sorted(inputs.columns, key=lambda name: -inputs[name].str.len().mean())[:1]:
        if offset_columns := find_offset_columns(inputs, name):
            rows = inputs[inputs[offset_columns[0]] != ""].iloc[:SAMPLE_ROW_COUNT]
            starts, ends = (rows[column] for column in offset_columns)
            cells = pd.Series("[[" + starts + ", " + ends + ', "label"]]')
            return name if _score_spans(cells, rows[name]) > 0.8 else None
    return None


def infer_tagged_column(table: pd.DataFrame, target: str, is_stated: bool = False) -> str | None:
    """Return the column whose words `target` tags, or None if it holds no tags.

    Spans and BIO tags are tags even if they fit no column, so that the misfit is reported.
    """
    is_filled = ~without_marks(table[target]).isin(["", "[]"])
    sample = table[is_filled].iloc[:SAMPLE_ROW_COUNT]
    if sample.empty:
        return None
    has_spans = 2 * sum(bool(parse_spans(cell)) for cell in sample[target]) > len(sample)
    tag_rows = [] if has_spans else [*map(_parse_tags_or_none, sample[target])]
    tags = [tag for row in tag_rows for tag in row]
    is_sequence = len(tags) > 1.5 * len(sample) and 2 * len(set(tags)) < len(tags)
    is_certain = is_stated or has_spans or (is_sequence and is_tag_column(tags))
    if not (is_certain or (is_sequence and len({*map(len, tag_rows)}) > 1)):
        return None
    ranks = {}
    for name in sample.columns.drop(target):
        texts = sample[name].map(as_sentence)
        words = [text.split() for text in texts]
        fit = _score_spans(sample[target], texts) if has_spans else _score_lengths(tag_rows, words)
        # Parts of speech and lemmas fit as well as the words do, but are less varied.
        vocabulary = {word for row in words for word in row if any(map(str.isalpha, word))}
        ranks[name] = (
            fit > 0.5,
            round(fit, 1) * has_spans,
            len(vocabulary) * texts.str.len().mean(),
        )
    best = max(ranks, key=ranks.__getitem__, default=None)
    return best if best and (is_certain or ranks[best][0]) else None


def reject_unaccepted_rows(table: pd.DataFrame) -> None:
    """Prodigy exports the examples that were rejected or ignored too, with their wrong spans."""
    if "answer" in table and (is_wrong := table["answer"].isin(["reject", "ignore"])).any():
        raise UserError(
            f"{is_wrong.sum():,} rows have the `answer` reject or ignore, so their tags are not "
            "confirmed. Remove those rows, or learn from them with --drop answer."
        )


def _parse_tags_or_none(cell: str) -> list[str]:
    with suppress(Malformed):
        return parse_word_tags(cell)
    return []


def _score_lengths(tag_rows: list[list[str]], word_rows: list[list[str]]) -> float:
    """Return the fraction of rows with several tags that have one for each word."""
    pairs = zip(tag_rows, word_rows, strict=True)
    fits = [len(tags) == len(words) for tags, words in pairs if len(tags) > 1]
    return sum(fits) / max(len(fits), 1)


def _score_spans(cells: pd.Series, texts: pd.Series) -> float:
    """Return the fraction of rows whose spans all lie on whole words of the text."""
    fitting_count = 0
    for cell, text in zip(cells, texts, strict=True):
        with suppress(Malformed):
            fitting_count += not any(splits_word(mark, text) for mark in read_tags(cell, text))
    return fitting_count / len(cells)
