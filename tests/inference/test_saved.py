import os
import re
import shutil
import stat
from pathlib import Path

import pytest

import samebits
from samebits import UserError
from samebits.data.files import read_json, write_json
from samebits.inference.saved import load_model
from tests import tables


def zero_block(path):
    content = bytearray(path.read_bytes())
    start = len(content) * 3 // 4
    content[start : start + 64] = bytes(len(content[start : start + 64]))
    path.write_bytes(content)


def test_corruption_of_any_file_is_detected(project):
    project.run(*tables.HOUSES, "epochs=1", "folds=2", table=tables.houses(60), until="train")
    directory = shutil.copytree("out/model", Path("model"))
    paths = [path for path in directory.rglob("*.*") if path.name != "manifest.json"]
    assert len(paths) >= 6
    for path in paths:
        content, name = path.read_bytes(), re.escape(path.relative_to(directory).as_posix())
        zero_block(path)
        with pytest.raises(UserError, match=rf"damaged \({name} does not match its checksum"):
            samebits.load(directory)
        path.unlink()
        with pytest.raises(UserError, match=rf"damaged \({name} is missing"):
            samebits.load(directory)
        path.write_bytes(content)

    zero_block(directory / "table.safetensors")
    assert load_model(directory, only=2).folds[0].number == 2
    with pytest.raises(UserError, match=r"table\.safetensors does not match its checksum"):
        project.run(*tables.HOUSES, "train.start.path=model", table=tables.houses(60))

    manifest = read_json(directory / "manifest.json")
    manifest["tasks"][0]["mean"] += 1
    write_json(directory / "manifest.json", manifest)
    with pytest.raises(UserError, match=r"manifest\.json does not match its checksum"):
        samebits.load(directory)


def test_all_outputs_follow_the_umask(project):
    previous_umask = os.umask(0o027)
    try:
        project.run("data.columns.urgent=category", "epochs=1", "pretrain.epochs=1", until="train")
    finally:
        os.umask(previous_umask)
    paths = [path for path in Path("out").rglob("*") if path.is_file()]
    names = {path.stem for path in paths if path.suffix == ".safetensors"}
    assert names >= {"model", "fields", "heads", "encoder", "weights", "optimiser"}
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o640}
