"""Lay a row's fields out as one sequence, between the tokenizer's special tokens.

Each element has its token, the model's own segment, and the number of its field.
Shapes: N rows, F fields.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from tokenizers import Tokenizer

from samebits.data.examples import Examples, ranges

SPECIAL = -1  # the field of a token that stands between fields


@dataclass(frozen=True)
class Template:
    """The special tokens around each field, and the segment of each part."""

    specials: list[list[int]]  # before each field, then after the last
    special_segments: list[list[int]]
    field_segments: list[int]

    @classmethod
    def of(cls, tokenizer: Tokenizer, fields: int) -> Self:
        """Read it off the tokenizer's own output. Later fields are marked like the second."""
        sample = tokenizer.encode("a", "a" if fields > 1 else None)
        specials: list[list[int]] = [[]]
        segments: list[list[int]] = [[]]
        field_segments: list[int] = []
        # A tokenizer may cut "a" in several tokens, but cuts it alike each time.
        size = len(tokenizer.encode("a", add_special_tokens=False).ids)
        seen = 0
        for token, segment, special in zip(
            sample.ids, sample.type_ids, sample.special_tokens_mask, strict=True
        ):
            if special:
                specials[-1].append(token)
                segments[-1].append(segment)
            elif (seen := seen + 1) % size == 0:
                field_segments.append(segment)
                specials.append([])
                segments.append([])
        more = max(fields - 2, 0)
        return cls(
            specials[:-1] + specials[1:2] * more + specials[-1:],
            segments[:-1] + [field_segments[-1:] * len(segments[1])] * more + segments[-1:],
            field_segments + field_segments[-1:] * more,
        )

    @property
    def size(self) -> int:
        return sum(map(len, self.specials))

    def fill(self, fields: list[Examples]) -> Examples:
        # Without special tokens, a blank row would have nothing to make a vector from.
        lengths = np.maximum(self.size + np.sum([field.lengths for field in fields], axis=0), 1)
        types = {"tokens": np.int32, "segments": np.int8}
        elements = {name: np.zeros(lengths.sum(), kind) for name, kind in types.items()}
        elements["fields"] = np.full(lengths.sum(), SPECIAL, np.int16)
        ends = lengths.cumsum() - lengths  # of what is written so far
        for sizes, part in self._parts(fields):
            places = ranges(ends, sizes)
            for name, values in part.items():
                if name not in elements:  # One field has it, and elsewhere it is 0.
                    elements[name] = np.zeros(lengths.sum(), values.dtype)
                elements[name][places] = values
            ends += sizes
        return Examples(lengths, elements)

    def _parts(self, fields: list[Examples]) -> Iterator[tuple[np.ndarray, dict[str, Any]]]:
        once = np.ones(len(fields[0]), np.int64)
        for number, specials in enumerate(self.specials):
            for token, segment in zip(specials, self.special_segments[number], strict=True):
                yield once, {"tokens": token, "segments": segment}
            for field in fields[number : number + 1]:
                place = {"segments": self.field_segments[number], "fields": number}
                yield field.lengths, field.elements | place


def field_of(examples: Examples, number: int) -> Examples:
    """Take one field back out of the sequences."""
    return examples.where(examples.elements["fields"] == number)


def share_out(lengths: np.ndarray, room: int | np.ndarray) -> np.ndarray:
    """Cut (N, F) lengths, the longest first, until each row's fit in `room`."""
    rows, fields = lengths.shape
    cut, left, every = lengths.copy(), np.full(rows, room), np.arange(rows)
    for done, field in enumerate(lengths.argsort(axis=1, kind="stable").T):
        cut[every, field] = np.minimum(lengths[every, field], left // (fields - done))
        left -= cut[every, field]
    return cut
