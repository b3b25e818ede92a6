"""Count this project's processes on this machine, so that they can share its cores.

Threads never change a result, so a run can give some up when another starts, and take them back.
"""

import hashlib
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

from samebits.config.layout import work_root
from samebits.data.files import untracked_folder


@contextmanager
def present() -> Iterator[Callable[[], int]]:
    """Be counted, and yield a function that counts."""
    root = untracked_folder(work_root())
    # Machines may share the folder. A process's id alone may be reused once it is killed.
    prefix = f".busy-{hashlib.sha256(socket.gethostname().encode()).hexdigest()[:8]}"

    def name(process: psutil.Process) -> str:
        return f"{prefix}-{process.pid}-{process.create_time():.0f}"

    def count() -> int:
        living = 0
        for path in root.glob(f"{prefix}-*"):
            with suppress(psutil.Error):
                process = psutil.Process(int(path.name.split("-")[2]))
                if name(process) == path.name and process.status() != psutil.STATUS_ZOMBIE:
                    living += 1
                    continue
            path.unlink(missing_ok=True)
        return max(living, 1)

    (own := root / name(psutil.Process())).touch()
    try:
        yield count
    finally:
        own.unlink(missing_ok=True)
