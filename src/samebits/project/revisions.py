"""Read a project as a commit, an experiment or the workspace has it, without checking it out."""

import shutil
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from dvc.api import DVCFileSystem
from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc.scm import resolve_rev
from dvc_data.index import DataIndexDirError

from samebits.config.layout import OUT
from samebits.config.params import parse_yaml
from samebits.data.files import md5
from samebits.errors import UserError
from samebits.project.lock import Lock
from samebits.project.tools import git

WORKSPACE = "workspace"


class Unavailable(UserError):
    """A revision lacks a file, or its content is in no cache or remote."""


class Revision:
    def __init__(self, name: str, project: Path = Path()) -> None:
        if not (project / ".dvc").is_dir():
            raise UserError(
                f"{project.resolve()} is not the top folder of a project, as it has no .dvc."
            )
        self.name, self.commit = name, None
        if name != WORKSPACE:
            try:
                with Repo(str(project)) as repo:
                    self.commit = resolve_rev(repo.scm, name)
            except DvcException:
                raise UserError(
                    f"There is no commit or experiment {name!r}. See `git log` and `dvc exp list`."
                ) from None
        self.files = DVCFileSystem(project.resolve(), rev=self.commit)

    @cached_property
    def lock(self) -> Lock:
        try:
            return Lock(self.read("dvc.lock"))
        except Unavailable:
            raise UserError(
                f"There is no result in {self.name}: it has no dvc.lock. Run `dvc repro`, and "
                "commit that file."
            ) from None

    def has(self, path: Path | str) -> bool:
        with self._reaching(path) as inside:
            return self.files.exists(inside)

    def read(self, path: Path | str) -> bytes:
        with self._reaching(path) as inside:
            content, info = self.files.read_bytes(inside), self.files.info(inside)
        # `git checkout` changes dvc.lock, and leaves the other commit's outputs where they are.
        if not self.commit and Path(path).is_relative_to(OUT):
            recorded = info.get("dvc_info", {}).get("md5")
            if recorded != md5(content):
                raise Unavailable(f"{path} is not the one that dvc.lock names. Run `dvc checkout`.")
        return content

    def names_in(self, folder: Path) -> list[str]:
        with self._reaching(folder) as inside:
            return sorted(Path(path).name for path in self.files.ls(inside, detail=False))

    def file_hashes(self, folder: str) -> dict[str, str]:
        """The MD5 of each file of an output, as far as DVC can tell."""
        found = {}
        with suppress(Unavailable), self._reaching(folder) as inside:
            found = self.files.find(inside, detail=True)
        hashes = {name: info.get("dvc_info", {}).get("md5") for name, info in found.items()}
        return {name.lstrip("/"): own for name, own in hashes.items() if own}

    def copy_inputs(self, folder: Path) -> None:
        """Fill `folder` with what git tracks and with the data, and with no output of a stage."""
        if self.commit:
            archive = folder / "commit.tar"
            git(Path(), "archive", f"--output={archive}", self.commit)
            with tarfile.open(archive) as files:
                files.extractall(folder, filter="tar")
            archive.unlink()
        else:
            listed = git(Path(), "ls-files", "-z", "--cached", "--others", "--exclude-standard")
            for path in filter(Path.is_file, map(Path, listed.split("\0"))):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, folder / path)
        for pointer in filter(Path.is_file, sorted(folder.rglob("*.dvc"))):
            for output in parse_yaml(pointer)["outs"]:
                self.copy((pointer.parent / output["path"]).relative_to(folder), folder)

    def copy(self, path: Path, folder: Path) -> None:
        """Put a file or folder at the same place under `folder`."""
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        with self._reaching(path) as inside:
            self.files.get(inside, str(folder / path), recursive=True)

    @contextmanager
    def _reaching(self, path: Path | str) -> Iterator[str]:
        """Yield the path from the project's top, and word whatever DVC raises for lack of it."""
        try:
            yield f"/{Path(path).as_posix()}"
        except OSError, DvcException, DataIndexDirError:
            raise Unavailable(
                f"{path} of {self.name} is neither in DVC's cache nor on a remote. Fetch it (`dvc "
                "fetch --all-commits`, `dvc exp pull`), or have its author push it."
            ) from None
