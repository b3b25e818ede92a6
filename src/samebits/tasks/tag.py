"""Labels on words or spans, such as named entities. Each word is outside, or opens or goes on with
a span of some label."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from samebits.config.schema import TAG, TargetParams
from samebits.data.words.columns import WordColumns
from samebits.data.words.marks import Mark, as_cell, marks_in
from samebits.data.words.passages import Passage, passage
from samebits.errors import UserError
from samebits.tasks.labelling import require_few
from samebits.tasks.words import OF_SPANS, WordTask, probabilities

if TYPE_CHECKING:
    from torch import nn

OUTSIDE = 0  # Label k opens with 2 k + 1, and goes on with 2 k + 2.


@dataclass(frozen=True)
class Tag(WordTask):
    kind = TAG
    metrics = (*OF_SPANS, "macro_f1", *(f"detection_{x}" for x in OF_SPANS), "sentence_accuracy")

    @classmethod
    def fit(cls, name: str, params: TargetParams, cells: pd.Series) -> Self:
        if not (labels := sorted(cls(name, params.target, []).labels_in(cells))):
            raise UserError(
                f"The training rows have no tags in {params.target!r}, so there is nothing to "
                "learn. Add rows that have some."
            )
        require_few(params, labels)
        return cls(name, params.target, labels)

    @property
    def outputs(self) -> int:
        return 2 * len(self.labels) + 1

    def build_head(self, width: int, generator: np.random.Generator) -> nn.Module:
        from samebits.models.heads import CosineHead

        return CosineHead(width, self.outputs, generator)

    def lessons(
        self, texts: list[str], marks: list[list[Mark]], columns: WordColumns
    ) -> tuple[np.ndarray, None]:
        """A span takes in every word that it touches. Of two that overlap, the first is learnt."""
        answers = []
        for text, spans in zip(texts, marks, strict=True):
            starts = passage(text).starts
            answers.append(own := np.full(len(starts), OUTSIDE))
            for span in sorted(spans, key=lambda span: (span.start, -span.end)):
                words = own[bisect_right(starts, span.start) - 1 : bisect_left(starts, span.end)]
                if span.start < span.end and span.label in self.labels and not words.any():
                    words[:] = 2 * self.labels.index(span.label) + 2
                    words[:1] -= 1
        return np.concatenate(answers), None

    def read_off(self, outputs: np.ndarray, own: Passage, columns: WordColumns) -> list[Mark]:
        chances, spans, last = probabilities(outputs), list[Mark](), -2
        best = chances.argmax(axis=1)
        for word in np.flatnonzero(best != OUTSIDE).tolist():
            number, goes_on = divmod(int(best[word]) - 1, 2)
            start, label = own.starts[word], self.labels[number]
            sure = round(float(chances[word, 2 * number + 1 : 2 * number + 3].sum()), 4)
            if goes_on and last == word - 1 and spans[-1].label == label:
                start, sure = spans[-1].start, min(sure, spans.pop().confidence or 0.0)
            end, last = own.end(word), word
            spans.append(Mark(start, end, label, own.text[start:end], confidence=sure))
        return spans

    def frame(self, texts: list[str], marks: list[list[Mark]]) -> pd.DataFrame:
        return pd.DataFrame({self.name: pd.array([*map(as_cell, marks)], dtype="str")})

    def key(self, mark: Mark) -> Hashable:
        return mark[:3]

    def vote(self, predictions: list[pd.DataFrame]) -> pd.DataFrame:
        return self.frame([], self.majority(predictions))

    def _marks_shown(self, cell: str) -> list[Mark]:
        return [mark._replace(replacement=None) for mark in marks_in(cell)]
