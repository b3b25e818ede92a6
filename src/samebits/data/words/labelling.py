"""Give a table the columns that tasks on words learn from: each row's marks, as JSON."""

from dataclasses import dataclass, field
from typing import Self

import pandas as pd

from samebits.config.schema import CORRECT, TAG, TaskParams
from samebits.data.draws import generator
from samebits.data.scalars import is_missing_marker
from samebits.data.words.alignment import edits_between
from samebits.data.words.dictionary import Dictionary
from samebits.data.words.marks import as_cell
from samebits.data.words.noise import Noise
from samebits.data.words.tags import as_sentence, read_tags, splits_word
from samebits.errors import Malformed, UserError

MIN_CHECKED_SPAN_COUNT = 10
MAX_SPLIT_WORD_FRACTION = 1 / 3


@dataclass(frozen=True)
class Labeller:
    """Its fields are saved as JSON. They name columns."""

    text: str
    clean: str | None
    tagged: list[str]
    label_names: dict[str, list[str]] = field(default_factory=dict)  # of numbered tags, by column

    @classmethod
    def of(cls, text: str, tasks: dict[str, TaskParams]) -> Self:
        clean = next((task.target for task in tasks.values() if task.kind == CORRECT), None)
        tagged = {task.target: None for task in tasks.values() if task.kind == TAG}
        label_names = {task.target: task.label_names for task in tasks.values() if task.label_names}
        return cls(text, clean, [name for name in tagged if name != clean], label_names)

    @property
    def errors(self) -> str:
        return f"{self.clean}_errors"

    def inputs(self, table: pd.DataFrame) -> pd.DataFrame:
        """A corrector's text stays as it is, whatever it looks like."""
        if self.clean or self.text not in table.columns:
            return table
        return table.assign(**{self.text: table[self.text].map(as_sentence).astype("str")})

    def labels(
        self,
        table: pd.DataFrame,
        source: object,
        dictionary: Dictionary | None,
        noise: Noise | None = None,
    ) -> pd.DataFrame:
        """With `noise`, a row that has only clean text gets a noisy twin. That depends on nothing
        but the text, so that runs can be compared on it."""
        if noise and self.clean in table.columns and self.text not in table.columns:
            table = table.assign(**{self.text: ""})
        if self.text not in table.columns:
            return table
        texts = table[self.text].tolist()
        made = {
            name: _tags(table[name], texts, source, self.label_names.get(name, []))
            for name in self.tagged
            if name in table
        }
        if dictionary and self.clean and self.clean in table.columns:
            made[self.errors] = cells = [""] * len(table)
            for row, clean in enumerate(table[self.clean].tolist()):
                if clean.strip() and texts[row].strip():
                    cells[row] = as_cell(edits_between(texts[row], clean, dictionary.words))
                elif clean.strip() and noise:
                    texts[row], edits = noise(clean, generator(0, f"noise in {clean}"))
                    cells[row] = as_cell(edits)
        made[self.text] = texts
        return table.assign(**{name: pd.array(own, dtype="str") for name, own in made.items()})


def _tags(cells: pd.Series, texts: list[str], source: object, label_names: list[str]) -> list[str]:
    found, span_count, misaligned = [], 0, []
    for row_index, cell, text in zip(cells.index, cells.tolist(), texts, strict=True):
        try:
            marks = None if is_missing_marker(cell) else read_tags(cell, text, label_names)
        except Malformed as fault:
            raise UserError(
                f"In row {row_index + 1} of {source}, {cells.name!r} cannot be read: {fault}."
            ) from None
        found.append("" if marks is None else as_cell(marks))
        span_count += len(marks or [])
        misaligned += [(row_index, mark) for mark in marks or [] if splits_word(mark, text)]
    if len(misaligned) > MAX_SPLIT_WORD_FRACTION * max(span_count, MIN_CHECKED_SPAN_COUNT):
        row_index, mark = misaligned[0]
        raise UserError(
            f"{len(misaligned):,} of {span_count:,} spans in {cells.name!r} of {source} begin or "
            f"end inside a word, such as {mark.text[:80]!r} in row {row_index + 1}. Offsets must "
            "count characters from 0, not tokens, bytes or UTF-16 units, and an end is exclusive."
        )
    return found
