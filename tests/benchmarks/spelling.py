"""Score corrections as the spelling subset of JFLEG is scored, and run SymSpell."""

import re
from difflib import SequenceMatcher
from importlib.resources import files

import numpy as np
import pandas as pd
from symspellpy import SymSpell, Verbosity

WORD = re.compile(r"[\w']+")
WORDS_PER_ERROR = 16


def edits(noisy, other):
    """Word by word, where both sides of a run are equally long."""
    ours, theirs, found = WORD.findall(noisy.lower()), WORD.findall(other.lower()), set()
    for tag, a, b, c, d in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        if tag != "equal" and b - a == d - c:
            found |= {(a + n, theirs[c + n]) for n in range(b - a)}
        elif tag != "equal":
            found.add((a, " ".join(theirs[c:d])))
    return found


def correction_scores(pairs, outputs):
    """Precision, recall and F1."""
    rows = zip(pairs["noisy"], pairs["clean"], outputs, strict=True)
    sets = [(edits(noisy, clean), edits(noisy, output)) for noisy, clean, output in rows]
    hits, actual, claimed = np.sum([(len(a & b), len(a), len(b)) for a, b in sets], axis=0)
    return hits / claimed, hits / actual, 2 * hits / (actual + claimed)


def count_words(texts):
    return sum(len(WORD.findall(text)) for text in texts)


def changed_share(texts, outputs):
    return sum(map(len, map(edits, texts, outputs, strict=True))) / count_words(texts)


def symspell():
    """Return a function that corrects a text's unknown words, with SymSpell's own dictionary."""
    speller = SymSpell()
    speller.load_dictionary(str(files("symspellpy") / "frequency_dictionary_en_82_765.txt"), 0, 1)

    def best(match):
        if not match[0].isalpha():
            return match[0]
        return speller.lookup(match[0].lower(), Verbosity.TOP, include_unknown=True)[0].term

    return lambda text: WORD.sub(best, text)


def with_real_errors(sentences, misspellings):
    """Put each of TOEFL-Spell's misspellings into a sentence that has its word, if one does. Clean
    sentences are added, to thin the errors out."""
    rng, homes, rows = np.random.default_rng(0), {}, []
    for sentence in sentences:
        for word in set(sentence.split()):
            homes.setdefault(word, []).append(sentence)
    for wrong, right in zip(misspellings["Misspelling"], misspellings["Correction"], strict=True):
        if right in homes:
            words = (clean := homes[right][rng.integers(len(homes[right]))]).split()
            words[words.index(right)] = wrong
            rows.append((" ".join(words), clean))
    words = WORDS_PER_ERROR * len(rows) - count_words(clean for _, clean in rows)
    spare = rng.permutation(sentences)[: max(words, 0) * len(sentences) // count_words(sentences)]
    return pd.DataFrame(rows + [(own, own) for own in spare], columns=["noisy", "clean"])
