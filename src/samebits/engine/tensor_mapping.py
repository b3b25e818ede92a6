"""Rename and reindex an earlier model's weights together with their optimiser state."""

from collections.abc import Sequence

import torch
from torch import Tensor

from samebits.data.scalars import normalize_scalar

NO_MATCH = -1


def match_keys(old_keys: Sequence[str], new_keys: Sequence[str]) -> list[int]:
    """Return the index in `old_keys` of each of `new_keys`, or NO_MATCH."""
    old_indices = {key: index for index, key in enumerate(old_keys)}
    return [old_indices.get(key, NO_MATCH) for key in new_keys]


def match_values(old_values: Sequence[str], new_values: Sequence[str]) -> list[int]:
    """As `match_keys`, but an older model's `1.0` or `true` also matches `1` or `True`."""
    exact = match_keys(old_values, new_values)
    if NO_MATCH not in exact:
        return exact
    normalized = match_keys([*map(normalize_scalar, old_values)], new_values)
    return [b if a == NO_MATCH else a for a, b in zip(exact, normalized, strict=True)]


class TensorMapping:
    """Changes copies of the dictionaries `weights` and `optimiser`, and never a tensor in place."""

    def __init__(
        self, weights: dict[str, Tensor], optimiser: dict[str, Tensor], initial: dict[str, Tensor]
    ) -> None:
        """`initial` is the state of the network that is to receive the weights."""
        self.weights, self.optimiser, self.initial = dict(weights), dict(optimiser), initial
        self.rejections: dict[str, str] = {}  # the reason, by the name of the tensor

    def get_names(self, prefix: str) -> list[str]:
        return [name for name in self.weights if name.startswith(prefix)]

    def rename_children(self, prefix: str, new_names: dict[str, str]) -> None:
        """Rename the submodules of the module `prefix`, all at once."""

        def rename(name: str) -> str:
            if not name.startswith(prefix):
                return name
            child, _, rest = name.removeprefix(prefix).partition(".")
            return f"{prefix}{new_names.get(child, child)}.{rest}"

        self.weights = {rename(name): tensor for name, tensor in self.weights.items()}
        self.optimiser = {rename(name): tensor for name, tensor in self.optimiser.items()}

    def reorder_children(self, prefix: str, old_keys: list[str], new_keys: list[str]) -> None:
        """For a list of submodules, one for each key. One whose key is gone is named after it."""
        new_names = {
            str(old_index): f"[{old_keys[old_index]}]" if new_index == NO_MATCH else str(new_index)
            for old_index, new_index in enumerate(match_keys(new_keys, old_keys))
        }
        self.rename_children(prefix, new_names)

    def reindex(self, name: str, indices: Sequence[int], dim: int = 0) -> None:
        """Gather `indices` along `dim`. NO_MATCH gives the initial weight and a zero state.

        A tensor that is absent, or whose other dimensions differ, is left to the shape check.
        """
        if name not in self.weights or name not in self.initial:
            return
        old, initial = self.weights[name], self.initial[name]
        index = torch.tensor(indices, dtype=torch.int64)
        is_new = index == NO_MATCH
        if max(indices, default=NO_MATCH) >= old.shape[dim]:
            return
        shape = (*old.shape[:dim], len(index), *old.shape[dim + 1 :])
        if is_new.any() and shape != initial.shape:
            return

        def gather(tensor: Tensor, fill: Tensor | None) -> Tensor:
            if not is_new.any():
                return tensor.index_select(dim, index)
            result = tensor.new_zeros(shape) if fill is None else fill.cpu().clone()
            matched = tensor.index_select(dim, index[~is_new])
            return result.index_copy_(dim, (~is_new).nonzero()[:, 0], matched)

        self.weights[name] = gather(old, initial)
        for key in self._get_state_keys(name):
            if self.optimiser[key].ndim:
                self.optimiser[key] = gather(self.optimiser[key], None)

    def replace(self, name: str, tensor: Tensor) -> None:
        """Set a weight to a reparameterization of itself, which invalidates its optimiser state."""
        self.weights[name] = tensor
        for key in self._get_state_keys(name):
            self.optimiser[key] = torch.zeros(tensor.shape if self.optimiser[key].ndim else ())

    def reject(self, prefix: str, reason: str) -> None:
        self.rejections |= dict.fromkeys(self.get_names(prefix), reason)

    def _get_state_keys(self, name: str) -> list[str]:
        return [key for key in self.optimiser if key.rpartition(".")[0] == name]
