"""Copy a new project's input files into its data/ directory."""

import filecmp
import shutil
from dataclasses import asdict
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from samebits.config.params import validate
from samebits.config.schema import Params
from samebits.config.tables import input_files
from samebits.data.files import folder_checksums
from samebits.errors import UserError, listing
from samebits.samples import SAMPLES

DVC_IGNORED_NAMES = {"__pycache__", ".DS_Store"}  # as in template/dvcignore


def plan_copies(params: Params, project_directory: Path) -> tuple[Params, dict[Path, Path]]:
    """Return parameters that name the copies, and the source of each copy. Nothing is written."""
    data_directory = (project_directory / "data").resolve()
    tree: Any = asdict(params)
    sources: dict[Path, Path] = {}
    ids = {("export", "ids"): params.export.ids} if params.export.ids else {}
    for (*sections, last), name in (input_files(params) | ids).items():
        source = Path(name).expanduser().absolute()
        if source.is_relative_to(SAMPLES):
            copy = data_directory / source.relative_to(SAMPLES)
            sources |= {copy.parent / path.name: path for path in source.parent.iterdir()}
        else:
            is_inside = source.resolve().is_relative_to(data_directory)
            copy = source.resolve() if is_inside else data_directory / source.name
            while not _is_available(source, copy if copy.exists() else sources.get(copy)):
                copy = data_directory / f"{last}-{copy.name}"
            sources[copy] = source
        relative_path = "data" / copy.relative_to(data_directory)
        reduce(getitem, sections, tree)[last] = relative_path.as_posix()
    return validate(tree), sources


def write_copies(sources: dict[Path, Path]) -> None:
    for copy, source in sources.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not copy.exists() and source.is_dir():
            shutil.copytree(source, copy, copy_function=shutil.copyfile)
        elif not copy.exists():
            shutil.copyfile(source, copy)


def refuse_unrelated_files(directory: Path, used_paths: set[Path]) -> None:
    """DVC tracks `directory` whole, so `dvc push` would upload all of it."""
    root = directory.resolve()
    unrelated_names = [
        directory / path.relative_to(root)
        for path in sorted(root.rglob("*"))
        if (path.is_symlink() or not path.is_dir())
        and used_paths.isdisjoint([path, *path.parents])
        and DVC_IGNORED_NAMES.isdisjoint(path.relative_to(root).parts)
    ]
    if unrelated_names:
        raise UserError(
            f"{directory} holds files that the project does not use: {listing(unrelated_names)}. "
            "DVC tracks the whole directory, so `dvc push` would upload them. Move them out of it, "
            "or name a new project directory: samebits init DIR ..."
        )


def _is_available(source: Path, occupant: Path | None) -> bool:
    """Return whether `source` can take a name that `occupant` has, if anything does."""
    if occupant is None or occupant.samefile(source):
        return True
    if source.is_dir():
        return occupant.is_dir() and folder_checksums(source) == folder_checksums(occupant)
    return filecmp.cmp(source, occupant, shallow=False)
