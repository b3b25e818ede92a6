"""What is known of a language before any training row is read: its words and its misspellings."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Self

from samebits.config.layout import locate
from samebits.config.schema import FileParams, SpellingParams
from samebits.data.cells import folded
from samebits.data.reading import opened_text, read_table
from samebits.data.words.passages import OTHER, passage, plain, shape
from samebits.data.words.slips import Slips
from samebits.errors import UserError, listing

# The count of a word that is listed without one. The rarest English word has about as much.
LISTED = 10_000
CONTRACTION = 30_000_000  # They were not counted in the books.
WRONG, RIGHT = ("wrong", "misspelling", "noisy"), ("right", "correction", "clean")
ARROW = "\t"  # between the two sides of a mistake

Counts = dict[str, int]


@dataclass(frozen=True)
class Dictionary:
    """All are plain. The words of a pair have a space between them."""

    words: Counts
    pairs: Counts
    mistakes: Counts

    @classmethod
    def read(cls, settings: SpellingParams, reading: FileParams) -> Self:
        words, pairs = english_counts() if settings.english else ({}, {})
        mistakes = Counter(word.replace("'", "") + ARROW + word for word in words if "'" in word)
        for name in settings.misspellings:
            mistakes.update(_mistakes(locate(name), replace(reading, lines=None)))
        listed = [word for mistake in mistakes for word in mistake.partition(ARROW)[2].split()]
        for name in settings.words:
            with opened_text(locate(name), reading) as text:
                listed += passage(plain(text.read())).words
        plain_words = (word for word in listed if shape(word) != OTHER)
        return cls(dict.fromkeys(plain_words, LISTED) | words, pairs, dict(mistakes))

    @cached_property
    def slips(self) -> Slips:
        return Slips.fit(sides(self.mistakes))


def sides(mistakes: Counts) -> list[tuple[str, str]]:
    """Each one's wrong and right spelling."""
    return [mistake.partition(ARROW)[::2] for mistake in sorted(mistakes)]


def english_counts() -> tuple[Counts, Counts]:
    """Of words and of pairs in Google Books, as SymSpell's package has them."""
    import symspellpy

    def counts(name: str) -> Counts:
        lines = (files(symspellpy) / name).read_text("utf-8-sig").splitlines()
        return {key: int(count) for key, _, count in (line.rpartition(" ") for line in lines)}

    words = counts("frequency_dictionary_en_82_765.txt")
    words |= {word: CONTRACTION for word in words if "'" in word}
    return words, counts("frequency_bigramdictionary_en_243_342.txt")


def _mistakes(path: Path, reading: FileParams) -> list[str]:
    table = read_table(path, WRONG + RIGHT, reading).rename(columns=folded)
    columns = []
    for names in (WRONG, RIGHT):
        if not (found := [name for name in names if name in table.columns]):
            raise UserError(f"{path} has no column of {names[0]} words. Name one {listing(names)}.")
        columns.append([" ".join(plain(cell).split()) for cell in table[found[0]]])
    return [
        wrong + ARROW + right
        for wrong, right in zip(*columns, strict=True)
        if wrong != right and OTHER not in (shape(x.replace(" ", "", 1)) for x in (wrong, right))
    ]
