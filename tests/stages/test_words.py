import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import samebits
from samebits import UserError
from samebits.config.params import read_params
from samebits.data.files import read_json
from samebits.data.words.marks import edited, marks_in
from samebits.data.words.passages import passage, texts_of
from samebits.engine.machine import Machine
from samebits.engine.trainer import training
from samebits.stages.fine_tuning import FineTuning
from tests import tiny
from tests.forks import Command
from tests.words import SPELLING, TAGGING, clean_table, sentences, tagged


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spelling")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        tiny.Project(None).run(*SPELLING, "epochs=4", table=clean_table())
    return folder, samebits.load(folder)


def test_it_learns_from_clean_text_alone(trained, monkeypatch, cli):
    monkeypatch.chdir(trained[0])
    scores = read_json(Path("metrics.json"))["test"]
    assert scores["fixed"]["f1"] > 0.8
    assert scores["fixed"]["broken"] < 0.01
    assert scores["errors"]["detection_f1"] > 0.7
    assert "bit for bit" in cli("debug", "--step", "30")
    assert "Rows with the most mistakes" in Path("out/report.html").read_text()

    pairs = {
        "We chekced teh INVOCE with zorblax inside.": "We checked the INVOICE with zorblax inside.",
        "Nobdy opened the the par cel beforenoon": "Nobody opened the parcel before noon",
        "Please send my account with zorblx inside": "Please send my account with zorblax inside",
    }
    frame = pd.DataFrame(pairs.items(), columns=["noisy", "clean"])
    assert trained[1].predict(frame)["fixed"].tolist() == [*pairs.values()]
    assert trained[1].evaluate(frame)["fixed"]["f1_joined"] == 1
    with pytest.raises(UserError, match="needs the column 'clean'"):
        trained[1].evaluate(frame[["noisy"]])


def test_what_may_be_a_name_needs_more_confidence(trained):
    _, model = trained
    task = replace(model.model.tasks[0], threshold=0.5)

    def edits(text, confidence):
        chances = np.full((1, task.outputs), 1e-9)
        chances[0, :2] = 1 - confidence, confidence
        return task.read_off(np.log(chances), passage(text), model.words)

    word = next(x for x in model.words.lexicon.words if len(x) > 4) + "e"
    assert edits(word, 0.6)
    assert not edits(word.title(), 0.6)
    assert edits(word.title(), 0.8)


def test_each_step_has_noise_of_its_own(trained, monkeypatch):
    monkeypatch.chdir(trained[0])
    with training(FineTuning(read_params(), Machine()).job(), Machine()) as trainer:
        rows = trainer.mix.rows(1)
        first, again, later = (
            texts_of(trainer.objective.batch(n, rows).examples) for n in (1, 1, 2)
        )
    assert first == again != later


def test_a_file_comes_back_byte_for_byte_but_for_its_edits(trained, tmp_path, cli):
    kept = "\r\n\n \t\r  3.14 https://x.org/invoce 한국어 Привет =1+1 [SEP] \x00\x85\u2028😀\r\n"
    long = " ".join(sentences(120))
    text = f"\ufeffWe  checked the\tinvoce.{kept}{long} We checked every adress"
    (notes := tmp_path / "notes.txt").write_bytes(text.encode())
    fixed, listed = tmp_path / "fixed.txt", tmp_path / "edits.json"
    cli("predict", notes, "--out", fixed, "--edits", listed, "--model", trained[0])
    expected = text.replace("\tinvoce", "\tinvoice").replace("adress", "address")
    assert fixed.read_bytes() == expected.encode()
    first, last = read_json(listed)
    assert [text[x["start"] : x["end"]] for x in (first, last)] == ["invoce", "adress"]
    assert (first["line"], last["line"], last["label"]) == (1, 5, "non_word")
    assert 0.5 < first["confidence"] <= 1 - sum(x["confidence"] for x in first["alternatives"])

    notes.write_bytes("the café invoce".encode("cp1252"))
    command = ("predict", notes, "--out", fixed, "--model", trained[0])
    assert "data.encoding" in cli(*command, "data.encoding=utf-8", code=1)
    assert fixed.read_bytes() == expected.encode()
    cli(*command)
    assert fixed.read_bytes() == "the café invoice".encode("cp1252")
    assert "overwrite" in cli("predict", notes, "--out", notes, "--model", trained[0], code=1)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.text() | st.sampled_from([" teh ", "invoce "])).map("".join)))
def test_any_text_is_changed_only_by_its_edits_and_alike_among_others(trained, texts):
    frame = pd.DataFrame({"noisy": pd.array(texts, dtype="str")})
    found = trained[1].predict(frame)
    assert found["fixed"].tolist() == [
        *map(edited, texts, map(marks_in, found["fixed_edits"]), strict=True)
    ]
    assert trained[1].predict(frame[:1]).equals(found[:1])


def test_pairs_teach_their_own_errors(project):
    table = clean_table(200)
    table["noisy"] = table["clean"].str.replace("parcel", "pkg").mask(table.index % 2 == 0, "")
    project.run(*SPELLING, "epochs=3", "folds=2", table=table, until="evaluate")
    frame = pd.DataFrame({"noisy": ["We checked their pkg again today!"]})
    assert samebits.load().predict(frame)["fixed"][0] == "We checked their parcel again today!"
    assert read_json(Path("metrics.json"))["oof"]["fixed"]["recall"] > 0.5


def test_threads_kills_and_processes_change_nothing(project, monkeypatch):
    settings = (*SPELLING, "epochs=1", "shards=3", "train.snapshots.cycles=1")
    monkeypatch.setenv("SAMEBITS_THREADS", "5")
    expected = project.run(*settings, table=clean_table(100), until="predict")
    monkeypatch.delenv("SAMEBITS_THREADS")
    Command("stage", "preprocess").succeed()
    die = ("die_at_call", "samebits.engine.trainer:Trainer.apply", 8)
    assert Command("stage", "train", sabotage=die).wait() == [-9]
    assert "Resuming" in Command("stage", "train", processes=2).succeed()
    Command("stage", "predict", processes=2).succeed()
    assert tiny.checksums() == expected


def test_spans_and_labels_by_word_give_the_same_model(project, cli):
    table = tagged()
    settings = (*TAGGING, "epochs=20", "lr=6e-3", "train.patience=null")
    spans = project.run(*settings, table=table)
    scores = read_json(Path("metrics.json"))["test"]
    assert scores["things"]["f1"] > 0.9 < scores["topic"]["accuracy"]
    model = samebits.load()
    assert model.evaluate(table)["things"]["f1_billing"] > 0.9
    (span,) = json.loads(model.predict(table[2:3])["things"][2])
    assert span.items() >= json.loads(table["spans"][2])[0].items()
    assert model.embed(pd.DataFrame({"text": ["", "word " * 2000]})).shape == (2, 32)

    listed = table.assign(text=table["text"].str.split().map(json.dumps), spans=table["labels"])
    by_word = project.run(*settings, table=listed)
    assert all(by_word[name] == spans[name] for name in spans if name.startswith("out/model"))
    Path("notes.txt").write_text("We checked refund after lunch.\n")
    assert "not correct" in cli("predict", "notes.txt", "--out", "fixed.txt", code=1)
    cli("predict", "notes.txt", "--out", "tags.csv")
    assert "refund" in pd.read_csv("tags.csv")["things"][0]
    with pytest.raises(UserError, match=r"row 3 of train\.csv.*2 tags for"):
        project.run(*TAGGING, table=table.assign(spans=table["spans"].mask(table.id == 2, "O O")))


def test_a_joint_model_compares_with_correction_alone(versioned, cli):
    settings = (*SPELLING, "data.train=data/train.csv", "epochs=1")
    versioned.commit("joint", *settings, table=clean_table(80))
    alone = "tasks={fixed: {kind: correct, target: clean}}"
    versioned.commit("alone", *settings, alone, table=clean_table(80))
    found = json.loads(cli("compare", "alone", "joint", "--json"))["tasks"]
    assert found["fixed"]["metrics"]["f1"]["b"] > 0


def test_init_tells_text_pairs_and_tags_apart(tmp_path, monkeypatch, cli, tiny_model):
    monkeypatch.chdir(tmp_path)
    model, clean = f"model.name={tiny_model()}", sentences(40)
    Path("notes.txt").write_text("\n\n".join(clean))
    assert "corrected (correct)" in cli("init", "a", "--recipe=spelling", "--data=notes.txt", model)
    assert Path("a/data/english/misspellings.csv").is_file()
    pairs = pd.DataFrame({"typed": [x.replace("the", "teh") for x in clean], "meant": clean})
    pairs.to_csv("pairs.csv", index=False)
    pairs.to_csv("pairs.txt", index=False, sep="\t")
    tabbed = ("--recipe=spelling", "--data=pairs.txt", "--target=meant", model)
    assert "typed (words)" in cli("init", "tabbed", *tabbed)
    assert "typed (words)" in cli("init", "b", "--data=pairs.csv", "--target=meant", model)
    tagged(40).drop(columns="spans").to_csv("tags.csv", index=False)
    assert "labels (tag)" in cli("init", "c", "--data=tags.csv", "--target=labels", model)
    monkeypatch.chdir("c")
    assert "english" in cli("use", "spelling", model)
    assert read_params().tasks["corrected"].target == "text"
