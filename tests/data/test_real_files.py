"""Files as people save them, through the whole pipeline."""

import logging
from pathlib import Path

import pandas as pd
import pytest

import samebits
from samebits import UserError
from samebits.data.files import read_json
from samebits.data.reading import read_table
from samebits.stages import STAGES
from tests.tiny import tickets


def test_a_spreadsheets_export_gives_the_bytes_of_a_clean_file(project):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(range(120), "D")
    table = tickets().assign(day=days, body=lambda t: t["body"] + "\nà bientôt")
    settings = ("tasks.topic={target: hours, kind: regress}", "data.split.time=day")
    clean = project.run(*settings, table=table)

    project.configure(*settings, "data.encoding=cp1252")
    german = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y", "lineterminator": "\r\n"}
    text = table.rename(columns=lambda name: f"{name.title()} ").to_csv(index=False, **german)
    Path("train.csv").write_bytes(f"Tickets, 2024;;\r\n\r\n{text};;;\r\n".encode("cp1252"))
    untidy = project.finish(*STAGES)
    assert {name for name in clean if clean[name] != untidy[name]} == {
        "out/stamps/preprocess.json",
        "out/stamps/export.json",
        "out/features/manifest.json",  # which gives the file's hash
    }


def test_settings_alone_read_a_file_in_the_style_of_uci(project, cli):
    table = tickets()[["subject", "body", "topic"]]
    table.loc[3, "subject"] = ""
    clean = project.run("data.id=null", table=table)

    def write(name, rows, top=""):
        Path(name).write_text(top + "".join(f"{', '.join(row)}\n" for row in rows.to_numpy()))

    write("t.data", table.replace("", "?"))
    write("t.test", table.assign(topic=table["topic"] + ".").replace("", "?"), "|1x3 junk\n")
    reading = ("data.header=[subject, body, topic]", 'data.missing=["?"]')
    fixes = "data.replace={topic: {billing.: billing, access.: access, shipping.: shipping}}"
    published = project.run("data.id=null", "data.train=t.data", *reading, fixes)
    assert published["out/model/model.safetensors"] == clean["out/model/model.safetensors"]
    table.to_csv("t.csv", index=False)
    assert cli("evaluate", "t.test") == cli("evaluate", "t.csv")
    frames = (table, table.replace("", "?").rename(columns=str.upper))
    assert samebits.load().predict(frames[0]).equals(samebits.load().predict(frames[1]))


def test_a_new_file_has_its_own_encoding(project, cli):
    project.run(until="train")
    tickets().assign(body="café").to_csv("new.csv", index=False, encoding="cp1252")
    predict = ("predict", "new.csv", "--out", "p.csv")
    assert "not UTF-8 text (see line 2)" in cli(*predict, "data.encoding=utf-8", code=1)
    cli(*predict)
    cli(*predict, "data.encoding=cp1252")
    assert len(read_table(Path("p.csv"))) == 120
    assert "Did you mean 'encoding'" in cli(*predict, "data.encodin=cp1252", code=1)


def test_doubtful_labels_and_repeated_rows_are_pointed_out(project, caplog):
    table = tickets()
    table.loc[:1, "topic"] = ["Billing", "billing "]
    test = pd.concat([table[5:8], tickets(4, seed=1).assign(body="rare", topic="new")])
    test.assign(id=list("abcdefg")).to_csv("test.csv", index=False)
    with caplog.at_level(logging.WARNING):
        project.run("data.test=test.csv", "data.split.valid=0", table=table, until="preprocess")
    assert "'Billing', 'billing', 'billing '" in caplog.text
    assert "3 of the 7 test rows repeat" in caplog.text
    assert "no training row has, and that can only be missed: 'new'" in caplog.text
    assert read_json(Path("out/prepared/audit.json"))["repeated_from_training"]["test"] == [*"abc"]


def test_too_many_classes_are_refused_before_anything_is_encoded(project):
    table = pd.DataFrame({"id": range(26_000), "subject": "a", "body": "a", "topic": range(26_000)})
    with pytest.raises(UserError, match="the limit is 20,000"):
        project.run(table=table)
