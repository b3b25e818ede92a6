"""How people misspell, as rules that are counted in real misspellings (Brill and Moore, 2000).

A rule turns some letters into others. It is known alone, and with the letter before, after or both.
"""

import math
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np
from rapidfuzz.distance import Levenshtein

EDGE = "^"  # of a word
LONGEST = 2  # letters on either side of a rule
CONTEXTS = ((0, 0), (1, 0), (0, 1), (1, 1))
UNSEEN = 3e-3  # the chance of changing one letter, where no rule says more
SMOOTHING = 100  # sightings

Slip = tuple[int, int, str]  # from where to where the right word is changed, and into what


@dataclass(frozen=True)
class Slips:
    chances: dict[str, dict[str, float]]  # by what was meant, and then what was written

    @classmethod
    def fit(cls, mistakes: list[tuple[str, str]]) -> Self:
        made, met = Counter[tuple[str, str]](), Counter[str]()
        for wrong, right in mistakes:
            for start, end, written in _slips(wrong, right):
                if max(end - start, len(written)) <= LONGEST:
                    made.update(_rules(right, (start, end, written)))
        for right, count in Counter(right for _, right in mistakes).items():
            for _, meant in stretches(right):
                met[meant] += count
        chances: dict[str, dict[str, float]] = {}
        for (meant, written), count in sorted(made.items()):
            if count > 1:
                chances.setdefault(meant, {})[written] = count / (met[meant] + SMOOTHING)
        return cls(chances)

    def surprise(self, wrong: str, right: str) -> float:
        """Minus the logarithm of the chance that `right`, if misspelt, comes out as `wrong`."""
        total = 0.0
        for slip in _slips(wrong, right):
            start, end, written = slip
            letters = max(end - start, len(written))
            chance = 0.02 * UNSEEN ** (
                1 if sorted(written) == sorted(right[start:end]) else letters
            )
            for rule in _rules(right, slip):
                chance += self._flat.get(rule, 0.0) / len(CONTEXTS)
            total -= math.log(max(chance, 1e-12))
        return total

    def slip(self, word: str, draws: np.random.Generator) -> str:
        """Apply one rule, drawn by its chance; if any suits the word."""
        marked, tables = EDGE + word + EDGE, self._running_totals
        if not (places := [place for place in stretches(word) if place[1] in tables]):
            return word
        start, meant = places[pick([*accumulate(tables[x][1][-1] for _, x in places)], draws)]
        spellings, totals = tables[meant]
        wrong = marked[:start] + spellings[pick(totals, draws)] + marked[start + len(meant) :]
        return wrong.replace(EDGE, "")

    @cached_property
    def _running_totals(self) -> dict[str, tuple[list[str], list[float]]]:
        return {x: (list(own), [*accumulate(own.values())]) for x, own in self.chances.items()}

    @cached_property
    def _flat(self) -> dict[tuple[str, str], float]:
        return {(a, b): x for a, own in self.chances.items() for b, x in own.items()}


def pick(totals: Sequence[float], draws: np.random.Generator) -> int:
    """Draw a place, by the running totals of the weights."""
    return min(bisect(totals, draws.random() * totals[-1]), len(totals) - 1)


def stretches(word: str) -> Iterator[tuple[int, str]]:
    """All that a rule might apply to, each with its place in the word between its edges."""
    marked = EDGE + word + EDGE
    for size in range(LONGEST + 3):
        for start in range(not size, len(marked) - max(size, 1) + 1):
            yield start, marked[start : start + size]


def _slips(wrong: str, right: str) -> list[Slip]:
    """Changes that touch are one, and so are the two that swap letters."""
    found: list[tuple[int, int, int, int]] = []
    for tag, start, end, first, last in Levenshtein.opcodes(right, wrong).as_list():
        if tag == "equal":
            continue
        if found and (
            (earlier := found[-1])[1] == start
            or (end - earlier[0] == 2 and right[earlier[0] : end] == wrong[earlier[2] : last][::-1])
        ):
            start, _, first, _ = found.pop()
        found.append((start, end, first, last))
    return [(start, end, wrong[first:last]) for start, end, first, last in found]


def _rules(right: str, slip: Slip) -> list[tuple[str, str]]:
    start, end, written = slip
    before, meant, after = right[start - 1] if start else EDGE, right[start:end], right[end:][:1]
    after = after or EDGE
    return [(before * a + meant + after * b, before * a + written + after * b) for a, b in CONTEXTS]
