"""Layers from (B, D) features to (B, K) outputs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from samebits.models.products import RowLinear, narrow_product

OPTION_WIDTH = 96
SLOWER = 0.1  # At a head's rate, weights on the encoder's wide vectors would swamp the others.
NO_SCORE = -1e4


@contextmanager
def in_float32(features: Tensor) -> Iterator[Tensor]:
    """Disable autocast, and yield `features` as float32. A task's head runs inside this: bfloat16
    has 8 significant bits, which would quantize regression outputs and create ties in logits."""
    with torch.autocast(features.device.type, enabled=False):
        yield features.float()


class Head(nn.Module):
    one_thread = False  # whether its network never runs on more


class LinearHead(Head):
    """It starts at zero, and so sends no noise into a pretrained encoder."""

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(outputs, width))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, features: Tensor) -> Tensor:
        return narrow_product(features, self.weight, self.one_thread) + self.bias


class SpreadHead(LinearHead):
    """After its outputs come some numbers that are the same for every row."""

    def __init__(self, width: int, outputs: int, spreads: int) -> None:
        super().__init__(width, outputs)
        self.spreads = nn.Parameter(torch.zeros(spreads))

    def forward(self, features: Tensor) -> Tensor:
        spreads = self.spreads.expand(len(features), -1)
        return torch.cat([super().forward(features), spreads], dim=1)


class ChoiceHead(LinearHead):
    """A pretext's head, which is told the answers."""

    def forward(self, features: Tensor, answers: np.ndarray, parts: np.ndarray) -> Tensor:  # type: ignore[override]
        return judge_choices(super().forward(features), answers)


class ChoiceHeads(nn.Module):
    """A head for each part of a pretext."""

    def __init__(self, width: int, parts: int, outputs: int) -> None:
        super().__init__()
        self.heads = nn.ModuleList(LinearHead(width, outputs) for _ in range(parts))

    def forward(self, features: Tensor, answers: np.ndarray, parts: np.ndarray) -> Tensor:
        def judge(part: int, own: Tensor, right: np.ndarray) -> Tensor:
            return judge_choices(self.heads[part](own), right)

        return judge_by_head(judge, features, answers, parts)


def judge_by_head(
    judge: Callable[[int, Tensor, np.ndarray], Tensor],
    features: Tensor,
    answers: np.ndarray,
    heads: np.ndarray,
) -> Tensor:
    """Hand each question to the head of its number, and return (2, B) as `judge_choices` does."""
    results = features.new_zeros(2, len(features), dtype=torch.float32)
    for head in np.unique(heads).tolist():
        places = torch.as_tensor(own := np.flatnonzero(heads == head), device=features.device)
        judged = judge(head, features.index_select(0, places), answers[own])
        results = results.index_copy(1, places, judged)
    return results


def judge_choices(logits: Tensor, answers: np.ndarray) -> Tensor:
    """From (B, K) logits to (2, B): the cross-entropy, and 1 where the top choice is right."""
    right = torch.as_tensor(answers, device=logits.device)
    losses = -logits.float().log_softmax(dim=1).gather(1, right[:, None])[:, 0]
    # Only scoring looks at the hits, and finding them is a pass over the whole vocabulary.
    hits = torch.zeros_like(losses) if losses.requires_grad else logits.argmax(dim=1) == right
    return torch.stack([losses, hits.float()])


class CosineHead(Head):
    """Scores a class by the angle between the features and the class's own direction.

    Its logits have their full range from the first step and cannot outgrow it, so it learns sooner
    than a linear head and ends less overconfident.
    """

    scale: Tensor

    def __init__(self, width: int, outputs: int, generator: np.random.Generator) -> None:
        super().__init__()
        directions = generator.normal(scale=0.02, size=(outputs, width))
        self.weight = nn.Parameter(torch.as_tensor(directions, dtype=torch.float32))
        self.register_buffer("scale", torch.tensor(16.0))  # saved with the weights that suit it

    def forward(self, features: Tensor) -> Tensor:
        return narrow_product(_unit(features) * self.scale, _unit(self.weight), self.one_thread)


def _unit(rows: Tensor) -> Tensor:
    return rows / (rows.square().sum(dim=1, keepdim=True) + 1e-12).sqrt()


class OptionHead(Head):
    """Scores the K options of each of W words: by what is known of each, by the word's vector, and
    by how well an option's own embedding suits that vector."""

    def __init__(self, width: int, embedded: int, pieces: int, known: int) -> None:
        super().__init__()
        self.pieces, self.fit = pieces, RowLinear(width, embedded, bias=False)
        self.context, self.known = RowLinear(width, OPTION_WIDTH), RowLinear(known, OPTION_WIDTH)
        self.hidden = RowLinear(OPTION_WIDTH, OPTION_WIDTH)
        self.out = nn.Parameter(torch.zeros(OPTION_WIDTH))
        self.direct = nn.Parameter(torch.zeros(known))
        for layer in (self.fit, self.context):
            nn.init.zeros_(layer.weight)

    def forward(self, features: Tensor, options: Tensor, table: Tensor) -> Tensor:
        """`options` has each one's tokens, negative if there is none, and then its numbers."""
        words, slots = (options[..., 0] >= 0).nonzero(as_tuple=True)
        tokens, known = options[words, slots].tensor_split([self.pieces], dim=1)
        spelt = nn.functional.embedding(tokens.long(), table.detach()).mean(dim=1)
        fit, context = (SLOWER * own(features) for own in (self.fit, self.context))
        x = (self.known(known) + context.index_select(0, words)).relu()
        parts = [
            self.hidden(x).relu() * self.out,
            known * self.direct,
            fit.index_select(0, words) * spelt,
        ]
        scores = torch.cat(parts, dim=1).sum(dim=1).float()
        unused = scores.new_full(options.shape[:2], NO_SCORE)
        unused[:, 0] = 0  # A word with no options takes the first.
        return unused.index_put((words, slots), scores)
