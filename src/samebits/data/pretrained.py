"""Find a pretrained model's files, and make sure that opening them runs no code."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from samebits.config.layout import locate
from samebits.config.schema import ModelParams
from samebits.data.files import read_json, sha256
from samebits.data.kept_models import find_kept_model
from samebits.errors import UserError

WEIGHTS = "model*.safetensors"
TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.*",
    "merges.txt",
    "*.model",
)
MODEL_FILES = ("config.json", WEIGHTS, "model.safetensors.index.json")

# With any of these, transformers would import, download or unpickle what the config names.
CODE_KEYS = (
    "auto_map",
    "configuration_files",
    "custom_pipelines",
    "quantization_config",
    "transformers_weights",
)
# These models keep their first positions for padding, and count from just after its id.
POSITIONS_AFTER_PADDING = (
    "camembert",
    "data2vec-text",
    "esm",
    "ibert",
    "layoutlmv3",
    "lilt",
    "longformer",
    "luke",
    "markuplm",
    "mpnet",
    "roberta",
    "roberta-prelayernorm",
    "xlm-roberta",
    "xlm-roberta-xl",
    "xmod",
)


@dataclass(frozen=True)
class Pretrained:
    folder: Path
    revision: str | None = None  # the hub's commit; None for the user's own folder

    def files(self, *patterns: str) -> list[Path]:
        return sorted({path for pattern in patterns for path in self.folder.glob(pattern)})

    def checksums(self, *patterns: str) -> dict[str, str]:
        return {path.name: sha256(path) for path in self.files(*patterns)}

    def config(self) -> dict[str, Any]:
        """The model's config.json, once the folder is known to hold only data."""
        if not self.files("config.json"):
            raise UserError(f"{self.folder} has no config.json, so it is not a transformers model.")
        config: dict[str, Any] = read_json(self.folder / "config.json")
        asked = [key for key in CODE_KEYS if config.get(key)]
        asked += [path.name for path in self.files("adapter_config.json")]
        if asked:
            raise UserError(
                f"The model in {self.folder} asks for code of its own ({asked[0]}), which samebits "
                "never runs. Choose a plain model that is built into transformers."
            )
        shards = [
            name
            for index in self.files("model.safetensors.index.json")
            for name in read_json(index)["weight_map"].values()
        ]
        if not self.files(WEIGHTS) or not all(name.endswith(".safetensors") for name in shards):
            raise UserError(
                f"The model in {self.folder} has no safetensors weights, and samebits never loads "
                "a pickle (.bin, .pt). If you trust it, convert it with `save_pretrained`."
            )
        return config


def first_position(config: dict[str, Any]) -> int:
    model_type = config.get("model_type")
    if model_type not in POSITIONS_AFTER_PADDING:
        return 0
    # MPNet ignores the configured id.
    padding_id = None if model_type == "mpnet" else config.get("pad_token_id")
    return (1 if padding_id is None else int(padding_id)) + 1


def is_commit(revision: str | None) -> bool:
    return bool(re.fullmatch("[0-9a-f]{40}", revision or ""))


def fetch(model: ModelParams) -> Pretrained:
    """The folder that model.name names, or the hub's model, downloaded once."""
    if model.name is None:
        raise UserError("model.name is null, so there is no pretrained model.")
    name, revision = model.name, model.revision
    if (folder := locate(name)).is_dir():
        return Pretrained(folder)
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise UserError(f"model.name is {name!r}, but there is no such folder. Correct it.")
    kept_directory = find_kept_model(name, str(revision)) if is_commit(revision) else None
    folder = kept_directory or _cached(name, revision) or _download(name, revision)
    return Pretrained(folder, revision=folder.name)


def _cached(name: str, revision: str | None) -> Path | None:
    """A pinned model that is already whole on this disk needs no network."""
    from huggingface_hub import try_to_load_from_cache

    if not is_commit(revision):
        return None
    needed = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
    found = [try_to_load_from_cache(name, file, revision=revision) for file in needed]
    return Path(str(found[0])).parent if all(isinstance(path, str) for path in found) else None


def _download(name: str, revision: str | None) -> Path:
    from samebits.data.hub import download_snapshot  # The hub's client is slow to import.

    return download_snapshot(name, revision, [*MODEL_FILES, *TOKENIZER_FILES])
