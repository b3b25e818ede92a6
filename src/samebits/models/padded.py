"""Run a transformers model that cannot be packed, in buckets of rows of like length.

Shapes: B rows, L tokens in the longest, T tokens in all, D width.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from samebits.data.examples import Examples
from samebits.models.buckets import bucket_rows
from samebits.models.dropout import RedirectedDropout
from samebits.models.transformer import layer_states
from samebits.models.wide import Linear

# The padding tokens that cost about as much as another pass.
PADDING_PER_PASS = {"cpu": 96, "cuda": 8192}
FEWEST_TOKENS = 32  # A lone short row takes other kernels, so it is repeated.

Inputs = Callable[[Examples], dict[str, Tensor]]


class Padded:
    threads = 1

    def __init__(self, model: PreTrainedModel) -> None:
        self.model = model
        for module in model.modules():
            module.__class__ = Linear if type(module) is nn.Linear else type(module)

    def states(
        self, examples: Examples, inputs: Inputs, read: np.ndarray | None, every_layer: bool
    ) -> list[Tensor]:
        """As `Packed.states`."""
        device = self.model.device
        # Padding would make a row's rounding depend on its neighbours.
        exact = device.type == "cpu" and not self.model.training
        buckets = bucket_rows(examples.lengths, 0 if exact else PADDING_PER_PASS[device.type])
        if exact:
            buckets = [b * -(-FEWEST_TOKENS // examples.lengths[b].sum()) for b in buckets]
        passes = [
            self._pass(examples.take(np.array(rows)), inputs, every_layer) for rows in buckets
        ]
        _, order = np.unique(examples.positions(np.concatenate(buckets)), return_index=True)
        index = torch.as_tensor(order if read is None else order[read], device=device)
        return [torch.cat(layer).index_select(0, index) for layer in zip(*passes, strict=True)]

    def _pass(self, examples: Examples, inputs: Inputs, every_layer: bool) -> list[Tensor]:
        real = examples.grid()  # (B, L)
        mask = torch.as_tensor(real, device=self.model.device)
        padding = {"input_ids": getattr(self.model.config, "pad_token_id", None) or 0}
        grids = {
            name: x.new_full((*real.shape, *x.shape[1:]), padding.get(name, 0)).index_put([mask], x)
            for name, x in inputs(examples).items()
        }
        with RedirectedDropout():
            layers = layer_states(self.model, every_layer, attention_mask=mask.long(), **grids)
        return [states[:, : real.shape[1]][mask] for states in layers]
