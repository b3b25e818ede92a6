from pathlib import Path

import pytest
import yaml

from samebits import UserError
from samebits.config.compose import recipe_tree
from samebits.config.layout import locate
from samebits.config.params import apply_overrides, parse_yaml, read_params, validate
from samebits.config.render import render
from tests.tiny import ROOT


def params(*overrides):
    tree = recipe_tree("text")
    apply_overrides(tree, list(overrides))
    return validate(tree)


def test_the_repository_holds_the_text_recipe():
    assert (ROOT / "params.yaml").read_text(encoding="utf-8") == render(params())


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("epoch=3", "no parameter epoch. Did you mean 'epochs'"),
        ("train.warmpu=0.1", "no parameter train.warmpu. Did you mean 'warmup'"),
        ("tasks.category.knd=regress", "tasks.category.knd. Did you mean 'kind'"),
        ("lr=abc", "lr is set to 'abc', but it must be a number"),
        ("lr=-1", "0 or more"),
        ("lr=.nan", "0 or more"),
        ("lr=null", "lr is set to null"),
        ("lr=${seed}", "plain value"),
        ("lr.x=1", "must be a number"),
        ("epochs=1.5", "a whole number"),
        ("batch_size=0", "above 0"),
        ("model.pooling=max", "mean or cls"),
        ("data=3", "a section"),
        ("data.train=???", "data.train has no value"),
        ("data.columns={}", "filled in"),
        ("data.columns.category=text", "would read its answer"),
        ("data.split={valid: 0.5, test: 0.5}", "no training rows"),
        ("data.split={group: a, time: b}", "both set"),
        ("export.splits=[dev]", "some of train, valid, test"),
        ("lr", "KEY=VALUE"),
    ],
)
def test_mistakes_are_named(override, message):
    with pytest.raises(UserError, match=message):
        params(override)


def test_awkward_values_survive_in_both_versions_of_yaml():
    columns = '{"no": text, "2020": text, "a.b": text, "größe: #1": text, "1e3": text}'
    before = params("lr=1e-5", f"data.columns={columns}", "data.id=on")
    assert before.lr == 1e-5
    for parse in (parse_yaml, yaml.safe_load):
        assert validate(parse(render(before))) == before


def test_a_new_model_does_not_inherit_the_revision():
    assert params("model.name=other/model").model.revision is None
    assert params("model.revision=abc", "model.name=other/model").model.revision == "abc"


@pytest.mark.parametrize("text", ["lr: [1", "lr: 1\nlr: 2\n"])
def test_broken_yaml_is_named(tmp_path, text):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(UserError, match="not valid YAML"):
        read_params(tmp_path / "params.yaml")


def test_inputs_may_not_lie_among_the_outputs():
    with pytest.raises(UserError, match="Copy it into data/"):
        locate(str(Path("out/model").resolve()))


def test_a_pretrained_model_does_not_inherit_the_rates_of_a_new_one():
    def rates(*overrides):
        apply_overrides(tree := recipe_tree("pretrain"), list(overrides))
        params = validate(tree)
        return params.lr, params.pretrain.lr

    assert rates() == rates("model.name=null") == (1e-3, 2e-3)
    assert rates("model.name=a/b") == (2e-4, 1e-4)
    assert rates("lr=0.5", "model.name=a/b") == (0.5, 1e-4)
