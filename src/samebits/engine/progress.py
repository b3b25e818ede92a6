"""Tell the user how training goes: a bar on a terminal, plain lines anywhere else."""

import logging
import sys
import threading
import time

from tqdm import tqdm

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 10

# Its own lock spans processes, and a killed one would leave that behind with a warning.
tqdm.set_lock(threading.RLock())


class Progress:
    def __init__(self, steps: int, resumed_at: int = 0, shown: bool = True) -> None:
        self.steps, self.resumed_at, self.rows, self.loss = steps, resumed_at, 0, 0.0
        self.started = self.last_line = time.monotonic()
        layout = "{percentage:3.0f}%|{bar}| {desc}"
        hidden = not (shown and sys.stderr.isatty())
        self.bar = tqdm(total=steps, initial=resumed_at, bar_format=layout, disable=hidden)

    def advance(self, step: int, rows: int, loss: float) -> None:
        now = time.monotonic()
        elapsed, taken = now - self.started, step - self.resumed_at
        self.rows += rows
        self.loss += (loss - self.loss) / min(taken, 20)
        left = tqdm.format_interval(elapsed / taken * (self.steps - step))
        status = (
            f"step {step}/{self.steps}, loss {self.loss:.4f}, "
            f"{self.rows / elapsed:,.0f} rows/s, {left} left"
        )
        if not self.bar.disable:
            self.bar.set_description_str(status, refresh=False)
            self.bar.update()
        elif step == self.steps or now - self.last_line >= SECONDS_BETWEEN_LINES:
            self.last_line = now
            log.info(status)

    def say(self, message: str) -> None:
        with tqdm.external_write_mode(file=sys.stderr):
            log.info(message)

    def close(self) -> None:
        self.bar.close()
