"""The words column type. An example holds its text whole, so that errors can be put into it and
answers can point into it. Tokens are made as the encoder reads it."""

from collections import Counter
from dataclasses import asdict
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from samebits.data.examples import Examples
from samebits.data.fields import Fields, Tally
from samebits.data.words.labelling import Labeller
from samebits.data.words.lexicon import Lexicon, count_excluding
from samebits.data.words.noise import Noise
from samebits.data.words.options import NOTHING, Options
from samebits.data.words.passages import SHAPES, as_examples, cuts, passage, plain, shape, texts_of

MOST_TOKENS = 6  # of a word
LONGEST_WORD = 100  # The rest of one is not tokenised.
# A word's role tells its shape, and whether it is unknown, rare or well known. 0 is for no word.
STANDINGS, WELL_KNOWN, WELL_KNOWN_OWN = 3, 300_000, 5
ROLES = 1 + len(SHAPES) * STANDINGS


class Passages(NamedTuple):
    examples: Examples
    rows: np.ndarray  # that each is cut from


class WordColumns:
    encoder: ClassVar[str] = "words"
    dropped: ClassVar[dict[str, str]] = {}

    def __init__(
        self, fields: Fields, labeller: Labeller, lexicon: Lexicon | None, noise_rate: float
    ) -> None:
        """`fields` has the tokenizer."""
        self.fields, self.labeller, self.names = fields, labeller, fields.names
        self.lexicon, self.noise_rate = lexicon, noise_rate
        self.tokens = lru_cache(maxsize=2**18)(self._tokens)

    def __deepcopy__(self, _: object) -> Self:
        """Copies of a network share it."""
        return self

    @cached_property
    def options(self) -> Options:
        assert self.lexicon
        return Options(self.lexicon, self.tokens)

    @cached_property
    def noise(self) -> Noise:
        assert self.lexicon
        return Noise(self.lexicon.dictionary, self.noise_rate)

    def encode(self, cells: pd.DataFrame, tally: Tally) -> Examples:
        return self.examples(cells.reindex(columns=self.names, fill_value="").iloc[:, 0].tolist())

    def examples(self, texts: list[str], learnt: list[Counter[str]] | None = None) -> Examples:
        """Each word has its role at its first character. `learnt` is as for `Options.of`."""
        examples = as_examples(texts)
        roles = examples.elements["roles"] = np.zeros(examples.lengths.sum(), np.int8)
        general = self.lexicon.dictionary.words if self.lexicon else {}
        counts = self.lexicon.own if self.lexicon else {}
        for number, (_, words, starts) in enumerate(map(passage, texts)):
            less, found = learnt[number] if learnt else NOTHING, []
            for word in words:
                key = plain(word).removesuffix("'s")
                wide, own = general.get(key, 0), count_excluding(counts, less, key)
                standing = (wide > 0 or own > 0) + (wide >= WELL_KNOWN or own >= WELL_KNOWN_OWN)
                found.append(1 + shape(word) * STANDINGS + standing)
            roles[examples.starts[number] + np.array(starts, np.int64)] = found
        return examples

    def passages(self, examples: Examples) -> Passages:
        """The same characters, in parts that the encoder can read at once."""
        most = max(self.fields.room // 2, 1)
        bounds = [[0, *cuts(text, most), len(text)] for text in texts_of(examples)]
        lengths = [b - a for own in bounds for a, b in pairwise(own)]
        rows = np.arange(len(bounds)).repeat([len(own) - 1 for own in bounds])
        return Passages(Examples(np.array(lengths, np.int64), examples.elements), rows)

    def _tokens(self, word: str) -> list[int]:
        """As it would follow a space. A word that the tokenizer drops still needs a place."""
        tokenizer = self.fields.words.tokenizer
        spaced = " " + word[:LONGEST_WORD].replace("\u2019", "'")
        tokens = tokenizer.encode(spaced, add_special_tokens=False).ids
        return tokens[:MOST_TOKENS] or tokenizer.encode("?", add_special_tokens=False).ids[-1:]

    def report(self, tally: Tally) -> dict[str, Any]:
        return {}

    def save(self, folder: Path, with_vectors: bool = False) -> dict[str, Any]:
        if self.lexicon:
            self.lexicon.save(folder)
        state = {"labeller": asdict(self.labeller), "noise": self.noise_rate}
        return state | {"text": self.fields.save(folder)}

    @classmethod
    def load(cls, folder: Path, state: dict[str, Any]) -> Self:
        labeller = Labeller(**state["labeller"])
        lexicon = Lexicon.load(folder) if labeller.clean else None
        return cls(Fields.load(folder, state["text"]), labeller, lexicon, state["noise"])


def word_places(examples: Examples) -> np.ndarray:
    """Where the words begin, among all the characters."""
    return np.flatnonzero(examples.elements["roles"])


def word_counts(examples: Examples) -> np.ndarray:
    return examples.sums((examples.elements["roles"] > 0).astype(np.int64))
