"""Dropout that draws from the running shard's own generator, never from torch's global one."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

LEVELS = 2**16

_generator: ContextVar[np.random.Generator] = ContextVar("generator")


@contextmanager
def drawing_from(generator: np.random.Generator) -> Iterator[None]:
    """Give this thread's dropout its generator."""
    token = _generator.set(generator)
    try:
        yield
    finally:
        _generator.reset(token)


def dropout(x: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Stands in for `torch.nn.functional.dropout`."""
    if not training or p == 0:
        return x
    generator = _generator.get()
    if x.is_cpu:
        # Sixteen random bits per value are plenty, and several times faster than torch's draw.
        dropped = min(round(p * LEVELS), LEVELS - 1)
        bits = generator.bit_generator.random_raw(math.ceil(x.numel() / 4)).view(np.uint16)
        mask = (bits[: x.numel()] >= dropped).astype(np.float32)
        mask *= LEVELS / (LEVELS - dropped)
        return x * torch.from_numpy(mask).view(x.shape).to(x.dtype)
    on_device = torch.Generator(x.device).manual_seed(int(generator.integers(2**63)))
    return x * torch.empty_like(x).bernoulli_(1 - p, generator=on_device) / (1 - p)


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p, self.training)


class RedirectedDropout(TorchFunctionMode):
    """Catches the dropout that a model calls as a function, where no module can be swapped."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        return (dropout if func is nn.functional.dropout else func)(*args, **(kwargs or {}))
