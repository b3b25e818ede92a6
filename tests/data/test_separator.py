"""A tokenizer like GPT-2's puts nothing between two texts."""

import pandas as pd
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from samebits.config.schema import ModelParams
from samebits.data.fields import Fields, Tally
from samebits.data.tokenizer import OWN, Words

CELLS = pd.DataFrame({"first": ["red", "re"], "second": ["car", "dcar"]})


@pytest.fixture
def model_directory(tmp_path):
    vocabulary = {character: index for index, character in enumerate("redca")}
    tokenizer = Tokenizer(models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.post_processor = processors.ByteLevel()
    tokenizer.add_special_tokens(["<|endoftext|>"])
    tokenizer.save(str(tmp_path / OWN))
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    (tmp_path / "model.safetensors").touch()
    return tmp_path


def decode_rows(fields):
    tokens = fields.encode(CELLS, Tally()).elements["tokens"].reshape(2, -1)
    return ["".join(map(fields.words.tokenizer.id_to_token, row)) for row in tokens.tolist()]


def test_columns_are_separated_also_by_the_saved_tokenizer(model_directory):
    model = ModelParams(name=str(model_directory))
    fields = Fields.fit(dict.fromkeys(CELLS, "text"), lambda: [CELLS], {}, model)
    (saved := model_directory / "saved").mkdir()
    loaded = Fields.load(saved, fields.save(saved))
    expected = ["red<|endoftext|>car", "re<|endoftext|>dcar"]
    assert decode_rows(fields) == decode_rows(loaded) == expected
    assert "".join(Tokenizer.from_file(str(saved / OWN)).encode("red", "car").tokens) == expected[0]


def test_model_that_was_trained_without_separator_gets_none(model_directory):
    loaded = Fields.load(model_directory, {"names": list(CELLS), "max_length": 16})
    assert decode_rows(loaded) == ["redcar", "redcar"]


def test_tokenizer_that_has_a_separator_is_unchanged(tiny_model):
    words = Words.open(tiny_model())
    assert words.with_separator() is words
