"""A LayerNorm whose gradients do not depend on the number of threads."""

from typing import Any

import torch
from torch import Tensor, nn


class _LayerNorm(torch.autograd.Function):
    """Torch adds up the weight's and bias's gradients per thread. This adds them per column."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, eps: float) -> Tensor:
        y, mean, rstd = torch.native_layer_norm(x, weight.shape, weight, bias, eps)
        ctx.save_for_backward(x, weight, mean, rstd)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, Tensor, Tensor | None, None]:
        x, weight, mean, rstd = ctx.saved_tensors
        dx, _, _ = torch.ops.aten.native_layer_norm_backward.default(
            dy, x, weight.shape, mean, rstd, weight, None, (True, False, False)
        )
        dweight = (x - mean).mul_(rstd).mul_(dy).flatten(0, -2).sum(dim=0)
        return dx, dweight, dy.flatten(0, -2).sum(dim=0) if ctx.needs_input_grad[2] else None, None


class LayerNorm(nn.LayerNorm):
    def forward(self, input: Tensor) -> Tensor:
        if not (input.is_cpu and torch.is_grad_enabled()):
            return super().forward(input)
        return _LayerNorm.apply(input, self.weight, self.bias, self.eps)
