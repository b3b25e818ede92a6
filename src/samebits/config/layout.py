"""Where a project keeps things. dvc.yaml declares the same outputs."""

import os
from pathlib import Path

from samebits.errors import UserError

OUT = Path("out")
STAMPS = OUT / "stamps"
PREPARED = OUT / "prepared"
ROWS = PREPARED / "rows.parquet"
TARGETS = PREPARED / "targets.parquet"
HELD_OUT_INPUTS = PREPARED / "held_out.parquet"
TRAINING_INPUTS = PREPARED / "training.parquet"
ROLES, EXAMPLES = "roles.parquet", "examples.arrow"  # Each fold has its own.
AUDIT = PREPARED / "audit.json"
FITTED = PREPARED / "fitted.json"
PRETRAIN = OUT / "pretrain"
PRETRAIN_WEIGHTS = "encoder.safetensors"
PRETRAIN_CURVES = PRETRAIN / "curves"
PRETRAIN_SCORES = PRETRAIN / "scores.json"
MODEL = OUT / "model"
MANIFEST = "manifest.json"
CHECKPOINTS = OUT / "checkpoints"
CURVES = OUT / "curves"
HISTORY = "history.safetensors"
PREDICTIONS = OUT / "predictions"
SUBMISSION = PREDICTIONS / "submission.csv"
MAP_VECTORS = PREDICTIONS / "vectors.safetensors"
REPORT = OUT / "report.html"
CONFUSION = OUT / "confusion.json"
FEATURES = OUT / "features"
FEATURE_FILES = VECTORS, IDS = "features.npy", "ids.csv"
ONNX = FEATURES / "model.onnx"
METRICS = Path("metrics.json")
PRETRAINED = Path("pretrained")  # copies of hub models, each in a folder named after its commit


def of_table(path: Path, table: str) -> Path:
    """The main table has no name. Any other has the same files, in a folder of its own."""
    return path.parent / table / path.name


def fold_name(fold: int) -> str:
    return f"fold-{fold}"


def of_fold(folder: Path, fold: int) -> Path:
    """The first fold's files lie where a lone model's do, and any other's in a folder there."""
    return folder if fold == 1 else folder / fold_name(fold)


def project_root() -> Path:
    """The project itself, even when an experiment runs in a temporary copy of it."""
    return Path(os.environ.get("DVC_ROOT", ""))


def work_root() -> Path:
    return Path(os.environ.get("SAMEBITS_SCRATCH") or project_root()) / ".work"


def locate(name: str) -> Path:
    """Find a file or folder that params.yaml names."""
    path = Path(name).expanduser()
    if path.resolve().is_relative_to(OUT.resolve()):
        raise UserError(
            f"params.yaml names {name} as an input, but DVC empties {OUT}/ as it runs. "
            "Copy it into data/, and name the copy."
        )
    # An experiment's temporary copy of the project lacks what git and DVC do not track.
    return path if path.exists() else project_root() / path
