"""A last layer that computes only the tokens that are read: first ones, and masked ones.

The layer is handed those tokens alone, and its attention looks back at the others. With one query
a row, it is cheaper to project the query than every key, and the mixed tokens than every value.
The mathematics is the same.

Shapes: B rows, L tokens in the longest, T tokens in all, H heads, D width, E head width.
"""

from typing import Any

import torch
from torch import Tensor, nn

from samebits.models.attention import HIDDEN, Packing
from samebits.models.dropout import dropout
from samebits.models.runs import Runs


def keep_read_tokens(
    layer: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]] | None:
    """A forward pre-hook. Transformers passes keywords down to the attention function."""
    if kwargs["read"] is None:
        return None
    states, *rest = args
    return (states.index_select(1, kwargs["read"]), *rest), kwargs | {
        "all_tokens": states.squeeze(0)
    }


def whole_inputs(
    module: nn.Module, query: Tensor, all_tokens: Tensor, read: Tensor
) -> list[Tensor]:
    """From the read tokens' (R, H, E) queries to (T, H, E) queries, keys and values."""
    shape = (len(all_tokens), *query.shape[1:])
    queries = query.new_zeros(shape).index_copy(0, read, query)
    return [queries, *(linear(all_tokens).view(shape) for linear in _key_and_value(module))]


def first_token_attention(
    module: nn.Module,
    query: Tensor,
    all_tokens: Tensor,
    packing: Packing | Runs,
    scale: float,
    rate: float,
) -> Tensor:
    """From (H, B, E) queries and (T, D) states to (B, H, E)."""
    key, value = _key_and_value(module)
    heads, rows, head_width = query.shape
    # The key's bias adds the same to all of a query's scores, so softmax never sees it.
    probes = torch.bmm(query, key.weight.view(heads, head_width, -1)).transpose(0, 1)  # (B, H, D)
    bias = value.bias.view(heads, head_width)
    if isinstance(packing, Runs):
        mixed = packing.mix(probes, all_tokens, scale)
    else:
        place = torch.arange(packing.longest, device=query.device)
        real = place < packing.lengths[:, None]  # (B, L)
        tokens = all_tokens.index_select(0, (packing.firsts[:, None] + place * real).flatten())
        tokens = tokens.view(rows, len(place), -1)  # (B, L, D)
        scores = torch.baddbmm(~real[:, None] * HIDDEN, probes, tokens.mT, alpha=scale)
        # Unlike softmax's, these gradients do not depend on the number of threads.
        weights = dropout(scores.log_softmax(dim=2).exp(), rate)  # (B, H, L)
        mixed = torch.bmm(weights, tokens)  # (B, H, D)
        bias = weights.sum(dim=2, keepdim=True) * bias  # After dropout they no longer add up to 1.
    values = torch.bmm(mixed.transpose(0, 1), value.weight.view(heads, head_width, -1).mT)
    return values.transpose(0, 1) + bias


def _key_and_value(module: nn.Module) -> tuple[Any, Any]:
    return (module.key, module.value) if hasattr(module, "key") else (module.k_lin, module.v_lin)
