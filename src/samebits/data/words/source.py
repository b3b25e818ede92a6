"""What `preprocess` needs to label rows of words, and to fit their column."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from samebits.config.schema import DataParams, ModelParams, TaskParams
from samebits.config.tables import input_columns, words_column
from samebits.data.fields import Fields
from samebits.data.rows import Rows
from samebits.data.words.columns import WordColumns
from samebits.data.words.dictionary import Dictionary
from samebits.data.words.labelling import Labeller
from samebits.data.words.lexicon import Lexicon
from samebits.data.words.marks import Mark, marks_in
from samebits.data.words.noise import Noise


@dataclass(frozen=True)
class WordSource:
    labeller: Labeller
    noise: Noise | None  # for a corrector
    lexicon: Lexicon | None = None

    @classmethod
    def of(cls, data: DataParams, tasks: dict[str, TaskParams]) -> Self | None:
        if not (column := words_column(input_columns(data, tasks))):
            return None
        if not (labeller := Labeller.of(column, tasks)).clean:
            return cls(labeller, None)
        dictionary = Dictionary.read(data.spelling, data.for_related())
        return cls(labeller, Noise(dictionary, data.spelling.noise))

    def complete(self, table: pd.DataFrame, source: object) -> pd.DataFrame:
        dictionary = self.noise.dictionary if self.noise else None
        return self.labeller.labels(self.labeller.inputs(table), source, dictionary, self.noise)

    def retarget(self, task: TaskParams) -> TaskParams:
        """Tasks on the clean text learn from the errors that it shows."""
        is_of_errors = task.target == self.labeller.clean
        return replace(task, target=self.labeller.errors) if is_of_errors else task

    def knowing(self, tables: list[Rows], roles: list[np.ndarray]) -> Self:
        """With the lexicon of the training rows. `roles` are one fold's, by table."""

        def rows() -> Iterator[tuple[str, list[Mark]]]:
            for table, own in zip(tables, roles, strict=True):
                if (errors := self.labeller.errors) in table.targets.columns:
                    blocks = table.inputs.blocks(own == "train")
                    texts = (text for block in blocks for text in block[self.labeller.text])
                    pairs = zip(texts, table.targets[errors][own == "train"], strict=True)
                    yield from ((text, marks_in(cell)) for text, cell in pairs if cell)

        if not self.noise:
            return self
        return replace(self, lexicon=Lexicon.fit(self.noise.dictionary, rows()))

    def columns(
        self, blocks: Callable[[], Iterable[pd.DataFrame]], model: ModelParams
    ) -> WordColumns:
        fields = Fields.fit({self.labeller.text: "text"}, blocks, {}, model)
        rate = self.noise.rate if self.noise else 0.0
        return WordColumns(fields, self.labeller, self.lexicon, rate)
