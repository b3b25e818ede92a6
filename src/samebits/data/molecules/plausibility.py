"""Detect coordinates that are no 3D geometry in ångströms: 2D drawings, and other units."""

import math
from typing import Any

import numpy as np
import pandas as pd

from samebits.data.molecules.perception import atomic_numbers
from samebits.errors import UserError

# In ångströms, by atomic number. Bonds to metals vary too much to be evidence.
COVALENT_RADII = {1: 0.35, 6: 0.76, 7: 0.71, 8: 0.66, 9: 0.64, 15: 1.07, 16: 1.05, 17: 1.02}
PAULING_CONSTANT = 0.71  # A bond of order n is shorter than a single one by this times log10(n).
# These are ratios of a distance to the sum of the two atoms' radii.
SHORTEST_BOND = 0.72  # A triple bond is about 0.78.
SHORTEST_SINGLE_BOND = 0.94
HYDROGEN_BOND_RANGE = (0.85, 1.2)
LONGEST_MEDIAN_BOND = 1.18
NEAREST_ATOM_RANGE = (0.5, 1.4)  # Nanometres give 0.1, bohrs 1.8 and picometres 100.
SAMPLE_MOLECULE_COUNT = 100
SAMPLE_ATOM_COUNT = 50  # of each molecule


def is_drawing(molecule: Any) -> bool:
    """Return whether an unsanitized RDKit `molecule` is flat in a way that no real one is.

    Benzene and water may well have z = 0. A drawing also has flattened tetrahedral atoms, or one
    length for all its bonds.
    """
    positions = molecule.GetConformer().GetPositions()
    if np.ptp(positions[:, 2]):
        return False
    atoms = list(molecule.GetAtoms())
    if any(atom.GetAtomicNum() in COVALENT_RADII and atom.GetDegree() > 3 for atom in atoms):
        return True
    lengths, ratios, order_corrected_ratios = [], [], []
    for bond in molecule.GetBonds():
        elements = (bond.GetBeginAtom().GetAtomicNum(), bond.GetEndAtom().GetAtomicNum())
        if not all(element in COVALENT_RADII for element in elements):
            continue
        length = math.dist(positions[bond.GetBeginAtomIdx()], positions[bond.GetEndAtomIdx()])
        single_length = sum(COVALENT_RADII[element] for element in elements)
        ratio = length / single_length
        minimum, maximum = HYDROGEN_BOND_RANGE if 1 in elements else (SHORTEST_BOND, math.inf)
        if not minimum <= ratio <= maximum:
            return True
        contraction = PAULING_CONSTANT * math.log10(max(bond.GetBondTypeAsDouble(), 1))
        lengths.append(length)
        ratios.append(ratio)
        order_corrected_ratios.append(length / (single_length - contraction))
    if not ratios:
        return False
    has_uniform_bonds = len(lengths) > 2 and np.ptp(lengths) < 0.01
    molecule.UpdatePropertyCache(strict=False)
    omits_hydrogens = all(atom.GetAtomicNum() != 1 for atom in atoms) and any(
        atom.GetAtomicNum() == 6 and atom.GetNumImplicitHs() for atom in atoms
    )
    return bool(
        np.median(order_corrected_ratios) > LONGEST_MEDIAN_BOND
        or (omits_hydrogens and (has_uniform_bonds or np.median(ratios) >= SHORTEST_SINGLE_BOND))
    )


def validate_units(atoms: pd.DataFrame, source: object) -> None:
    """Refuse `atoms` if the hydrogens and carbons of most molecules are not at bonding distance."""
    names = atoms["molecule"].drop_duplicates().sort_values()
    names = names.iloc[:: len(names) // SAMPLE_MOLECULE_COUNT + 1]
    sample = atoms[atoms["molecule"].isin(names)].drop_duplicates(["molecule", "index"])
    elements = np.array(atomic_numbers(sample["element"]))
    radii = np.array([COVALENT_RADII.get(element, np.nan) for element in elements.tolist()])
    positions, ratios = sample[["x", "y", "z"]].to_numpy(np.float64), []
    for indices in map(np.asarray, sample.groupby("molecule").indices.values()):
        # Two atoms may be a point of a dissociation curve.
        if len(indices) <= 2 or not np.isfinite(positions[indices]).all():
            continue
        centers = indices[np.isin(elements[indices], (1, 6))][:SAMPLE_ATOM_COUNT]
        distances = np.linalg.norm(positions[centers, None] - positions[indices], axis=2)
        distances[centers[:, None] == indices] = np.inf
        own_ratios = distances.min(axis=1) / (radii[centers] + radii[indices[distances.argmin(1)]])
        if not np.isnan(own_ratios).all():
            ratios.append(np.nanmedian(own_ratios))
    if ratios and not NEAREST_ATOM_RANGE[0] <= np.median(ratios) <= NEAREST_ATOM_RANGE[1]:
        raise UserError(
            f"The coordinates in {source} must be in ångströms, but its bonds are "
            f"{np.median(ratios):.3g} times their usual length. Multiply bohrs by 0.529177, "
            "nanometres by 10, or picometres by 0.01."
        )
