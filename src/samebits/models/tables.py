"""Embeddings for what a text model has none for: categories, ids, markers, and a third field.

Shapes: T tokens, E the width of the model's embeddings, V values.
"""

import numpy as np
import torch
from torch import Tensor, nn

from samebits.data.examples import Examples
from samebits.data.fields import Fields
from samebits.data.markers import ROLES
from samebits.data.vocabulary import FIRST, Vocabulary
from samebits.models.products import narrow_product

SCALE = 0.02  # of a new embedding, as in BERT


class Table(nn.Module):
    """Exported vectors keep their own width and size, and a projection makes them fit."""

    def __init__(self, vocabulary: Vocabulary, width: int, start: np.ndarray | None) -> None:
        super().__init__()
        own_width = vocabulary.vector_width or width
        rows = torch.randn(len(vocabulary.values), own_width) * SCALE
        self.projection = None
        if vocabulary.vector_width:
            size = 1.0
            if start is not None:
                rows.numpy()[: len(start)] = start
                size = float(np.sqrt(np.square(start).mean(dtype=np.float64))) or size
            scale = SCALE / size / own_width**0.5
            self.projection = nn.Parameter(torch.randn(width, own_width) * scale)
        self.values = nn.Embedding.from_pretrained(rows, freeze=vocabulary.frozen)
        # Training may never meet an unknown value, which then adds nothing.
        self.slots = nn.Embedding.from_pretrained(torch.zeros(FIRST, width), freeze=False)

    def forward(self, tokens: Tensor) -> Tensor:
        slots = self.slots(tokens.clamp(max=FIRST - 1))
        if not self.values.num_embeddings:
            return slots
        values = self.values((tokens - FIRST).clamp(min=0))
        if self.projection is not None:
            values = narrow_product(values, self.projection)
        return values.where(tokens[:, None] >= FIRST, slots)

    def likeness(self, features: Tensor) -> Tensor:
        """From (T, E) to (T, V)."""
        if self.projection is not None:
            features = narrow_product(features, self.projection.T)
        return narrow_product(features, self.values.weight)


class FieldEmbeddings(nn.Module):
    def __init__(self, columns: Fields, width: int) -> None:
        super().__init__()
        self.tables = nn.ModuleDict(
            {
                str(number): Table(columns.vocabularies[name], width, columns.vectors.get(number))
                for number, name in enumerate(columns.names)
                if name in columns.vocabularies
            }
        )
        # A segment for each field, on top of the model's own. At zero, they change nothing yet.
        self.marks = zero_vectors(len(columns.names) + 1, width)
        markers = columns.markers
        self.roles = zero_vectors(ROLES, width) if markers else None
        is_typed = markers and markers.style == "typed"
        self.types = zero_vectors(len(markers.types) + 1, width) if markers and is_typed else None

    def words(self, examples: Examples) -> np.ndarray:
        """The tokens, with 0 in place of those that the model's own table does not hold."""
        in_table = np.isin(examples.elements["fields"], [int(number) for number in self.tables])
        return np.where(in_table, 0, examples.elements["tokens"])

    def forward(self, examples: Examples, words: nn.Module) -> Tensor:
        """Return (T, E) embeddings."""

        def tensor(array: np.ndarray) -> Tensor:
            return torch.as_tensor(array.astype(np.int64), device=self.marks.weight.device)

        fields, tokens = examples.elements["fields"], examples.elements["tokens"]
        embedded = words(tensor(self.words(examples)))
        for number, table in self.tables.items():
            places = np.flatnonzero(fields == int(number))
            own = table(tensor(tokens[places])).to(embedded.dtype)
            embedded = embedded.index_copy(0, tensor(places), own)
        for name, own in (("roles", self.roles), ("types", self.types)):
            if own is not None:
                embedded = embedded + own(tensor(examples.elements[name]))
        return embedded + self.marks(tensor(fields + 1))


def zero_vectors(count: int, width: int) -> nn.Embedding:
    """Its first row stays zero."""
    return nn.Embedding.from_pretrained(torch.zeros(count, width), freeze=False, padding_idx=0)
