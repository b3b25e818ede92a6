"""Turn a span column into tokens, with markers around its entities that cutting never loses.

A marker is a sign that the tokenizer knows. What tells it from the same sign in the text is its
role, which each token has, and the encoder learns a vector for.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from samebits.data.examples import Examples, ranks_within
from samebits.data.spans import Marked
from samebits.data.tokenizer import Words
from samebits.errors import UserError

# The bits of a role. The pairs are for the subject and the object.
OPENS, CLOSES, INSIDE, TYPE_NAME = (1, 2), (4, 8), (16, 32), 64
MARKER = sum(OPENS + CLOSES)
ROLES = 2 * TYPE_NAME
SIGNS, TYPE_SIGNS = "@#", "*^"
FEWEST_TOKENS = 6  # four markers, and the first token of each entity
NO_TYPE = 0  # Known types are numbered from 1.


def wording(cell: str) -> str:
    """All that a new tokenizer is to learn from a cell."""
    marked = Marked.of(cell)
    return " ".join([marked.text, *(_spelt(span.type) for span in marked.spans)])


def types_in(cell: str) -> list[str]:
    return [span.type for span in Marked.of(cell).spans if span.type]


def opening_places(examples: Examples) -> list[np.ndarray]:
    """Where each example's subject opens, and its object. One with no entities, from a table that
    has no span column, gives its first token."""
    found = [examples.starts.copy() for _ in OPENS]
    for places, role in zip(found, OPENS, strict=True):
        own = np.flatnonzero(examples.elements["roles"] == role)
        places[examples.owners()[own]] = own
    return found


def type_pairs(examples: Examples) -> list[tuple[int, int]]:
    """The numbers of each example's subject's and object's types."""
    if "types" not in examples.elements:
        return [(NO_TYPE, NO_TYPE)] * len(examples)
    subjects, objects = (examples.elements["types"][x].tolist() for x in opening_places(examples))
    return list(zip(subjects, objects, strict=True))


class Markers:
    def __init__(self, words: Words, column: str, style: str, types: list[str]) -> None:
        self.words, self.column, self.style, self.types = words, column, style, types
        self.numbers = {name: number for number, name in enumerate(types, start=1)}

    def state(self) -> dict[str, Any]:
        return {"column": self.column, "style": self.style, "types": self.types}

    @property
    def mask(self) -> int:
        return self.words.mask

    @cached_property
    def ordinary(self) -> np.ndarray:
        return self.words.ordinary

    def encode(self, cells: list[str]) -> Examples:
        """The pieces between markers are tokenised apart, so no token crosses an entity's edge."""
        rows = [[*self._pieces(Marked.of(cell))] for cell in cells]
        every = [piece for row in rows for piece in row]
        roles = np.array([role for _, role, _ in every], np.int8)
        types = np.array([number for _, _, number in every], np.int32)
        pieces = self.words.encode([text for text, _, _ in every])
        # Some tokenizers give the space before a sign a token of its own.
        pieces = pieces.keep(np.where(roles & MARKER, 1, pieces.lengths), ends=True)
        if (pieces.lengths[roles & MARKER > 0] == 0).any():
            raise UserError(f"The model's tokenizer drops the markers {SIGNS}. Choose another.")
        owners = np.repeat(np.arange(len(rows)), [len(row) for row in rows]).astype(np.int64)
        lengths = np.bincount(owners, pieces.lengths, len(rows)).astype(np.int64)
        marks: dict[str, np.ndarray] = {
            "roles": roles.repeat(pieces.lengths),
            "types": types.repeat(pieces.lengths),
        }
        return Examples(lengths, {**pieces.elements, **marks})

    def _pieces(self, marked: Marked) -> Iterator[tuple[str, int, int]]:
        """Each with its role and its type's number."""
        done = inside = 0
        for place, entity, opens in marked.edges():
            yield _spaced(marked.text[done:place]), inside, NO_TYPE
            kind, role = marked.spans[entity].type, (OPENS if opens else CLOSES)[entity]
            yield _spaced(SIGNS[entity]), role, self.numbers.get(kind, NO_TYPE)
            if opens and kind and self.style == "punctuation":
                sign = TYPE_SIGNS[entity]
                yield _spaced(f"{sign} {_spelt(kind)} {sign}"), TYPE_NAME, NO_TYPE
            done, inside = place, inside ^ INSIDE[entity]
        yield _spaced(marked.text[done:]), 0, NO_TYPE

    def cut(self, field: Examples, lengths: np.ndarray) -> Examples:
        """Keep the markers; then each entity's first token, the names of their types, the rest of
        the entities, and the text that is nearest to a marker."""
        if (field.lengths <= lengths).all():
            return field
        roles, owners = field.elements["roles"], field.owners()
        is_marker, is_entity = roles & MARKER > 0, roles & sum(INSIDE) > 0
        is_first = np.zeros(len(roles), dtype=bool)
        for role in INSIDE:
            places = np.flatnonzero(roles & role)
            is_first[places[np.unique(owners[places], return_index=True)[1]]] = True
        tiers = np.select([is_marker, is_first, roles == TYPE_NAME, is_entity], range(4), 4)

        # Rows are set far apart, so that the nearest marker is always a row's own.
        longest = int(field.lengths.max())
        places = owners * 3 * longest + ranks_within(field.lengths)
        markers = np.concatenate([[-3 * longest], places[is_marker], [places[-1] + 3 * longest]])
        after = markers.searchsorted(places)
        distances = np.minimum(markers[after] - places, places - markers[after - 1])
        ranks = np.empty(len(roles), np.int64)
        ranks[np.lexsort((distances.clip(max=longest), tiers, owners))] = ranks_within(
            field.lengths
        )
        return field.where(ranks < np.broadcast_to(lengths, len(field))[owners])


def _spelt(kind: str) -> str:
    return kind.lower().replace("_", " ")


def _spaced(text: str) -> str:
    """As it would follow a space. Some tokenizers make that space a part of the word."""
    return f" {text.strip()}" if text.strip() else ""
