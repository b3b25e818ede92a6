"""Correct spelling: for each word, choose between keeping it and a few edits that are proposed.

Shapes: W words, K options.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from samebits.config.schema import CORRECT, TargetParams, TaskParams
from samebits.data.examples import Examples
from samebits.data.words.alignment import kind_of
from samebits.data.words.columns import WordColumns
from samebits.data.words.lexicon import counted
from samebits.data.words.marks import KINDS, Mark, as_cell, edited, marks_in, undoing
from samebits.data.words.options import FEATURES, OPTIONS, PIECES
from samebits.data.words.passages import LOWER, Passage, cased_like, passage, plain, shape, texts_of
from samebits.metrics import Scorer, Scores
from samebits.metrics.spans import share
from samebits.tasks.words import OF_SPANS, WordTask, probabilities

if TYPE_CHECKING:
    from torch import Tensor, nn

    from samebits.models.base import Encoder

KEEP = 0
THRESHOLDS = np.arange(30, 100, 5) / 100
MOST_BROKEN = 0.003  # of the correct words, when a threshold is chosen
NAME_THRESHOLD = 0.75  # Changing a name does more harm than leaving a slip.
FAINTEST = 0.01  # of an alternative
AS_WRITTEN = 0.5  # how often a row with real errors keeps them, instead of getting noise


@dataclass(frozen=True)
class Correct(WordTask):
    threshold: float  # the confidence that an edit needs
    is_tuned: bool
    kind = CORRECT
    metrics = (
        *OF_SPANS,
        *(f"detection_{name}" for name in OF_SPANS),
        "word_accuracy",
        "sentence_accuracy",
        "broken",
    )

    @classmethod
    def fit(cls, name: str, params: TargetParams, cells: pd.Series) -> Self:
        given = params.threshold if isinstance(params, TaskParams) else None
        return cls(name, params.target, [*KINDS[:-1]], given or 0.5, is_tuned=given is None)

    @property
    def outputs(self) -> int:
        return OPTIONS

    @property
    def marks_column(self) -> str:
        return f"{self.name}_edits"

    def head_for(self, encoder: Encoder, generator: np.random.Generator) -> nn.Module:
        from samebits.models.heads import OptionHead

        return OptionHead(encoder.features, encoder.token_vectors().shape[1], PIECES, FEATURES)

    def judge(
        self, head: nn.Module, features: Tensor, given: np.ndarray | None, encoder: Encoder
    ) -> Tensor:
        assert given is not None
        return head(features, encoder.tensor(given), encoder.token_vectors())

    def vary(
        self, examples: Examples, cells: list[str], columns: WordColumns, draws: np.random.Generator
    ) -> tuple[Examples, list[str]]:
        texts, edits = texts_of(examples), [marks_in(cell or "[]") for cell in cells]
        learnt = [*map(counted, texts, edits, strict=True)]
        for row in (row for row, cell in enumerate(cells) if cell and columns.noise_rate):
            if all(edit.drawn for edit in edits[row]) or draws.random() >= AS_WRITTEN:
                texts[row], edits[row] = columns.noise(edited(texts[row], edits[row]), draws)
        cells = [cell and as_cell(own) for cell, own in zip(cells, edits, strict=True)]
        return columns.examples(texts, learnt), cells

    def lessons(
        self, texts: list[str], marks: list[list[Mark]], columns: WordColumns
    ) -> tuple[np.ndarray, np.ndarray]:
        """Where the right edit is not among the options, the best is to keep the word."""
        passages, learnt = [*map(passage, texts)], [*map(counted, texts, marks, strict=True)]
        every, answers = [*map(columns.options.of, passages, learnt, strict=True)], []
        for own, options, edits in zip(passages, every, marks, strict=True):
            wanted = {edit.start: self.key(edit) for edit in edits}
            for word, (start, choices) in enumerate(zip(own.starts, options, strict=True)):
                keys: list[Hashable] = [
                    (start, own.end(word + covers - 1), rival.text)
                    for rival, covers in (choices if start in wanted else ())
                ]
                answers.append(keys.index(wanted[start]) if wanted.get(start) in keys else KEEP)
        given = map(columns.options.describe, passages, every, learnt, strict=True)
        return np.array(answers, np.int64), np.concatenate([*given])

    def given(self, passages: list[Passage], columns: WordColumns) -> np.ndarray:
        every = map(columns.options.of, passages)
        return np.concatenate([*map(columns.options.describe, passages, every, strict=True)])

    def read_off(self, outputs: np.ndarray, own: Passage, columns: WordColumns) -> list[Mark]:
        """Of edits that overlap, the surest is made."""
        chances = probabilities(outputs).round(4)
        sure = chances[:, KEEP + 1 :].max(axis=1)
        if not len(words := np.flatnonzero(sure >= self.threshold)):
            return []
        options, edits, taken = columns.options.of(own), [], set[int]()
        known = columns.options.lexicon.dictionary.words
        for word in words[np.argsort(-sure[words], kind="stable")].tolist():
            is_name = shape(written := own.words[word]) != LOWER and plain(written) not in known
            if len(choices := options[word]) <= KEEP + 1 or sure[word] < NAME_THRESHOLD * is_name:
                continue
            slots = KEEP + 1 + np.argsort(-chances[word, KEEP + 1 : len(choices)], kind="stable")
            (best, covers), start = choices[slots[0]], own.starts[word]
            if taken.isdisjoint(covered := range(word, word + covers)):
                taken.update(covered)
                text = own.text[start : (end := own.end(covered[-1]))]
                others: list[dict[str, str | float]] = [
                    {"replacement": cased_like(choices[x].rival.text, text), "confidence": float(p)}
                    for x, p in zip(slots[1:], chances[word, slots[1:]], strict=True)
                    if p >= FAINTEST and choices[x].covers == covers
                ]
                label = kind_of(plain(text).split(), best.text.split(), known)
                new = cased_like(best.text, text)
                edits.append(Mark(start, end, label, text, new, float(sure[word]), others))
        return sorted(edits, key=lambda edit: edit.start)

    def frame(self, texts: list[str], marks: list[list[Mark]]) -> pd.DataFrame:
        columns = {
            self.name: map(edited, texts, marks, strict=True),
            self.marks_column: map(as_cell, marks),
        }
        return pd.DataFrame({name: pd.array([*x], dtype="str") for name, x in columns.items()})

    def key(self, mark: Mark) -> Hashable:
        return mark.start, mark.end, " ".join(plain(mark.replacement or "").split())

    def originals(self, predictions: pd.DataFrame) -> list[str]:
        backwards = map(undoing, self.marks(predictions))
        return [*map(edited, predictions[self.name].tolist(), backwards, strict=True)]

    def vote(self, predictions: list[pd.DataFrame]) -> pd.DataFrame:
        return self.frame(self.originals(predictions[0]), self.majority(predictions))

    def scorer(self, cells: pd.Series, predictions: pd.DataFrame) -> Scorer:
        """Words are counted in the noisy text, without signs."""
        of_edits, tallies = super().scorer(cells, predictions), []
        rows = zip(self.originals(predictions), *self.keyed(cells, predictions), strict=True)
        for text, truth, said in rows:
            _, words, every = passage(text)
            starts = [at for word, at in zip(words, every, strict=True) if word[0].isalnum()]
            wrong, touched, missed = (
                {at for mark in marks for at in starts if mark.start <= at < mark.end}
                for marks in (truth.values(), said.values(), _unmatched(truth, said))
            )
            tallies.append(
                [len(starts), len(missed), len(starts) - len(wrong), len(touched - wrong)]
            )

        def scores(counts: np.ndarray) -> Scores:
            words, missed, right, broken = counts @ np.array(tallies)
            own = {"word_accuracy": share(words - missed, words), "broken": share(broken, right)}
            return {name: x for name, x in of_edits(counts).items() if name != "macro_f1"} | own

        return scores

    def for_tuning(self) -> Self | None:
        return replace(self, threshold=float(THRESHOLDS[0])) if self.is_tuned else None

    def tuned(self, cells: pd.Series, predictions: pd.DataFrame) -> Self:
        """The threshold with the best F1, of those that break few enough words."""
        texts, marks = self.originals(predictions), self.marks(predictions)

        def worth(threshold: float) -> tuple[float, float, float]:
            kept = [[edit for edit in row if (edit.confidence or 0) >= threshold] for row in marks]
            scores = self.scorer(cells, self.frame(texts, kept))(np.ones(len(cells)))
            return -max(scores["broken"] or 0, MOST_BROKEN), scores["f1"] or 0, threshold

        return replace(self, threshold=max(THRESHOLDS.tolist(), key=worth))


def _unmatched(truth: dict[Hashable, Mark], said: dict[Hashable, Mark]) -> list[Mark]:
    return [mark for key, mark in (truth | said).items() if (key in truth) != (key in said)]
