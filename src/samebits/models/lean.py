"""BERT's layer for export on a CPU: the same sums as transformers' own, in fewer calls.

Queries, keys and values come from one product. The first layer works that out only once for a token
that several rows have in the same place.

Shapes: T tokens, H heads, D width.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from samebits.data.examples import Examples, ranks_within
from samebits.models.products import FEWEST_ROWS
from samebits.models.wide import Linear

LEAN = ("bert", "roberta", "xlm-roberta", "electra")  # They share one layer.


def make_lean(model: Any) -> None:
    """The model's weights must not change afterwards."""
    layers = model.encoder.layer if model.config.model_type in LEAN else ()
    for number, layer in enumerate(layers):
        own = layer.attention.self
        own.qkv = Linear(own.query.in_features, 3 * own.query.out_features, device="meta")
        for name in ("weight", "bias"):
            parts = [getattr(linear, name) for linear in (own.query, own.key, own.value)]
            setattr(own.qkv, name, nn.Parameter(torch.cat(parts), requires_grad=False))
        for linear in (
            own.qkv,
            layer.attention.output.dense,
            layer.intermediate.dense,
            layer.output.dense,
        ):
            # Laid out as the forward product reads it.
            linear.weight = nn.Parameter(linear.weight.T.contiguous().T, requires_grad=False)
        layer.forward = LeanLayer(layer, is_first=not number)


class LeanLayer:
    def __init__(self, layer: Any, is_first: bool) -> None:
        self.layer, self.whole, self.is_first = layer, layer.forward, is_first

    def __call__(self, states: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
        if "all_tokens" in keywords:  # a last layer that is cut short
            return self.whole(states, *arguments, **keywords)
        layer, x = self.layer, states[0]  # (T, D)
        attention, up = layer.attention.self, layer.intermediate
        if self.is_first:
            distinct, copies = _twins(keywords["examples"])
            qkv = attention.qkv.forward(x.index_select(0, distinct)).index_select(0, copies)
        else:
            qkv = attention.qkv.forward(x)
        by_head = qkv.view(len(x), 3, attention.num_attention_heads, -1).unbind(dim=1)
        mixed = keywords["packing"].attend(by_head, attention.scaling, None)  # (T, H, D / H)
        x = _add_and_norm(layer.attention.output, mixed.flatten(1), x)
        hidden = up.intermediate_act_fn.forward(up.dense.forward(x))
        return _add_and_norm(layer.output, hidden, x)[None]


def _add_and_norm(output: Any, x: Tensor, residual: Tensor) -> Tensor:
    return output.LayerNorm.forward(output.dense.forward(x).add_(residual))


def _twins(examples: Examples) -> tuple[Tensor, Tensor]:
    """Where the distinct elements are, and which of them each element is."""
    parts = [ranks_within(examples.lengths), *examples.elements.values()]
    keys = np.ravel_multi_index([x - x.min() for x in parts], [int(np.ptp(x)) + 1 for x in parts])
    _, distinct, copies = np.unique(keys, return_index=True, return_inverse=True)
    # With too few rows, the product would round in another way.
    distinct = np.resize(distinct, max(len(distinct), FEWEST_ROWS))
    return torch.as_tensor(distinct), torch.as_tensor(copies)
