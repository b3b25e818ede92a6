"""Several MLPs that share their matrices, as in TabM (Gorishniy et al. 2025).

Each member scales the inputs in its own way. They learn apart and vote together.
Shapes: B rows, M members, D width.
"""

import torch
from tabm import make_tabm_backbone
from torch import Tensor, nn

from samebits.config.schema import TableParams
from samebits.models.dropout import Dropout
from samebits.models.products import TrunkLinear

STAND_INS = {nn.Dropout: Dropout, nn.Linear: TrunkLinear}
WIDTH = 256
ALL_CELLS = 512  # A wide table's cells get narrower vectors, to fit in about this.


class Mlp(nn.Module):
    def __init__(self, cells: int, others: list[int], settings: TableParams) -> None:
        """`others` has the widths of the vectors that come with the cells'."""
        super().__init__()
        self.width, self.members, self.tokens = settings.width or WIDTH, settings.members, 1
        chunks = [self.cell_width(cells, settings)] * cells + others
        self.input_widths = chunks
        self.backbone = make_tabm_backbone(
            d_in=sum(chunks),
            n_blocks=settings.layers,
            d_block=self.width,
            dropout=settings.dropout,
            k=self.members,
            arch_type="tabm-mini",
            start_scaling_init="normal",
            start_scaling_init_chunks=chunks,
        )
        self.layers = [*self.backbone.blocks]
        for module in self.modules():
            module.__class__ = STAND_INS.get(type(module), type(module))

    @staticmethod
    def cell_width(cells: int, settings: TableParams) -> int:
        return min(max(ALL_CELLS // max(cells, 1), 4), 16)

    def forward(self, cells: list[Tensor], others: list[Tensor]) -> list[Tensor]:
        """Return each layer's (B, M, D) output."""
        x = torch.cat([*(own.flatten(1) for own in cells), *others], dim=1)[:, None]
        states = [self.backbone.affine(x.expand(-1, self.members, -1))]
        for layer in self.layers:
            states.append(layer(states[-1]))
        return states[1:]
