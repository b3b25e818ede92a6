"""Guess hidden tokens and ids. Each field has its own loss, over its own vocabulary."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from samebits.config.schema import MaskParams
from samebits.data.examples import Examples, ranks_within
from samebits.data.fields import Fields
from samebits.data.markers import MARKER, TYPE_NAME
from samebits.data.vocabulary import UNKNOWN
from samebits.tasks.pretext import Pretext, Questions, field_numbers

if TYPE_CHECKING:
    from torch import nn

    from samebits.models.base import Encoder

MASKED, REPLACED = 0.8, 0.1  # of the chosen elements; the rest are left as they are
ELEMENTS_COUNTED = 10_000_000


class Mask(Pretext):
    name = "mask"

    def __init__(self, params: MaskParams, columns: Fields, examples: Examples) -> None:
        self.weight, self.rate, self.columns = params.weight, params.rate, columns
        self.parts, self.examples = columns.names, examples
        numbers = field_numbers(columns.names, params.columns)
        self.masks = {number: columns.coders[number].mask for number in numbers}
        self.tables = [n for n in numbers if columns.names[n] in columns.vocabularies]

    def pose(self, examples: Examples, draws: np.random.Generator) -> tuple[Examples, Questions]:
        fields, tokens = examples.elements["fields"], examples.elements["tokens"]
        known = ~np.isin(fields, self.tables) | (tokens != UNKNOWN)
        is_marker = examples.elements.get("roles", 0) & (MARKER | TYPE_NAME) > 0
        allowed = np.isin(fields, list(self.masks)) & known & np.logical_not(is_marker)
        chosen = np.flatnonzero(allowed & (draws.random(len(tokens)) < self.rate))
        fates, shown = draws.random(len(chosen)), tokens.copy()
        for number, mask in self.masks.items():
            own = fields[chosen] == number
            shown[chosen[own & (fates < MASKED)]] = mask
            if len(replaced := chosen[own & (fates >= 1 - REPLACED)]):
                shown[replaced] = draws.choice(self.columns.coders[number].ordinary, len(replaced))
        rows = examples.owners()[chosen]
        places = ranks_within(examples.lengths)[chosen]
        questions = Questions(rows, tokens[chosen].astype(np.int64), fields[chosen], places)
        return replace(examples, elements=examples.elements | {"tokens": shown}), questions

    def build_head(self, encoder: Encoder) -> nn.Module:
        step = len(self.examples.elements["tokens"]) // ELEMENTS_COUNTED + 1
        fields, tokens = (self.examples.elements[name][::step] for name in ("fields", "tokens"))
        return encoder.build_guesser({n: np.bincount(tokens[fields == n]) for n in self.masks})
