from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from samebits.config.schema import FileParams, SpellingParams
from samebits.data.words.alignment import edits_between
from samebits.data.words.dictionary import Dictionary
from samebits.data.words.lexicon import Lexicon, counted
from samebits.data.words.marks import edited, undoing
from samebits.data.words.noise import Noise
from samebits.data.words.options import Options
from samebits.data.words.passages import as_examples, cuts, passage, plain, texts_of
from samebits.data.words.protection import free_words
from samebits.data.words.rivals import MOST, WEIGHED
from samebits.data.words.tags import as_sentence, read_tags
from samebits.errors import Malformed
from samebits.samples import SAMPLES

seeded = settings(max_examples=150, deadline=None, derandomize=True)
PHRASES = (SAMPLES / "wordnet_phrases/phrases.txt").read_text().splitlines()[:600]


@pytest.fixture(scope="module")
def english():
    files = SpellingParams(misspellings=[str(SAMPLES / "english/misspellings.csv")])
    return Dictionary.read(files, FileParams())


@pytest.fixture(scope="module")
def options(english):
    return Options(
        Lexicon.fit(english, [(f"{x} zorblax hums", []) for x in ("the", "a")]), lambda word: [0]
    )


@seeded
@given(st.text("ab. \n'é한中_1\U0001f600"), st.integers(1, 9))
def test_passages_keep_every_word_whole(text, most):
    parts = [text[a:b] for a, b in pairwise([0, *cuts(text, most), len(text)])]
    assert texts_of(as_examples(parts)) == parts
    assert [word for part in parts for word in passage(part).words] == passage(text).words
    assert all(len(passage(part).words) <= most and not cuts(part, most) for part in parts)


@pytest.mark.parametrize(
    ("noisy", "expected"),
    [
        ("The cat  sat Together.", []),
        ("teh cat sat together.", [("teh", "the", "non_word")]),
        ("the cat set together.", [("set", "sat", "real_word")]),
        ("the cat sat to gether.", [("to gether", "together", "split")]),
        ("thecat szt together.", [("thecat", "the cat", "joined"), ("szt", "sat", "non_word")]),
        ("the the cat sat together.", [("the the", "the", "repeated")]),
        ("the cat cat sat together.", [("cat cat", "cat", "repeated")]),
        ("the sat together!", [("", " cat", "other"), ("!", ".", "other")]),
    ],
)
def test_errors_get_their_kind(noisy, expected):
    edits = edits_between(noisy, "the cat sat together.", {"the", "cat", "sat", "set"})
    assert [(edit.text, edit.replacement, edit.label) for edit in edits] == expected


@seeded
@given(*[st.lists(st.sampled_from(["a", "b", "ab", "the", "teh", "Cat", "."]), max_size=9)] * 2)
def test_edits_lead_from_any_text_to_any_other_and_back(ours, theirs):
    noisy, clean = " ".join(ours), " ".join(theirs)
    edits = edits_between(noisy, clean, set())
    assert plain(mended := edited(noisy, edits)).split() == plain(clean).split()
    assert edited(mended, undoing(edits)) == noisy


def test_noise_is_of_every_kind_and_can_be_undone(english):
    noise, kinds = Noise(english, 0.1), Counter()
    for seed, clean in enumerate(PHRASES):
        noisy, edits = noise(clean, np.random.default_rng(seed))
        assert edited(noisy, edits) == clean
        assert noise(clean, np.random.default_rng(seed))[0] == noisy
        kinds.update(edit.label for edit in edits)
    assert kinds.keys() >= {"non_word", "real_word", "split", "joined", "repeated"}
    assert 0.05 < kinds.total() / sum(len(clean.split()) for clean in PHRASES) < 0.15


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("beacuse", "because"),
        ("fotografy", "photography"),
        ("dont", "don't"),
        ("inthe", "in the"),
        ("to gether", "together"),
        ("the the", "the"),
        ("their", "there"),
        ("zorblaks", "zorblax"),
    ],
)
def test_the_right_word_is_among_the_options(options, written, meant):
    keep, *others = options.of(passage(written))[0]
    assert keep.rival.text == written.split()[0]
    assert (meant, len(written.split())) in [(own.rival.text, own.covers) for own in others]


def test_the_words_of_a_name_are_never_merged(options):
    spans = [max(x.covers for x in own) for own in options.of(passage("Bora Bora Mac Donald I I"))]
    assert spans == [1, 1, 1, 1, 2, 1]


def test_a_training_row_does_not_vouch_for_its_own_words(options):
    own, learnt = passage("zorblax hums"), counted("the zorblax hums", [])
    (unknown,) = options.describe(own, options.of(own, learnt), learnt)[:1, 0]
    (known,) = options.describe(own, options.of(own))[:1, 0]
    assert (known > unknown).any()
    assert "zorblax" not in [x.rival.text for x in options.of(passage("zorblaks"), learnt)[0]]


@pytest.mark.parametrize("word", ["recieve", "mississipi", "aa", "thw", "café", "strenghts"])
def test_the_filter_by_letters_loses_no_near_word(options, word):
    shelf = options.rivals.every
    near = {other for other in shelf.words if OSA.distance(word, other) <= 2}
    found = shelf.near(word, 2)
    assert near >= {*found}
    assert len(found) == min(len(near), WEIGHED * MOST)


def test_only_plain_words_may_be_touched(options):
    text = "see https://exmple.com/teh me@teh.org my_varr --flagg `teh cod` a.txt 3rd iPhone naïve"
    own = passage(f"{text} привет 한국 e\u0301tat #hashtg Teh, THE dog's")
    free = free_words(own, options.lexicon.alphabet)
    assert [w for w, f in zip(own.words, free, strict=True) if f] == ["see", "Teh", "THE", "dog's"]


@pytest.mark.parametrize(
    "cell",
    [
        "B-PER I-PER O B-LOC",
        '["B-PER", "E-PER", "O", "S-LOC"]',
        "PER PER O LOC",
        "[(0, 8, 'PER'), (11, 15, 'LOC')]",
        '[{"start": 11, "end": 15, "labels": ["LOC"]}, {"start": 0, "end": 7, "type": "PER"}]',
    ],
)
def test_every_form_of_tags_reads_alike(cell):
    marks = read_tags(cell, as_sentence("['Ann', 'Lee', 'in', 'Rome']"))
    assert [mark[:4] for mark in marks] == [(0, 7, "PER", "Ann Lee"), (11, 15, "LOC", "Rome")]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("O O", "2 tags for 4 words"),
        ("[1, 2, 0, 3]", "numbers"),
        ("[[0, 99, 'PER']]", "no part"),
        ("[[0, 3]]", "needs a start"),
        ('[{"start": 0, "end": 2, "label": "PER", "text": "Ann"}]', "not 'Ann'"),
        ('[{"start": 0', "not a valid list"),
    ],
)
def test_unsound_tags_are_refused(cell, cause):
    with pytest.raises(Malformed, match=cause):
        read_tags(cell, "Ann Lee in Rome")
