"""One checkpoint: a folder of safetensors files, and a checkpoint.json that vouches for them.

It is written under another name and then renamed, so a kill never leaves half of one. The checksums
catch whatever else may befall it. Format 1 has no checksums, tasks or history, the history of
format 2 monitors one task, the tasks of format 3 have no loss settings, and format 4 has no
inputs.json.
"""

import json
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from samebits.config.layout import HISTORY
from samebits.data.checksums import compute_file_checksum, compute_json_checksum
from samebits.data.files import write_json
from samebits.engine.history import History
from samebits.engine.input_schema import InputSchema
from samebits.engine.machine import Machine
from samebits.errors import UserError
from samebits.models.tensor_files import save_file

FORMAT = 5
INDEX = "checkpoint.json"
WEIGHTS = "weights.safetensors"
OPTIMISER = "optimiser.safetensors"
INPUTS = "inputs.json"
UNFINISHED = ".partial"

Tensors = dict[str, Tensor]


class Damaged(UserError):
    def __init__(self, path: Path, how: str) -> None:
        super().__init__(f"The checkpoint file {path} is damaged: {how}.")


@dataclass(frozen=True)
class Checkpoint:
    folder: Path

    def write(
        self,
        tensors: dict[str, Tensors],
        history: History,
        tasks: list[dict[str, Any]],
        machine: Machine,
        schema: InputSchema | None = None,
    ) -> None:
        """`tensors` holds the content of WEIGHTS and OPTIMISER."""
        draft = self.folder.with_suffix(UNFINISHED)

        def write_file(name: str) -> str:
            if name == HISTORY:
                (draft / name).write_bytes(history.to_bytes())
            elif schema and name == INPUTS:
                (draft / name).write_bytes(schema.serialized)
            else:
                save_file(tensors[name], draft / name)
            return compute_file_checksum(draft / name)

        try:
            draft.mkdir(parents=True)
            names = [OPTIMISER, WEIGHTS, HISTORY, *([INPUTS] if schema else [])]
            index = {
                "format": FORMAT,
                "step": history.step,
                "valid": history.scores.get(history.step, {}),
                "tasks": tasks,
                "xxh3": dict(zip(names, machine.map(write_file, names), strict=True)),
            }
            write_json(draft / INDEX, index | {"seal": compute_json_checksum(index)})
            draft.rename(self.folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def flush(self) -> None:
        """See that it would outlast a power cut."""
        folders = [self.folder, self.folder.parent] if os.name == "posix" else []
        for path in [*self.folder.iterdir(), *folders]:
            descriptor = os.open(path, os.O_RDONLY if folders else os.O_RDWR)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def remove(self) -> None:
        shutil.rmtree(self.folder.rename(self.folder.with_suffix(UNFINISHED)))

    def check(self) -> dict[str, Any]:
        """Return the index, or raise `Damaged`."""
        path = self.folder / INDEX
        try:
            index: dict[str, Any] = json.loads(path.read_bytes())
            if index["format"] == 1 and "seal" not in index:
                return index
            sealed = index.pop("seal") == compute_json_checksum(index)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise Damaged(path, f"it cannot be read ({error!r})") from None
        if not sealed:
            raise Damaged(path, "it does not match its checksum")
        if index["format"] > FORMAT:
            raise UserError(f"{self.folder} has format {index['format']}. Upgrade samebits.")
        for name in index["xxh3"]:
            if not (path := self.folder / name).is_file():
                raise Damaged(path, "it is missing")
            if compute_file_checksum(path) != index["xxh3"][name]:
                raise Damaged(path, "it does not match its checksum")
        return index

    def tensors(self, name: str) -> Tensors:
        try:
            return load_file(self.folder / name)
        except (SafetensorError, OSError) as error:
            raise Damaged(self.folder / name, f"it is not a safetensors file ({error})") from None

    def history(self) -> History:
        return History.from_bytes((self.folder / HISTORY).read_bytes())


def checkpoint_at(folder: Path, step: int) -> Checkpoint:
    return Checkpoint(folder / f"step-{step:06d}")


def checkpoints_in(folder: Path) -> dict[int, Checkpoint]:
    """By step, earliest first."""
    names = (re.fullmatch(r"step-(\d+)", path.name) for path in folder.glob("step-*"))
    return {step: checkpoint_at(folder, step) for step in sorted(int(n[1]) for n in names if n)}
