"""Derive the three WordNet samples from WordNet 3.0 (Debian's package wordnet-base).

./run python scripts/wordnet_sample.py /usr/share/wordnet/data.noun
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from samebits.data.draws import lots
from samebits.samples import SAMPLES

NOUNS, PAIRS = 8000, 3000
FIRST_CLASS = 3  # The lexicographer files of nouns are numbered from 3.
CLASSES = (
    "tops act animal artifact attribute body cognition communication event feeling food group "
    "location motive object person phenomenon plant possession process quantity relation shape "
    "state substance time"
)
POINTERS = {
    "@": "kind_of",
    "@i": "instance_of",
    "#m": "member_of",
    "#p": "part_of",
    "#s": "substance_of",
    "%m": "has_member",
    "%p": "has_part",
    "%s": "made_of",
    ";c": "topic",
    ";r": "region",
}
MOST_OF_A_RELATION = 600
FEWEST_WORDS = 6  # of a phrase
PHRASES_PREFACE = """\
phrases.txt holds the longer example phrases of WordNet 3.0, in random order. They were written or
chosen by WordNet's lexicographers at Princeton University.

"""
NOUNS_PREFACE = """\
nouns.csv holds 8,000 noun senses drawn at random from WordNet 3.0. The lemmas, definitions and
classes (lexicographer files) are the work of WordNet's lexicographers at Princeton University.

"""
PAIRS_PREFACE = """\
pairs.csv holds 3,000 pairs of nouns from WordNet 3.0: a word, and another that its definition
mentions. The definitions, classes (lexicographer files) and pointers are the work of WordNet's
lexicographers at Princeton University. A script matched the mentions, and gave no_relation to a
noun of one sense that no pointer leads to.

"""


@dataclass(frozen=True)
class Sense:
    lemmas: list[str]
    definition: str
    category: str
    pointers: dict[str, str]  # by the offset that they lead to


def sense(line: str) -> Sense:
    head, gloss = line.split(" | ", 1)
    _, number, _, count, *rest = head.split()
    words, links = rest[: 2 * int(count, 16) : 2], rest[2 * int(count, 16) + 1 :]
    triples = zip(links[::4], links[1::4], links[2::4], strict=True)
    return Sense(
        [word.replace("_", " ") for word in words],
        gloss.split('; "')[0].strip(),
        CLASSES.split()[int(number) - FIRST_CLASS],
        {offset: symbol for symbol, offset, part_of_speech in triples if part_of_speech == "n"},
    )


def drawn[T](items: dict[str, T]) -> list[T]:
    values = list(items.values())
    return [values[place] for place in np.argsort(lots(0, "sample", items))]


def nouns(senses: dict[str, Sense]) -> pd.DataFrame:
    """Offsets, lexical ids and pointers would give the class away, so none is kept."""
    rows = [(", ".join(x.lemmas), x.definition, x.category) for x in drawn(senses)[:NOUNS]]
    return pd.DataFrame(rows, columns=["lemmas", "definition", "category"])


def mentions(own: Sense, senses: dict[str, Sense], plain: dict[str, str]) -> Iterator[list[object]]:
    """A definition that mentions a linked word also gives one that is not linked, if it can."""
    word = own.lemmas[0]
    text, taken = f"{word}: {own.definition}", set[int]()

    def find(other: Sense, relation: str) -> Iterator[list[object]]:
        choices = "|".join(map(re.escape, sorted(other.lemmas, key=len, reverse=True)))
        found = re.compile(rf"\b({choices})s?\b").search(text, len(word) + 1)
        if found and taken.isdisjoint(range(*found.span())):
            taken.update(range(*found.span()))
            subject = [word, 0, len(word), own.category]
            yield [text, *subject, found[0], *found.span(), other.category, relation]

    for offset, symbol in own.pointers.items():
        yield from find(senses[offset], POINTERS[symbol]) if symbol in POINTERS else ()
    unlinked = (plain.get(name) for name in re.findall(r"\w{4,}", own.definition) if taken)
    for offset in [x for x in unlinked if x and x not in own.pointers and senses[x] != own][:1]:
        yield from find(senses[offset], "no_relation")


def pairs(senses: dict[str, Sense]) -> pd.DataFrame:
    names = pd.Series({key: own.lemmas for key, own in senses.items()}).explode()
    plain = {name: str(offset) for offset, name in names.drop_duplicates(keep=False).items()}
    ends = ("", "_start", "_end", "_type")
    columns = ["text", *(f"{x}{end}" for x in ("subject", "object") for end in ends), "relation"]
    rows = [row for own in drawn(senses) for row in mentions(own, senses, plain)]
    return pd.DataFrame(rows, columns=columns).groupby("relation").head(MOST_OF_A_RELATION)[:PAIRS]


def phrases(folder: Path) -> list[str]:
    """The longer examples in the glosses of all four parts of speech."""
    glosses = "".join(path.read_text(encoding="utf-8") for path in sorted(folder.glob("data.*")))
    quoted = re.findall(r'(?<=[;:|] )"([^";\n]+)"', glosses)
    found = sorted({text.strip() for text in quoted if len(text.split()) >= FEWEST_WORDS})
    return [found[place] for place in lots(0, "phrases", found).argsort()]


def main(source: Path) -> None:
    lines = source.read_text(encoding="utf-8").splitlines()
    licence = [line.strip().partition(" ")[2] for line in lines if line.startswith(" ")]
    senses = {line.split()[0]: sense(line) for line in lines if not line.startswith(" ")}
    for name, letter, table, preface in (
        ("wordnet/nouns.csv", "n", nouns(senses), NOUNS_PREFACE),
        ("wordnet_relations/pairs.csv", "p", pairs(senses), PAIRS_PREFACE),
    ):
        (path := SAMPLES / name).parent.mkdir(exist_ok=True)
        table.insert(0, "id", [f"{letter}{number + 1:04d}" for number in range(len(table))])
        table.to_csv(path, index=False, lineterminator="\n")
        path.with_name("NOTICE").write_bytes((preface + "\n".join(licence) + "\n").encode())
    (path := SAMPLES / "wordnet_phrases/phrases.txt").parent.mkdir(exist_ok=True)
    path.write_bytes("\n".join([*phrases(source.parent), ""]).encode())
    path.with_name("NOTICE").write_bytes((PHRASES_PREFACE + "\n".join(licence) + "\n").encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
