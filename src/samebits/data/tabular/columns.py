"""All that a model for tables reads of a row: its cells, its neighbours, and any text in it."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from samebits.config.schema import CELL_TYPES, DataParams, FieldParams, ModelParams
from samebits.config.tables import inputs_of
from samebits.data.examples import Examples
from samebits.data.fields import Fields, Tally
from samebits.data.files import read_json, write_json
from samebits.data.tabular.coder import RowCoder
from samebits.data.tabular.database import Database
from samebits.data.tabular.related import Related
from samebits.errors import UserError

FITTED = "columns.json"


@dataclass(frozen=True)
class TableColumns:
    names: list[str]
    coder: RowCoder
    fields: Fields | None
    related: Related | None

    encoder: ClassVar[str] = "table"

    @classmethod
    def fit(
        cls,
        types: dict[str, str],
        blocks: Callable[[], Iterable[pd.DataFrame]],
        data: DataParams,
        model: ModelParams,
        database: Database | None,
    ) -> Self:
        """A category that starts from exported vectors goes with the text."""
        own = {
            name: kind
            for name, kind in types.items()
            if kind in CELL_TYPES and not data.fields.get(name, FieldParams()).vectors
        }
        texts = {name: kind for name, kind in types.items() if name not in own}
        names = list(types | inputs_of(data))
        light = [name for name in names if name not in texts or name in data.related.links]
        cells = pd.concat([block.reindex(columns=light, fill_value="") for block in blocks()])
        coder = RowCoder.fit(own, cells.reset_index(drop=True), data, data.related.links)
        if not (coder.count or texts or database):
            raise UserError(
                "Every input column is constant or id-like in the training rows. Add others, or "
                "lower data.rare."
            )
        fields = (
            Fields.fit(texts, blocks, data.fields, model, data.spans.markers) if texts else None
        )
        return cls(names, coder, fields, Related.fit(database, cells, data) if database else None)

    def encode(self, cells: pd.DataFrame, tally: Tally) -> Examples:
        """As `Fields.encode`."""
        cells = cells.reindex(columns=self.names, fill_value="")
        arrays = self.coder.encode(cells, tally)
        if self.related:
            arrays |= self.related.find_neighbours(cells, tally)
        if self.fields:
            return replace(self.fields.encode(cells, tally), cells=arrays)
        return Examples(np.zeros(len(cells), np.int64), {}, arrays)

    def report(self, tally: Tally) -> dict[str, dict[str, int]]:
        found = self.fields.report(tally) if self.fields else {"cut": {}, "unknown": {}}
        return found | {"unknown": found["unknown"] | self.coder.report(tally)}

    @property
    def dropped(self) -> dict[str, str]:
        """The columns that are of no use, and why."""
        return self.coder.dropped | (self.related.dropped if self.related else {})

    def save(self, folder: Path, with_vectors: bool = False) -> dict[str, Any]:
        related = self.related and self.related.save(folder)
        write_json(folder / FITTED, {"coder": asdict(self.coder), "related": related})
        return {"names": self.names, "text": self.fields and self.fields.save(folder, with_vectors)}

    @classmethod
    def load(cls, folder: Path, state: dict[str, Any]) -> Self:
        fitted = read_json(folder / FITTED)
        return cls(
            state["names"],
            RowCoder.restore(fitted["coder"]),
            state["text"] and Fields.load(folder, state["text"]),
            fitted["related"] and Related.load(folder, fitted["related"]),
        )
