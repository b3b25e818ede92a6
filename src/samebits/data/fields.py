"""The text, span, category and list column types: all of a row's fields become one sequence."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from samebits.config.layout import locate
from samebits.config.schema import ID_TYPES, FieldParams, ModelParams
from samebits.config.tables import span_column
from samebits.data.examples import Examples
from samebits.data.features import open_features
from samebits.data.files import read_json, write_json
from samebits.data.markers import FEWEST_TOKENS, Markers, types_in, wording
from samebits.data.pretrained import fetch, first_position
from samebits.data.sequence import Template, share_out
from samebits.data.tokenizer import OWN, Words
from samebits.data.vocabulary import UNKNOWN, Vocabulary
from samebits.errors import UserError

log = logging.getLogger(__name__)

VOCABULARIES = "vocabularies.json"
VECTORS = "vectors-{}.npy"  # by the field's number

Tally = Counter[tuple[str, str]]  # by what is counted, and the column; "" for any


class Fields:
    encoder: ClassVar[str] = "text"

    def __init__(
        self,
        names: list[str],
        max_length: int,
        words: Words,
        budgets: dict[str, int],
        vocabularies: dict[str, Vocabulary],
        markers: Markers | None,
    ) -> None:
        self.names, self.max_length, self.words = names, max_length, words
        self.budgets, self.vocabularies, self.markers = budgets, vocabularies, markers
        own: dict[str, Vocabulary | Markers] = {markers.column: markers} if markers else {}
        self.coders = [(own | vocabularies).get(name, words) for name in names]
        self.vectors: dict[int, np.ndarray] = {}  # that tables start from, by the field's number
        self.template = Template.of(words.tokenizer, len(names))
        self.room = max_length - self.template.size
        if self.room < len(names):
            raise UserError(
                f"{max_length} tokens leave no room for {len(names)} column(s) and their "
                "separators. Raise model.max_length, or list fewer data.columns."
            )
        self.fewest = [FEWEST_TOKENS * (coder is markers) for coder in self.coders]
        share = self.room // len(names)
        if markers and min(budgets.get(markers.column, share), share) < FEWEST_TOKENS:
            raise UserError(
                f"The column {markers.column!r} needs {FEWEST_TOKENS} tokens for its markers and "
                "entities. Raise model.max_length, or its own in data.fields."
            )

    @classmethod
    def fit(
        cls,
        types: dict[str, str],
        blocks: Callable[[], Iterable[pd.DataFrame]],
        settings: dict[str, FieldParams],
        model: ModelParams,
        style: str = "plain",
    ) -> Self:
        """`blocks` goes through the training rows each time that it is called. `style` is that
        of a span column's markers."""
        marked = span_column(types)

        def cells(*names: str) -> Iterable[list[str]]:
            # A task's own table need not have every column.
            found = ((name, block[name]) for block in blocks() for name in names if name in block)
            return ((x.map(wording) if name == marked else x).tolist() for name, x in found)

        vocabularies, vectors = {}, {}
        for number, (name, kind) in enumerate(types.items()):
            if kind in ID_TYPES:
                own = settings.get(name, FieldParams())
                vocabularies[name], start = _vocabulary(kind, own, cells(name))
                if start is not None:
                    vectors[number] = start
        max_length = model.max_length
        if model.name is None:
            texts = [name for name in types if name not in vocabularies]
            words = Words.train(cells(*texts), model.scratch.vocabulary)
        else:
            config = (source := fetch(model)).config()
            words = Words.open(source.folder)
            if len(types) > 1:
                words = words.with_separator()
            if (positions := config.get("max_position_embeddings") or 0) > 0:
                max_length = min(max_length, positions - first_position(config))
        budgets = {name: own.max_length for name, own in settings.items() if own.max_length}
        markers = None
        if marked:
            seen = {t for b in blocks() if marked in b for c in b[marked] for t in types_in(c)}
            markers = Markers(words, marked, style, sorted(seen))
        fields = cls(list(types), max_length, words, budgets, vocabularies, markers)
        fields.vectors = vectors
        return fields

    @property
    def is_plain(self) -> bool:
        """Whether the tokenizer and the model's own two segments are all that it takes."""
        return len(self.names) <= 2 and not (self.vocabularies or self.markers)

    def encode(self, cells: pd.DataFrame, tally: Tally) -> Examples:
        """A column that `cells` lacks is blank. What is cut or unknown is counted in `tally`."""
        texts = (cells[x].tolist() if x in cells else [""] * len(cells) for x in self.names)
        fields = [coder.encode(own) for own, coder in zip(texts, self.coders, strict=True)]
        whole = np.stack([field.lengths for field in fields], axis=1)  # (rows, fields)
        budgets = [self.budgets.get(name, self.room) for name in self.names]
        kept = share_out(np.minimum(whole, budgets), self.room)
        tally["rows", ""] += len(cells)
        tally["cut", ""] += int((kept < whole).any(axis=1).sum())
        for number, (name, field) in enumerate(zip(self.names, fields, strict=True)):
            tally["cut", name] += int((kept < whole)[:, number].sum())
            if name in self.vocabularies:
                tally["unknown", name] += int((field.elements["tokens"] == UNKNOWN).sum())
        return self.template.fill(self.cut(fields, kept))

    def cut(self, fields: list[Examples], lengths: np.ndarray) -> list[Examples]:
        """`lengths` has a last axis of fields."""
        parts = zip(fields, lengths.T, self.coders, strict=True)
        return [coder.cut(field, most) for field, most, coder in parts]

    def report(self, tally: Tally) -> dict[str, dict[str, int]]:
        """Log what `encode` has counted, and return it by column."""
        found = {
            what: {name: tally[what, name] for name in self.names if tally[what, name]}
            for what in ("cut", "unknown")
        }
        cut, unknown = (", ".join(f"{n:,} in {c!r}" for c, n in x.items()) for x in found.values())
        if cut:
            log.info(
                f"{tally['cut', '']:,} of {tally['rows', '']:,} rows are cut to {self.max_length} "
                f"tokens{' or to their budgets' * bool(self.budgets)}: {cut}."
            )
        if unknown:
            log.info(f"Values that the model does not know share one vector: {unknown}.")
        return found

    def save(self, folder: Path, with_vectors: bool = False) -> dict[str, Any]:
        """Write files into `folder`, and return the rest of the state. A trained model holds the
        vectors in its weights."""
        self.words.save(folder)
        if self.vocabularies:
            write_json(folder / VOCABULARIES, {n: asdict(v) for n, v in self.vocabularies.items()})
        for number, vectors in self.vectors.items() if with_vectors else ():
            np.save(folder / VECTORS.format(number), vectors)
        state = {"names": self.names, "max_length": self.max_length, "budgets": self.budgets}
        markers = self.markers.state() if self.markers else None
        return state | {"vocabularies": list(self.vocabularies), "markers": markers}

    @classmethod
    def load(cls, folder: Path, state: dict[str, Any]) -> Self:
        if not (folder / OWN).is_file():
            raise UserError(f"{folder} has lost its {OWN}. Restore it.")
        saved = read_json(folder / VOCABULARIES) if state.get("vocabularies") else {}
        vocabularies = {name: Vocabulary(**own) for name, own in saved.items()}
        names, budgets = state["names"], state.get("budgets", {})
        words = Words.open(folder)
        markers = Markers(words, **state["markers"]) if state.get("markers") else None
        fields = cls(names, state["max_length"], words, budgets, vocabularies, markers)
        paths = {number: folder / VECTORS.format(number) for number in range(len(names))}
        fields.vectors = {n: np.load(path, "r") for n, path in paths.items() if path.is_file()}
        return fields


def _vocabulary(
    kind: str, settings: FieldParams, blocks: Iterable[list[str]]
) -> tuple[Vocabulary, np.ndarray | None]:
    """Exported ids come first, so that those which no training row has keep their vectors."""
    ids, vectors = open_features(locate(settings.vectors)) if settings.vectors else ([], None)
    width = None if vectors is None else vectors.shape[1]
    blank = Vocabulary(kind, settings.separator, [], width, settings.frozen)
    seen = {item for block in blocks for row in blank.items(block) for item in row}
    if ids and seen.isdisjoint(ids):
        raise UserError(
            f"None of the ids in {settings.vectors} (such as {ids[0]!r}) occurs in the training "
            f"rows (which have {min(seen, default='')!r}). Check the column and its separator."
        )
    return replace(blank, values=ids + sorted(() if settings.frozen else seen - {*ids})), vectors
