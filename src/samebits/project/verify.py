"""`samebits verify`: rebuild a result from nothing, and compare it with its dvc.lock."""

import json
import logging
import subprocess
import sys
import tempfile
from pathlib import Path

from samebits.config.layout import METRICS
from samebits.errors import UserError
from samebits.project.differences import explain
from samebits.project.environments import pinned_python, present_python
from samebits.project.lock import Lock
from samebits.project.revisions import WORKSPACE, Revision
from samebits.project.tools import git

log = logging.getLogger(__name__)


def verify(rev: str | None, install: bool) -> None:
    revision = Revision(rev or _latest_result())
    recorded = revision.lock
    log.info(f"Rebuilding {revision.name} from its code, data and parameters.")
    with tempfile.TemporaryDirectory(prefix="samebits-verify-") as temporary:
        folder = Path(temporary)
        revision.copy_inputs(folder)
        finished = _rebuild(folder, install)
        lock = folder / "dvc.lock"
        rebuilt = Lock(lock.read_bytes() if lock.is_file() else b"")
        stages = list(rebuilt.stages) + [s for s in recorded.stages if finished]
        unlike = [s for s in dict.fromkeys(stages) if recorded.hashes(s) != rebuilt.hashes(s)]
        # git holds the metrics, so they can be edited with no trace in dvc.lock.
        if finished and not unlike and revision.read(METRICS) != (folder / METRICS).read_bytes():
            unlike = ["evaluate"]
        if unlike:
            print("\n".join(explain(revision, folder, rebuilt, unlike)))
    if not finished:
        raise UserError(f"{revision.name} could not be rebuilt. The stage's message is above.")
    if unlike:
        raise UserError(f"The rebuild of {revision.name} does not match its record.")
    outputs = sum(len(rebuilt.hashes(stage)) for stage in rebuilt.stages)
    print(f"Verified {revision.name}: all {outputs} outputs match dvc.lock, byte for byte.")


def _latest_result() -> str:
    uncommitted = Path(".dvc").is_dir() and git(Path(), "status", "--porcelain", "dvc.lock")
    return WORKSPACE if uncommitted else "HEAD"


def _rebuild(folder: Path, install: bool) -> bool:
    """With no lock, cache or unfinished work to draw on, and none of the project's to disturb."""
    for stale in ("dvc.lock", METRICS):
        (folder / stale).unlink(missing_ok=True)
    private = json.dumps((folder / ".dvc" / "tmp").as_posix(), ensure_ascii=False)
    settings = f"[core]\nno_scm = true\nsite_cache_dir = {private}\n[cache]\ndir = cache\n"
    (folder / ".dvc" / "config.local").write_text(settings, encoding="utf-8")
    python, environment = pinned_python(folder) if install else present_python()
    environment |= {
        "DVC_NO_ANALYTICS": "1",
        "DVC_ROOT": str(Path.cwd()),  # for inputs that neither git nor DVC tracks
        "SAMEBITS_SCRATCH": str(folder),
        # A check is no new run to put on a dashboard.
        "SAMEBITS_REPORT": "0",
    }
    command = [str(python), "-m", "dvc", "repro", "--quiet", "--no-run-cache", "--no-commit"]
    return not subprocess.run(command, cwd=folder, env=environment, stdout=sys.stderr).returncode
