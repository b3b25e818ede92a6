"""What might be done to each word of a passage, and what the lexicon says for each choice.

The first option is always to keep the word. Shapes: W words, K options.
"""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from samebits.data.words.dictionary import ARROW
from samebits.data.words.lexicon import Lexicon, count_excluding
from samebits.data.words.passages import SHAPES, TITLE, Passage, plain, shape
from samebits.data.words.protection import free_words
from samebits.data.words.rivals import MOST, Rival, Rivals

OPTIONS = MOST + 2
PIECES = 2  # the first tokens of an option, whose embeddings stand for it
GENERAL_COUNTS, OWN_COUNTS, OF_OPTION, OF_WORD = 3, 5, 9, len(SHAPES) + 7
FEATURES = 2 * (GENERAL_COUNTS + OWN_COUNTS + OF_OPTION) + OF_WORD
NO_OPTION = -1
IN_FULL = {"n't": "not", "'s": "is", "'re": "are", "'ve": "have", "'m": "am", "'ll": "will"}
ENDING = re.compile("|".join(IN_FULL))
NOTHING: Counter[str] = Counter()


class Option(NamedTuple):
    rival: Rival
    covers: int  # words


class Options:
    def __init__(self, lexicon: Lexicon, tokens: Callable[[str], list[int]]) -> None:
        self.lexicon, self.rivals, self.tokens = lexicon, Rivals(lexicon), tokens

    def of(self, own: Passage, learnt: Counter[str] = NOTHING) -> list[list[Option]]:
        """By word; none for one that must stay. `learnt` is what the passage added to the lexicon.
        That is left out, so that training rows look like new ones."""
        free, rivals = free_words(own, self.lexicon.alphabet), self.rivals.of
        general, counts = self.lexicon.dictionary.words, self.lexicon.own

        def exists(word: str) -> bool:
            return word in general or count_excluding(counts, learnt, word) > 0

        words, found = [*map(plain, own.words)], list[list[Option]]()
        for number, word in enumerate(words):
            found.append(options := [Option(Rival(word, 0.0, 0, True), 1)] * free[number])
            if not options:
                continue
            options += [Option(x, 1) for x in rivals(word) if " " in x.text or exists(x.text)]
            is_last = number + 1 == len(words)
            if is_last or not free[number + 1] or own.starts[number + 1] != own.end(number) + 1:
                continue
            if shape(own.words[number + 1]) == TITLE and len(words[number + 1]) > 1:
                continue  # a name, such as Bora Bora
            merged = word if word == words[number + 1] else word + words[number + 1]
            if own.text[own.end(number)] == " " and (merged == word or exists(merged)):
                options.append(Option(Rival(merged, 0.0, int(merged != word), True), 2))
        return found

    def describe(
        self, own: Passage, options: list[list[Option]], learnt: Counter[str] = NOTHING
    ) -> np.ndarray:
        """Return (W, K, PIECES + FEATURES) numbers. The first is NO_OPTION in an unused place."""
        dictionary = self.lexicon.dictionary
        get_count = partial(count_excluding, self.lexicon.own, learnt)
        general, pairs, mistakes = dictionary.words.get, dictionary.pairs.get, dictionary.mistakes
        words = ["", *map(plain, own.words), ""]
        here, rows, places = Counter(words), list[float](), []
        for number, choices in enumerate(options):
            before, word = words[number : number + 2]
            for slot, ((text, surprise, distance, sounds_alike), covers) in enumerate(choices):
                first, _, last = text.partition(" ")
                is_two, tokens, after = bool(last), self.tokens(text), words[number + 1 + covers]
                left, right = f"{before} {first}", f"{last or first} {after}"
                mistake = f"{word}{ARROW}{text}"
                stem = text.removesuffix("'s")
                places.append(number * OPTIONS + slot)
                rows += (
                    tokens[0],
                    tokens[:PIECES][-1],
                    pairs(text, 0) if is_two else general(text) or general(stem, 0) / 100,
                    pairs(left if "'" not in left else _in_full(left), 0),
                    pairs(right if "'" not in right else _in_full(right), 0),
                    get_count(stem),
                    get_count(left),
                    get_count(right),
                    mistakes.get(mistake, 0) + get_count(mistake),
                    here.get(text, 0) - (not slot),
                    surprise / 4,
                    distance,
                    sounds_alike,
                    text[0] == word[0],
                    (len(text) - len(word)) / 2,
                    len(tokens) > 1,
                    is_two,
                    covers - 1,
                    not slot,
                )
        return self._arranged(np.array(rows, np.float64), np.array(places, np.int64), own, words)

    def _arranged(
        self, rows: np.ndarray, places: np.ndarray, own: Passage, words: list[str]
    ) -> np.ndarray:
        """Each option is set beside the choice to keep the word, and what is known of that word."""
        count, general = len(own.words), self.lexicon.dictionary.words.get
        rows = rows.reshape(len(places), PIECES + GENERAL_COUNTS + OWN_COUNTS + OF_OPTION)
        tokens, wide, narrow, rest = np.split(
            rows, np.cumsum([PIECES, GENERAL_COUNTS, OWN_COUNTS]), axis=1
        )
        described = np.hstack([_scaled(wide), np.log1p(narrow.clip(min=0)), rest])
        owners = places // OPTIONS
        kept = described[places.searchsorted(owners * OPTIONS)]
        around = _scaled(np.array([general(word, 0) for word in words], np.float64))
        sizes = np.array([*map(len, words)])
        of_words = np.column_stack(
            [
                np.array([*map(shape, own.words)])[:, None] == np.array(SHAPES),
                *(side for x in (around, sizes == 0) for side in (x[:-2], x[2:])),
                np.log(sizes[1:-1].clip(min=1)),
                around[1:-1] == 0,
                around[2:] == 0,
            ]
        )
        found = np.full((count * OPTIONS, PIECES + FEATURES), NO_OPTION, np.float32)
        found[places] = np.hstack([tokens, described, kept, of_words[owners]])
        return found.reshape(count, OPTIONS, PIECES + FEATURES)


def _in_full(pair: str) -> str:
    """The two words that meet once contractions are spelt out, as a dictionary has them."""
    first, second = (ENDING.sub(lambda x: f" {IN_FULL[x[0]]}", own) for own in pair.split(" "))
    return f"{first.split(' ')[-1]} {second.split(' ')[0]}"


def _scaled(counts: np.ndarray) -> np.ndarray:
    """A dictionary's counts run from ten thousand to tens of billions."""
    return np.log1p(counts / 1000) / 4
