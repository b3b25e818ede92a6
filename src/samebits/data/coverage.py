"""Measure how much of a text column an English model, or a given tokenizer, cannot read.

Shares are counted in letters: many scripts put no spaces between words, and emoji are no letters.
"""

import logging
import re

import numpy as np

from samebits.config.schema import ATOM, CELL_TYPES, ID_TYPES, MOLECULE
from samebits.data.tokenizer import Words
from samebits.errors import UserError

log = logging.getLogger(__name__)

MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"

LETTER = re.compile(r"[^\W\d_]")
# Subword vocabularies spell any ASCII word, up to WordPiece's limit of 100 characters.
NON_ENGLISH_LETTERS = re.compile(r"[^\W\d_a-zA-Z]+|[a-zA-Z]{101,}")
MAX_CELL_LENGTH = 1000  # characters that are examined
MAX_LETTER_SHARE = 0.2
WARNING_LETTER_SHARE = 0.02
MIN_ROW_SHARE = 0.05  # Fewer affected rows than this do not decide for a column.


def get_text_columns(types: dict[str, str]) -> list[str]:
    """Return the columns that a tokenizer reads. Those of users' own types are among them."""
    other_types = {*CELL_TYPES, *ID_TYPES, MOLECULE, ATOM}
    return [name for name, kind in types.items() if kind not in other_types]


def needs_multilingual_model(cells: list[str]) -> bool:
    """Return whether much of the column, or most of many of its rows, is not in English letters."""
    cells = [cell[:MAX_CELL_LENGTH] for cell in cells]
    counts = np.array([_get_non_english_mask(cell).sum() for cell in cells])
    letter_counts = _count_letters(cells)
    non_english_row_count = np.count_nonzero(2 * counts > letter_counts)
    has_many_rows = non_english_row_count >= max(MIN_ROW_SHARE * len(cells), 1)
    return bool(has_many_rows or _compute_share(counts, letter_counts) >= MAX_LETTER_SHARE)


def validate_coverage(column: str, cells: list[str], words: Words, model_name: str) -> None:
    """Refuse a tokenizer that maps MAX_LETTER_SHARE of the letters to its unknown token."""
    cells = [cell[:MAX_CELL_LENGTH] for cell in cells]
    counts = np.array([_count_unknown_letters(cell, words) for cell in cells])
    share = _compute_share(counts, _count_letters(cells))
    if share < WARNING_LETTER_SHARE:
        return
    remedy = "null, which trains a new model and its tokenizer on the rows"
    if model_name != MULTILINGUAL_MODEL:
        remedy = f"{MULTILINGUAL_MODEL} (with model.revision {MULTILINGUAL_REVISION}), or {remedy}"
    message = (
        f"The tokenizer of model.name {model_name!r} cannot read {share:.0%} of the letters in the "
        f"column {column!r}: they become the unknown token ([UNK]). Set model.name to {remedy}."
    )
    if share >= MAX_LETTER_SHARE:
        raise UserError(message)
    log.warning(message)


def _get_non_english_mask(cell: str) -> np.ndarray:
    mask = np.zeros(len(cell), dtype=bool)
    for match in NON_ENGLISH_LETTERS.finditer(cell):
        mask[match.start() : match.end()] = True
    return mask


def _count_unknown_letters(cell: str, words: Words) -> int:
    mask = _get_non_english_mask(cell)
    if not mask.any():
        return 0
    encoding = words.tokenizer.encode(cell, add_special_tokens=False)
    is_unknown = np.zeros_like(mask)
    for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
        if token == words.unknown_token_id:
            is_unknown[start:end] = True
    return int((mask & is_unknown).sum())


def _count_letters(cells: list[str]) -> np.ndarray:
    return np.array([len(LETTER.findall(cell)) for cell in cells])


def _compute_share(counts: np.ndarray, letter_counts: np.ndarray) -> float:
    if np.count_nonzero(counts) < max(MIN_ROW_SHARE * len(counts), 1):
        return 0.0
    return float(counts.sum() / letter_counts.sum())
