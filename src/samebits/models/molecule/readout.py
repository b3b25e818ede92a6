"""From the vectors of atoms and paths to one for each row: of a molecule, an atom or a pair.

Shapes: R rows, A atoms, M molecules, E pairs of atoms, D width.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from samebits.data.molecules.packing import Packed
from samebits.models.molecule.blocks import PAIR_WIDTH, Links
from samebits.models.products import RowLinear

USUAL_SIZE = 16  # atoms


class Readout(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = wide = 2 * width
        self.atom, self.paths, self.pooled = (RowLinear(width, wide) for _ in range(3))
        self.molecule, self.apart = RowLinear(2 * wide, wide), RowLinear(PAIR_WIDTH, wide)
        self.last = RowLinear(wide, wide)

    def forward(
        self,
        levels: list[Tensor],
        packed: Packed,
        links: Links,
        molecules: np.ndarray,
        atoms: np.ndarray,
        cells: Tensor,
    ) -> Tensor:
        """Rows have (R,) molecules, (R, 2) atoms that are -1 if absent, and (R, 2 D) cells."""

        def index(places: np.ndarray) -> Tensor:
            return torch.as_tensor(places, device=cells.device)

        x, counts = cells, (atoms >= 0).sum(axis=1)
        ends = atoms + packed.starts[molecules, None]
        if len(rows := np.flatnonzero(counts == 0)):
            each = silu(self.pooled(levels[0]))
            owners = index(np.arange(len(packed.sizes)).repeat(packed.sizes))
            total = each.new_zeros(len(packed.sizes), self.width).index_add(0, owners, each)
            whole = torch.cat([total / index(packed.sizes[:, None]), total / USUAL_SIZE], dim=1)
            own = self.molecule(whole).index_select(0, index(molecules[rows]))
            x = x.index_add(0, index(rows), own.float())
        if len(rows := np.flatnonzero(counts > 0)):
            each, (first, last) = (
                self.atom(levels[0]),
                (ends[rows, 0], ends[rows, counts[rows] - 1]),
            )
            own = (each.index_select(0, index(first)) + each.index_select(0, index(last))) / 2
            x = x.index_add(0, index(rows), own.float())
        if len(rows := np.flatnonzero(counts == 2)):
            # Every path between two atoms, in both directions, adds to their coupling.
            asked = index(packed.pair_numbers(np.sort(ends[rows])))
            joins = np.sort(np.concatenate([paths.ends for paths in packed.levels[1:]]))
            joined = levels[0].new_zeros(len(links.apart), levels[0].shape[1])
            joined = joined.index_add(0, index(packed.pair_numbers(joins)), torch.cat(levels[1:]))
            own = self.paths(joined.index_select(0, asked) / 2) + self.apart(links.apart[asked])
            x = x.index_add(0, index(rows), own.float())
        return (x := silu(x)) + silu(self.last(x))
