"""JSON documents and checksums, with the same bytes everywhere."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from samebits.errors import UserError

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zip": "zip"}


def own_name(path: Path) -> Path:
    """Without the suffix of its compression."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


def write_json(path: Path, document: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False)
    path.write_bytes(text.encode() + b"\n")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write, so that the file appears whole or not at all."""
    draft = path.with_name(f"{path.name}.partial")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON ({error}). Restore it.") from None


@cache
def release(library: str) -> str:
    """Its version, without the "+cpu" or "+cu130" that names a build for one kind of machine."""
    return version(library).partition("+")[0]


def require_file(path: Path) -> Path:
    if not path.is_file():
        raise UserError(f"There is no file {path}. Check the path, or run `dvc pull`.")
    return path


def untracked_folder(path: Path) -> Path:
    """Make a folder that git ignores, whatever the project's own .gitignore says."""
    path.mkdir(parents=True, exist_ok=True)
    if not (ignore := path / ".gitignore").is_file() or not ignore.stat().st_size:
        ignore.write_bytes(b"*\n")
    return path


def mark_if_empty(folder: Path) -> None:
    """DVC warns of an output with no file in it."""
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        (folder / "empty").write_bytes(b"This run has nothing to put here.\n")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def md5(content: bytes) -> str:
    """As DVC names a file."""
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


def folder_checksums(folder: Path) -> dict[str, str]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): sha256(path) for path in files}
