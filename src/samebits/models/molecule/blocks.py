"""A block passes messages from dihedrals down to atoms, lets the atoms attend, and passes them up.

A path of one to three bonds joins a pair of atoms that can couple. Its parts are the two shorter
paths in it. Shapes: P paths of one level, A atoms, E pairs of atoms, H heads, D width.
"""

from typing import NamedTuple

from torch import Tensor, nn
from torch.nn.functional import silu

from samebits.data.molecules.geometry import DISTANCES, LEVELS
from samebits.data.molecules.perception import FARTHEST
from samebits.models.dropout import Dropout
from samebits.models.products import RowLinear

HEADS = 8
PAIR_WIDTH = len(DISTANCES) + FARTHEST + 1
LARGEST_SCORE = 20.0


class Links(NamedTuple):
    parts: list[Tensor]  # for each level, (2, P)
    pairs: Tensor  # (2, E)
    apart: Tensor  # (E, PAIR_WIDTH): their distance and their hops


class Update(nn.Module):
    """Adds what was heard to a residual stream, gated by what is there."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.own, self.out = RowLinear(width, 2 * width), RowLinear(width, width, bias=False)
        self.dropout = Dropout(dropout)
        nn.init.zeros_(self.out.weight)

    def forward(self, x: Tensor, heard: Tensor) -> Tensor:
        own, gate = self.own(x).chunk(2, dim=1)
        return x + self.out(self.dropout(silu(own + heard).addcmul(gate, heard)))


class Up(nn.Module):
    """Each path hears from its two parts."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.norm, self.told = nn.LayerNorm(width), RowLinear(width, 2 * width, bias=False)
        self.update = Update(width, dropout)

    def forward(self, x: Tensor, below: Tensor, parts: Tensor) -> Tensor:
        head, tail = self.told(self.norm(below)).chunk(2, dim=1)
        return self.update(x, head.index_select(0, parts[0]) + tail.index_select(0, parts[1]))


class Down(nn.Module):
    """Each path hears from those that prolong it, at its end and at its start."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.told = nn.ModuleList(RowLinear(width, width, bias=False) for _ in range(2))
        self.update = Update(width, dropout)

    def forward(self, x: Tensor, above: Tensor, parts: Tensor) -> Tensor:
        blank = x.new_zeros(x.shape)
        end, start = (
            told(blank.index_add(0, own, above)) for told, own in zip(self.told, parts, strict=True)
        )
        return self.update(x, (end + start) / 2)


class Attention(nn.Module):
    """Atoms attend within their molecule, with a bias for each distance and count of hops."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.norm, self.qkv = nn.LayerNorm(width), RowLinear(width, 3 * width)
        self.bias = RowLinear(PAIR_WIDTH, 4 * HEADS)
        self.update = Update(width, dropout)

    def forward(self, x: Tensor, links: Links) -> Tensor:
        (asker, other), shape = links.pairs, (len(x), HEADS, -1)
        q, k, v = (own.view(shape) for own in self.qkv(self.norm(x)).chunk(3, dim=1))
        scores = (q.index_select(0, asker) * k.index_select(0, other)).mean(dim=2)  # (E, H)
        bias, strength = self.bias(links.apart)[:, : 2 * HEADS].chunk(2, dim=1)
        odds = (scores + 3 * bias).clamp(-LARGEST_SCORE, LARGEST_SCORE).exp()
        totals = odds.new_zeros(len(x), HEADS).index_add(0, asker, odds)
        # A mean alone would forget how near the others are.
        heard = v.index_select(0, other) * (odds * (1 + 3 * strength))[..., None]
        mixed = heard.new_zeros(v.shape).index_add(0, asker, heard) / totals[..., None]
        return self.update(x, mixed.flatten(1))


class Rise(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.steps = nn.ModuleList(Up(width, dropout) for _ in range(1, LEVELS))

    def forward(self, levels: list[Tensor], links: Links) -> list[Tensor]:
        risen = levels[:1]
        for step, x, parts in zip(self.steps, levels[1:], links.parts[1:], strict=True):
            risen.append(step(x, risen[-1], parts))
        return risen


class Block(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.falls = nn.ModuleList(Down(width, dropout) for _ in range(1, LEVELS))
        self.attention, self.rise = Attention(width, dropout), Rise(width, dropout)

    def forward(self, levels: list[Tensor], links: Links) -> list[Tensor]:
        levels = list(levels)
        for level, fall in reversed(list(enumerate(self.falls))):
            levels[level] = fall(levels[level], levels[level + 1], links.parts[level + 1])
        return self.rise([self.attention(levels[0], links), *levels[1:]], links)
