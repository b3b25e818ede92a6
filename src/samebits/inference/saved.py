"""A saved model's files: a versioned manifest of members, in JSON and safetensors.

The manifest names kinds of column, encoder and task, which are looked up in fixed tables. It never
names anything to import.
"""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file

from samebits.config.layout import MANIFEST, fold_name, of_fold
from samebits.data.checksums import compute_file_checksum, compute_json_checksum
from samebits.data.columns import Columns, load_columns, save_columns
from samebits.data.fields import Fields
from samebits.data.files import read_json, write_json
from samebits.data.tidying import Tidying
from samebits.errors import UserError, choices
from samebits.inference.needs import require_code
from samebits.models.encoders import encoder_kind
from samebits.models.network import Network
from samebits.models.tensor_files import save_file
from samebits.tasks import restore_task, task_state
from samebits.tasks.base import Task

# Format 6 has no checksums (`xxh3` and `seal`).
# Format 5 also has one member for each task, and so no `leads`. Format 4 also has only text models.
# Format 3 also has one fold, and no `tasks` beside the members' or span columns. Format 2 also has
# one member, and no `inputs`, `serves`, `step` or fields but text. Format 1 also has no `tidying`
# and `needs`.
FORMAT = 7
FIRST_FORMAT_WITH_CHECKSUMS = 7
HEADS = "heads.safetensors"


class DamagedModelError(UserError):
    def __init__(self, directory: Path, reason: str) -> None:
        super().__init__(
            f"The model in {directory} is damaged ({reason}). Restore it with `dvc checkout`, or "
            "copy it again."
        )


@dataclass(frozen=True)
class Member:
    """The whole network as it stood at one step."""

    network: Network
    tasks: list[Task]  # one for each head
    served: list[Task]  # those that it answers, or votes on
    led: list[Task]  # those for which it is the best that does
    step: int | None


@dataclass(frozen=True)
class Fold:
    """One model of an ensemble, or the only one."""

    number: int
    columns: Columns
    members: list[Member]

    def member_for(self, task: str | None) -> Member:
        """By default the first, which serves the first task."""
        serving = {own.name: member for member in self.members for own in member.led}
        if task is not None and task not in serving:
            raise UserError(f"The model has no task {task!r}. {choices(task, serving)}")
        return self.members[0] if task is None else serving[task]

    def folder_of(self, member: Member) -> Path:
        """The very first lies at the top, where transformers finds its encoder and tokenizer."""
        home = of_fold(Path(), self.number)
        return home if member is self.members[0] else home / f"step-{member.step:06d}"


@dataclass(frozen=True)
class Interface:
    """What a model takes and answers, in all of its folds."""

    tasks: list[Task]
    id_column: str | None
    inputs: list[str]  # the columns that a row's vector is made of
    task_inputs: dict[str, list[str]]
    tidying: Tidying
    needs: list[dict[str, str]]  # from the user's own module


@dataclass(frozen=True)
class SavedModel(Interface):
    folds: list[Fold]  # those that were loaded
    is_folded: bool  # whether it was trained with several

    def fold(self, number: int) -> Fold:
        for fold in self.folds:
            if fold.number == number:
                return fold
        raise UserError(f"The model has no fold {number}. Its last is {self.folds[-1].number}.")


def save_fold(folder: Path, fold: Fold) -> list[dict[str, Any]]:
    """Return its members' entries for the manifest."""
    entries: list[dict[str, Any]] = []
    for member in fold.members:
        home, encoder = folder / fold.folder_of(member), member.network.encoder
        home.mkdir(parents=True, exist_ok=True)
        save_file(member.network.heads.state_dict(), home / HEADS)
        entries.append(
            {
                "folder": fold.folder_of(member).as_posix(),
                "fold": fold.number,
                "weight": 1.0,
                "step": member.step,
                "serves": [task.name for task in member.served],
                "leads": [task.name for task in member.led],
                # Only the first's are read. Text's are copied, so that transformers opens any.
                "columns": save_columns(fold.columns, home)
                if not entries or isinstance(fold.columns, Fields)
                else None,
                "encoder": {"kind": encoder.kind, **encoder.save(home)},
                "tasks": [task_state(task) for task in member.tasks],
            }
        )
    return entries


def save_manifest(
    folder: Path, interface: Interface, members: list[dict[str, Any]], origin: dict[str, Any]
) -> None:
    manifest = {
        "format": FORMAT,
        "id": interface.id_column,
        "inputs": {"features": interface.inputs, "tasks": interface.task_inputs},
        "tidying": asdict(interface.tidying),
        "needs": interface.needs,
        "tasks": [task_state(task) for task in interface.tasks],
        "members": members,
        "origin": origin,
    }
    write_manifest(folder, manifest)


def write_manifest(directory: Path, manifest: dict[str, Any]) -> None:
    """Add the checksums of all other files in `directory` and of the manifest itself."""
    paths = {path.relative_to(directory).as_posix(): path for path in directory.rglob("*")}
    checksums = {
        name: compute_file_checksum(path)
        for name, path in sorted(paths.items())
        if path.is_file() and name != MANIFEST
    }
    content = {key: value for key, value in manifest.items() if key != "seal"} | {"xxh3": checksums}
    write_json(directory / MANIFEST, content | {"seal": compute_json_checksum(content)})


def load_model(folder: Path, only: int | None = None) -> SavedModel:
    """With `only`, that fold stands for the whole model."""
    manifest = read_json(folder / MANIFEST)
    try:
        if manifest["format"] > FORMAT:
            raise UserError(
                f"The model in {folder} has format {manifest['format']}, and this samebits reads "
                f"formats up to {FORMAT}. Upgrade samebits."
            )
        if manifest["format"] >= FIRST_FORMAT_WITH_CHECKSUMS or "seal" in manifest:
            _verify_checksums(folder, manifest, only)
        needs, tidying = manifest.get("needs", []), Tidying(**manifest.get("tidying", {}))
        require_code(needs)
        entries: dict[int, list[dict[str, Any]]] = {}
        for entry in manifest["members"]:
            entries.setdefault(entry.get("fold", 1), []).append(entry)
        if only is not None and only not in entries:
            raise UserError(f"The model has no fold {only}. Its last is {max(entries)}.")
        folds = [_load_fold(folder, n, own) for n, own in entries.items() if only in (None, n)]
        tasks = [restore_task(state) for state in manifest.get("tasks", entries[1][0]["tasks"])]
        names = folds[0].columns.names
        inputs = manifest.get(
            "inputs", {"features": names, "tasks": {t.name: names for t in tasks}}
        )
        return SavedModel(
            tasks,
            manifest["id"],
            inputs["features"],
            inputs["tasks"],
            tidying,
            needs,
            folds,
            len(entries) > 1,
        )
    except (LookupError, TypeError, ValueError, RuntimeError, OSError, SafetensorError) as error:
        raise DamagedModelError(folder, repr(error)) from error


def _verify_checksums(directory: Path, manifest: dict[str, Any], only_fold: int | None) -> None:
    """With `only_fold`, the files of other folds are not read."""
    if manifest.pop("seal") != compute_json_checksum(manifest):
        raise DamagedModelError(directory, f"{MANIFEST} does not match its checksum")
    fold_numbers = {fold_name(entry["fold"]): entry["fold"] for entry in manifest["members"]}
    for name, expected_checksum in manifest["xxh3"].items():
        if only_fold not in (None, fold_numbers.get(name.partition("/")[0], 1)):
            continue
        if not (directory / name).is_file():
            raise DamagedModelError(directory, f"{name} is missing")
        if compute_file_checksum(directory / name) != expected_checksum:
            raise DamagedModelError(directory, f"{name} does not match its checksum")


def _load_fold(folder: Path, number: int, entries: list[dict[str, Any]]) -> Fold:
    columns = load_columns(folder / entries[0]["folder"], entries[0]["columns"])
    return Fold(number, columns, [_load_member(folder, entry, columns) for entry in entries])


def _load_member(folder: Path, state: dict[str, Any], columns: Columns) -> Member:
    home, tasks = folder / state["folder"], [restore_task(task) for task in state["tasks"]]
    encoder = encoder_kind(state["encoder"]["kind"]).load(home, state["encoder"], columns)
    network = Network(encoder, tasks)
    network.heads.load_state_dict(load_file(home / HEADS))
    served = [task for task in tasks if task.name in state.get("serves", [task.name])]
    led = [task for task in served if task.name in state.get("leads", [task.name])]
    return Member(network.eval(), tasks, served, led, state.get("step"))
