"""All the molecules of data.structures, laid end to end in the order of their names.

Shapes: M molecules, A atoms in all, R rows.
"""

import json
import logging
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from safetensors.numpy import load, save

from samebits.config.schema import ATOM
from samebits.config.tables import molecule_column
from samebits.data.cells import keys_of, molecule_keys
from samebits.data.molecules.formats import AXES
from samebits.data.molecules.geometry import Geometry, geometry
from samebits.data.molecules.perception import atomic_numbers, perceive
from samebits.errors import UserError, listing

log = logging.getLogger(__name__)

MOST_ATOMS = 500  # All pairs of them are attended to.
LARGEST_INDEX = 2**31
NO_ATOM = -1
ATOMS_REMEMBERED = 100_000  # whose geometry is kept, at about 2 kB each


@dataclass(frozen=True)
class Structures:
    names: pd.Index  # (M,)
    sizes: np.ndarray  # (M,)
    indexes: np.ndarray  # (A,), as rows name the atoms; rising within a molecule
    elements: np.ndarray  # (A,)
    places: np.ndarray  # (A, 3)

    @classmethod
    def of(cls, atoms: pd.DataFrame, source: object) -> Self:
        """From what `read_atoms` returns, in any order."""
        owners, names = pd.factorize(molecule_keys(atoms["molecule"]), sort=True)
        codes, symbols = pd.factorize(atoms["element"])
        elements = np.array(atomic_numbers(symbols), np.uint8)[codes]
        indexes, places = atoms["index"].to_numpy(), atoms[AXES].to_numpy(np.float64)
        sizes = np.bincount(owners)
        is_index = (indexes % 1 == 0) & (indexes >= 0) & (indexes < LARGEST_INDEX)
        keys = pd.Index(owners * LARGEST_INDEX + indexes.clip(0, LARGEST_INDEX).astype(np.int64))
        unknown = listing(symbols[np.unique(codes[elements == 0])])
        faults = {
            f"an unknown element ({unknown})": elements == 0,
            "an atom index that is no whole number from 0": ~is_index,
            "a coordinate that is not finite": ~np.isfinite(places).all(axis=1),
            "an atom twice, or a name that another has": keys.duplicated(),
            f"over {MOST_ATOMS:,} atoms": sizes[owners] > MOST_ATOMS,
        }
        for fault, found in faults.items():
            if found.any():
                which = listing(names[np.unique(owners[found])])
                raise UserError(f"In {source}, these molecules have {fault}: {which}. Mend them.")
        order = np.lexsort((indexes, owners))
        return cls(names, sizes, indexes[order].astype(np.int32), elements[order], places[order])

    @cached_property
    def starts(self) -> np.ndarray:
        return self.sizes.cumsum() - self.sizes

    @cached_property
    def _atom_keys(self) -> np.ndarray:
        return np.arange(len(self.sizes)).repeat(self.sizes) * LARGEST_INDEX + self.indexes

    def atoms_of(self, molecule: int) -> slice:
        return slice(start := self.starts[molecule], start + self.sizes[molecule])

    def find(self, cells: pd.DataFrame, types: dict[str, str]) -> dict[str, np.ndarray]:
        """Return each row's (R, 1) `molecule`, and the places of its (R, 2) `atoms` in that. What
        is missing is refused, by the index of `cells`."""
        types = {name: kind for name, kind in types.items() if name in cells.columns}
        named = cells[molecule_column(types)]
        codes, values = pd.factorize(named)
        molecules = self.names.get_indexer(pd.Index(molecule_keys(pd.Series(values))))[codes]
        _refuse(molecules < 0, cells, "a molecule that the structures lack", named)
        atoms = np.full((len(cells), 2), NO_ATOM)
        for number, name in enumerate(name for name, kind in types.items() if kind == ATOM):
            codes, values = pd.factorize(cells[name])
            digits = keys_of(pd.Series(values))
            indexes = digits.where(digits.str.fullmatch("[0-9]{1,9}"), "-1").to_numpy(np.int64)
            keys = molecules * LARGEST_INDEX + indexes[codes]
            places = self._atom_keys.searchsorted(keys).clip(max=len(self._atom_keys) - 1)
            lost = self._atom_keys[places] != keys
            _refuse(lost, cells, f"an atom in {name!r} that their molecule lacks", cells[name])
            atoms[:, number] = places - self.starts[molecules]
        _refuse((atoms[:, 0] == atoms[:, 1]) & (atoms[:, 0] >= 0), cells, "one atom twice", named)
        return {"molecule": molecules[:, None].astype(np.int32), "atoms": atoms.astype(np.int16)}

    @cached_property
    def perceived(self) -> Molecules:
        spans = map(self.atoms_of, range(len(self.names)))
        found = [perceive(self.elements[own], self.places[own]) for own in spans]
        arrays = {
            "properties": np.concatenate([own.properties for own in found]),
            "hops": np.concatenate([own.hops.ravel() for own in found]),
            "is_whole": np.array([own.is_whole for own in found]),
        }
        molecules = Molecules(self, arrays)
        if names := molecules.unperceived:
            log.warning(
                f"The bonds of {len(names):,} molecule(s) cannot be perceived, so they are "
                f"predicted from their geometry: {listing(names, most=3)}. They may be ions, lack "
                "their hydrogens, or not be in ångströms."
            )
        return molecules


class Molecules:
    """Structures, with what RDKit perceived of them. Opening them again needs no RDKit."""

    def __init__(self, structures: Structures, perceived: dict[str, np.ndarray]) -> None:
        self.structures, self.perceived = structures, perceived
        self._hop_ends = (structures.sizes**2).cumsum()
        self.geometry = lru_cache(ATOMS_REMEMBERED // int(structures.sizes.mean()))(self._geometry)

    def _geometry(self, molecule: int) -> Geometry:
        structures, end = self.structures, self._hop_ends[molecule]
        own, size = structures.atoms_of(molecule), structures.sizes[molecule]
        hops = self.perceived["hops"][end - size**2 : end].reshape(size, size)
        return geometry(self.perceived["properties"][own], structures.places[own], hops)

    @property
    def unperceived(self) -> list[str]:
        return self.structures.names[~self.perceived["is_whole"]].tolist()

    def save(self, path: Path) -> None:
        own = self.structures
        names = np.frombuffer(json.dumps(own.names.tolist()).encode(), np.uint8)
        arrays = {"names": names, "sizes": own.sizes, "indexes": own.indexes, "places": own.places}
        every = (arrays | self.perceived).items()
        path.write_bytes(save({name: np.ascontiguousarray(x) for name, x in every}))

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays = load(path.read_bytes())
        names = pd.Index(json.loads(arrays.pop("names").tobytes()), dtype="str")
        sizes, indexes, places = map(arrays.pop, ("sizes", "indexes", "places"))
        return cls(Structures(names, sizes, indexes, arrays["properties"][:, 0], places), arrays)


def _refuse(wrong: np.ndarray, cells: pd.DataFrame, what: str, shown: pd.Series) -> None:
    if wrong.any():
        raise UserError(
            f"The rows with ids {listing(cells.index[wrong])} name {what}: "
            f"{listing(shown[wrong].unique(), most=3)}. Mend them, or name other structures with "
            "data.structures."
        )
