"""Keep the output of `predict` and `embed` from overwriting an input or a file of a model."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from samebits.config.layout import CHECKPOINTS, MANIFEST, MODEL, PREPARED, PRETRAINED
from samebits.config.params import parse_yaml
from samebits.errors import UserError

# The keys of params.yaml that name a file or a directory, in whichever section.
PATH_KEYS = {"train", "valid", "test", "file", "files", "structures", "unlabelled", "vectors"}
PATH_KEYS |= {"words", "misspellings", "parts_file", "ids", "code", "name", "path"}


def refuse_overwrite(option: str, output: Path, inputs: list[Path], model_directory: Path) -> None:
    """`inputs` are the command's own. Those of the projects around the output, the model and the
    working directory are protected too."""
    if not output.exists():
        return
    protected_paths = {path: f"the input {path}" for path in inputs}
    if (model_directory / MANIFEST).is_file():
        protected_paths[model_directory] = f"a file of the model in {model_directory}"
    # DVC may have made the output a symbolic link into its cache.
    locations = [output.parent.resolve(), output.resolve().parent]
    starts = [*locations, model_directory.resolve(), Path.cwd()]
    for directory in dict.fromkeys(path for start in starts for path in (start, *start.parents)):
        protected_paths |= _get_project_paths(directory)
    enclosing_paths = [
        output,
        *locations,
        *(path for location in locations for path in location.parents),
    ]
    for path, description in protected_paths.items():
        if path.exists() and any(map(path.samefile, enclosing_paths)):
            raise UserError(
                f"{option} {output} would overwrite {description}. Choose another name."
            )


def _get_project_paths(directory: Path) -> dict[Path, str]:
    """params.yaml is not validated: a misspelt key in it must not lift the protection."""
    if not (params_path := directory / "params.yaml").is_file():
        return {}
    paths = {
        directory / name: f"a file of the project's {name}"
        for name in (MODEL, CHECKPOINTS, PREPARED, PRETRAINED)
    }
    with suppress(UserError, PermissionError):  # It may belong to another program, or user.
        for key, name in _iterate_path_values(parse_yaml(params_path), ""):
            paths[directory / Path(name).expanduser()] = f"the input {key} of {params_path}"
    return paths


def _iterate_path_values(node: Any, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(node, dict):
        for name, child in node.items():
            yield from _iterate_path_values(child, f"{key}.{name}".removeprefix("."))
    elif isinstance(node, list):
        for child in node:
            yield from _iterate_path_values(child, key)
    elif node and isinstance(node, str) and key.rpartition(".")[2] in PATH_KEYS:
        yield key, node
