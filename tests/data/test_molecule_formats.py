import numpy as np
import pandas as pd
import pytest
from rdkit import Chem
from rdkit.Chem import AllChem

from samebits.config.schema import FileParams
from samebits.data.molecules.formats import AXES, atoms_in, read_atoms
from samebits.errors import UserError

WATER = [("O", 0.0, 0.0, 0.119), ("H", 0.0, 0.763, -0.477), ("H", 0.0, -0.763, -0.477)]


def read_text(path, text):
    path.write_text(text)
    return read_atoms(path, FileParams())


def format_unmarked_sdf(molecule, positions):
    molecule.GetConformer().SetPositions(np.ascontiguousarray(positions))
    _, _, *lines = Chem.MolToMolBlock(molecule).split("\n")
    return "\n".join(["name", "", *lines]) + "$$$$\n"


@pytest.mark.parametrize(
    ("title", "line_format"),
    [
        ("Properties=species:S:1:forces:R:3:pos:R:3", "{0} 9 8 7 {1} {2} {3}"),
        ('e=-1 properties="id:I:1:pos:R:3:species:S:1" pbc="F F F"', "5 {1} {2} {3} {0}"),
        ("Properties=forces:R:3:species:S:1:pos:R:3:q:R:1", "9 8 7 {0} {1} {2} {3} 0.5"),
        ("its properties = unknown", "{0} {1} {2} {3}"),
    ],
)
@pytest.mark.parametrize("suffix", [".xyz", ".extxyz"])
def test_extended_xyz_gives_species_and_positions(tmp_path, title, line_format, suffix):
    lines = ["3", title, *(line_format.format(*atom) for atom in WATER)]
    atoms = read_text(tmp_path / f"water{suffix}", "\n".join(lines))
    assert list(atoms[["element", *AXES]].itertuples(index=False, name=None)) == WATER
    assert set(atoms["molecule"]) == {"water"}


def test_extended_xyz_without_positions_is_refused(tmp_path):
    with pytest.raises(UserError, match="pos:R:3 among the Properties on line 2"):
        read_text(tmp_path / "a.xyz", "1\nProperties=species:S:1:forces:R:3\nH 0 0 0\n")


@pytest.mark.parametrize("smiles", ["CCO", "c1ccccc1", "C=O", "O=C=O", "NC=O", "c1ccncc1"])
@pytest.mark.parametrize("bond_length", [0.825, 1.0, 1.5])
@pytest.mark.parametrize("has_hydrogens", [True, False])
def test_an_unmarked_drawing_is_refused(tmp_path, smiles, bond_length, has_hydrogens):
    molecule = Chem.MolFromSmiles(smiles)
    molecule = Chem.AddHs(molecule) if has_hydrogens else molecule
    AllChem.Compute2DCoords(molecule)
    positions = molecule.GetConformer().GetPositions() * bond_length / 1.5
    with pytest.raises(UserError, match="2D drawing as molecule 1"):
        read_text(tmp_path / "a.sdf", format_unmarked_sdf(molecule, positions))


@pytest.mark.parametrize(
    "smiles", ["O", "c1ccccc1", "O=C=O", "C#N", "N#N", "C=O", "Cl", "FF", "c1ccsc1", "N#CC#N"]
)
def test_a_planar_molecule_with_real_geometry_is_read(tmp_path, smiles):
    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    AllChem.EmbedMolecule(molecule, randomSeed=0)
    AllChem.UFFOptimizeMolecule(molecule)
    positions = molecule.GetConformer().GetPositions()
    positions -= positions.mean(axis=0)
    positions = positions @ np.linalg.svd(positions).Vh.T * [1, 1, 0]
    atoms = read_text(tmp_path / "a.sdf", format_unmarked_sdf(molecule, positions))
    assert np.allclose(atoms[AXES], positions, atol=1e-4)


@pytest.mark.parametrize("scale", [0.1, 1 / 0.529177, 100])
def test_other_units_are_refused(tmp_path, scale):
    table = pd.DataFrame(WATER, columns=["element", *AXES]).reset_index().assign(molecule="water")
    table[AXES] *= scale
    with pytest.raises(UserError, match="must be in ångströms"):
        atoms_in([table.astype("str")], "the structures")
    lines = table[["element", *AXES]].to_csv(sep=" ", header=False, index=False)
    with pytest.raises(UserError, match="must be in ångströms"):
        read_text(tmp_path / "a.xyz", f"3\nwater\n{lines}")
