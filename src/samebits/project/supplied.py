"""The files that a recipe names, but that the user must get."""

from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from samebits.config.layout import locate
from samebits.config.params import Tree, validate
from samebits.config.schema import Params
from samebits.config.tables import input_files
from samebits.data.files import own_name
from samebits.errors import UserError, listing

CONTRIBUTIONS = "*contributions.*"


def missing_files(params: Params) -> str | None:
    """Say which are, if data.source can say where to get them."""
    missing = [name for name in input_files(params).values() if not locate(name).exists()]
    if not (missing and params.data.source):
        return None
    return (
        f"These files are missing: {listing(missing)}. Get them from {params.data.source} and put "
        "them there, or give the training file to `samebits init --data`. If the project has had "
        "them, run `dvc pull`."
    )


def require_supplied(params: Params) -> None:
    if message := missing_files(params):
        raise UserError(message)


def beside(file: Path, name: str) -> Path | None:
    """The file of that name in the same folder, compressed or not."""
    there = sorted(file.parent.glob("*"))
    return next((path for path in there if own_name(path).name == Path(name).name), None)


def find_supplied(tree: Any, recipe: Tree, project: Path) -> None:
    """Look beside the training file for each of the recipe's own."""
    train = Path(tree["data"]["train"]).expanduser()
    train = project / train if tree["data"]["train"] == recipe["data"]["train"] else train
    for (*sections, last), name in input_files(validate(recipe)).items():
        if (section := reduce(getitem, sections, tree)).get(last) == name:
            section[last] = str(beside(train, name) or name)
    if tree["data"].get("test") == recipe["data"]["test"] and Path(tree["data"]["train"]).is_file():
        tree["data"]["test"] = None  # They are drawn instead, and nobody wants them submitted.
        tree["submission"]["write"] = False
    find_parts(tree, train.parent)


def find_parts(tree: Tree, folder: Path) -> None:
    for task in tree["tasks"].values():
        if task.get("parts") and "parts_file" not in task:
            task["parts_file"] = next(map(str, sorted(folder.glob(CONTRIBUTIONS))), None)
