"""Untracked folders under .work/, in which unfinished runs outlive DVC's emptying of out/.

A folder is named after a hash of all that decides the run's bytes, and locked while it is in use.
The system lifts the lock when its holder dies, however that happens.
"""

import itertools
import logging
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from samebits.config.layout import work_root
from samebits.data.files import untracked_folder

log = logging.getLogger(__name__)

# Idle folders go, oldest first, once they are too old, too many or too large.
MOST_DAYS = 7
MOST_IDLE = 8
MOST_OF_FREE_SPACE = 0.25


def folders_of(key: str = "[0-9a-f]+") -> list[Path]:
    """The most recently used first. Identical runs at once have one each."""
    found = [path for path in work_root().glob("*") if re.fullmatch(rf"{key}-\d+", path.name)]
    return sorted(found, key=_last_used, reverse=True)


@contextmanager
def claimed(key: str) -> Iterator[Path]:
    """Lend the run's folder, as an earlier try may have left it, and remove it on success."""
    root = untracked_folder(work_root())
    # Folders are only ever locked or removed under this lock, so none is removed as it is claimed.
    gate = FileLock(root / ".lock")
    with gate:
        fresh = (root / f"{key}-{number}" for number in itertools.count())
        tries = ((path, _lock(path)) for path in itertools.chain(folders_of(key), fresh))
        folder, lock = next((path, lock) for path, lock in tries if lock)
        _clear_abandoned()
    try:
        yield folder
        with gate:
            lock.release()
            for path in _idle(folders_of(key)):
                shutil.rmtree(path)
    finally:
        lock.release()


def _lock(folder: Path) -> BaseFileLock | None:
    try:
        lock = FileLock(folder / "lock")
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


def _idle(folders: list[Path]) -> Iterator[Path]:
    for folder in folders:
        if lock := _lock(folder):
            lock.release()
            yield folder


def _last_used(folder: Path) -> float:
    # Locking may touch the folder and the lock, but only a run writes the rest.
    return max((p.stat().st_mtime for p in folder.glob("*") if p.name != "lock"), default=0.0)


def _clear_abandoned() -> None:
    idle = {
        folder: sum(path.stat().st_size for path in folder.rglob("*"))
        for folder in _idle(folders_of())
    }
    room = MOST_OF_FREE_SPACE * (shutil.disk_usage(work_root()).free + sum(idle.values()))
    for count, (folder, size) in enumerate(idle.items(), start=1):
        days = (time.time() - _last_used(folder)) / 86_400
        if days > MOST_DAYS or count > MOST_IDLE or size > room:
            log.info(f"Removing {folder} ({size / 1e6:,.0f} MB), left by an unfinished run.")
            shutil.rmtree(folder)
        else:
            room -= size
