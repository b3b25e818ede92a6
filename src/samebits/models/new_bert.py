"""A BERT with random weights, drawn so that it learns soon.

A plain one spends its first many steps finding out which positions are neighbours. Here near
positions start out alike, and attention starts out preferring what is alike.
"""

import numpy as np
import torch
from transformers import AutoModel, BertConfig, PreTrainedModel

from samebits.config.schema import ModelParams

DROPOUT = 0.1
FASTEST_WAVE = 1.5  # radians from one position to the next
OWN_SCORE = 6.0  # what a token's query first gives its own key
SEGMENT_SCALE = 0.25  # or all tokens of a field would start out alike


@torch.no_grad()
def new_bert(params: ModelParams, vocabulary: int) -> PreTrainedModel:
    size, rate = params.scratch, DROPOUT if params.dropout is None else params.dropout
    settings = {
        "vocab_size": vocabulary,
        "hidden_size": size.width,
        "num_hidden_layers": size.layers,
        "num_attention_heads": size.heads,
        "intermediate_size": 4 * size.width,
        "max_position_embeddings": params.max_length,
        "hidden_dropout_prob": rate,
        "attention_probs_dropout_prob": rate,
    }
    model = AutoModel.from_config(config := BertConfig.from_dict(settings))
    model.pooler.requires_grad_(False)

    # In numpy, whose results do not depend on the number of threads.
    speeds = np.geomspace(FASTEST_WAVE, FASTEST_WAVE / (2 * params.max_length), -(-size.width // 2))
    angles = np.arange(params.max_length)[:, None] * speeds
    waves = np.hstack([np.sin(angles), np.cos(angles)])[:, : size.width]
    positions = torch.as_tensor(waves * 2**0.5 * config.initializer_range)
    model.embeddings.position_embeddings.weight.copy_(positions)
    model.embeddings.token_type_embeddings.weight.mul_(SEGMENT_SCALE)
    for layer in model.encoder.layer:
        query, key = layer.attention.self.query.weight, layer.attention.self.key.weight
        variance = OWN_SCORE / size.width / (size.width / size.heads) ** 0.5
        key.copy_(query.normal_(std=variance**0.5))
    return model
