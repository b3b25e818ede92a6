"""What a model for molecules reads of a row: a molecule, up to two of its atoms, and any cells."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from samebits.config.schema import CELL_TYPES, DataParams
from samebits.data.examples import Examples
from samebits.data.fields import Tally
from samebits.data.molecules.structures import Molecules, Structures
from samebits.data.tabular.coder import RowCoder

STRUCTURES = "structures.safetensors"


@dataclass
class MoleculeColumns:
    types: dict[str, str]
    coder: RowCoder
    molecules: Molecules  # Others may take their place.

    encoder: ClassVar[str] = "molecule"

    @classmethod
    def fit(
        cls,
        types: dict[str, str],
        blocks: Callable[[], Iterable[pd.DataFrame]],
        data: DataParams,
        structures: Structures,
    ) -> Self:
        own = {name: kind for name, kind in types.items() if kind in CELL_TYPES}
        parts = (block.reindex(columns=list(own), fill_value="") for block in blocks())
        coder = RowCoder.fit(own, pd.concat(parts, ignore_index=True), data)
        return cls(types, coder, structures.perceived)

    @property
    def names(self) -> list[str]:
        return list(self.types)

    @property
    def dropped(self) -> dict[str, str]:
        return self.coder.dropped

    def __deepcopy__(self, _: object) -> Self:
        """Copies of a network share it."""
        return self

    def encode(self, cells: pd.DataFrame, tally: Tally) -> Examples:
        """A table with no atom column asks about whole molecules."""
        arrays = self.molecules.structures.find(cells, self.types)
        arrays |= self.coder.encode(cells.reindex(columns=self.names, fill_value=""), tally)
        return Examples(np.zeros(len(cells), np.int64), {}, arrays)

    def report(self, tally: Tally) -> dict[str, Any]:
        return {"unknown": self.coder.report(tally), "unperceived": self.molecules.unperceived}

    def save(self, folder: Path, with_vectors: bool = False) -> dict[str, Any]:
        self.molecules.save(folder / STRUCTURES)
        return {"types": self.types, "coder": asdict(self.coder)}

    @classmethod
    def load(cls, folder: Path, state: dict[str, Any]) -> Self:
        coder = RowCoder.restore(state["coder"])
        return cls(state["types"], coder, Molecules.load(folder / STRUCTURES))
