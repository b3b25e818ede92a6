"""Derive the sample of English misspellings and words.

The folder is codespell_lib/data of the package codespell. The word lists and their copyright file
are those of Debian's wamerican and wbritish.

./run python scripts/english_sample.py FOLDER /usr/share/doc/wamerican/copyright \\
    /usr/share/dict/american-english /usr/share/dict/british-english
"""

import re
import sys
from pathlib import Path

import pandas as pd

from samebits.data.words.dictionary import english_counts
from samebits.samples import SAMPLES

WORD = re.compile(r"[a-z]+('[a-z]+)?( [a-z]+)?")
NOTICE = """\
misspellings.csv holds the entries of codespell's dictionary.txt and dictionary_rare.txt that are
plain words. They were collected by codespell's contributors, who began from a list by Wikipedia's
editors. The file is under the Creative Commons Attribution-ShareAlike 3.0 licence:
https://creativecommons.org/licenses/by-sa/3.0/

words.txt holds the words of SCOWL's American and British lists that the built-in English
dictionary lacks, in lower case. This is SCOWL's notice:

"""


def misspellings(folder: Path) -> pd.DataFrame:
    pairs = set()
    for name in ("dictionary.txt", "dictionary_rare.txt"):
        for line in (folder / name).read_text(encoding="utf-8").splitlines():
            wrong, _, rights = line.partition("->")
            # After the last comma stands a remark, or nothing.
            pairs |= {(wrong, right.strip()) for right in rights.split(",")[:-1] or [rights]}
    plain = (pair for pair in pairs if all(map(WORD.fullmatch, pair)) and pair[0] != pair[1])
    return pd.DataFrame(sorted(plain), columns=["wrong", "right"])


def main(folder: Path, copyright: Path, *lists: Path) -> None:
    (home := SAMPLES / "english").mkdir(exist_ok=True)
    misspellings(folder).to_csv(home / "misspellings.csv", index=False, lineterminator="\n")
    listed = {word for path in lists for word in path.read_text(encoding="utf-8").lower().split()}
    words = sorted(w for w in listed - english_counts()[0].keys() if w.isalpha() and len(w) > 3)
    (home / "words.txt").write_bytes("\n".join([*words, ""]).encode())
    (home / "NOTICE").write_bytes(NOTICE.encode() + copyright.read_bytes())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
