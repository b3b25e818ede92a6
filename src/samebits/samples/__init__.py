"""Small real data sets, one folder each, with their notices."""

from pathlib import Path

SAMPLES = Path(__file__).parent
