"""Undo the writes of an `init` that fails or is killed, so that it can be run again."""

import itertools
import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from samebits.data.files import read_json, write_json

log = logging.getLogger(__name__)

# Lists the paths that a running `init` creates. git and DVC both ignore its directory.
JOURNAL = Path(".dvc/tmp/samebits-init.json")


@contextmanager
def roll_back_on_failure(project_directory: Path, paths: Iterable[Path]) -> Iterator[None]:
    """`paths` are all that the block writes. If it raises, those that did not exist are removed,
    and files that did get their content back. Nothing else is touched."""
    paths = [project_directory / JOURNAL.parts[0], *paths]
    original_contents = {path: path.read_bytes() for path in paths if path.is_file()}
    new_paths = [path for path in paths if not os.path.lexists(path)]
    new_parents = {parent for path in new_paths for parent in path.parents if not parent.exists()}
    journal = project_directory / JOURNAL
    try:
        journal.parent.mkdir(parents=True, exist_ok=True)
        write_json(journal, [os.path.relpath(path, project_directory) for path in new_paths])
        yield
    except BaseException:
        for path in new_paths:
            if path.is_dir():
                shutil.rmtree(path)
            elif os.path.lexists(path):
                path.unlink()
        for path, content in original_contents.items():
            if not path.exists() or path.read_bytes() != content:
                path.write_bytes(content)
        for parent in sorted(new_parents, reverse=True):
            with suppress(OSError):  # Another program has written there since.
                parent.rmdir()
        raise
    journal.unlink()


def set_aside_interrupted_init(project_directory: Path) -> None:
    """Move what a killed `init` left into a backup directory, as the user may have edited it."""
    journal = project_directory / JOURNAL
    if not journal.is_file() or (project_directory / "dvc.lock").exists():
        return
    candidates = (project_directory / f"interrupted-init-{number}" for number in itertools.count(1))
    backup_directory = next(path for path in candidates if not path.exists())
    backup_directory.mkdir()
    (backup_directory / ".gitignore").write_text("*\n", "utf-8")
    for name in read_json(journal):
        source, destination = project_directory / name, backup_directory / "files" / name
        is_reusable = Path(name).parts[0] in ("..", ".git")
        if source.exists() and not is_reusable:
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source, destination)
    log.warning(f"An earlier `samebits init` was interrupted. Its files are in {backup_directory}.")
