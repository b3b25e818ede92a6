"""Guess the settings of a table with text to learn spelling from."""

from pathlib import Path

import numpy as np
import pandas as pd
from rapidfuzz.distance import Indel

from samebits.config.params import Tree
from samebits.config.schema import WORDS
from samebits.data.files import own_name
from samebits.data.reading import PLAIN_TEXT
from samebits.errors import UserError, listing

SAMPLE_ROWS = 200
TWINS, RELATIVES = 0.85, 0.6  # how alike a noisy text and its clean one are
CLEAN_NAMES = ("clean", "correct", "corrected", "right", "target")


def noisy_column(table: pd.DataFrame, clean: str, expected: bool) -> str | None:
    """The column that is nearly the clean one, in the rows that have both. Unless one is
    `expected`, those must be phrases, and very alike."""
    likeness, is_filled = {}, table[clean].str.contains(r"\w" if expected else r"\w \w+ \w")
    if not is_filled.any():
        return None
    for name in table.columns.drop(clean):
        row_indices = np.flatnonzero((table[name] != "") & is_filled)[:SAMPLE_ROWS]
        noisy_texts, clean_texts = (table[x].iloc[row_indices].tolist() for x in (name, clean))
        alike = [*map(Indel.normalized_similarity, noisy_texts, clean_texts, strict=True)]
        if alike and (RELATIVES if expected else TWINS) <= (mean := sum(alike) / len(alike)) < 1:
            likeness[name] = mean
    return max(likeness, key=likeness.__getitem__, default=None)


def clean_column(table: pd.DataFrame, candidates: list[str]) -> str:
    """Where no target is named."""
    named = [name for name in candidates if name.casefold() in CLEAN_NAMES]
    if len(found := named or candidates) != 1:
        raise UserError(f"Name the column of clean text with --target: {listing(table.columns)}.")
    return found[0]


def adopt_spelling(tree: Tree, data: Tree, clean: str, noisy: str | None) -> None:
    """Point the spelling recipe at a user's files, which `data` names."""
    own = tree["data"]
    split = own["split"] | {"group": clean} | {k: v for k, v in data.get("split", {}).items() if v}
    split["group"] = None if split.get("time") else split["group"]
    noisy = noisy or ("noisy" if clean != "noisy" else "noisier")
    is_table = own_name(Path(data["train"])).suffix.lower() in PLAIN_TEXT and not data.get("lines")
    lines = None if is_table else clean
    tree["data"] = own | data | {"columns": {noisy: WORDS}, "lines": lines, "split": split}
    tree["data"] |= {"spelling": own["spelling"], "extra": own["extra"]}
    for task in tree["tasks"].values():
        task["target"] = clean
