"""The encoder of tables: a row's cells, its neighbours and its text meet in one trunk.

Shapes: B rows, M members, D width.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from samebits.config.schema import ModelParams, TableParams
from samebits.data.examples import Examples
from samebits.data.tabular.columns import TableColumns
from samebits.errors import UserError
from samebits.models.base import Appetite, Encoder
from samebits.models.encoders import encoder_kind
from samebits.models.products import enough_rows
from samebits.models.seeding import seeded
from samebits.models.table.cells import Cells
from samebits.models.table.graph import Graph
from samebits.models.table.mlp import Mlp
from samebits.models.table.transformer import Transformer
from samebits.models.tensor_files import save_file

WEIGHTS = "table.safetensors"
TRUNKS: dict[str, type[Mlp | Transformer]] = {"mlp": Mlp, "transformer": Transformer}
NEIGHBOURS_PER_TOKEN = 8  # in cost
# Neighbours tell rows apart, so a model that has them learns its rows by heart sooner.
FLAT, RELATED = Appetite(600_000, largest_batch=1024), Appetite(100_000, largest_batch=512)


class TableEncoder(Encoder):
    kind = "table"
    pooling = "cls"
    one_thread = True

    def __init__(
        self, trunk: str, settings: TableParams, columns: TableColumns, text: Encoder | None
    ) -> None:
        super().__init__()
        self.state = {"trunk": trunk, "settings": asdict(settings)}
        self.text, coder = text, columns.coder
        self.graph = Graph(columns.related, settings) if columns.related else None
        count = coder.count
        width = TRUNKS[trunk].cell_width(count, settings)
        self.cells = Cells(coder, width, settings) if count else None
        others = [self.graph.width] * len(self.graph.nearest) if self.graph else []
        self.trunk = TRUNKS[trunk](count, others + ([text.features] if text else []), settings)
        self.width = self.features = self.trunk.width
        self.depth = settings.layers
        self.shares_state = bool(text and text.shares_state)
        self.appetite = text.appetite if text else RELATED if self.graph else FLAT

    @classmethod
    def build(cls, params: ModelParams, columns: TableColumns, seed: int) -> Self:
        text = encoder_kind("text").build(params, columns.fields, seed) if columns.fields else None
        with seeded(seed, "table"):
            return cls(params.encoder or "mlp", params.table, columns, text)

    def forward(self, examples: Examples) -> Tensor:
        return self._layers(examples, [self.text(examples)] if self.text else [])[-1]

    def vectors(self, examples: Examples, pooling: str | None, every_layer: bool) -> Tensor:
        """The members' mean. A table has one way to pool."""
        layers = self._layers(examples, [self.text(examples)] if self.text else [])
        means = [x.float().mean(dim=1) for x in layers[0 if every_layer else -1 :]]
        return torch.stack(means, dim=1)

    def read(self, examples: Examples, places: np.ndarray, pooled: bool) -> tuple[Tensor, Tensor]:
        """Only text has elements."""
        assert self.text
        rows, elements = self.text.read(examples, places, pooled)
        return self._layers(examples, [rows])[-1] if pooled else rows, elements

    def _layers(self, examples: Examples, texts: list[Tensor]) -> list[Tensor]:
        """Each (B, M, D)."""
        cells = [self.cells(examples.cells)] if self.cells else []
        others = (self.graph(examples.cells) if self.graph else []) + texts
        layers = self.trunk(*([*map(enough_rows, own)] for own in (cells, others)))
        return [x[: len(examples)] for x in layers] if len(layers[0]) > len(examples) else layers

    def build_guesser(self, counts: dict[int, np.ndarray]) -> nn.Module:
        assert self.text
        return self.text.build_guesser(counts)

    def costs(self, examples: Examples) -> np.ndarray:
        own = examples.lengths + self.trunk.members * self.trunk.tokens
        if self.graph:
            return own + np.count_nonzero(examples.cells["routes"], axis=1) // NEIGHBOURS_PER_TOKEN
        return own

    def is_like_a_head(self, name: str) -> bool:
        return bool(self.text) and not name.startswith("text.")

    def settle(self) -> None:
        if self.text:
            self.text.settle()

    def freeze(self, layers: int) -> None:
        """With text, these are the text model's layers."""
        if self.text:
            return self.text.freeze(layers)
        if layers > self.depth:
            raise UserError(f"train.frozen_layers is {layers}. Make it at most {self.depth}.")
        self.requires_grad_(False)
        for layer in self.trunk.layers[layers:]:
            layer.requires_grad_(True)
        return None

    @contextmanager
    def training_on(self, examples: Examples) -> Iterator[None]:
        with self.text.training_on(examples) if self.text else nullcontext():
            yield

    def save(self, folder: Path) -> dict[str, Any]:
        own = {name: x for name, x in self.state_dict().items() if not name.startswith("text.")}
        save_file(own, folder / WEIGHTS)
        return self.state | {"text": self.text.save(folder) if self.text else None}

    @classmethod
    def load(cls, folder: Path, state: dict[str, Any], columns: TableColumns) -> Self:
        text = (
            encoder_kind("text").load(folder, state["text"], columns.fields)
            if state["text"]
            else None
        )
        with seeded(0, "table"):
            encoder = cls(state["trunk"], TableParams(**state["settings"]), columns, text)
        theirs = text.state_dict(prefix="text.") if text else {}
        encoder.load_state_dict(load_file(folder / WEIGHTS) | theirs)
        return encoder
