"""Add shards' gradients in one pairwise tree, whoever holds them.

A block is the sum of a run of shards whose length is a power of two, and whose start is a multiple
of that length. Two neighbours that form a larger block are added as soon as both are there, so few
are held. What is left in the end is added from the last to the first.
"""

from collections.abc import Sequence
from itertools import accumulate, chain

import torch
from torch import Tensor

from samebits.engine.team import Team

Gradient = Sequence[Tensor]  # one tensor per parameter

ALIGNMENT = 16  # in floats, as torch aligns its own tensors; kernels may round by address


class Blocks:
    """The blocks of a run of shards, which arrive in order."""

    def __init__(self, first: int) -> None:
        self.end = first
        self.sizes: list[int] = []
        self.sums: list[Gradient] = []

    def push(self, gradient: Gradient, size: int = 1) -> None:
        self.end += size
        self.sizes.append(size)
        self.sums.append(gradient)

    def carry(self) -> None:
        while self.sizes[-2:-1] == self.sizes[-1:] and self.end % (2 * self.sizes[-1]) == 0:
            self.sizes[-2:] = [2 * self.sizes[-1]]
            later = self.sums.pop()
            self.sums[-1] = torch._foreach_add(list(self.sums[-1]), list(later))


def block_sizes(shards: range) -> list[int]:
    """The sizes that `Blocks` is left with after these shards."""
    sizes, start = [], shards.start
    while start < shards.stop:
        largest = 1 << (shards.stop - start).bit_length() - 1
        sizes.append(min(largest, start & -start or largest))
        start += sizes[-1]
    return sizes


class TeamSum:
    """Finish the tree over every process's blocks, and give each the total.

    Each process finishes one slice of the parameters, so it sends and receives about as much as in
    a ring all-reduce. A library's all-reduce would add in an order that depends on the team's size.
    """

    def __init__(self, team: Team, like: Gradient) -> None:
        self.team, self.like = team, like
        sizes = (-(-tensor.numel() // ALIGNMENT) * ALIGNMENT for tensor in like)
        *self.starts, end = accumulate(sizes, initial=0)
        self.width = -(-end // team.size)  # of a slice
        self.buffers: dict[str, Tensor] = {}

    def __call__(self, own: Blocks, shares: list[range]) -> Gradient:
        """The result holds until the next call."""
        team, sizes = self.team, [block_sizes(share) for share in shares]
        flat = self._slices("flat", len(own.sums) * team.size)
        flat = flat.view(len(own.sums), team.size, self.width)
        for block, gradient in zip(flat, own.sums, strict=True):
            torch._foreach_copy_(self._views(block), list(gradient))
        received = self._slices("received", sum(map(len, sizes)))
        team.swap(received, flat.transpose(0, 1).flatten(0, 1), [len(each) for each in sizes])

        tree = Blocks(0)
        for piece, size in zip(received, chain.from_iterable(sizes), strict=True):
            tree.push([piece], size)
            tree.carry()
        whole = self._slices("flat", team.size)  # What it held has been sent.
        whole[team.rank] = tree.sums[-1][0]
        for (earlier,) in tree.sums[-2::-1]:
            whole[team.rank] += earlier
        team.pool(whole)
        return self._views(whole)

    def _slices(self, name: str, count: int) -> Tensor:
        """Fresh memory of this size would cost more, in page faults, than the exchange itself."""
        if name not in self.buffers or len(self.buffers[name]) < count:
            self.buffers[name] = self.like[0].new_zeros(count, self.width)
        return self.buffers[name][:count]

    def _views(self, slices: Tensor) -> list[Tensor]:
        places = zip(self.starts, self.like, strict=True)
        return [slices.view(-1)[at : at + x.numel()].view(x.shape) for at, x in places]
