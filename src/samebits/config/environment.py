"""Environment variables say how to run, never what to compute."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from samebits.errors import UserError

if TYPE_CHECKING:
    import psutil

RENDEZVOUS = "SAMEBITS_RENDEZVOUS"  # where the processes of one machine meet
PARENT = os.getppid()


def whole_number(name: str, least: int = 1) -> int | None:
    if not (asked := os.environ.get(name)):
        return None
    if not asked.isdecimal() or int(asked) < least:
        raise UserError(f"{name} is {asked!r}. Set it to a whole number, {least} or more.")
    return int(asked)


def usable_cores() -> int:
    import psutil

    cores = psutil.cpu_count(logical=False) or 1
    return min(cores, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else cores


def _find_stage_wrappers() -> dict[psutil.Process, int]:
    """Map each process between DVC and this one to the PID of its parent.

    DVC starts a stage through $SHELL or /bin/sh. bash replaces itself with the command, but dash
    remains as its parent, and survives DVC.
    """
    parent_pids: dict[psutil.Process, int] = {}
    if stage := os.environ.get("DVC_STAGE"):
        import psutil

        with suppress(psutil.Error):
            process = psutil.Process().parent()
            while process and process.environ().get("DVC_STAGE") == stage:
                parent_pids[process] = process.ppid()
                process = process.parent()
    return parent_pids


STAGE_WRAPPERS = _find_stage_wrappers()


def _has_lost_parent(process: psutil.Process, parent_pid: int) -> bool:
    import psutil

    try:
        return process.ppid() != parent_pid
    except psutil.NoSuchProcess:
        return True


def is_orphaned() -> bool:
    """Whether DVC, or whoever else was to record this process's result, has been killed."""
    if "DVC_STAGE" not in os.environ and RENDEZVOUS not in os.environ:
        return False
    return os.getppid() != PARENT or any(_has_lost_parent(*item) for item in STAGE_WRAPPERS.items())


def launched_in_team() -> bool:
    """Whether this is one of several processes, with the variables that torchrun sets."""
    return "RANK" in os.environ and (whole_number("WORLD_SIZE") or 1) > 1
