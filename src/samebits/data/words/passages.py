"""Find a text's words, and cut a long text into passages.

Every sign counts as a word too, so that any part of a text can be tagged.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import regex

from samebits.data.examples import Examples

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
LETTER = rf"[\w--{UNSPACED}]"
WORD = regex.compile(rf"(?V1){LETTER}+(?:['\u2019]{LETTER}+)*|[^\s\ufeff]")
SENTENCE_ENDS = frozenset(".!?\u3002")
LOWER, TITLE, UPPER, OTHER = SHAPES = range(4)


class Passage(NamedTuple):
    text: str
    words: list[str]
    starts: list[int]

    def end(self, word: int) -> int:
        return self.starts[word] + len(self.words[word])


def passage(text: str) -> Passage:
    found = [*WORD.finditer(text)]
    return Passage(text, [word[0] for word in found], [word.start() for word in found])


def plain(word: str) -> str:
    """As a lexicon lists it."""
    return word.lower().replace("\u2019", "'")


@lru_cache(maxsize=2**16)
def shape(word: str) -> int:
    if not word.replace("'", "").replace("\u2019", "").isalpha():
        return OTHER
    if word.islower():
        return LOWER
    if word == word.capitalize() != word.lower():
        return TITLE
    return UPPER if word.isupper() else OTHER


def cased_like(word: str, model: str) -> str:
    """Give a plain word the case and the apostrophe of another."""
    first = shape(model.split()[0])
    word = word.upper() if first == UPPER else word.capitalize() if first == TITLE else word
    return word.replace("'", "\u2019") if "\u2019" in model else word


def cuts(text: str, most: int) -> list[int]:
    """Where the passages after the first begin. Each has at most this many words, and where it can
    ends with a sentence, or else at a space."""
    if len(text) <= most:
        return []
    (_, words, starts), found, first = passage(text), [], 0
    while len(words) - first > most:
        latest = range(first + most, first + most // 4, -1)
        spaced = [word for word in latest if text[starts[word] - 1].isspace()]
        opening = (word for word in spaced if words[word - 1] in SENTENCE_ENDS)
        found.append(starts[first := next(opening, (spaced or latest)[0])])
    return found


def as_examples(texts: list[str]) -> Examples:
    """Their elements are characters."""
    characters = np.frombuffer("".join(texts).encode("utf-32-le"), np.int32)
    return Examples(np.fromiter(map(len, texts), np.int64), {"characters": characters})


def texts_of(examples: Examples) -> list[str]:
    whole = examples.elements["characters"].tobytes().decode("utf-32-le")
    bounds = zip(examples.starts.tolist(), examples.lengths.tolist(), strict=True)
    return [whole[start : start + length] for start, length in bounds]
