from pathlib import Path

import pytest

from samebits import UserError
from samebits.config.params import read_params
from samebits.data import pretrained
from samebits.data.coverage import (
    MULTILINGUAL_MODEL,
    MULTILINGUAL_REVISION,
    needs_multilingual_model,
    validate_coverage,
)
from samebits.data.tokenizer import Words
from samebits.project import init as init_module
from tests.tiny import tickets

THAI = "อาหารอร่อยมาก บริการดี"
ENGLISH = "the parcel is late again today"


def create_thai_table():
    table = tickets()[["body", "topic"]]
    return table.assign(body=[f"{THAI} {'ดี' * (n % 7)} ราคา {n}" for n in range(len(table))])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([THAI], True),
        (["배송이 너무 늦어요"], True),
        (["快递太慢了"], True),
        (["посылка опять опаздывает"], True),
        (["وصل الطرد متأخرا"], True),
        (["पार्सल फिर देर से आया"], True),
        ([THAI] + [ENGLISH] * 9, True),
        ([THAI] + [ENGLISH] * 99, False),
        (["late 😡😡😡😡😡😡 again 🚚"], False),
        ([f"{ENGLISH} at the café in 東京"], False),
        (["", "123"], False),
    ],
)
def test_needs_multilingual_model(cells, expected):
    assert needs_multilingual_model(cells) == expected


def test_validate_coverage_reports_share_of_letters(tiny_model, caplog):
    words = Words.open(tiny_model())
    with pytest.raises(UserError, match="cannot read 60% of the letters in the column 'body'"):
        validate_coverage("body", ["late 快递太慢了啊"], words, "tiny")
    validate_coverage("body", [f"{ENGLISH} 😡😡 東京"], words, "tiny")
    assert "cannot read 7%" in caplog.text


def test_chosen_model_is_refused_by_init_and_preprocess(project, cli):
    with pytest.raises(UserError, match="cannot read 100%"):
        project.run("data.id=null", "data.columns={body: text}", table=create_thai_table())
    arguments = ("--data", "train.csv", "--target", "topic", f"model.name={project.model}")
    assert "cannot read 100%" in cli("init", "new", *arguments, code=1)
    assert not Path("new").exists()


def test_init_and_use_select_multilingual_model(project, cli, monkeypatch):
    snapshot = Path(MULTILINGUAL_REVISION).absolute()
    snapshot.mkdir()
    Words.train([[THAI]], 300).save(snapshot)
    for name in ("config.json", "model.safetensors"):
        (snapshot / name).write_bytes((project.model / name).read_bytes())
    monkeypatch.setattr(pretrained, "_cached", lambda *_: snapshot)
    monkeypatch.setattr(init_module, "dvc", lambda root, *_: (root / "data.dvc").write_text(""))
    create_thai_table().to_csv("t.csv", index=False)
    cli("init", "--data", "t.csv", "--target", "topic")
    selected = read_params().model
    assert (selected.name, selected.revision) == (MULTILINGUAL_MODEL, MULTILINGUAL_REVISION)
    cli("use", "text")
    assert read_params().model == selected
