"""Fast checksums that detect corruption of checkpoints and saved models."""

import hashlib
import json
from pathlib import Path
from typing import Any

import xxhash


def compute_file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def compute_json_checksum(document: dict[str, Any]) -> str:
    """The result depends on the parsed content, not on indentation or line endings."""
    return xxhash.xxh3_128_hexdigest(json.dumps(document).encode())
