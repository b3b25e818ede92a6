"""Guess which columns of a table name a molecule and its atoms."""

import re
from pathlib import Path

import pandas as pd

from samebits.config.schema import ATOM, MOLECULE, DataParams
from samebits.data.cells import molecule_keys
from samebits.data.molecules.formats import read_atoms
from samebits.errors import UserError, listing
from samebits.project.guess_types import guess_types, sample_of_rows

ATOM_NAME = re.compile(r"(?i)atom[_ .-]?((index|idx|id)[_ .-]?)?[0-2abij]?|index[_ .-]?[0-2]|[ij]")
MOLECULE_NAME = re.compile(r"(?i)mol|compound|name")


def guess_molecules(table: pd.DataFrame, data: DataParams) -> dict[str, str]:
    """Numbers are left out, as they are mostly other targets. So are the categories of anything but
    pairs."""
    assert data.structures
    atoms = read_atoms(Path(data.structures).expanduser(), data.for_related())
    known, sample = molecule_keys(atoms["molecule"].drop_duplicates()), sample_of_rows(table)
    shares = {str(name): molecule_keys(cells).isin(known).mean() for name, cells in sample.items()}
    if not (named := [name for name, share in shares.items() if share >= 0.5]):
        raise UserError(
            f"No column names the molecules in {data.structures}, like {listing(known, most=3)}. "
            "If one does, say so with data.columns.NAME=molecule."
        )
    molecule = max(named, key=lambda name: (bool(MOLECULE_NAME.match(name)), shares[name]))
    whole = (
        name for name in sample.columns if sample[name].str.fullmatch(r"\s*\d+(\.0+)?\s*").any()
    )
    indexes = [name for name in whole if ATOM_NAME.fullmatch(name) and name != molecule][:2]
    columns = {molecule: MOLECULE} | dict.fromkeys(indexes, ATOM)
    others = guess_types(table.drop(columns=list(columns))) if len(indexes) == 2 else {}
    return columns | {name: kind for name, kind in others.items() if kind == "category"}
