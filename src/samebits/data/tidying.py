"""What is done to a table's cells before a model sees them, in training and ever after."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

import pandas as pd

from samebits.config.extensions import ADDED, CLEANING, COLUMN_TYPE
from samebits.config.schema import LATITUDE, LONGITUDE, NUMBER, SPAN, DataParams, SpanParams
from samebits.config.sections import validate_section
from samebits.data.cells import as_text, respell, transform_columns
from samebits.data.normalization import NORMALIZERS
from samebits.data.spans import SpanReader
from samebits.errors import UserError


@dataclass(frozen=True)
class Tidying:
    """Its fields are saved with a model. Steps and types are names from the user's own module."""

    header: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    replace: dict[str, dict[str, str]] = field(default_factory=dict)
    steps: list[str] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)  # by column
    spans: dict[str, Any] = field(default_factory=dict)  # a span column's name, and its settings
    numbers: list[str] = field(default_factory=list)  # the columns that hold them
    normalized_types: dict[str, str] = field(default_factory=dict)  # text, category or list
    # Those of the number columns. They are filled in as the training file is read.
    units: dict[str, str] = field(default_factory=dict)
    sentence_column: str | None = None

    @classmethod
    def of(cls, data: DataParams, columns: dict[str, str]) -> Self:
        steps = [
            name for name, step in ADDED[CLEANING].items() if not step.options["training_only"]
        ]
        types = {name: kind for name, kind in columns.items() if kind in ADDED[COLUMN_TYPE]}
        spans = {name: asdict(data.spans) for name, kind in columns.items() if kind == SPAN}
        normalized_types = {name: kind for name, kind in columns.items() if kind in NORMALIZERS}
        return cls(
            *(data.header, data.missing, data.replace, steps, types, spans, numeric(columns)),
            normalized_types=normalized_types,
            sentence_column=data.sentence_column,
        )

    @cached_property
    def span_readers(self) -> list[SpanReader]:
        settings = self.spans.items()
        return [SpanReader(name, validate_section(x, SpanParams, "spans")) for name, x in settings]

    @property
    def entity_columns(self) -> list[str]:
        return [name for reader in self.span_readers for name in reader.entity_columns]

    def mark(self, table: pd.DataFrame, source: object, optional: bool = False) -> pd.DataFrame:
        """Bring the entities of a tidied table into its span column."""
        for reader in self.span_readers:
            if reader.column in table.columns:
                table = table.assign(**{reader.column: reader.read(table, source, optional)})
        return table

    @property
    def needs_whole_table(self) -> bool:
        """A user's function may look across rows."""
        return bool(self.steps or self.types)

    def in_parts(
        self, blocks: Iterable[pd.DataFrame], training: bool = False
    ) -> Iterator[pd.DataFrame]:
        whole = self.needs_whole_table or (training and ADDED[CLEANING])
        return (self.apply(part, training) for part in ([pd.concat(blocks)] if whole else blocks))

    def apply(self, table: pd.DataFrame, training: bool = False) -> pd.DataFrame:
        """`table` holds text, and has a unique index, which the rows that are left keep."""
        attrs, table = table.attrs, respell(table, [*self.replace, *self.types])
        if self.missing:
            table = table.apply(lambda cells: cells.mask(cells.str.strip().isin(self.missing), ""))
        for name in filter(table.columns.__contains__, self.replace):
            table = table.assign(**{name: table[name].replace(self.replace[name])})
        for name in ADDED[CLEANING] if training else self.steps:
            table = _clean(table, name)
        for name in filter(table.columns.__contains__, self.types):
            spelt = ADDED[COLUMN_TYPE][self.types[name]].value(table[name].copy())
            if not isinstance(spelt, pd.Series) or not spelt.index.equals(table.index):
                raise UserError(f"The column type {self.types[name]} must return the same rows.")
            table = table.assign(**{name: as_text(spelt.to_frame()).iloc[:, 0]})
        normalizers = {name: NORMALIZERS[kind] for name, kind in self.normalized_types.items()}
        table = transform_columns(table, normalizers)
        table.attrs = attrs
        return table


def numeric(columns: dict[str, str]) -> list[str]:
    return [name for name, kind in columns.items() if kind in (NUMBER, LATITUDE, LONGITUDE)]


def _clean(table: pd.DataFrame, name: str) -> pd.DataFrame:
    step = ADDED[CLEANING][name]
    cleaned = step.value(table.copy())
    if not isinstance(cleaned, pd.DataFrame):
        raise UserError(f"The cleaning step {name} must return a table.")
    if step.options["training_only"]:
        if not (cleaned.index.is_unique and cleaned.index.isin(table.index).all()):
            raise UserError(f"The cleaning step {name} may drop rows, but not add any.")
    elif not cleaned.index.equals(table.index):
        raise UserError(
            f"The cleaning step {name} drops or moves rows, but every row needs its prediction. "
            "Mark it `@samebits.cleaning(training_only=True)`."
        )
    return as_text(cleaned)
