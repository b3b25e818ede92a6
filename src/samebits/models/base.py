"""What an encoder is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from samebits.config.schema import ModelParams
from samebits.data.examples import Examples
from samebits.models.dropout import drawing_from


class Appetite(NamedTuple):
    """How much training suits an encoder, where params.yaml does not say."""

    rows: int  # over all epochs
    largest_batch: int


class Encoder(nn.Module, ABC):
    kind: ClassVar[str]
    width: int
    features: int  # the width of what the heads read
    depth: int
    pooling: str
    appetite = Appetite(rows=20_000, largest_batch=32)

    # Whether a training pass draws from torch's global generator or writes to the model. If so,
    # shards run one at a time.
    shares_state: bool = False
    one_thread: ClassVar[bool] = False  # a promise that `safe_threads` is always 1

    @classmethod
    @abstractmethod
    def build(cls, params: ModelParams, columns: Any, seed: int) -> Self:
        """The encoder that training starts from. `seed` draws whatever is new in it."""

    @abstractmethod
    def forward(self, examples: Examples) -> Tensor:
        """Return (examples, features) vectors, for the heads. An ensemble returns (examples,
        members, features): each member has its own loss, and their outputs are averaged."""

    @abstractmethod
    def vectors(self, examples: Examples, pooling: str | None, every_layer: bool) -> Tensor:
        """Return (examples, 1 or depth, width) vectors, for export."""

    def read(self, examples: Examples, places: np.ndarray, pooled: bool) -> tuple[Tensor, Tensor]:
        """Return what `forward` would, which is sound only if `pooled` asks for it, and the
        vectors of the elements at `places`."""
        raise NotImplementedError(f"A {self.kind} encoder has no elements to read.")

    def token_vectors(self) -> Tensor:
        """The (tokens, their width) embeddings."""
        raise NotImplementedError(f"A {self.kind} encoder shares no embeddings.")

    def build_guesser(self, counts: dict[int, np.ndarray]) -> nn.Module:
        """The head for masking these fields, given how often each of their tokens occurs."""
        raise NotImplementedError(f"A {self.kind} encoder has no tokens to guess.")

    @abstractmethod
    def save(self, folder: Path) -> dict[str, Any]:
        """Write the weights into `folder`, and return the rest of the state as JSON."""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, state: dict[str, Any], columns: Any) -> Self: ...

    def costs(self, examples: Examples) -> np.ndarray:
        """How many vectors each example takes through the layers."""
        return examples.lengths

    def shared_passes(self, examples: Examples) -> np.ndarray | None:
        """A number for each example, if those with the same one share a pass and its cost."""
        return None

    def is_like_a_head(self, name: str) -> bool:
        """Whether a parameter lies on top of pretrained ones, and so takes the heads' rate."""
        return False

    def settle(self) -> None:
        """A chance to get faster, as the weights will not change again."""

    def safe_threads(self, rows: int) -> int:
        """The most threads on which a pass over `rows` examples rounds as it does on one."""
        return 1

    @abstractmethod
    def freeze(self, layers: int) -> None:
        """Leave the lowest layers, and all that lies under them, out of training."""

    @contextmanager
    def training_on(self, examples: Examples) -> Iterator[None]:
        """A chance to set aside parameters that these examples can never move."""
        yield

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=next(self.parameters()).device)


def touches_shared_state(module: nn.Module, inputs: Any) -> bool:
    """Try a training pass, see whether it moves the global generator or a buffer, and undo that."""

    def state() -> list[Tensor]:
        return [torch.get_rng_state(), *(buffer.clone() for buffer in module.buffers())]

    before = state()
    with torch.no_grad(), drawing_from(np.random.default_rng(0)):
        module.train()(inputs)
        after = state()
        for buffer, old in zip(module.buffers(), before[1:], strict=True):
            buffer.copy_(old)
    torch.set_rng_state(before[0])
    return not all(map(torch.equal, before, after, strict=True))
