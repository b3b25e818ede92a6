"""Validate params.yaml, and stamp each stage with what DVC cannot see for itself.

dvc repro check
"""

import json
import logging
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from samebits.config.layout import FEATURE_FILES, STAMPS, locate
from samebits.config.schema import Params, StartParams
from samebits.config.tables import Key, input_files
from samebits.data.files import folder_checksums, md5, release, require_file, sha256, write_json
from samebits.data.pretrained import TOKENIZER_FILES, fetch, is_commit
from samebits.errors import UserError
from samebits.project.pins import LOCK, ONNX_LIBRARIES, Pins
from samebits.project.pipeline import missing_stages
from samebits.project.supplied import require_supplied
from samebits.stages import STAGES
from samebits.stages.stamps import (
    LIBRARIES,
    code_stamp,
    own_code_stamp,
    settings_stamp,
    starting_point,
)

log = logging.getLogger(__name__)


def run(params: Params) -> None:
    _require_extras(params)
    require_supplied(params)
    if params.pretrain.epochs and "pretrain" in missing_stages(Path()):
        raise UserError(
            "pretrain.epochs needs a stage that dvc.yaml lacks. `samebits pin` adds it."
        )
    model = fetch(params.model) if params.model.name else None
    if model:
        model.config()
        if model.revision and not is_commit(params.model.revision):
            log.info(f"The model is not pinned. To pin it, set model.revision to {model.revision}.")
    if unmet := Pins(Path()).unmet(among=LIBRARIES):
        log.warning(
            f"{LOCK} pins {', '.join(unmet)}, so it would not rebuild this result. Put ./run "
            "before the command, or record what is installed with `samebits pin`."
        )

    data = {_label(key): _checksum(key, name) for key, name in input_files(params).items()}
    tokenizer = model and (model.revision or model.checksums("config.json", *TOKENIZER_FILES))
    export = params.export
    outside = {
        "preprocess": {"data": data, "tokenizer": tokenizer}
        | ({"rdkit": release("rdkit")} if params.data.structures else {}),
        "pretrain": starting_point(model, StartParams()) if params.pretrain.epochs else {},
        "train": starting_point(model, params.train.start),
        # The report reads the column of its groups itself, so that choosing one retrains nothing.
        "evaluate": {"data": data, "reading": asdict(params.data)} if params.report.group else {},
        "export": {
            "data": data,
            "ids": export.ids and sha256(require_file(locate(export.ids))),
            "onnx": {name: release(name) for name in ONNX_LIBRARIES if export.onnx},
        },
    }
    for stage in STAGES[1:]:
        stamp = outside.get(stage, {}) | {"settings": settings_stamp(stage, params)}
        write_json(
            STAMPS / f"{stage}.json", stamp | code_stamp(stage) | own_code_stamp(stage, params)
        )


def _require_extras(params: Params) -> None:
    if "wandb" in params.train.report_to and not find_spec("wandb"):
        raise UserError("train.report_to lists wandb, which is not installed: pip install wandb")
    if params.data.structures and not find_spec("rdkit"):
        raise UserError("Molecules need RDKit: pip install rdkit && samebits pin rdkit")
    if params.export.onnx and not all(map(find_spec, ONNX_LIBRARIES)):
        names = " ".join(ONNX_LIBRARIES)
        raise UserError(f"export.onnx needs libraries: pip install {names} && samebits pin {names}")


def _label(key: Key) -> str:
    return ".".join(map(str, key)).removeprefix("data.")


def _checksum(key: Key, name: str) -> str | list[str]:
    if key[-1] == "vectors":
        return [sha256(require_file(locate(name) / file)) for file in FEATURE_FILES]
    if (path := locate(name)).is_dir():
        return md5(json.dumps(folder_checksums(path)).encode())
    return sha256(require_file(path))
