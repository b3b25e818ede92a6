"""Linear layers that multiply in 8 bits, through oneDNN.

Each token has a scale of its own, so its neighbours change nothing; and whole numbers add up alike
in any order.
"""

from typing import Any

import torch
from torch import Tensor, nn

from samebits.errors import UserError
from samebits.models.products import TrunkLinear
from samebits.models.wide import Linear

ZERO, LARGEST_INPUT = 128, 127
# Without VNNI, a processor adds pairs of products in 16 bits. 7-bit weights never overflow that.
LARGEST_WEIGHT = 63
# A float of this size has no fraction, so adding it rounds, and leaves the result in the last byte.
# Torch's own conversion takes several times as long.
ROUNDER = 1.5 * 2**23
TINY = 1e-30


class Int8Linear(nn.Module):
    """It keeps the float weights too, which some layers read directly."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias
        weight = linear.weight.detach()
        scales = weight.abs().amax(dim=1) / LARGEST_WEIGHT + TINY
        whole = (weight / scales[:, None]).round().to(torch.int8).contiguous()
        packed, zeros = torch.ops.onednn.qlinear_prepack(whole, None), torch.zeros_like(scales)
        # The input's scale and zero, the weight's, no bias, and a plain float output.
        self.operands: Any = (1 / LARGEST_INPUT, ZERO, packed, scales, zeros.long(), None, 1.0, 0)
        self.offsets = torch.full([weight.shape[1]], ROUNDER + ZERO)

    def forward(self, input: Tensor) -> Tensor:
        x = input.flatten(0, -2)
        size = x.amin(1, True).neg_().clamp_min_(TINY).clamp_min_(x.amax(1, True))
        whole = torch.addcmul(self.offsets, x, LARGEST_INPUT / size).view(torch.int32).byte()
        y = torch.ops.onednn.qlinear_pointwise.default(
            whole, *self.operands, torch.float32, "none", [], ""
        )
        y = y.mul_(size) if self.bias is None else torch.addcmul(self.bias, y, size, out=y)
        return y.view(*input.shape[:-1], -1)


def make_int8(module: nn.Module) -> None:
    if not torch.backends.mkldnn.is_available() or not next(module.parameters()).is_cpu:
        raise UserError(
            "export.int8 needs a CPU that torch has oneDNN for. Set SAMEBITS_DEVICE=cpu, or "
            "export.int8 to false."
        )
    for name, layer in list(module.named_modules()):
        if type(layer) in (nn.Linear, Linear, TrunkLinear):
            module.set_submodule(name, Int8Linear(layer))
