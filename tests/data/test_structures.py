import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from samebits.config.schema import FileParams
from samebits.data.molecules.formats import read_atoms
from samebits.data.molecules.geometry import geometry
from samebits.data.molecules.perception import FARTHEST, perceive
from samebits.data.molecules.structures import Structures
from samebits.errors import UserError
from tests.molecules import as_sdf, as_xyz, atoms

WATER = "O 0 0 0\nH 0.96 0 0\nH -0.24 0.93 0\n"


def read(path):
    return Structures.of(read_atoms(Path(path), FileParams()), path)


def test_every_format_gives_the_same_structures(project):
    table = atoms(5)
    each = list(table.groupby("molecule"))
    table.to_csv("atoms.csv", index=False)
    kaggle = table.rename(columns={"molecule": "Molecule_Name", "element": "atom"})
    kaggle.sample(frac=1).to_csv("shuffled.csv", index=False, sep=";", decimal=",")
    xyz = "".join(as_xyz(*pair) for pair in each)
    Path("all.xyz.gz").write_bytes(gzip.compress(xyz.replace("\n", "\r\n").encode("utf-8-sig")))
    Path("all.SDF").write_text("".join(as_sdf(*pair) for pair in each))
    Path("folder/deep").mkdir(parents=True)
    Path("folder/._junk.xyz").write_bytes(b"\0\xff")
    for number, (name, own) in enumerate(each):
        if number % 2:
            Path(f"folder/deep/{name}.sdf").write_text(as_sdf("", own))
        else:  # as QM9 has them
            Path(f"folder/{name}.xyz").write_text(as_xyz("gdb 1", own) + "1341.3 1562.6\nC\tC\n")
    expected = read("atoms.csv")
    for name in ("shuffled.csv", "all.xyz.gz", "all.SDF", "folder"):
        for key in ("names", "sizes", "indexes", "elements", "places"):
            assert np.array_equal(getattr(read(name), key), getattr(expected, key)), (name, key)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.xyz", f"4\nw\n{WATER}", "has 3 atoms after line 1, which says 4"),
        ("a.xyz", f"2\nw\n{WATER}", "count of atoms on line 5"),
        ("a.xyz", "1\nw\nO 0,1 0 0\n", "three coordinates on line 3"),
        ("a.xyz", f"3\n\n{WATER}3\n\n{WATER}", "molecule 1 no name"),
        ("a.xyz", f"3\nw\n{WATER}3\nw\n{WATER}", "a name that another has: 'w'"),
        ("a.xyz", "1\nw\nQq 0 0 0\n", r"unknown element \('Qq'\): 'a'"),
        ("a.xyz", "1\nw\nO nan 0 0\n", "not finite"),
        ("a.xyz", "", "no molecules"),
        ("a.sdf", "title\n\n\nnonsense\n$$$$\n", "cannot be read: number 1"),
        ("a.csv", "molecule,element,x,y,z\nw,O,0,0,0\n", "no index column"),
        ("a.csv", "molecule,atom_index,atom,x,y,z\nw,0,O,0,,0\n", "no y in row 1"),
        ("a.csv", "molecule,atom_index,atom,x,y,z\nw,0.5,O,0,0,0\n", "no whole number"),
    ],
)
def test_faults_are_named(project, name, text, message):
    Path(name).write_text(text)
    with pytest.raises(UserError, match=message):
        read(name)


def test_rows_name_atoms_by_the_tables_own_numbers(project):
    table = atoms(2)
    table.assign(atom_index=table["atom_index"] * 2 + 1).to_csv("atoms.csv", index=False)
    name, types = table["molecule"].iloc[-1], {"m": "molecule", "a": "atom", "b": "atom"}
    rows = pd.DataFrame({"m": f" {name}.xyz", "a": ["1", "5.0"], "b": "3"}, ["p", "q"])
    found = (structures := read("atoms.csv")).find(rows, types)
    assert found["atoms"].tolist() == [[0, 1], [2, 1]]
    assert found["molecule"].tolist() == [[1], [1]]
    for column, cell, message in [
        ("a", "2", "an atom in 'a'"),
        ("a", "", "an atom in 'a'"),
        ("a", "3", "one atom twice"),
        ("m", "other", "a molecule"),
    ]:
        wrong = rows.copy()
        wrong.loc["q", column] = cell
        with pytest.raises(UserError, match=f"ids 'q' name {message}"):
            structures.find(wrong, types)


def test_what_is_perceived_of_benzene():
    turns = np.arange(6) * np.pi / 3
    ring = np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])
    elements, places = np.repeat([6, 1], 6).astype(np.uint8), np.vstack([1.39 * ring, 2.48 * ring])
    found = perceive(elements, places)
    assert found.is_whole
    assert found.properties[0].tolist() == [6, 3, 1, 6]  # RDKit's 3 is sp2.
    assert found.hops[6].tolist() == [1, 2, 3, 4, 3, 2, 0, 3, 4, 5, 4, 3]
    levels = geometry(found.properties, places, found.hops).levels
    assert [len(paths.ends) for paths in levels] == [12, 24, 36, 48]
    # Two hydrogens are on one side of their bond, and a hydrogen and the next carbon opposite.
    cosines = dict(zip(map(tuple, levels[3].ends), levels[3].features[:, 0] / 2, strict=True))
    assert cosines[6, 7] == pytest.approx(1, abs=0.03)
    assert cosines[6, 2] == pytest.approx(-1, abs=0.03)

    in_nanometres = perceive(elements, places / 10)
    assert not in_nanometres.is_whole
    assert set(in_nanometres.hops.ravel()) == {0, FARTHEST}
