import os
import sys

import pandas as pd
import pytest
from transformers import AutoTokenizer

from samebits import UserError
from samebits.config.schema import FieldParams, ModelParams
from samebits.data.fields import Fields, Tally
from samebits.data.tokenizer import Words
from samebits.data.vocabulary import UNKNOWN
from tests.tiny import VOCABULARY, WORDS, shell, tickets


def encode(folder, table, max_length=256):
    model = ModelParams(str(folder), max_length=max_length)
    return Fields.fit(dict.fromkeys(table, "text"), list, {}, model).encode(table, Tally())


def spelt(examples):
    return " ".join(list(VOCABULARY)[token] for token in examples.elements["tokens"])


@pytest.mark.parametrize("architecture", ["bert", "roberta"])
@pytest.mark.parametrize("names", [["body"], ["subject", "body"]])
def test_tokens_equal_those_of_transformers(tiny_model, architecture, names):
    table, folder = tickets()[names], tiny_model(architecture)
    fields = (table[name].tolist() for name in names)
    theirs = AutoTokenizer.from_pretrained(folder)(*fields, return_token_type_ids=True)
    ours = encode(folder, table)
    assert ours.lengths.tolist() == list(map(len, theirs["input_ids"]))
    for name, key in (("tokens", "input_ids"), ("segments", "token_type_ids")):
        assert ours.elements[name].tolist() == [value for row in theirs[key] for value in row]


def test_long_fields_are_cut_first_and_none_is_lost(tiny_model):
    table = pd.DataFrame({"a": ["my " * 50], "b": ["help"], "c": [""], "d": ["late " * 50]})
    examples = encode(tiny_model(), table, max_length=10)
    assert spelt(examples) == "[CLS] my my [SEP] help [SEP] [SEP] late late [SEP]"
    assert examples.elements["segments"].tolist() == [0] * 4 + [1] * 6


@pytest.mark.parametrize(("architecture", "most"), [("bert", 200), ("roberta", 198)])
def test_rows_never_outgrow_the_position_table(tiny_model, architecture, most):
    table = pd.DataFrame({"a": ["my " * 500]})
    assert encode(tiny_model(architecture), table).lengths.tolist() == [most]


def test_special_tokens_in_a_cell_are_text(tiny_model):
    assert spelt(encode(tiny_model(), pd.DataFrame({"a": ["my [SEP]"]}))).count("[SEP]") == 1


def test_too_small_a_length_is_named(tiny_model):
    with pytest.raises(UserError, match=r"Raise model\.max_length"):
        encode(tiny_model(), tickets()[["body"]], max_length=2)


def test_a_bare_vocabulary_is_converted(project, tmp_path):
    for name in ("config.json", "model.safetensors"):
        (tmp_path / name).write_bytes((project.model / name).read_bytes())
    with pytest.raises(UserError, match="no vocabulary"):
        encode(tmp_path, tickets()[["body"]])
    (tmp_path / "vocab.txt").write_text("\n".join(VOCABULARY))
    assert spelt(encode(tmp_path, pd.DataFrame({"a": [WORDS[2].upper()]}))) == "[CLS] my [SEP]"


def test_each_field_has_its_own_vocabulary_and_budget(tiny_model, tmp_path):
    types = {"a": "text", "kind": "category", "seen": "list"}
    train = pd.DataFrame({"a": ["my"] * 2, "kind": ["NA", "b, c"], "seen": ["1 2|3", "['x y', 4]"]})
    budgets = {"a": FieldParams(max_length=1), "seen": FieldParams(max_length=2)}
    fitted = Fields.fit(types, lambda: [train], budgets, ModelParams(str(tiny_model())))
    assert [own.values for own in fitted.vocabularies.values()] == [
        ["NA", "b, c"],
        [*"1234", "x y"],
    ]

    fields, tally = Fields.load(tmp_path, fitted.save(tmp_path)), Tally()
    new = pd.DataFrame({"a": ["my help", ""], "kind": ["other", ""], "seen": ["1,2;3", ""]})
    examples = fields.encode(new, tally)
    assert examples.elements["fields"].tolist() == [-1, 0, -1, 1, -1, 2, 2, -1] + [-1] * 4
    assert examples.elements["tokens"][[1, 3, 5, 6]].tolist() == [VOCABULARY["my"], UNKNOWN, 3, 4]
    assert fields.report(tally) == {"cut": {"a": 1, "seen": 1}, "unknown": {"kind": 1}}


def test_the_trained_tokenizer_does_not_vary():
    """Words of few letters tie all the time, and each process hashes in another order."""
    script = """
import hashlib, random
from samebits.data.tokenizer import Words
random.seed(0)
texts = [" ".join("".join(random.choices("abcdé한글", k=4)) for _ in range(9)) for _ in range(900)]
words = Words.train([texts[:500], texts[500:]], 700)
print(len(words), hashlib.sha256(words.files["tokenizer.json"]).hexdigest())
"""
    outputs = {
        shell(".", sys.executable, "-c", script, env=os.environ | {"RAYON_NUM_THREADS": threads})
        for threads in "127"
    }
    assert len(outputs) == 1 and outputs.pop().startswith("700 ")


def test_the_trained_tokenizer_loses_no_script():
    words = Words.train([["plain words"]], 300)
    tokens = words.encode(pd.Series(["한글 Ünï 🙂 [SEP]"])).elements["tokens"]
    assert words.tokenizer.decode(tokens.tolist()) == " 한글 ünï 🙂 [ sep ]"
