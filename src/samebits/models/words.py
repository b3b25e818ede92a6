"""The encoder of words: a text model that reads a text passage by passage, whatever its length.

Shapes: B rows, P passages, W words, T tokens, D width, E the width of the embeddings.
"""

from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from samebits.config.schema import ModelParams
from samebits.data.examples import Examples, ranks_within
from samebits.data.sequence import share_out
from samebits.data.words.columns import ROLES, WordColumns, word_counts, word_places
from samebits.data.words.passages import passage, texts_of
from samebits.models.base import Encoder
from samebits.models.tensor_files import save_file
from samebits.models.text import TextEncoder

ROLE_VECTORS = "roles.safetensors"
CHARACTERS_PER_TOKEN = 4
PASSAGES_AT_ONCE = 256  # for rows' vectors


class Tokenised(NamedTuple):
    examples: Examples  # one for each passage, the longest first
    rows: np.ndarray  # (P,)
    firsts: np.ndarray  # (W,), each word's first token


class WordEncoder(Encoder):
    kind = "words"
    one_thread = True

    def __init__(self, text: TextEncoder, columns: WordColumns) -> None:
        super().__init__()
        self.text, self.columns, self.pooling = text, columns, text.pooling
        self.width = self.features = text.width
        self.depth, self.shares_state = text.depth, text.shares_state
        text.mark_roles(ROLES)

    @classmethod
    def build(cls, params: ModelParams, columns: WordColumns, seed: int) -> Self:
        encoder = cls(TextEncoder.build(params, columns.fields, seed), columns)
        # Noise calls on any token, and updating them all would cost more than it brings.
        encoder.token_vectors().requires_grad_(params.name is None)
        return encoder

    def token_vectors(self) -> Tensor:
        return self.text.model.get_input_embeddings().weight

    def forward(self, examples: Examples) -> Tensor:
        return self.vectors(examples, None, every_layer=False)[:, 0]

    def vectors(self, examples: Examples, pooling: str | None, every_layer: bool) -> Tensor:
        """The mean over a row's passages."""
        tokenised, rows, _ = self._tokenise(examples)
        groups = np.array_split(np.arange(len(rows)), -(-len(rows) // PASSAGES_AT_ONCE))
        each = torch.cat(
            [self.text.vectors(tokenised.take(x), pooling, every_layer) for x in groups]
        )
        totals = each.new_zeros(len(examples), *each.shape[1:]).index_add(
            0, self.tensor(rows), each
        )
        return totals / self.tensor(np.bincount(rows)[:, None, None])

    def read(self, examples: Examples, places: np.ndarray, pooled: bool) -> tuple[Tensor, Tensor]:
        """`places` are the first characters of words."""
        tokenised, rows, firsts = self._tokenise(examples)
        asked = firsts[word_places(examples).searchsorted(places)]
        each, words = self.text.read(tokenised, asked, pooled)
        totals = each.new_zeros(len(examples), self.width).index_add(0, self.tensor(rows), each)
        return totals / self.tensor(np.bincount(rows)[:, None]), words

    def _tokenise(self, examples: Examples) -> Tokenised:
        columns, room = self.columns, self.columns.fields.room
        passages, rows = columns.passages(examples)
        words = [columns.tokens(w) for text in texts_of(passages) for w in passage(text).words]
        by_word = Examples(
            np.fromiter(map(len, words), np.int64),
            {"tokens": np.fromiter(chain.from_iterable(words), np.int32)},
        )
        counts = Examples(word_counts(passages), {})
        sizes = by_word.lengths.copy()
        for number in np.flatnonzero(counts.sums(sizes) > room):  # Long words give up their ends.
            own = counts.positions(np.array([number]))
            sizes[own] = share_out(sizes[None, own], room)[0]
        by_word = by_word.keep(sizes)
        roles = np.zeros(sizes.sum(), np.int8)
        roles[by_word.starts] = examples.elements["roles"][word_places(examples)]
        field = Examples(counts.sums(sizes), by_word.elements | {"roles": roles})
        filled = columns.fields.template.fill([field])
        order = np.argsort(-filled.lengths, kind="stable")
        tokenised = filled.take(order)
        starts = tokenised.starts[order.argsort()][filled.owners()]
        places = (starts + ranks_within(filled.lengths))[filled.elements["roles"] > 0]
        return Tokenised(tokenised, rows[order], places)

    def costs(self, examples: Examples) -> np.ndarray:
        return examples.lengths // CHARACTERS_PER_TOKEN + self.columns.fields.template.size

    def is_like_a_head(self, name: str) -> bool:
        return name.startswith("text.roles")

    def settle(self) -> None:
        self.text.settle()

    def freeze(self, layers: int) -> None:
        self.text.freeze(layers)

    def save(self, folder: Path) -> dict[str, Any]:
        assert self.text.roles
        save_file(self.text.roles.state_dict(), folder / ROLE_VECTORS)
        return {"text": self.text.save(folder)}

    @classmethod
    def load(cls, folder: Path, state: dict[str, Any], columns: WordColumns) -> Self:
        encoder = cls(TextEncoder.load(folder, state["text"], columns.fields), columns)
        assert encoder.text.roles
        encoder.text.roles.load_state_dict(load_file(folder / ROLE_VECTORS))
        return encoder
