"""What each position in an encoder's input-dependent tensors stands for.

A checkpoint stores this, so that a warm start can match weights by column name and by value.
"""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from samebits.data.columns import Columns
from samebits.data.fields import Fields
from samebits.data.molecules.columns import MoleculeColumns
from samebits.data.tabular.coder import RowCoder
from samebits.data.tabular.columns import TableColumns
from samebits.data.tabular.related import Related
from samebits.data.tabular.scales import Scale


@dataclass(frozen=True)
class CellSchema:
    """The numeric features and the category columns of one table, in the encoder's order."""

    scales: dict[str, Scale] = field(default_factory=dict)
    categories: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def from_coder(cls, coder: RowCoder) -> Self:
        scales = {
            f"{quantity.columns[0]} ({part})": scale
            for quantity in coder.quantities
            for part, scale in quantity.scales.items()
        }
        return cls(scales, coder.categories)

    @property
    def names(self) -> list[str]:
        return [*self.scales, *self.categories]


@dataclass(frozen=True)
class TextSchema:
    names: list[str] = field(default_factory=list)
    vocabularies: dict[str, list[str]] = field(default_factory=dict)
    entity_types: list[str] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)  # the tokenizer's, in the order of their ids

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        token_ids = fields.words.tokenizer.get_vocab()
        return cls(
            fields.names,
            {name: vocabulary.values for name, vocabulary in fields.vocabularies.items()},
            fields.markers.types if fields.markers else [],
            sorted(token_ids, key=token_ids.__getitem__),
        )


@dataclass(frozen=True)
class InputSchema:
    cells: CellSchema
    text: TextSchema
    related_tables: dict[str, CellSchema]
    route_depths: dict[str, int]  # by the route's chain of links

    @classmethod
    def from_columns(cls, columns: Columns) -> Self:
        if isinstance(columns, MoleculeColumns):
            return cls(CellSchema.from_coder(columns.coder), TextSchema(), {}, {})
        fields = columns if isinstance(columns, Fields) else columns.fields
        text = TextSchema.from_fields(fields) if fields else TextSchema()
        if not isinstance(columns, TableColumns):
            return cls(CellSchema(), text, {}, {})
        coders = columns.related.coders if columns.related else {}
        return cls(
            CellSchema.from_coder(columns.coder),
            text,
            {name: CellSchema.from_coder(coder) for name, coder in coders.items() if coder.count},
            _get_route_depths(columns.related) if columns.related else {},
        )

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        state = json.loads(content)
        cells, *related = (
            CellSchema(
                {name: Scale(**scale) for name, scale in table["scales"].items()},
                table["categories"],
            )
            for table in (state["cells"], *state["related_tables"].values())
        )
        related_tables = dict(zip(state["related_tables"], related, strict=True))
        return cls(cells, TextSchema(**state["text"]), related_tables, state["route_depths"])

    @cached_property
    def serialized(self) -> bytes:
        """The JSON that `from_json` reads. Every checkpoint of a run writes the same bytes."""
        return json.dumps(self, default=_get_fields).encode()

    @property
    def is_fitted(self) -> bool:
        """Whether there are categories or scales, which depend on the training rows."""
        text_values = self.text.vocabularies or self.text.entity_types
        return bool(self.cells.names or self.related_tables or text_values)

    @property
    def direct_routes(self) -> list[str]:
        """Those that start at the target row. Each gives the trunk one vector."""
        return [route for route, depth in self.route_depths.items() if depth == 1]


def _get_fields(instance: InputSchema | CellSchema | TextSchema | Scale) -> dict[str, object]:
    """Unlike `dataclasses.asdict`, this does not copy large vocabularies item by item."""
    return {name: getattr(instance, name) for name in instance.__dataclass_fields__}


def _get_route_depths(related: Related) -> dict[str, int]:
    paths, depths = {0: ""}, {}
    for number, route in related.neighbourhoods.routes.items():
        link = route.link
        paths[number] = f"{paths[route.parent]}/{link.source_column}={link.table}.{link.column}"
        depths[paths[number]] = route.depth
    return depths
