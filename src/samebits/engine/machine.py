"""How work is run: the device, threads and processes. None may change what is computed."""

import atexit
import ctypes
import gc
import logging
import math
import os
import platform
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch

from samebits.config.environment import launched_in_team, usable_cores, whole_number
from samebits.engine.neighbours import present
from samebits.engine.team import Team, joining
from samebits.errors import UserError

log = logging.getLogger(__name__)

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD = -1, -2, -3  # from glibc's malloc.h
LARGEST_REUSED = 2**25  # bytes; glibc allows no more
SECONDS_BETWEEN_COUNTS = 1


class Machine:
    """Runs jobs side by side, each on a worker with a set number of torch threads."""

    def __init__(self, device: str | None = None) -> None:
        self.device, self.team = torch.device(device) if device else _device(), Team()
        self.on_gpu = self.device.type == "cuda"
        self.threads = self._cores = 1 if self.on_gpu else _threads()
        self.bf16 = self.on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
        self._pools: dict[tuple[int, int, int], ThreadPoolExecutor] = {}
        self._sharers: Callable[[], int] | None = None
        self._counted_at = -math.inf
        _register_fork_handler()
        if self.on_gpu:
            torch.use_deterministic_algorithms(True)
        # Having freed a block of this size, glibc keeps each batch's memory for the next. Unlike
        # `_tune_memory`, that is fit for a user's own process.
        np.empty(LARGEST_REUSED - 2**16, dtype=np.uint8)

    def precision(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, dtype=torch.bfloat16, enabled=self.bf16)

    def map[T, R](self, job: Callable[[T], R], items: Sequence[T], widest: int = 1) -> Iterator[R]:
        """Results come in order. Spare threads are shared out, up to `widest` for each job."""
        if self._sharers and time.monotonic() - self._counted_at > SECONDS_BETWEEN_COUNTS:
            self.threads = max(self._cores // self._sharers(), 1)
            self._counted_at = time.monotonic()
        width = max(min(self.threads // max(len(items), 1), widest), 1)
        # A second team of torch's threads would have both teams sleep between kernels.
        if len(items) == 1 and width == torch.get_num_threads():
            return map(job, items)
        shape = (self.threads // width, width)
        # A forked child inherits the pools without their threads, so each process has its own.
        if (key := (os.getpid(), *shape)) not in self._pools:
            self._pools[key] = _pool(*shape)
        return self._pools[key].map(job, items)

    def share_cores(self, sharers: Callable[[], int]) -> None:
        """From now on, use an even share of the cores with the others that `sharers` counts."""
        self._sharers, self._cores = sharers, self.threads * _local_processes()

    def describe(self) -> dict[str, str]:
        """What decides the rounding here, besides the libraries' versions."""
        if self.on_gpu:
            processor = torch.cuda.get_device_name(self.device)
        else:
            processor = str(torch.cpu.get_capabilities().get("cpu_name", platform.machine()))
        return {
            "system": f"{platform.system()} {platform.machine()}",
            "processor": processor,
            "instructions": torch.backends.cpu.get_cpu_capability(),
            "precision": "bfloat16" if self.bf16 else "float32",
            "torch": torch.__version__,
        }


@contextmanager
def whole_machine() -> Iterator[Machine]:
    """The machine of a process that is ours alone, joined with the run's other processes."""
    _tune_memory()
    machine = Machine()
    with ExitStack() as stack:
        machine.team = stack.enter_context(joining(machine.device))
        # The stages of a sweep's workers run side by side.
        if "DVC_ROOT" in os.environ and not (machine.on_gpu or whole_number("SAMEBITS_THREADS")):
            machine.share_cores(stack.enter_context(present()))
        yield machine


def _tune_memory() -> None:
    gc.freeze()  # The collector need not walk the libraries' objects again.
    atexit.register(gc.unfreeze)  # or Triton, which torch brings, would list its own as leaks
    # Stop glibc from returning each step's memory, only to fault it back in on the next.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED)
        libc.mallopt(M_TRIM_THRESHOLD, 2**30)
        libc.mallopt(M_TOP_PAD, 2**26)


@cache
def _register_fork_handler() -> None:
    """In a forked child, OpenMP deadlocks on the worker threads that the forking thread had in the
    parent. That thread therefore runs kernels serially; new threads get their own workers."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def _pool(workers: int, width: int) -> ThreadPoolExecutor:
    pool = ThreadPoolExecutor(workers, thread_name_prefix="samebits")
    everyone = threading.Barrier(workers)

    def start(_: int) -> None:
        # A thread's first call takes the process's count, and would undo an earlier setting.
        torch.get_num_threads()
        torch.set_num_threads(width)
        everyone.wait()

    own = torch.get_num_threads()
    list(pool.map(start, range(workers)))
    torch.set_num_threads(own)  # Workers keep their count; the caller's later threads get theirs.
    return pool


def _device() -> torch.device:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = ["cuda", *gpus, "cpu"] if gpus else ["cpu"]
    asked = os.environ.get("SAMEBITS_DEVICE") or present[0]
    if asked not in present:
        raise UserError(f"SAMEBITS_DEVICE is {asked!r}, but here it can be {' or '.join(present)}.")
    if asked == "cpu":
        return torch.device(asked)
    local_rank = int(os.environ.get("LOCAL_RANK", 0))
    gpu = gpus[local_rank % len(gpus)] if asked == "cuda" and launched_in_team() else asked
    if reason := _probe_cuda(gpu):
        if os.environ.get("SAMEBITS_DEVICE"):
            raise UserError(
                f"SAMEBITS_DEVICE is {asked!r}, but CUDA cannot be initialized ({reason}). Repair "
                "the driver, or set SAMEBITS_DEVICE=cpu."
            )
        log.warning(f"A GPU is present, but CUDA cannot be initialized ({reason}). Using the CPU.")
        return torch.device("cpu")
    if not launched_in_team():
        return torch.device(gpu)
    if (processes := _local_processes()) > (len(gpus) if asked == "cuda" else 1):
        raise UserError(
            f"{processes} processes need a GPU each, and {asked!r} names fewer. Start fewer "
            "processes, or name more GPUs in CUDA_VISIBLE_DEVICES."
        )
    return torch.device(gpu)


def _probe_cuda(device: str) -> str | None:
    """Return why a kernel cannot run on `device`, or None if it can. `device_count` asks NVML,
    which also counts a GPU whose driver is too old, or that another process holds exclusively."""
    try:
        torch.ones(1, device=device).item()
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return None


def _threads() -> int:
    """The processes of one machine share its cores."""
    if asked := whole_number("SAMEBITS_THREADS"):
        return asked
    if not launched_in_team():
        return torch.get_num_threads()
    # Torch's own count will not do, since torchrun sets it to 1.
    return max(usable_cores() // _local_processes(), 1)


def _local_processes() -> int:
    return (launched_in_team() and whole_number("LOCAL_WORLD_SIZE")) or 1
