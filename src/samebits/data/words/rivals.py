"""For a written word, the few others that it most likely stands for, before any context is read."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from jellyfish import metaphone
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

from samebits.data.words.dictionary import ARROW, LISTED
from samebits.data.words.lexicon import Lexicon

MOST, MOST_OF_KNOWN = 6, 3
WEIGHED = 4  # times as many get a closer look
LONGEST = 40  # letters
# A known word is a likely slip only for one that is this common.
COMMON, FEWEST_OWN = 1_000_000, 3
LANGUAGE_SIZE = 5e11  # words, on the dictionary's scale
FREQUENCY_WEIGHT = 0.7
MOST_REMEMBERED = 200_000
EDIT_COST = 5.0  # beside the logarithm of a frequency


class Rival(NamedTuple):
    text: str  # one plain word, or two
    surprise: float
    distance: int
    sounds_alike: bool


class Rivals:
    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon, general, own = lexicon, lexicon.dictionary.words, lexicon.own
        scale = LANGUAGE_SIZE / max(sum(own.get(word, 0) for word in lexicon.words), 1e5)
        self.logs = {
            word: math.log(general.get(word, 0) + max(own.get(word, 0) - 0.9, 0) * scale + LISTED)
            for word in lexicon.words
        }
        self.every = _Shelf(self.logs)
        floor = math.log(COMMON)
        self.common = _Shelf({word: log for word, log in self.logs.items() if log >= floor})
        self.listed: dict[str, list[str]] = {}
        for mistake in (*lexicon.dictionary.mistakes, *(key for key in own if ARROW in key)):
            wrong, _, right = mistake.partition(ARROW)
            self.listed.setdefault(wrong, []).append(right)
        self.of = lru_cache(maxsize=MOST_REMEMBERED)(self._find)

    def _find(self, word: str) -> list[Rival]:
        if len(word) > LONGEST:
            return []
        if word in self.lexicon.dictionary.words or self.lexicon.own.get(word, 0) >= FEWEST_OWN:
            return self._best(word, self.common.near(word, 1), self.common, MOST_OF_KNOWN)
        reach = 1 if len(word) < 3 else 2 if len(word) < 7 else 3
        return self._best(word, self.every.near(word, reach), self.every, MOST)

    def _best(self, word: str, near: list[str], shelf: _Shelf, most: int) -> list[Rival]:
        logs, slips, sound = self.logs, self.lexicon.slips, metaphone(word)
        reach = 2 if shelf is self.common else len(word) // 2 + 1
        alike = [own for own in shelf.sounds.get(sound, ()) if OSA.distance(own, word) <= reach]
        worth = dict.fromkeys(self.listed.get(word, ()), math.inf)
        for rival in (*near[: WEIGHED * most], *alike[:most]):
            worth.setdefault(rival, FREQUENCY_WEIGHT * logs[rival] - slips.surprise(word, rival))
        halves = ((word[:place], word[place:]) for place in range(1, len(word)))
        splits = [(logs[a] + logs[b], f"{a} {b}") for a, b in halves if a in logs and b in logs]
        for log, rival in sorted(splits)[-1:]:
            if shelf is self.every or rival in self.lexicon.dictionary.pairs:
                log -= math.log(LANGUAGE_SIZE)
                worth.setdefault(rival, FREQUENCY_WEIGHT * log - slips.surprise(word, rival))
        worth.pop(word, None)
        best = sorted(worth, key=lambda rival: (-worth[rival], rival))[:most]
        return [
            Rival(x, slips.surprise(word, x), OSA.distance(word, x), metaphone(x) == sound)
            for x in best
        ]


class _Shelf:
    """Words by length, with the logarithm of each one's frequency."""

    def __init__(self, logs: dict[str, float]) -> None:
        self.words, self.logs = np.array([*logs], dtype=object), np.array([*logs.values()])
        self.lengths, self.letters = np.array([*map(len, logs)]), _letters([*logs])
        self.sounds: dict[str, list[str]] = {}  # the commonest first
        for word in sorted(logs, key=logs.__getitem__, reverse=True):
            self.sounds.setdefault(metaphone(word), []).append(word)

    def near(self, word: str, reach: int) -> list[str]:
        """Those within so many edits, the likeliest first."""
        first, end = self.lengths.searchsorted([len(word) - reach, len(word) + reach + 1])
        # An edit takes away one letter at most, and brings one. That rules most words out.
        (own,), theirs = _letters([word]), self.letters[first:end]
        places = first + np.flatnonzero(np.bitwise_count(theirs & ~own) <= reach)
        places = places[np.bitwise_count(own & ~self.letters[places]) <= reach]
        (distances,) = cdist([word], self.words[places], scorer=OSA.distance, score_cutoff=reach)
        places, distances = places[distances <= reach], distances[distances <= reach]
        order = np.argsort(EDIT_COST * distances - self.logs[places], kind="stable")
        return self.words[places[order[: WEIGHED * MOST]]].tolist()


def _letters(words: list[str]) -> np.ndarray:
    """Each word's letters as bits, and above them those that it has twice."""
    grid = np.array(words, dtype=f"U{LONGEST}").view(np.uint32).reshape(len(words), LONGEST)
    bits = (grid > 0).astype(np.uint32) << grid % 32
    seen = np.bitwise_or.accumulate(bits, axis=1)
    twice = np.bitwise_or.reduce(bits[:, 1:] & seen[:, :-1], axis=1)
    return twice.astype(np.uint64) << np.uint64(32) | seen[:, -1]
