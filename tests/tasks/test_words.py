import pandas as pd
import pytest

from samebits.config.schema import TaskParams
from samebits.data.words.alignment import edits_between
from samebits.data.words.marks import Mark, as_cell
from samebits.tasks.correct import Correct
from samebits.tasks.scoring import score
from samebits.tasks.tag import Tag

CORRECT = Correct.fit("fixed", TaskParams("correct", "clean"), pd.Series())


def edits(noisy, others, confidence=1.0):
    found = (edits_between(*pair, {"cat", "set"}) for pair in zip(noisy, others, strict=True))
    return [[edit._replace(confidence=confidence) for edit in row] for row in found]


def test_the_scores_of_corrections():
    noisy = ["teh cat set down.", "a dgo ran off", "all is well", "it is good"]
    clean = ["the cat sat down.", "a dog ran off", "all is well", "it is good"]
    said = ["The cat set down.", "a ago ran off", "all as well", "it is good"]
    cells = pd.Series([*map(as_cell, edits(noisy, clean))])
    scores = score(CORRECT, cells, CORRECT.frame(noisy, edits(noisy, said)))
    # Worked out by hand: 3 errors and 3 edits, of which 2 are in place and 1 is right; 14 words.
    expected = {"f1": 1 / 3, "detection_f1": 2 / 3, "recall_non_word": 1 / 2, "broken": 1 / 11}
    expected |= {"recall_real_word": 0, "word_accuracy": 11 / 14, "sentence_accuracy": 1 / 4}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert scores["f1_joined"] is None


def test_a_span_needs_its_place_and_its_label():
    task, ann, rome = Tag("names", "spans", ["LOC", "PER"]), (0, 3), (7, 11)
    truth = pd.Series([as_cell([Mark(*ann, "PER", ""), Mark(*rome, "LOC", "")])])
    said = [Mark(*ann, "PER", ""), Mark(4, 6, "LOC", ""), Mark(*rome, "PER", "")]
    scores = score(task, truth, task.frame([], [said]))
    expected = {"precision": 1 / 3, "recall": 1 / 2, "f1_PER": 2 / 3, "f1_LOC": 0}
    expected |= {"macro_f1": 1 / 3, "detection_recall": 1}
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_the_threshold_keeps_correct_words_whole():
    noisy = ["teh cat"] * 9 + ["a cat"]
    sure, unsure = edits(noisy[:5], ["the cat"] * 5, 0.9), edits(noisy[5:], ["the cat"] * 5, 0.6)
    cells = pd.Series([*map(as_cell, edits(noisy, ["the cat"] * 9 + ["a cat"]))])
    assert 0.6 < CORRECT.tuned(cells, CORRECT.frame(noisy, sure + unsure)).threshold <= 0.9
    harmless = CORRECT.frame(noisy[:9], sure + unsure[:4])
    assert CORRECT.tuned(cells[:9], harmless).threshold <= 0.6


def test_most_models_must_agree_on_an_edit():
    noisy = ["teh  dgo ran"]
    votes = [
        CORRECT.frame(noisy, edits(noisy, [x])) for x in ("the dog ran", "the ago ran", *noisy)
    ]
    assert CORRECT.vote(votes)["fixed"].tolist() == ["the  dgo ran"]
