"""`samebits pin`: record the present environment, so that today's results can be rebuilt later."""

import logging
from pathlib import Path

from samebits.config.params import read_params
from samebits.errors import UserError
from samebits.project.init import write_template
from samebits.project.model import keep_model
from samebits.project.pins import LOCK, Pins, pinned_libraries, write_pins
from samebits.project.pipeline import update_pipeline

log = logging.getLogger(__name__)


def pin(libraries: list[str], keep: bool) -> None:
    params, project = read_params(), Path()
    if (project / "src" / "samebits").is_dir():
        if libraries or not keep:
            raise UserError("This repository runs its own src/. Use scripts/lock.py for its lock.")
        written = []
    else:
        old = Pins(project)
        present = old.installed_names()
        written = write_pins(project, pinned_libraries(also=[*present, *libraries]))
        if gone := sorted(old.versions.keys() - present):
            log.warning(
                f"{LOCK} still pins libraries that are not installed: {', '.join(gone)}. Delete "
                "their lines if the project no longer needs them."
            )
        if not (project / "run").exists():
            written += write_template(project, ["run"])
        written += update_pipeline(project)
    if keep:
        name = params.model.name
        written += keep_model(params.model, project)
        if params.model.name != name:
            log.info(f"To use the copy, set model.name in params.yaml to {params.model.name}.")
    log.info(f"Wrote {', '.join(written) or 'nothing new'}. Commit that with your results.")
