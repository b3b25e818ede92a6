"""A stage may depend only on what dvc.yaml and its stamp say that it does."""

import importlib
import json
import shutil
import sys
from dataclasses import fields, is_dataclass
from pathlib import Path

import pytest

from samebits.config.params import parse_yaml, read_params
from samebits.data.files import read_json
from samebits.project.init import TEMPLATE
from samebits.stages import STAGES
from samebits.stages.stamps import SETTINGS, code_stamp
from tests.tiny import ROOT, checksums, shell

PIPELINE = parse_yaml(ROOT / "dvc.yaml")["stages"]
LIST_IMPORTS = """
import json, sys
from samebits.stages import run_stage
run_stage(sys.argv[1])
print(json.dumps(list(sys.modules)))
"""


def keep_only(node, declared, prefix=""):
    """Delete every parameter that is not declared, so that reading it raises."""

    class Declared:
        pass

    kept = Declared()
    for key in fields(node):
        name, value = prefix + key.name, getattr(node, key.name)
        if name in declared:
            setattr(kept, key.name, value)
        elif is_dataclass(value):
            setattr(kept, key.name, keep_only(value, declared, f"{name}."))
    return kept


def test_the_repository_runs_the_pipeline_that_init_writes():
    template = (TEMPLATE / "pipeline.yaml").read_text()
    assert (ROOT / "dvc.yaml").read_text() == template.replace(
        "samebits stage", "python src/launch.py stage"
    )
    assert (ROOT / "run").read_text() == (TEMPLATE / "run").read_text()
    assert tuple(PIPELINE) == STAGES


@pytest.mark.parametrize("stage", STAGES[1:])
def test_a_stage_needs_only_its_declared_inputs(project, stage):
    expected, declared = project.run("pretrain.epochs=1"), PIPELINE[stage]
    Path("out").rename("all")
    Path("out/stamps").mkdir(parents=True)
    for dependency in declared["deps"]:
        Path(dependency.replace("out/", "all/")).rename(dependency)
    if stage != "preprocess":
        Path("train.csv").unlink()
    # Where the curves are sent changes no output.
    names = [*declared.get("params", []), *SETTINGS.get(stage, ()), "train.report_to"]
    params = keep_only(read_params(), names)
    importlib.import_module(f"samebits.stages.{stage}").run(params)
    covered = (*declared["deps"], *declared["outs"], "metrics.json")
    assert checksums() == {name: sha for name, sha in expected.items() if name.startswith(covered)}


def test_a_stage_imports_only_what_its_stamp_covers(project):
    project.configure()
    for stage in STAGES:
        modules = set(
            json.loads(shell(".", sys.executable, "-c", LIST_IMPORTS, stage).splitlines()[-1])
        )
        # `pretrain` has nothing to do here.
        assert ("torch" in modules) == (stage in ("train", "predict", "export"))
        if stage != "check":
            ours = {name for name in modules if name.startswith("samebits")}
            assert ours <= set(read_json(Path(f"out/stamps/{stage}.json"))["code"])


def test_stamps_are_narrow():
    assert not any("engine" in name for name in code_stamp("preprocess")["code"])
    assert "samebits.engine.loop" not in code_stamp("export")["code"]
    assert not {"samebits.cli", "samebits.stages.evaluate"} & set(code_stamp("train")["code"])


def test_stamps_notice_files_that_dvc_does_not_track(project):
    model = shutil.copytree(project.model, "model")
    before = project.run("model.name=model", until="check")
    with Path(model, "model.safetensors").open("ab") as file:
        file.write(b" ")
    after = project.finish("check")
    assert [name for name in before if before[name] != after[name]] == ["out/stamps/train.json"]
    Path("train.csv").write_text("changed")
    name = "out/stamps/preprocess.json"
    assert project.finish("check")[name] != before[name]
