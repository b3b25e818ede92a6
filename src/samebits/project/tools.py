"""Call git and DVC."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from samebits.errors import UserError


def _call(tool: list[str], arguments: tuple[str, ...], folder: Path) -> str:
    environment = os.environ | {"DVC_NO_ANALYTICS": "1"}
    done = subprocess.run(
        [*tool, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode:
        raise UserError(f"`{tool[-1]} {' '.join(arguments)}` failed:\n{done.stderr.strip()}")
    return done.stdout


def dvc(folder: Path, *arguments: str) -> str:
    return _call([sys.executable, "-m", "dvc"], arguments, folder)


def git(folder: Path, *arguments: str) -> str:
    if not shutil.which("git"):
        raise UserError("A project needs git, which is not installed. Install it.")
    return _call(["git"], arguments, folder)


def commit(folder: Path, paths: list[str], message: str) -> None:
    """Commit just these paths, even where git has not been told who the user is."""
    known = git(folder, "config", "--list", "--name-only").split()
    stand_ins = {"user.name": "samebits", "user.email": "samebits@localhost"}
    identity = [w for k, v in stand_ins.items() if k not in known for w in ("-c", f"{k}={v}")]
    git(folder, "add", "--force", "--", *paths)
    git(folder, *identity, "commit", "--quiet", "--message", message, "--", *paths)
