"""A corrector's knowledge of words: a dictionary's, and what the training rows add to it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from itertools import pairwise
from pathlib import Path
from typing import Self

import pandas as pd

from samebits.data.files import read_json, write_json
from samebits.data.words.dictionary import ARROW, Counts, Dictionary, sides
from samebits.data.words.marks import OTHER, Mark, edited
from samebits.data.words.passages import OTHER as OTHER_SHAPE
from samebits.data.words.passages import passage, plain, shape
from samebits.data.words.protection import alphabet_of
from samebits.data.words.slips import Slips
from samebits.data.writing import write_table

FOLDER, SLIPS = "lexicon", "slips.json"
TABLES = ("words", "pairs", "mistakes", "own")
MOST_OWN = 3_000_000  # entries; beyond that the rarest go
# An entry that fewer distinct texts have may be a name or a password, so it is never stored.
MIN_TEXT_COUNT = 2
NO_MISTAKES = frozenset[str]()  # shared, to save an object per text


def counted(text: str, edits: list[Mark]) -> Counter[str]:
    """What one row adds: its clean words, their pairs, and the mistakes that a person made.
    Each counts once, however often the row has it."""
    words = [*map(plain, passage(edited(text, edits)).words)]
    real = (edit for edit in edits if not edit.drawn and edit.label != OTHER)
    mistakes = (
        " ".join(e.text.split()) + ARROW + " ".join(f"{e.replacement}".split()) for e in real
    )
    return Counter(
        dict.fromkeys([*words, *map(" ".join, pairwise(words)), *map(plain, mistakes)], 1)
    )


def count_excluding(counts: Counts, row_counts: Counts, key: str) -> int:
    """Return the count that `key` would have, had `counts` been fitted without one row.

    `row_counts` is `counted` of that row, and is empty for a row that was not trained on.
    """
    count = counts.get(key, 0)
    if key not in row_counts:
        return count
    return count - 1 if count > MIN_TEXT_COUNT else 0


@dataclass(frozen=True)
class Lexicon:
    dictionary: Dictionary
    own: Counts  # how many distinct training texts have each entry
    slips: Slips

    @classmethod
    def fit(cls, dictionary: Dictionary, rows: Iterable[tuple[str, list[Mark]]]) -> Self:
        own: Counter[str] = Counter()
        mistakes_by_text: dict[bytes, frozenset[str]] = {}
        for text, edits in rows:
            entries = counted(text, edits)
            # Rows with the same clean text count as one, apart from their different mistakes.
            digest = blake2b(edited(text, edits).encode(), digest_size=16).digest()
            mistakes = frozenset(key for key in entries if ARROW in key)
            if (previous := mistakes_by_text.get(digest)) is None:
                own.update(entries)
                mistakes_by_text[digest] = mistakes or NO_MISTAKES
            else:
                own.update(sorted(mistakes - previous))
                mistakes_by_text[digest] = previous | mistakes
            if len(own) > 2 * MOST_OWN:
                own = Counter(dict(own.most_common(MOST_OWN)))
        common = {key: count for key, count in own.items() if count >= MIN_TEXT_COUNT}
        # Slips are rules of a few letters, so rare mistakes can contribute to them.
        if made := {key: count for key, count in own.items() if ARROW in key}:
            return cls(dictionary, common, Slips.fit(sides(dictionary.mistakes | made)))
        return cls(dictionary, common, dictionary.slips)

    @cached_property
    def words(self) -> list[str]:
        """Those that may replace another, shortest first."""
        own = (key for key in self.own if key.isalpha() or " " not in key)
        every = {*self.dictionary.words, *(key for key in own if shape(key) != OTHER_SHAPE)}
        return sorted(sorted(every), key=len)

    @cached_property
    def alphabet(self) -> frozenset[str]:
        return alphabet_of(self.words)

    def save(self, folder: Path) -> None:
        tables = vars(self.dictionary) | {"own": self.own}
        for name in TABLES:
            table = pd.DataFrame({"key": [*tables[name]], "count": [*tables[name].values()]})
            write_table(table.sort_values("key"), folder / FOLDER / f"{name}.parquet")
        write_json(folder / FOLDER / SLIPS, self.slips.chances)

    @classmethod
    def load(cls, folder: Path) -> Self:
        tables = (pd.read_parquet(folder / FOLDER / f"{name}.parquet") for name in TABLES)
        words, pairs, mistakes, own = (
            dict(zip(table["key"].tolist(), table["count"].tolist(), strict=True))
            for table in tables
        )
        return cls(
            Dictionary(words, pairs, mistakes), own, Slips(read_json(folder / FOLDER / SLIPS))
        )
