"""Write safetensors files with the permissions of any other new file."""

import shutil
from pathlib import Path

import safetensors.torch
from torch import Tensor


def save_file(tensors: dict[str, Tensor], path: Path) -> None:
    safetensors.torch.save_file(tensors, path)
    apply_default_mode(path)


def apply_default_mode(path: Path) -> None:
    """Give `path` the mode that the umask implies. safetensors always creates mode 600."""
    # Reading the umask requires setting it, which would race with other threads.
    reference_path = path.with_name(f"{path.name}.mode")
    reference_path.touch()
    try:
        shutil.copymode(reference_path, path)
    finally:
        reference_path.unlink()
