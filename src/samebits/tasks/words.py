"""What the tasks share that answer for each word of a text. Their cells hold marks, as JSON.

Shapes: W words, K outputs.
"""

from abc import abstractmethod
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from samebits.config.schema import TargetParams
from samebits.data.examples import Examples
from samebits.data.words.columns import WordColumns
from samebits.data.words.marks import Mark, described, marks_in
from samebits.data.words.passages import Passage
from samebits.metrics import Scorer, Scores
from samebits.metrics.spans import span_scorer
from samebits.tasks.base import Task

if TYPE_CHECKING:
    from torch import Tensor, nn

    from samebits.models.base import Encoder

NONE = "(none)"
OF_SPANS = ("f1", "precision", "recall")


@dataclass(frozen=True)
class WordTask(Task):
    labels: list[str]
    metrics: ClassVar[tuple[str, ...]]

    @abstractmethod
    def lessons(
        self, texts: list[str], marks: list[list[Mark]], columns: WordColumns
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """For the words of some training rows: (W,) answers, and what the head is given."""

    @abstractmethod
    def read_off(self, outputs: np.ndarray, own: Passage, columns: WordColumns) -> list[Mark]:
        """From a passage's (W, K) outputs."""

    @abstractmethod
    def frame(self, texts: list[str], marks: list[list[Mark]]) -> pd.DataFrame:
        """The predictions for rows with these marks."""

    @abstractmethod
    def key(self, mark: Mark) -> Hashable:
        """What two marks must share to be the same."""

    @property
    def marks_column(self) -> str:
        """Among the predictions."""
        return self.name

    def given(self, passages: list[Passage], columns: WordColumns) -> np.ndarray | None:
        """What the head needs for each word, besides its vector."""
        return None

    def judge(
        self, head: nn.Module, features: Tensor, given: np.ndarray | None, encoder: Encoder
    ) -> Tensor:
        """Return (W, K) outputs."""
        return head(features).float()

    def vary(
        self, examples: Examples, cells: list[str], columns: WordColumns, draws: np.random.Generator
    ) -> tuple[Examples, list[str]] | None:
        """A chance to give a step's rows other texts, and the labels that go with them."""
        return None

    @classmethod
    def strata(cls, params: TargetParams, cells: pd.Series) -> np.ndarray:
        return np.zeros(len(cells))

    def encode(self, cells: pd.Series) -> np.ndarray:
        return cells.to_numpy(dtype=object)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return -outputs.log_softmax(dim=1).gather(1, targets[:, None])[:, 0]

    def decode(self, outputs: np.ndarray) -> pd.DataFrame:
        return self.frame([""] * len(outputs), [[]] * len(outputs))

    @property
    def score_names(self) -> tuple[str, ...]:
        return (*self.metrics, *(f"{name}_{label}" for label in self.labels for name in OF_SPANS))

    def marks(self, predictions: pd.DataFrame) -> list[list[Mark]]:
        return [*map(marks_in, predictions[self.marks_column].tolist())]

    def keyed(
        self, cells: pd.Series, predictions: pd.DataFrame
    ) -> list[list[dict[Hashable, Mark]]]:
        """The true marks of each row, and the predicted ones."""
        sides = (map(marks_in, cells.tolist()), self.marks(predictions))
        return [[{self.key(mark): mark for mark in row} for row in side] for side in sides]

    def scorer(self, cells: pd.Series, predictions: pd.DataFrame) -> Scorer:
        """Detection asks only for the right place."""
        sides = self.keyed(cells, predictions)
        truth, said = ([{k: m.label for k, m in row.items()} for row in side] for side in sides)
        labels = sorted({*self.labels, *(label for row in truth + said for label in row.values())})
        whole = span_scorer(truth, said, labels)
        ours, theirs = ([{m[:2]: "" for m in row.values()} for row in side] for side in sides)
        placed = span_scorer(ours, theirs, [""])

        def scores(counts: np.ndarray) -> Scores:
            detected = placed(counts)
            return whole(counts) | {f"detection_{name}": detected[name] for name in OF_SPANS}

        return scores

    def errors(self, cells: pd.Series, predictions: pd.DataFrame) -> np.ndarray:
        rows = zip(*self.keyed(cells, predictions), strict=True)
        return np.array([len(truth.keys() ^ said.keys()) for truth, said in rows], dtype=float)

    def confusion(self, cells: pd.Series, predictions: pd.DataFrame) -> list[tuple[str, str]]:
        """Marks meet if they are in the same place."""
        pairs = []
        for row in zip(*self.keyed(cells, predictions), strict=True):
            truth, said = ({mark[:2]: mark.label for mark in side.values()} for side in row)
            pairs += [(truth.get(place, NONE), said.get(place, NONE)) for place in truth | said]
        return pairs

    def labels_in(self, cells: pd.Series) -> set[str]:
        return {mark.label for cell in cells.tolist() for mark in marks_in(cell)}

    def shown(self, cells: pd.Series) -> pd.Series:
        return cells.map(lambda cell: cell and (described(self._marks_shown(cell)) or NONE))

    def _marks_shown(self, cell: str) -> list[Mark]:
        return marks_in(cell)

    def said(self, predictions: pd.DataFrame) -> pd.Series:
        return self.shown(predictions[self.marks_column])

    def majority(self, predictions: list[pd.DataFrame]) -> list[list[Mark]]:
        """The marks that more than half of the models make, with their mean confidence."""
        found = []
        for row in zip(*map(self.marks, predictions), strict=True):
            every = [mark for marks in row for mark in marks]
            votes, sums = Counter(map(self.key, every)), Counter[Hashable]()
            for mark in every:
                sums[self.key(mark)] += mark.confidence
            chosen = {self.key(m): m for m in reversed(every) if 2 * votes[self.key(m)] > len(row)}
            agreed = (
                m._replace(confidence=round(sums[k] / len(row), 4)) for k, m in chosen.items()
            )
            found.append(sorted(agreed, key=lambda mark: mark.start))
        return found


def probabilities(outputs: np.ndarray) -> np.ndarray:
    odds = np.exp(outputs - outputs.max(axis=1, keepdims=True), dtype=np.float64)
    return odds / odds.sum(axis=1, keepdims=True)
