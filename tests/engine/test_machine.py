import multiprocessing
from pathlib import Path

import numpy as np
import pytest
import torch

import samebits
from samebits import UserError
from samebits.engine.machine import Machine
from samebits.models import heads
from tests import molecules, tables, tiny, words


@pytest.fixture
def broken_gpu(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("The NVIDIA driver on your system is too old.\nUpdate it.")

    monkeypatch.delenv("SAMEBITS_DEVICE", raising=False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", fail)


def test_gpu_that_cannot_start_falls_back_to_the_cpu(broken_gpu, caplog):
    assert Machine().device.type == "cpu"
    assert "(The NVIDIA driver on your system is too old). Using the CPU." in caplog.text


def test_requested_gpu_that_cannot_start_is_an_error(broken_gpu, monkeypatch):
    monkeypatch.setenv("SAMEBITS_DEVICE", "cuda")
    with pytest.raises(UserError, match="SAMEBITS_DEVICE is 'cuda', but CUDA cannot"):
        Machine()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_child_predicts_the_same_bytes(project, tiny_model, monkeypatch):
    monkeypatch.setenv("SAMEBITS_THREADS", "2")
    project.run(f"model.name={tiny_model(width=128)}", "epochs=0", until="train")
    model, table = samebits.load(), tiny.tickets(400)

    def compute_outputs(predictor):
        outputs = [predictor.predict(table[:1]).to_csv().encode(), predictor.embed(table).tobytes()]
        return b"".join(outputs)

    def run_child():
        Path("inherited").write_bytes(compute_outputs(model))
        Path("reloaded").write_bytes(compute_outputs(samebits.load()))

    expected = compute_outputs(model)
    child = multiprocessing.get_context("fork").Process(target=run_child)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
    assert Path("inherited").read_bytes() == Path("reloaded").read_bytes() == expected


def prepare_case(name):
    """Return the overrides and the training table."""
    if name == "related":
        table, related_tables = tables.shop(80)
        tables.write(related_tables)
        return tables.SHOP, table
    return {
        "text": lambda: (["tasks={hours: {kind: regress, target: hours}}"], tiny.tickets(40)),
        "mlp": lambda: (tables.HOUSES, tables.houses(60)),
        "transformer": lambda: (
            [*tables.HOUSES, "model.encoder=transformer", "model.table.members=8"],
            tables.houses(60),
        ),
        "molecule": lambda: (molecules.COUPLINGS, molecules.written(8)[1]),
        "tags": lambda: (words.TAGGING, words.tagged(40)),
        "spelling": lambda: (words.SPELLING, words.clean_table(30)),
    }[name]()


@pytest.mark.parametrize(
    "case", ["text", "mlp", "transformer", "related", "molecule", "tags", "spelling"]
)
def test_heads_and_outputs_are_float32_under_bfloat16_autocast(project, monkeypatch, case):
    head_dtypes = set()

    def record_dtypes(module, inputs, output):
        if isinstance(module, heads.Head):
            head_dtypes.update([inputs[0].dtype, output.dtype])
            assert not torch.is_autocast_enabled("cpu")

    overrides, table = prepare_case(case)
    project.run(*overrides, "epochs=1", table=table, until="preprocess")
    with (
        monkeypatch.context() as patch,
        torch.nn.modules.module.register_module_forward_hook(record_dtypes),
    ):
        patch.setattr(Machine, "precision", lambda _: torch.autocast("cpu", torch.bfloat16))
        project.finish("train", "predict", "export")
    assert head_dtypes == {torch.float32}
    features = np.load("out/features/features.npy")
    project.finish("export")
    expected = np.load("out/features/features.npy")
    assert 0 < np.linalg.norm(features - expected) < 0.05 * np.linalg.norm(expected)
