"""Attention over rows that are packed end to end in one sequence.

Only attention needs to see rows. They are gathered into a few buckets of similar length.

Shapes: T tokens, H heads, D head width; in a bucket, R rows padded to L tokens; S slots in all.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from samebits.models.buckets import bucket_rows
from samebits.models.dropout import dropout

HIDDEN = -1e30  # Finite, so that a padding slot that sees no key gives no NaN.

# In pairs of tokens: the padding that costs as much as another bucket's calls, and the most that a
# bucket of several rows may hold (on a CPU, what stays in cache).
BUCKET_LIMITS = {"cpu": (1500, 2**15), "cuda": (2**20, 2**23)}


class Packing:
    """Where each token's heads go in the buckets. Worked out once, used by every layer."""

    def __init__(self, lengths: np.ndarray, heads: int, device: torch.device) -> None:
        starts, self.longest = lengths.cumsum() - lengths, int(lengths.max())
        self.key_biases: list[Tensor] = []  # each (R * H, 1, L)
        all_sources, all_real = [], []
        for rows in bucket_rows(lengths**2, *BUCKET_LIMITS[device.type]):
            place = np.arange(lengths[rows[0]])
            real = np.repeat(place < lengths[rows, None, None], heads, axis=1)  # (R, H, L)
            # Padding repeats its own row's first token, so that no row touches another.
            tokens = starts[rows, None, None] + place * real
            all_sources.append((tokens * heads + np.arange(heads)[:, None]).ravel())
            all_real.append(real.ravel())
            bias = np.where(real, np.float32(0), np.float32(HIDDEN)).reshape(-1, 1, len(place))
            self.key_biases.append(torch.as_tensor(bias, device=device))

        sources, real = np.concatenate(all_sources), np.concatenate(all_real)  # (S,)
        slots = np.empty(real.sum(), dtype=np.int64)  # (T * H,)
        slots[sources[real]] = np.flatnonzero(real)
        self.sources, self.slots, self.padding, self.firsts, self.lengths = (
            torch.as_tensor(index, device=device)
            for index in (sources, slots, np.flatnonzero(~real), starts, lengths)
        )

    def spread(self, x: Tensor) -> Tensor:
        """From (T, H, D) to (S, D)."""
        return x.flatten(0, 1).index_select(0, self.sources)

    def collect(self, x: Tensor, like: Tensor) -> Tensor:
        """From (S, D) to (T, H, D)."""
        return x.index_select(0, self.slots).view(like.shape)

    def buckets(self, *spread: Tensor) -> Iterator[list[Tensor]]:
        """Yield each bucket's (R * H, L, D) view of several (S, D) tensors."""
        start, width = 0, spread[0].shape[1]
        for bias in self.key_biases:
            count, _, length = bias.shape
            shape, strides = (count, length, width), (length * width, width, 1)
            yield [x.as_strided(shape, strides, start) for x in spread]
            start += count * length * width


class _Attention(torch.autograd.Function):
    """The gradient is written out: that takes fewer passes than autograd's, and torch's own
    softmax gradient rounds differently on different numbers of threads."""

    @staticmethod
    def forward(
        ctx: Any,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        packing: Packing,
        scale: float,
        rate: float,
        window: int | None,
    ) -> Tensor:
        spread = [packing.spread(x) for x in (query, key, value)]
        mixed = torch.empty_like(spread[0])
        weights = []
        for (q, k, v, out), bias in zip(
            packing.buckets(*spread, mixed), packing.key_biases, strict=True
        ):
            if window is not None and q.shape[1] > window:
                place = torch.arange(q.shape[1], device=q.device)
                bias = bias.masked_fill((place - place[:, None]).abs() >= window, HIDDEN)
            whole = torch.baddbmm(bias, q, k.mT, alpha=scale).softmax(dim=2)  # (R * H, L, L)
            kept = dropout(whole, rate).to(v.dtype)
            torch.bmm(kept, v, out=out)
            if any(ctx.needs_input_grad):
                weights += [whole, kept]
        ctx.save_for_backward(*spread, *weights)
        ctx.packing, ctx.scale = packing, scale
        return packing.collect(mixed, like=query)

    @staticmethod
    def backward(ctx: Any, dmixed: Tensor) -> tuple[Tensor | None, ...]:
        packing, saved = ctx.packing, ctx.saved_tensors
        spread = [*saved[:3], packing.spread(dmixed).index_fill_(0, packing.padding, 0.0)]
        gradients = [torch.empty_like(x) for x in saved[:3]]
        buckets = zip(packing.buckets(*spread, *gradients), saved[3::2], saved[4::2], strict=True)
        for (q, k, v, dout, dq, dk, dv), whole, kept in buckets:
            torch.bmm(kept.mT, dout, out=dv)
            dscores = torch.bmm(dout, v.mT).mul_(kept)
            dscores -= whole * dscores.sum(dim=2, keepdim=True)
            dq.baddbmm_(dscores, k, beta=0, alpha=ctx.scale)
            dk.baddbmm_(dscores.mT, q, beta=0, alpha=ctx.scale)
        return *(packing.collect(x, like=dmixed) for x in gradients), None, None, None, None


def attention(
    qkv: Iterable[Tensor], packing: Packing, scale: float, rate: float, window: int | None
) -> Tensor:
    """From (T, H, D) queries, keys and values to (T, H, D). `rate` is dropout's."""
    return _Attention.apply(*qkv, packing, scale, rate, window)
