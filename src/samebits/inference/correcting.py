"""Correct a file of plain text. All but the edits comes back byte for byte."""

import json
import logging
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from samebits.config.schema import FileParams
from samebits.data.blocks import in_blocks
from samebits.data.files import replacing, write_json
from samebits.data.reading import exact_lines, get_file_encoding
from samebits.inference.predictor import Predictor

log = logging.getLogger(__name__)

LINE_COST = 32  # times a line's characters: what it takes up while it is corrected


def correct_file(
    predictor: Predictor, file: Path, reading: FileParams, out: Path, edits_file: Path | None
) -> None:
    """Lines count from 1, and an edit's offsets are characters from the start of the file."""
    edits: list[dict[str, Any]] = []
    number, offset, leads = 0, 0, predictor.machine.team.leads
    predictor.correct([])  # An empty file is refused by the wrong model too.
    with ExitStack() as stack:
        if leads:
            draft = stack.enter_context(replacing(out))
            encoding = get_file_encoding(file, reading)
            fixed = stack.enter_context(draft.open("w", encoding=encoding, newline=""))
        for lines in in_blocks(exact_lines(file, reading), lambda line: LINE_COST * len(line)):
            texts, cells = (own.tolist() for _, own in predictor.correct(lines).items())
            if leads:
                fixed.writelines(texts)
            for line, cell in zip(lines, cells, strict=True):
                number += 1
                for edit in json.loads(cell):
                    moved = {key: edit[key] + offset for key in ("start", "end")}
                    edits.append({"line": number} | edit | moved)
                offset += len(line)
    if leads and edits_file:
        write_json(edits_file, edits)
    log.info(f"Made {len(edits):,} edit(s) in {number:,} line(s).")
