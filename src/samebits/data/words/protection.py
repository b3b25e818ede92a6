"""Which words a corrector may touch at all."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable

import regex

from samebits.data.words.passages import OTHER, Passage, plain, shape

# Addresses, paths, file names, handles, markup and options, from space to space; and `code`.
VERBATIM = regex.compile(
    r"(?<!\S)\S*?(?:\w[.:=]\w|[/\\@#_&$%<>{}\ufffd]\w|\w[/\\@_<>{}\ufffd]|\w\(\)|\S\p{M})\S*"
    r"|(?<!\S)--?\w\S*|`[^`\n]+`"
)
RAREST_LETTER = 1e-3  # as a share of all letters in a lexicon's words


def alphabet_of(words: Iterable[str]) -> frozenset[str]:
    counts = Counter("".join(words))
    fewest = RAREST_LETTER * counts.total()
    return frozenset("'").union(letter for letter, count in counts.items() if count >= fewest)


def free_words(own: Passage, alphabet: frozenset[str]) -> list[bool]:
    """Plain words in the lexicon's own letters, outside anything that must stay verbatim."""
    free = [
        shape(word) != OTHER and alphabet.issuperset(plain(word)) and plain(word) != "n't"
        for word in own.words
    ]
    for match in VERBATIM.finditer(own.text):
        first, end = (bisect_left(own.starts, place) for place in match.span())
        free[first:end] = [False] * (end - first)
    return free
