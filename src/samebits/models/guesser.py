"""The head that guesses masked tokens and ids. It is given the masked positions alone.

Shapes: Q questions, D width, E the width of the embeddings, V a vocabulary.
"""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.modeling_outputs import BaseModelOutputWithPooling

from samebits.data.pretrained import Pretrained
from samebits.data.vocabulary import FIRST
from samebits.models.heads import judge_by_head, judge_choices
from samebits.models.layer_norm import LayerNorm
from samebits.models.packed import swap_kernels
from samebits.models.products import narrow_product, with_enough_rows
from samebits.models.tables import Table
from samebits.models.transformer import open_masked_lm

log = logging.getLogger(__name__)


class Guesser(nn.Module):
    """`counts` has, for each masked field, how often each token occurs."""

    def __init__(
        self,
        model: PreTrainedModel,
        source: Pretrained | None,
        tables: dict[int, Table],
        counts: dict[int, np.ndarray],
    ) -> None:
        super().__init__()
        words = model.get_input_embeddings()
        assert isinstance(words, nn.Embedding)
        width = model.config.hidden_size
        self.heads = nn.ModuleList()
        self.served: list[tuple[list[int], int]] = []  # each head's fields, and its first token
        if texts := [number for number in counts if number not in tables]:
            own = open_masked_lm(source, model.config) if source else None
            if source and own is None:
                log.info("The model has no head for masking, so a new one is trained.")
            total = np.sum([_padded(counts[number], words.num_embeddings) for number in texts], 0)
            self.heads.append(
                OwnHead(own, words)
                if own
                else NewHead(
                    width, words.embedding_dim, lambda x: narrow_product(x, words.weight), total
                )
            )
            self.served.append((texts, 0))
        for number in sorted(counts.keys() & tables.keys()):
            table = tables[number]
            total = _padded(counts[number][FIRST:], table.values.num_embeddings)
            self.heads.append(NewHead(width, words.embedding_dim, table.likeness, total))
            self.served.append(([number], FIRST))

    def forward(self, features: Tensor, answers: np.ndarray, fields: np.ndarray) -> Tensor:
        """From (Q, D) features to (2, Q) losses and hits."""

        def judge(head: int, own: Tensor, right: np.ndarray) -> Tensor:
            logits = with_enough_rows(self.heads[head], own)  # (Q, V)
            return judge_choices(logits, right - self.served[head][1])

        heads = np.argmax([np.isin(fields, numbers) for numbers, _ in self.served], axis=0)
        return judge_by_head(judge, features, answers, heads)


class NewHead(nn.Module):
    """BERT's kind, tied to the embeddings. Its bias starts at the tokens' frequencies, which would
    otherwise take the first many steps to learn."""

    def __init__(
        self, width: int, embedded: int, likeness: Callable[[Tensor], Tensor], counts: np.ndarray
    ) -> None:
        super().__init__()
        self.dense, self.norm = nn.Linear(width, embedded), LayerNorm(embedded)
        self.likeness = likeness
        shares = (counts + 1) / (counts + 1).sum()
        self.bias = nn.Parameter(torch.as_tensor(np.log(shares), dtype=torch.float32))

    def forward(self, features: Tensor) -> Tensor:
        return self.likeness(self.norm(nn.functional.gelu(self.dense(features)))) + self.bias


class OwnHead(nn.Module):
    """A pretrained model's head, whatever its architecture: its body is taken out, so that the
    features go straight to it."""

    def __init__(self, model: PreTrainedModel, words: nn.Embedding) -> None:
        super().__init__()
        decoder = model.get_output_embeddings()
        if decoder.weight is model.get_input_embeddings().weight:
            name = next(name for name, module in model.named_modules() if module is decoder)
            model.set_submodule(name, TiedDecoder(words, decoder.bias))
        setattr(model, model.base_model_prefix, NoBody())
        swap_kernels(model)
        self.model = model

    def forward(self, features: Tensor) -> Tensor:
        return self.model(inputs_embeds=features[None], return_dict=True).logits[0]


class TiedDecoder(nn.Module):
    """It owns no second name for the encoder's table, which safetensors would refuse."""

    def __init__(self, words: nn.Embedding, bias: Tensor | None) -> None:
        super().__init__()
        self.table = lambda: words.weight
        self.bias = None if bias is None else nn.Parameter(bias.detach().clone())

    def forward(self, features: Tensor) -> Tensor:
        logits = narrow_product(features[0], self.table())[None]
        return logits if self.bias is None else logits + self.bias


class NoBody(nn.Module):
    def forward(self, *_: Any, inputs_embeds: Any, **__: Any) -> BaseModelOutputWithPooling:
        return BaseModelOutputWithPooling(last_hidden_state=inputs_embeds)


def _padded(counts: np.ndarray, size: int) -> np.ndarray:
    return np.pad(counts, (0, size - len(counts)))
