"""Matrix products through oneDNN, where that is faster than MKL.

MKL leaves half of AVX-512 unused on AMD's processors. There, oneDNN's products round alike for any
number of threads and rows, as tests/models/test_products.py checks.
"""

from typing import Any

import torch
from torch import Tensor, nn

IS_FASTER = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and "AMD" in str(torch.cpu.get_capabilities().get("cpu_name"))
)
SMALLEST_WEIGHT = 64 * 64  # Each new shape is compiled, which a smaller product never repays.


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), dy, needs = ctx.saved_tensors, dy.contiguous(), ctx.needs_input_grad
        return (
            _product(dy, weight.T) if needs[0] else None,
            _product(dy.T, x.T) if needs[1] else None,
            dy.sum(dim=0) if needs[2] else None,
        )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Stands in for `torch.nn.functional.linear`."""
    if not (IS_FASTER and x.is_cpu and x.numel() and weight.numel() >= SMALLEST_WEIGHT):
        return nn.functional.linear(x, weight, bias)
    product = _Linear.apply if torch.is_grad_enabled() else _product
    y = product(x.reshape(-1, x.shape[-1]).contiguous(), weight, bias)
    return y.view(*x.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)
