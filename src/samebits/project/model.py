"""Pin a project's pretrained model, and keep a copy of it."""

import shutil
from pathlib import Path

from samebits.config.layout import PRETRAINED
from samebits.config.schema import ModelParams
from samebits.data.kept_models import record_model_name
from samebits.data.pretrained import MODEL_FILES, TOKENIZER_FILES, fetch, is_commit
from samebits.errors import UserError
from samebits.project.tools import dvc


def pin_model(model: ModelParams, project: Path) -> None:
    """Give a hub model its commit, and a folder a path that holds from inside the project."""
    if model.name is None or is_commit(model.revision):
        return
    source = fetch(model)
    source.config()
    model.revision = source.revision
    if source.revision is None:
        folder, root = source.folder.resolve(), project.resolve()
        model.name = (
            folder.relative_to(root) if folder.is_relative_to(root) else folder
        ).as_posix()


def keep_model(model: ModelParams, project: Path) -> list[str]:
    """Have DVC track a copy, and return the files for git. A folder's copy becomes `model.name`."""
    source = fetch(model)
    source.config()
    if source.revision and not is_commit(model.revision):
        raise UserError(f"The model is not pinned. Set model.revision to {source.revision} first.")
    copy = PRETRAINED / (source.revision or source.folder.resolve().name)
    # A commit identifies the content, so a copy kept under another name of the model is reused.
    is_kept = source.revision and (project / copy).is_dir()
    if not is_kept and source.folder.resolve() != (project / copy).resolve():
        if (project / copy).exists():
            raise UserError(f"There is a {copy} already. Use it as model.name, or remove it.")
        # Whole or absent, since a folder of that name is trusted to hold the model.
        draft = project / copy.with_name(f"{copy.name}.partial")
        draft.mkdir(parents=True, exist_ok=True)
        for path in source.files(*MODEL_FILES, *TOKENIZER_FILES):
            shutil.copyfile(path, draft / path.name)
        draft.rename(project / copy)
    if source.revision:
        record_model_name(project / copy, str(model.name))
    else:
        model.name = copy.as_posix()
    dvc(project, "add", str(PRETRAINED))
    return [f"{PRETRAINED}.dvc", ".gitignore"]
