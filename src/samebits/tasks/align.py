"""Tell a row's own field from one that was swapped in from another row."""

from typing import TYPE_CHECKING

import numpy as np

from samebits.config.schema import AlignParams
from samebits.data.blocks import ROWS_AT_ONCE
from samebits.data.draws import generator
from samebits.data.examples import Examples, ranks_within
from samebits.data.fields import Fields
from samebits.data.sequence import field_of, share_out
from samebits.tasks.pretext import Pretext, Questions, field_numbers

if TYPE_CHECKING:
    from torch import nn

    from samebits.models.base import Encoder

USUAL = 0.99  # the quantile of a field's lengths that it is given room for


class Align(Pretext):
    """`examples` are the rows that fields are swapped in from."""

    name = "align"

    def __init__(self, params: AlignParams, columns: Fields, examples: Examples) -> None:
        self.weight, self.parts, self.columns = params.weight, [""], columns
        self.examples, self.numbers = examples, field_numbers(columns.names, params.columns)
        self.keys = generator(0, "align").integers(2**63, size=columns.room, dtype=np.uint64)
        blocks = np.array_split(np.arange(len(examples)), len(examples) // ROWS_AT_ONCE + 1)

        # Each field gets a fixed room. If they shared it, a row's length would give a swap away.
        lengths = [[field.lengths for field in self._fields(examples.take(b))] for b in blocks]
        usual = np.quantile(np.concatenate(lengths, axis=1), USUAL, axis=1, method="higher")
        (self.rooms,) = share_out(np.maximum(usual, columns.fewest)[None], columns.room)
        self.rooms += (columns.room - self.rooms.sum()) // len(self.rooms)

        # For each field: the rows that have it, and a code for each one's value, sorted by code.
        cut = (columns.cut(self._fields(examples.take(block)), self.rooms) for block in blocks)
        codes = np.concatenate([list(map(self._codes, fields)) for fields in cut], axis=1)
        self.donors = {n: np.argsort(codes[n], kind="stable") for n in self.numbers}
        self.donors = {n: rows[codes[n, rows] > 0] for n, rows in self.donors.items()}
        self.codes = {n: codes[n, rows] for n, rows in self.donors.items()}

    def _fields(self, examples: Examples) -> list[Examples]:
        return [field_of(examples, number) for number in range(len(self.columns.names))]

    def _codes(self, field: Examples) -> np.ndarray:
        """Equal values have equal codes, and a blank one has 0."""
        tokens = field.elements["tokens"].astype(np.uint64) + np.uint64(1)
        return field.sums(tokens * self.keys[ranks_within(field.lengths)])

    def pose(self, examples: Examples, draws: np.random.Generator) -> tuple[Examples, Questions]:
        fields, count = self.columns.cut(self._fields(examples), self.rooms), len(examples)
        picked, swapped = draws.choice(self.numbers, count), draws.random(count) < 0.5
        asked = np.zeros(count, dtype=bool)
        for number in self.numbers:
            own, codes = self._codes(fields[number]), self.codes[number]
            first, end = codes.searchsorted(own, "left"), codes.searchsorted(own, "right")
            others = len(codes) - (end - first)
            asked |= (here := (picked == number) & (own > 0) & (others > 0))
            rows = np.flatnonzero(here & swapped)
            # One of the donors before or after those with the row's own value.
            place = draws.integers(others[rows])
            place += (place >= first[rows]) * (end - first)[rows]
            given = field_of(self.examples.take(self.donors[number][place]), number)
            order = np.arange(count)
            order[rows] = count + np.arange(len(rows))
            fields[number] = Examples.join([fields[number], given]).take(order)
        rows = np.flatnonzero(asked)
        questions = Questions(rows, swapped[rows].astype(np.int64), np.zeros_like(rows))
        return self.columns.template.fill(self.columns.cut(fields, self.rooms)), questions

    def build_head(self, encoder: Encoder) -> nn.Module:
        from samebits.models.heads import ChoiceHead

        return ChoiceHead(encoder.features, 2)

    def mixed_up(self, questions: Questions) -> np.ndarray:
        return questions.rows[questions.answers == 1]
