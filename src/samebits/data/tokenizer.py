"""Turn text into tokens, with a pretrained model's tokenizer or one that is trained on the rows."""

import itertools
import json
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from tokenizers import (
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

from samebits.data.examples import Examples
from samebits.data.pretrained import TOKENIZER_FILES, Pretrained
from samebits.data.sequence import Template
from samebits.errors import UserError

OWN = "tokenizer.json"
SPECIALS = {name: f"[{name.upper()}]" for name in ("pad", "cls", "sep", "mask")}  # ids from 0
MASK_SPELLINGS = ("[MASK]", "<mask>")
SEPARATOR_SPELLINGS = ("[SEP]", "<|endoftext|>", "</s>", "<|end_of_text|>", "<eos>")


class Words:
    """A tokenizer, with the files that transformers opens it from."""

    def __init__(self, files: dict[str, bytes]) -> None:
        self.files = files
        self.tokenizer = Tokenizer.from_buffer(files[OWN])
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        # A cell that says "[SEP]" holds five characters, not a separator.
        self.tokenizer.encode_special_tokens = True

    @classmethod
    def open(cls, folder: Path) -> Self:
        files = {
            path.name: path.read_bytes() for path in Pretrained(folder).files(*TOKENIZER_FILES)
        }
        try:
            return cls(files if OWN in files else files | {OWN: _converted(folder)})
        except Exception as error:  # tokenizers raises bare Exceptions.
            raise UserError(
                f"The tokenizer in {folder} cannot be read ({error}). Save the model's tokenizer "
                "there with `save_pretrained`."
            ) from None

    @classmethod
    def train(cls, texts: Iterable[list[str]], size: int) -> Self:
        """Byte-level BPE, which knows every script. It is also the one trainer whose result does
        not vary: WordPiece's, and any with marks on word pieces, break ties in hash order."""
        tokenizer = Tokenizer(models.BPE())
        tokenizer.normalizer = normalizers.Sequence(
            [normalizers.NFKC(), normalizers.BertNormalizer(strip_accents=False)]
        )
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.BertPreTokenizer(), pre_tokenizers.ByteLevel(use_regex=False)]
        )
        tokenizer.decoder = decoders.ByteLevel()
        trainer = trainers.BpeTrainer(
            vocab_size=size,
            min_frequency=2,
            special_tokens=list(SPECIALS.values()),
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
            show_progress=False,
        )
        tokenizer.train_from_iterator(texts, trainer)
        marks = ((SPECIALS[name], list(SPECIALS).index(name)) for name in ("sep", "cls"))
        tokenizer.post_processor = processors.BertProcessing(*marks)
        settings = {f"{name}_token": token for name, token in SPECIALS.items()} | {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "model_input_names": ["input_ids", "token_type_ids", "attention_mask"],
        }
        documents = {OWN: tokenizer.to_str(), "tokenizer_config.json": json.dumps(settings)}
        return cls({name: text.encode() for name, text in documents.items()})

    def with_separator(self) -> Self:
        """Return a tokenizer that puts a token between two texts, which GPT-2's does not. The
        change is in tokenizer.json, so a saved model's tokenizer does the same for any reader."""
        template = Template.of(self.tokenizer, 2)
        prefix, between, suffix = template.specials
        if between:
            return self
        separator = self._select_separator()
        first, second = template.field_segments
        tokenizer = Tokenizer.from_buffer(self.files[OWN])
        # The template's syntax cannot hold every token's spelling, so tokens go by their ids.
        opening = [*(f"token{token}:{first}" for token in prefix), f"$A:{first}"]
        middle = [f"token{separator}:{first}", f"$B:{second}"]
        tokenizer.post_processor = processors.TemplateProcessing(
            single=[*opening, *(f"token{token}:{first}" for token in suffix)],
            pair=[*opening, *middle, *(f"token{token}:{second}" for token in suffix)],
            special_tokens=[
                {"id": f"token{token}", "ids": [token], "tokens": [tokenizer.id_to_token(token)]}
                for token in sorted({*prefix, separator, *suffix})
            ],
        )
        return type(self)(self.files | {OWN: tokenizer.to_str().encode()})

    def _select_separator(self) -> int:
        """Prefer a special token, which no cell can spell, to a line break."""
        added_tokens = self.tokenizer.get_added_tokens_decoder()
        candidates = [
            *map(self.tokenizer.token_to_id, SEPARATOR_SPELLINGS),
            *(token for token in sorted(added_tokens) if added_tokens[token].special),
            *self.tokenizer.encode("\n", add_special_tokens=False).ids[-1:],
        ]
        for token in candidates:
            if token is not None:
                return int(token)
        raise UserError(
            "The model's tokenizer has no token that could separate two columns. List one column "
            "in data.columns, or set model.name to another model."
        )

    @cached_property
    def unknown_token_id(self) -> int | None:
        """A byte-level tokenizer has none."""
        model = json.loads(self.files[OWN])["model"]
        token = model.get("unk_token")
        token_id: int | None = self.tokenizer.token_to_id(token) if token else model.get("unk_id")
        return token_id

    def save(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).write_bytes(content)

    def encode(self, cells: list[str]) -> Examples:
        encodings = self.tokenizer.encode_batch_fast(cells, add_special_tokens=False)
        ids = [encoding.ids for encoding in encodings]
        tokens = np.fromiter(itertools.chain.from_iterable(ids), np.int32)
        return Examples(np.fromiter(map(len, ids), np.int64), {"tokens": tokens})

    def cut(self, field: Examples, lengths: np.ndarray) -> Examples:
        return field.keep(lengths)

    def __len__(self) -> int:
        return self.tokenizer.get_vocab_size()

    @cached_property
    def ordinary(self) -> np.ndarray:
        """The tokens that are not special."""
        added = self.tokenizer.get_added_tokens_decoder()
        return np.setdiff1d(np.arange(len(self)), [i for i in added if added[i].special])

    @property
    def mask(self) -> int:
        for token in map(self.tokenizer.token_to_id, MASK_SPELLINGS):
            if token is not None:
                return token
        raise UserError(
            "The model's tokenizer has no mask token. Set pretrain.mask.weight to 0, or model.name "
            "to a model that was trained by masking."
        )


def _converted(folder: Path) -> bytes:
    """Older models ship only a vocabulary. Converting it costs the import of transformers."""
    if not Pretrained(folder).files("vocab.*", "*.model"):
        raise FileNotFoundError("it has no tokenizer.json and no vocabulary")
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    return tokenizer.backend_tokenizer.to_str().encode()
