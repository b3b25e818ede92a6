"""When a matrix product rounds the same on several threads as on one.

Only MKL promises that at all, in its strict mode. On AMD processors it keeps the promise only while
each thread's tile of the result is at least 4 rows by 12 columns, so the limits here leave a
margin. tests/models/test_products.py sweeps the shapes that they allow.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from samebits.models.wide import Linear, linear

FEWEST_ROWS = 4
COLUMNS_PER_THREAD = 32
MOST_THREADS = 8


def product_threads(model: nn.Module) -> int:
    """How many threads the model's linear layers may use, given at least FEWEST_ROWS rows."""
    if not torch.backends.mkl.is_available():
        return 1
    narrowest = min(min(m.weight.shape) for m in model.modules() if isinstance(m, nn.Linear))
    return max(min(narrowest // COLUMNS_PER_THREAD, MOST_THREADS), 1)


def narrow_product(x: Tensor, weight: Tensor, one_thread: bool = False) -> Tensor:
    """A linear layer of any shape. Few outputs are padded to a square, as safe as any other. For
    `one_thread`, less will do."""
    outputs, fewest = len(weight), COLUMNS_PER_THREAD if one_thread else weight.shape[1]
    if torch.compiler.is_exporting():  # A graph serves any number of rows.
        return nn.functional.linear(x, weight)
    if outputs >= fewest:
        return with_enough_rows(lambda rows: linear(rows, weight), x)
    padded = nn.functional.pad(weight, (0, 0, 0, fewest - outputs))
    return narrow_product(x, padded, one_thread)[:, :outputs]


class RowLinear(nn.Linear):
    """On one thread, what it gives a row does not depend on how many others there are."""

    def forward(self, input: Tensor) -> Tensor:
        return with_enough_rows(super().forward, input)


class TrunkLinear(RowLinear, Linear):
    """The same, for layers that meet few enough shapes to take the fastest product."""


def with_enough_rows(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Apply a function of each row by itself, so that its products round as they do for many."""
    return function(x) if len(x) >= MOST_THREADS else function(enough_rows(x))[: len(x)]


def enough_rows(x: Tensor) -> Tensor:
    lacking = MOST_THREADS - len(x)
    return torch.cat([x, x.new_zeros(lacking, *x.shape[1:])]) if lacking > 0 else x
