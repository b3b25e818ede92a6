"""Replace a recipe's English model where the text needs a multilingual one."""

import logging

from samebits.config.schema import Params
from samebits.data.coverage import (
    MULTILINGUAL_MODEL,
    MULTILINGUAL_REVISION,
    needs_multilingual_model,
)
from samebits.errors import listing

log = logging.getLogger(__name__)


def has_recipe_model(params: Params, overrides: list[str]) -> bool:
    """Return whether model.name is a recipe's pretrained model, which the user did not choose."""
    keys = {override.partition("=")[0] for override in overrides}
    is_chosen = keys & {"model", "model.name", "model.revision"} or params.train.start.path
    return bool(params.model.name) and not is_chosen


def select_text_model(params: Params, texts: dict[str, list[str]]) -> None:
    """Change `params` in place. `texts` has sample cells of each text column."""
    if columns := [name for name, cells in texts.items() if needs_multilingual_model(cells)]:
        log.info(
            f"Much of {listing(columns)} is not in the English alphabet, which {params.model.name} "
            "needs. Using a multilingual model."
        )
        params.model.name, params.model.revision = MULTILINGUAL_MODEL, MULTILINGUAL_REVISION
