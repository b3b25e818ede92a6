"""Read structures from a table of atoms, from XYZ or SDF, or from a folder of such files.

Each gives a frame with a row per atom: molecule, index, element, x, y and z.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from samebits.config.schema import FileParams
from samebits.data.cells import folded
from samebits.data.files import own_name
from samebits.data.molecules.perception import chemistry
from samebits.data.molecules.plausibility import is_drawing, validate_units
from samebits.data.numbers import NumberReaders, floats
from samebits.data.reading import opened_text, read_blocks
from samebits.errors import Malformed, UserError, listing

AXES = ["x", "y", "z"]
# What a table may call each column. The first that it has counts.
NAMES = {
    "molecule": ("molecule", "molecule_name", "molecule_id", "mol", "mol_id", "name"),
    "index": ("atom_index", "atom index", "atom_id", "index"),
    "element": ("element", "symbol", "atom", "atomic_number"),
} | {axis: (axis,) for axis in AXES}
SDF_END = "$$$$"
XYZ_PROPERTIES = re.compile(r"""(?i)(?<!\S)properties\s*=\s*["']?([^\s"':]+:[^\s"']*)""")

Atom = tuple[Any, ...]  # element, x, y and z
Record = tuple[str, list[Atom]]  # with the name that the file gives it, which may be blank


def read_atoms(path: Path, settings: FileParams) -> pd.DataFrame:
    if not path.is_dir() and own_name(path).suffix.lower() not in RECORDS:
        return atoms_in(read_blocks(path, sum(NAMES.values(), ()), settings), path)
    files = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
    atoms = [
        (name, index, *atom)
        for file in files
        if own_name(file).suffix.lower() in RECORDS
        for name, own in _records(file, settings, in_folder=path.is_dir())
        for index, atom in enumerate(own)
    ]
    if not atoms:
        raise UserError(f"There are no molecules in {path}. It needs {listing(RECORDS)} files.")
    table = pd.DataFrame(atoms, columns=list(NAMES))
    validate_units(table, path)
    return table


def atoms_in(blocks: Iterable[pd.DataFrame], source: object) -> pd.DataFrame:
    """From the blocks of a table of text."""
    readers, parts = NumberReaders(["index", *AXES], source), []
    for block in blocks:
        has, found = {folded(name): name for name in block.columns}, {}
        for role, names in NAMES.items():
            if not (own := [has[name] for name in names if name in has]):
                raise UserError(f"{source} has no {role} column. Name one {listing(names)}.")
            found[role] = own[0]
        cells = readers.respell(block[[*found.values()]].set_axis(list(found), axis=1))
        for role in NAMES:
            for row in cells.index[cells[role].str.strip() == ""][:1]:
                raise UserError(f"{source} has no {role} in row {row + 1}. Fill it in.")
        parts.append(cells.assign(**{name: floats(cells[name]) for name in readers.readers}))
    table = pd.concat(parts)
    validate_units(table, source)
    return table


def _records(file: Path, settings: FileParams, in_folder: bool) -> list[Record]:
    """A lone molecule is named after its file, unless that is the one SDF file and has a title."""
    with opened_text(file, settings) as text:
        records = [*RECORDS[(name := own_name(file)).suffix.lower()](text)]
        if len(records) == 1 and (
            in_folder or name.suffix.lower().endswith("xyz") or not records[0][0]
        ):
            return [(name.stem, records[0][1])]
        for number in (n for n, (title, _) in enumerate(records, start=1) if not title):
            raise Malformed(f"gives molecule {number} no name. Write one on its title line.")
    return records


def _xyz(text: TextIO) -> Iterator[Record]:
    """What follows the last molecule, such as QM9's frequencies, is passed over."""
    lines, is_first, has_ended = enumerate(text, start=1), True, False
    for number, line in lines:
        if not line.strip():
            continue
        if not line.strip().isdecimal():
            if is_first or re.fullmatch(r"\s*[A-Za-z]{1,2}(\s+[-+.\d]\S*){3,}\s*", line):
                raise Malformed(f"needs a count of atoms on line {number}, or a larger one before.")
            has_ended = True
            continue
        if has_ended:
            raise Malformed(f"has lines that are no atoms before line {number}. Remove them.")
        is_first, title = False, next(lines, (0, ""))[1].strip()
        field_indices = _find_xyz_fields(title, number + 1)
        atoms = [_xyz_atom(*pair, field_indices) for pair in islice(lines, int(line))]
        if not 0 < len(atoms) == int(line):
            raise Malformed(f"has {len(atoms)} atoms after line {number}, which says {int(line)}.")
        yield title, atoms


def _find_xyz_fields(title: str, line_number: int) -> tuple[int, int]:
    """Return the indices of the element and of x among the fields of an atom's line.

    An extended XYZ title lists the fields, as in Properties=species:S:1:forces:R:3:pos:R:3.
    """
    if not (properties := XYZ_PROPERTIES.search(title)):
        return 0, 1
    starts, field_index = {}, 0
    for name, count in re.findall(r"([^:]+):[sril]:(\d+)", properties[1].lower()):
        starts[name, int(count)] = field_index
        field_index += int(count)
    elements = [starts[name, 1] for name in ("species", "element", "z") if (name, 1) in starts]
    positions = [starts[name, 3] for name in ("pos", "positions") if (name, 3) in starts]
    if not (elements and positions):
        raise Malformed(
            f"needs species:S:1 and pos:R:3 among the Properties on line {line_number}, which are "
            f"{properties[1]!r}."
        )
    return elements[0], positions[0]


def _xyz_atom(number: int, line: str, field_indices: tuple[int, int]) -> Atom:
    element_index, x_index = field_indices
    try:
        # QM9 has Mathematica's exponents.
        fields = line.replace("*^", "e").split()
        x, y, z = fields[x_index : x_index + 3]
        return fields[element_index], float(x), float(y), float(z)
    except ValueError, IndexError:
        raise Malformed(f"needs an element and three coordinates on line {number}.") from None


def _sdf(text: TextIO) -> Iterator[Record]:
    chem = chemistry()
    blocks = re.split(rf"(?m)^{re.escape(SDF_END)}.*\n?", text.read())
    for number, block in enumerate(filter(str.strip, blocks), start=1):
        with chem.rdBase.BlockLogs():
            molecule = chem.MolFromMolBlock(block, sanitize=False, removeHs=False)
        if molecule is None or not molecule.GetNumAtoms():
            raise Malformed(f"holds a molecule that cannot be read: number {number}. Mend it.")
        conformer = molecule.GetConformer()
        if (not conformer.Is3D() and "2D" in block.split("\n")[1]) or is_drawing(molecule):
            raise Malformed(f"holds a 2D drawing as molecule {number}. Give it 3D coordinates.")
        atoms = zip(molecule.GetAtoms(), conformer.GetPositions().tolist(), strict=True)
        yield block.partition("\n")[0].strip(), [(a.GetSymbol(), *place) for a, place in atoms]


RECORDS = {".xyz": _xyz, ".extxyz": _xyz, ".sdf": _sdf, ".sd": _sdf, ".mol": _sdf}
