"""A transformer with a token for each column, as in FT-Transformer (Gorishniy et al. 2021).

Shapes: B rows, T tokens, H heads, D width, E a head's width.
"""

import torch
from torch import Tensor, nn

from samebits.config.schema import TableParams
from samebits.errors import UserError
from samebits.models.dropout import Dropout
from samebits.models.products import RowLinear, TrunkLinear

WIDTH = 64
LARGEST_SCORE = 30.0


class Layer(nn.Module):
    def __init__(self, width: int, settings: TableParams) -> None:
        super().__init__()
        self.heads, self.dropout = settings.heads, Dropout(settings.dropout)
        self.scale = (width / self.heads) ** -0.5
        self.attention_norm, self.forward_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key, self.value, self.mixed, self.up, self.down = (
            TrunkLinear(width, width) for _ in range(6)
        )

    def forward(self, x: Tensor, first_only: bool) -> Tensor:
        """From (B, T, D) to (B, T, D), or to (B, 1, D)."""
        mixed = (self._first_attends if first_only else self._all_attend)(self.attention_norm(x))
        x = self.dropout(self.mixed(mixed)) + (x[:, :1] if first_only else x)
        return x + self.dropout(self.down(self.dropout(self.up(self.forward_norm(x)).relu())))

    def _all_attend(self, x: Tensor) -> Tensor:
        q, k, v = (
            linear(x).unflatten(2, (self.heads, -1)).transpose(1, 2).flatten(0, 1)  # (B * H, T, E)
            for linear in (self.query, self.key, self.value)
        )
        mixed = self._weights(q, k) @ v
        return mixed.unflatten(0, (len(x), -1)).transpose(1, 2).flatten(2)

    def _first_attends(self, x: Tensor) -> Tensor:
        """With one query, it is cheaper to project that than every key, and the mixed tokens than
        every value. The key's bias adds the same to all scores."""
        keys, values = (own.weight.unflatten(0, (self.heads, -1)) for own in (self.key, self.value))
        query = self.query(x[:, 0]).unflatten(1, (self.heads, -1)).transpose(0, 1)  # (H, B, E)
        weights = self._weights((query @ keys).transpose(0, 1), x)  # (B, H, T)
        mixed = ((weights @ x).transpose(0, 1) @ values.mT).transpose(0, 1)  # (B, H, E)
        bias = weights.sum(dim=2, keepdim=True) * self.value.bias.view(self.heads, -1)
        return (mixed + bias).flatten(1)[:, None]

    def _weights(self, queries: Tensor, keys: Tensor) -> Tensor:
        # Torch's softmax is several times slower on rows this short.
        scores = torch.baddbmm(queries.new_empty(()), queries, keys.mT, beta=0, alpha=self.scale)
        odds = nn.functional.hardtanh(scores, -LARGEST_SCORE, LARGEST_SCORE).exp()
        return self.dropout(odds * odds.sum(dim=2, keepdim=True).reciprocal())


class Transformer(nn.Module):
    """It is built and called as `Mlp` is."""

    members = 1

    def __init__(self, cells: int, others: list[int], settings: TableParams) -> None:
        super().__init__()
        self.width = width = self.cell_width(cells, settings)
        if width % settings.heads:
            raise UserError(f"model.table.heads must divide the width, {width}. Change one.")
        self.tokens = 1 + cells + len(others)
        # The first token, which is read, has no more than this.
        self.names = nn.Embedding(self.tokens, width)
        nn.init.normal_(self.names.weight, std=width**-0.5)
        self.others = nn.ModuleList(RowLinear(own, width) for own in others)
        self.layers = nn.ModuleList(Layer(width, settings) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(width)

    @staticmethod
    def cell_width(cells: int, settings: TableParams) -> int:
        return settings.width or WIDTH

    def forward(self, cells: list[Tensor], others: list[Tensor]) -> list[Tensor]:
        """Return the first token after each layer, as (B, 1, D)."""
        parts = [*cells, *(own(x)[:, None] for own, x in zip(self.others, others, strict=True))]
        x = torch.cat([torch.zeros_like(parts[0][:, :1]), *parts], dim=1) + self.names.weight
        firsts = []
        for layer in self.layers:
            x = layer(x, first_only=layer is self.layers[-1])
            firsts.append(x[:, :1])
        return [*firsts[:-1], self.norm(firsts[-1])]
