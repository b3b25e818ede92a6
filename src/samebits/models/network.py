"""An encoder with one head per task."""

from collections.abc import Sequence
from copy import deepcopy
from typing import ClassVar, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from samebits.data.draws import generator
from samebits.models.base import Encoder, touches_shared_state
from samebits.models.heads import Head, in_float32
from samebits.models.seeding import seeded


class HeadOwner(Protocol):
    def head_for(self, encoder: Encoder, generator: np.random.Generator) -> nn.Module: ...


class PretextHeadOwner(Protocol):
    name: ClassVar[str]

    def build_head(self, encoder: Encoder) -> nn.Module: ...


class Network(nn.Module):
    def __init__(
        self,
        encoder: Encoder,
        tasks: Sequence[HeadOwner],
        seed: int = 0,
        pretexts: Sequence[PretextHeadOwner] = (),
    ) -> None:
        super().__init__()
        self.encoder = encoder
        # A user's task may use any of torch: its global generator, or kernels that vary by thread.
        self.proven = all(type(task).__module__.startswith("samebits.") for task in tasks)
        with seeded(seed, "heads"):
            self.heads = nn.ModuleList(
                task.head_for(encoder, generator(seed, "head", number))
                for number, task in enumerate(tasks)
            )
            self.pretexts = nn.ModuleDict({own.name: own.build_head(encoder) for own in pretexts})
        for module in self.modules():
            if isinstance(module, Head):
                module.one_thread = encoder.one_thread
        blank = torch.zeros(2, encoder.features)
        unproven = () if self.proven else self.heads
        self.shares_state = encoder.shares_state or any(
            touches_shared_state(head, blank) for head in unproven
        )

    def outputs(self, features: Tensor, heads: Sequence[int]) -> Tensor:
        """Those of some heads, side by side."""
        with in_float32(features.flatten(0, -2)) as flat:
            each = torch.cat([self.heads[number](flat).float() for number in heads], dim=1)
        return each if features.ndim == 2 else each.unflatten(0, features.shape[:2]).mean(dim=1)

    def settled(self) -> Network:
        """A copy that is faster, and can only be run. It shares what weights it can."""
        copy = deepcopy(self, {id(x): x for x in self.parameters()})
        copy.encoder.settle()
        return copy

    def takes_head_rate(self, name: str) -> bool:
        part, _, rest = name.partition(".")
        return part == "heads" or (part == "encoder" and self.encoder.is_like_a_head(rest))

    def safe_threads(self, rows: int) -> int:
        return self.encoder.safe_threads(rows) if self.proven else 1
