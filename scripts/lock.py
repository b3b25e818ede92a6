"""Rewrite requirements.lock from what is installed, after an upgrade.

./run pip install --upgrade transformers && .venv/bin/python scripts/lock.py
"""

from pathlib import Path

from samebits.project.pins import pinned_libraries

HEADER = "# The versions that ./run installs. scripts/lock.py writes this file."

if __name__ == "__main__":
    lines = [HEADER, *pinned_libraries("dev"), ""]
    (Path(__file__).parents[1] / "requirements.lock").write_bytes("\n".join(lines).encode())
