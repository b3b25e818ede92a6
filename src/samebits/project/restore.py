"""Put a project's sample data back, with no remote to pull it from."""

import json
import logging
import shutil
from functools import reduce
from itertools import combinations
from operator import getitem
from pathlib import Path
from typing import Any, cast

from samebits.config.params import Tree, parse_yaml, validate
from samebits.config.tables import input_files
from samebits.data.files import md5
from samebits.project.tools import dvc
from samebits.samples import SAMPLES

log = logging.getLogger(__name__)


def copy_sample(name: str, project: Path) -> None:
    if not (copy := project / "data" / name).exists():
        shutil.copytree(SAMPLES / name, copy, copy_function=shutil.copyfile)


def sample_of(file: str) -> str | None:
    """The sample that a file in params.yaml comes from."""
    top, *rest = Path(file).parts
    return (
        rest[0] if top == "data" and len(rest) == 2 and SAMPLES.joinpath(*rest).is_file() else None
    )


def with_sample_paths(recipe: Tree) -> None:
    """Have a recipe name its samples where the package has them."""
    for (*sections, last), name in input_files(validate(recipe)).items():
        if sample_of(name):
            section: Any = reduce(getitem, sections, cast(Any, recipe))
            section[last] = str(SAMPLES / Path(name).relative_to("data"))


def restore_samples(project: Path) -> None:
    if (project / "data").exists() or not (project / "data.dvc").exists():
        log.info(f"{project.resolve()} is a project already. Nothing was changed.")
        return
    wanted = parse_yaml(project / "data.dvc")["outs"][0]["md5"]
    names = sorted(notice.parent.name for notice in SAMPLES.glob("*/NOTICE"))
    for chosen in (own for count in range(len(names)) for own in combinations(names, count + 1)):
        if _dvc_hash(chosen) == wanted:
            for name in chosen:
                copy_sample(name, project)
            # Experiments in temporary folders get their data from DVC's cache.
            dvc(project, "commit", "--force", "data.dvc")
            log.info(f"Restored data/ from the {' and '.join(chosen)} sample.")
            return
    log.info("data/ is missing, and is not one of the samples. Fetch it with `dvc pull`.")


def _dvc_hash(samples: tuple[str, ...]) -> str:
    """What DVC would call a data folder that holds these samples alone."""
    names = sorted(f"{own}/{path.name}" for own in samples for path in (SAMPLES / own).iterdir())
    files = [{"md5": md5((SAMPLES / name).read_bytes()), "relpath": name} for name in names]
    return md5(json.dumps(files).encode()) + ".dir"
