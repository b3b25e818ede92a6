"""Run one command on several processes of this machine, and end them all if one fails.

It gives them the variables that torchrun would, so they need not know which started them.
"""

import math
import multiprocessing
import os
import signal
import socket
import tempfile
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from multiprocessing.queues import SimpleQueue
from pathlib import Path

from samebits.config.environment import RENDEZVOUS, is_orphaned
from samebits.errors import EXPECTED, LostProcess, UserError

GRACE_SECONDS = 5  # for the others to end by themselves, once one has failed
REPORTED = 3  # the exit code of a worker that has handed over its error


def run_on_processes(count: int, command: Callable[[], None]) -> None:
    context = multiprocessing.get_context("spawn")
    errors: SimpleQueue[BaseException] = context.SimpleQueue()
    with tempfile.TemporaryDirectory(prefix="samebits-") as folder:
        # They meet in a private file and talk over the loopback, so no port faces the network.
        shared = {
            RENDEZVOUS: Path(folder, "rendezvous").as_uri(),
            "GLOO_SOCKET_IFNAME": socket.if_indextoname(1),
            **dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), str(count)),
        }
        workers = [
            context.Process(target=_work, args=(command, shared, rank, errors), name=str(rank))
            for rank in range(count)
        ]
        failed = _supervise(workers)

    reported = []
    while not errors.empty():
        reported.append(errors.get())
    if causes := [error for error in reported if not isinstance(error, LostProcess)]:
        raise causes[0]
    if dead := [worker for worker in failed if worker.exitcode != REPORTED]:
        code = dead[0].exitcode or 0
        how = f"was killed by {signal.Signals(-code).name}" if code < 0 else "failed"
        raise UserError(
            f"Process {dead[0].name} (of 0 to {count - 1}) {how}, so the others were ended. Run "
            "again; training goes on from its last checkpoint."
        )
    if reported:
        raise reported[0]


def _work(
    command: Callable[[], None],
    shared: dict[str, str],
    rank: int,
    errors: SimpleQueue[BaseException],
) -> None:
    os.environ.update(shared, RANK=str(rank), LOCAL_RANK=str(rank))
    try:
        command()
    except KeyboardInterrupt as error:
        errors.put(error)
        raise SystemExit(REPORTED) from None
    except EXPECTED as error:
        errors.put(error if isinstance(error, LostProcess) else UserError(str(error)))
        raise SystemExit(REPORTED) from None


def _supervise(workers: Sequence[BaseProcess]) -> list[BaseProcess]:
    """Start the workers, and return those that failed by themselves."""
    running: dict[int, BaseProcess] = {}

    def pass_on(*_: object) -> None:
        for worker in running.values():
            worker.terminate()

    before = {number: signal.signal(number, pass_on) for number in (signal.SIGINT, signal.SIGTERM)}
    failed, deadline = [], math.inf
    try:
        for worker in workers:
            worker.start()
            running[worker.sentinel] = worker
        while running and time.monotonic() < deadline:
            if is_orphaned():
                pass_on()
            for sentinel in running.keys() & wait(list(running), timeout=0.5):
                (worker := running.pop(sentinel)).join()
                if worker.exitcode:
                    failed.append(worker)
                    deadline = min(deadline, time.monotonic() + GRACE_SECONDS)
    finally:
        for worker in running.values():
            worker.kill()
            worker.join()
        for number, handler in before.items():
            signal.signal(number, handler)
    return failed
