"""Hide some of a table row's cells, and guess them from the row's vector.

A hidden cell looks like a missing one. The answer is a number's band, or one of a category's
commonest values.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from samebits.config.schema import MaskParams
from samebits.data.examples import Examples
from samebits.data.tabular.coder import RowCoder
from samebits.data.vocabulary import MASK
from samebits.tasks.pretext import Pretext, Questions

if TYPE_CHECKING:
    from torch import nn

    from samebits.models.base import Encoder

ANSWERS = 16
NO_ANSWER = -1
HIDDEN = {"numbers": np.nan, "categories": MASK}


class MaskCells(Pretext):
    name = "cell"

    def __init__(self, params: MaskParams, coder: RowCoder, training: Examples) -> None:
        """`training` settles the answers, for the validation rows too."""
        self.weight, self.rate = params.weight, params.rate
        self.parts = [own.columns[0] for own in coder.quantities] + [*coder.categories]
        columns = [own.columns for own in coder.quantities] + [[name] for name in coder.categories]
        self.allowed = np.array(
            [not params.columns or bool({*own} & {*params.columns}) for own in columns]
        )
        # A date or a place is hidden whole, and its first part is asked for.
        sizes = np.array([len(own.scales) for own in coder.quantities], dtype=np.int64)
        self.firsts = sizes.cumsum() - sizes
        self.owners = {
            "numbers": np.repeat(np.arange(len(sizes)), sizes),
            "categories": len(sizes) + np.arange(len(coder.sizes)),
        }
        self.bands = [coder.scales[first].edges(ANSWERS) for first in self.firsts]
        counts = (
            np.bincount(training.cells["categories"][:, n], minlength=size)
            for n, size in enumerate(coder.sizes)
        )
        self.ranks = [
            np.argsort(-own, kind="stable").argsort().clip(max=ANSWERS - 1) for own in counts
        ]

    def pose(self, examples: Examples, draws: np.random.Generator) -> tuple[Examples, Questions]:
        cells, answers = examples.cells, []
        for first, edges in zip(self.firsts, self.bands, strict=True):
            values = cells["numbers"][:, first]
            bands = ((edges[1:] + edges[:-1]) / 2).searchsorted(values).clip(max=ANSWERS - 1)
            answers.append(np.where(np.isnan(values), NO_ANSWER, bands))
        answers += [ranks[cells["categories"][:, n]] for n, ranks in enumerate(self.ranks)]
        every = np.stack(answers, axis=1)  # (rows, columns)
        hidden = (draws.random(every.shape) < self.rate) & self.allowed & (every != NO_ANSWER)
        shown = {
            name: np.where(hidden[:, self.owners[name]], blank, cells[name])
            for name, blank in HIDDEN.items()
            if name in cells
        }
        rows, parts = np.nonzero(hidden)
        return replace(examples, cells=cells | shown), Questions(rows, every[hidden], parts)

    def build_head(self, encoder: Encoder) -> nn.Module:
        from samebits.models.heads import ChoiceHeads

        return ChoiceHeads(encoder.features, len(self.parts), ANSWERS)
