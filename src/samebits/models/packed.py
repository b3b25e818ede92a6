"""Fit transformers' own modules to run on one unpadded sequence, alike on any number of threads.

Nothing here adds or renames a weight, so the saved model is still a plain one.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AttentionInterface, PreTrainedConfig, PreTrainedModel
from transformers.activations import GELUActivation

from samebits.data.examples import Examples, ranks_within
from samebits.data.pretrained import first_position
from samebits.models.attention import Packing, attention
from samebits.models.dropout import Dropout
from samebits.models.last_layer import first_token_attention, keep_read_tokens, whole_inputs
from samebits.models.layer_norm import LayerNorm
from samebits.models.padded import Inputs
from samebits.models.products import FEWEST_ROWS, product_threads
from samebits.models.runs import Runs
from samebits.models.transformer import layer_states
from samebits.models.wide import Linear

ATTENTION = "samebits"

# The architectures that pack, each with its list of layers if `last_layer` can cut the last short.
PACKED = {
    "bert": "encoder.layer",
    "roberta": "encoder.layer",
    "xlm-roberta": "encoder.layer",
    "electra": "encoder.layer",
    "distilbert": "transformer.layer",
    "modernbert": None,
}
STAND_INS = {nn.Dropout: Dropout, nn.LayerNorm: LayerNorm, nn.Linear: Linear}
# Other activations round differently at the ends of each thread's stretch of a tensor.
INVARIANT_ACTIVATIONS = {"gelu", "relu"}
ACTIVATION_KEYS = ("hidden_act", "activation", "hidden_activation")


class Packed:
    def __init__(self, model: PreTrainedModel) -> None:
        self.model, config = model, model.config
        config._attn_implementation = ATTENTION
        self.first_position = first_position(config.to_dict())
        swap_kernels(model)
        activations = {getattr(config, key) for key in ACTIVATION_KEYS if hasattr(config, key)}
        self.threads = 1  # the most that it can use, and round alike
        if activations <= INVARIANT_ACTIVATIONS:
            self.threads = min(product_threads(model), config.num_attention_heads)
        self.cuts = bool(layers := PACKED[config.model_type])
        if self.cuts:
            last = model.get_submodule(f"{layers}.{config.num_hidden_layers - 1}")
            last.register_forward_pre_hook(keep_read_tokens, with_kwargs=True)

    @staticmethod
    def suits(config: PreTrainedConfig) -> bool:
        return config.model_type in PACKED and not getattr(config, "is_decoder", False)

    def states(
        self, examples: Examples, inputs: Inputs, read: np.ndarray | None, every_layer: bool
    ) -> list[Tensor]:
        """Return the (tokens, width) states of the last layer or of each, at the places in `read`
        or at all. `read` is sorted, and holds each row's first token."""
        model, device, count = self.model, self.model.device, len(examples)
        in_runs = device.type == "cpu" and not model.training
        wanted = examples.lengths.sum() if read is None else len(read)
        if in_runs and count < FEWEST_ROWS:  # Products of fewer rows round in another way.
            fillers = examples.take(np.zeros(FEWEST_ROWS - count, np.int64)).keep(np.array(1))
            examples = Examples.join([examples, fillers])
            read = None if read is None else np.append(read, examples.starts[count:])
        lengths, heads = examples.lengths, model.config.num_attention_heads
        index = None if read is None else torch.as_tensor(read, device=device)
        positions = torch.as_tensor(ranks_within(lengths) + self.first_position, device=device)
        tensors = {name: x[None] for name, x in inputs(examples).items()}  # (1, tokens)
        layers = layer_states(
            model,
            every_layer,
            position_ids=positions[None],
            packing=Runs(lengths) if in_runs else Packing(lengths, heads, device),
            examples=examples,
            read=index,
            firsts_only=read is not None and len(read) == len(lengths),
            **tensors,
        )
        uncut = len(layers) - self.cuts if index is not None else 0
        picked = [x[0][index] if n < uncut else x[0] for n, x in enumerate(layers)]
        return [states[:wanted] if len(states) > wanted else states for states in picked]


def swap_kernels(model: nn.Module) -> None:
    """Swap in those that round alike on any number of threads."""
    for module in model.modules():
        module.__class__ = STAND_INS.get(type(module), type(module))
        if isinstance(module, GELUActivation):
            # ModernBERT hands it half of a tensor, for which torch's kernel is not invariant.
            module.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    packing: Packing | Runs,
    read: Tensor,
    firsts_only: bool,
    scaling: float,
    dropout: float,
    sliding_window: int | None = None,
    all_tokens: Tensor | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """As transformers calls it: (1, heads, tokens, width) in, (1, tokens, heads, width) out."""
    if all_tokens is not None and firsts_only:
        mixed = first_token_attention(module, query[0], all_tokens, packing, scaling, dropout)
        return mixed.unsqueeze(0), None
    qkv = [x.squeeze(0).transpose(0, 1) for x in (query, key, value)]
    if all_tokens is not None:
        qkv = whole_inputs(module, qkv[0], all_tokens, read)
    if isinstance(packing, Runs):
        mixed = packing.attend(qkv, scaling, sliding_window)
    else:
        mixed = attention(qkv, packing, scaling, dropout, sliding_window)
    return (mixed if all_tokens is None else mixed.index_select(0, read)).unsqueeze(0), None


AttentionInterface.register(ATTENTION, _attention)
