"""The text encoder: a transformers model over a row's fields, packed where its architecture allows.

Shapes: B rows, T tokens in all, D width.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from samebits.config.schema import ModelParams
from samebits.data.examples import Examples
from samebits.data.fields import Fields
from samebits.data.markers import OPENS, opening_places
from samebits.data.pretrained import WEIGHTS, Pretrained, fetch
from samebits.errors import UserError
from samebits.models.base import Encoder, touches_shared_state
from samebits.models.embedding import TrainedRows
from samebits.models.guesser import Guesser
from samebits.models.lean import make_lean
from samebits.models.new_bert import new_bert
from samebits.models.packed import Packed
from samebits.models.padded import Padded
from samebits.models.products import FEWEST_ROWS
from samebits.models.seeding import seeded
from samebits.models.tables import FieldEmbeddings, Table, zero_vectors
from samebits.models.tensor_files import apply_default_mode, save_file
from samebits.models.transformer import freeze_layers, open_transformer

FIELDS = "fields.safetensors"
ELEMENTS = ("tokens", "segments", "fields", "roles", "types")


class TextEncoder(Encoder):
    kind = "text"

    def __init__(self, model: Any, pooling: str, columns: Fields | None) -> None:
        """Without `columns`, the model's own embeddings are all that there is."""
        super().__init__()
        self.model, self.pooling = model, pooling
        self.width, self.depth = model.config.hidden_size, model.config.num_hidden_layers
        self.passes = Packed(model) if Packed.suits(model.config) else Padded(model)
        self.is_causal = any(getattr(module, "is_causal", False) for module in model.modules())
        self._require(pooling)
        self.source: Pretrained | None = None
        embedded = model.get_input_embeddings().weight.shape[1]
        self.fields = FieldEmbeddings(columns, embedded) if columns else None
        self.roles: nn.Embedding | None = None
        self.reads_entities = bool(columns and columns.markers)
        self.features = self.width * (1 + len(OPENS) * self.reads_entities)

    @classmethod
    def build(cls, params: ModelParams, columns: Fields, seed: int) -> Self:
        source = fetch(params) if params.name else None
        with seeded(seed, "encoder"):
            if source:
                model = open_transformer(source, params.dropout, params.layers)
            else:
                model = new_bert(params, len(columns.words))
            encoder = cls(model, params.pooling, None if columns.is_plain else columns)
        encoder.source = source
        blank = dict.fromkeys(ELEMENTS, np.zeros(16, dtype=np.int64))
        encoder.shares_state = isinstance(encoder.passes, Padded) and touches_shared_state(
            encoder, Examples(np.array([8, 8]), blank)
        )
        return encoder

    def forward(self, examples: Examples) -> Tensor:
        if self.reads_entities:
            return self.read(examples, np.zeros(0, np.int64), pooled=True)[0]
        return self.vectors(examples, self.pooling, every_layer=False)[:, 0]

    def vectors(self, examples: Examples, pooling: str | None, every_layer: bool) -> Tensor:
        pooling = self._require(pooling or self.pooling)
        read = examples.starts if pooling == "cls" else None
        layers = self.passes.states(examples, self._inputs, read, every_layer)
        pooled = layers if pooling == "cls" else [self._mean(x, examples) for x in layers]
        return torch.stack(pooled, dim=1)

    def read(self, examples: Examples, places: np.ndarray, pooled: bool) -> tuple[Tensor, Tensor]:
        """With a span column, the heads read the row's vector and each entity's opening marker."""
        openings = opening_places(examples) if pooled and self.reads_entities else []
        is_mean = pooled and self.pooling == "mean"
        read = None if is_mean else np.unique(np.hstack([examples.starts, places, *openings]))
        (states,) = self.passes.states(examples, self._inputs, read, False)

        def at(own: np.ndarray) -> Tensor:
            return states.index_select(
                0, self.tensor(own if read is None else read.searchsorted(own))
            )

        rows = self._mean(states, examples) if is_mean else at(examples.starts)
        return torch.cat([rows, *map(at, openings)], dim=1), at(places)

    def mark_roles(self, count: int) -> None:
        """From now on each token has a role, whose vector is added to its own."""
        self.roles = zero_vectors(count, self.model.get_input_embeddings().weight.shape[1])

    def _inputs(self, examples: Examples) -> dict[str, Tensor]:
        """What the model takes, with a first axis of T."""
        if self.fields:
            inputs = {"inputs_embeds": self.fields(examples, self.model.get_input_embeddings())}
        else:
            inputs = {"input_ids": self.tensor(examples.elements["tokens"].astype(np.int64))}
        if self.roles:
            roles = self.roles(self.tensor(examples.elements["roles"].astype(np.int64)))
            inputs = {
                "inputs_embeds": self.model.get_input_embeddings()(inputs["input_ids"]) + roles
            }
        if getattr(self.model.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = self.tensor(examples.elements["segments"].astype(np.int64))
        return inputs

    def _mean(self, states: Tensor, examples: Examples) -> Tensor:
        rows = self.tensor(examples.owners())
        totals = states.new_zeros(len(examples), self.width).index_add(0, rows, states)  # (B, D)
        return totals / self.tensor(examples.lengths[:, None])

    def _require(self, pooling: str) -> str:
        if pooling == "cls" and self.is_causal:
            raise UserError(
                "This model reads from left to right, so its first token says nothing about the "
                "row. Set model.pooling to mean, or model.name to an encoder."
            )
        return pooling

    def build_guesser(self, counts: dict[int, np.ndarray]) -> nn.Module:
        named = self.fields.tables.items() if self.fields else ()
        tables = {int(number): table for number, table in named if isinstance(table, Table)}
        return Guesser(self.model, self.source, tables, counts)

    def settle(self) -> None:
        if isinstance(self.passes, Packed) and self.model.device.type == "cpu":
            make_lean(self.model)

    def safe_threads(self, rows: int) -> int:
        if not self.training:  # Few rows are then filled up.
            return self.passes.threads
        return min(self.passes.threads, rows) if rows >= FEWEST_ROWS else 1

    def freeze(self, layers: int) -> None:
        freeze_layers(self.model, layers)
        if self.fields:
            self.fields.requires_grad_(False)

    @contextmanager
    def training_on(self, examples: Examples) -> Iterator[None]:
        # Architectures that do not pack may read their table in other ways.
        whole = self.model.get_input_embeddings() if isinstance(self.passes, Packed) else None
        if not isinstance(whole, nn.Embedding) or not whole.weight.requires_grad:
            yield
            return
        is_used = np.zeros(whole.num_embeddings, dtype=bool)
        is_used[self.fields.words(examples) if self.fields else examples.elements["tokens"]] = True
        rows = TrainedRows(whole, self.tensor(np.flatnonzero(is_used)))
        self.model.set_input_embeddings(rows)
        try:
            yield
        finally:
            rows.write_back()
            self.model.set_input_embeddings(whole)

    def save(self, folder: Path) -> dict[str, Any]:
        self.model.save_pretrained(folder)
        for path in folder.glob(WEIGHTS):
            apply_default_mode(path)
        if self.fields:
            save_file(self.fields.state_dict(), folder / FIELDS)
        return {"pooling": self.pooling, "fields": bool(self.fields)}

    @classmethod
    def load(cls, folder: Path, state: dict[str, Any], columns: Fields) -> Self:
        with seeded(0, "encoder"):
            model = open_transformer(Pretrained(folder), dropout=None)
            encoder = cls(model, state["pooling"], columns if state.get("fields") else None)
        if encoder.fields:
            encoder.fields.load_state_dict(load_file(folder / FIELDS))
        return encoder
