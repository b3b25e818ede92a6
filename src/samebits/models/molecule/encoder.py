"""The encoder of molecules. Each passes through it once, however many rows ask about it.

Shapes: R rows, D width.
"""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from samebits.config.schema import ModelParams, MoleculeParams, TableParams
from samebits.data.examples import Examples
from samebits.data.molecules.columns import MoleculeColumns
from samebits.data.molecules.geometry import DISTANCES, WIDTHS, bumps
from samebits.data.molecules.packing import Packed, pack
from samebits.data.molecules.perception import FARTHEST, PROPERTIES
from samebits.errors import UserError
from samebits.models.base import Appetite, Encoder
from samebits.models.molecule.blocks import Block, Links, Rise
from samebits.models.molecule.readout import Readout
from samebits.models.products import RowLinear
from samebits.models.seeding import seeded
from samebits.models.table.cells import FIRST_SIZE, Cells
from samebits.models.tensor_files import save_file

WEIGHTS = "molecule.safetensors"
PATHS_PER_ATOM, PAIRS_PER_PATH = 12, 8  # in cost
CELLS = TableParams(bins=16)


class MoleculeEncoder(Encoder):
    kind = "molecule"
    pooling = "cls"
    one_thread = True
    appetite = Appetite(rows=200_000, largest_batch=32)

    def __init__(self, settings: MoleculeParams, columns: MoleculeColumns) -> None:
        super().__init__()
        self.settings, self.columns, width = settings, columns, settings.width
        *self.firsts, values = np.cumsum([0, *PROPERTIES.values()])
        table = torch.randn(values, width) * FIRST_SIZE
        self.properties = nn.Embedding.from_pretrained(table, freeze=False)
        self.geometry = nn.ModuleList(RowLinear(own, width) for own in WIDTHS)
        self.rise = Rise(width, settings.dropout)
        self.blocks = nn.ModuleList(Block(width, settings.dropout) for _ in range(settings.layers))
        self.readout = Readout(width)
        self.width = self.features = self.readout.width
        self.depth = settings.layers
        self.cells = Cells(columns.coder, self.width, CELLS) if columns.coder.count else None

    @classmethod
    def build(cls, params: ModelParams, columns: MoleculeColumns, seed: int) -> Self:
        with seeded(seed, "molecule"):
            return cls(params.molecule, columns)

    def forward(self, examples: Examples) -> Tensor:
        return self.vectors(examples, None, every_layer=False)[:, 0]

    def vectors(self, examples: Examples, pooling: str | None, every_layer: bool) -> Tensor:
        cells = examples.cells
        distinct, molecules = np.unique(cells["molecule"][:, 0], return_inverse=True)
        packed = pack([*map(self.columns.molecules.geometry, distinct.tolist())])
        links = self._links(packed)
        pairs = zip(self.geometry, packed.levels, strict=True)
        levels = [linear(self.tensor(paths.features)).float() for linear, paths in pairs]
        levels[0] = levels[0] + self.properties(self.tensor(packed.properties + self.firsts)).sum(1)
        levels, found = self.rise(levels, links), []
        own = (
            self.cells(cells).sum(1)
            if self.cells
            else levels[0].new_zeros(len(examples), self.width)
        )
        for block in self.blocks:
            levels = block(levels, links)
            if every_layer or block is self.blocks[-1]:
                found.append(self.readout(levels, packed, links, molecules, cells["atoms"], own))
        return torch.stack(found, dim=1)

    def _links(self, packed: Packed) -> Links:
        near = bumps(packed.distances, DISTANCES.astype(np.float32))
        apart = np.hstack([near, packed.hops[:, None] == np.arange(FARTHEST + 1)], dtype=np.float32)
        parts = [self.tensor(np.ascontiguousarray(paths.parts.T)) for paths in packed.levels]
        return Links(parts, self.tensor(packed.pairs), self.tensor(apart))

    def shared_passes(self, examples: Examples) -> np.ndarray:
        return examples.cells["molecule"][:, 0]

    def costs(self, examples: Examples) -> np.ndarray:
        sizes = self.columns.molecules.structures.sizes[self.shared_passes(examples)]
        return sizes * PATHS_PER_ATOM + sizes**2 // PAIRS_PER_PATH

    def freeze(self, layers: int) -> None:
        if layers > self.depth:
            raise UserError(f"train.frozen_layers is {layers}. Make it at most {self.depth}.")
        for module in (self.properties, self.geometry, self.rise, self.blocks[:layers]):
            module.requires_grad_(False)

    def save(self, folder: Path) -> dict[str, Any]:
        save_file(self.state_dict(), folder / WEIGHTS)
        return {"settings": asdict(self.settings)}

    @classmethod
    def load(cls, folder: Path, state: dict[str, Any], columns: MoleculeColumns) -> Self:
        with seeded(0, "molecule"):
            encoder = cls(MoleculeParams(**state["settings"]), columns)
        encoder.load_state_dict(load_file(folder / WEIGHTS))
        return encoder
