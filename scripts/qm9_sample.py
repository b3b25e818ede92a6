"""Derive the QM9 sample.

./run python scripts/qm9_sample.py FOLDER

FOLDER is the folder `data` of the package qm9pack.
"""

import ast
import sys
from pathlib import Path

import pandas as pd

from samebits.data.draws import lots
from samebits.data.writing import write_exact_csv
from samebits.samples import SAMPLES

MOLECULES = 1000
HARTREE = 27.211386  # in electronvolts


def derive(folder: Path) -> dict[str, pd.DataFrame]:
    every = pd.concat(map(pd.read_csv, sorted(folder.glob("qm9_part*.csv"))), ignore_index=True)
    every["molecule"] = every["XYZ_file"].str.removesuffix(".xyz")
    drawn = pd.Series(lots(0, "sample", every["molecule"]))
    own = every.loc[drawn.nsmallest(MOLECULES).index.sort_values()]
    molecules = own[["molecule"]].assign(
        smiles=own["SMILES"],
        gap=(own["HOMO_LUMO_gap_au"] * HARTREE).round(3),
        dipole=own["Dipole_debye"],
        polarisability=own["Polarizability_bohr3"],
        heat_capacity=own["Heatcapacity_Cv_cal_mol_K"],
    )
    lists = (own[name].map(ast.literal_eval) for name in ("Elements", "XYZ_Ang", "Mulliken_pop"))
    atoms = [
        (name, index, element, *place, charge)
        for name, *columns in zip(own["molecule"], *lists, strict=True)
        for index, (element, place, charge) in enumerate(zip(*columns, strict=True))
    ]
    header = ["molecule", "atom_index", "element", "x", "y", "z", "charge"]
    return {"molecules": molecules, "atoms": pd.DataFrame(atoms, columns=header).round(4)}


if __name__ == "__main__":
    (home := SAMPLES / "qm9").mkdir(exist_ok=True)
    for name, table in derive(Path(sys.argv[1])).items():
        write_exact_csv(table, home / f"{name}.csv")
