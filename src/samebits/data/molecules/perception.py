"""What RDKit makes of a molecule's elements and coordinates. Shapes: N atoms.

Nothing here may depend on how the atoms are numbered. Which of a nitro group's oxygens has the
double bond does, so bond orders are left out: their lengths say more.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from samebits.errors import UserError

# Atoms are bonded within this multiple of their covalent radii. At RDKit's own 1.3, atoms across a
# strained ring would be too.
BOND_REACH = 1.14
MOST_TRIES = 2000  # at bond orders, which can otherwise take exponential time
MOST_BONDS = 8  # of an atom
FARTHEST = 8  # in hops; it also stands for atoms that no bonds join
LARGEST_RING = 8
# How many values each property of an atom has. All but the element are 0 where unknown or none.
PROPERTIES = {"element": 119, "hybridisation": 9, "aromatic": 2, "ring": LARGEST_RING + 1}


class Perceived(NamedTuple):
    properties: np.ndarray  # (N, PROPERTIES)
    hops: np.ndarray  # (N, N)
    is_whole: bool  # whether the bonds add up to a neutral molecule


@cache
def chemistry() -> Any:
    try:
        from rdkit import Chem
        from rdkit.Chem import rdDetermineBonds  # noqa: F401
    except ModuleNotFoundError:
        raise UserError(
            "Molecules need RDKit. Run `pip install rdkit`, and in a project `samebits pin rdkit`."
        ) from None
    return Chem


def atomic_numbers(symbols: Iterable[str]) -> list[int]:
    """Of symbols in any case, or of the numbers themselves. What is no element gives 0."""
    table, known = chemistry().GetPeriodicTable(), {"d": 1, "t": 1}
    for number in range(1, PROPERTIES["element"]):
        known |= dict.fromkeys([table.GetElementSymbol(number).lower(), str(number)], number)
    return [known.get(symbol.strip().lower(), 0) for symbol in symbols]


def perceive(elements: np.ndarray, places: np.ndarray) -> Perceived:
    chem, count = chemistry(), len(elements)
    molecule, conformer = chem.RWMol(), chem.Conformer(count)
    for element in elements.tolist():
        molecule.AddAtom(chem.Atom(element))
    conformer.SetPositions(np.ascontiguousarray(places))
    molecule.AddConformer(conformer)
    chem.rdDetermineBonds.DetermineConnectivity(molecule, useVdw=True, covFactor=BOND_REACH)
    hops = chem.GetDistanceMatrix(molecule).clip(max=FARTHEST).astype(np.uint8)
    if (hops == 1).sum(axis=1).max() > MOST_BONDS:  # Its paths would be past counting.
        properties = np.pad(elements[:, None], ((0, 0), (0, len(PROPERTIES) - 1)))
        return Perceived(properties, np.where(hops, FARTHEST, hops), is_whole=False)

    molecule.UpdatePropertyCache(strict=False)
    chem.FastFindRings(molecule)
    classes = np.array(chem.CanonicalRankAtoms(molecule, False, includeChirality=False))
    order = np.argsort(chem.CanonicalRankAtoms(molecule, includeChirality=False))
    found, is_whole = _properties(chem, elements[order], hops[np.ix_(order, order)])
    # Atoms that the bonds cannot tell apart get the same properties.
    shared = np.zeros_like(found)
    np.maximum.at(shared, classes[order], found)
    return Perceived(shared[classes], hops, is_whole)


def _properties(chem: Any, elements: np.ndarray, hops: np.ndarray) -> tuple[np.ndarray, bool]:
    """The molecule is built afresh, as the order of its bonds also steers the search."""
    molecule, found = chem.RWMol(), np.zeros((len(elements), len(PROPERTIES)), np.uint8)
    for element in elements.tolist():
        (atom := chem.Atom(element)).SetNoImplicit(True)
        molecule.AddAtom(atom)
    for first, second in np.argwhere(np.triu(hops == 1)).tolist():
        molecule.AddBond(first, second, chem.BondType.SINGLE)
    found[:, 0] = elements
    for ring in sorted(map(list, chem.GetSymmSSSR(molecule)), key=len, reverse=True):
        found[ring, 3] = min(len(ring), LARGEST_RING)
    try:
        with chem.rdBase.BlockLogs():
            chem.rdDetermineBonds.DetermineBondOrders(
                molecule, embedChiral=False, maxIterations=MOST_TRIES
            )
            chem.SanitizeMol(molecule)
    except ValueError, RuntimeError, IndexError:
        return found, False
    atoms = map(molecule.GetAtomWithIdx, range(len(elements)))
    found[:, 1:3] = [(int(atom.GetHybridization()), atom.GetIsAromatic()) for atom in atoms]
    return found, True
