"""Turn a request to stop into a flag, so that a run can finish its step and take a checkpoint."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from samebits.config.environment import is_orphaned

SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextmanager
def stop_requests() -> Iterator[Callable[[], bool]]:
    """Yield a function that says whether to stop. A second Ctrl-C does not wait."""
    received: set[int] = set()

    def note(number: int, _: FrameType | None) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.add(number)

    may_handle = threading.current_thread() is threading.main_thread()
    handled = [s for s in SIGNALS if may_handle and signal.getsignal(s) != signal.SIG_IGN]
    before = {number: signal.signal(number, note) for number in handled}
    try:
        yield lambda: bool(received) or is_orphaned()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
