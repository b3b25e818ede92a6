"""Small models, tables and projects that the tests make for themselves."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from dvc.repo import Repo

from samebits.config.params import apply_overrides, validate
from samebits.config.render import render
from samebits.data.examples import Examples
from samebits.data.files import read_json, sha256
from samebits.project.init import TEMPLATE_FILES, write_template
from samebits.stages import STAGES, run_stage

ROOT = Path(__file__).parents[1]
PACKED = ["bert", "roberta", "xlm-roberta", "distilbert", "electra", "modernbert"]
TOPICS = {
    "billing": ["invoice", "refund", "charge", "price"],
    "access": ["login", "password", "locked", "account"],
    "shipping": ["parcel", "late", "courier", "address"],
}
FILLER = ["a", "the", "my", "is", "please", "help", "with", "about", "again", "today"]
WORDS = [*FILLER, *(word for words in TOPICS.values() for word in words), "rare", "unseen"]
SPECIALS = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]"]
VOCABULARY = {token: i for i, token in enumerate(SPECIALS + WORDS)}


def save_model(folder, architecture, width=32, head=False, **config):
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM, PreTrainedTokenizerFast

    tokenizer = Tokenizer(models.WordLevel(VOCABULARY, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    marks = ("[SEP]", 2), ("[CLS]", 0)
    doubled = "roberta" in architecture
    tokenizer.post_processor = (
        processors.RobertaProcessing(*marks) if doubled else processors.BertProcessing(*marks)
    )
    names = {f"{token[1:-1].lower()}_token": token for token in SPECIALS}
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **names).save_pretrained(folder)

    sizes = {
        "vocab_size": len(VOCABULARY),
        "hidden_size": width,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "hidden_dim" if architecture == "distilbert" else "intermediate_size": 2 * width,
        "max_position_embeddings": 200,
        "pad_token_id": 1,
        "initializer_range": 0.1,
    }
    if doubled:
        sizes["type_vocab_size"] = 1
    if architecture == "modernbert":
        sizes |= {"local_attention": 8, "attention_dropout": 0.1, "mlp_dropout": 0.1}
        sizes |= {"bos_token_id": 0, "cls_token_id": 0, "eos_token_id": 2, "sep_token_id": 2}
    torch.manual_seed(0)
    kind = AutoModelForMaskedLM if head else AutoModel
    model = kind.from_config(AutoConfig.for_model(architecture, **sizes | config))
    for parameter in model.parameters():  # Biases of 0 and gains of 1 would hide mistakes.
        parameter.data += 0.02 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return folder


def tickets(rows=120, seed=0, longest=12):
    """A table in which the words give every target away."""
    rng = np.random.default_rng(seed)
    records = []
    for number in rng.permutation(rows):
        topic = list(TOPICS)[number % 3]
        urgent = bool(rng.integers(2))
        words = [*rng.choice(TOPICS[topic], 3), *rng.choice(FILLER[:-1], rng.integers(longest))]
        records.append(
            {
                "id": f"{number:04d}",
                "subject": " ".join(rng.choice(TOPICS[topic], 2)) + " today" * urgent,
                "body": " ".join(rng.permutation(words)),
                "topic": topic,
                "urgent": "yes" if urgent else "no",
                "tags": topic + "|urgent" * urgent,
                "hours": 1000 + 100 * (number % 3) + 10.5 * urgent,
            }
        )
    return pd.DataFrame(records)


def pairs(rows=120, seed=0, longest=12):
    """Two rows share each text, and only their entities tell their relations apart."""
    rng = np.random.default_rng(seed)
    records = []
    for _ in range(rows // 2):
        kinds = rng.permutation(list(TOPICS))
        named = [str(rng.choice(TOPICS[kind])) for kind in kinds]
        text = " ".join(rng.permutation([*named, *rng.choice(FILLER, rng.integers(longest))]))
        for kind, word in zip(kinds[1:], named[1:], strict=True):
            row = {"id": f"{len(records):04d}", "text": text}
            for name, own, its in (("head", named[0], kinds[0]), ("tail", word, kind)):
                start = text.index(own)
                row |= {name: own, f"{name}_start": start, f"{name}_end": start + len(own)}
                row[f"{name}_type"] = its
            records.append(row | {"label": "none" if kind == "access" else f"about {kind}"})
    return pd.DataFrame(records)


RELATIONS = (
    "data.columns={text: span}",
    "data.spans.subject={column: head, start: head_start, end: head_end, type: head_type}",
    "data.spans.object={column: tail, start: tail_start, end: tail_end, type: tail_type}",
    "tasks={link: {kind: relation, target: label, null_label: none}}",
)


def examples(lengths, seed=0):
    rng = np.random.default_rng(seed)
    tokens = rng.integers(len(SPECIALS), len(VOCABULARY), sum(lengths))
    return Examples(
        np.array(lengths), {"tokens": tokens, "segments": rng.integers(0, 2, len(tokens))}
    )


def checksums(folder=Path()):
    """Of every tracked output."""
    files = [*sorted((folder / "out").rglob("*")), folder / "metrics.json"]
    return {path.relative_to(folder).as_posix(): sha256(path) for path in files if path.is_file()}


def weights(folder="out/model"):
    from safetensors.torch import load_file

    return load_file(f"{folder}/model.safetensors") | load_file(f"{folder}/heads.safetensors")


def shell(folder, *command, check=True, env=None):
    """Run a real command, and return everything that it printed."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert (done.returncode == 0) == check, done.stdout
    return done.stdout


def stages_run(output):
    return re.findall(r"Running stage '(\w+)'", output)


class Project:
    table = "train.csv"

    def __init__(self, model):
        self.model = model

    def configure(self, *overrides, table=None):
        (tickets() if table is None else table).to_csv(self.table, index=False)
        tree = {
            "lr": 3e-3,
            "batch_size": 16,
            "data": {
                "train": self.table,
                "id": "id",
                "columns": {"subject": "text", "body": "text"},
            },
            "model": {"name": str(self.model)},
            "tasks": {"topic": {"target": "topic"}},
        }
        apply_overrides(tree, list(overrides))
        params = validate(tree)
        Path("params.yaml").write_text(render(params), encoding="utf-8")
        return params

    def run(self, *overrides, table=None, until="export"):
        """Run the stages from nothing, and return the checksums of their outputs."""
        self.configure(*overrides, table=table)
        shutil.rmtree("out", ignore_errors=True)
        return self.finish(*STAGES[: STAGES.index(until) + 1])

    def finish(self, *stages):
        for stage in stages:
            run_stage(stage)
        return checksums()

    def metrics(self, split):
        (scores,) = read_json(Path("metrics.json"))[split].values()
        return scores

    def curve(self, name):
        return pd.read_csv(f"out/curves/{name}.csv")

    def rows(self):
        return pd.read_parquet("out/prepared/rows.parquet")


class Versioned(Project):
    """Stages still run in this process, and DVC then records what they made."""

    table = "data/train.csv"

    def __init__(self, model):
        super().__init__(model)
        Path("data").mkdir()
        write_template(Path(), TEMPLATE_FILES)
        shell(".", "git", "init")

    def record(self):
        with Repo() as repo:
            repo.add("data")
            repo.commit(None, force=True)

    def commit(self, tag, *overrides, table=None):
        outputs = self.run(*overrides, table=table)
        self.save(tag)
        return outputs

    def save(self, tag):
        self.record()
        shell(".", "git", "add", ".")
        shell(".", "git", "commit", "--allow-empty", "--message", tag)
        shell(".", "git", "tag", tag)
