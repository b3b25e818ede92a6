"""Optimise only the rows of an embedding table that training reads.

Without decay or inherited momentum, a row that never gets a gradient never moves, so leaving it
out changes nothing. It spares most of a vocabulary its gradient, optimiser state and update.
"""

import torch
from torch import Tensor, nn


class TrainedRows(nn.Embedding):
    """`weight` holds the rows in use; all others are read from the untouched table."""

    table: Tensor
    used: Tensor
    slots: Tensor

    def __init__(self, whole: nn.Embedding, used: Tensor) -> None:
        table = whole.weight.detach()
        if whole.padding_idx is not None:
            used = used[used != whole.padding_idx]
        super().__init__(len(used), whole.embedding_dim, _weight=table[used])
        slots = used.new_full((len(table),), -1)
        slots[used] = torch.arange(len(used), device=used.device)
        self.register_buffer("table", table)
        self.register_buffer("used", used)
        self.register_buffer("slots", slots, persistent=False)

    def forward(self, input: Tensor) -> Tensor:
        slots = self.slots[input]
        trained = super().forward(slots.clamp(min=0))
        return trained.where(slots[..., None] >= 0, nn.functional.embedding(input, self.table))

    def write_back(self) -> None:
        """Put the trained rows into the whole table, whose memory `table` shares."""
        self.table[self.used] = self.weight.detach()


def widen_tables(weights: dict[str, Tensor], optimiser: dict[str, Tensor]) -> None:
    """Rewrite a checkpoint's tensors as they would be had whole tables been trained."""
    for module in [name.removesuffix(".used") for name in weights if name.endswith(".used")]:
        table, used = weights.pop(f"{module}.table"), weights.pop(f"{module}.used")
        name = f"{module}.weight"
        weights[name] = table.index_copy(0, used, weights[name])
        for key, state in optimiser.items():
            if key.rpartition(".")[0] == name and state.ndim:
                optimiser[key] = torch.zeros_like(table).index_copy_(0, used, state)
