"""Attention for a CPU that is not training. Rows of one length lie side by side, so a run of them
is a plain view that needs no padding, and what a row gets does not depend on its neighbours.

Shapes: T tokens, H heads, D head width; in a run, R rows of L tokens.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention


class Runs:
    def __init__(self, lengths: np.ndarray) -> None:
        firsts = np.flatnonzero(np.diff(lengths, prepend=-1))
        self.counts: list[int] = np.diff(firsts, append=len(lengths)).tolist()
        self.lengths: list[int] = lengths[firsts].tolist()
        self.sizes = [rows * length for rows, length in zip(self.counts, self.lengths, strict=True)]

    def views(self, x: Tensor) -> Iterator[Tensor]:
        """From (T, ...) to each run's (R, L, ...)."""
        for part, rows in zip(x.split_with_sizes(self.sizes), self.counts, strict=True):
            yield part.unflatten(0, (rows, -1))

    def attend(self, qkv: Sequence[Tensor], scale: float, window: int | None) -> Tensor:
        """From (T, H, D) queries, keys and values to (T, H, D)."""
        parts = []
        for length, *run in zip(self.lengths, *map(self.views, qkv), strict=True):
            near = None
            if window is not None and length > window:
                near = (torch.arange(length) - torch.arange(length)[:, None]).abs() < window
            q, k, v = (x.transpose(1, 2) for x in run)  # (R, H, L, D)
            mixed = scaled_dot_product_attention(q, k, v, near, scale=scale)
            parts.append(mixed.transpose(1, 2).flatten(0, 1))
        return torch.cat(parts) if len(parts) > 1 else parts[0]

    def mix(self, probes: Tensor, tokens: Tensor, scale: float) -> Tensor:
        """Each row's (H, width) probes attend to its own (L, width) tokens."""
        parts = []
        for q, x in zip(probes.split_with_sizes(self.counts), self.views(tokens), strict=True):
            # As heads of their own. With fewer heads than threads, the rounding would vary.
            x = x[:, None].expand(-1, q.shape[1], -1, -1)
            parts.append(scaled_dot_product_attention(q[:, :, None], x, x, scale=scale)[:, :, 0])
        return torch.cat(parts)
