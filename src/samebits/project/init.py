"""`samebits init`: make a git and DVC project. Nothing is written until its settings are sound."""

import codecs
import filecmp
import json
import logging
from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from samebits.config.compose import recipe_tree
from samebits.config.extensions import use_code
from samebits.config.layout import PRETRAINED, locate
from samebits.config.links import routes_of
from samebits.config.params import apply_overrides, reset_ignored_keys, validate
from samebits.config.render import render
from samebits.config.schema import Params
from samebits.config.tables import input_files
from samebits.data.coverage import MULTILINGUAL_MODEL
from samebits.data.features import open_features, read_ids
from samebits.data.pretrained import fetch
from samebits.errors import UserError, listing
from samebits.project.data_copies import plan_copies, refuse_unrelated_files, write_copies
from samebits.project.model import keep_model, pin_model
from samebits.project.own_table import OwnTable
from samebits.project.pins import (
    LOCK,
    ONNX_LIBRARIES,
    VENDOR,
    WHEEL_PATTERN,
    pinned_libraries,
    write_pins,
)
from samebits.project.pipeline import TEMPLATE
from samebits.project.remote import remote_address, remote_plugins
from samebits.project.restore import restore_samples, with_sample_paths
from samebits.project.rollback import roll_back_on_failure, set_aside_interrupted_init
from samebits.project.supplied import beside, find_supplied, require_supplied
from samebits.project.text_model import has_recipe_model, select_text_model
from samebits.project.tools import commit, dvc, git
from samebits.tasks.audit import audit
from samebits.tasks.column_fitting import (
    sample_training_texts,
    validate_columns,
    validate_tokenizer,
)
from samebits.tasks.fitting import Gathered, gather
from samebits.tasks.submission import Submission

log = logging.getLogger(__name__)

BERT_POSITIONS = 512
WORKFLOW = ".github/workflows/samebits.yml"
# Stored under plain names, so that git and DVC do not take the template for a project.
TEMPLATE_FILES = {
    "dvc.yaml": "pipeline.yaml",
    "run": "run",
    WORKFLOW: "workflow.yml",
    ".gitignore": "gitignore",
    ".gitattributes": "gitattributes",
    ".dvcignore": "dvcignore",
    ".dvc/config": "dvc-config",
    ".dvc/.gitignore": "dvc-gitignore",
}
OWN_FILES = (
    "params.yaml",
    "dvc.yaml",
    "data.dvc",
    ".dvc",
    "out",
    "metrics.json",
    "run",
    LOCK,
    WORKFLOW,
)


def init(
    folder: Path,
    recipe: str | None,
    data: Path | None,
    targets: list[str],
    test: Path | None,
    drop: list[str],
    group: str | None,
    time: str | None,
    related: list[Path],
    structures: Path | None,
    remote: str | None,
    keep: bool,
    overrides: list[str],
) -> None:
    tree: Any = recipe_tree(recipe or "text")
    files = {"structures": structures}
    # A recipe that comes without its files knows their columns.
    if data and "source" in tree["data"] and not (targets or drop or group or time or related):
        files, data, test = files | {"train": data, "test": test}, None, None
    elif data and "source" in tree["data"] and not structures:
        files = {"structures": beside(data, tree["data"]["structures"])}
    named = (
        f"data.{key}={json.dumps(str(x), ensure_ascii=False)}" for key, x in files.items() if x
    )
    overrides = [*named, *overrides]
    if (targets or test or drop or group or time or related) and not data:
        raise UserError(
            "--target, --test, --drop, --group, --time and --related need --data FILE. Give them "
            "together."
        )
    set_aside_interrupted_init(folder)
    if taken := [name for name in OWN_FILES if (folder / name).exists()]:
        if data or overrides or remote or keep or not {"params.yaml", "dvc.yaml"} <= set(taken):
            raise UserError(
                f"{folder.resolve()} already has {listing(taken)}. Choose a new folder; to change "
                "a project, edit its params.yaml or run `samebits use`."
            )
        restore_samples(folder)
        return

    if (folder / ".git").exists() and git(folder, "ls-files", "data"):
        raise UserError("git tracks data/, which DVC must. First run `git rm -r --cached data`.")

    if data:
        own = OwnTable(data, test, targets, drop, group, time, related)
        params, header = own.settings(recipe, overrides)
    else:
        with_sample_paths(tree)
        apply_overrides(tree, overrides)
        if "source" in tree["data"]:
            find_supplied(tree, recipe_tree(str(recipe)), folder)
        params, header = validate(tree), []
        require_supplied(params)
        use_code(params.code)
    reset_ignored_keys(params, overrides)
    gathered = gather(params.data, params.tasks, params.pretrain.side, params.folds)
    if params.submission.write:
        Submission(gathered.tasks, params.submission)
    for name in (name for key, name in input_files(params).items() if key[-1] == "vectors"):
        open_features(locate(name))
    if params.export.ids:
        read_ids(locate(params.export.ids), params.data.id)
    _validate_inputs(gathered, params, overrides)
    pin_model(params.model, Path() if keep else folder)
    remote = remote and remote_address(remote)
    extras = [
        *remote_plugins(remote or ""),
        *params.train.report_to,
        *ONNX_LIBRARIES * params.export.onnx,
        *["rdkit"] * bool(params.data.structures),
    ]
    libraries = pinned_libraries(also=[name for name in extras if name != "tensorboard"])

    params = _write_project(params, folder, libraries, remote, keep)
    audit(gathered)
    _report(params, header, folder)


def _validate_inputs(gathered: Gathered, params: Params, overrides: list[str]) -> None:
    """Select the text model, then refuse whatever `preprocess` would."""
    texts, model = sample_training_texts(gathered), params.model
    if has_recipe_model(params, overrides):
        select_text_model(params, texts)
        if model.name != MULTILINGUAL_MODEL:
            # The English model reads this text, and frames a row as a new BERT does. Validating
            # with one of those needs no download.
            model = replace(model, name=None, max_length=min(model.max_length, BERT_POSITIONS))
    validate_tokenizer(texts, model)
    validate_columns(gathered, params.data, model)


def _write_project(
    params: Params, directory: Path, libraries: list[str], remote: str | None, keep: bool
) -> Params:
    """Write and commit every file, or none. Return the parameters, which name the copies."""
    params, sources = plan_copies(params, directory)
    refuse_unrelated_files(directory / "data", set(sources))
    sources |= _plan_code_copy(params, directory)
    paths = [copy for copy in sources if not copy.exists()]
    paths += [*_get_git_paths(directory), *(directory / VENDOR).glob(WHEEL_PATTERN)]
    wheel_name = WHEEL_PATTERN.replace("*", f"{version('samebits')}-py3-none-any")
    names = [*OWN_FILES, *TEMPLATE_FILES, f"{VENDOR}/{wheel_name}"]
    if keep := keep and bool(params.model.name):
        model_directory = fetch(params.model).folder.resolve()
        refuse_unrelated_files(directory / PRETRAINED, {model_directory})
        copy_name = f"{PRETRAINED}/{model_directory.name}"
        names += [copy_name, f"{copy_name}.partial", f"{PRETRAINED}.dvc"]

    with roll_back_on_failure(directory, [*paths, *(directory / name for name in names)]):
        write_copies(sources)
        git(directory, "init", "--quiet")
        written = [*write_template(directory, TEMPLATE_FILES), *write_pins(directory, libraries)]
        # A link into DVC's cache must not replace the user's file while a rollback is possible.
        dvc(directory, "add", "--no-relink", "data")
        if remote:
            dvc(directory, "remote", "add", "--default", "storage", remote)
        if keep:
            written += keep_model(params.model, directory)
        (directory / "params.yaml").write_bytes(render(params).encode())
        written += filter(None, [params.code, "params.yaml", "data.dvc"])
        # `dvc exp run` needs a commit to start from.
        commit(directory, written, "Start a samebits project")
    return params


def write_template(folder: Path, names: Iterable[str]) -> list[str]:
    for name in names:
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        # Only lists of patterns can be there already, and the user's lines stay.
        with path.open("ab") as file:
            text = (TEMPLATE / TEMPLATE_FILES[name]).read_text("utf-8")
            file.write(b"\n" * bool(file.tell()) + text.encode())
        if text.startswith("#!"):
            path.chmod(0o755)
    return list(names)


def _plan_code_copy(params: Params, directory: Path) -> dict[Path, Path]:
    """Point `params.code` into the project, and return the source of that copy."""
    if not params.code:
        return {}
    source, root = Path(params.code).expanduser().resolve(), directory.resolve()
    copy = source if source.is_relative_to(root) else root / source.name
    if copy.exists() and not filecmp.cmp(source, copy, shallow=False):
        raise UserError(f"There is another {copy} already. Rename one of them.")
    params.code = copy.relative_to(root).as_posix()
    return {copy: source}


def _get_git_paths(directory: Path) -> list[Path]:
    """Return what git writes before the commit: a new repository, or the index of the user's."""
    if not (directory / ".git").exists():
        return [directory / ".git"]
    return [directory / git(directory, "rev-parse", "--git-path", "index").strip()]


def _arrows(links: dict[str, str]) -> str:
    return ", ".join(f"{column} -> {table}" for column, table in links.items())


def _report(params: Params, header: list[str], folder: Path) -> None:
    data = params.data
    lines = {"inputs": ", ".join(f"{name} ({kind})" for name, kind in data.columns.items())}
    lines["task"] = ", ".join(f"{name} ({task.kind})" for name, task in params.tasks.items())
    if data.encoding and codecs.lookup(data.encoding).name != "utf-8":
        lines["encoding"] = data.encoding
    entities = (data.spans.subject.columns, data.spans.object.columns)
    lines["entities"] = "; ".join(", ".join(columns) for columns in entities if columns)
    lines["null"] = ", ".join(task.null_label for task in params.tasks.values() if task.null_label)
    lines["group"] = ", ".join(task.group for task in params.tasks.values() if task.group)
    lines["parts"] = ", ".join(task.parts_file for task in params.tasks.values() if task.parts_file)
    lines["id"] = data.id or "none; rows are numbered"
    split = data.split
    by = {"by": split.column, "in groups by": split.group, "in order of": split.time}
    parts = by | {"with test rows from": split.test_from}
    lines["split"] = " ".join(f"{words} {value}" for words, value in parts.items() if value)
    used = {*data.columns, data.id, *by.values(), *(t.target for t in params.tasks.values())}
    used |= {name for columns in entities for name in columns}
    used |= {*data.related.links}
    for name, table in data.related.tables.items():
        about = {"key": table.key, "time": table.time, "links": _arrows(table.links)}
        about["inputs"] = ", ".join(table.columns)
        lines[f"+ {name}"] = "; ".join(f"{what} {text}" for what, text in about.items() if text)
    lines["links"] = _arrows(data.related.links)
    reached_tables = {route.link.table for route in routes_of(data.related, data.id)}
    if unlinked_tables := [name for name in data.related.tables if name not in reached_tables]:
        lines["unlinked"] = (
            f"{', '.join(unlinked_tables)}: not used, as no chain of at most "
            f"{data.related.depth} links (data.related.depth) leads there from the training rows. "
            "Add the foreign keys to data.related.links, or to a table's links."
        )
    lines["left out"] = ", ".join(name for name in header if name not in used)
    lines["model"] = ", with ".join(filter(None, [params.model.encoder, params.model.name]))
    lines["model"] = "for molecules" if data.structures else lines["model"] or "a new BERT"
    log.info("\n".join(f"{name:>8}: {text}" for name, text in lines.items() if text))
    log.info(f"Wrote {folder / 'params.yaml'}. Check it, then run `dvc repro` beside it.")
