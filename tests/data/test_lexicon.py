import pandas as pd

from samebits.data.words.dictionary import Dictionary
from samebits.data.words.lexicon import Lexicon, count_excluding, counted
from samebits.data.words.marks import Mark

DICTIONARY = Dictionary({"the": 100, "hums": 10}, {}, {})
TEXTS = ["the zorblax hums", "a zorblax hums", "the zorblax sleeps", "the password is xyzzy xyzzy"]


def test_lexicon_stores_nothing_of_a_single_text(tmp_path):
    typo = Mark(16, 21, "non_word", "xyzyz", "xyzzy")
    rows = [(text, []) for text in TEXTS * 2] + [("the password is xyzyz xyzzy", [typo])] * 2
    Lexicon.fit(DICTIONARY, rows).save(tmp_path)
    stored = pd.read_parquet(tmp_path / "lexicon/own.parquet")
    assert dict(stored.to_numpy()) == {
        "hums": 2,
        "the": 3,
        "the zorblax": 2,
        "zorblax": 3,
        "zorblax hums": 2,
    }
    assert "xyz" not in (tmp_path / "lexicon/slips.json").read_text()


def test_count_excluding_equals_a_lexicon_without_the_row():
    counts = Lexicon.fit(DICTIONARY, [(text, []) for text in TEXTS]).own
    for text in TEXTS:
        expected = Lexicon.fit(DICTIONARY, [(other, []) for other in TEXTS if other != text]).own
        entries = counted(text, [])
        for key in {*entries, *counts}:
            assert count_excluding(counts, entries, key) == expected.get(key, 0)
