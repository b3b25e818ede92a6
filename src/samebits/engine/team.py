"""The processes of a run, and what they exchange: only tensors, and always bit for bit."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from samebits.config.environment import RENDEZVOUS, launched_in_team, whole_number
from samebits.errors import LostProcess

TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class Team:
    """By default, a process on its own. The first process leads: it alone reads and writes work."""

    rank: int = 0
    size: int = 1
    device: torch.device | None = None

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def shares(self, count: int) -> list[range]:
        """Cut `count` jobs into one run for each process. Some runs may be empty."""
        bounds = [-(-count * rank // self.size) for rank in range(self.size + 1)]
        return [range(*pair) for pair in pairwise(bounds)]

    def fill_in(self, values: np.ndarray) -> None:
        """Complete an array in which each process has filled its own places, and left zeros."""
        if self.size > 1:
            bits = values.view(np.int32)
            summed = torch.as_tensor(bits, device=self.device)
            _call(dist.all_reduce, summed)
            bits[:] = summed.cpu().numpy()

    def anyone(self, flag: bool) -> bool:
        count = np.array([flag], dtype=np.int32)
        self.fill_in(count)
        return bool(count[0])

    def leaders(self, content: bytes) -> bytes:
        """The leader's `content`, on every process."""
        if self.size == 1:
            return content
        length = torch.tensor([len(content)], device=self.device)
        self.follow([length])
        own = content if self.leads else bytes(int(length))
        buffer = torch.tensor(np.frombuffer(own, dtype=np.uint8), device=self.device)
        self.follow([buffer])
        return buffer.cpu().numpy().tobytes()

    def follow(self, tensors: Iterable[Tensor]) -> None:
        """Overwrite tensors with the leader's."""
        for tensor in tensors if self.size > 1 else ():
            _call(dist.broadcast, tensor, src=0)

    def swap(self, received: Tensor, rows: Tensor, counts: list[int]) -> None:
        """Send an equal run of `rows` to each process, and receive `counts[rank]` from each."""
        _call(dist.all_to_all_single, received, rows, counts, [counts[self.rank]] * self.size)

    def pool(self, rows: Tensor) -> None:
        """Give everyone each process's own row. Unlike gloo's all-gather, this copies nothing."""
        sending = [_call(dist.broadcast, row, rank, async_op=True) for rank, row in enumerate(rows)]
        for work in sending:
            _call(work.wait)


@contextmanager
def joining(device: torch.device) -> Iterator[Team]:
    """Meet the other processes that torchrun or SAMEBITS_PROCESSES started, if there are any."""
    if not launched_in_team():
        yield Team()
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    team = Team(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]), device)
    _call(
        dist.init_process_group,
        backend="nccl" if device.type == "cuda" else "gloo",
        init_method=os.environ.get(RENDEZVOUS, "env://"),
        rank=team.rank,
        world_size=team.size,
        timeout=timedelta(seconds=whole_number("SAMEBITS_TIMEOUT") or TIMEOUT_SECONDS),
    )
    try:
        yield team
    finally:
        dist.destroy_process_group()


def _call(collective: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    try:
        return collective(*arguments, **options)
    except RuntimeError as error:
        reason = str(error).splitlines()[0].rpartition("] ")[2].partition(". ")[0]
        raise LostProcess(
            f"Another process of this run has ended or cannot be reached ({reason}). Run it again; "
            "training goes on from its last checkpoint."
        ) from None
