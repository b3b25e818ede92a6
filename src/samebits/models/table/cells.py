"""A vector for each number and each category of a row.

Shapes: B rows, N numbers, C categories, E the width of a vector.
"""

import warnings

import numpy as np
import torch
from rtdl_num_embeddings import PeriodicEmbeddings, PiecewiseLinearEmbeddings
from torch import Tensor, nn

from samebits.config.schema import TableParams
from samebits.data.tabular.coder import RowCoder
from samebits.data.vocabulary import FIRST
from samebits.models.products import with_enough_rows

FIRST_FREQUENCIES = 0.3  # their deviation, in turns per unit of a scaled number
FIRST_SIZE = 0.3  # the deviation of a category's vector


class Numbers(nn.Module):
    """A missing number is a middling one, plus a vector that says so."""

    def __init__(self, coder: RowCoder, width: int, settings: TableParams) -> None:
        super().__init__()
        count, bins = len(coder.scales), settings.bins
        if settings.numbers == "periodic":
            self.known = PeriodicEmbeddings(
                count, width, n_frequencies=bins, frequency_init_scale=FIRST_FREQUENCIES, lite=False
            )
        else:
            edges = [torch.as_tensor(scale.edges(bins)) for scale in coder.scales]
            with warnings.catch_warnings(action="ignore"):  # of a column with two values
                self.known = PiecewiseLinearEmbeddings(edges, width, activation=False, version="B")
        self.missing = nn.Parameter(torch.zeros(count, width))

    def forward(self, numbers: Tensor) -> Tensor:
        """From (B, N) to (B, N, E)."""
        known = with_enough_rows(self.known, numbers.nan_to_num(0.0))
        return known + numbers.isnan()[..., None] * self.missing


class Cells(nn.Module):
    starts: Tensor

    def __init__(self, coder: RowCoder, width: int, settings: TableParams) -> None:
        super().__init__()
        self.numbers = Numbers(coder, width, settings) if coder.scales else None
        self.categories = None
        if coder.sizes:
            starts = np.cumsum(coder.sizes) - coder.sizes
            table = torch.randn(sum(coder.sizes), width) * FIRST_SIZE
            # Training may never meet an unknown value.
            table[starts[:, None] + np.arange(FIRST)] = 0
            self.categories = nn.Embedding.from_pretrained(table, freeze=False)
            self.register_buffer("starts", torch.as_tensor(starts), persistent=False)

    def forward(self, cells: dict[str, np.ndarray]) -> Tensor:
        """Return (B, N + C, E)."""
        device, parts = next(self.parameters()).device, []
        if self.numbers:
            parts.append(self.numbers(torch.tensor(cells["numbers"], device=device)))
        if self.categories:
            slots = torch.tensor(cells["categories"], device=device) + self.starts
            parts.append(self.categories(slots))
        return torch.cat(parts, dim=1)
