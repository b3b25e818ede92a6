"""The project's copies of hub models, and the values of `model.name` that each one belongs to."""

import shutil
import subprocess
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from samebits.config.layout import PRETRAINED, locate, project_root
from samebits.data.files import read_json, replacing, write_json

NAMES_FILE = "hub_names.json"  # A repository that was renamed or forked has several names.


def find_kept_model(name: str, commit: str) -> Path | None:
    """Return the copy of `commit`, unless it is known to belong to a model other than `name`."""
    directory = locate(str(PRETRAINED / commit))
    if not directory.is_dir():
        return None
    known_names = _read_names(directory) or _find_committed_names(commit)
    is_match = not known_names or name.casefold() in map(str.casefold, known_names)
    return directory if is_match else None


def record_model_name(directory: Path, name: str) -> None:
    names = sorted({*_read_names(directory), name})
    with replacing(directory / NAMES_FILE) as temporary_path:
        write_json(temporary_path, names)


def _read_names(directory: Path) -> list[str]:
    return read_json(path) if (path := directory / NAMES_FILE).is_file() else []


def _find_committed_names(commit: str) -> list[str]:
    """For a copy without NAMES_FILE: `model.name` in each git commit that pinned `commit`."""
    names = []
    for git_commit in _run_git("log", "--format=%H", f"-S{commit}", "--", "params.yaml").split():
        try:
            model = YAML(typ="safe").load(_run_git("show", f"{git_commit}:./params.yaml"))["model"]
            if model["revision"] == commit:
                names.append(str(model["name"]))
        except YAMLError, LookupError, TypeError:  # That commit has no valid pin.
            continue
    return names


def _run_git(*arguments: str) -> str:
    """Return stdout, which is empty outside a repository or without git."""
    if not shutil.which("git"):
        return ""
    command = ["git", "-C", str(project_root()), *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace").stdout
