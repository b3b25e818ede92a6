"""Open a transformers model from files that can only be data."""

import copy
import itertools
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import (
    CONFIG_MAPPING,
    MODEL_FOR_MASKED_LM_MAPPING,
    MODEL_MAPPING,
    PreTrainedConfig,
    PreTrainedModel,
)

from samebits.data.pretrained import Pretrained
from samebits.errors import UserError, listing

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def open_transformer(
    source: Pretrained, dropout: float | None, layers: int | None = None
) -> PreTrainedModel:
    """`dropout`, unless None, replaces all of the model's own rates. `layers` keeps only the
    lowest."""
    settings = source.config()
    model_type = str(settings.get("model_type"))
    if model_type not in CONFIG_MAPPING or CONFIG_MAPPING[model_type] not in MODEL_MAPPING:
        raise UserError(
            f"The model in {source.folder} is of type {model_type!r}, which is not built into "
            "transformers. Choose another model."
        )
    # An implementation's name can be a repository of kernels to download and run.
    settings = {key: value for key, value in settings.items() if "implementation" not in key}
    config = CONFIG_MAPPING[model_type].from_dict(settings)
    if config.is_encoder_decoder:
        raise UserError(f"{model_type} is an encoder-decoder. Set model.name to an encoder.")
    if dropout is not None:
        config.update(
            {key: dropout for key, rate in config.to_dict().items() if _is_rate(key, rate)}
        )

    if layers and layers < config.num_hidden_layers:
        config.num_hidden_layers = layers
        if kinds := getattr(config, "layer_types", None):
            config.layer_types = kinds[:layers]
    # A pooler that the files lack is drawn at random, and is saved with the rest.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model, absent = _open(transformers.AutoModel, source, config)
    if absent := sorted(key for key in absent if not key.startswith("pooler.")):
        raise UserError(
            f"The weights in {source.folder} do not fit its config.json: {listing(absent, most=3)} "
            "are missing or of another shape. Save the model again, or choose another."
        )
    if pooler := getattr(model, "pooler", None):
        pooler.requires_grad_(False)
    return model


def open_masked_lm(source: Pretrained, like: PreTrainedConfig) -> PreTrainedModel | None:
    """The model with its head for masking, if its files hold one."""
    if type(like) not in MODEL_FOR_MASKED_LM_MAPPING:
        return None
    model, absent = _open(transformers.AutoModelForMaskedLM, source, copy.deepcopy(like))
    return None if absent else model


def _open(kind: Any, source: Pretrained, config: PreTrainedConfig) -> tuple[Any, list[str]]:
    """Return the model, and the weights that its files lack."""
    try:
        model, report = kind.from_pretrained(
            source.folder,
            config=config,
            attn_implementation="eager",
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    except (SafetensorError, OSError) as error:
        raise UserError(
            f"The weights in {source.folder} cannot be read ({error}). Restore them."
        ) from None
    return model, [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]


def layer_states(model: PreTrainedModel, every_layer: bool, **inputs: Any) -> list[Tensor]:
    """What the last layer puts out, or each of them. The embeddings are no layer."""
    output = model(**inputs, output_hidden_states=every_layer, return_dict=True)
    layers = output.hidden_states[1:] if every_layer else [output.last_hidden_state]
    return [states.float() for states in layers]


def freeze_layers(model: PreTrainedModel, count: int) -> None:
    depth = model.config.num_hidden_layers
    if count == depth:
        model.requires_grad_(False)
        return
    stacks = [m for m in model.modules() if isinstance(m, nn.ModuleList) and len(m) == depth]
    if count > depth or not stacks:
        allowed = f"at most {depth}" if stacks else f"0 or {depth}, since they share their weights"
        raise UserError(
            f"train.frozen_layers is {count}, but the model has {depth} layers. Make it {allowed}."
        )
    lowest = next(stacks[0].parameters())
    for parameter in itertools.takewhile(lambda p: p is not lowest, model.parameters()):
        parameter.requires_grad_(False)
    for stack in stacks:
        stack[:count].requires_grad_(False)


def _is_rate(key: str, value: Any) -> bool:
    return ("dropout" in key or key.endswith("pdrop")) and isinstance(value, float)
