"""Every layout of entity data gives the same sentences and spans."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from samebits import UserError
from samebits.data.words.marks import marks_in
from tests.datasets import get_inputs, get_targets, load_dataset

TAG_NAMES = ["O", "B-PER", "I-PER", "B-LOC"]
SENTENCES = [
    (
        [*['"', "then", "#", "later"][: index % 5], first, last, "visited", city, f"w{index}"],
        [*["O"] * (index % 5), "B-PER", "I-PER", "O", "B-LOC", "O"],
    )
    for index, (first, last, city) in enumerate(
        [("Ada", "Byron", "Turin"), ("Tom", "Kilburn", "York"), ("Mary", "Ross", "Perth")] * 10
    )
]
TEXTS = [" ".join(tokens) for tokens, _ in SENTENCES]


def compute_spans(tokens):
    person, city = " ".join(tokens[-5:-3]), tokens[-2]
    text = " ".join(tokens)
    pairs = ((person, "PER"), (city, "LOC"))
    return [[text.index(words), text.index(words) + len(words), label] for words, label in pairs]


SPANS = [compute_spans(tokens) for tokens, _ in SENTENCES]


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_same_entities(path, target, *overrides, texts=TEXTS):
    params, gathered = load_dataset(path, target, *overrides)
    (task,) = params.tasks.values()
    assert (task.kind, params.epochs) == ("tag", None)
    assert get_inputs(gathered).iloc[:, 0].tolist() == texts
    cells = get_targets(gathered, task.target)
    assert [[list(mark[:3]) for mark in marks_in(cell)] for cell in cells] == SPANS


def write_records(path, records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.mark.parametrize(
    ("name", "top", "line"),
    [
        ("t.conll", "", "{token}\t{tag}\n"),
        ("t.txt", "-DOCSTART- -X- -X- O\n\n", "{token} NN B-NP {tag}\r\n"),
        ("t.bio", "", "{tag}\t{token}\n"),
        ("t.tsv", "# text = a comment\n", "{index}\t{token}\t{tag}\tO\n"),
        ("t.tsv", "word\tner\n", "{token}\t{tag}\n"),
        ("t.csv", "word,ner\n", "{quoted},{tag}\n"),
    ],
)
def test_conll_columns(name, top, line):
    lines = [top]
    for tokens, tags in SENTENCES:
        for index, (token, tag) in enumerate(zip(tokens, tags, strict=True), start=1):
            quoted = '"' + token.replace('"', '""') + '"'
            lines.append(line.format(token=token, tag=tag, index=index, quoted=quoted))
        lines.append("\n")
    Path(name).write_bytes("".join(lines).encode())
    assert_same_entities(name, "ner")
    if name == "t.conll":
        assert_same_entities(name, "")
        assert_same_entities(name, "label", "data.header=[word, label]")


@pytest.mark.parametrize("is_first_row_only", [False, True])
def test_a_token_per_row(is_first_row_only):
    table = pd.DataFrame(SENTENCES, columns=["Word", "Tag"]).explode(["Word", "Tag"])
    table = table.assign(POS="NN").reset_index(names="Sentence #")
    if is_first_row_only:
        table["Sentence #"] = table["Sentence #"].mask(table["Sentence #"].duplicated())
    table.to_csv("t.csv", index=False)
    assert_same_entities("t.csv", "Tag")
    table[["Word", "Tag"]].to_csv("t.csv", index=False)
    with pytest.raises(UserError, match="no column says which sentence"):
        load_dataset("t.csv", "Tag")


def test_an_entity_per_row():
    rows = [(text, *span) for text, spans in zip(TEXTS, SPANS, strict=True) for span in spans]
    pd.DataFrame(rows, columns=["text", "start", "end", "label"]).to_csv("t.csv", index=False)
    assert_same_entities("t.csv", "label")


def test_token_lists_in_every_format():
    table = pd.DataFrame(SENTENCES, columns=["tokens", "ner"])
    table["pos"] = [["NNP"] * len(tokens) for tokens in table["tokens"]]
    table.to_parquet("t.parquet")
    table.to_csv("python.csv", index=False)
    pd.read_parquet("t.parquet").to_csv("numpy.csv", index=False)
    for path in ("t.parquet", "python.csv", "numpy.csv"):
        assert_same_entities(path, "ner")


def test_numbered_tags_need_names_from_the_file_or_a_setting():
    records = [{"tokens": x, "ner": [*map(TAG_NAMES.index, tags)]} for x, tags in SENTENCES]
    with pytest.raises(UserError, match=r"the tags are numbers.*label_names"):
        load_dataset(write_records("t.jsonl", records), "ner")
    assert_same_entities("t.jsonl", "ner", f"tasks.ner.label_names={TAG_NAMES}")
    features = {"ner": {"feature": {"names": TAG_NAMES, "_type": "ClassLabel"}, "_type": "List"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.Table.from_pylist(records, metadata=metadata), "t.parquet")
    assert_same_entities("t.parquet", "ner")


def build_label_studio_value(start, end, label):
    return {"start": start, "end": end, "labels": [label]}


@pytest.mark.parametrize(
    "convert",
    [
        lambda spans: spans,
        lambda spans: {"entities": spans},
        lambda spans: [{"start_offset": a, "end_offset": b, "label": x} for a, b, x in spans],
        lambda spans: [{"offset": a, "length": b - a, "category": x} for a, b, x in spans],
        lambda spans: [{"BeginOffset": a, "EndOffset": b, "Type": x} for a, b, x in spans],
        lambda spans: dict(zip(("start", "end", "label"), zip(*spans, strict=True), strict=True)),
        lambda spans: [{"result": [{"value": build_label_studio_value(*x)} for x in spans]}],
    ],
)
def test_offset_exports(convert):
    rows = zip(TEXTS, SPANS, strict=True)
    records = [{"by": "annotator one", "data": {"text": x}, "y": convert(y)} for x, y in rows]
    assert_same_entities(write_records("t.jsonl", records), "y")


def test_spacy_training_pairs():
    pairs = [[text, {"entities": spans}] for text, spans in zip(TEXTS, SPANS, strict=True)]
    Path("t.json").write_text(json.dumps({"classes": ["PER", "LOC"], "annotations": pairs}))
    assert_same_entities("t.json", "entities")
    assert_same_entities("t.json", "entities", "tasks.entities.kind=tag")


def test_offsets_count_carriage_returns_in_a_csv():
    texts = [text.replace(" visited ", "\r\ntoured ") for text in TEXTS]
    table = pd.DataFrame({"text": texts, "y": map(json.dumps, SPANS)})
    table.to_csv("t.csv", index=False)
    assert_same_entities("t.csv", "y", texts=texts)


def test_offsets_that_miss_their_text_are_reported():
    rows = list(zip(TEXTS, SPANS, strict=True))
    inclusive = [{"text": x, "y": [[a, b - 1, label] for a, b, label in y]} for x, y in rows]
    with pytest.raises(UserError, match="inside a word"):
        load_dataset(write_records("t.jsonl", inclusive), "y")
    shifted = [
        {"text": x, "y": [{"start": a + 1, "end": b + 1, "label": label, "text": x[a:b]}]}
        for x, ((a, b, label), _) in rows
    ]
    with pytest.raises(UserError, match=r"row 1 .* not 'Ada Byron'"):
        load_dataset(write_records("t.jsonl", shifted), "y")


def test_rejected_examples_are_not_learned():
    records = [{"text": x, "y": y, "answer": "accept"} for x, y in zip(TEXTS, SPANS, strict=True)]
    assert_same_entities(write_records("t.jsonl", records), "y")
    records[3]["answer"] = "reject"
    with pytest.raises(UserError, match="1 rows have the `answer` reject"):
        load_dataset(write_records("t.jsonl", records), "y")
