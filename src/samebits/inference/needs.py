"""What a saved model needs from its user's module. The model names it, and never imports it."""

import logging

from samebits.config.extensions import ADDED
from samebits.errors import UserError

log = logging.getLogger(__name__)


def require_code(needs: list[dict[str, str]]) -> None:
    for need in needs:
        what = f"the {need['what']} {need['name']!r} from {need['module']!r}"
        if (added := ADDED[need["what"]].get(need["name"])) is None:
            raise UserError(
                f"This model needs {what}, and samebits runs no code that a model names. If you "
                "trust that file, give it to the command as `--code FILE`, or in Python to "
                "`samebits.load(folder, code=FILE)`."
            )
        if added.sha256 != need["sha256"]:
            log.warning(f"The model was trained with another version of {what}.")
