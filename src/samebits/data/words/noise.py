"""Put errors into clean text, as people make them."""

import itertools
from collections.abc import Callable
from string import ascii_lowercase

import numpy as np
from jellyfish import metaphone
from rapidfuzz.distance import OSA

from samebits.data.words.alignment import kind_of
from samebits.data.words.dictionary import Dictionary, sides
from samebits.data.words.marks import Mark, edited, undoing
from samebits.data.words.passages import LOWER, cased_like, passage, plain, shape
from samebits.data.words.protection import alphabet_of, free_words
from samebits.data.words.slips import pick

KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
NEAR_KEYS = {
    key: "".join(
        row[max(place - (line >= number), 0) : place + 1 + (line <= number)]
        for line, row in enumerate(KEYBOARD)
        if abs(line - number) <= 1
    ).replace(key, "")
    for number, own in enumerate(KEYBOARD)
    for place, key in enumerate(own)
}
ENDINGS = ("s", "es", "d", "ed")
COMMON = 2_000_000  # the count from which a word may be written for another
SECOND_SLIP, TRIES = 0.35, 3
NAME_RATE = 0.3  # Capitals are mostly names, whose errors nobody could tell.

Draws = np.random.Generator


class Noise:
    def __init__(self, dictionary: Dictionary, rate: float) -> None:
        self.dictionary, self.rate = dictionary, rate
        self.alphabet = alphabet_of(dictionary.words)
        self.listed: dict[str, list[str]] = {}
        for wrong, right in sides(dictionary.mistakes):
            self.listed.setdefault(right, []).append(wrong)
        self.sounds: dict[str, list[str]] = {}
        for word in (word for word, count in dictionary.words.items() if count >= COMMON):
            self.sounds.setdefault(metaphone(word), []).append(word)
        # Each gives a word's misspelling, or the word itself if it knows of none.
        self.ways: dict[Callable[[str, Draws], str], float] = {
            self._listed: 0.27,
            self._by_rule: 0.43,
            _mistyped: 0.1,
            self._confused: 0.1,
            self._split: 0.03,
            lambda word, _: f"{word} {word}": 0.02,
        }
        self.joins = 1 - sum(self.ways.values())

    def __call__(self, clean: str, draws: Draws) -> tuple[str, list[Mark]]:
        """Return a noisy text, and the edits that mend it. Some texts get many, and some none."""
        own = passage(clean)
        free = free_words(own, self.alphabet if self.dictionary.words else frozenset(plain(clean)))
        lots, rate = draws.random(len(free)), self.rate * draws.exponential()
        changes: list[Mark] = []
        for number, word in enumerate(own.words):
            # Long words are misspelt more often.
            odds = min(len(word), 9) / 4.5 * (NAME_RATE if number and shape(word) != LOWER else 1)
            start, end = own.starts[number], own.end(number)
            if (
                not free[number]
                or lots[number] >= rate * odds
                or (changes and changes[-1].end >= start)
            ):
                continue
            if draws.random() >= self.joins:
                wrong = cased_like(self._misspelt(plain(word), draws), word)
            elif clean[end : end + 1] == " " and free[number + 1 : number + 2] == [True]:
                wrong, end = word + own.words[number + 1], own.end(number + 1)
            else:
                continue
            both = (passage(plain(text)).words for text in (wrong, clean[start:end]))
            if wrong and plain(wrong) != plain(word) and len(clean[start:end].split(" ")) <= 2:
                label = kind_of(next(both), next(both), self.dictionary.words)
                changes.append(Mark(start, end, label, clean[start:end], wrong, drawn=True))
        return edited(clean, changes), undoing(changes)

    def _misspelt(self, word: str, draws: Draws) -> str:
        way = [*self.ways][pick([*itertools.accumulate(self.ways.values())], draws)]
        wrong = way(word, draws)
        return self._by_rule(word, draws) if wrong == word and len(word) > 3 else wrong

    def _listed(self, word: str, draws: Draws) -> str:
        known = self.listed.get(word, [word])
        return known[draws.integers(len(known))]

    def _by_rule(self, word: str, draws: Draws) -> str:
        for _ in range(TRIES):  # Few of people's errors are other words, since those look wrong.
            wrong = self.dictionary.slips.slip(word, draws)
            if wrong.isalpha() and self.dictionary.words.get(wrong, 0) < COMMON:
                break
        if wrong == word or not wrong.isalpha() or _inflects(wrong, word):
            return _mistyped(word, draws)
        if len(word) > 4 and draws.random() < SECOND_SLIP:
            return self._by_rule(wrong, draws)
        return wrong if len(word) > 2 else word

    def _confused(self, word: str, draws: Draws) -> str:
        """Another word that sounds or is typed much like it. One that only has another ending would
        be a matter of grammar."""
        counts, slips = self.dictionary.words, self.dictionary.slips
        alike = [own for own in self.sounds.get(metaphone(word), []) if OSA.distance(own, word) < 3]
        rivals = [
            rival
            for rival in dict.fromkeys(alike + [slips.slip(word, draws) for _ in range(4 * TRIES)])
            if rival != word and counts.get(rival, 0) >= COMMON and not _inflects(rival, word)
        ]
        weights = [np.exp(-slips.surprise(x, word) / 2) * counts[x] ** 0.25 for x in rivals]
        return rivals[pick([*itertools.accumulate(weights)], draws)] if rivals else word

    def _split(self, word: str, draws: Draws) -> str:
        """Between two words, if it is made of two."""
        every = [(word[:place], word[place:]) for place in range(1, len(word)) if word.isalpha()]
        counts = self.dictionary.words
        whole = [own for own in every if min(counts.get(x, 0) for x in own) >= COMMON] or every
        return " ".join(whole[draws.integers(len(whole))]) if len(word) > 3 and whole else word


def _mistyped(word: str, draws: Draws) -> str:
    """A key is missed, hit twice, swapped with the next, or its neighbour is hit instead or too."""
    place = int(draws.integers(len(word)))
    before, key, after = word[:place], word[place], word[place + 1 :]
    keys = NEAR_KEYS[key] if key in ascii_lowercase else word
    near = keys[draws.integers(len(keys))]
    slips = ["", key * 2, near, near + key, key + near]
    typed = [before + slip + after for slip in slips] + [before + after[:1] + key + after[1:]]
    return typed[draws.integers(len(typed))].strip("'") if len(word) > 1 else word


def _inflects(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return len(short) > 3 and long.startswith(short) and long[len(short) :] in ENDINGS
